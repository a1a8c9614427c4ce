"""Estimators that tune the families, blend them and calibrate the result."""

import os
from typing import Any

import numpy as np

from . import _metrics, _target
from ._base import Regressor
from ._coverage import Intervals, Sets
from ._monotone import Monotone
from ._multi_label import MultiLabel
from ._table import Array


class _Auto(Monotone):
    _families = ("auto",)
    _keeps_rows = True
    _flags_are_numbers = False

    metric: str | None
    time_limit: float | None

    def _settings(self) -> dict[str, Any]:
        metric = None if self.metric is None else _metrics.own_name(self.metric)
        return {**super()._settings(), "metric": metric, "time_limit": self.time_limit}

    def _set_fitted_attributes(self) -> None:
        self.members_ = [(part["spec"], part["share"]) for part in self.inspect()["members"]]


class AutoClassifier(_Auto, Sets, MultiLabel):
    """The best blend of Bayes, additive, neighbour and kernel classifiers that the data supports.

    Parameters
    ----------
    metric : {"accuracy", "balanced-accuracy", "f1", "auc", "log-loss", "brier"}
        The metric to tune for. scikit-learn's names, such as "roc_auc", work too. For the balanced
        accuracy and F1 a threshold is tuned too, so `predict` may differ from the likeliest class.
    time_limit : float, optional
        The seconds after which tuning stops with the best settings so far.
    random_state : int or RandomState, optional
        With no time limit this fixes the result. None is the same as 0.
    positive : label, optional
        The positive class for F1 and AUC. With two classes, the default is the rarer.
    priors : sequence or dict, optional
    encoder : str or path, optional
        A pretrained model for the text or the pictures: a Hugging Face name, or a folder.
    monotonic_cst : sequence or dict, optional
        One constraint per column, or a dict by name: 1 if the probability of `positive`, or else of
        the second class, may only rise with the column, and -1 if it may only fall.

    Attributes
    ----------
    members_ : each member's spec and its weight in the blend, the largest first.
    estimators_ : a classifier for each label, if y was a 0/1 matrix with a column per label.
    """

    def __init__(
        self,
        *,
        metric: str = "accuracy",
        time_limit: float | None = None,
        random_state: Any = None,
        positive: Any = None,
        priors: Any = None,
        encoder: str | os.PathLike[str] | None = None,
        monotonic_cst: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.metric = metric
        self.time_limit = time_limit
        self.random_state = random_state
        self.positive = positive
        self.priors = priors
        self.encoder = encoder
        self.monotonic_cst = monotonic_cst
        self.n_jobs = n_jobs

    def _settings(self) -> dict[str, Any]:
        positive = self.positive
        if self.metric is not None:
            _metrics.check_averaging(self.metric, len(self.classes_), positive)
        if positive is None:
            return super()._settings()
        return {**super()._settings(), "positive": _target.name_among(positive, self.classes_)}

    def predict_log_proba(self, X: Any) -> Array:
        """Return the logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))


class AutoRegressor(_Auto, Intervals, Regressor):
    """The best blend of additive, neighbour and kernel regressors that the data supports.

    `metric` is "rmse", "mae", "r2" or "poisson-deviance". The other parameters are those of
    `AutoClassifier`.

    `exposure` names a column of X, such as the years insured. Then y is a count, and each
    prediction is proportional to that column.
    """

    def __init__(
        self,
        *,
        metric: str = "rmse",
        time_limit: float | None = None,
        random_state: Any = None,
        encoder: str | os.PathLike[str] | None = None,
        monotonic_cst: Any = None,
        exposure: str | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.metric = metric
        self.time_limit = time_limit
        self.random_state = random_state
        self.encoder = encoder
        self.monotonic_cst = monotonic_cst
        self.exposure = exposure
        self.n_jobs = n_jobs
