"""One Gaussian for each class, with a shared covariance or its own."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from ._base import Incremental, spec
from ._bayes import Generative
from ._fitted import fitted
from ._params import ARRAY, FLAG, NONE, Rules, choice, number, whole
from ._table import Array
from ._warnings import warn

_RULES: Rules = {
    "shrinkage": [choice("auto"), number(0, 1, "[]"), NONE],
    "priors": [ARRAY, NONE],
    "store_covariance": [FLAG],
    "tol": [number()],
}


class _Discriminant(Generative, Incremental):
    """The attributes follow the fitted model's spec, so they also hold for a loaded file."""

    _sparse_is_counts = False
    __metadata_request__fit: ClassVar = {"sample_weight": False}
    """scikit-learn's `fit` takes no weights, so they are routed here only on request."""

    solver: str
    shrinkage: float | str | None
    priors: Any
    covariance_estimator: Any
    diagonal: float | str | None = None

    def _settings(self) -> dict[str, Any]:
        if self.covariance_estimator is not None:
            raise ValueError('nabe takes no covariance_estimator; use shrinkage="auto"')
        priors = self._priors(self.priors)
        given = list(self.priors.values()) if isinstance(self.priors, dict) else self.priors
        if given is not None and abs(np.sum(given) - 1) > 1e-5:
            warn("The priors do not sum to 1. Renormalizing")
        return {"priors": priors}

    def _shrinkage_keys(self) -> dict[str, Any]:
        if self.shrinkage == "auto":
            return {"ledoit-wolf": True}
        return {"spherical": self.shrinkage} if self.shrinkage else {}

    def _streams(self) -> bool:
        return "auto" not in (self.shrinkage, self.diagonal)

    def _width(self) -> int:
        numeric = ("number", "date", "vector")
        return sum(each["width"] for each in self._header["columns"] if each["kind"] in numeric)

    def _set_fitted_attributes(self) -> None:
        super()._set_fitted_attributes()
        self.diagonal_ = float(self._tuned()["diagonal"])

    @fitted
    def priors_(self) -> Array:
        return self._statistic("prior")

    @fitted
    def means_(self) -> Array:
        return self._statistic("means")

    def decision_function(self, X: Any) -> Array:
        """Return each class's log posterior up to a constant, or for two classes the log odds."""
        joint = self.predict_joint_log_proba(X)
        if len(self.classes_) == 2:
            return joint[:, 1] - joint[:, 0]
        return self._with_sklearn_offset(joint, X)

    def _with_sklearn_offset(self, joint: Array, X: Any) -> Array:
        """The joint, with the constant that scikit-learn's scores have."""
        return joint + self._width() / 2 * np.log(2 * np.pi)


