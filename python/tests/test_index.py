"""The index of vectors, a stated recall, and models that grow."""

import copy
import datetime
import pickle
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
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
        (lambda index: index.add([[1, 2]] * 2, ids=[1, "a"]), "all integers or all strings"),
        (lambda index: index.upsert([[1, 2]], ["0"]), "ids of this index are integers"),
        (lambda index: index.add([[1, 2]] * 2, fields={"a": [1, "x"]}), "'a' holds values of"),
        (lambda index: index.add([[1, 2]] * 2, fields={"a": "en"}), "needs a list"),
        (lambda index: index.add([[1, 2]], fields={"a": [2**63]}), "64 bits"),
        (lambda index: index.search([[1, 2]], 1, where={"a": object()}), "filter holds"),
        (lambda index: index.search([[1, 2]], 1, recall=95), "recall"),
        (lambda index: index.search_radius([[1, 2]], -1), "radius"),
        (lambda _: nabe.Index(compact=True), "recall below 1"),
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


def embeddings(rows, seed=0):
    """Rows on a bent sheet of 12 dimensions, for which a graph pays."""
    mixing = np.random.default_rng(99).normal(size=(12, 64)) / 3.5
    return np.tanh(np.random.default_rng(seed).normal(size=(rows, 12)) @ mixing).astype("f4")


def singly(search, queries):
    return np.vstack([search(query[None])[1] for query in queries])


def test_a_saved_index_has_a_graph_for_single_queries_and_batches_build_none(tmp_path, command):
    x, q = embeddings(20_000), embeddings(500, seed=1)
    index = nabe.Index(recall=0.9)
    index.add(x)
    batch, truth = index.search(q, 10)[1], index.search(q, 10, recall=1)[1]
    assert index.recall_ >= 0.9
    assert len(pickle.dumps(index)) < 2 * x.nbytes
    index.save(tmp_path / "index")
    assert "walk a graph" in command("inspect", tmp_path / "index")
    opened = nabe.Index.open(tmp_path / "index")
    walked = singly(lambda query: opened.search(query, 10), q)
    assert_array_equal(walked, singly(lambda query: index.search(query, 10), q))
    assert_array_equal(batch, opened.search(q, 10)[1])
    assert (walked != batch).any()
    assert share_found(walked, truth) >= 0.9
    opened.remove(np.unique(truth[:, 0]))
    opened.upsert(q[:1], [-1])
    left = singly(lambda query: opened.search(query, 10), q)
    assert left[0, 0] == -1
    assert not np.isin(left, truth[:, 0]).any()
    assert share_found(left, opened.search(q, 10, recall=1)[1]) >= 0.9


@pytest.mark.parametrize("metric", ["euclidean", "dot"])
@pytest.mark.parametrize("is_saved", [False, True])
def test_near_copies_among_other_rows_find_each_other(tmp_path, is_saved, metric):
    rng = np.random.default_rng(0)
    x = (rng.normal(size=(12_000, 96)) * 0.975 ** np.arange(96)).astype("f4")
    x[:2000] = x[2000 + rng.integers(100, size=2000)] + rng.normal(size=(2000, 96)) / 200
    x /= np.linalg.norm(x, axis=1, keepdims=True)
    index, q = nabe.Index(metric, recall=0.95), x[:300]
    index.add(x)
    if is_saved:
        index.save(tmp_path / "index")
    found = singly(lambda query: index.search(query, 10), q)
    assert np.mean(found[:, 0] == np.arange(300)) > 0.98
    assert share_found(found, index.search(q, 10, recall=1)[1]) >= 0.95


@pytest.mark.parametrize("noise", [0.003, 0.03, 0.1, 0.2, 0.4])
@pytest.mark.parametrize("groups", [1, 10, 40])
def test_large_groups_of_noisy_copies_keep_the_recall(tmp_path, groups, noise):
    rng, x = np.random.default_rng(0), embeddings(22_400)
    x[20_000:] = x[rng.integers(groups, size=2400)] + noise * rng.normal(size=(2400, 64))
    index, q = nabe.Index(recall=0.95), x[22_000:]
    index.add(x[:22_000])
    index.save(tmp_path / "index")
    truth = index.search(q, 10, recall=1)[1]
    assert share_found(index.search(q, 10)[1], truth) >= 0.95
    assert share_found(singly(lambda query: index.search(query, 10), q), truth) >= 0.95
    found = singly(lambda query: index.search(query, 1), x[20_000:20_400])
    assert np.mean(found[:, 0] == np.arange(20_000, 20_400)) > 0.98


