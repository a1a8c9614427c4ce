"""Several labels for a row, with one classifier for each label."""

import os
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import Tags

from . import _core, _table, _target
from ._base import Classifier
from ._folds import Folded
from ._locking import transaction
from ._table import Array, Data


class MultiLabel(Folded, Classifier):
    """A multi-label classifier.

    If y is a matrix of 0 and 1, `classes_` names its columns and `estimators_` learn them.
    """

    estimators_: list[Any]
    _separator = "|"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return self._has_labels() or super().__sklearn_is_fitted__()

    def _has_labels(self) -> bool:
        return hasattr(self, "estimators_")

    def _forget_fit(self) -> None:
        state = self.__dict__
        for name in {*self._learned, "_model", "_header", "_plain_width", "feature_names_in_"}:
            state.pop(name, None)

    def _learn(self, X: Any, y: Any, sample_weight: Any, first: bool, classes: Any = None) -> Self:
        matrix = _target.as_array(y.toarray() if hasattr(y, "toarray") else y, self, several=True)
        if matrix.dtype == object and matrix.size and isinstance(matrix.flat[0], list | set):
            raise ValueError(
                "y holds lists; give a matrix of 0 and 1, as MultiLabelBinarizer makes"
            )
        if matrix.ndim == 1 or matrix.shape[1] == 1:
            if self._has_labels():
                self._forget_fit()
            return super()._learn(X, y, sample_weight, first, classes)
        if not np.isin(matrix, (0, 1)).all():
            raise ValueError("a y of several columns holds 0 or 1 for each row and label")
        if self.priors is not None or getattr(self, "positive", None) is not None:
            raise ValueError("priors and positive need one class in each row")

        def fit(column: Array) -> Any:
            one = clone(self)
            if limit := one.get_params().get("time_limit"):
                one.set_params(time_limit=limit / matrix.shape[1])
            one._fold_roles = self._fold_roles
            one._learn(X, column.astype(int), sample_weight, first=True, classes=[0, 1])
            del one._fold_roles
            return one

        names = np.array(getattr(y, "columns", range(matrix.shape[1])))
        return self._join(names, [fit(column) for column in matrix.T], "|")

    def _join(self, labels: Array, estimators: list[Any], separator: str) -> Self:
        with transaction(self) as updated:
            updated._forget_fit()
            with updated._fitting():
                updated.classes_, updated.estimators_ = labels, estimators
                updated._separator = separator
                for name in {"n_features_in_", "feature_names_in_"} & vars(estimators[0]).keys():
                    setattr(updated, name, getattr(estimators[0], name))
        return self

    def _require_one_target(self) -> None:
        if self._has_labels():
            raise ValueError(
                "with several labels, call this on one of the classifiers in estimators_"
            )

    def _queries(self, X: Any) -> Data:
        self._require_one_target()
        return super()._queries(X)

    def _require_compiled(self, refusal: str) -> None:
        self._require_one_target()
        super()._require_compiled(refusal)

    def predict(self, X: Any) -> Array:
        """Predict the class of each row, or with several labels a 0 or 1 for each row and label."""
        if not self._has_labels():
            return super().predict(X)
        return np.column_stack([one.predict(X) for one in self.estimators_])

    def predict_proba(self, X: Any) -> Any:
        """Return each row's probability for each of `classes_`."""
        if not self._has_labels():
            return super().predict_proba(X)
        return np.column_stack([one.predict_proba(X)[:, 1] for one in self.estimators_])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the fraction of rows that are predicted correctly, in all their labels."""
        if self._has_labels() and {*getattr(y, "columns", ())} == {*self.classes_}:
            y = y[self.classes_.tolist()]
        return super().score(X, y, sample_weight)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file that `nabe.load` and the `nabe` command read."""
        if not self._has_labels():
            return super().save(path)
        labels = [_table.spell(label) for label in self.classes_]
        models = [one._current() for one in self.estimators_]
        return _core.save_multi_label((self._separator, labels, models), path)
