"""What nabe has of `sklearn.dummy`, under the same names."""

from ._baselines import DummyClassifier

__all__ = ["DummyClassifier"]
