"""Neighbourhood components analysis."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_array, check_random_state

from . import _params, _table, _target
from ._assignable import Assignable
from ._base import Batch, spec
from ._params import CALLABLE, FLAG, JOBS, NONE, SEED, VERBOSITY, Rules, choice, number, whole
from ._table import Array, Labels
from ._warnings import warn


class NeighborhoodComponentsAnalysis(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Assignable):
    """A linear projection under which the nearest rows share a class, as in scikit-learn.

    Memory grows in step with the rows, and time with their square. A missing number is replaced by
    its column's mean. A category counts as an indicator for each value, after the numbers.

    Parameters
    ----------
    n_components : int, optional
        The dimensions of the projection. By default, as many as there are columns.
    init : {"auto", "pca", "lda", "identity", "random"} or array
        The initialisation. "auto" takes "lda" if it has that many axes, or else "pca" if that
        lowers the dimension, or else "identity".
    warm_start : bool
        Whether a later `fit` starts from `components_`.
    max_iter : int
    tol : float
    callback : callable, optional
        A function called after the fit with each iteration's flat projection and number.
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

    components_: Array

    _task = "classification"
    _families = ("nca",)
    _keywords: ClassVar = {
        "dimensions": "n_components",
        "iterations": "max_iter",
        "tolerance": "tol",
    }
    _parameters: ClassVar = {"components_": "components"}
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
        """Learn the projection from the classes in y."""
        self._learn(X, y, None, first=True)
        found = self._model.arrays()
        for iteration, flat in enumerate(found["path"] if self.callback else [], 1):
            self.callback(flat, iteration)
        for iteration, value in enumerate(found["history"] if self.verbose else [], 1):
            print(f"iteration {iteration}: objective {value:.6e}")
        if self.verbose and not found["converged"]:
            warn(f"NCA did not converge in {self.max_iter} iterations", ConvergenceWarning)
        return self

    def _encode_target(self, y: Any, first: bool, classes: Any) -> Labels:
        found, codes = _target.encode(_target.as_array(y, self))
        return Labels(_target.names(found), codes)

    def _is_warm(self) -> bool:
        return self.warm_start and hasattr(self, "components_")

    def _spec(self) -> str:
        start = self.init if isinstance(self.init, str) and self.init != "random" else None
        count = None if self._is_warm() else self.n_components
        keys = {"iterations": self.max_iter, "tolerance": self.tol}
        return spec("nca", dimensions=count, start=start, **keys)

    def _fit_checked(self, batch: Batch) -> None:
        rows, self._width = _table.shape(data := batch.data)
        if rows < 2:
            raise ValueError("X has 1 sample, which has no neighbours")
        if isinstance(data, dict):
            self._width = sum(
                len(it.values) if isinstance(it, Labels) else 1 for it in data.values()
            )
        super()._fit_checked(batch)

    def _stated_arrays(self) -> dict[str, Array]:
        arrays = {"start.trace": np.ones(1)} if self.callback else {}
        if self._is_warm() or not isinstance(self.init, str):
            given = self.components_ if self._is_warm() else self.init
            arrays["start.components"] = check_array(given, dtype=float)
        elif self.init == "random":
            shape = self.n_components or self._width, self._width
            rng = check_random_state(self.random_state or 0)
            arrays["start.components"] = rng.standard_normal(shape)
        return arrays

    def _set_fitted_attributes(self) -> None:
        self._show(arrays := self._model.arrays())
        self.n_iter_ = 1 + len(arrays["history"])
        self.random_state_ = check_random_state(self.random_state or 0)

    def transform(self, X: Any) -> Array:
        """Project the rows, to the shape (n_queries, n_components)."""
        data = self._queries(X)
        return self._current().transform(data, self.n_jobs)

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)
