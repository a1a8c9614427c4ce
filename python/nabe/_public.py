"""The names that `nabe` offers."""

from ._auto import AutoClassifier, AutoRegressor
from ._baselines import DummyClassifier, MeanRegressor
from ._commands import audit, bayes_error, compare, plot
from ._counts import BernoulliNB, CategoricalNB, ComplementNB, MultinomialNB
from ._densities import (
    AODE,
    GaussianMixtureClassifier,
    GaussianNB,
    KNNDensityClassifier,
    NaiveBayes,
)
from ._discriminant import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from ._index import Index
from ._knn import KNeighborsClassifier, KNeighborsRegressor
from ._load import load
from ._neighbors import NearestNeighbors
from ._results import Audit, Comparison, Picture

__all__ = [
    "AODE",
    "Audit",
    "AutoClassifier",
    "AutoRegressor",
    "BernoulliNB",
    "CategoricalNB",
    "Comparison",
    "ComplementNB",
    "DummyClassifier",
    "GaussianMixtureClassifier",
    "GaussianNB",
    "Index",
    "KNNDensityClassifier",
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "LinearDiscriminantAnalysis",
    "MeanRegressor",
    "MultinomialNB",
    "NaiveBayes",
    "NearestNeighbors",
    "Picture",
    "QuadraticDiscriminantAnalysis",
    "audit",
    "bayes_error",
    "compare",
    "load",
    "plot",
]
