import os
import pickle
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, futures_of, wait
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import nabe
import nabe.dask


@pytest.fixture(scope="module")
def client():
    local = {"host": "127.0.0.1", "dashboard_address": None}
    with Client(n_workers=2, threads_per_worker=1, **local) as client:
        yield client


def chunked(*arrays, rows=(100, 0, 130, 70)):
    return [da.from_array(array, (rows, *array.shape[1:])) for array in arrays]


@pytest.mark.parametrize(
    "model",
    [
        nabe.KNeighborsClassifier(4),
        nabe.KNeighborsClassifier(weights="distance", p=1, scale="range"),
        nabe.GaussianNB(),
        nabe.MultinomialNB(),
        nabe.CategoricalNB(),
        nabe.LinearDiscriminantAnalysis(),
        nabe.QuadraticDiscriminantAnalysis(shrinkage="auto"),
        nabe.AODE(),
    ],
    ids=repr,
)
def test_partitions_equal_one_machine(client, model, counts):
    """With many ties, an empty partition, and classes that most partitions lack."""
    order = np.argsort(counts[1])
    x, y, weights = counts[0][order], counts[1][order], np.arange(300) % 3
    whole = clone(model).fit(x, y, weights)
    fitted = nabe.dask.fit(model, *chunked(x, y, weights))
    queries = da.from_array(counts[2], ((40, 0, 20), 4))
    assert_array_equal(nabe.dask.predict(fitted, queries), whole.predict(counts[2]))
    found = nabe.dask.predict_proba(fitted, queries)
    assert found.shape == (60, 3)
    assert_allclose(found, whole.predict_proba(counts[2]), atol=1e-9)


@pytest.mark.parametrize("model", [nabe.NaiveBayes(), nabe.KNeighborsClassifier(scale="standard")])
def test_scaling_and_categories_of_frames_are_global(client, model, penguins):
    x, y = penguins
    frame = dd.from_pandas(x.assign(species=y), npartitions=5)
    fitted = nabe.dask.fit(model, frame, "species")
    found = nabe.dask.predict_proba(fitted, frame.drop(columns="species")).compute()
    assert_allclose(found, clone(model).fit(x, y).predict_proba(x), atol=1e-9)
    assert fitted.classes_.tolist() == ["Adelie", "Chinstrap", "Gentoo"]


def test_regression_on_local_threads(blobs):
    x, _, queries = blobs
    with dask.config.set(scheduler="threads"):
        fitted = nabe.dask.fit(nabe.KNeighborsRegressor(), *chunked(x), da.from_array(x[:, 0], 50))
        found = fitted.predict(da.from_array(queries, 25)).compute()
    assert_allclose(found, nabe.KNeighborsRegressor().fit(x, x[:, 0]).predict(queries))


def test_em_goes_on_from_the_sample_to_all_the_rows(client, monkeypatch):
    monkeypatch.setattr("nabe._partitions._TUNING_ROWS", 100)
    peak = np.arange(6000) % 4
    x, y = (5 * peak + np.random.default_rng(0).normal(size=6000))[:, None], peak % 2
    model = nabe.GaussianMixtureClassifier(2, tol=1e-9)
    fitted, whole = nabe.dask.fit(model, *chunked(x, y, rows=1500)), model.fit(x, y)
    assert fitted.class_count_.tolist() == [3000, 3000]
    assert_allclose(np.sort(fitted.means_, axis=1), np.sort(whole.means_, axis=1), atol=1e-4)


def test_shards_stay_on_the_workers(client):
    x = da.random.default_rng(0).normal(size=(40_000, 50), chunks=(10_000, 50))
    fitted = nabe.dask.fit(nabe.KNeighborsClassifier(), x, x[:, 0] > 0)
    assert fitted.n_samples_fit_ == 40_000
    assert len(pickle.dumps(fitted._reader)) < 10_000
    homes = client.who_has(wait(futures_of(fitted._shards)).done)
    assert sorted(map(len, homes.values())) == [1, 1, 1, 1]


