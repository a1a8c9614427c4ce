"""Additive models, and kriging on what they leave unexplained."""

from typing import Any, ClassVar

from ._base import Classifier, Regressor
from ._coverage import Intervals, Sets
from ._monotone import Monotone


class _Additive(Monotone):
    _families = ("additive",)
    _keywords: ClassVar = {"pairs": "pairs", "link": "link"}
    _flags_are_numbers = False
    _keeps_rows = True

    def _set_fitted_attributes(self) -> None:
        learned = self.inspect()
        self.curves_, self.intercept_ = learned.get("curves", []), learned["intercepts"]


class AdditiveClassifier(_Additive, Sets, Classifier):
    """An additive classifier: the log odds are a sum of one curve or table for each column.

    All the terms are fitted together.

    Parameters
    ----------
    pairs : int or "auto"
        The maximum number of pairwise interactions. "auto" lets it grow with the rows.
    priors : sequence or dict, optional
    monotonic_cst : sequence or dict, optional
        One constraint per column, or a dict by name: 1 if the probability of the second class may
        only rise with the column, and -1 if it may only fall.

    Attributes
    ----------
    curves_ : the `axes`, `size` and `values` of each column and pair. Values are by class and then
        by cell. Of two classes, only the second has values.
    intercept_ : the intercepts that the curves are added to.
    """

    def __init__(
        self,
        *,
        pairs: int | str = "auto",
        priors: Any = None,
        monotonic_cst: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.pairs = pairs
        self.priors = priors
        self.monotonic_cst = monotonic_cst
        self.n_jobs = n_jobs


class AdditiveRegressor(_Additive, Intervals, Regressor):
    """An additive regressor: the prediction is a sum of one curve or table for each column.

    All the terms are fitted together. With `link="log"` the sum is the logarithm of the target's
    mean, so effects multiply. The other parameters are those of `AdditiveClassifier`.

    `exposure` names a column of X, such as the years insured. Then y is a count, and each
    prediction is proportional to that column.
    """

    def __init__(
        self,
        *,
        pairs: int | str = "auto",
        link: str = "identity",
        monotonic_cst: Any = None,
        exposure: str | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.pairs = pairs
        self.link = link
        self.monotonic_cst = monotonic_cst
        self.exposure = exposure
        self.n_jobs = n_jobs


class _Kriging(Monotone):
    _families = ("kriging",)
    _keywords: ClassVar = {"k": "k", "trend": "trend", "link": "link"}
    _flags_are_numbers = False
    _keeps_rows = True

    def _set_fitted_attributes(self) -> None:
        self.k_ = int(self._tuned()["k"])


class KrigingClassifier(_Kriging, Sets, Classifier):
    """A kriging classifier: a Gaussian process over each row's neighbours, under a learned metric.

    Neighbours are weighted by their distances to each other as well as to the query.

    Parameters
    ----------
    k : int or "auto"
        The number of neighbours in each row's kernel system.
    trend : {"additive", "constant"}
        The model whose predictions the neighbours correct.
    random_state : int or RandomState, optional
        Fixes the rows that the metric is learned from. None is the same as 0.
    priors : sequence or dict, optional
    monotonic_cst : sequence or dict, optional
        One constraint per column, or a dict by name: 1 if the probability of the second class may
        only rise with the column, and -1 if it may only fall.

    Attributes
    ----------
    k_ : the number of neighbours in use.
    """

    def __init__(
        self,
        k: int | str = "auto",
        *,
        trend: str = "additive",
        random_state: Any = None,
        priors: Any = None,
        monotonic_cst: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.k = k
        self.trend = trend
        self.random_state = random_state
        self.priors = priors
        self.monotonic_cst = monotonic_cst
        self.n_jobs = n_jobs


class KrigingRegressor(_Kriging, Intervals, Regressor):
    """A kriging regressor: a Gaussian process over each row's neighbours, under a learned metric.

    `link` is "auto", "identity" or "log", as for `AdditiveRegressor`. The other parameters are
    those of `KrigingClassifier`.

    `exposure` names a column of X, such as the years insured. Then y is a count, and each
    prediction is proportional to that column.
    """

    def __init__(
        self,
        k: int | str = "auto",
        *,
        trend: str = "additive",
        link: str = "auto",
        random_state: Any = None,
        monotonic_cst: Any = None,
        exposure: str | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.k = k
        self.trend = trend
        self.link = link
        self.random_state = random_state
        self.monotonic_cst = monotonic_cst
        self.exposure = exposure
        self.n_jobs = n_jobs
