"""Bayes classifiers that differ in the density that they give each class."""

from typing import Any, ClassVar

import numpy as np

from ._base import Incremental, spec
from ._bayes import Generative
from ._fitted import fitted
from ._params import ARRAY, NONE, Rules, number
from ._recall import Approximate
from ._table import Array


class GaussianNB(Generative, Incremental):
    """Naive Bayes with a Gaussian for each number, as in scikit-learn.

    Missing cells are skipped, and strings count as categories. `var_smoothing` adds a fraction of
    the largest column's variance to every variance, so units matter; in `NaiveBayes` they do not.

    Attributes: `theta_` and `var_` (by class and number column), `class_count_`, `class_prior_`,
    `epsilon_` (the variance that was added).
    """

    _allowed: ClassVar[Rules] = {"priors": [ARRAY, NONE], "var_smoothing": [number()]}
    _sparse_is_counts = False

    def __init__(
        self, *, priors: Any = None, var_smoothing: float = 1e-9, n_jobs: int | None = None
    ) -> None:
        self.priors = priors
        self.var_smoothing = var_smoothing
        self.n_jobs = n_jobs

    def _spec(self) -> str:
        return spec("naive-bayes", smoothing=self.var_smoothing, floor=0)

    def _settings(self) -> dict[str, Any]:
        priors = self._priors(self.priors)
        if self.priors is not None and not np.isclose(np.sum(self.priors), 1):
            raise ValueError("The sum of the priors should be 1.")
        return {"priors": priors}

    def _streams(self) -> bool:
        return True

    def _set_fitted_attributes(self) -> None:
        super()._set_fitted_attributes()
        self.class_count_, self.class_prior_ = self._statistic("rows"), self._statistic("prior")
        self.theta_, within = self._statistic("means"), self._statistic("variances")
        keys, overall = self._tuned(), self._overall()[1]
        floors = float(keys.get("floor", 1e-9)) * overall
        added = float(keys.get("smoothing", 0)) * overall.max(initial=0)
        self.epsilon_ = max(added, floors.max(initial=0))
        self.var_ = np.maximum(within + added, np.where(floors > 0, floors, self.epsilon_))


class _Mixed(Generative):
    """Takes any mix of columns, with True and False as two categories."""

    _flags_are_numbers = False

    @fitted
    def class_count_(self) -> Array:
        return self._statistic("rows")

    @fitted
    def class_prior_(self) -> Array:
        return self._statistic("prior")


class NaiveBayes(_Mixed, Incremental):
    """Naive Bayes on any mix of numbers, categories, text and missing cells.

    Parameters
    ----------
    alpha : float
        The pseudocount that is added to every category and word.
    numeric : {"gaussian", "kernel", "bins"}
        The density of each number. `partial_fit` cannot add to kernels.
    text : {"multinomial", "bernoulli", "complement"}
        The model of text columns, and of a sparse matrix of counts.
    ngrams : {1, 2}
        2 adds pairs of words.
    priors : sequence or dict, optional
        The class priors, which replace the class frequencies in the training rows.
    """

    _families = ("naive-bayes",)
    _keywords: ClassVar = {key: key for key in ("text", "alpha", "numeric", "ngrams")}

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        numeric: str = "gaussian",
        text: str = "multinomial",
        ngrams: int = 1,
        priors: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.numeric = numeric
        self.text = text
        self.ngrams = ngrams
        self.priors = priors
        self.n_jobs = n_jobs

    def _streams(self) -> bool:
        return self.numeric == "gaussian"


class AODE(_Mixed, Incremental):
    """Averaged one-dependence estimators, for categories that depend on each other.

    Numbers are cut into bins. `alpha` and `priors` are as for `NaiveBayes`.
    """

    _families = ("aode",)
    _keywords: ClassVar = {"alpha": "alpha"}
    _sparse_is_counts = False

    def __init__(
        self, *, alpha: float = 1.0, priors: Any = None, n_jobs: int | None = None
    ) -> None:
        self.alpha = alpha
        self.priors = priors
        self.n_jobs = n_jobs


class KNNDensityClassifier(Approximate, _Mixed, Incremental):
    """Bayes' rule over each class's k-th-neighbour density estimate.

    `k` is a count, or "auto" to choose it from the data; the one in use is `k_`. These densities
    do not integrate to 1, so `sample` raises an error. `recall` is as for `NearestNeighbors`.
    """

    _families = ("knn-density",)
    _keywords: ClassVar = {"k": "k", "recall": "recall"}
    _sparse_is_counts = False
    _keeps_rows = True

    def __init__(
        self,
        k: int | str = "auto",
        *,
        priors: Any = None,
        recall: float = 1.0,
        n_jobs: int | None = None,
    ) -> None:
        self.k = k
        self.recall = recall
        self.priors = priors
        self.n_jobs = n_jobs

    def _spec(self) -> str:
        return self._keyword_spec(recall=self._recall_key())

    def _set_fitted_attributes(self) -> None:
        super()._set_fitted_attributes()
        self.k_ = int(self._tuned()["k"])


class GaussianMixtureClassifier(_Mixed):
    """A mixture of Gaussians for each class, fitted by EM.

    Parameters
    ----------
    n_components : int or "auto"
        The number of components in each class. "auto" chooses class by class.
    covariance_type : {"full", "diag"}
    max_iter : int
        The maximum number of EM iterations.
    tol : float
        EM stops when a round gains less than this in mean log-likelihood.
    random_state : int or RandomState, optional
        The seed of the initialisation. None is the same as 0.
    priors : sequence or dict, optional

    Attributes
    ----------
    n_components_ : the number of components in each class.
    weights_, means_, covariances_ : an array over the components of each class. Columns that
        never vary are left out.
    n_iter_ : the number of iterations that the slowest class took.
    """

    _families = ("gmm",)
    _keywords: ClassVar = {
        "components": "n_components",
        "covariance": "covariance_type",
        "rounds": "max_iter",
        "tolerance": "tol",
    }
    _sparse_is_counts = False

    def __init__(
        self,
        n_components: int | str = "auto",
        covariance_type: str = "full",
        max_iter: int = 100,
        tol: float = 1e-3,
        random_state: Any = None,
        *,
        priors: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.priors = priors
        self.n_jobs = n_jobs

    def _set_fitted_attributes(self) -> None:
        super()._set_fitted_attributes()
        learned = self.inspect()
        parts = learned.get("gaussians", [])
        for part, matrix in zip(parts, self._model.covariances(), strict=True):
            part["covariance"] = matrix or np.square(part["deviations"])
        self.weights_, self.means_, self.covariances_ = (
            [np.array([p[key] for p in parts if p["class"] == c]) for c in self._header["classes"]]
            for key in ("share", "means", "covariance")
        )
        self.n_components_ = np.array([len(weights) for weights in self.weights_])
        self.n_iter_ = max([1, *map(len, learned.get("rounds", []))])
