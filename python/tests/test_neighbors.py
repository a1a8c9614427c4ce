import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import neighbors as peers

import nabe

METRICS = [
    {},
    {"p": 1},
    {"p": 3},
    {"p": np.inf},
    {"metric": "cosine"},
    {"metric": "l1"},
    {"metric": "canberra"},
    {"metric": "sqeuclidean"},
    {"p": 3, "metric_params": {"w": np.arange(1.0, 6)}},
    {"metric": "mahalanobis", "metric_params": {"VI": np.diag(np.arange(1.0, 6))}},
    {"metric": lambda a, b: np.abs(a - b).sum()},
]


@pytest.mark.parametrize("settings", METRICS)
def test_searches_match_scikit_learn(settings, blobs):
    x, queries = blobs[0][:100], blobs[2][:20]
    ours, theirs = (module.NearestNeighbors(**settings).fit(x) for module in (nabe, peers))
    assert ours.effective_metric_ == theirs.effective_metric_
    for asked in queries, None:
        (distances, rows), expected = ours.kneighbors(asked), theirs.kneighbors(asked)
        assert_allclose(distances, expected[0], atol=1e-9)
        assert_array_equal(rows, expected[1])
        radius = np.median(distances) * 1.0001
        found, wanted = (
            m.radius_neighbors_graph(asked, radius, "distance") for m in (ours, theirs)
        )
        assert type(found) is type(wanted)
        assert_allclose(found.toarray(), wanted.toarray(), atol=1e-9)
        assert (ours.kneighbors_graph(asked, 3) != theirs.kneighbors_graph(asked, 3)).nnz == 0


def test_radius_lists():
    model = nabe.NearestNeighbors(radius=1.0).fit([[0], [1], [1], [5]])
    distances, rows = model.radius_neighbors([[0.75], [9]])
    assert [list(a) for a in distances] == [[0.25, 0.25, 0.75], []]
    assert [list(a) for a in rows] == [[1, 2, 0], []]
    assert [list(a) for a in model.radius_neighbors(return_distance=False)] == [
        [1, 2],
        [2, 0],
        [1, 0],
        [],
    ]
    each = model.radius_neighbors([[0], [0]], radius=[0, 1], return_distance=False)
    assert [list(a) for a in each] == [[0], [0, 1, 2]]


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean"])
def test_equal_rows_come_in_training_order(metric):
    x = np.arange(200)[:, None] % 2
    model = nabe.NearestNeighbors(n_neighbors=3, metric=metric).fit(x)
    assert model.kneighbors([[1]])[1].tolist() == [[1, 3, 5]]
    assert model.kneighbors()[1][[0, 2, 198]].tolist() == [[2, 4, 6], [0, 4, 6], [0, 2, 4]]


@pytest.mark.parametrize("weights", ["uniform", "distance", None, lambda d: np.exp(-d)])
@pytest.mark.parametrize("targets", [1, 2])
def test_votes_match_scikit_learn(weights, targets, blobs):
    x, y, queries = blobs
    y = y if targets == 1 else np.c_[y, y[::-1] % 2]
    for name, method in (
        ("KNeighborsClassifier", "predict_proba"),
        ("KNeighborsRegressor", "predict"),
    ):
        ours, theirs = (getattr(m, name)(weights=weights).fit(x, y) for m in (nabe, peers))
        for asked in queries, None:
            found, expected = (getattr(m, method)(asked) for m in (ours, theirs))
            assert type(found) is type(expected)
            assert_allclose(np.hstack(found), np.hstack(expected), atol=1e-12)


@pytest.mark.parametrize("weights", ["uniform", "inverse_square"])
def test_every_path_keeps_the_rules_for_ties(weights, counts):
    x, y, queries = counts[0][:, :2], counts[1], counts[2][:, :2] + 0.5
    times = np.arange(len(y)) % 3

    def fitted(target, **settings):
        return nabe.KNeighborsClassifier(4, weights=weights, **settings).fit(x, target, times)

    own = fitted(y, p=1)
    foreign = fitted(y, p=1, metric_params={"w": [1, 1]})
    several = fitted(np.c_[y, y], p=1)
    assert_allclose(foreign.predict_proba(queries), own.predict_proba(queries), atol=1e-12)
    assert_array_equal(foreign.predict(queries), own.predict(queries))
    assert_array_equal(several.predict(queries)[:, 1], own.predict(queries))


