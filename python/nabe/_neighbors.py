"""Search for the nearest training rows."""

from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import sklearn
from scipy import sparse
from sklearn import neighbors
from sklearn.metrics import DistanceMetric
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, check_non_negative

from . import _core, _fallback, _table
from ._base import Batch, Estimator, Unlabelled, keys_of, spec
from ._distances import COMPILED_METRICS, MINKOWSKI_NAMES, Compiled, compiled, named
from ._locking import snapshot
from ._params import CALLABLE, JOBS, NONE, Rule, Rules, choice, instance, number, whole
from ._recall import Approximate
from ._table import Array, Data
from ._warnings import warn

WEIGHTS = {
    "uniform": "uniform",
    "distance": "inverse",
    "inverse_square": "inverse-square",
    "auto": "auto",
}

_METRIC_NAMES = {
    *COMPILED_METRICS,
    *(n for names in neighbors.VALID_METRICS.values() for n in names),
}
SEARCH_RULES: Rules = {
    "n_neighbors": [whole(1), NONE],
    "radius": [number(ends="[]"), NONE],
    "algorithm": [choice("auto", "ball_tree", "kd_tree", "brute")],
    "leaf_size": [whole(1)],
    "p": [number(ends="(]"), NONE],
    "metric": [
        choice(*_METRIC_NAMES),
        CALLABLE,
        Rule("a DistanceMetric", lambda metric: hasattr(metric, "pairwise")),
    ],
    "metric_params": [instance(dict, "a dict"), NONE],
    "n_jobs": JOBS,
}
SEARCH_KEYWORDS = {"distance": "metric", "p": "p", "scale": "scale"}


def search_parameters(stated: dict[str, Any]) -> dict[str, Any]:
    """Respell a spec's distance and weights as Python does, and add its default scale."""
    found = {"scale": "standard"} | stated
    if "metric" in found:
        found["metric"] = found["metric"].replace("-", "_")
    if "weights" in found:
        found["weights"] = next(name for name, it in WEIGHTS.items() if it == found["weights"])
    return found


def by_query(flat: Array, starts: Array) -> Array:
    """An array that holds an array for each query."""
    return np.fromiter(np.split(flat, starts[1:-1]), object)


