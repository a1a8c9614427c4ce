"""nabe's counterparts of `sklearn.naive_bayes`, under the same names."""

from ._counts import BernoulliNB, CategoricalNB, ComplementNB, MultinomialNB
from ._densities import GaussianNB

__all__ = ["BernoulliNB", "CategoricalNB", "ComplementNB", "GaussianNB", "MultinomialNB"]
