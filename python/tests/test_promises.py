"""A small, seeded part of the matrix of promises, and the same promises through the estimators."""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nabe

sys.path.append(os.fspath(Path(__file__).parents[2] / "benchmarks"))
import promises

# Three repeats leave a sampling error of about a third of each of these.
ALLOWED = {"accuracy": 0.07, "rmse": 0.15, "interval": 0.05, "set": 0.07, "least error": 0.01}
ALLOWED |= {"quantile 0.1": 0.05, "quantile 0.9": 0.05, "no false drift": 0}


@pytest.mark.parametrize("condition", promises.CONDITIONS)
def test_scores_and_coverage_come_true(condition):
    cells = {}
    for seed in range(3):
        for has_classes in True, False:
            for key, gap in promises.table_gaps(
                condition, seed, has_classes, ["knn", "additive"]
            ).items():
                cells.setdefault(key, []).append(gap)
    gaps = {key: np.mean(it) for key, it in cells.items()}
    assert gaps
    assert {key: gap for key, gap in gaps.items() if not gap > -ALLOWED[key[0]]} == {}


@pytest.mark.parametrize("condition", [it for it in promises.CONDITIONS if it != "weights"])
def test_a_recall_comes_true(condition):
    gaps = [gap for seed in range(2) for gap in promises.recall_gaps(condition, seed).values()]
    assert min(gaps) > -0.03


def held(model, X, y):
    lower, upper = model.predict_interval(X).T
    return np.mean((lower <= y) & (y <= upper))


def test_groups_are_values_or_a_column():
    def sites(seed):
        random, site = np.random.default_rng(seed), np.arange(800) // 8
        cells = random.normal(size=(100, 3))[site] + 0.03 * random.normal(size=(800, 3))
        return pd.DataFrame({"a": cells[:, 0], "b": cells[:, 1], "site": site}), cells[:, 2]

    (X, y), (new, truth), knn = sites(0), sites(1), nabe.KNeighborsRegressor
    plain, new_plain = X[["a", "b"]], new[["a", "b"]]
    assert held(knn(3).fit(plain, y), new_plain, truth) < 0.7
    by_name = held(knn(3).fit(X, y, groups="site"), new, truth)
    assert by_name > 0.82
    assert held(knn(3).fit(plain, y, groups=list(X["site"])), new_plain, truth) == by_name
    with pytest.raises(ValueError, match="inconsistent"):
        knn().fit(plain, y, groups=[1, 2])


def test_an_order_is_values_or_a_column():
    X, later = pd.DataFrame({"step": np.arange(400.0)}), pd.DataFrame({"step": [410.0, 700.0]})

    def widths(order):
        """Over several walks, since one may happen to stay flat."""
        walks = np.random.default_rng(0).normal(size=(9, 400)).cumsum(axis=1)
        fits = (nabe.AdditiveRegressor().fit(X, y, order=order) for y in walks)
        return np.median([np.diff(it.predict_interval(later)).ravel() for it in fits], axis=0)

    near, far = widths("step")
    assert far > near > 2 * widths(None)[0]
    assert widths(X["step"]).tolist() == [near, far]


def test_a_forecast_allows_for_a_season_that_only_the_earlier_rows_show():
    day = np.arange(480.0).repeat(4)
    y = 60 + 130 * np.cos(np.pi * (day - 30) / 365) ** 8
    y += np.random.default_rng(0).normal(0, 15, len(y))
    X, is_past = pd.DataFrame({"day": day}), day < 315
    model = nabe.AdditiveRegressor().fit(X[is_past], y[is_past], order="day")
    is_next = ~is_past & (day < 420)
    assert held(model, X[is_next], y[is_next]) > 0.85


@pytest.mark.parametrize("form", [pd.Series, pd.Index, np.array, list])
def test_an_order_may_be_dates(form):
    X = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=200)})
    y = np.random.default_rng(0).normal(size=200).cumsum()
    by_name, by_values = (
        nabe.AdditiveRegressor().fit(X, y, order=order).predict_interval(X[-5:])
        for order in ("day", form(X["day"]))
    )
    np.testing.assert_allclose(by_name, by_values)


@pytest.mark.parametrize("spikes", [[30, 80, 500], np.linspace(100, 400, 15)])
def test_spikes_among_idle_readings_are_outliers(spikes):
    x = np.r_[np.zeros(200), spikes][:, None]
    assert nabe.LocalOutlierFactor().fit_predict(x).tolist() == [1] * 200 + [-1] * len(spikes)


def test_rows_that_differ_by_rounding_are_copies_to_the_outlier_factor():
    random = np.random.default_rng(0)
    sums = (random.integers(1, 6, (2, 400)) * 0.1).sum(axis=0)
    x = np.r_[sums, random.uniform(0.2, 1, 30), 25][:, None]
    factors = -nabe.LocalOutlierFactor().fit(x).negative_outlier_factor_
    assert factors[:-1].max() < 5 < factors[-1]


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
def test_one_far_row_does_not_set_the_bandwidth(kernel):
    x = np.r_[np.random.default_rng(0).normal(size=500), 999][:, None]
    model = nabe.KernelDensity(bandwidth="auto", kernel=kernel).fit(x)
    assert np.exp(model.score_samples([[0]])[0]) == pytest.approx(0.399, rel=0.15)