@pytest.mark.parametrize("metric", ["euclidean", "dot"])
@pytest.mark.parametrize("leading", [2, 8])
def test_queries_along_the_widest_directions_keep_the_recall(metric, leading):
    rows = np.random.default_rng(1).normal(size=(20_500, 64)) / np.sqrt(np.arange(1, 65))
    index, q = nabe.Index(metric, recall=0.95), rows[20_000:]
    index.add(rows[:20_000].astype("f4"))
    q[:, leading:] *= 0.3
    assert share_found(index.search(q, 10)[1], index.search(q, 10, recall=1)[1]) >= 0.95


@pytest.mark.parametrize("k", [1, 3])
def test_a_zero_vector_that_is_nearest_to_most_queries_keeps_the_recall(tmp_path, k):
    rng = np.random.default_rng(0)
    rows = (
        rng.normal(size=(13_000, 128))
        + 0.7 * rng.normal(size=(60, 128))[rng.integers(60, size=13_000)]
    )
    x, q = np.split(rows.astype("f4") / np.linalg.norm(rows, axis=1, keepdims=True), [12_000])
    x[5] = 0
    index = nabe.Index(recall=0.9)
    index.add(x)
    index.save(tmp_path / "index")
    truth = index.search(q, k, recall=1)[1]
    assert share_found(index.search(q, k)[1], truth) >= 0.9
    assert share_found(singly(lambda query: index.search(query, k), q), truth) >= 0.9


@pytest.mark.parametrize("noise", [0.2, 0.3])
def test_a_batch_keeps_the_recall_where_noise_lies_outside_the_directions(noise):
    rng, x = np.random.default_rng(0), embeddings(23_000)
    x[20_000:] = x[rng.integers(10, size=3000)] + noise * rng.normal(size=(3000, 64))
    index, q = nabe.Index(recall=0.95), x[22_000:]
    index.add(x[:22_000])
    assert share_found(index.search(q, 10)[1], index.search(q, 10, recall=1)[1]) >= 0.95


def test_queries_whose_topic_is_filtered_out_or_removed_keep_the_recall():
    rng = np.random.default_rng(0)
    topics = rng.integers(600, size=30_000)
    x = (rng.normal(size=(600, 64))[topics] + 0.6 * rng.normal(size=(30_000, 64))).astype("f4")
    index, q = nabe.Index(recall=0.95), x[:1000][topics[:1000] < 300]
    index.add(x[1000:], fields={"topic": topics[1000:]})
    kept = {"topic": {"$gte": 300}}
    truth = index.search(q, 10, where=kept, recall=1)[1]
    assert share_found(index.search(q, 10, where=kept)[1], truth) >= 0.95
    index.remove(np.flatnonzero(topics[1000:] < 100))
    q = x[:1000][topics[:1000] < 100]
    assert share_found(index.search(q, 10)[1], index.search(q, 10, recall=1)[1]) >= 0.95


def test_queries_of_rare_topics_keep_the_recall_in_wide_rows():
    random = np.random.default_rng(3)
    centres, sheet = 0.8 * random.normal(size=(170, 192)), random.normal(size=(8, 192))

    def draw(rows, *topics):
        bends = np.tanh(random.normal(size=(rows, 8)) @ sheet / 2.5)
        return (centres[random.integers(*topics, rows)] + bends).astype("f4")

    index, queries = nabe.Index(recall=0.95), draw(300, 100, 170)
    index.add(np.vstack([draw(49_600, 0, 100), draw(400, 100, 170)]))
    truth = index.search(queries, 10, recall=1)[1]
    assert share_found(index.search(queries, 10)[1], truth) >= 0.95


def test_the_command_packs_plain_bits_as_python_does(tmp_path, command):
    bits = np.random.default_rng(0).random((40, 21)) > 0.5
    np.save(tmp_path / "bits.npy", bits)
    command("index", tmp_path / "bits.npy", "--distance", "hamming", "-o", tmp_path / "index")
    index = nabe.Index.open(tmp_path / "index")
    assert_array_equal(index.get(index.ids)[0], np.packbits(bits, axis=1))
    found = command("neighbors", tmp_path / "index", tmp_path / "bits.npy", "-k", 2)
    distances = [float(line.split(",")[-1]) for line in found.splitlines()[1:]]
    assert distances == index.search(bits, 2)[0].ravel().tolist()
    with pytest.raises(ValueError, match="vectors of 21 numbers, but these have 20"):
        index.search(bits[:, :20], 2)


def test_bits_of_another_width_are_refused_though_they_pack_alike(tmp_path, command):
    index = nabe.Index("hamming")
    index.add(np.ones((0, 3), bool))
    index.add(np.ones((1, 12), bool))
    with pytest.raises(ValueError, match="vectors of 12 numbers, but these have 10"):
        index.add(np.ones((1, 10), bool))
    index.save(tmp_path / "index")
    np.save(tmp_path / "bits.npy", np.ones((1, 10), bool))
    with pytest.raises(subprocess.CalledProcessError) as caught:
        command("neighbors", tmp_path / "index", tmp_path / "bits.npy")
    assert "these have 10" in caught.value.stderr


