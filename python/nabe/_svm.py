"""Support vector machines."""

from typing import Any, ClassVar

from ._base import Classifier, Predictor, Regressor
from ._coverage import Intervals, Sets


class _SupportVectors(Predictor):
    _families = ("svm",)
    _keywords: ClassVar = {"kernel": "kernel", "c": "C", "gamma": "gamma"}
    _flags_are_numbers = False
    _keeps_rows = True

    def _set_fitted_attributes(self) -> None:
        tuned = self._tuned()
        self.kernel_, self.C_ = tuned["kernel"], float(tuned["c"])


class SupportVectorClassifier(_SupportVectors, Sets, Classifier):
    """A support vector classifier, for text, embeddings, sound and pictures.

    Its prediction is a weighted vote of the training rows.

    Parameters
    ----------
    kernel : {"auto", "linear", "rbf", "laplacian"}
        "auto" is linear for text, sparse columns or over 12,000 rows, and otherwise "rbf".
        "laplacian" goes by the Manhattan distance, and suits small tables of unlike columns.
    C : float or "auto"
        The penalty on a row that is on the wrong side of the margin.
    gamma : float or "auto"
        How fast the "rbf" or "laplacian" kernel falls, over standardised and weighted columns.
    priors : sequence or dict, optional

    Attributes
    ----------
    kernel_, C_ : the kernel and the cost that were stated or tuned.
    """

    def __init__(
        self,
        *,
        kernel: str = "auto",
        C: float | str = "auto",
        gamma: float | str = "auto",
        priors: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.C = C
        self.gamma = gamma
        self.priors = priors
        self.n_jobs = n_jobs


class SupportVectorRegressor(_SupportVectors, Intervals, Regressor):
    """Kernel ridge regression: the model of `SupportVectorClassifier` under the squared error."""

    def __init__(
        self,
        *,
        kernel: str = "auto",
        C: float | str = "auto",
        gamma: float | str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.C = C
        self.gamma = gamma
        self.n_jobs = n_jobs
