"""One Gaussian for each class, with a shared covariance or its own."""

import warnings
from typing import Any, ClassVar

import numpy as np
from sklearn import discriminant_analysis as peers
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from ._base import Incremental, keys_of, spec
from ._bayes import Generative
from ._table import Array


def _toward_diagonal(covariance: Array, share: float) -> Array:
    return (1 - share) * covariance + share * covariance * np.eye(covariance.shape[-1])


class _Discriminant(Generative, Incremental):
    _sparse_is_counts = False

    solver: str
    shrinkage: float | str | None
    priors: Any
    covariance_estimator: Any

    def _settings(self) -> dict[str, Any]:
        if self.covariance_estimator is not None:
            raise ValueError('nabe takes no covariance_estimator; use shrinkage="auto"')
        priors = self._priors(self.priors)
        if self.priors is not None and abs(np.sum(self.priors) - 1) > 1e-5:
            warnings.warn("The priors do not sum to 1. Renormalizing", stacklevel=5)
        return {"priors": priors}

    def _streams(self) -> bool:
        return self.shrinkage != "auto"

    def _covariances(self) -> tuple[Array, Array]:
        """Set what both kinds have, and give each class's covariance and the shared one."""
        self.priors_, self.means_ = self._statistic("prior"), self._statistic("means")
        keys, (classes, width) = keys_of(self._header["tuned"]), self.means_.shape
        self.shrinkage_, self.diagonal_ = float(keys.get("shrinkage", 1)), float(keys["diagonal"])
        own = self._statistic("covariance").reshape(classes, width, width)
        return own, np.average(own, axis=0, weights=self._statistic("rows"))

    def decision_function(self, X: Any) -> Array:
        """Each class's log posterior up to a constant, or for two classes the log odds."""
        joint = self.predict_joint_log_proba(X)
        return joint[:, 1] - joint[:, 0] if len(self.classes_) == 2 else self._level(joint, X)

    def _level(self, joint: Array, X: Any) -> Array:
        """The joint, with the constant that scikit-learn's scores have."""
        return joint + self.means_.shape[1] / 2 * np.log(2 * np.pi)


