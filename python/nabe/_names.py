"""The names of a transformer's columns."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import OneToOneFeatureMixin

from ._table import Array


def input_names(estimator: Any, input_features: Any) -> Array:
    """The training columns' names, once `input_features` is found to agree with them."""
    return OneToOneFeatureMixin.get_feature_names_out(estimator, input_features)


def numbered_names(estimator: Any, input_features: Any, count: Callable[[], int]) -> Array:
    """The class's name with each number from 0. `count` is asked once the estimator is fitted."""
    input_names(estimator, input_features)
    return np.array([f"{type(estimator).__name__.lower()}{at}" for at in range(count())], object)
