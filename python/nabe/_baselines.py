"""Estimators that look at no column, to show what a real one must beat."""

import json
import os
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn import dummy
from sklearn.utils import Tags
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from . import _core, _target
from ._base import Regressor, class_model, seed, to_json
from ._locking import Locked, transaction

SPECS = {
    "prior": "zero-r",
    "most_frequent": "zero-r",
    "stratified": "random-prior",
    "uniform": "random",
}


class DummyClassifier(Locked, dummy.DummyClassifier):
    """scikit-learn's baselines, draw for draw, with `partial_fit` and nabe's model file."""

    _families = ("zero-r", "random-prior", "random")
    _task = "classification"
    _total: float
    """The weight of all the rows so far."""

    @classmethod
    def _parameters_for(cls, spec: str) -> dict[str, Any]:
        return {"strategy": next(name for name, its_spec in SPECS.items() if its_spec == spec)}

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Count the classes of y. Only the shape of X is used."""
        with transaction(self) as updated:
            dummy.DummyClassifier.fit(updated, X, y, sample_weight)
            rows = y.shape[0] if sparse.issparse(y) else len(np.asarray(y))
            weights = np.asarray(1 if sample_weight is None else sample_weight)
            updated._total = np.broadcast_to(weights, rows).sum()
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add rows with one target, which may bring new classes."""
        y = _target.as_array(y, self)
        check_consistent_length(X, y)
        parts = [(y, _target.weights(1 if sample_weight is None else sample_weight, len(y)))]
        if classes is not None:
            parts.append((np.asarray(classes), np.zeros(len(classes))))
        with transaction(self) as updated:
            first = not hasattr(updated, "classes_")
            validate_data(updated, X, reset=first, skip_check_array=True)
            if not first:
                parts.append((updated.classes_, updated.class_prior_ * updated._total))
            updated._count(*map(np.concatenate, zip(*parts, strict=True)))
        return self

    def _known_of_columns(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key.endswith("_in_")}

    def _count(self, labels: Any, weights: Any) -> Self:
        """Fit with no columns, keeping what is known of them."""
        known = self._known_of_columns()
        self.fit(np.empty((len(labels), 0)), labels, weights)
        del self.n_features_in_
        self.__dict__.update(known)
        return self

    def _compiled(self) -> _core.Model:
        check_is_fitted(self)
        if self.strategy not in SPECS or self.n_outputs_ > 1:
            raise ValueError("a model file cannot hold a constant or several targets; use pickle")
        known = self._known_of_columns()
        note = {"estimator": "DummyClassifier", "parameters": self.get_params(), "known": known}
        settings = {
            "seed": seed(self.random_state),
            "note": to_json({**note, "labels": self.classes_.dtype.str}),
        }
        column = next(iter(known.get("feature_names_in_", ())), None)
        totals = self.class_prior_ * self._total
        return class_model(self.classes_, totals, SPECS[self.strategy], column, **settings)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file that `nabe.load` and the `nabe` command read."""
        self._compiled().save(path)

    def inspect(self) -> dict[str, Any]:
        """Return what the model learned, as `nabe inspect --json` gives it."""
        return json.loads(self._compiled().inspect())


class MeanRegressor(Regressor):
    """Always predicts the mean of the training targets: the command's `mean` baseline."""

    _families = ("mean",)

    def __init__(self, *, n_jobs: int | None = None) -> None:
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True
        return tags


class MedianRegressor(MeanRegressor):
    """Always predicts the median of the training targets: the command's `median` baseline."""

    _families = ("median",)
