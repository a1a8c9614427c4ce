"""nabe's counterparts of `sklearn.discriminant_analysis`, under the same names."""

from ._discriminant import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis

__all__ = ["LinearDiscriminantAnalysis", "QuadraticDiscriminantAnalysis"]
