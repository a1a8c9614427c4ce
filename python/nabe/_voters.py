"""Where the pickles of version 0.1.0 look for these classes."""

from ._knn import KNeighborsClassifier, KNeighborsRegressor

__all__ = ["KNeighborsClassifier", "KNeighborsRegressor"]
