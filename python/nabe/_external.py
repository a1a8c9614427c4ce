"""Estimator objects in a comparison. They are fitted here, on the library's folds."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from scipy.special import expit, softmax
from sklearn.base import clone, is_classifier, is_regressor

from . import _table
from ._table import Array

Predictions = tuple[str, Array, list[int], float]
"""A model's name, each row's probabilities or value, each row's class, and the seconds taken."""


def rows_of(X: Any, rows: Array) -> Any:
    """Some rows of a frame, a matrix or a list, in the same kind of container."""
    frame = nw.from_native(X, eager_only=True, allow_series=True, pass_through=True)
    if isinstance(frame, nw.DataFrame | nw.Series):
        return frame[rows].to_native()
    if sparse.issparse(X):
        return X.tocsr()[rows]
    return X[rows] if hasattr(X, "shape") else [X[row] for row in rows]


def name_of(estimator: Any, taken: Collection[str]) -> str:
    """Return the estimator's `repr`.

    It may be cut short, so it is numbered if another estimator has the same.
    """
    name = " ".join(repr(estimator).split())
    return f"{name} #{len(taken) + 1}" if name in taken else name


def as_input(written: list[tuple[str, str, Any, list[str]]]) -> Any:
    """Columns that the library read, as a lone matrix or else as a pandas frame."""
    columns = _table.unpack(written)
    first, *others = columns.values()
    return first if first.ndim == 2 and not others else _table.pandas_frame(columns)


@dataclass(frozen=True)
class Training:
    """A dataset's rows, as estimators take them."""

    X: Any
    answers: Array
    """Regression values, or indices into `classes`."""
    classes: Array
    """The classes, which are empty for regression."""
    weights: Array | None

    def fit(self, estimator: Any, rows: Array | None = None) -> Any:
        rows = np.arange(len(self.answers)) if rows is None else rows
        y = self.classes[self.answers.astype(np.intp)] if len(self.classes) else self.answers
        weights = {} if self.weights is None else {"sample_weight": self.weights[rows]}
        model = clone(estimator)
        model.fit(rows_of(self.X, rows), y[rows], **weights)
        return model

    def check(self, name: str, estimator: Any, metric: str | None) -> None:
        """Reject, before any long work, an estimator that cannot be scored."""
        classifies = len(self.classes) > 0
        if (is_regressor if classifies else is_classifier)(estimator):
            task, other = ("classification", "regression")[:: 1 if classifies else -1]
            raise ValueError(f'{name} is for {other}, but this is {task}; task="{other}" overrides')
        ranks = metric == "auc" and hasattr(estimator, "decision_function")
        is_enough = ranks or hasattr(estimator, "predict_proba") or not classifies
        if metric in ("auc", "log-loss", "brier") and not is_enough:
            raise ValueError(f"{metric} needs predict_proba, which {name} does not have")

    def cross_predict(
        self, name: str, estimator: Any, folds: Sequence[tuple[Array, Array]]
    ) -> Predictions:
        """Predict every row that some fold tests."""
        start, rows = time.perf_counter(), len(self.answers)
        outputs, decisions = np.zeros((rows, max(len(self.classes), 1))), np.zeros(rows, int)
        for train, test in folds:
            model, queries = self.fit(estimator, train), rows_of(self.X, test)
            outputs[test], decisions[test] = self._predict(model, queries)
        return name, outputs, decisions.tolist(), time.perf_counter() - start

    def predict(self, name: str, estimator: Any, test: Any) -> Predictions:
        start = time.perf_counter()
        outputs, decisions = self._predict(self.fit(estimator), test)
        return name, outputs, decisions.tolist(), time.perf_counter() - start

    def _predict(self, model: Any, X: Any) -> tuple[Array, Array]:
        predicted = np.ravel(model.predict(X))
        if not len(self.classes):
            return predicted.astype(float)[:, None], np.zeros(len(predicted), int)
        positions = {label: at for at, label in enumerate(self.classes.tolist())}
        decisions = np.array([positions[label] for label in predicted.tolist()])
        outputs = np.zeros((len(decisions), len(positions)))
        # A fold's training rows may lack a class.
        learned = [positions[label] for label in np.asarray(model.classes_).tolist()]
        if hasattr(model, "predict_proba"):
            outputs[:, learned] = model.predict_proba(X)
        elif hasattr(model, "decision_function"):
            outputs[:, learned] = _from_scores(model.decision_function(X))
        else:
            outputs[np.arange(len(decisions)), decisions] = 1
        return outputs, decisions


def _from_scores(scores: Array) -> Array:
    """Pseudo-probabilities from scores. For two classes, they keep the ranking of the rows."""
    if scores.ndim == 2:
        return softmax(scores, axis=1)
    second = expit(np.arcsinh(scores))  # large scores would all round to 1
    return np.column_stack([1 - second, second])
