"""The index of vectors, a stated recall, and models that grow."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import nabe


def surface(rows, seed=0):
    """Rows near a surface of five dimensions, on which an inverted file pays."""
    rng = np.random.default_rng(seed)
    mix = np.random.default_rng(9).normal(size=(5, 32))
    return np.sin(rng.normal(size=(rows, 5)) @ mix / 2) + rng.normal(size=(rows, 32)) / 50


def share_found(found, truth):
    return np.mean([np.isin(a, b).mean() for a, b in zip(found, truth, strict=True)])


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i1", "u1", ">f4", "i8", "?"])
def test_every_type_gives_the_distances_of_its_values(dtype):
    x = np.abs(surface(600) * 100).round().astype(dtype)
    index = nabe.Index()
    assert_array_equal(index.add(x[::-1][::-1]), np.arange(600))
    truth = np.sort(cdist(x[:20].astype(float), x.astype(float)))[:, :3]
    assert_allclose(index.search(np.asfortranarray(x[:20]), 3)[0], truth)


def test_ids_may_be_used_again_and_survive_a_pickle():
    index = nabe.Index("cosine")
    index.add([[1, 0], [0, 1]], ids=[-5, 2**62])
    index.remove([-5])
    index.add([[1, 1]], ids=[-5])
    back = pickle.loads(pickle.dumps(index))
    assert (len(back), back.metric, back.width, -5 in back, "a" in back) == (2, "cosine", 2, 1, 0)
    assert_array_equal(back.search([[1, 0]], 2)[1], [[-5, 2**62]])
    assert_array_equal(back.search([[1, 0]], 1, among={2**62})[1], [[2**62]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda index: index.add([1, 2]), "2-D"),
        (lambda index: index.add([[1, 2]], ids=[0.5]), "integers"),
        (lambda index: index.add([[1, 2]], ids=[2**63]), "int64"),
        (lambda index: index.search([[1, 2, 3]], 1), "these have 3"),
        (lambda index: index.search([[1, np.inf]], 1), "infinity"),
        (lambda index: index.search([[1, 2]], 0), "1 or more"),
        (lambda _: nabe.Index("manhattan"), "dot"),
    ],
)
def test_bad_input_is_refused(call, message):
    index = nabe.Index()
    index.add([[0, 0]])
    with pytest.raises(ValueError, match=message):
        call(index)
    assert len(index) == 1


def test_a_model_and_an_index_are_told_apart(tmp_path):
    nabe.Index().save(tmp_path / "index")
    nabe.NearestNeighbors(n_neighbors=1).fit([[0]]).save(tmp_path / "model")
    with pytest.raises(ValueError, match="holds an index"):
        nabe.load(tmp_path / "index")
    with pytest.raises(ValueError, match="holds a model"):
        nabe.Index.open(tmp_path / "model")


def test_threads_add_and_search_at_once():
    x, index = surface(4000), nabe.Index()

    def add_and_find(start):
        ids = np.arange(start, start + 100)
        index.add(x[ids], ids)
        assert_array_equal(index.search(x[ids], 1)[1][:, 0], ids)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add_and_find, range(0, 4000, 100)))
    assert len(index) == 4000


@pytest.mark.parametrize("scale", [None, "standard"])
def test_the_recall_holds_through_saving_and_more_rows(tmp_path, scale):
    x, q = surface(16_000), surface(400, seed=1)
    model = nabe.NearestNeighbors(recall=0.9, scale=scale).fit(x[:14_000])
    model.save(tmp_path / "model")
    loaded = nabe.load(tmp_path / "model")
    assert 0.9 <= loaded.recall_ == model.recall_ < 1
    assert_array_equal(loaded.kneighbors(q)[1], model.kneighbors(q)[1])
    exact = nabe.NearestNeighbors(scale=scale).fit(x)
    loaded.partial_fit(x[14_000:])
    assert share_found(loaded.kneighbors(q)[1], exact.kneighbors(q)[1]) > 0.89
    radii = (each.radius_neighbors_graph(q, 0.8).nnz for each in (loaded, exact))
    assert (exact.recall_, len(set(radii))) == (1, 1)


def test_shards_search_at_the_stated_recall():
    x, q = surface(24_000), surface(300, seed=1)
    model = nabe.KNeighborsRegressor(recall=0.9)
    sharded = nabe.dask.fit(model, da.from_array(x, (12_000, -1)), da.from_array(x[:, 0], 12_000))
    exact = nabe.KNeighborsRegressor().fit(x, x[:, 0]).predict(q)
    assert 0.9 <= sharded.recall_ < 1
    assert np.isclose(sharded.predict(da.from_array(q)).compute(), exact).mean() > 0.6


def test_copies_that_grow_apart_keep_their_own_rows():
    x, y = surface(60), np.arange(60.0)
    model = nabe.KNeighborsRegressor(1).fit(x[:20], y[:20]).partial_fit(x[20:22], y[20:22])
    for rows, grown in [(r, copy.copy(model).partial_fit(x[r], y[r])) for r in ([30], [40])]:
        assert_array_equal(grown.predict(x[rows]), y[rows])
        assert_array_equal(grown.set_params(weights="distance").predict(x[rows]), y[rows])
