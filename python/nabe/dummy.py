"""nabe's counterparts of `sklearn.dummy`, under the same names."""

from ._baselines import DummyClassifier

__all__ = ["DummyClassifier"]
