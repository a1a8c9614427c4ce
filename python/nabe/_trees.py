"""scikit-learn's `KDTree` and `BallTree`, over nabe's own search."""

from typing import Any, ClassVar

import numpy as np
from sklearn.metrics import DistanceMetric

from . import _core, _kernel_sums, _params, _table, _target
from ._distances import named
from ._neighbors import NearestNeighbors, by_query
from ._params import number
from ._table import Array, Data

_NORMS = ["euclidean", "l2", "minkowski", "p", "manhattan", "cityblock", "l1", "chebyshev"]


def _as_data(X: Any) -> Any:
    """An array, as in scikit-learn, unless X is a frame that holds more than numbers."""
    if not hasattr(X, "columns"):
        return np.asarray(_table.dense(X))
    data = _table.read(X, flags_are_numbers=True)
    return _table.matrix(data) if _table.is_numeric(data) else X


class _Tree:
    valid_metrics: ClassVar[list[str]]

    def __init__(
        self,
        X: Any,
        leaf_size: int = 40,
        metric: Any = "minkowski",
        sample_weight: Any = None,
        *,
        scale: str | None = None,
        recall: float = 1.0,
        n_jobs: int | None = None,
        **kwargs: Any,
    ) -> None:
        if isinstance(metric, DistanceMetric):
            metric, kwargs = named(metric)
        if (metric if isinstance(metric, str) else "pyfunc") not in self.valid_metrics:
            raise ValueError(
                f"metric {metric!r} is not valid for {type(self).__name__}; "
                f"choose among {', '.join(self.valid_metrics)}, or use NearestNeighbors"
            )
        self._search = NearestNeighbors(
            algorithm="ball_tree",
            leaf_size=leaf_size,
            metric=metric,
            p=None,
            metric_params=kwargs or None,
            n_jobs=n_jobs,
            scale=scale,
            recall=recall,
        ).fit(X)
        rows = self._search.n_samples_fit_
        self.data = _as_data(X)
        self.sample_weight = _target.weights(sample_weight, rows)
        self.sum_weight = float(rows if self.sample_weight is None else self.sample_weight.sum())
        self.recall_ = self._search.recall_
        self._density: _core.Density | None = None

    def _queries(self, X: Any) -> tuple[Data, tuple[int, ...]]:
        """The rows, and the shape in which they came."""
        if hasattr(X, "columns") or np.ndim(X) <= 2:
            data = self._search._queries(X)
            return data, _table.shape(data)[:1]
        cells = np.asarray(X)
        return self._search._queries(cells.reshape(-1, cells.shape[-1])), cells.shape[:-1]

    def query(
        self,
        X: Any,
        k: int = 1,
        return_distance: bool = True,
        dualtree: bool = False,
        breadth_first: bool = False,
        sort_results: bool = True,
    ) -> Any:
        """Find each row's nearest rows in the tree, nearest first.

        Returns their distances, if `return_distance`, and their positions, each of shape
        (n_queries, k). `dualtree`, `breadth_first` and `sort_results` change nothing.
        """
        _params.check("query", {"k": [_params.whole(1)]}, {"k": k})
        data, shape = self._queries(X)
        distances, rows = (a.reshape(*shape, k) for a in self._search._nearest(data, int(k)))
        return (distances, rows) if return_distance else rows

    def query_radius(
        self,
        X: Any,
        r: Any,
        return_distance: bool = False,
        count_only: bool = False,
        sort_results: bool = False,
    ) -> Any:
        """Find the rows in the tree within a radius of each row, nearest first.

        Returns their positions, and then their distances if `return_distance`, each as an array of
        arrays. `count_only` gives only how many there are, which needs no memory for them. `r` is
        one number, or one for each query. `sort_results` changes nothing.
        """
        if count_only and return_distance:
            raise ValueError("count_only lists no rows, so it does not go with return_distance")
        data, shape = self._queries(X)
        radius = np.asarray(r, float)
        if radius.size > 1 and radius.shape != shape:
            raise ValueError(f"r has the shape {radius.shape}, but X has rows of shape {shape}")
        radius = radius.ravel() if radius.size > 1 else radius.reshape(())
        if count_only:
            return self._counts(data, radius).reshape(shape)
        distances, rows, starts = self._search._within(data, radius)
        lists = tuple(by_query(a, starts).reshape(shape) for a in (rows, distances))
        return lists if return_distance else lists[0]

    def _counts(self, data: Data, radius: Array) -> Array:
        search = self._search
        if search._fallback is None and radius.ndim == 0:
            return _core.count_within(search._model, data, float(radius), search.n_jobs)
        return np.diff(search._within(data, radius)[2])

    def two_point_correlation(self, X: Any, r: Any, dualtree: bool = False) -> Array:
        """Count the pairs of a row of X and a row in the tree that lie within each radius.

        `r` is one radius or a list of them. `dualtree` changes nothing.
        """
        if np.ndim(r) > 1:
            raise ValueError(f"r is one radius or a list of them, but has the shape {np.shape(r)}")
        data = self._queries(X)[0]
        radii = np.atleast_1d(np.asarray(r, float))
        return np.array([self._counts(data, np.asarray(radius)).sum() for radius in radii], np.intp)

    def kernel_density(
        self,
        X: Any,
        h: float,
        kernel: str = "gaussian",
        atol: float = 0,
        rtol: float = 1e-8,
        breadth_first: bool = True,
        return_log: bool = False,
    ) -> Array:
        """Return the weighted sum, at each row, of a kernel on each row in the tree.

        `h` is the bandwidth. `kernel`, `atol`, `rtol` and `breadth_first` are as for
        `KernelDensity`.
        """
        rules = {**_kernel_sums.KERNEL_RULES, "h": [number(ends="()")]}
        _params.check(
            "kernel_density", rules, {"h": h, "kernel": kernel, "atol": atol, "rtol": rtol}
        )
        data, shape = self._queries(X)
        self._density = self._density or _kernel_sums.compiled(self._search, self.sample_weight)
        smoothing = kernel, h, atol / self.sum_weight, rtol
        logs = _kernel_sums.log_densities(
            self._search, self._density, self.sample_weight, data, smoothing
        )
        logs = logs.reshape(shape) + np.log(self.sum_weight)
        return logs if return_log else np.exp(logs)


class KDTree(_Tree):
    """Exact search under a Minkowski distance, with the interface of scikit-learn's tree.

    nabe picks the way to search from the data, so there are no nodes to look at.

    Parameters
    ----------
    X : array or frame
        A frame may hold strings and missing cells.
    leaf_size : int
        This has no effect.
    metric : str or DistanceMetric
        One of `valid_metrics`.
    sample_weight : array of shape (n_samples,), optional
        The row weights, which only `kernel_density` uses.
    scale, recall, n_jobs
        See `NearestNeighbors`.
    **kwargs
        The metric's parameters, such as `p`.

    Attributes
    ----------
    data : the rows, as an array unless they hold more than numbers
    recall_ : float
    """

    valid_metrics: ClassVar = [*_NORMS, "infinity"]


class BallTree(_Tree):
    """Exact search under any true metric, with the interface of scikit-learn's tree.

    The parameters and attributes are those of `KDTree`.

    Parameters
    ----------
    metric : str, DistanceMetric or callable
        One of `valid_metrics`, or a function that obeys the triangle inequality.
    """

    valid_metrics: ClassVar = [
        *KDTree.valid_metrics,
        *("seuclidean", "mahalanobis", "hamming", "canberra", "braycurtis", "jaccard", "dice"),
        *("rogerstanimoto", "russellrao", "sokalmichener", "sokalsneath", "haversine", "pyfunc"),
    ]