def test_queries_whose_nearest_rows_were_removed_keep_the_recall():
    shares = []
    for seed in range(4):
        walks = np.cumsum(np.random.default_rng(seed).laplace(size=(20_100, 96)) ** 3, 1)
        (x, q), index = np.split(walks.astype("f4"), [20_000]), nabe.Index(recall=0.95)
        index.add(x)
        index.remove(np.unique(index.search(q, 100, recall=1)[1]))
        shares.append(share_found(index.search(q, 10)[1], index.search(q, 10, recall=1)[1]))
    assert np.mean(shares) >= 0.95


def test_a_filter_compares_infinite_fields():
    index = nabe.Index()
    index.add([[0], [1], [2]], fields={"p": [-np.inf, 1, np.inf]})
    kept = {"$eq": [2], "$ne": [0, 1], "$lt": [0, 1], "$lte": [0, 1, 2], "$gt": [], "$gte": [2]}
    for operator, ids in kept.items():
        assert index.search_radius([[0]], 9, {"p": {operator: np.inf}})[1][0].tolist() == ids
    assert index.search_radius([[0]], 9, {"p": {"$in": [-np.inf]}})[1][0].tolist() == [0]


@pytest.mark.parametrize(
    ("share", "size", "noise"), [(0.5, 50, 0.01), (0.2, 50, 0.01), (0.5, 50, 0.1), (0.5, 4, 0.002)]
)
def test_a_compact_index_counts_what_rounding_loses_among_near_copies(share, size, noise):
    rng, x = np.random.default_rng(0), embeddings(11_000)
    copies = np.flatnonzero(rng.random(len(x)) < share)
    x[copies] = x[rng.integers(len(copies) // size, size=len(copies))]
    x[copies] += noise * rng.normal(size=(len(copies), 64))
    (x, q), index = np.split(x, [10_000]), nabe.Index(recall=0.95, compact=True)
    index.add(x)
    truth = np.argsort(cdist(q, x))
    assert share_found(index.search(q, 10)[1], truth[:, :10]) >= max(0.95, index.recall_ - 0.01)
    assert share_found(index.search(q, 1)[1], truth[:, :1]) >= 0.95


def test_a_compact_index_refuses_a_recall_that_rounding_does_not_allow():
    (x, q), index = np.split(embeddings(11_000), [10_000]), nabe.Index(recall=0.9, compact=True)
    index.add(x)
    assert share_found(index.search(q, 10, recall=0.98)[1], np.argsort(cdist(q, x))[:, :10]) >= 0.98
    with pytest.raises(ValueError, match=r"allows a recall of 0\.99\d* and not 0\.9999"):
        index.search(q, 10, recall=0.9999)


def test_a_zero_query_keeps_to_a_narrow_filter_that_is_often_used():
    index = nabe.Index("cosine")
    index.add(embeddings(3000))
    found = singly(lambda query: index.search(query, 3, among=range(100, 200)), np.zeros((9, 64)))
    assert found.tolist() == [[100, 101, 102]] * 9


def test_zero_vectors_are_not_all_missed_together():
    x, q = np.split(np.random.default_rng(0).normal(size=(10_500, 64)).astype("f4"), [10_000])
    x[:30] = 0
    index = nabe.Index(recall=0.9)
    index.add(x)
    is_zero = index.search(q, 10, recall=1)[1] < 30
    assert is_zero.any(axis=1).mean() > 0.5
    assert ((index.search(q, 10)[1] < 30).sum(axis=1) >= is_zero.sum(axis=1)).all()


@pytest.mark.parametrize("is_model", [False, True])
def test_many_single_queries_bring_a_graph(is_model):
    x, q = embeddings(20_000), embeddings(500, seed=1)
    if is_model:
        holder = nabe.NearestNeighbors(n_neighbors=10, recall=0.9).fit(x)
    else:
        (holder := nabe.Index(recall=0.9)).add(x)
    search = holder.kneighbors if is_model else lambda query: holder.search(query, 10)
    batch, deadline = search(q)[1], time.monotonic() + 300
    while ((found := singly(search, q)) == batch).all():
        assert time.monotonic() < deadline
    truth = np.argsort(cdist(q, x))[:, :10]
    assert min(share_found(it, truth) for it in (found, singly(search, q))) >= 0.9
    assert_array_equal(search(q)[1], batch)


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


@pytest.mark.parametrize(
    "frame",
    [dict, pl.DataFrame, pa.table, lambda it: pa.table(it).to_pandas(types_mapper=pd.ArrowDtype)],
)
def test_fields_of_any_frame_come_back_and_can_be_filtered(frame):
    noon = datetime.datetime(2024, 5, 1, 12, tzinfo=datetime.timezone(datetime.timedelta(hours=2)))
    given = {
        "n": [2**62 + 1, None],
        "x": [None, 0.5],
        "s": ["é", None],
        "f": [None, True],
        "t": [noon, None],
    }
    index = nabe.Index()
    index.add(np.eye(2, dtype="f2"), np.array(["a", "b"]), frame(given))
    vectors, fields = index.get(["a", "b"])
    assert vectors.dtype == "f2"
    assert index.fields["n"] == "integer"
    assert all(fields[name].tolist() == given[name] for name in "nsf")
    assert_array_equal(fields["t"], np.array(["2024-05-01T10:00", "NaT"], "M8[us]"))
    for where in (
        {"t": noon},
        {"n": {"$in": np.array([2**62 + 1])}},
        {"x": np.nan},
        {"f": {"$ne": np.True_}},
    ):
        assert index.search([[0, 1]], 2, where=where)[1].tolist() == [["a", None]]


def test_an_integer_field_takes_floats_without_losing_either():
    index = nabe.Index()
    index.add([[0]], fields={"year": [2020]})
    index.add([[1], [2]], fields=pd.DataFrame({"year": [2021, np.nan]}))
    assert index.fields == {"year": "integer"}
    index.add([[3]], fields={"year": [2020.5]})
    assert_array_equal(index.get(index.ids)[1]["year"], [2020, 2021, np.nan, 2020.5])
    assert index.search([[0]], 3, where={"year": {"$lt": 2020.6}})[1].tolist() == [[0, 3, -1]]


def test_a_list_of_ids_is_checked_again_after_a_removal():
    index, among = nabe.Index(), np.arange(0, 5000, 2)
    index.add(surface(5000))
    index.upsert(surface(1, 3), [4])
    assert index.search(surface(1, 3), 1, among)[1] == 4
    index.remove([4])
    with pytest.raises(ValueError, match="no id 4"):
        index.search(surface(1, 3), 1, among)


def test_packed_bits_give_their_hamming_distances():
    bits = np.random.default_rng(0).random((3000, 88)) < 0.5
    index, truth = nabe.Index("hamming"), cdist(bits[:9], bits, "cityblock")
    index.add(np.packbits(bits[:2900], axis=1))
    index.add(bits[2900:])
    distances, found = index.search(bits[:9], 20)
    assert_array_equal(found, np.argsort(truth, kind="stable")[:, :20])
    assert_array_equal(distances, np.sort(truth)[:, :20])
    assert [*map(len, index.search_radius(bits[:9], 35)[1])] == (truth <= 35).sum(1).tolist()


@pytest.mark.parametrize("metric", ["cosine", "dot"])
def test_zero_and_equal_vectors_come_oldest_first(metric):
    x, index = surface(6000), nabe.Index(metric, recall=0.9)
    x[::3], x[1::6] = 0, 5 * x[1]
    index.add(x, fields={"row": np.arange(6000)})
    index.remove([7])
    found = index.search([x[0], x[1]], 3, where={"row": {"$gt": 4}})[1]
    assert found.tolist() == [[5, 6, 8], [13, 19, 25]]


def test_a_vector_of_another_type_keeps_its_value_and_widens_no_other():
    x, index = surface(9000).astype("f2"), nabe.Index()
    for part in x[:5000], [[0.1] * 32], x[5000:]:
        index.add(part)
    assert index.get([5000])[0].tolist() == [[0.1] * 32]
    assert len(pickle.dumps(index)) < 5 * x.size


@pytest.mark.parametrize("arguments", [{}, {"scale": "standard"}, {"metric": "canberra"}])
def test_rows_learned_one_at_a_time_may_bring_new_classes(arguments):
    x, y = surface(3000), np.r_[np.arange(2990) % 3 * 10 + 5, np.arange(10) * 3]
    model = nabe.KNeighborsClassifier(2, **arguments).fit(x[:2990], y[:2990])
    for row in range(2990, 3000):
        model.predict(x[:1])
        model.partial_fit(x[row : row + 1], y[row : row + 1])
    whole = nabe.KNeighborsClassifier(2, **arguments).fit(x, y)
    assert_array_equal(model.classes_, whole.classes_)
    assert_allclose(model.predict_proba(x[-30:]), whole.predict_proba(x[-30:]))
    with pytest.raises(ValueError, match="another type"):
        model.partial_fit(x[:1], ["five"])


def test_jaccard_on_wide_sparse_rows_is_that_of_their_sets():
    x = sparse.random(300, 20_000, density=0.003, random_state=0, format="csr")
    x.data[::7] = 0
    found = nabe.NearestNeighbors(metric="jaccard").fit(x).kneighbors(x[:20])[0]
    sets = x.toarray() > 0
    assert_allclose(found, np.sort(cdist(sets[:20], sets, "jaccard"))[:, :5])
