"""Warnings that point at the caller's own line."""

import inspect
import warnings


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith("nabe."):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)
