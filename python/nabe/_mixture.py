"""A Gaussian mixture over rows with no classes."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from scipy.special import logsumexp, softmax
from sklearn.base import DensityMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_array, check_random_state
from sklearn.utils.validation import check_is_fitted

from . import _core, _params, _table
from ._assignable import Assignable
from ._base import Batch
from ._locking import snapshot
from ._params import ARRAY, FLAG, JOBS, NONE, SEED, VERBOSITY, Rules, choice, number, whole
from ._table import Array, Data
from ._warnings import warn

_STARTS = {"kmeans": "kmeans", "k-means++": "seeds", "random": "random", "random_from_data": "rows"}


class GaussianMixture(DensityMixin, Assignable):
    """A mixture of Gaussians fitted by expectation-maximisation, as in scikit-learn.

    Missing cells and unseen categories are integrated out. Within a component a category is
    independent of the other columns, and the means and covariances cover only the numbers.

    Parameters
    ----------
    n_components : int
    covariance_type : {"full", "tied", "diag", "spherical"}
    tol : float
        EM stops when an iteration changes the mean log-likelihood by less than this.
    reg_covar : float
        The constant that is added to every variance.
    max_iter : int
    n_init : int
        The number of initialisations to try. The likeliest result is kept.
    init_params : {"kmeans", "k-means++", "random", "random_from_data"}
    weights_init, means_init, precisions_init : array, optional
        Initial values, each of which replaces that part of the initialisation.
    random_state : int or RandomState, optional
        In fitting, None is the same as 0.
    warm_start : bool
        Whether a later `fit` goes on from the last.
    verbose, verbose_interval : int
        Whether to print the log-likelihood, and at what interval of iterations.
    n_jobs : int, optional
        The threads to use. None is every core.

    Attributes
    ----------
    weights_, means_, covariances_, precisions_, precisions_cholesky_ : arrays
    category_probabilities_ : list of arrays of shape (n_components, n_values)
        The probabilities of each categorical column's values.
    converged_ : bool
    n_iter_ : int
    lower_bound_, lower_bounds_ : float, and list of float
        The mean log-likelihood before the last iteration, and before each.
    """

    _families = ("mixture",)
    _keywords: ClassVar = {
        "components": "n_components",
        "covariance": "covariance_type",
        "floor": "reg_covar",
    }
    _parameters: ClassVar = {
        "weights_": "weights",
        "means_": "means",
        "covariances_": "covariances",
    }
    _noted = ("_values", "_dtype")
    _allowed: ClassVar[Rules] = {
        **dict.fromkeys(["n_components", "n_init", "verbose_interval"], (whole(1),)),
        **dict.fromkeys(["tol", "reg_covar"], (number(),)),
        **dict.fromkeys(["weights_init", "means_init", "precisions_init"], (ARRAY, NONE)),
        "covariance_type": [choice("full", "tied", "diag", "spherical")],
        "max_iter": [whole(0)],
        "init_params": [choice(*_STARTS)],
        "random_state": SEED,
        "warm_start": [FLAG],
        "verbose": VERBOSITY,
        "n_jobs": JOBS,
    }

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "full",
        tol: float = 1e-3,
        reg_covar: float = 1e-6,
        max_iter: int = 100,
        n_init: int = 1,
        init_params: str = "kmeans",
        weights_init: Any = None,
        means_init: Any = None,
        precisions_init: Any = None,
        random_state: Any = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components, self.covariance_type = n_components, covariance_type
        self.tol, self.reg_covar, self.max_iter, self.n_init = tol, reg_covar, max_iter, n_init
        self.init_params, self.weights_init = init_params, weights_init
        self.means_init, self.precisions_init = means_init, precisions_init
        self.random_state, self.warm_start, self.n_jobs = random_state, warm_start, n_jobs
        self.verbose, self.verbose_interval = verbose, verbose_interval

    weights_: Array
    means_: Array
    covariances_: Array
    _values: Sequence[tuple[int, list[str]]] = ()
    """The position and the values of each category column."""
    _dtype = "float64"

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "means_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        return tags

    def __setattr__(self, name: str, value: Any) -> None:
        """scikit-learn predicts from the precisions and nabe from the covariances, so an assigned
        precision changes those."""
        if name in ("precisions_", "precisions_cholesky_"):
            precisions = np.asarray(value)
            if name == "precisions_cholesky_":
                full = self._is_full()
                precisions = precisions @ precisions.swapaxes(-1, -2) if full else precisions**2
            self.covariances_ = self._inverted(precisions)
        super().__setattr__(name, value)

    def _read(self, X: Any, *, first: bool) -> Data:
        if sparse.issparse(X):
            raise TypeError("X is sparse, but a mixture needs dense data; pass X.toarray()")
        return super()._read(X, first=first)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the mixture."""
        self._learn(X, None, None, first=True)
        bounds = self.lower_bounds_[:: self.verbose_interval] if self.verbose else []
        for at, bound in enumerate(bounds):
            print(f"iteration {at * self.verbose_interval + 1}: log-likelihood {bound:.5f}")
        if self.max_iter and not self.converged_:
            message = (
                f"the best start did not converge in {self.max_iter} iterations; raise max_iter"
            )
            warn(f"{message} or tol, or try another init_params", ConvergenceWarning)
        return self

    def _is_warm(self) -> bool:
        return self.warm_start and hasattr(self, "means_")

    def _spec(self) -> str:
        starts = 1 if self._is_warm() else self.n_init
        keys = {"iterations": self.max_iter, "tolerance": self.tol}
        return self._keyword_spec(start=_STARTS[self.init_params], starts=starts, **keys)

    def _fit_checked(self, batch: Batch) -> None:
        self._rows = _table.shape(batch.data)[0]
        if self._rows < max(self.n_components, 2):
            raise ValueError(
                f"a mixture needs n_samples >= n_components, and at least 2, but "
                f"n_components = {self.n_components}, n_samples = {self._rows}"
            )
        values = [(at, it.values) for at, it in _table.label_columns(batch.data)]
        self._keeps_values = [*map(tuple, self._values)] == values
        self._values, self._dtype = values, str(getattr(batch.data, "dtype", "float64"))
        super()._fit_checked(batch)

    def _stated_arrays(self) -> dict[str, Array]:
        if self._is_warm():
            previous = np.asarray(getattr(self, "lower_bound_", -np.inf))
            start = self._parameter_arrays() | {"previous": previous}
            if not self._keeps_values:
                start.pop("probabilities", None)
            return {f"start.{name}": it for name, it in start.items()}
        given = {name: getattr(self, f"{name}_init") for name in ("weights", "means", "precisions")}
        start = {
            n: check_array(it, dtype=float, ensure_2d=False, allow_nd=True)
            for n, it in given.items()
            if it is not None
        }
        if (weights := start.get("weights")) is not None and not (
            (weights >= 0).all() and np.isclose(weights.sum(), 1)
        ):
            raise ValueError(f"weights_init must be 0 or more and add up to 1, but is {weights}")
        if "precisions" in start:
            start["covariances"] = self._inverted(start.pop("precisions"))
        return {f"start.{name}": it for name, it in (start | {"draws": self._draws()}).items()}

    def _draws(self) -> Array:
        """The random numbers that scikit-learn's starts would take from `random_state`."""
        rng, count = check_random_state(self.random_state or 0), self.n_components
        if self.init_params == "random_from_data":
            chosen = [rng.choice(self._rows, count, replace=False) for _ in range(self.n_init)]
            return (np.ravel(chosen) + 0.5) / self._rows
        if self.init_params == "random":
            return rng.uniform(size=self.n_init * self._rows * count)
        return rng.uniform(size=self.n_init * (1 + (count - 1) * (2 + int(np.log(count)))))

    def _is_full(self) -> bool:
        return self.covariance_type in ("full", "tied")

    def _inverted(self, precisions: Array) -> Array:
        if not self._is_full():
            if (precisions <= 0).any():
                raise ValueError("precisions should be positive")
            return 1 / precisions
        matrices = precisions.astype(float).reshape(-1, *precisions.shape[-2:])
        return np.reshape([*map(_core.inverse, matrices)], precisions.shape)

    def _parameter_arrays(self) -> dict[str, Array]:
        tables = getattr(self, "category_probabilities_", [])
        return super()._parameter_arrays() | (
            {"probabilities": np.hstack(tables)} if tables else {}
        )

    def _set_fitted_attributes(self) -> None:
        self._show(arrays := self._model.arrays(), self._dtype)
        self._shown["probabilities"] = arrays["probabilities"]
        ends = np.cumsum([len(values) for _, values in self._values], dtype=int)
        self.category_probabilities_ = np.hsplit(arrays["probabilities"].copy(), ends)[:-1]
        factors = self._model.arrays("factors")["factors"].astype(self._dtype)
        upper = factors.swapaxes(-1, -2) if self._is_full() else factors
        precisions = upper @ factors if self._is_full() else np.square(factors)
        self.__dict__ |= {"precisions_": precisions, "precisions_cholesky_": upper}
        self.lower_bounds_, self.converged_ = arrays["history"].tolist(), bool(arrays["converged"])
        self.lower_bound_ = [-np.inf, *self.lower_bounds_][-1]
        self.n_iter_ = len(self.lower_bounds_)

    def _log_joint(self, X: Any) -> Array:
        fitted = self
        if hasattr(self, "means_") and not hasattr(self, "_model"):  # it was put together by hand
            fitted = snapshot(self).set_params(
                n_components=len(self.means_), warm_start=True, max_iter=0
            )
            fitted.fit(np.tile(self.means_, (2, 1)))
        data = fitted._queries(X)
        logs = fitted._current().log_joint(data, self.n_jobs)
        return logs.astype(np.result_type(getattr(data, "dtype", float), fitted._dtype), copy=False)

    def fit_predict(self, X: Any, y: Any = None) -> Array:
        """Fit the mixture, and give each row's likeliest component."""
        return self.fit(X).predict(X)

    def predict(self, X: Any) -> Array:
        """Return each row's likeliest component."""
        return self._log_joint(X).argmax(axis=1)

    def predict_proba(self, X: Any) -> Array:
        """Return the probability that each row came from each component, with a column for each."""
        return softmax(self._log_joint(X), axis=1)

    def score_samples(self, X: Any) -> Array:
        """Return the logarithm of the density at each row."""
        return logsumexp(self._log_joint(X), axis=1)

    def score(self, X: Any, y: Any = None) -> float:
        """Return the mean log-likelihood of the rows."""
        return float(self.score_samples(X).mean())

    def _free_parameters(self) -> int:
        count, width = self.means_.shape
        spread = self.covariances_.size
        spread = spread * (width + 1) // max(2 * width, 1) if self._is_full() else spread
        values = sum(table.size - count for table in self.category_probabilities_)
        return count - 1 + count * width + spread + values

    def aic(self, X: Any) -> float:
        """Return Akaike's information criterion on these rows. Lower is better."""
        return float(-2 * self.score_samples(X).sum() + 2 * self._free_parameters())

    def bic(self, X: Any) -> float:
        """Return the Bayesian information criterion on these rows. Lower is better."""
        logs = self.score_samples(X)
        return float(-2 * logs.sum() + np.log(len(logs)) * self._free_parameters())

    def sample(self, n_samples: int = 1) -> tuple[Array, Array]:
        """Draw rows from the mixture, component by component, and give each one's component.

        The rows are an array, of objects if there are categories.
        """
        check_is_fitted(self)
        _params.check("sample", {"n_samples": [whole(1)]}, {"n_samples": n_samples})
        rng, weights = check_random_state(self.random_state), self.weights_.astype(float)
        counts, parts = rng.multinomial(n_samples, weights / weights.sum()), []
        for at, (mean, count) in enumerate(zip(self.means_, counts, strict=True)):
            spread = self.covariances_ if self.covariance_type == "tied" else self.covariances_[at]
            if self._is_full() and mean.size:
                parts.append(rng.multivariate_normal(mean, spread, count))
            else:
                steps = rng.standard_normal((count, len(mean)))
                parts.append(mean + steps * np.sqrt(spread) if mean.size else steps)
        rows = np.vstack(parts).astype(self.means_.dtype)
        tables = getattr(self, "category_probabilities_", [])
        for (at, values), table in zip(self._values, tables, strict=True):
            drawn = [rng.choice(values, n, p=p) for n, p in zip(counts, table, strict=True)]
            rows = np.insert(rows.astype(object), at, np.concatenate(drawn), axis=1)
        return rows, np.repeat(np.arange(len(counts)), counts)
