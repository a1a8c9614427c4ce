"""Kernel density estimates."""

import copy
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import gammainc
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from . import _core, _kernel_sums, _table
from ._base import Batch, spec
from ._neighbors import SEARCH_RULES, SearchBase
from ._params import FLAG, Rules, choice, number
from ._table import Array, Data
from ._trees import BallTree, KDTree


class KernelDensity(SearchBase):
    """The mean of a kernel placed on each training row, as in scikit-learn.

    The logarithm of the density stays right however far out a row lies. A query's missing cell
    is left out of its density, and a missing training number stands at its column's mean. Another
    value of a category has exp(-1 / bandwidth**2) times the probability of the row's own.

    Parameters
    ----------
    bandwidth : float, "scott", "silverman" or "auto"
        "auto" takes the one under which each row is likeliest when it and its copies are left
        out. Unlike the two rules, it follows the rows' unit.
    kernel : {"gaussian", "tophat", "epanechnikov", "exponential", "linear", "cosine"}
    metric : str or callable
        The metric, as for `NearestNeighbors`. The density integrates to 1 under the Euclidean one.
    metric_params : dict, optional
    atol, rtol : float
        The absolute and relative error that a density may have, in return for speed.
    algorithm, breadth_first, leaf_size
        These change no result, since nabe picks the way to sum.
    n_jobs : int, optional
        The threads to use. None is every core.

    Attributes
    ----------
    bandwidth_ : float
    """

    _families = ("kernel-density",)
    _keywords: ClassVar = {"bandwidth": "bandwidth", "kernel": "kernel", "distance": "metric"}
    _allowed: ClassVar[Rules] = {
        **SEARCH_RULES,
        **_kernel_sums.KERNEL_RULES,
        "bandwidth": [number(ends="()"), choice("scott", "silverman", "auto")],
        "breadth_first": [FLAG],
    }

    p = scale = column_weights = None

    def __init__(
        self,
        *,
        bandwidth: float | str = 1.0,
        algorithm: str = "auto",
        kernel: str = "gaussian",
        metric: Any = "euclidean",
        atol: float = 0,
        rtol: float = 0,
        breadth_first: bool = True,
        leaf_size: int = 40,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.bandwidth, self.kernel, self.atol, self.rtol = bandwidth, kernel, atol, rtol
        self.algorithm, self.breadth_first, self.leaf_size = algorithm, breadth_first, leaf_size
        self.metric, self.metric_params, self.n_jobs = metric, metric_params, n_jobs

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Place a kernel on each row, which counts `sample_weight` times."""
        if self.metric == "precomputed":
            raise ValueError("a density needs the rows' columns, and not metric='precomputed'")
        return self._learn(X, None, sample_weight, first=True)

    def _bandwidth(self) -> Any:
        if self.bandwidth not in ("scott", "silverman"):
            return self.bandwidth
        rows, width = self.n_samples_fit_, self.n_features_in_
        return (rows if self.bandwidth == "scott" else rows * (width + 2) / 4) ** (-1 / (width + 4))

    def _spec(self) -> str:
        keys = {"kernel": self.kernel, "atol": self.atol, "rtol": self.rtol}
        return spec("kernel-density", bandwidth=self._bandwidth(), **keys, **self._search_keys())

    def _compact(self, data: Data) -> Data:
        return _table.dense(data)

    def _fit_checked(self, batch: Batch) -> None:
        self._rows, self._weights = copy.deepcopy(_table.dense(batch.data)), batch.weights
        super()._fit_checked(replace(batch, data=self._rows))

    def _adopt(self, model: _core.Model, header: dict[str, Any]) -> None:
        found = model.arrays()
        self._rows, self._weights = found["rows"], found["weights"]
        if any(column["kind"] in ("category", "text", "date") for column in header["columns"]):
            self._rows = {column["name"]: None for column in header["columns"]}
        super()._adopt(model, header)

    def _set_fitted_attributes(self) -> None:
        if self._fallback is not None and self.bandwidth == "auto":
            raise ValueError(f'bandwidth="auto" needs one of nabe\'s metrics, not {self.metric!r}')
        keys = self._tuned()
        self.bandwidth_ = float(keys["bandwidth"]) if keys else self._bandwidth()
        self._density = _kernel_sums.compiled(self, None)

    @property
    def tree_(self) -> KDTree | BallTree:
        """A tree over the training rows, which is made when it is asked for."""
        check_is_fitted(self)
        fits = self.metric in KDTree.valid_metrics and self.algorithm != "ball_tree"
        kind, rows = KDTree if fits else BallTree, self._rows
        if not _table.is_numeric(rows):
            raise AttributeError("tree_ needs columns that are all numbers")
        extra = self.metric_params or {}
        return kind(_table.matrix(rows), self.leaf_size, self.metric, self._weights, **extra)

    def score_samples(self, X: Any) -> Array:
        """Return the logarithm of the density at each row."""
        data = _table.dense(self._queries(X))
        smoothing = self.kernel, self.bandwidth_, self.atol, self.rtol
        return _kernel_sums.log_densities(self, self._density, self._weights, data, smoothing)

    def score(self, X: Any, y: Any = None) -> float:
        """Return the log-likelihood of all the rows together."""
        return float(self.score_samples(X).sum())

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Array:
        """Draw rows of numbers from the density, under the Gaussian or the tophat kernel."""
        check_is_fitted(self)
        if self.kernel not in ("gaussian", "tophat"):
            raise NotImplementedError('sample needs kernel="gaussian" or kernel="tophat"')
        rows, rng = _table.matrix(self._rows), check_random_state(random_state)
        ends = np.cumsum(np.ones(len(rows)) if self._weights is None else self._weights)
        centres = rows[np.searchsorted(ends, rng.uniform(size=n_samples) * ends[-1], "right")]
        if np.isnan(centres).any():
            centres = np.where(np.isnan(centres), np.nanmean(rows, axis=0), centres)
        steps = rng.normal(size=centres.shape)
        if self.kernel == "tophat":
            # A normal vector's length, through its own distribution function, is uniform.
            squares, width = np.square(steps).sum(axis=1, keepdims=True), rows.shape[1]
            steps *= gammainc(width / 2, squares / 2) ** (1 / width) / np.sqrt(squares)
        return centres + self.bandwidth_ * steps
