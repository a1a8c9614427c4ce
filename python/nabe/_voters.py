"""What the estimators that vote among neighbours share."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from sklearn.base import MultiOutputMixin

from . import _core
from ._base import Batch, Predictor, check_lengths
from ._neighbors import WEIGHTS, SearchBase
from ._table import Array


def weighting(weights: Any) -> str:
    """The compiled name for `weights`. A callable is applied in Python, to uniform votes."""
    return "uniform" if callable(weights) else WEIGHTS[weights or "uniform"]


class Voting(MultiOutputMixin, SearchBase, Predictor):
    __metadata_request__fit: ClassVar = {"sample_weight": False}
    """scikit-learn's `fit` takes no weights, so they are routed here only on request."""

    weights: Any
    _own_voters: tuple[Array, Array] | None = None
    """The targets and the row weights, where no compiled model holds them."""

    def _fit_checked(self, batch: Batch) -> None:
        answers, weights = batch.answers, batch.weights
        check_lengths(batch.data, answers)
        y = getattr(answers, "codes", answers)
        is_single = y.size == len(y)
        single = y[:, 0] if y.ndim == 2 else answers
        super()._fit_checked(replace(batch, answers=single if is_single else None))
        earlier = [] if batch.first or self._own_voters is None else [self._own_voters]
        self._own_voters = None
        if self._fallback is not None or not is_single:
            later = y.reshape(len(y), -1), np.ones(len(y)) if weights is None else weights
            targets, row_weights = map(np.concatenate, zip(*earlier, later, strict=True))
            self._own_voters = targets, row_weights

    def _python_only_part(self) -> str | None:
        if self._fallback is None and (self._own_voters is not None or callable(self.weights)):
            return "several targets or callable weights"
        return super()._python_only_part()

    def _voters(self) -> tuple[Array, Array]:
        """Return each target's training values or class indices, and each row's multiplicity."""
        if self._own_voters is None:
            found = self._model.arrays()
            y, weights = np.zeros((self.n_samples_fit_, 1)), np.zeros(self.n_samples_fit_)
            rows = found["positions"].astype(int)
            y[rows, 0], weights[rows] = found["targets"], found["weights"]
        else:
            y, weights = self._own_voters
        scale = weights[weights > 0].mean() if (weights % 1).any() else 1
        return y.T.astype(int if self._task == "classification" else float), weights / scale

    def _prior_factors(self, totals: Array) -> list[float] | None:
        return None

    def _tally(
        self,
        rule: tuple[int | None, str],
        lists: tuple[Array, Array, Array],
        votes: Any,
        classes: list[int],
    ) -> list[Array]:
        """Each target's outputs from these neighbours. `rule` has k and the weighting."""
        (distances, rows, starts), (targets, counts), outputs = lists, self._voters(), []
        for y, count in zip(targets, classes, strict=True):
            totals = np.bincount(y, counts, count) if count else np.empty(0)
            voters = np.column_stack([distances, y[rows], counts[rows] * votes])
            factors = self._prior_factors(totals)
            outputs.append(_core.vote(*rule, totals.tolist(), factors, starts.tolist(), voters))
        return outputs
