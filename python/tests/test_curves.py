"""The additive and kriging estimators, and intervals and sets."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import nabe


@pytest.fixture(scope="module")
def sales():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"price": rng.uniform(1, 9, 2000), "shop": rng.choice(list("abc"), 2000)})
    return frame, 50 / frame["price"] + 5 * (frame["shop"] == "b") + rng.normal(size=2000)


def test_the_curves_are_in_the_datas_units(sales):
    price, shop = nabe.AdditiveRegressor(pairs=0).fit(*sales).curves_
    at_two, at_five = np.interp([2, 5], price["axes"][0]["knots"], price["values"][0])
    effects = dict(zip(shop["axes"][0]["labels"], shop["values"][0], strict=True))
    assert (at_two - at_five, effects["b"] - effects["a"]) == pytest.approx((15, 5), abs=0.5)


@pytest.mark.parametrize("family", ["Additive", "Kriging", "Auto", "KNeighbors"])
def test_intervals_and_sets_hold_the_truth_and_are_saved(family, sales, tmp_path):
    x, y = sales
    regressor = getattr(nabe, f"{family}Regressor")().fit(x[:1000], y[:1000])
    ends = regressor.predict_interval(x[1000:], coverage=0.8)
    assert y[1000:].between(*ends.T).mean() == pytest.approx(0.8, abs=0.06)
    regressor.save(tmp_path / "model")
    assert_array_equal(nabe.load(tmp_path / "model").predict_interval(x[1000:], 0.8), ends)

    grade = np.digitize(y, [9, 13])
    classifier = getattr(nabe, f"{family}Classifier")().fit(x[:1000], grade[:1000])
    sets = classifier.predict_set(x[1000:], coverage=0.95)
    assert sets.dtype == bool
    assert sets[np.arange(1000), grade[1000:]].mean() > 0.92
    assert sets[np.arange(1000), classifier.predict(x[1000:])].all()


def test_a_coverage_that_cannot_be_kept_is_refused(sales):
    x, y = sales
    model = nabe.AdditiveRegressor().fit(x[:30], y[:30])
    with pytest.raises(ValueError, match="needs 99 independent held-out rows"):
        model.predict_interval(x, coverage=0.99)
    with pytest.raises(ValueError, match="between 0 and 1"):
        model.predict_interval(x, coverage=90)


def test_the_curves_are_drawn(sales, tmp_path):
    x, y = sales
    nabe.plot(x.assign(sold=y), target="sold", kind="curves").save(tmp_path / "curves.svg")
    assert "effect on sold" in (tmp_path / "curves.svg").read_text("utf-8")


def waves(rows):
    """A function that no curve or pair can follow, so that the neighbours must."""
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, (rows, 4))
    return rng, x, np.sin(2 * x[:, :3].sum(axis=1))


def test_outliers_do_not_drag_the_krigings_around_them():
    rng, x, truth = waves(3000)
    y = truth + 0.1 * rng.normal(size=3000)
    y[::100] += 15
    errors = nabe.KrigingRegressor().fit(x[:1500], y[:1500]).predict(x[1500:]) - truth[1500:]
    assert np.sqrt(np.mean(errors**2)) < 0.35


def test_kriging_keeps_the_mean_of_a_skewed_target():
    rng, x, truth = waves(3000)
    noise = rng.lognormal(size=1500)
    model = nabe.KrigingRegressor().fit(x[:1500], truth[:1500] + noise)
    assert np.mean(model.predict(x[1500:]) - truth[1500:]) == pytest.approx(noise.mean(), abs=0.06)


@pytest.mark.parametrize("model", [nabe.KrigingRegressor(), nabe.AutoRegressor()])
def test_intervals_widen_where_the_neighbours_err_though_no_column_shows_it(model, tmp_path):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (4000, 3))
    is_loud = x.prod(axis=1) > 0
    y = np.sin(3 * x.sum(axis=1)) + rng.normal(size=4000) * np.where(is_loud, 0.5, 0.05)
    ends = model.fit(x[:2000], y[:2000]).predict_interval(x[2000:], 0.9)
    widths, is_loud = ends[:, 1] - ends[:, 0], is_loud[2000:]
    assert widths[is_loud].mean() > 1.6 * widths[~is_loud].mean()
    assert pd.Series(y[2000:]).between(*ends.T).mean() == pytest.approx(0.9, abs=0.03)
    assert model.predict_interval(x[2000:2001], 0.9) == pytest.approx(ends[:1])
    model.save(tmp_path / "model")
    assert_array_equal(nabe.load(tmp_path / "model").predict_interval(x[2000:], 0.9), ends)


def test_auto_predicts_no_negative_amount_until_it_has_seen_one(command, tmp_path):
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(3000, 5)), columns=list("abcde"))
    signed = (x.a + x.b + x.c + 0.3 * rng.normal(size=3000)).rename("y")
    y = signed.clip(lower=0)
    model = nabe.AutoRegressor().fit(x[:1000], y[:1000])
    predicted, ends = model.predict(x[1000:]), model.predict_interval(x[1000:], 0.9)
    assert ((ends[:, 0] >= 0) & (ends[:, 0] <= predicted) & (predicted <= ends[:, 1])).all()
    model.save(tmp_path / "model")
    assert_array_equal(nabe.load(tmp_path / "model").predict(x[1000:]), predicted)
    x.assign(y=signed)[1000:2000].to_csv(tmp_path / "more.csv", index=False)
    command("update", tmp_path / "model", tmp_path / "more.csv")
    assert nabe.load(tmp_path / "model").predict(x[2000:]).min() < -1


@pytest.mark.parametrize("unit", [1e-170, 1e170])
def test_a_kernel_machine_takes_amounts_of_any_size(unit):
    _, x, y = waves(200)
    plain, scaled = (nabe.SupportVectorRegressor().fit(x, it).predict(x) for it in (y, y * unit))
    assert np.corrcoef(plain, scaled / unit)[0, 1] > 0.9
