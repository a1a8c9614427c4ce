"""Counts with an exposure, and several labels in a row."""

import io
import json
import pickle
import sqlite3
import subprocess

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn.base import clone

import nabe


def policies(rows, seed=0):
    """The exposure depends on the age, so a model that ignored it would get the curve wrong."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame({"age": random.uniform(18, 80, rows), "town": random.choice([*"abc"], rows)})
    X["years"] = random.uniform(0.01, X.age / 20)
    rate = 2 * np.exp(-X.age / 40) * np.where(X.town == "a", 2, 1)
    return X, pd.Series(random.poisson(rate * X.years), name="claims"), rate


def films(rows=600, seed=0):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(rows, 3)), columns=["a", "b", "c"])
    noisy = X + random.normal(0, 0.3, X.shape)
    Y = pd.DataFrame({"Action": noisy.a > 0, "Comedy": noisy.b > 0.5, "Drama": noisy.c > -1})
    cells = Y.apply(lambda row: "|".join(Y.columns[row]) or "|", axis=1)
    return X, Y.astype(int), cells.rename("genres")


def refusal(command, *arguments):
    with pytest.raises(subprocess.CalledProcessError) as caught:
        command(*arguments)
    return caught.value.stderr


@pytest.mark.parametrize("kind", [nabe.AutoRegressor, nabe.AdditiveRegressor])
def test_counts_follow_the_rate_and_the_exposure(kind):
    (X, y, _), (new, truth, rate) = policies(4000), policies(4000, 1)
    model = kind(exposure="years").fit(X, y)
    assert np.mean(np.abs(np.log(model.predict(new.assign(years=1)) / rate))) < 0.06
    assert_allclose(model.predict(new.assign(years=2 * new.years)), 2 * model.predict(new))
    scores = model.evaluate(new, truth)["metrics"]
    deviance = metrics.mean_poisson_deviance(truth, model.predict(new)) / new.years.mean()
    assert scores["poisson-deviance"] == pytest.approx(deviance)
    lower, upper = model.predict_interval(new, 0.9).T
    held = truth.between(lower, upper).groupby(new.years > 1).mean()
    assert held.between(0.86, 0.98).all(), held


def test_the_command_carries_an_exposure_through(command, tmp_path):
    X, y, _ = policies(900)
    rows = X.assign(claims=y)
    rows.loc[0, ["years", "claims"]] = 0
    rows.to_csv(path := tmp_path / "t.csv", index=False)
    models = "--model", "additive", "--exposure", "years"
    found = json.loads(command("compare", path, *models, "--save", tmp_path / "m", "--json"))
    assert (found["metric"], found["best"], found["rows"]) == ("poisson-deviance", "additive", 899)
    command("update", tmp_path / "m", path)
    predicted = pd.read_csv(io.StringIO(command("predict", tmp_path / "m", path))).prediction
    assert predicted.sum() == pytest.approx(rows.claims.sum(), rel=0.01)
    assert_allclose(nabe.load(tmp_path / "m").predict(rows), predicted)
    assert "per unit of years" in command("explain", tmp_path / "m", path, "--row", 2)
    database = sqlite3.connect(":memory:")
    rows.to_sql("t", database)
    query = command("export", tmp_path / "m", "--table", "t")
    assert_allclose(pd.read_sql(query, database).prediction, predicted)
    database.close()
    for column, value, cause in [
        ("years", 0, "no exposure"),
        ("years", -1, "an exposure is 0 or more"),
        ("years", None, "empty"),
        ("claims", -1, "a count is 0 or more"),
    ]:
        bad = rows.assign(claims=1, years=1.0)
        bad.loc[7, column] = value
        bad.to_csv(path, index=False)
        message = refusal(command, "train", path, *models, "-o", tmp_path / "m")
        assert "t.csv:9" in message
        assert cause in message


def test_an_interval_follows_exposures_of_any_size():
    def draw(rows, seed):
        random = np.random.default_rng(seed)
        X = pd.DataFrame({"x": random.normal(size=rows), "e": 10 ** random.uniform(0, 3, rows)})
        return X, pd.Series(random.poisson(X.e * np.exp(X.x / 3) / 2))

    new, truth = draw(5000, 1)
    model = nabe.AdditiveRegressor(exposure="e").fit(*draw(400, 0))
    held = truth.between(*model.predict_interval(new).T).groupby(np.log10(new.e) // 1).mean()
    assert held.between(0.84, 0.98).all(), held
    assert not model.predict_interval(new[:1].assign(e=0)).any()


@pytest.mark.parametrize(("code", "rows"), [(9999, 4), (-999, 60)])
def test_a_repeated_wild_target_is_named_with_its_fix(tmp_path, command, code, rows):
    x = np.random.default_rng(0).normal(size=(2, 400))
    table = pd.DataFrame({"x": x[0], "y": 20 + 5 * x[0] + x[1]})
    table.loc[: rows - 1, "y"] = code
    table.to_csv(tmp_path / "t.csv", index=False)

    def wild(*more):
        line = ["compare", tmp_path / "t.csv", "--target=y", "--model=additive", "--json", *more]
        found = json.loads(command(*line))["warnings"]
        return [it["message"] for it in found if it["code"] == "wild"]

    [message] = wild()
    assert f"{code} in {rows} of the rows" in message
    assert not wild(message.split()[-1])


def test_a_wrong_exposure_is_named_and_harms_only_its_own_kind():
    X, y, _ = policies(3000)
    X.loc[X.town.eq("c").idxmax(), "years"] = 365
    found = nabe.compare(X, y, exposure="years", models="additive")
    assert [it["column"] for it in found.warnings if it["code"] == "wild"] == ["years"]
    model = clone(found.fit_best()).fit(X, y)
    a, b = (model.predict(X.assign(town=town)).sum() for town in "ab")
    assert a / b == pytest.approx(2, rel=0.15)
    assert model.drift(X.assign(years=X.years * 12)).columns[0]["name"] == "years"


@pytest.mark.parametrize("kind", ["regions", "curves", "calibration", "importance", "k"])
def test_counts_are_plotted(kind):
    assert "claims" in nabe.plot(*policies(300)[:2], exposure="years", kind=kind).svg


def test_lists_and_spellings_of_labels(tmp_path):
    X, Y, cells = films(200)
    lists = [
        [it.lower() if row % 9 == 0 else it for it in cell.split("|") if it]
        for row, cell in cells.items()
    ]
    X.assign(genres=lists).to_parquet(path := tmp_path / "t.parquet")
    found = nabe.compare(path, models="lda").evaluation["multi_label"]["per_label"]
    assert {it["class"]: it["rows"] for it in found} == Y.sum().to_dict()


def test_labels_are_learned_one_by_one_and_scored_as_usual(command, tmp_path):
    (X, _, cells), (new, truth, later) = films(), films(500, 1)
    X.assign(genres=cells).to_csv(train := tmp_path / "train.csv", index=False)
    new.assign(genres=later).to_csv(test := tmp_path / "test.csv", index=False)
    for spec in "naive-bayes", "auto":
        trained = command("train", train, "--model", spec, "-o", tmp_path / "m", "--json")
        assert json.loads(trained)["labels"] == list(truth)
    text = command("predict", tmp_path / "m", test, "--proba")
    predicted = pd.read_csv(io.StringIO(text), keep_default_na=False)
    decided = predicted.prediction.str.get_dummies("|")[list(truth)]
    scores = json.loads(command("evaluate", tmp_path / "m", test, "--json"))["multi_label"]
    assert scores["micro_f1"] == pytest.approx(metrics.f1_score(truth, decided, average="micro"))
    assert scores["macro_f1"] == pytest.approx(metrics.f1_score(truth, decided, average="macro"))
    assert scores["hamming_loss"] == pytest.approx(metrics.hamming_loss(truth, decided))
    assert scores["subset_accuracy"] == pytest.approx(metrics.accuracy_score(truth, decided))
    assert scores["hamming_loss"] < 0.1
    assert_allclose(nabe.load(tmp_path / "m").predict_proba(new), predicted.filter(like="p_"))
    compared = json.loads(command("compare", train, "--test", test, "--model", "auto", "--json"))
    assert compared["models"][0]["score"] == pytest.approx(1 - scores["hamming_loss"], abs=0.01)
    assert "multi-label" in refusal(command, "explain", tmp_path / "m", test, "--row", 1)
    assert "--coverage" in refusal(command, "predict", tmp_path / "m", test, "--coverage", 0.9)


def test_a_test_table_that_repeats_labelled_training_rows_is_named():
    (X, _, cells), (new, _, later) = films(200), films(100, 1)
    train, fresh = X.assign(genres=cells), new.assign(genres=later)
    for test, copies in (pd.concat([fresh, train[:30]]), 1), (fresh, 0):
        found = nabe.compare(train, target="genres", test=test, models="lda")
        assert sum("30 of 130 test rows" in it["message"] for it in found.warnings) == copies


def test_subgroups_of_counts_show_their_deviance(command, tmp_path):
    X, y, _ = policies(400)
    X.assign(claims=y).to_csv(path := tmp_path / "t.csv", index=False)
    command("train", path, "--exposure", "years", "--model", "additive", "-o", tmp_path / "m")
    lines = command("evaluate", tmp_path / "m", path, "--by", "town").splitlines()
    assert any("town" in line and "poisson-deviance" in line for line in lines)


def test_paths_and_a_stated_task_stay_classes():
    X, _, cells = films(200)
    paths = np.where(X.a > 0, "food|fruit", np.where(X.b > 0, "food|bread", "tools|saws"))
    for target, choices in (paths, {}), (cells, {"task": "classification"}):
        assert "multi_label" not in nabe.compare(X, target, models="lda", **choices).evaluation
    found = nabe.compare(X, cells.str.replace("|", ", "), models="lda", separator=",")
    assert list(found.fit_best().classes_) == ["Action", "Comedy", "Drama"]


def test_auto_takes_a_matrix_of_labels(tmp_path):
    (X, Y, _), (new, truth, _) = films(300), films(300, 1)
    model = nabe.AutoClassifier().fit(X, Y.assign(Never=0), groups=np.arange(300) // 2)
    assert list(model.classes_) == [*Y, "Never"]
    assert metrics.hamming_loss(truth.assign(Never=0), model.predict(new)) < 0.09
    named = truth.assign(Never=0)
    assert model.score(new, named.iloc[:, ::-1]) == model.score(new, named.to_numpy())
    model.save(tmp_path / "m")
    for copy in nabe.load(tmp_path / "m"), pickle.loads(pickle.dumps(model)):
        assert_allclose(copy.predict_proba(new), model.predict_proba(new))
    with pytest.raises(ValueError, match="estimators_"):
        model.explain(new)
    assert model.fit(X, Y.Action).predict(new).shape == (300,)
    assert not hasattr(model, "estimators_")


def test_one_wild_row_does_not_shape_its_rare_category():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"x": random.normal(size=1000), "kind": random.choice([*"abcd"], 1000)})
    y = 3 * X.x + random.normal(0, 0.3, 1000)
    X.loc[0], y[0] = [0, "rare"], -7
    assert abs(nabe.AdditiveRegressor(pairs=0).fit(X, y).predict(X[:1])[0]) < 2.5


def with_a_wild_target(seed):
    """Rows of which the first has a wild target, and queries."""
    random = np.random.default_rng(seed)

    def table(rows):
        X = pd.DataFrame({"a": random.normal(size=rows), "b": random.normal(size=rows)})
        X = X.assign(k=random.integers(0, 3, rows), f=(random.random(rows) < 0.025) * 1)
        X["c"] = random.choice([*"pqrs"], rows)
        y = np.sin(2 * X.a) + X.b * (X.k - 1) + (X.c == "p") + 4 * X.f
        return X, y + 0.3 * random.normal(size=rows)

    (X, y), (queries, truth) = table(400), table(1500)
    y[0] = 1e6
    return X, y, queries, truth


@pytest.mark.parametrize("seed", [0, 10])
def test_one_wild_target_reaches_no_prediction_of_auto(seed):
    X, y, queries, truth = with_a_wild_target(seed)
    assert np.abs(nabe.AutoRegressor().fit(X, y).predict(queries) - truth).max() < 5


def test_a_wild_target_from_an_update_does_not_reach_autos_knn(tmp_path, command):
    X, y, queries, truth = with_a_wild_target(10)
    X.assign(y=y)[1:].to_csv(tmp_path / "first.csv", index=False)
    X.assign(y=y)[:1].to_csv(tmp_path / "wild.csv", index=False)
    command("train", tmp_path / "first.csv", "-o", tmp_path / "model")
    report = json.loads(command("update", tmp_path / "model", tmp_path / "wild.csv", "--json"))
    assert "1000000 in row 1," in str(report["warnings"])
    assert "knn" in command("inspect", tmp_path / "model")
    assert np.abs(nabe.load(tmp_path / "model").predict(queries) - truth).max() < 5
