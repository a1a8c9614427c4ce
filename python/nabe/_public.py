"""The names that `nabe` offers."""

from ._auto import AutoClassifier, AutoRegressor
from ._counts import BernoulliNB, CategoricalNB, ComplementNB, MultinomialNB
from ._densities import (
    AODE,
    GaussianMixtureClassifier,
    GaussianNB,
    KNNDensityClassifier,
    NaiveBayes,
)
from ._discriminant import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from ._neighbors import NearestNeighbors
from ._voters import KNeighborsClassifier, KNeighborsRegressor

__all__ = [
    "AODE",
    "AutoClassifier",
    "AutoRegressor",
    "BernoulliNB",
    "CategoricalNB",
    "ComplementNB",
    "GaussianMixtureClassifier",
    "GaussianNB",
    "KNNDensityClassifier",
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "LinearDiscriminantAnalysis",
    "MultinomialNB",
    "NaiveBayes",
    "NearestNeighbors",
    "QuadraticDiscriminantAnalysis",
]
