"""Search under the metrics that the compiled model lacks: scikit-learn's, and callables."""

import math
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import neighbors

from . import _table
from ._table import Array, Data

_BREAK_THE_TRIANGLE_INEQUALITY = ("braycurtis", "dice")
"""scikit-learn would give these to a ball tree, which then misses neighbours."""


def search(rows: Data, metric: Any, params: dict[str, Any], tree: bool, n_jobs: int | None) -> Any:
    """Build a search.

    `tree` means that the caller guarantees that a callable obeys the triangle inequality.
    """
    params = dict(params)
    if metric == "pyfunc":
        if "func" not in params:
            raise ValueError('metric="pyfunc" needs metric_params={"func": ...}')
        metric = params.pop("func")
    if callable(metric) and not (tree and not sparse.issparse(rows) and not _table.has_nan(rows)):
        return _CallableSearch(rows, metric, params)
    if metric == "mahalanobis" and params.get("VI") is not None:
        params.pop("V", None)  # only the trees take V
    return _SklearnSearch(rows, metric, params, n_jobs and min(n_jobs, os.cpu_count() or 1))


def _column_means(rows: Data) -> Array:
    if sparse.issparse(rows):
        absent = np.isnan(rows.data)
        sums = np.bincount(rows.indices, np.where(absent, 0, rows.data), rows.shape[1])
        counts = rows.shape[0] - np.bincount(rows.indices[absent], minlength=rows.shape[1])
    else:
        sums, counts = np.nansum(rows, axis=0), (~np.isnan(rows)).sum(axis=0)
    return sums / np.maximum(counts, 1)


class _Search:
    """Offers `kneighbors` and `radius_neighbors` as scikit-learn's `NearestNeighbors` does."""

    def __init__(self, rows: Data) -> None:
        self._is_sparse = sparse.issparse(rows)
        self._rows = self._like_training(rows)

    def _like_training(self, rows: Data) -> Data:
        rows = sparse.csr_matrix(rows) if self._is_sparse else _table.dense(rows)
        if np.isinf(rows.data if self._is_sparse else rows).any():
            raise ValueError("X contains infinity")
        return rows.astype(float, copy=False)

    def _imputed(self, rows: Data) -> Data:
        """Fill each missing cell with the training mean, as nabe's own metrics do."""
        if not _table.has_nan(rows):
            return rows
        means = _column_means(self._rows)
        if not self._is_sparse:
            return np.where(np.isnan(rows), means, rows)
        rows = rows.copy()
        rows.data = np.where(np.isnan(rows.data), means[rows.indices], rows.data)
        return rows


class _SklearnSearch(_Search):
    def __init__(self, rows: Data, metric: Any, params: dict[str, Any], n_jobs: int | None) -> None:
        self._metric = metric
        takes_sparse = metric in neighbors.VALID_METRICS_SPARSE["brute"] if params == {} else False
        super().__init__(rows if takes_sparse else _table.dense(rows))
        algorithm = "brute" if metric in _BREAK_THE_TRIANGLE_INEQUALITY else "auto"
        self._index = neighbors.NearestNeighbors(
            algorithm="ball_tree" if callable(metric) else algorithm,
            metric=metric,
            p=None if "p" in params else 2,
            metric_params=params or None,
            n_jobs=n_jobs,
        ).fit(self._prepared(rows))

    def _prepared(self, rows: Data) -> Data:
        rows = self._like_training(rows) if self._metric != "precomputed" else rows
        if self._metric == "precomputed" and sparse.issparse(rows):
            return neighbors.sort_graph_by_row_values(rows, copy=True, warn_when_not_sorted=False)
        return rows if self._metric == "nan_euclidean" else self._imputed(rows)

    def kneighbors(self, queries: Data, k: int) -> tuple[Array, Array]:
        return self._index.kneighbors(self._prepared(queries), k)

    def radius_neighbors(self, queries: Data, radius: float) -> tuple[Any, Any]:
        return self._index.radius_neighbors(self._prepared(queries), radius)


class _CallableSearch(_Search):
    """Measures every pair, since a callable need not obey the triangle inequality.

    The callable sees missing cells as NaN. Where it then gives NaN or raises `ValueError`, it is
    called again with the training means in their place.
    """

    def __init__(self, rows: Data, metric: Callable[..., Any], params: dict[str, Any]) -> None:
        super().__init__(rows)
        self._metric, self._params = metric, params

    def _each_row(self, rows: Data) -> list[tuple[Any, Any]]:
        """Each row, and its imputed form, which is the same object if it is complete."""
        pairs = zip(rows, self._imputed(rows), strict=True)
        return [(row, imputed if _table.has_nan(row) else row) for row, imputed in pairs]

    def _distance(self, a: Any, b: Any) -> float:
        distance = self._metric(a, b, **self._params)
        if isinstance(distance, float):
            return distance
        return np.asarray(_table.dense(distance), float).item()

    def _distances(self, queries: Data) -> Iterator[Array]:
        def measure(query: Any, imputed_query: Any, row: Any, imputed_row: Any) -> float:
            if query is not imputed_query or row is not imputed_row:
                with suppress(ValueError):
                    if not math.isnan(distance := self._distance(query, row)):
                        return distance
            return self._distance(imputed_query, imputed_row)

        rows = self._each_row(self._rows)
        for query in self._each_row(self._like_training(queries)):
            yield np.array([measure(*query, *row) for row in rows])

    def _select(self, queries: Data, choose: Callable[[Array], Array]) -> tuple[Any, Any]:
        distances, rows = [], []
        for to_all in self._distances(queries):
            rows.append(choose(to_all))
            distances.append(to_all[rows[-1]])
        return distances, rows

    def kneighbors(self, queries: Data, k: int) -> tuple[Array, Array]:
        distances, rows = self._select(queries, lambda d: d.argsort(kind="stable")[:k].copy())
        return np.array(distances), np.array(rows)

    def radius_neighbors(self, queries: Data, radius: float) -> tuple[Any, Any]:
        return self._select(queries, lambda d: np.flatnonzero(d <= radius))
