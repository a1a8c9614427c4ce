"""Conformal intervals, quantiles and sets, for the estimators that know their held-out errors."""

from typing import Any

import numpy as np

from . import _core
from ._base import Predictor
from ._folds import Folded
from ._table import Array


def _covering(estimator: Predictor, X: Any, coverage: float) -> Array:
    data = estimator._queries(X)
    estimator._require_compiled("intervals and sets cannot follow")
    return estimator._model.covering(data, coverage, estimator.n_jobs)


class Intervals(Folded):
    def predict_interval(self, X: Any, coverage: float = 0.9) -> Array:
        """For each row, the lower and upper end of an interval around its prediction.

        The intervals hold the truth for the share `coverage` of rows like the training rows, and
        are wider where errors are larger.
        """
        return _covering(self, X, coverage)

    def predict_quantiles(self, X: Any, quantiles: Any = (0.1, 0.5, 0.9)) -> Array:
        """For each row and quantile, the amount that the truth lies under for that share of rows.

        They follow the skew of the errors, and never cross.
        """
        data, levels = self._queries(X), np.ravel(quantiles).tolist()
        self._require_compiled("quantiles cannot follow")
        return _core.quantiles(self._model, data, levels, self.n_jobs)


class Sets(Folded):
    def predict_set(self, X: Any, coverage: float = 0.9) -> Array:
        """For each row and each of `classes_`, whether that class is in the row's set.

        The sets hold the truth for the share `coverage` of each class's rows. Each holds its row's
        prediction.
        """
        return _covering(self, X, coverage)
