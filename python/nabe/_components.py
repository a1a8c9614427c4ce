"""Neighbourhood components analysis. SciPy's L-BFGS climbs the compiled objective."""

import time
from typing import Any, ClassVar, Self

import numpy as np
from scipy.optimize import minimize
from sklearn.base import TransformerMixin
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_array, check_random_state

from . import _core, _params, _table, _target
from ._base import check_lengths
from ._discriminant import LinearDiscriminantAnalysis
from ._encoded import EncodedEstimator, column_means, numbered_names, with_indicators
from ._params import CALLABLE, FLAG, JOBS, NONE, SEED, VERBOSITY, Rules, choice, number, whole
from ._table import Array
from ._warnings import warn


class NeighborhoodComponentsAnalysis(TransformerMixin, EncodedEstimator):
    """A linear projection under which the nearest rows share a class, as in scikit-learn.

    Memory grows in step with the rows, and time with their square. A missing number stands at its
    column's mean. A category counts as an indicator for each value, after the numbers.

    Parameters
    ----------
    n_components : int, optional
        The dimensions of the projection. By default, as many as there are columns.
    init : {"auto", "pca", "lda", "identity", "random"} or array
        The start. "auto" takes "lda" if it has that many axes, or else "pca" if that lowers the
        dimension, or else "identity".
    warm_start : bool
        Whether a later `fit` starts from `components_`.
    max_iter : int
    tol : float
    callback : callable, optional
        Gets the flat projection and the count of iterations, after each of them.
    verbose : int
    random_state : int or RandomState, optional
        None is the same as 0.
    n_jobs : int, optional
        The threads to use. None is every core.

    Attributes
    ----------
    components_ : array of shape (n_components, n_features)
    n_iter_ : int
    random_state_ : RandomState
    """

    _allowed: ClassVar[Rules] = {
        "n_components": [whole(1), NONE],
        "init": [
            choice("auto", "pca", "lda", "identity", "random"),
            _params.instance(np.ndarray, "an array"),
        ],
        "warm_start": [FLAG],
        "max_iter": [whole(1)],
        "tol": [number()],
        "callback": [CALLABLE, NONE],
        "verbose": VERBOSITY,
        "random_state": SEED,
        "n_jobs": JOBS,
    }

    def __init__(
        self,
        n_components: int | None = None,
        *,
        init: Any = "auto",
        warm_start: bool = False,
        max_iter: int = 50,
        tol: float = 1e-5,
        callback: Any = None,
        verbose: int = 0,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components, self.init, self.warm_start = n_components, init, warm_start
        self.max_iter, self.tol, self.callback = max_iter, tol, callback
        self.verbose, self.random_state, self.n_jobs = verbose, random_state, n_jobs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        """Learn the projection.

        Parameters
        ----------
        X : array, sparse matrix or frame
        y : array of shape (n_samples,)
            The classes.

        Returns
        -------
        self
        """
        _params.validate(self)
        rows = _table.dense(with_indicators(*self._encode(X, first=True)))
        classes = _target.encode(_target.as_array(y, self))[1]
        check_lengths(rows, classes)
        if len(rows) < 2:
            raise ValueError("X has 1 sample, which has no neighbours")
        self._means = column_means(rows)
        self.random_state_ = check_random_state(self.random_state or 0)
        rows = self._filled(rows)
        self._climb(rows, classes.tolist(), self._start(rows, classes))
        return self

    def _filled(self, rows: Array) -> Array:
        return np.where(np.isnan(rows), self._means, rows)

    def _start(self, rows: Array, classes: Array) -> Array:
        width, init = rows.shape[1], self.init
        count = self.n_components or width
        if count > width:
            raise ValueError(f"n_components is {count}, but X has only {width} columns")
        is_warm = self.warm_start and hasattr(self, "components_")
        if is_warm or not isinstance(init, str):
            start, name = (self.components_, "components_") if is_warm else (init, "init")
            start = check_array(start, dtype=float)
            if start.shape[1] != width or len(start) > width:
                raise ValueError(f"{name} has the shape {start.shape}, but X has {width} columns")
            if not is_warm and self.n_components not in (None, len(start)):
                raise ValueError(f"init has {len(start)} rows, but n_components is {count}")
            return start
        if init == "auto" and count <= min(width, classes.max()):
            init = "lda"
        elif init == "auto":
            init = "pca" if count < min(rows.shape) else "identity"
        if init == "pca":
            return PCA(count, random_state=self.random_state_).fit(rows).components_
        if init == "lda":
            lda = LinearDiscriminantAnalysis(n_components=count, n_jobs=self.n_jobs)
            axes = lda.fit(rows, classes).scalings_.T[:count]
            return np.vstack([axes, np.eye(count, width)[len(axes) :]])
        if init == "random":
            return self.random_state_.standard_normal((count, width))
        return np.eye(count, width)

    def _climb(self, rows: Array, classes: list[int], start: Array) -> None:
        began, self.n_iter_ = time.perf_counter(), 1

        def loss(flat: Array) -> tuple[float, Array]:
            value, gradient = _core.components_objective(rows, classes, flat.tolist(), self.n_jobs)
            if self.verbose:
                seconds = time.perf_counter() - began
                print(f"iteration {self.n_iter_}: objective {value:.6e} after {seconds:.2f} s")
            return -value, -np.array(gradient)

        def advance(flat: Array) -> None:
            if self.callback is not None:
                self.callback(flat, self.n_iter_)
            self.n_iter_ += 1

        options = {"tol": self.tol, "callback": advance, "options": {"maxiter": self.max_iter}}
        result = minimize(loss, start.ravel(), method="L-BFGS-B", jac=True, **options)
        self.components_ = result.x.reshape(start.shape)
        if self.verbose and not result.success:
            warn(f"NCA did not converge: {result.message}", ConvergenceWarning)

    def transform(self, X: Any) -> Array:
        """Project the rows.

        Parameters
        ----------
        X : array, sparse matrix or frame

        Returns
        -------
        array of shape (n_queries, n_components)
        """
        rows = _table.dense(with_indicators(*self._encode(X, first=False)))
        return self._filled(rows) @ self.components_.T

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """A name for each dimension of the projection.

        Parameters
        ----------
        input_features : sequence of str, optional
            Only checked against the names seen in `fit`.

        Returns
        -------
        array of str
        """
        return numbered_names(self, input_features, lambda: len(self.components_))
