"""The names that `nabe` offers."""

from ._additive import AdditiveClassifier, AdditiveRegressor, KrigingClassifier, KrigingRegressor
from ._auto import AutoClassifier, AutoRegressor
from ._baselines import DummyClassifier, MeanRegressor, MedianRegressor
from ._centroid import NearestCentroid
from ._commands import audit, bayes_error, compare, plot
from ._components import NeighborhoodComponentsAnalysis
from ._counts import BernoulliNB, CategoricalNB, ComplementNB, MultinomialNB
from ._decisions import Drift
from ._densities import (
    AODE,
    GaussianMixtureClassifier,
    GaussianNB,
    KNNDensityClassifier,
    NaiveBayes,
)
from ._discriminant import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from ._graphs import (
    KNeighborsTransformer,
    RadiusNeighborsTransformer,
    kneighbors_graph,
    radius_neighbors_graph,
)
from ._impute import KNNImputer
from ._index import Index
from ._kde import KernelDensity
from ._knn import KNeighborsClassifier, KNeighborsRegressor
from ._load import load
from ._mixture import GaussianMixture
from ._neighbors import NearestNeighbors
from ._outliers import LocalOutlierFactor
from ._picture import Picture
from ._radius import RadiusNeighborsClassifier, RadiusNeighborsRegressor
from ._results import Audit, Comparison
from ._svm import SupportVectorClassifier, SupportVectorRegressor
from ._trees import BallTree, KDTree

__all__ = [
    "AODE",
    "AdditiveClassifier",
    "AdditiveRegressor",
    "Audit",
    "AutoClassifier",
    "AutoRegressor",
    "BallTree",
    "BernoulliNB",
    "CategoricalNB",
    "Comparison",
    "ComplementNB",
    "Drift",
    "DummyClassifier",
    "GaussianMixture",
    "GaussianMixtureClassifier",
    "GaussianNB",
    "Index",
    "KDTree",
    "KNNDensityClassifier",
    "KNNImputer",
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "KNeighborsTransformer",
    "KernelDensity",
    "KrigingClassifier",
    "KrigingRegressor",
    "LinearDiscriminantAnalysis",
    "LocalOutlierFactor",
    "MeanRegressor",
    "MedianRegressor",
    "MultinomialNB",
    "NaiveBayes",
    "NearestCentroid",
    "NearestNeighbors",
    "NeighborhoodComponentsAnalysis",
    "Picture",
    "QuadraticDiscriminantAnalysis",
    "RadiusNeighborsClassifier",
    "RadiusNeighborsRegressor",
    "RadiusNeighborsTransformer",
    "SupportVectorClassifier",
    "SupportVectorRegressor",
    "audit",
    "bayes_error",
    "compare",
    "kneighbors_graph",
    "load",
    "plot",
    "radius_neighbors_graph",
]
