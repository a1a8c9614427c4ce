"""A Gaussian mixture over rows with no classes."""

from typing import Any, ClassVar, Self

import numpy as np
from scipy import linalg, sparse
from scipy.special import logsumexp, softmax
from sklearn.base import DensityMixin
from sklearn.cluster import KMeans, kmeans_plusplus
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_array, check_random_state
from sklearn.utils.validation import check_is_fitted

from . import _core, _params, _table
from ._encoded import EncodedEstimator, column_means, with_indicators
from ._locking import transaction
from ._params import ARRAY, FLAG, JOBS, NONE, SEED, VERBOSITY, Rules, choice, number, whole
from ._table import Array, Columns, Labels
from ._warnings import warn

Mixture = tuple[Any, Any, Any, Any]
"""Weights, means, covariances and category probabilities, as the compiled part takes them."""


class GaussianMixture(DensityMixin, EncodedEstimator):
    """A mixture of Gaussians fitted by expectation-maximisation, as in scikit-learn.

    Missing cells and unseen categories are integrated out. Within a component a category is
    independent of the other columns, and the means and covariances cover only the numbers.

    Parameters
    ----------
    n_components : int
    covariance_type : {"full", "tied", "diag", "spherical"}
    tol : float
        It stops when a round changes the mean log-likelihood by less than this.
    reg_covar : float
        Added to every variance.
    max_iter : int
    n_init : int
        The starts to try. The likeliest result is kept.
    init_params : {"kmeans", "k-means++", "random", "random_from_data"}
    weights_init, means_init, precisions_init : array, optional
        Each takes the place of that part of the start.
    random_state : int or RandomState, optional
        In fitting, None is the same as 0.
    warm_start : bool
        Whether a later `fit` goes on from the last.
    verbose, verbose_interval : int
        Print the log-likelihood of every so many rounds.
    n_jobs : int, optional
        The threads to use. None is every core.

    Attributes
    ----------
    weights_, means_, covariances_, precisions_, precisions_cholesky_ : arrays
    category_probabilities_ : list of arrays of shape (n_components, n_values)
        One for each category column.
    converged_ : bool
    n_iter_ : int
    lower_bound_, lower_bounds_ : float, and list of float
        The mean log-likelihood before the last round, and before each.
    """

    _allowed: ClassVar[Rules] = {
        **dict.fromkeys(["n_components", "n_init", "verbose_interval"], (whole(1),)),
        **dict.fromkeys(["tol", "reg_covar"], (number(),)),
        **dict.fromkeys(["weights_init", "means_init", "precisions_init"], (ARRAY, NONE)),
        "covariance_type": [choice("full", "tied", "diag", "spherical")],
        "max_iter": [whole(0)],
        "init_params": [choice("kmeans", "k-means++", "random", "random_from_data")],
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

    covariances_: Array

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
            self.covariances_ = np.linalg.inv(precisions) if self._is_full() else 1 / precisions
        super().__setattr__(name, value)

    def _encode(self, X: Any, *, first: bool) -> tuple[Array, list[Labels]]:
        if sparse.issparse(X):
            raise TypeError("X is sparse, but a mixture needs dense data; pass X.toarray()")
        return super()._encode(X, first=first)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the mixture.

        Parameters
        ----------
        X : array or frame
        y : ignored

        Returns
        -------
        self
        """
        with transaction(self) as updated:
            _params.validate(updated)
            numbers, categories = updated._encode(X, first=not updated._is_warm())
            updated._fit(numbers, categories)
        return self

    def _is_warm(self) -> bool:
        return self.warm_start and hasattr(self, "converged_")

    def _fit(self, numbers: Array, categories: list[Labels]) -> None:
        if len(numbers) < max(self.n_components, 2):
            raise ValueError(
                f"a mixture needs n_samples >= n_components, and at least 2, but "
                f"n_components = {self.n_components}, n_samples = {len(numbers)}"
            )
        rng, table = check_random_state(self.random_state or 0), _columns(numbers, categories)
        is_warm, results = self._is_warm(), []
        stop = self.max_iter, self.tol, self.lower_bound_ if is_warm else -np.inf
        for attempt in range(1 if is_warm else self.n_init):
            start = self._packed() if is_warm else self._start(numbers, categories, rng)
            form = self.covariance_type, self.reg_covar
            results.append(_core.mixture_fit(table, *form, start, stop, self.n_jobs))
            every = self.verbose_interval
            for at, bound in enumerate(results[-1][1][::every] if self.verbose else []):
                print(f"start {attempt + 1}, round {at * every + 1}: log-likelihood {bound:.5f}")
        best = max(results, key=lambda result: result[1][-1:])
        self._unpack(best[0], numbers.dtype)
        self.lower_bounds_, self.converged_ = best[1:]
        self.lower_bound_: float = [stop[2], *self.lower_bounds_][-1]
        self.n_iter_ = len(self.lower_bounds_)
        if self.max_iter and not self.converged_:
            message = f"the best start did not converge in {self.max_iter} rounds; raise max_iter"
            warn(f"{message} or tol, or try another init_params", ConvergenceWarning)

    def _responsibilities(self, numbers: Array, categories: list[Labels], rng: Any) -> Array:
        rows, count = len(numbers), self.n_components
        if self.init_params == "random":
            shares = rng.uniform(size=(rows, count))
            return shares / shares.sum(axis=1, keepdims=True)
        filled = np.where(np.isnan(numbers), column_means(numbers).astype(numbers.dtype), numbers)
        points, shares = with_indicators(filled, categories), np.zeros((rows, count))
        if self.init_params == "kmeans":
            clusters = KMeans(count, n_init=1, random_state=rng).fit(points).labels_
            shares[np.arange(rows), clusters] = 1
        elif self.init_params == "k-means++":
            shares[kmeans_plusplus(points, count, random_state=rng)[1], np.arange(count)] = 1
        else:
            shares[rng.choice(rows, count, replace=False), np.arange(count)] = 1
        return shares

    def _start(self, numbers: Array, categories: list[Labels], rng: Any) -> Mixture:
        count, width = self.n_components, numbers.shape[1]
        weights = self._stated("weights_init", (count,))
        means = self._stated("means_init", (count, width))
        precisions = self._stated("precisions_init", self._covariance_shape(count, width))
        if weights is not None and not ((weights >= 0).all() and np.isclose(weights.sum(), 1)):
            raise ValueError(f"weights_init must be 0 or more and add up to 1, but is {weights}")
        covariances = None if precisions is None else self._flat(self._inverted(precisions))
        stated: Mixture = weights, means, covariances, None if categories else [[]] * count
        found = stated
        if any(part is None for part in stated):
            shares = self._responsibilities(numbers, categories, rng)
            form = self.covariance_type, self.reg_covar
            found = _core.mixture_start(_columns(numbers, categories), *form, shares, self.n_jobs)
        a, b, c, d = (own if own is not None else it for own, it in zip(stated, found, strict=True))
        return np.asarray(a).tolist(), np.asarray(b).tolist(), c, d

    def _stated(self, name: str, shape: tuple[int, ...]) -> Array | None:
        if getattr(self, name) is None:
            return None
        cells = check_array(getattr(self, name), dtype=float, ensure_2d=False, allow_nd=True)
        if cells.shape != shape:
            raise ValueError(f"{name} should have the shape {shape}, but has {cells.shape}")
        return cells

    def _is_full(self) -> bool:
        return self.covariance_type in ("full", "tied")

    def _covariance_shape(self, count: int, width: int) -> tuple[int, ...]:
        shapes = {"full": (count, width, width), "tied": (width, width), "diag": (count, width)}
        return shapes.get(self.covariance_type, (count,))

    def _flat(self, covariances: Array) -> Any:
        entries = 1 if self.covariance_type == "tied" else len(covariances)
        return np.reshape(covariances, (entries, np.size(covariances) // entries)).tolist()

    def _inverted(self, precisions: Array) -> Array:
        if not self._is_full():
            if (precisions <= 0).any():
                raise ValueError("precisions_init should be positive")
            return 1 / precisions
        is_symmetric = np.allclose(precisions, precisions.swapaxes(-1, -2))
        if not is_symmetric or (np.linalg.eigvalsh(precisions) <= 0).any():
            raise ValueError("precisions_init should be symmetric, positive-definite")
        return np.linalg.inv(precisions)

    def _packed(self) -> Mixture:
        tables = getattr(self, "category_probabilities_", [])
        probabilities = [[each[at].tolist() for each in tables] for at in range(len(self.weights_))]
        weights, means = (np.asarray(part).tolist() for part in (self.weights_, self.means_))
        return weights, means, self._flat(self.covariances_), probabilities

    def _unpack(self, mixture: Mixture, dtype: Any) -> None:
        weights, means, covariances = (np.array(part, float) for part in mixture[:3])
        covariances = covariances.reshape(self._covariance_shape(*means.shape))
        factors = _precision_factors(covariances, self._is_full())
        precisions = factors @ factors.swapaxes(-1, -2) if self._is_full() else np.square(factors)
        self.weights_: Array = weights.astype(dtype)
        self.means_: Array = means.astype(dtype)
        self.covariances_ = covariances.astype(dtype)
        self.__dict__.update(
            precisions_=precisions.astype(dtype), precisions_cholesky_=factors.astype(dtype)
        )
        self.category_probabilities_ = [np.array(each) for each in zip(*mixture[3], strict=True)]

    def _log_joint(self, X: Any) -> Array:
        numbers, categories = self._encode(X, first=False)
        table = _columns(numbers, categories)
        logs = _core.mixture_log_joint(table, self.covariance_type, self._packed(), self.n_jobs)
        return logs.astype(np.result_type(numbers.dtype, self.means_.dtype), copy=False)

    def fit_predict(self, X: Any, y: Any = None) -> Array:
        """Fit the mixture, and give each row's likeliest component.

        Parameters
        ----------
        X : array or frame
        y : ignored

        Returns
        -------
        array of shape (n_samples,)
        """
        return self.fit(X).predict(X)

    def predict(self, X: Any) -> Array:
        """Each row's likeliest component.

        Parameters
        ----------
        X : array or frame

        Returns
        -------
        array of shape (n_queries,)
        """
        return self._log_joint(X).argmax(axis=1)

    def predict_proba(self, X: Any) -> Array:
        """The probability that each row came from each component.

        Parameters
        ----------
        X : array or frame

        Returns
        -------
        array of shape (n_queries, n_components)
        """
        return softmax(self._log_joint(X), axis=1)

    def score_samples(self, X: Any) -> Array:
        """The logarithm of the density at each row.

        Parameters
        ----------
        X : array or frame

        Returns
        -------
        array of shape (n_queries,)
        """
        return logsumexp(self._log_joint(X), axis=1)

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log-likelihood of the rows.

        Parameters
        ----------
        X : array or frame
        y : ignored

        Returns
        -------
        float
        """
        return float(self.score_samples(X).mean())

    def _free_parameters(self) -> int:
        count, width = self.means_.shape
        spread = self.covariances_.size
        spread = spread * (width + 1) // max(2 * width, 1) if self._is_full() else spread
        values = sum(table.size - count for table in self.category_probabilities_)
        return count - 1 + count * width + spread + values

    def aic(self, X: Any) -> float:
        """Akaike's information criterion on these rows. Lower is better.

        Parameters
        ----------
        X : array or frame

        Returns
        -------
        float
        """
        return float(-2 * self.score_samples(X).sum() + 2 * self._free_parameters())

    def bic(self, X: Any) -> float:
        """The Bayesian information criterion on these rows. Lower is better.

        Parameters
        ----------
        X : array or frame

        Returns
        -------
        float
        """
        logs = self.score_samples(X)
        return float(-2 * logs.sum() + np.log(len(logs)) * self._free_parameters())

    def sample(self, n_samples: int = 1) -> tuple[Array, Array]:
        """Draw rows from the mixture, component by component.

        Parameters
        ----------
        n_samples : int

        Returns
        -------
        X : array of shape (n_samples, n_features_in_)
            Of objects, if there are categories.
        y : array of shape (n_samples,)
            Each row's component.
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
        rows, known = np.vstack(parts).astype(self.means_.dtype), getattr(self, "_values", {})
        tables = getattr(self, "category_probabilities_", [])
        for (at, values), table in zip(known.items(), tables, strict=True):
            drawn = [rng.choice(values, n, p=p) for n, p in zip(counts, table, strict=True)]
            rows = np.insert(rows.astype(object), at, np.concatenate(drawn), axis=1)
        return rows, np.repeat(np.arange(len(counts)), counts)


def _columns(numbers: Array, categories: list[Labels]) -> Columns:
    named: Columns = {_table.ARRAY: numbers} if numbers.shape[1] else {}
    return named | {str(at): labels for at, labels in enumerate(categories)}


def _precision_factors(covariances: Array, is_full: bool) -> Array:
    """Upper triangles U with U @ U.T the inverse of each covariance, or inverse deviations."""
    try:
        if not is_full and (covariances > 0).all():
            return 1 / np.sqrt(covariances)
        if is_full and covariances.size:
            eye = np.eye(width := covariances.shape[-1])
            lower = np.linalg.cholesky(covariances).reshape(-1, width, width)
            factors = [linalg.solve_triangular(each, eye, lower=True).T for each in lower]
            return np.reshape(factors, covariances.shape)
    except np.linalg.LinAlgError:
        pass
    if covariances.size:
        raise ValueError(
            "a component has an ill-defined empirical covariance, since its rows lie flat; "
            "lower n_components, raise reg_covar, or scale the columns"
        )
    return covariances
