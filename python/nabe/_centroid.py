"""The nearest centroid classifier."""

from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from scipy.special import log_softmax
from sklearn.utils.metaestimators import available_if

from . import _target
from ._assignable import Assignable
from ._base import Batch, Classifier
from ._params import ARRAY, NONE, Rules, choice, number
from ._table import Array
from ._warnings import warn


def _is_euclidean(estimator: Any) -> bool:
    return bool(estimator.metric == "euclidean")


class NearestCentroid(Assignable, Classifier):
    """A classifier that gives each row the class of the nearest centroid, as in scikit-learn.

    Missing cells are left out. A category counts as an indicator for each of its values, and
    these follow the numbers in the fitted attributes.

    Parameters
    ----------
    metric : {"euclidean", "manhattan"}
        The centre is the mean under the first, and the median under the second.
    shrink_threshold : float, optional
        Moves each centroid toward the mean of all rows, by this many standard errors.
    priors : {"uniform", "empirical"} or array of shape (n_classes,)
    scale : {None, "standard"}
        "standard" measures each column in its spread within the classes, as the command does.

    Attributes
    ----------
    classes_, class_prior_ : arrays of shape (n_classes,)
    centroids_ : array of shape (n_classes, n_features)
    deviations_ : array of shape (n_classes, n_features)
        Each centroid minus the mean of all rows, in standard errors.
    within_class_std_dev_ : array of shape (n_features,)
    """

    _families = ("centroid",)
    _keywords: ClassVar = {"distance": "metric", "shrink": "shrink_threshold", "scale": "scale"}
    _parameters: ClassVar = {
        "centroids_": "centroids",
        "within_class_std_dev_": "spreads",
        "class_prior_": "priors",
    }
    _allowed: ClassVar[Rules] = {
        "metric": [choice("euclidean", "manhattan")],
        "shrink_threshold": [number(ends="()"), NONE],
        "priors": [ARRAY, choice("uniform", "empirical")],
        "scale": [choice("none", "standard"), NONE],
    }

    n_jobs = None

    def __init__(
        self,
        metric: str = "euclidean",
        *,
        shrink_threshold: float | None = None,
        priors: Any = "uniform",
        scale: str | None = None,
    ) -> None:
        self.scale = scale
        self.metric, self.shrink_threshold, self.priors = metric, shrink_threshold, priors

    def fit(self, X: Any, y: Any) -> Self:  # type: ignore[override]
        """Find each class's centre."""
        return self._learn(X, y, None, first=True)

    def _spec(self) -> str:
        plain = {} if self.scale == "standard" else {"scale": "none", "floor": 0}
        return self._keyword_spec(**plain)

    @classmethod
    def _parameters_for(cls, spec: str) -> dict[str, Any]:
        stated = {"scale": "standard"} | super()._parameters_for(spec)
        return stated | ({"priors": "empirical"} if stated["scale"] == "standard" else {})

    def _settings(self) -> dict[str, Any]:
        return {"priors": self._priors(self._stated_priors)}

    def _fit_checked(self, batch: Batch) -> None:
        if len(self.classes_) < 2:
            raise ValueError("y has 1 class, so there is nothing to tell apart")
        self._stated_priors = self._class_prior(np.bincount(batch.answers.codes))
        super()._fit_checked(batch)
        centroids, spreads = map(self._model.arrays().__getitem__, ["centroids", "spreads"])
        if np.allclose(centroids, centroids[0], rtol=1e-13, atol=0) and not spreads.any():
            raise ValueError("All features have zero variance, so no class differs from another")
        if not spreads.all() and not sparse.issparse(batch.data):
            warn("a column is constant within every class, so the probabilities leave it out")

    def _set_fitted_attributes(self) -> None:
        self._show(arrays := self._model.arrays())
        self.deviations_ = arrays["deviations"]

    def _class_prior(self, counts: Array) -> Array:
        if isinstance(self.priors, str):
            priors = counts if self.priors == "empirical" else np.ones(len(counts))
            return priors / priors.sum()
        shares = _target.prior_shares(self.priors, self.classes_, noun="priors")
        if not np.isclose(np.asarray(self.priors, float).sum(), 1):
            warn("The priors do not sum to 1, and are divided by their sum")
        return shares

    def _scores(self, X: Any) -> Array:
        data = self._queries(X)
        return 2 * self._current().log_joint(data, self.n_jobs)

    def predict(self, X: Any) -> Array:
        """Predict the class of each row.

        Under equal priors it is that of the nearest centroid. Under others, columns are measured in
        their spread within the classes, as for `decision_function`.
        """
        data = self._queries(X)
        return self.classes_[self._current().predict(data, self.n_jobs)]

    @available_if(_is_euclidean)  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Array:
        """Return twice the log prior, minus the squared standardised distance to each centroid.

        For two classes it is the second's score minus the first's, of shape (n_queries,).
        """
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    @available_if(_is_euclidean)  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: Any) -> Array:
        """Return the logarithm of `predict_proba`."""
        return log_softmax(self._scores(X), axis=1)

    @available_if(_is_euclidean)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Array:
        """Return the softmax of each class's score, of shape (n_queries, n_classes)."""
        return np.exp(self.predict_log_proba(X))
