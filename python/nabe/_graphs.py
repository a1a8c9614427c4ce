"""Neighbour graphs as sparse matrices, for t-SNE, UMAP, spectral clustering and the like."""

from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import EfficiencyWarning
from sklearn.utils.validation import check_is_fitted

from . import _params
from ._base import Unlabelled, spec
from ._neighbors import SEARCH_RULES, NearestNeighbors, NeighborsBase, RadiusBase, SearchBase
from ._params import FLAG, Rules, choice
from ._warnings import warn

_RULES: Rules = {
    **SEARCH_RULES,
    "mode": [choice("connectivity", "distance")],
    "include_self": [FLAG, choice("auto")],
}


class _GraphTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, SearchBase, Unlabelled):
    _allowed: ClassVar[Rules] = _RULES

    @property
    def _n_features_out(self) -> int:
        return self.n_samples_fit_


class KNeighborsTransformer(_GraphTransformer, NeighborsBase):
    """The graph of each row's nearest training rows, as in scikit-learn.

    Frames may hold strings and missing cells. The parameters that are not listed here are those
    of `NearestNeighbors`.

    Parameters
    ----------
    mode : {"distance", "connectivity"}
        Whether an entry is the distance or 1.
    n_neighbors : int
        Under mode="distance" a row gets one more, since a training row is its own neighbour.
    """

    def __init__(
        self,
        *,
        mode: str = "distance",
        n_neighbors: int = 5,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        scale: str | None = None,
        column_weights: dict[str, float] | None = None,
        recall: float = 1.0,
    ) -> None:
        self.mode, self.n_neighbors, self.recall = mode, n_neighbors, recall
        self.metric, self.p, self.metric_params = metric, p, metric_params
        self.algorithm, self.leaf_size, self.n_jobs = algorithm, leaf_size, n_jobs
        self.scale, self.column_weights = scale, column_weights

    def _spec(self) -> str:
        return spec("knn", k=(self.n_neighbors or 1) + 1, **self._search_keys())

    def transform(self, X: Any) -> Any:
        """Return each row's edges to its nearest training rows, as `kneighbors_graph` does."""
        return self.kneighbors_graph(X, self.n_neighbors + (self.mode == "distance"), self.mode)


class RadiusNeighborsTransformer(_GraphTransformer, RadiusBase):
    """The graph of the training rows within a radius of each row, as in scikit-learn.

    Frames may hold strings and missing cells. The parameters that are not listed here are those
    of `NearestNeighbors`.

    Parameters
    ----------
    mode : {"distance", "connectivity"}
        Whether an entry is the distance or 1.
    radius : float
    """

    def __init__(
        self,
        *,
        mode: str = "distance",
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        scale: str | None = None,
        column_weights: dict[str, float] | None = None,
    ) -> None:
        self.mode, self.radius = mode, radius
        self.metric, self.p, self.metric_params = metric, p, metric_params
        self.algorithm, self.leaf_size, self.n_jobs = algorithm, leaf_size, n_jobs
        self.scale, self.column_weights = scale, column_weights

    def transform(self, X: Any) -> Any:
        """Return each row's edges to the training rows within the radius, as a CSR matrix."""
        return self.radius_neighbors_graph(X, mode=self.mode)


def _graph_of(function: str, X: Any, mode: str, include_self: Any, **given: Any) -> Any:
    """Build a neighbour graph.

    `function` is also the method's name, and `given` has its `n_neighbors` or its `radius`.
    """
    _params.check(function, _RULES, {"mode": mode, "include_self": include_self, **given})
    with_self = mode == "connectivity" if include_self == "auto" else include_self
    k, radius = given.get("n_neighbors"), given.get("radius", 0)
    if not hasattr(X, "kneighbors") and not hasattr(X, "radius_neighbors"):
        search = NearestNeighbors(**given).fit(X)
        return getattr(search, function)(X if with_self else None, k or radius, mode)
    for name in ("metric", "p", "metric_params"):
        if given[name] != getattr(X, name):
            raise ValueError(
                f"{name} is {given[name]!r}, but X was fitted with {getattr(X, name)!r}"
            )
    check_is_fitted(X)
    if with_self and isinstance(X, SearchBase) and X._fallback is None:
        return X._graph(*X._model.neighbors(None, k, radius, X.n_jobs), mode)
    return getattr(X, function)(X._fit_X if with_self else None, k or radius, mode)


def kneighbors_graph(
    X: Any,
    n_neighbors: int,
    *,
    mode: str = "connectivity",
    metric: Any = "minkowski",
    p: float | None = 2,
    metric_params: dict[str, Any] | None = None,
    include_self: bool | str = False,
    n_jobs: int | None = None,
    scale: str | None = None,
    recall: float = 1.0,
) -> Any:
    """Return the square CSR graph of each row's nearest other rows, as in scikit-learn.

    Parameters
    ----------
    X : array, sparse matrix, frame or a fitted `NearestNeighbors`
    n_neighbors : int
    mode : {"connectivity", "distance"}
        Whether an entry is 1 or the distance.
    include_self : bool or "auto"
        Whether a row is its own first neighbour. "auto" is true under mode="connectivity".
    metric, p, metric_params, n_jobs, scale, recall
        See `NearestNeighbors`.
    """
    given = {"metric": metric, "p": p, "metric_params": metric_params, "n_jobs": n_jobs}
    given |= {"n_neighbors": n_neighbors, "scale": scale, "recall": recall}
    return _graph_of("kneighbors_graph", X, mode, include_self, **given)


def radius_neighbors_graph(
    X: Any,
    radius: float,
    *,
    mode: str = "connectivity",
    metric: Any = "minkowski",
    p: float | None = 2,
    metric_params: dict[str, Any] | None = None,
    include_self: bool | str = False,
    n_jobs: int | None = None,
    scale: str | None = None,
) -> Any:
    """Return the square CSR graph of the other rows within each row's radius, as in scikit-learn.

    The other parameters are those of `kneighbors_graph`.
    """
    given = {"metric": metric, "p": p, "metric_params": metric_params, "n_jobs": n_jobs}
    given |= {"radius": radius, "scale": scale}
    return _graph_of("radius_neighbors_graph", X, mode, include_self, **given)


def sort_graph_by_row_values(
    graph: Any, copy: bool = False, warn_when_not_sorted: bool = True
) -> Any:
    """Return a graph of distances as a CSR matrix, with each row's entries stored nearest first.

    Parameters
    ----------
    graph : sparse matrix in CSR, CSC, COO or LIL form
    copy : bool
        Whether to sort a copy. If False, the graph is sorted in place, and must be CSR.
    warn_when_not_sorted : bool
        Whether to give an `EfficiencyWarning` if there was anything to sort.
    """
    if not sparse.issparse(graph) or graph.format not in ("csr", "csc", "coo", "lil"):
        raise TypeError("graph must be CSR, CSC, COO or LIL, which keep a distance of 0 as an edge")
    if graph.format != "csr" and not copy:
        raise ValueError(f"a {graph.format} graph cannot be sorted in place; use copy=True")
    rows = graph.tocsr()
    owners = np.repeat(np.arange(rows.shape[0]), np.diff(rows.indptr))
    if not ((np.diff(rows.data) < 0) & (np.diff(owners) == 0)).any():
        return rows
    if warn_when_not_sorted:
        warn("Precomputed sparse input was not sorted by row values", EfficiencyWarning)
    rows, order = rows.copy() if copy else rows, np.lexsort((rows.data, owners))
    rows.data[:], rows.indices[:] = rows.data[order], rows.indices[order]
    rows.has_sorted_indices = False
    return rows
