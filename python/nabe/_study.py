"""Where the pickles of version 0.1.0 look for these functions."""

from ._commands import Choices, audit, bayes_error, compare, plot

__all__ = ["Choices", "audit", "bayes_error", "compare", "plot"]
