"""nabe's counterparts of `sklearn.neighbors`, under the same names."""

from sklearn.neighbors import VALID_METRICS, VALID_METRICS_SPARSE

from ._centroid import NearestCentroid
from ._components import NeighborhoodComponentsAnalysis
from ._graphs import (
    KNeighborsTransformer,
    RadiusNeighborsTransformer,
    kneighbors_graph,
    radius_neighbors_graph,
    sort_graph_by_row_values,
)
from ._kde import KernelDensity
from ._knn import KNeighborsClassifier, KNeighborsRegressor
from ._neighbors import NearestNeighbors
from ._outliers import LocalOutlierFactor
from ._radius import RadiusNeighborsClassifier, RadiusNeighborsRegressor
from ._trees import BallTree, KDTree

__all__ = [
    "VALID_METRICS",
    "VALID_METRICS_SPARSE",
    "BallTree",
    "KDTree",
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "KNeighborsTransformer",
    "KernelDensity",
    "LocalOutlierFactor",
    "NearestCentroid",
    "NearestNeighbors",
    "NeighborhoodComponentsAnalysis",
    "RadiusNeighborsClassifier",
    "RadiusNeighborsRegressor",
    "RadiusNeighborsTransformer",
    "kneighbors_graph",
    "radius_neighbors_graph",
    "sort_graph_by_row_values",
]
