"""Fitted attributes that only describe a compiled model, and so refuse to be changed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Generic, NoReturn, TypeVar

import numpy as np

T = TypeVar("T")

_FOLLOWED = frozenset({"classes_", "offset_", "bandwidth_", "outlier_label_"})
"""Python reads these whenever it predicts, so they can be assigned. A model file lacks them."""
_CHECKS = frozenset({"n_features_in_", "feature_names_in_"})
"""These only say what input to accept, and scikit-learn's own code sets them."""


def _refuse(estimator: object, name: str) -> NoReturn:
    raise AttributeError(
        f"{name} shows what this {type(estimator).__name__} learned, and assigning it would change "
        "no prediction; set a parameter instead, and fit again"
    )


def _frozen(value: T) -> T:
    """Make a value's arrays read-only, since writing into one would change no prediction either."""
    if isinstance(value, np.ndarray):
        view = value.view()  # the array itself may be a parameter that the user passed
        view.flags.writeable = False
        return view
    if isinstance(value, list) and value and isinstance(value[0], np.ndarray):
        return [*map(_frozen, value)]  # type: ignore[return-value]
    return value


class fitted(Generic[T]):
    """A fitted attribute that is computed when first read, so that `fit` and `partial_fit` do not
    pay for it. It is kept in the fit's own cache, since predicting must not change `__dict__`."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute, self._name = compute, compute.__name__

    def __get__(self, estimator: Any, owner: type | None = None) -> T:
        if estimator is None:
            return self  # type: ignore[return-value]
        if not estimator.__sklearn_is_fitted__():
            raise AttributeError(f"{type(estimator).__name__} has no {self._name} before fit")
        cache = vars(estimator).setdefault("_cache", {})
        if self._name not in cache:
            cache[self._name] = _frozen(self._compute(estimator))
        return cache[self._name]

    def __set__(self, estimator: Any, value: T) -> None:
        _refuse(estimator, self._name)


class ReadOnlyFit:
    """Keeps the attributes that were set inside `_fitting` from being set outside it."""

    _is_writable: ClassVar[bool] = False
    """Whether the estimator follows its assigned attributes itself."""
    _learned: frozenset[str] = frozenset()
    _assigned: frozenset[str] = frozenset()
    """The followed attributes that were assigned since the fit."""

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._learned:
            if name not in _FOLLOWED:
                _refuse(self, name)
            vars(self)["_assigned"] = self._assigned | {name}
        super().__setattr__(name, value)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # type: ignore[misc]
        self._freeze()

    @contextmanager
    def _fitting(self) -> Iterator[None]:
        # A subclass's own attributes stay its own.
        others = vars(self).keys() - self._learned - _FOLLOWED
        self._learned = self._assigned = frozenset()
        yield
        names = vars(self).keys() - others - _CHECKS
        names &= _FOLLOWED if self._is_writable else names
        self._learned = frozenset(n for n in names if n.endswith("_") and not n.startswith("_"))
        self._freeze()

    def _freeze(self) -> None:
        vars(self).update({name: _frozen(vars(self)[name]) for name in self._learned - _FOLLOWED})
