"""k-NN where the neighbours are found or weighted in Python, and its priors on every path."""

import io
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist, euclidean
from sklearn import neighbors
from sklearn.base import clone

import nabe


@dataclass
class Unhashable:
    width: float

    def __call__(self, distances):
        return np.exp(-distances / self.width)


WEIGHTS = [
    Unhashable(2),
    lambda d: 1 * (d <= d[:, 2:3]),
    lambda d: 1e307 / (1 + d),
    lambda d: -1 - d,
    lambda d: d - d.mean() + 10.5 * (np.arange(5) == 0),
]


@pytest.mark.parametrize("weights", WEIGHTS)
def test_weights_of_any_size_and_sign(weights, blobs):
    x, y, queries = blobs
    for name, ask in ("KNeighborsClassifier", "predict_proba"), ("KNeighborsRegressor", "predict"):
        ours, theirs = (getattr(m, name)(weights=weights).fit(x, y) for m in (nabe, neighbors))
        assert_allclose(getattr(ours, ask)(queries), getattr(theirs, ask)(queries), atol=1e-9)


@pytest.mark.filterwarnings("ignore:divide by zero")
def test_infinite_weights_share_the_vote():
    x, y = [[0], [0], [0], [1]], [0, 1, 1, 0]
    model = nabe.KNeighborsClassifier(4, weights=lambda d: 1 / d**2).fit(x, y)
    assert_allclose(model.predict_proba([[0], [1]]), [[1 / 3, 2 / 3], [1, 0]])


def test_weights_by_rank_and_bad_weights():
    def predict(weights):
        return nabe.KNeighborsRegressor(2, weights=weights).fit([[0], [1]], [0, 4]).predict([[0]])

    assert predict(lambda d: [3, 1]) == 1
    for weights, cause in (lambda d: [1, 2, 3], "shape"), (lambda d: d * np.nan, "NaN"):
        with pytest.raises(ValueError, match=cause):
            predict(weights)


def power(a, b, n=1):
    return abs(a - b).sum() ** n


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize(
    "settings",
    [
        {"metric": power, "metric_params": {"n": 4}},
        {"metric": lambda a, b: -power(a, b)},
    ],
)
def test_a_callable_need_not_be_a_metric(settings, form, blobs):
    x, y, queries = form(blobs[0][:60]), blobs[1][:60], form(blobs[2][:10])
    ours = nabe.KNeighborsClassifier(**settings).fit(x, y)
    theirs = neighbors.KNeighborsClassifier(algorithm="brute", **settings).fit(x, y)
    assert_allclose(ours.kneighbors(queries), theirs.kneighbors(queries))
    assert_allclose(ours.predict_proba(queries), theirs.predict_proba(queries), atol=1e-12)


@pytest.mark.parametrize("algorithm", ["auto", "brute", "kd_tree", "ball_tree"])
@pytest.mark.parametrize(
    ("metric", "params"),
    [
        ("mahalanobis", {"V": np.diag([1.0, 9])}),
        ("mahalanobis", {"VI": np.diag([1, 1 / 9])}),
        ("seuclidean", {"V": np.array([1.0, 9])}),
        ("p", {"w": np.array([1, 1 / 9])}),
        ("pyfunc", {"func": lambda a, b: np.hypot(*(a - b) / [1, 3])}),
    ],
)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_stated_metrics_under_any_algorithm(metric, params, algorithm, form):
    if metric == "pyfunc":
        form = np.asarray
    model = nabe.NearestNeighbors(metric=metric, metric_params=params, algorithm=algorithm)
    assert_allclose(model.fit(form([[0.0, 0], [5, 5]])).kneighbors([[0, 3]], 1)[0], [[1]])


@pytest.mark.parametrize("metric", [euclidean, lambda a, b: np.linalg.norm(a - b), "sqeuclidean"])
def test_a_missing_cell_stands_at_the_mean_under_any_metric(metric, blobs):
    x, queries = blobs[0][:40].copy(), blobs[2][:10].copy()
    x[::3, 1] = queries[::2, 2] = np.nan
    expected = nabe.NearestNeighbors().fit(x).kneighbors(queries)[1]
    assert_array_equal(nabe.NearestNeighbors(metric=metric).fit(x).kneighbors(queries)[1], expected)


def test_a_callable_may_handle_missing_cells_itself():
    model = nabe.NearestNeighbors(metric=lambda a, b: np.nansum(abs(a - b)))
    assert model.fit([[0, 0], [9, 1]]).kneighbors([[np.nan, 1]], 2)[0].tolist() == [[0, 1]]


@pytest.mark.filterwarnings("error")
def test_a_graph_of_queries_after_dense_distances(blobs):
    x, y, queries = blobs
    model = nabe.KNeighborsClassifier(metric="precomputed").fit(cdist(x, x), y)
    graph = neighbors.KNeighborsTransformer(n_neighbors=5).fit(x).transform(queries)
    assert_allclose(model.predict_proba(graph), model.predict_proba(cdist(queries, x)))
    for form in np.asarray, sparse.csr_array:
        with pytest.raises(ValueError, match="Negative"):
            model.predict(form(-cdist(queries, x)))


@pytest.mark.parametrize("priors", [[1, 1], {"a": 0.5}])
@pytest.mark.parametrize("path", [{}, {"weights": np.ones_like}, {"metric": "sqeuclidean"}])
def test_priors_multiply_the_votes(priors, path):
    x, y = [[0], [1], [2], [9]], list("aaba")
    model = nabe.KNeighborsClassifier(3, priors=priors, **path).fit(x, y)
    assert_allclose(model.predict_proba([[0]]), [[0.4, 0.6]])  # 2/3 ÷ 3/4 against 1/3 ÷ 1/4
    assert model.predict([[0]]) == "b"
    for wrong, cause in ({"c": 0.5}, "class"), ({"a": 0.2, "b": 0.2}, "add up"):
        with pytest.raises(ValueError, match=cause):
            model.set_params(priors=wrong).fit(x, y)


def test_priors_are_the_command_s(command, penguins, penguins_path, tmp_path):
    flags = ["--target", "species", "--model", "knn:k=25", "--prior", "Chinstrap=0.8"]
    command("train", penguins_path, *flags, "-o", tmp_path / "m")
    written = command("predict", tmp_path / "m", penguins_path, "--proba")
    refitted = clone(nabe.load(tmp_path / "m")).fit(*penguins)
    assert refitted.priors == {"Chinstrap": 0.8}
    expected = pd.read_csv(io.StringIO(written)).iloc[:, 1:]
    assert_allclose(refitted.predict_proba(penguins[0]), expected, atol=1e-9)