class LinearDiscriminantAnalysis(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _Discriminant):
    """A Gaussian for each class with one shared covariance, as in scikit-learn.

    It also takes missing cells and categories, and `shrinkage` under any solver. `diagonal`, a
    float or "auto", mixes the covariance with its own diagonal, which unlike `shrinkage` does not
    depend on units; the value in use is `diagonal_`. `coef_`, `scalings_` and `transform` cover
    the number columns, where a missing value is imputed with the mean.
    """

    _families = ("lda",)
    _keywords: ClassVar = {"diagonal": "diagonal"}
    _allowed: ClassVar[Rules] = {
        **_RULES,
        "solver": [choice("svd", "lsqr", "eigen")],
        "n_components": [whole(1), NONE],
    }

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
        diagonal: float | str | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.solver = solver
        self.shrinkage = shrinkage
        self.priors = priors
        self.n_components = n_components
        self.store_covariance = store_covariance
        self.tol = tol
        self.covariance_estimator = covariance_estimator
        self.diagonal = diagonal
        self.n_jobs = n_jobs

    def _spec(self) -> str:
        solver = "svd" if self.solver == "svd" else "lsqr"
        keys = {"diagonal": self.diagonal or 0, "solver": solver, "tol": self.tol, "floor": 0}
        return spec("lda", **keys, **self._shrinkage_keys())

    def _set_fitted_attributes(self) -> None:
        super()._set_fitted_attributes()
        max_components = min(len(self.classes_) - 1, self._width())
        if (self.n_components or 0) > max_components:
            raise ValueError(
                "n_components cannot be larger than min(n_features, n_classes - 1), and there are "
                f"{self._width()} feature(s) and {len(self.classes_)} class(es)"
            )
        self._stated = self.solver, self.n_components or max_components

    @fitted
    def xbar_(self) -> Array:
        return self.priors_ @ self.means_

    @fitted
    def covariance_(self) -> Array:
        return self._model.arrays("covariances")["covariances"][0]

    @fitted
    def _solution(self) -> dict[str, Array]:
        return self._model.arrays("eigen-solution" if self._stated[0] == "eigen" else "solution")

    def _linear(self, name: str) -> Array:
        """Return an array's rows by class, or for two classes the second's minus the first's."""
        found = self._solution[name]
        return np.diff(found, axis=0) if len(self.classes_) == 2 else found

    @fitted
    def coef_(self) -> Array:
        return self._linear("coefficients")

    @fitted
    def intercept_(self) -> Array:
        return self._linear("intercepts")

    @fitted
    def scalings_(self) -> Array:
        return self._solution["axes"].T

    @fitted
    def explained_variance_ratio_(self) -> Array:
        explained = self._solution["explained"]
        return explained[: self._stated[1]] / (explained.sum() or 1)

    @property
    def _n_features_out(self) -> int:
        return min(self._stated[1], len(self._solution["axes"]))

    def _numbers(self, X: Any) -> Array:
        data = self._queries(X)
        numbers = self._model.numbers(data)
        return np.where(np.isnan(numbers), self.xbar_, numbers)

    def _with_sklearn_offset(self, joint: Array, X: Any) -> Array:
        linear = self._numbers(X) @ self.coef_.T + self.intercept_
        best = joint.argmax(axis=1)[:, None]
        return joint - np.take_along_axis(joint, best, 1) + np.take_along_axis(linear, best, 1)

    def transform(self, X: Any) -> Array:
        """Project onto the directions that best tell the classes apart."""
        numbers = self._numbers(X)
        origin = self.xbar_ if self._stated[0] == "svd" else 0
        return (numbers - origin) @ self.scalings_[:, : self._n_features_out]


class QuadraticDiscriminantAnalysis(_Discriminant):
    """A Gaussian for each class with its own covariance, as in scikit-learn.

    It also takes missing cells, categories, a singular covariance and classes of one row.
    `reg_param` and `shrinkage` are scikit-learn's, and depend on the columns' units. Two more do
    not: `pooling` mixes each covariance with the shared one, and `diagonal` mixes the result with
    its own diagonal. `pooling="auto"` tunes both, unless `diagonal` is given; the values in use are
    `pooling_` and `diagonal_`.
    """

    pooling: float | str | None = None
    _families = ("qda",)
    _keywords: ClassVar = {"shrinkage": "pooling", "diagonal": "diagonal"}
    _allowed: ClassVar[Rules] = {
        **_RULES,
        "solver": [choice("svd", "eigen")],
        "reg_param": [number(0, 1, "[]")],
    }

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
        pooling: float | str | None = None,
        diagonal: float | str | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.solver = solver
        self.shrinkage = shrinkage
        self.priors = priors
        self.reg_param = reg_param
        self.store_covariance = store_covariance
        self.tol = tol
        self.covariance_estimator = covariance_estimator
        self.pooling = pooling
        self.diagonal = diagonal
        self.n_jobs = n_jobs

    def _spec(self) -> str:
        keys = self._shrinkage_keys()
        if self.reg_param and self.solver == "svd":  # scikit-learn's other solver ignores it
            keys["identity"] = self.reg_param
        keys["floor"] = 0 if keys else None
        return spec("qda", shrinkage=self.pooling or 0, diagonal=self.diagonal, **keys)

    def _streams(self) -> bool:
        return super()._streams() and self.pooling != "auto"

    def _set_fitted_attributes(self) -> None:
        super()._set_fitted_attributes()
        self.pooling_ = float(self._tuned()["shrinkage"])

    @fitted
    def _spectra(self) -> dict[str, Array]:
        return self._model.arrays("spectra")

    @fitted
    def scalings_(self) -> list[Array]:
        return list(np.maximum(self._spectra["variances"], 0))

    @fitted
    def rotations_(self) -> list[Array]:
        return [axes.T for axes in self._spectra["axes"]]

    @fitted
    def covariance_(self) -> list[Array]:
        if not self.store_covariance:
            raise AttributeError("covariance_ needs store_covariance=True")
        return list(self._model.arrays("covariances")["covariances"])
