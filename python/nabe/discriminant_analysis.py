"""What nabe has of `sklearn.discriminant_analysis`, under the same names."""

from ._discriminant import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis

__all__ = ["LinearDiscriminantAnalysis", "QuadraticDiscriminantAnalysis"]
