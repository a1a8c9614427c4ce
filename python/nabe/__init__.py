"""Fast, exact nearest-neighbour and Bayes classification, with scikit-learn's interface."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from . import _core

if TYPE_CHECKING:
    from ._public import *  # noqa: F403

__version__ = _core.VERSION
_MODULES = [
    "dask",
    "discriminant_analysis",
    "dummy",
    "impute",
    "mixture",
    "naive_bayes",
    "neighbors",
]

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_core.after_fork_in_child)


def __getattr__(name: str) -> object:
    """Import the classes on first use, so that the command starts without NumPy."""
    if name == "Index":
        # A service that only searches starts without scikit-learn.
        globals()[name] = import_module("._index", __name__).Index
    elif name == "__all__" or not name.startswith("_"):
        public = import_module("._public", __name__)
        globals().update({key: getattr(public, key) for key in ["__all__", *public.__all__]})
        if name in _MODULES:
            return import_module(f".{name}", __name__)
    if name not in globals():
        raise AttributeError(f"module 'nabe' has no attribute {name!r}")
    return globals()[name]


def __dir__() -> list[str]:
    return [*import_module("._public", __name__).__all__, "__version__"]
