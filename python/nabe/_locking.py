"""Changes to an estimator that happen one at a time, and wholly or not at all.

The locks are kept outside the estimators, which must pickle and clone.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock, RLock
from typing import Any, Self, TypeVar
from weakref import WeakValueDictionary

T = TypeVar("T")


class _Locks:
    """Locks by estimator id. A lock lives only while some thread holds it or waits for it."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._guard = Lock()
        self._locks: WeakValueDictionary[int, RLock] = WeakValueDictionary()

    def of(self, estimator: object) -> RLock:
        with self._guard:
            return self._locks.setdefault(id(estimator), RLock())


_LOCKS = _Locks()
lock_of = _LOCKS.of
if hasattr(os, "register_at_fork"):
    # A child has none of the threads that held locks in its parent.
    os.register_at_fork(after_in_child=_LOCKS.reset)


class Locked:
    """Makes `set_params` wait for any fit, which would otherwise undo it."""

    def set_params(self, **params: Any) -> Self:
        """Set parameters by name, as in scikit-learn."""
        with lock_of(self):
            return super().set_params(**params)  # type: ignore[misc]


def snapshot(estimator: T) -> T:
    """A shallow copy, which later changes to the estimator do not reach."""
    copy = object.__new__(type(estimator))
    copy.__dict__ = vars(estimator).copy()
    return copy


@contextmanager
def transaction(estimator: T) -> Iterator[T]:
    """Yield a copy to change, whose attributes become the estimator's unless there is an error."""
    with lock_of(estimator):
        updated = snapshot(estimator)
        yield updated
        estimator.__dict__ = vars(updated)