class SearchBase(Estimator):
    """An estimator that searches its training rows under a metric."""

    _keeps_rows = True

    _fit_X: Any
    metric: Any
    p: float | None
    metric_params: dict[str, Any] | None
    algorithm: str
    leaf_size: int
    scale: str | None
    column_weights: dict[str, float] | None
    _fallback: Any = None
    """The search under a metric that the compiled model does not have."""
    _tree_metric: tuple[Any, dict[str, Any]] | None = None
    """The metric and parameters of any tree that it was fitted on, which replace its own."""

    @classmethod
    def _parameters_for(cls, spec: str) -> dict[str, Any]:
        return search_parameters(super()._parameters_for(spec))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        precomputed = self.metric == "precomputed"
        tags.input_tags.pairwise = tags.input_tags.positive_only = precomputed
        tags.input_tags.allow_nan = not precomputed
        return tags

    def _set_effective_metric(self) -> None:
        name, extra = self._tree_metric or (self.metric, self.metric_params or {})
        extra = dict(extra)
        if "p" in extra and self.p is not None and not self._tree_metric:
            message = "Parameter p is found in metric_params, so the one from __init__ is ignored."
            warn(message, SyntaxWarning)
        if name in ("minkowski", "p"):
            p, w = extra.pop("p", self.p) or 2, extra.pop("w", None)
            name = MINKOWSKI_NAMES.get(p, "minkowski") if w is None else "minkowski"
            extra |= {"p": p, "w": w} if name == "minkowski" else {}
        self.effective_metric_, self.effective_metric_params_ = name, extra

    def _compiled(self) -> Compiled | None:
        return compiled(self.effective_metric_, self.effective_metric_params_, self.n_features_in_)

    def _recall_key(self) -> float | None:
        return None

    def _search_keys(self) -> dict[str, Any]:
        distance: Any = self._compiled()
        keys = {"distance": distance.name, "p": distance.p, "scale": self.scale or "none"}
        return keys | {"recall": self._recall_key()}

    def _spec(self) -> str:
        # A recall is measured for the spec's k.
        k = getattr(self, "n_neighbors", None) if getattr(self, "recall", 1) != 1 else None
        return spec("knn", k=k or 1, **self._search_keys())

    def _settings(self) -> dict[str, Any]:
        distance, weights = self._compiled() or Compiled(""), dict(self.column_weights or {})
        if distance.factors is not None:
            positions = (f"{_table.ARRAY}[{at + 1}]" for at in range(self.n_features_in_))
            for name, factor in zip(self._names or positions, distance.factors, strict=True):
                weights[name] = weights.get(name, 1) * factor
        precision = None if distance.precision is None else distance.precision.ravel()
        return {"column_weights": list(weights.items()), "precision": precision}

    def _python_only_part(self) -> str | None:
        return None if self._fallback is None else "a metric that is measured in Python"

    def _needs_fallback(self, data: Data) -> bool:
        return self._compiled() is None or self._is_graph(data)

    def _read(self, X: Any, *, first: bool) -> Data:
        if self._is_graph(X) and X.format in ("bsr", "dia", "dok"):
            raise TypeError(f"a {X.format} graph cannot tell a distance of 0 from none; use CSR")
        is_tree = hasattr(X, "query_radius")
        if first:
            self._tree_metric = self._metric_of(X) if is_tree else None
        data = super()._read(X.data if is_tree else X, first=first)
        if self.metric != "precomputed":
            return data
        if first:
            self._names = None
        data = _table.matrix(data)
        if _table.has_nan(data):
            raise ValueError("X contains NaN, which cannot be a precomputed distance")
        check_non_negative(data, "precomputed distances")
        if first and data.shape[0] != data.shape[1]:
            raise ValueError(f"Precomputed matrix must be square, but its shape is {data.shape}")
        return data

    def _metric_of(self, tree: Any) -> tuple[Any, dict[str, Any]]:
        """Return the metric and parameters of a tree of nabe's or of scikit-learn's."""
        if (search := getattr(tree, "_search", None)) is None:
            return named(next(it for it in tree.__getstate__() if isinstance(it, DistanceMetric)))
        if search.scale not in (None, "none", self.scale):
            raise ValueError(f"the tree has scale={search.scale!r}; give the same scale here")
        return search.effective_metric_, search.effective_metric_params_

    def _fit_checked(self, batch: Batch) -> None:
        data, first = batch.data, batch.first
        self.n_samples_fit_: int = _table.shape(data)[0] + (0 if first else self.n_samples_fit_)
        if first:
            self._recall_key()
            self._set_effective_metric()
        if not self._needs_fallback(data) and (first or self._fallback is None):
            self._fallback = None
            return super()._fit_checked(replace(batch, data=self._compact(data)))
        if self.scale not in (None, "none") or self.column_weights:
            raise ValueError(f"scale and column_weights do not go with metric={self.metric!r} here")
        data = _table.matrix(data)
        if not first:
            if self.metric == "precomputed":
                raise ValueError("rows cannot be added to precomputed distances; fit again")
            data = data if sparse.issparse(self._fit_X) else _table.dense(data)
            stack = sparse.vstack if sparse.issparse(self._fit_X) else np.vstack
            data = stack([self._fit_X, data])
        metric = self.effective_metric_, self.effective_metric_params_
        self._fit_X = data = data.copy() if first else data  # it may be the caller's own
        self._fallback = _fallback.search(data, *metric, self.algorithm == "ball_tree", self.n_jobs)
        self._header = {}

    def _compact(self, data: Data) -> Data:
        """Keep a sparse matrix sparse, unless the distance depends on each column's spread."""
        keys = {"relevance": "equal", **keys_of(self._spec())}
        plain = (keys["scale"], keys["relevance"]) == ("none", "equal")
        distance: Any = self._compiled()
        return data if plain and distance.takes_sparse_rows() else _table.dense(data)

    def _adopt(self, model: _core.Model, header: dict[str, Any]) -> None:
        self._set_effective_metric()
        self.n_samples_fit_ = model.kept_end()
        super()._adopt(model, header)

    def _finish_fit(self) -> None:
        super()._finish_fit()
        if self.metric == "precomputed":
            self._plain_width = -1

    def _searchable_rows(self) -> Array:
        """The training rows that can be found. A row with no weight cannot."""
        return np.arange(self.n_samples_fit_) if self._fallback else self._model.kept_rows()

    def _search(self, data: Data, count: int) -> tuple[Array, Array]:
        """Find the nearest rows. With no data, find each training row's neighbours but itself."""
        wanted = count + (data is None)
        if self._fallback is None and not self._is_graph(data):
            distances, rows, _ = self._model.neighbors(data, wanted, 0, self.n_jobs)
            distances, rows = distances.reshape(-1, wanted), rows.reshape(-1, wanted)
        else:
            search, queries = self._fallback_for(data)
            distances, rows = search.kneighbors(queries, wanted)
            order = np.lexsort((rows, distances))
            distances, rows = (np.take_along_axis(a, order, 1) for a in (distances, rows))
        if data is not None:
            return distances, rows
        others = rows != self._searchable_rows()[:, None]
        others[others.all(axis=1), -1] = False  # earlier duplicates displaced the row itself
        return distances[others].reshape(-1, count), rows[others].reshape(-1, count)

    def _is_graph(self, data: Data) -> bool:
        return self.metric == "precomputed" and sparse.issparse(data)

    def _fallback_for(self, data: Data) -> tuple[Any, Data]:
        """The search in Python, and the queries as it takes them."""
        search = self._fallback
        if search is None:  # a graph of queries holds all its distances, so no rows are needed
            placeholder = sparse.identity(self.n_samples_fit_, format="csr")
            search = _fallback.search(placeholder, "precomputed", {}, False, None)
        return search, self._fit_X if data is None else _table.matrix(data)

    def _require(self, data: Data, count: int, rows: int) -> None:
        if count + (data is None) > rows:
            raise ValueError(
                f"Expected n_neighbors {'<' if data is None else '<='} n_samples_fit, "
                f"but n_neighbors = {count}, n_samples_fit = {rows}"
            )

    def _with_ties(self, data: Data, k: int, counts: Any = ()) -> tuple[Array, Array, Array]:
        """Distances, rows and each query's start, through all rows that tie with the k-th."""
        most = len(self._searchable_rows())
        queries = most if data is None else _table.shape(data)[0]
        graph: Any = getattr(self, "_fit_X", None) if data is None else data
        if self._is_graph(graph):
            most = max(np.diff(graph.indptr).min(), k + (data is None))

        def search(some: Array, count: int) -> tuple[list[Any], ...]:
            found = self._search(None if data is None else _table.take(data, some), count)
            return tuple((it[some] if data is None else it).ravel().tolist() for it in found)

        return _core.with_ties(search, (queries, k, most - (data is None)), list(counts))

    def _nearest(self, data: Data, k: int) -> tuple[Array, Array]:
        self._require(data, k, self.n_samples_fit_)
        if self._fallback is None and not self._is_graph(data):
            return self._search(data, k)
        distances, rows, starts = self._with_ties(data, k)
        first = starts[:-1, None] + np.arange(k)
        return distances[first], rows[first]

    def _optional_queries(self, X: Any) -> Data:
        if X is None:
            check_is_fitted(self)
        return None if X is None else self._queries(X)

    def _graph(self, distances: Array, rows: Array, starts: Array, mode: str) -> Any:
        if mode not in ("connectivity", "distance"):
            raise ValueError(
                f'Unsupported mode, must be "connectivity" or "distance", not {mode!r}'
            )
        entries = distances if mode == "distance" else np.ones(len(rows))
        as_array = sklearn.get_config().get("sparse_interface") == "sparray"
        kind = sparse.csr_array if as_array else sparse.csr_matrix
        return kind((entries, rows, starts), shape=(len(starts) - 1, self.n_samples_fit_))


