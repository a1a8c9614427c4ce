"""Corners of scikit-learn's interface: trees and fitted searches as input, and routed weights."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import neighbors
from sklearn.metrics import DistanceMetric
from sklearn.model_selection import cross_validate

import nabe

METRICS = [
    ("manhattan", {}),
    ("chebyshev", {}),
    ("minkowski", {"p": 3}),
    ("minkowski", {"p": 3, "w": np.arange(1.0, 6)}),
    ("seuclidean", {"V": np.arange(1.0, 6)}),
    ("mahalanobis", {"VI": np.eye(5) + 0.3}),
    ("canberra", {}),
]


@pytest.mark.parametrize(("metric", "params"), METRICS)
def test_a_trees_metric_counts_however_it_is_given(metric, params, blobs):
    x, _, queries = blobs
    theirs = neighbors.BallTree(x, metric=metric, **params)
    ours = nabe.BallTree(x, metric=DistanceMetric.get_metric(metric, **params))
    expected = theirs.query(queries, 5)[0]
    assert_allclose(ours.query(queries, 5)[0], expected)
    for tree in ours, theirs:
        assert_allclose(nabe.NearestNeighbors().fit(tree).kneighbors(queries)[0], expected)


def test_a_kd_tree_takes_only_norms_and_has_an_array_as_its_data():
    frame = pd.DataFrame({"a": [3, 1], "b": [4.0, 9.0]})
    tree = nabe.KDTree(frame, metric=DistanceMetric.get_metric("manhattan"))
    assert_array_equal(tree.data[1], [1, 9])
    assert tree.query(frame[:1] * 0)[0] == 7
    with pytest.raises(ValueError, match="not valid for KDTree"):
        nabe.KDTree(frame, metric=DistanceMetric.get_metric("canberra"))


@pytest.mark.parametrize("metric", ["manhattan", "canberra"])
@pytest.mark.parametrize(("name", "size"), [("kneighbors_graph", 3), ("radius_neighbors_graph", 2)])
def test_the_graph_of_a_fitted_search_can_include_each_row(name, size, metric, blobs):
    def graph(module):
        search = module.NearestNeighbors(metric=metric).fit(blobs[0])
        return getattr(module, name)(search, size, metric=metric, include_self=True).toarray()

    assert_array_equal(graph(nabe), graph(neighbors))


@pytest.mark.parametrize("name", ["KNeighborsRegressor", "RadiusNeighborsRegressor"])
def test_weights_go_only_where_they_are_routed(name, blobs):
    x, weights = blobs[0], {"sample_weight": np.linspace(0.1, 3, 300)}

    def scores(module):
        model = getattr(module, name)(30).set_score_request(sample_weight=True)
        return cross_validate(model, x, x[:, 0], params=weights)["test_score"]

    with sklearn.config_context(enable_metadata_routing=True):
        assert_allclose(scores(nabe), scores(neighbors))


@pytest.mark.parametrize("metric", ["haversine", "haversine_degrees"])
def test_a_longitude_in_place_of_the_latitude_is_refused(metric):
    places = np.array([[37.8, -122.4], [40.7, -104.0]])
    places = np.radians(places) if metric == "haversine" else places
    model = nabe.NearestNeighbors(n_neighbors=1, metric=metric).fit(places)
    for call in model.fit, model.partial_fit, model.kneighbors:
        with pytest.raises(ValueError, match="latitude beyond the pole"):
            call(places[:, ::-1])


def test_products_that_would_overflow_are_refused():
    with pytest.raises(ValueError, match=r"position 1 .* may overflow"):
        nabe.Index("dot").add([[1.0, 2.0], [1e300, -1e300]])
