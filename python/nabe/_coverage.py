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
        """Return the lower and upper end of a prediction interval for each row.

        The intervals contain the true value for the fraction `coverage` of rows like the training
        rows, and are wider where errors are larger.
        """
        return _covering(self, X, coverage)

    def predict_quantiles(self, X: Any, quantiles: Any = (0.1, 0.5, 0.9)) -> Array:
        """Predict each row's quantiles of the target.

        They follow the skew of the errors, and never cross.
        """
        data, levels = self._queries(X), np.ravel(quantiles).tolist()
        self._require_compiled("quantiles cannot follow")
        return _core.quantiles(self._model, data, levels, self.n_jobs)


class Sets(Folded):
    def predict_set(self, X: Any, coverage: float = 0.9) -> Array:
        """Return whether each of `classes_` is in each row's prediction set.

        The sets contain the true class for the fraction `coverage` of each class's rows. Each set
        contains its row's prediction.
        """
        return _covering(self, X, coverage)