class NeighborsBase(Approximate, SearchBase):
    """The search for the k nearest rows."""

    n_neighbors: Any
    radius: Any = None
    """scikit-learn's classes have this attribute, and never use it."""

    def _count(self) -> Any:
        return self.n_neighbors

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """Find each row's nearest training rows. Ties go to the earlier row.

        Returns their distances, if `return_distance`, and their positions, each of shape
        (n_queries, n_neighbors). X=None stands for the training rows, of which none is then its own
        neighbour.
        """
        data = self._optional_queries(X)
        k = self._count() if n_neighbors is None else n_neighbors
        if not isinstance(k, Integral):
            raise TypeError(f"n_neighbors does not take {type(k)} value, enter integer value")
        if int(k) < 1:
            raise ValueError(f"Expected n_neighbors > 0. Got {k}")
        distances, rows = snapshot(self)._nearest(data, int(k))
        return (distances, rows) if return_distance else rows

    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """Return `kneighbors` as a CSR matrix of shape (n_queries, n_samples_fit_).

        An entry is 1 under mode="connectivity", and the distance under mode="distance".
        """
        fitted = snapshot(self)
        distances, rows = fitted.kneighbors(X, n_neighbors)
        starts = np.arange(len(rows) + 1) * rows.shape[1]
        return fitted._graph(distances.ravel(), rows.ravel(), starts, mode)


