"""The nearest centroid classifier."""

from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from scipy.special import log_softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if

from . import _core, _params, _target
from ._base import check_lengths
from ._encoded import EncodedEstimator, with_indicators
from ._locking import transaction
from ._params import ARRAY, NONE, Rules, choice, number
from ._table import Array
from ._warnings import warn


def _is_euclidean(estimator: Any) -> bool:
    return bool(estimator.metric == "euclidean")


class NearestCentroid(ClassifierMixin, EncodedEstimator):
    """Gives each row the class whose centre is nearest, as in scikit-learn.

    Missing cells are left out. A category counts as an indicator for each of its values, and
    these follow the numbers in the fitted attributes.

    Parameters
    ----------
    metric : {"euclidean", "manhattan"}
        The centre is the mean under the first, and the median under the second.
    shrink_threshold : float, optional
        Moves each centroid toward the mean of all rows, by this many standard errors.
    priors : {"uniform", "empirical"} or array of shape (n_classes,)

    Attributes
    ----------
    classes_, class_prior_ : arrays of shape (n_classes,)
    centroids_ : array of shape (n_classes, n_features)
    deviations_ : array of shape (n_classes, n_features)
        Each centroid less the mean of all rows, in standard errors.
    within_class_std_dev_ : array of shape (n_features,)
    """

    _allowed: ClassVar[Rules] = {
        "metric": [choice("euclidean", "manhattan")],
        "shrink_threshold": [number(ends="()"), NONE],
        "priors": [ARRAY, choice("uniform", "empirical")],
    }

    def __init__(
        self,
        metric: str = "euclidean",
        *,
        shrink_threshold: float | None = None,
        priors: Any = "uniform",
    ) -> None:
        self.metric, self.shrink_threshold, self.priors = metric, shrink_threshold, priors

    def fit(self, X: Any, y: Any) -> Self:
        """Find each class's centre.

        Parameters
        ----------
        X : array, sparse matrix or frame
        y : array of shape (n_samples,)

        Returns
        -------
        self
        """
        with transaction(self) as updated:
            _params.validate(updated)
            updated._fit(with_indicators(*updated._encode(X, first=True)), y)
        return self

    def _fit(self, rows: Any, y: Any) -> None:
        self.classes_, codes = _target.encode(_target.as_array(y, self))
        check_lengths(rows, codes)
        if len(self.classes_) < 2:
            raise ValueError("y has 1 class, so there is nothing to tell apart")
        self.class_prior_ = self._class_prior(np.bincount(codes))
        found = _core.centroids(rows, codes.tolist(), self.metric, self.shrink_threshold)
        self.centroids_, self.deviations_, self.within_class_std_dev_ = map(np.array, found)
        are_alike = np.allclose(self.centroids_, self.centroids_[0], rtol=1e-13, atol=0)
        if are_alike and not self.within_class_std_dev_.any():
            raise ValueError("All features have zero variance, so no class differs from another")
        if not self.within_class_std_dev_.all() and not sparse.issparse(rows):
            warn("a column is constant within every class, so the probabilities leave it out")

    def _class_prior(self, counts: Array) -> Array:
        if isinstance(self.priors, str):
            priors = counts if self.priors == "empirical" else np.ones(len(counts))
            return priors / priors.sum()
        shares = _target.prior_shares(self.priors, self.classes_, noun="priors")
        if not np.isclose(np.asarray(self.priors, float).sum(), 1):
            warn("The priors do not sum to 1, and are divided by their sum")
        return shares

    def _distances(self, X: Any, *, standardised: bool) -> Array:
        rows = with_indicators(*self._encode(X, first=False))
        spreads = self.within_class_std_dev_
        weights = np.ones(len(spreads))
        if standardised:
            weights = np.divide(1, spreads, out=np.zeros(len(spreads)), where=spreads > 0)
        p, centroids = 2 if _is_euclidean(self) else 1, np.asarray(self.centroids_, float)
        return _core.centroid_distances(rows, centroids, weights.tolist(), p)

    def _scores(self, X: Any) -> Array:
        distances = self._distances(X, standardised=True)
        with np.errstate(divide="ignore"):
            return 2 * np.log(self.class_prior_) - np.square(distances)

    def predict(self, X: Any) -> Array:
        """The class of each row.

        Under equal priors it is that of the nearest centroid. Under others, columns are measured
        in their spread within the classes, as for `decision_function`.

        Parameters
        ----------
        X : array, sparse matrix or frame

        Returns
        -------
        array of shape (n_queries,)
        """
        priors = getattr(self, "class_prior_", np.ones(1))
        is_even = np.allclose(priors, 1 / len(priors))
        scores = -self._distances(X, standardised=False) if is_even else self._scores(X)
        return self.classes_[scores.argmax(axis=1)]

    @available_if(_is_euclidean)  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Array:
        """Twice the log prior, less the squared standardised distance to each centroid.

        Parameters
        ----------
        X : array, sparse matrix or frame

        Returns
        -------
        array of shape (n_queries, n_classes)
            For two classes, the second's score less the first's, of shape (n_queries,).
        """
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    @available_if(_is_euclidean)  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`.

        Parameters
        ----------
        X : array, sparse matrix or frame

        Returns
        -------
        array of shape (n_queries, n_classes)
        """
        return log_softmax(self._scores(X), axis=1)

    @available_if(_is_euclidean)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Array:
        """The softmax of each class's score.

        Parameters
        ----------
        X : array, sparse matrix or frame

        Returns
        -------
        array of shape (n_queries, n_classes)
        """
        return np.exp(self.predict_log_proba(X))
