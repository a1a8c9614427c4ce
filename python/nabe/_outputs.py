"""Targets with several outputs, for the predictors that vote among neighbours."""

from typing import Any

import numpy as np
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from . import _target
from ._base import Classifier, Regressor
from ._warnings import warn


class SeveralClasses(Classifier):
    """A classifier whose `classes_` is a list of arrays when it has several targets."""

    outputs_2d_ = False

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _encode_target(self, y: Any, first: bool, classes: Any) -> Any:
        y = _target.as_array(y, self, several=True)
        if y.shape[1:] == (1,):
            message = "A column-vector y was passed when a 1d array was expected; use y.ravel()."
            warn(message, DataConversionWarning)
            y = y[:, 0]
        if not first and self.outputs_2d_ != (y.ndim == 2):
            raise ValueError("y has another number of targets than it had before")
        self.outputs_2d_ = y.ndim == 2
        if y.ndim == 1:
            return super()._encode_target(y, first, classes)
        if first:
            declared = y.T if classes is None else classes
            self.classes_ = [_target.encode(np.asarray(labels))[0] for labels in declared]
        pairs = zip(y.T, self.classes_, strict=True)
        return np.column_stack([_target.encode_among(*pair) for pair in pairs])

    def _classes_by_target(self) -> list[Any]:
        check_is_fitted(self)
        return self.classes_ if self.outputs_2d_ else [self.classes_]


class SeveralValues(Regressor):
    """A regressor whose predictions take the shape that a row of y had."""

    _noted = ("_shape",)
    _shape: tuple[int, ...] = ()

    def _encode_target(self, y: Any, first: bool, classes: Any) -> Any:
        y = _target.regression_values(_target.as_array(y, self, several=True))
        if not first and y.shape[1:] != tuple(self._shape):
            raise ValueError("y has another number of targets than it had before")
        self._shape = y.shape[1:]
        return y
