"""nabe's counterparts of `sklearn.impute`, under the same names."""

from ._impute import KNNImputer

__all__ = ["KNNImputer"]