class LinearDiscriminantAnalysis(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _Discriminant):
    """A Gaussian for each class with one shared covariance, as in scikit-learn.

    It takes missing cells, categories and a singular covariance. `shrinkage`, a share or "auto",
    mixes the covariance with its own diagonal under any solver; the share in use is `diagonal_`.
    `coef_`, `scalings_` and `transform` cover the number columns, where a missing cell stands at
    the mean.
    """

    _parameter_constraints: ClassVar = peers.LinearDiscriminantAnalysis._parameter_constraints

    def __init__(
        self,
        solver: str = "svd",
        shrinkage: float | str | None = None,
        priors: Any = None,
        n_components: int | None = None,
        store_covariance: bool = False,
        tol: float = 1e-4,
        covariance_estimator: Any = None,
        *,
        n_jobs: int | None = None,
    ) -> None:
        self.solver = solver
        self.shrinkage = shrinkage
        self.priors = priors
        self.n_components = n_components
        self.store_covariance = store_covariance
        self.tol = tol
        self.covariance_estimator = covariance_estimator
        self.n_jobs = n_jobs

    def _spec(self) -> str:
        return spec("lda", diagonal=self.shrinkage or 0)

    def _describe(self) -> None:
        self.covariance_ = _toward_diagonal(self._covariances()[1], self.diagonal_)
        most = min(len(self.classes_) - 1, self.means_.shape[1])
        if (self.n_components or 0) > most:
            raise ValueError(
                "n_components cannot be larger than min(n_features, n_classes - 1), and there are "
                f"{self.means_.shape[1]} feature(s) and {len(self.classes_)} class(es)"
            )
        self.xbar_, whitening = self.priors_ @ self.means_, self._whitening()
        apart = (self.means_ - self.xbar_) @ whitening
        _, lengths, axes = np.linalg.svd(
            np.sqrt(self.priors_)[:, None] * apart, full_matrices=False
        )
        rank = np.count_nonzero(lengths > self.tol * lengths.max(initial=0))
        scalings = whitening @ axes[:rank].T
        # An axis has no sign of its own, so let the last class lie on the positive side.
        self.scalings_ = scalings * np.where(apart[-1] @ axes[:rank].T < 0, -1, 1)
        self._n_features_out = min(self.n_components or most, rank)
        self.explained_variance_ratio_ = lengths[: self._n_features_out] ** 2 / np.sum(lengths**2)

        origin = self.xbar_ if self.solver == "svd" else np.zeros_like(self.xbar_)
        centres = (self.means_ - origin) @ whitening
        coef = centres @ whitening.T
        with np.errstate(divide="ignore"):
            intercept = np.log(self.priors_) - np.sum(centres**2, axis=1) / 2 - coef @ origin
        if len(self.classes_) == 2:
            coef, intercept = np.diff(coef, axis=0), np.diff(intercept)
        self.coef_, self.intercept_, self._origin = coef, intercept, origin

    def _whitening(self) -> Array:
        """Maps the span of the covariance to uncorrelated columns of unit variance."""
        deviations = np.sqrt(np.diag(self.covariance_))
        deviations[deviations == 0] = 1
        variances, axes = np.linalg.eigh(self.covariance_ / np.outer(deviations, deviations))
        kept = variances > max(self.tol**2, 1e-12)
        return axes[:, kept] / np.sqrt(variances[kept]) / deviations[:, None]

    def _numbers(self, X: Any) -> Array:
        data = self._queries(X)
        numbers = self._model.numbers(data)
        return np.where(np.isnan(numbers), self.xbar_, numbers)

    def _level(self, joint: Array, X: Any) -> Array:
        linear = self._numbers(X) @ self.coef_.T + self.intercept_
        best = joint.argmax(axis=1)[:, None]
        return joint - np.take_along_axis(joint, best, 1) + np.take_along_axis(linear, best, 1)

    def transform(self, X: Any) -> Array:
        """Project onto the directions that best tell the classes apart."""
        return (self._numbers(X) - self._origin) @ self.scalings_[:, : self._n_features_out]


class QuadraticDiscriminantAnalysis(_Discriminant):
    """A Gaussian for each class with its own covariance, as in scikit-learn.

    It takes missing cells, categories, a singular covariance and classes of one row. `shrinkage`
    mixes each covariance with the shared one, and `reg_param` mixes the result with its own
    diagonal, so units never matter. `shrinkage="auto"` tunes both, unless `reg_param` is given;
    the shares in use are `shrinkage_` and `diagonal_`.
    """

    _parameter_constraints: ClassVar = peers.QuadraticDiscriminantAnalysis._parameter_constraints

    def __init__(
        self,
        *,
        solver: str = "svd",
        shrinkage: float | str | None = None,
        priors: Any = None,
        reg_param: float = 0.0,
        store_covariance: bool = False,
        tol: float = 1e-4,
        covariance_estimator: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.solver = solver
        self.shrinkage = shrinkage
        self.priors = priors
        self.reg_param = reg_param
        self.store_covariance = store_covariance
        self.tol = tol
        self.covariance_estimator = covariance_estimator
        self.n_jobs = n_jobs

    def _spec(self) -> str:
        return spec("qda", shrinkage=self.shrinkage or 0, diagonal=self.reg_param or None)

    def _describe(self) -> None:
        own, shared = self._covariances()
        mixed = _toward_diagonal(own + self.shrinkage_ * (shared - own), self.diagonal_)
        variances, axes = np.linalg.eigh(mixed)
        self.scalings_ = list(np.maximum(variances[:, ::-1], 0))
        self.rotations_ = list(axes[:, :, ::-1])
        if self.store_covariance:
            self.covariance_ = list(mixed)