class RadiusBase(SearchBase):
    """The search within a radius."""

    radius: Any
    n_neighbors: Any = None
    """scikit-learn's classes have this attribute, and never use it."""

    def _within(self, data: Data, radius: Any) -> tuple[Array, Array, Array]:
        """Distances and rows in the order of the queries, and where each query's start."""
        radius = np.asarray(self.radius if radius is None else radius, float)
        if self._fallback is None and not self._is_graph(data):
            distances, rows, starts = self._model.neighbors(data, None, radius.max(), self.n_jobs)
        else:
            search, queries = self._fallback_for(data)
            lists = search.radius_neighbors(queries, float(radius.max()))
            distances, rows = map(np.concatenate, lists)
            counts = [*map(len, lists[1])]
            order = np.lexsort((rows, distances, np.repeat(np.arange(len(counts)), counts)))
            distances, rows, starts = distances[order], rows[order], np.cumsum([0, *counts])
        if data is not None and radius.ndim == 0:
            return distances, rows, starts
        queries = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
        kept = distances <= np.broadcast_to(radius, len(starts) - 1)[queries]
        if data is None:
            kept &= rows != queries
        return distances[kept], rows[kept], np.append(0, kept.cumsum())[starts]

    def radius_neighbors(
        self,
        X: Any = None,
        radius: Any = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """Find the training rows within a radius of each row, nearest first.

        Returns their distances, if `return_distance`, and their positions, each as an array of
        arrays. `radius` is one number, or one for each query. X=None is as for `kneighbors`, and
        `sort_results` changes nothing.
        """
        distances, rows, starts = self._within(self._optional_queries(X), radius)
        lists = (by_query(a, starts) for a in (distances, rows))
        return tuple(lists) if return_distance else tuple(lists)[1]

    def radius_neighbors_graph(
        self,
        X: Any = None,
        radius: Any = None,
        mode: str = "connectivity",
        sort_results: bool = False,
    ) -> Any:
        """Return `radius_neighbors` as a CSR matrix of shape (n_queries, n_samples_fit_).

        An entry is 1 under mode="connectivity", and the distance under mode="distance".
        """
        return self._graph(*self._within(self._optional_queries(X), radius), mode)


class NearestNeighbors(NeighborsBase, RadiusBase, Unlabelled):
    """Search for the nearest rows, as in scikit-learn.

    Frames may hold strings and missing cells. nabe picks the way to search from the data, so
    `algorithm` and `leaf_size` change nothing. Beyond scikit-learn's parameters:

    Parameters
    ----------
    metric : str or callable
        It may also be "gower", "haversine_degrees", or "mahalanobis" with no `metric_params`.
    scale : {None, "standard", "range", "robust", "quantile", "whiten"}
        How numbers are scaled before distances are taken.
    column_weights : dict, optional
        Multipliers of the differences in a frame's columns, by name, after scaling.
    recall : float
        The fraction of the true neighbours to find, above 0 and at most 1. The default is exact, as
        are radius queries and distances other than Euclidean and cosine. The fraction that held-out
        rows found is `recall_`.
    """

    _allowed: ClassVar[Rules] = SEARCH_RULES

    def __init__(
        self,
        *,
        n_neighbors: int = 5,
        radius: float = 1.0,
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
        self.n_neighbors = n_neighbors
        self.radius = radius
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.scale = scale
        self.column_weights = column_weights
        self.recall = recall

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Add rows, which are numbered on from the earlier ones."""
        return self._learn_more(X, None, None)
