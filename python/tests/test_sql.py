"""An exported query gives the model's own answers."""

import io
import sqlite3
import subprocess
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import nabe

TABLE = 'new "rows"'
AWKWARD = "it's; --\\"


def in_sqlite(query, rows):
    with closing(sqlite3.connect(":memory:")) as database:
        rows.to_sql(TABLE, database, index=False)
        return pd.read_sql(query, database)


def in_duckdb(query, rows):
    with duckdb.connect() as database:
        database.register(TABLE, rows)
        return database.sql(query).df()


ENGINES = [in_sqlite, in_duckdb]


def orders(rows, seed):
    random = np.random.default_rng(seed)
    minutes = pd.to_timedelta(random.integers(1500 * 1440, size=rows), "min")
    X = pd.DataFrame(
        {
            'size "now"': random.lognormal(size=rows),
            "age": random.integers(18, 70, rows).astype(float),
            "kind": random.choice(["Plain", AWKWARD, "x"], rows),
            "code": random.choice([7.0, 8.0, np.nan], rows),
            "flag": random.random(rows) < 0.3,
            "when": pd.Timestamp("2019-12-01") + minutes,
            "same": 1,
        }
    )
    season = np.sin(X.when.dt.dayofyear / 58) + (X.when.dt.weekday > 4) + X.when.dt.hour / 20
    joint = np.log(X['size "now"']) * np.where(X.kind == "x", 1, X.age / 40 - 1)
    score = season + joint + X.flag + (X.code == 7) + random.normal(size=rows) / 3
    for name in X.columns.drop(["flag", "same"]):
        X[name] = X[name].mask(random.random(rows) < 0.1)
    return X, score


CASES = [
    ("additive", "amount", []),
    ("additive:link=log", "amount", []),
    ("additive", "two", ["--prior", "a=0.9"]),
    ("additive", "three", []),
    ("naive-bayes", "three", []),
    ("naive-bayes:numeric=bins", "two", ["--cost", "costs.csv"]),
    ("lda", "three", []),
    ("lda:categories=joint", "two", []),
]


def exported(command, spec, target, options):
    """The query, some new rows, and what the command predicts for them."""
    X, score = orders(900, 0)
    labels = {"two": ["a", AWKWARD], "three": ["a", AWKWARD, "c"]}.get(target)
    y = pd.qcut(score, len(labels), labels=labels) if labels else np.exp(score / 2)
    X.assign(y=y).to_csv("train.csv", index=False)
    costs = pd.DataFrame([[0, 5], [1, 0]], index=["a", AWKWARD], columns=["a", AWKWARD])
    costs.to_csv("costs.csv")
    command("train", "train.csv", "--model", spec, "--type", "code=category", *options, "-o", "m")
    new = orders(200, 1)[0].drop(columns="same").assign(key=range(200))
    new.loc[:3, "kind"] = ["unseen", "PLAIN", "", "NA"]
    new.loc[4:6, "age"] = [-5000, 80, 1e6]
    new.loc[7:8, "when"] = pd.to_datetime(["2032-02-29 23:59", "1969-12-31 00:00"])
    new.to_csv("new.csv", index=False)
    right = command("predict", "m", "new.csv", "--keep", "key", *["--proba"] * bool(labels))
    query = command("export", "m", "--table", TABLE, "--keep", "key")
    return query, new, pd.read_csv(io.StringIO(right))


@pytest.mark.parametrize(("spec", "target", "options"), CASES)
def test_the_query_predicts_as_the_model_does(
    command, spec, target, options, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    query, new, right = exported(command, spec, target, options)
    for engine in ENGINES:
        pd.testing.assert_frame_equal(engine(query, new), right, rtol=1e-8, atol=1e-12)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_cell_that_cannot_be_read_gives_no_answer(engine):
    X, y = orders(300, 0)
    X = X[["age", "when"]].dropna()
    model = nabe.AdditiveRegressor().fit(X, y[X.index])
    times = ["2021-03-04 10:30:00", "2021-03-04T12:00:00+01:30", "2021-03-04 05:30:00-05"]
    cells = {"age": ["40", " 4e1", "40", "$40", "40"], "when": [*times, times[0], "04/03/2021"]}
    found = engine(model.to_sql(TABLE), pd.DataFrame(cells))["prediction"]
    (right,) = model.predict(pd.DataFrame({"age": [40], "when": pd.to_datetime(times[:1])}))
    assert_allclose(found, [right, right, right, np.nan, np.nan])


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("kind", [nabe.GaussianNB, nabe.LinearDiscriminantAnalysis])
def test_the_classes_of_scikit_learn_are_exported(engine, kind, blobs):
    X, y, queries = blobs
    model, new = kind().fit(X, y), pd.DataFrame(queries, columns=[f"x[{n}]" for n in range(1, 6)])
    found = engine(model.to_sql(TABLE), new)
    assert_allclose(found[["p_0", "p_1", "p_2"]], model.predict_proba(queries), atol=1e-10)


@pytest.mark.parametrize(("spec", "nearest"), [("auto", "additive"), ("qda", "lda")])
def test_another_model_is_refused_with_the_nearest(command, penguins_path, tmp_path, spec, nearest):
    command("train", penguins_path, "--target", "sex", "--model", spec, "-o", tmp_path / "m")
    with pytest.raises(subprocess.CalledProcessError) as caught:
        command("export", tmp_path / "m", "-o", tmp_path / "m.sql")
    assert f"--model {nearest}" in caught.value.stderr
    assert not (tmp_path / "m.sql").exists()


def test_compare_says_what_exporting_costs():
    X = np.random.default_rng(0).normal(size=(600, 2))
    found = nabe.compare(X, X[:, 0] * X[:, 1] > 0, models=["knn", "lda"])
    assert found.over_exportable["over"] == "lda"
    assert "To export SQL, choose lda: it costs 4" in repr(found)