def test_rows_tied_for_the_last_place_share_it():
    model = nabe.KNeighborsClassifier(1).fit([[-1], [1], [1], [4]], list("abba"))
    assert_allclose(model.predict_proba([[0]]), [[1 / 3, 2 / 3]])


def test_precomputed_distances(blobs):
    x, y, queries = blobs
    expected = nabe.KNeighborsClassifier().fit(x, y).predict_proba(queries)
    model = nabe.KNeighborsClassifier(metric="precomputed")
    assert_allclose(model.fit(cdist(x, x), y).predict_proba(cdist(queries, x)), expected)
    graph = peers.KNeighborsTransformer(n_neighbors=5).fit(x).transform
    assert_allclose(model.fit(graph(x), y).predict_proba(graph(queries)), expected)
    with pytest.raises(ValueError, match="square"):
        model.fit(cdist(x, queries), y)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_sparse_rows_stay_sparse(metric):
    narrow = sparse.csr_array(sparse.random(300, 40, 0.4, random_state=0))
    wide = sparse.csr_array((narrow.data, narrow.indices * 250_000, narrow.indptr), (300, 10**7))
    model = nabe.NearestNeighbors(metric=metric)
    expected = model.fit(narrow.toarray()).kneighbors(narrow)
    found = model.fit(wide).kneighbors(wide)
    assert_allclose(found[0], expected[0], atol=1e-12)
    assert_array_equal(found[1], expected[1])


def test_k_is_chosen_by_leaving_one_out(blobs):
    x, y, _ = blobs
    tuned = nabe.KNeighborsClassifier("auto", weights="auto").fit(x, y)
    stated = nabe.KNeighborsClassifier(tuned.n_neighbors_, weights=tuned.weights_).fit(x, y)
    assert_array_equal(tuned.predict_proba(x + 0.1), stated.predict_proba(x + 0.1))
    assert tuned.score(None, y) > nabe.KNeighborsClassifier(1).fit(x, y).score(None, y)


def test_k_may_change_after_fit(blobs):
    x, y, queries = blobs
    changed = nabe.KNeighborsRegressor(1).fit(x, y).set_params(n_neighbors=7)
    assert_allclose(
        changed.predict(queries), nabe.KNeighborsRegressor(7).fit(x, y).predict(queries)
    )


def test_scaling_is_only_on_request(blobs):
    x, y, queries = blobs
    units = [1e6, 1, 1, 1, 1]
    for scale, same in (None, False), ("standard", True):
        model = nabe.KNeighborsClassifier(scale=scale)
        before = model.fit(x, y).predict(queries)
        assert (model.fit(x * units, y).predict(queries * units) == before).all() == same


def test_batches_may_reuse_one_buffer(blobs):
    x, y, queries = blobs
    model, buffer = nabe.KNeighborsRegressor(), np.empty((100, 5))
    for start in 0, 100, 200:
        buffer[:] = x[start : start + 100]
        model.partial_fit(buffer, y[start : start + 100])
    whole = nabe.KNeighborsRegressor().fit(x, y)
    assert_array_equal(model.kneighbors(queries), whole.kneighbors(queries))
    assert_allclose(model.predict(None), whole.predict(None))


def test_too_few_rows():
    model = nabe.KNeighborsClassifier().fit([[0], [1], [2]], [0, 1, 0])
    for ask in model.predict, model.kneighbors:
        with pytest.raises(ValueError, match="n_neighbors = 5, n_samples_fit = 3"):
            ask([[0]])


@pytest.mark.filterwarnings("ignore:Data was converted")
@pytest.mark.parametrize("metric", ["hamming", "jaccard"])
def test_distances_between_sets_are_compiled(metric, counts, tmp_path):
    x = counts[0]
    nabe.NearestNeighbors(metric=metric).fit(x).save(tmp_path / "model.nabe")
    theirs = peers.NearestNeighbors(metric=metric).fit(x)
    assert_allclose(nabe.load(tmp_path / "model.nabe").kneighbors(x)[0], theirs.kneighbors(x)[0])