def test_what_cannot_be_split_is_refused(client, blobs):
    x, y = chunked(*blobs[:2])
    with pytest.raises(TypeError, match="cannot be fitted in partitions"):
        nabe.dask.fit(nabe.AutoClassifier(), x, y)
    with pytest.raises(ValueError, match="state n_neighbors"):
        nabe.dask.fit(nabe.KNeighborsClassifier("auto"), x, y)
    with pytest.raises(ValueError, match="in one place"):
        nabe.dask.fit(nabe.KNeighborsClassifier(scale="quantile"), x, y)
    with pytest.raises(ValueError, match="same rows"):
        nabe.dask.fit(nabe.GaussianNB(), x, y[:50])


def test_a_worker_may_die_in_the_middle_of_a_job(client, counts, tmp_path):
    def die_once(block, witness=str(tmp_path / "died")):
        if len(block) == 30 and not os.path.exists(witness):
            Path(witness).touch()
            os._exit(1)
        return block

    x, y, queries = counts
    fitted = nabe.dask.fit(nabe.KNeighborsClassifier(), *chunked(x, y))
    wait(futures_of(fitted._shards))
    fatal = da.from_array(queries, ((15, 30, 15), 6)).map_blocks(die_once, meta=queries[:0])
    found = nabe.dask.predict_proba(fitted, fatal).compute()
    assert (tmp_path / "died").exists()
    assert_allclose(found, nabe.KNeighborsClassifier().fit(x, y).predict_proba(queries), atol=1e-12)


@pytest.fixture
def keyed():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"key": rng.integers(50, size=2000), "x": rng.normal(size=2000)})
    return table.assign(y=(table["x"] > 0).astype(int))


@pytest.mark.parametrize("method", ["disk", "p2p"])
def test_labels_stay_with_their_rows_after_a_shuffle(client, keyed, method):
    scheduler = {"scheduler": "threads"} if method == "disk" else {}
    with dask.config.set(scheduler):
        frame = dd.from_pandas(keyed, npartitions=8).set_index("key", shuffle_method=method)
        for X, y in (frame, "y"), (frame[["x"]], frame["y"]):
            means = nabe.dask.fit(nabe.GaussianNB(), X, y).theta_[:, 0]
            assert_allclose(means, keyed.groupby("y")["x"].mean())
        with pytest.raises(ValueError, match="same order"):
            nabe.dask.fit(nabe.GaussianNB(), frame[["x"]].values, frame["y"].values)
        model = nabe.KNeighborsClassifier(1).fit(keyed[["x"]], keyed["y"])
        with pytest.raises(ValueError, match="persist"):
            nabe.dask.predict(model, frame[["x"]])
        frame = frame.persist()
        assert_array_equal(nabe.dask.predict(model, frame[["x"]]).compute(), frame["y"].compute())


def test_labels_in_another_order_than_their_rows_are_refused(client, keyed):
    frame = dd.from_pandas(keyed, npartitions=4)
    reversed_labels = frame["y"].map_partitions(lambda labels: labels[::-1])
    with pytest.raises(ValueError, match="same order"):
        nabe.dask.fit(nabe.GaussianNB(), frame[["x"]], reversed_labels)


@pytest.mark.filterwarnings("ignore:column 'price'")
def test_a_column_is_judged_by_the_few_cells_that_any_partition_has(client, keyed, monkeypatch):
    monkeypatch.setattr("nabe._partitions._TUNING_ROWS", 4)
    prices = [f"${50 + 10 * x:.2f}" if row >= 1950 else None for row, x in enumerate(keyed["x"])]
    frame = dd.from_pandas(keyed[["y"]].assign(price=prices), npartitions=4)
    model = nabe.dask.fit(nabe.NaiveBayes(), frame, "y")
    assert model.predict(pd.DataFrame({"price": ["$30.005", "$70.005"]})).tolist() == [0, 1]


@pytest.mark.parametrize("has_target", [False, True])
def test_neighbours_over_shards_equal_one_machine(client, counts, has_target):
    """With many ties, an empty partition, and one whose rows have no weight."""
    x, y, queries = counts
    given = (x, y, np.arange(300) >= 100) if has_target else (x,)
    model = (nabe.KNeighborsClassifier if has_target else nabe.NearestNeighbors)(scale="range")
    whole, sharded = clone(model).fit(*given), nabe.dask.fit(model, *chunked(*given))
    expected = whole.kneighbors(queries, 80)
    for fitted in sharded, whole:
        found = nabe.dask.kneighbors(fitted, da.from_array(queries, ((40, 0, 20), 4)), 80)
        assert_allclose(found[0], expected[0])
        assert_array_equal(found[1], expected[1])
