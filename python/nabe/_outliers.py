"""The local outlier factor."""

from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.base import OutlierMixin
from sklearn.utils.metaestimators import available_if

from . import _core, _table
from ._base import Batch, Unlabelled, spec
from ._locking import snapshot
from ._neighbors import SEARCH_KEYWORDS, SEARCH_RULES, NeighborsBase
from ._params import FLAG, Rules, choice, number, whole
from ._table import Array
from ._warnings import warn


def _scores_new_rows(estimator: Any) -> bool:
    if not estimator.novelty:
        raise AttributeError("new rows are scored only with novelty=True; use fit_predict")
    return True


def _scores_its_own_rows(estimator: Any) -> bool:
    if estimator.novelty:
        raise AttributeError("fit_predict is not available when novelty=True; use fit and predict")
    return True


class LocalOutlierFactor(OutlierMixin, NeighborsBase, Unlabelled):
    """Outlier detection by each row's density relative to its neighbours', as in scikit-learn.

    Frames may hold strings and missing cells. A row with `n_neighbors` or more copies measures
    its density by the rows beyond them, so that its neighbours do not all become outliers. The
    parameters that are not listed here are those of `NearestNeighbors`.

    Parameters
    ----------
    n_neighbors : int
        All the other rows are used if there are fewer.
    contamination : float or "auto"
        The fraction of the training rows to call outliers. "auto" takes factors above 1.5.
    novelty : bool
        True to score new rows, and False to score the training rows with `fit_predict`.

    Attributes
    ----------
    negative_outlier_factor_ : array of shape (n_samples,)
        Each training row's negated factor: about -1 for an ordinary row, and lower for an outlier.
    n_neighbors_ : int
    offset_ : float
        The score below which a row is an outlier.
    """

    _families = ("outlier-factor",)
    _keywords: ClassVar = {"k": "n_neighbors", **SEARCH_KEYWORDS, "contamination": "contamination"}
    _allowed: ClassVar[Rules] = {
        **SEARCH_RULES,
        "contamination": [choice("auto"), number(0, 0.5, "(]")],
        "n_neighbors": [whole(1)],
        "novelty": [FLAG],
    }

    def __init__(
        self,
        n_neighbors: int = 20,
        *,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        contamination: float | str = "auto",
        novelty: bool = False,
        n_jobs: int | None = None,
        scale: str | None = None,
        column_weights: dict[str, float] | None = None,
        recall: float = 1.0,
    ) -> None:
        self.n_neighbors, self.recall = n_neighbors, recall
        self.contamination, self.novelty = contamination, novelty
        self.metric, self.p, self.metric_params = metric, p, metric_params
        self.algorithm, self.leaf_size, self.n_jobs = algorithm, leaf_size, n_jobs
        self.scale, self.column_weights = scale, column_weights

    @classmethod
    def _parameters_for(cls, spec: str) -> dict[str, Any]:
        return super()._parameters_for(spec) | {"novelty": True}

    def _contamination(self) -> float | None:
        return None if isinstance(self.contamination, str) else self.contamination

    def _spec(self) -> str:
        keys = {"k": self.n_neighbors, "contamination": self._contamination()}
        return spec("outlier-factor", **keys, **self._search_keys())

    def _fit_checked(self, batch: Batch) -> None:
        if (rows := _table.shape(batch.data)[0]) < 2:
            raise ValueError("X has 1 sample, and so nothing to compare it with")
        if self.n_neighbors > rows:
            warn(f"n_neighbors is {self.n_neighbors}, but X has {rows} rows, so all are used")
        super()._fit_checked(batch)

    def _set_fitted_attributes(self) -> None:
        self.n_neighbors_ = k = int(min(self.n_neighbors, self.n_samples_fit_ - 1))
        if self._fallback is None:
            found = self._model.arrays()
        else:
            found = _core.outlier_factors(
                self._among_training_rows, self.n_samples_fit_, k, self._contamination()
            )
        self._densities = found["k_distances"], found["mean_distances"]
        self.negative_outlier_factor_, self.offset_ = -found["factors"], -float(found["threshold"])

    def _among_training_rows(self, rows: Array, count: int) -> tuple[list[float], list[int]]:
        queries, listed = self._fit_X[rows], count
        if self.metric == "precomputed" and sparse.issparse(queries):
            # A graph knows only so many neighbours, and its last stands for those beyond.
            listed = min(count, max(np.diff(queries.indptr).min(), self.n_neighbors_ + 1))
        padding = (0, 0), (0, count - listed)
        distances, found = (np.pad(a, padding, "edge") for a in self._nearest(queries, listed))
        return distances.ravel().tolist(), found.ravel().tolist()

    @available_if(_scores_its_own_rows)  # type: ignore[untyped-decorator]
    def fit_predict(self, X: Any, y: Any = None) -> Array:
        """Fit, and return -1 for an outlier and 1 for any other row. It needs novelty=False."""
        return np.where(self.fit(X).negative_outlier_factor_ < self.offset_, -1, 1)

    @available_if(_scores_new_rows)  # type: ignore[untyped-decorator]
    def predict(self, X: Any = None) -> Array:
        """Return -1 for an outlier, and 1 for any other row. It needs novelty=True.

        X=None stands for the training rows.
        """
        return np.where(self.decision_function(X) < 0, -1, 1)

    @available_if(_scores_new_rows)  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Array:
        """Return `score_samples` minus `offset_`, which is negative for an outlier.

        It needs novelty=True.
        """
        return self.score_samples(X) - self.offset_

    @available_if(_scores_new_rows)  # type: ignore[untyped-decorator]
    def score_samples(self, X: Any) -> Array:
        """Return each row's outlier factor, negated. It needs novelty=True."""
        fitted = snapshot(self)
        data = fitted._optional_queries(X)
        if fitted._fallback is None and data is not None and not fitted._is_graph(data):
            return -fitted._model.score_rows(data, self.n_jobs)[:, 0]
        distances, rows = fitted._nearest(data, fitted.n_neighbors_)
        return -_core.outlier_scores(*fitted._densities, distances, rows.ravel().tolist())
