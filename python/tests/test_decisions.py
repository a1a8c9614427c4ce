"""Monotone constraints, reasons, thresholds, quantiles and scores by subgroup."""

import io
import json
import subprocess

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import nabe


def wavy(rows=900):
    """The target both rises and falls with `a`, in a way that depends on the other columns."""
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.uniform(0, 6, (rows, 2)), columns=["a", "b"])
    X["kind"] = random.choice(["x", "y", "z"], rows)
    waves = 2 * np.sin(2 * X.a) * np.where(X.kind == "x", 1, np.sign(X.b - 3))
    y = X.a - X.b / 2 + waves + random.normal(size=rows)
    X.loc[:30, "a"] = np.nan
    X.loc[40, "a"] = 1e9
    return X, y


def along(predict, column, rows):
    """Predictions with a row for each value of the column, far beyond its training range too."""
    values = [-1e12, *np.linspace(-4, 10, 57), 1e8, 1e12]
    return np.array([predict(rows.assign(**{column: value})) for value in values])


def refusal(command, *arguments):
    with pytest.raises(subprocess.CalledProcessError) as caught:
        command(*arguments)
    return caught.value.returncode, caught.value.stderr


@pytest.mark.filterwarnings("ignore:column")
@pytest.mark.parametrize("family", ["Additive", "Kriging", "Auto"])
@pytest.mark.parametrize("target", ["amount", "factor", "common class", "rare class"])
def test_constraints_hold_everywhere(family, target):
    X, y = wavy()
    kind = "Classifier" if "class" in target else "Regressor"
    y = {"amount": y, "factor": np.exp(y / 3), "common class": y > 0, "rare class": y > 5}[target]
    model = getattr(nabe, family + kind)(monotonic_cst={"a": 1, "b": -1})
    weights = np.random.default_rng(1).integers(1, 4, len(X))
    model.fit(X, y, weights, groups=np.arange(len(X)) // 3)
    predict = model.predict if kind == "Regressor" else lambda it: model.predict_proba(it)[:, 1]
    rows = X[20:60].assign(kind=["x", "y", "z", "new"] * 10)
    for column, sign in ("a", 1), ("b", -1):
        lines = sign * along(predict, column, rows)
        assert np.diff(lines, axis=0).min() > -1e-12
        assert np.median(lines[-1] - lines[0]) > 0.01


def test_a_constraint_survives_updates_and_is_about_one_of_many_classes(command, tmp_path):
    X, y = wavy()
    rows = X.assign(y=pd.qcut(y, 3, labels=["low", "middle", "high"]))
    rows[:600].to_csv(first := tmp_path / "first.csv", index=False)
    rows[600:].to_csv(later := tmp_path / "later.csv", index=False)
    train = "train", first, "-o", tmp_path / "m", "--monotone", "a=down"
    assert "--positive" in refusal(command, *train)[1]
    command(*train, "--positive", "low")
    command("update", tmp_path / "m", later)
    model = nabe.load(tmp_path / "m")
    assert model.monotonic_cst == {"a": -1}
    lines = along(lambda it: model.predict_proba(it)[:, 1], "a", X[50:65])
    assert (model.classes_[1], np.diff(lines, axis=0).max() < 1e-12) == ("low", True)


def test_a_monotone_date_has_no_season():
    days = pd.date_range("2020-01-01", periods=1500)
    X, season = pd.DataFrame({"day": days}), np.sin(np.arange(1500) / 58)
    model = nabe.AdditiveRegressor(monotonic_cst=[1]).fit(X, season + np.arange(1500) / 300)
    assert np.diff(model.predict(X)).min() > -1e-12


def test_bad_requests_are_refused_before_any_work(command, penguins_path, tmp_path):
    train = "train", penguins_path, "--target", "body_mass_g", "-o", tmp_path / "m"
    for words, cause in [
        (["--monotone", "island=up"], "categories have no order"),
        (["--monotone", "year=sideways"], "up and down"),
        (["--monotone", "year=up", "--monotone", "year=down"], "two monotone"),
        (["--monotone", "year=up", "--model", "knn"], "--model additive"),
        (["--monotone", "year=up", "--ignore", "year"], "not learned from"),
    ]:
        status, message = refusal(command, *train, *words)
        assert (status, cause in message) == (2, True), message
    command(*train, "--model", "additive")
    for words, cause in [
        (["--quantiles", "0.5,90"], "between 0 and 1"),
        (["--quantiles", "0.5,0.5"], "twice"),
        (["--threshold", "big=0.5"], "needs classes"),
        (["--threshold", "big=15"], "from 0 to 1"),
        (["--reasons", "0"], "1..=1000"),
    ]:
        status, message = refusal(command, "predict", tmp_path / "m", "absent.csv", *words)
        assert (status, cause in message) == (2, True), message


def test_compare_runs_only_what_honours_a_constraint():
    X, y = wavy(300)
    found = nabe.compare(X, y, monotone={"a": "up"})
    assert {it["name"] for it in found.models} == {"mean", "median", "additive", "kriging", "auto"}


@pytest.mark.parametrize("link", ["identity", "log"])
def test_the_reasons_of_a_sum_add_up(link):
    X, y = wavy()
    model = nabe.AdditiveRegressor(link=link).fit(X, y - y.min())
    assert any(len(curve["axes"]) == 2 for curve in model.curves_)
    typical = model.predict(X[:60]) - np.nansum(model.reasons(X[:60], 3)[1], axis=1)
    assert_allclose(typical, typical[0], atol=1e-9)


@pytest.mark.parametrize("kind", [nabe.NaiveBayes, nabe.KNeighborsClassifier, nabe.AutoClassifier])
def test_the_first_reason_is_the_column_that_decided(kind):
    X = np.random.default_rng(0).normal(size=(1200, 3))
    model = kind().fit(X, X[:, 0] + X[:, 1] > 1)
    columns, effects = model.reasons([[2.5, 0, 2], [0, 2.5, -2]], 5)
    assert list(columns[:, 0]) == ["x[1]", "x[2]"]
    assert (effects[:, 0] > 0).all()
    assert columns[0, 3] is None
    assert np.isnan(effects[:, 3:]).all()


def test_the_reasons_of_a_message_are_its_words(command, tmp_path):
    spam, ham = "win a prize in our draw number", "see you at the lunch on day"
    lines = [f"{text} {n},{y}" for n in range(30) for text, y in ((spam, "spam"), (ham, "ham"))]
    (tmp_path / "t.csv").write_text("\n".join(["text,y", *lines]))
    command("train", tmp_path / "t.csv", "--model", "naive-bayes", "-o", tmp_path / "m")
    text = command("predict", tmp_path / "m", "--text", "prize prize lunch", "--reasons", 2)
    (row,) = pd.read_csv(io.StringIO(text)).itertuples()
    assert (row.prediction, row.reason_1, row.reason_2) == ("spam", "prize", "lunch")
    assert row.effect_1 == pytest.approx(-2 * row.effect_2)


def test_a_threshold_decides_for_one_class_alone(blobs):
    X, y, queries = blobs
    model = nabe.GaussianNB().fit(X, y)
    shares = model.predict_proba(queries)
    for level in 0.05, 0.9:
        expected = np.where(shares[:, 1] >= level, 1, 2 * (shares[:, 2] > shares[:, 0]))
        assert list(model.decide(queries, {1: level})) == list(expected)
    with pytest.raises(ValueError, match="one class"):
        model.decide(queries, {1: 0.2, 2: 0.2})


def test_each_subgroup_is_scored_as_if_alone(command, penguins, penguins_path, tmp_path):
    X, y = penguins
    model = nabe.AdditiveClassifier().fit(X.drop(columns="island"), y)
    model.save(tmp_path / "m")
    asked = {"coverage": 0.9, "threshold": {"Adelie": 0.01}}
    words = "--by", "sex", "--coverage", 0.9, "--threshold", "Adelie=0.01", "--json"
    groups = json.loads(command("evaluate", tmp_path / "m", penguins_path, *words))["groups"]
    X = X.drop(columns="island")
    # The command names a subgroup as the file spells it, since NA may be North America.
    assert groups["NA"]["rows"] == X.sex.isna().sum()
    groups["(missing)"] = groups.pop("NA")
    assert groups == model.evaluate(X, y, by="sex", **asked)["groups"]
    assert groups["male"] == model.evaluate(X[X.sex == "male"], y[X.sex == "male"], **asked)


def test_quantiles_follow_each_subgroup_s_own_skew():
    def draw(rows, seed):
        random = np.random.default_rng(seed)
        X = pd.DataFrame({"x": random.normal(size=rows), "side": random.choice([*"lr"], rows)})
        return X, X.x + np.where(X.side == "l", -1, 1) * random.exponential(size=rows)

    (new, truth), levels = draw(20_000, 1), [0.05, 0.25, 0.5, 0.75, 0.95]
    model = nabe.AdditiveRegressor().fit(*draw(4000, 0))
    found = model.predict_quantiles(new, levels)
    assert (np.diff(found) >= 0).all()
    below = pd.DataFrame(truth.to_numpy()[:, None] <= found).groupby(new.side).mean()
    assert_allclose(below, [levels] * 2, atol=0.035)
    assert_allclose(model.predict_interval(new, 0.9), found[:, [0, -1]], atol=1e-9)


def test_the_report_leads_with_a_decision_about_one_class(penguins, tmp_path):
    X, y = penguins
    labels = np.where(y == "Chinstrap", "chinstrap", "other")
    nabe.compare(X.assign(same=1), labels, models=["additive", "knn"]).report(tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    order = [
        "What each column is worth",
        "log odds of chinstrap",
        "Precision and recall for chinstrap",
        "Cost against the threshold for chinstrap",
        "ROC curves for y = chinstrap",
        "Calibration for y = chinstrap",
        "<h2>Notes</h2>",
    ]
    assert sorted(order, key=page.index) == order
    assert page.index("never varies") > page.index("<h2>Notes</h2>")
