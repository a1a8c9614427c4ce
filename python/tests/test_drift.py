"""Drift is found where it is, and nowhere else."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import nabe

KINDS = [nabe.NaiveBayes, nabe.AdditiveClassifier]


def loans(rows, seed):
    random = np.random.default_rng(seed)
    price = random.lognormal(7, 0.5, rows)
    X = pd.DataFrame(
        {
            "price": price,
            "loan": price * random.uniform(0.6, 1, rows),
            "debt": random.lognormal(7, 2, rows) * (random.random(rows) < 0.2),
            "job": random.choice(["fixed", "free", "none"], rows, p=[0.7, 0.29, 0.01]),
            "town": [f"t{it}" for it in random.zipf(1.3, rows)],
            "day": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(400 * seed + np.arange(rows) % 365, "D"),
        }
    )
    return X, random.random(rows) < 0.3


def moved(found):
    return {it["name"] for it in found.columns if it["drifted"]}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("trained", "new"), [(30, 9000), (2000, 1), (2000, 30), (9000, 50_000)])
def test_like_rows_are_quiet_however_many(kind, trained, new):
    model = kind().fit(*loans(trained, 0))
    assert not any(model.drift(loans(new, seed)[0]).drifted for seed in range(1, 5))


@pytest.mark.parametrize("kind", KINDS)
def test_copies_and_a_wild_row_raise_no_alarm(kind):
    def repeated(seed):
        X, y = loans(60, seed)
        X.loc[3, "debt"] = 1e12
        return pd.concat([X] * 20), np.tile(y, 20)

    model = kind().fit(*repeated(0))
    assert not any(model.drift(repeated(seed)[0]).drifted for seed in range(1, 6))


def test_new_groups_raise_no_alarm():
    def visits(seed):
        random, patients = np.random.default_rng(seed), np.repeat(np.arange(30), 40)
        X = random.normal(size=(30, 4))[patients] + random.normal(size=(1200, 4)) / 3
        return X, X[:, 0] > 0, patients

    X, y, patients = visits(0)
    model = nabe.AdditiveClassifier().fit(X, y, groups=patients)
    assert not any(model.drift(visits(seed)[0]).drifted for seed in range(1, 9))
    assert moved(model.drift(visits(1)[0] + [0, 0, 3, 0])) == {"x[3]"}


@pytest.mark.parametrize("kind", KINDS)
def test_it_names_what_moved(kind, tmp_path):
    kind().fit(*loans(2000, 0)).save(tmp_path / "m")
    model, new = nabe.load(tmp_path / "m"), loans(1000, 1)[0]
    for change in [
        {"debt": new.debt * 100},
        {"job": new.job.mask(new.index % 10 == 0, "none")},
        {"town": new.town.str.replace("t", "u")},
        {"day": new.day.mask(new.index % 5 == 0)},
    ]:
        found = model.drift(new.assign(**change))
        assert (found.drifted, moved(found), found.columns[0]["name"]) == (True, {*change}, *change)
    found = model.drift(new.assign(loan=new.loan.to_numpy()[::-1]))
    assert (moved(found), found.pairs[0]["name"]) == (set(), "price \N{MULTIPLICATION SIGN} loan")
    assert "price \N{MULTIPLICATION SIGN} loan" in found.picture.svg


def test_neighbours_see_what_no_pair_of_columns_shows():
    random = np.random.default_rng(0)
    X, new = random.normal(size=(2, 1500, 3))
    X[:, 2] = np.abs(X[:, 2]) * np.sign(X[:, 0] * X[:, 1])
    found = nabe.KNeighborsClassifier().fit(X, X[:, 0] > 0).drift(new)
    assert (found.drifted, moved(found), found.pairs) == (True, set(), [])


def test_a_model_without_rows_follows_its_updates():
    X = np.sort(np.random.default_rng(0).normal(size=(1000, 1)), axis=0)
    model = nabe.GaussianNB().partial_fit(X[:1], [0], classes=[0, 1])
    for rows in np.array_split(X[1:], 7):
        assert model.drift(X).drifted == (model.class_count_.sum() > 1)
        model.partial_fit(rows, np.arange(len(rows)) % 2)
    assert not model.drift(X).drifted


def test_words_drift_too(command, tmp_path):
    def write(name, seed, extra=""):
        words = np.random.default_rng(seed).zipf(1.5, (400, 12))
        texts = [" ".join(f"w{it}" for it in row) + extra for row in words]
        pd.DataFrame({"text": texts, "y": [*"ab"] * 200}).to_csv(tmp_path / name, index=False)
        return tmp_path / name

    command("train", write("a.csv", 0), "--model", "naive-bayes", "-o", tmp_path / "m")
    for extra, drifted in ("", False), (" w9", True):
        found = json.loads(command("drift", tmp_path / "m", write("b.csv", 1, extra), "--json"))
        assert found["drifted"] == drifted
    assert found["columns"][0]["change"]["rows"] == 'with "w9"'


@pytest.mark.parametrize("factor", [100, 0.01])
def test_predict_warns_of_another_unit(factor, tmp_path):
    model, new = nabe.AdditiveClassifier().fit(*loans(2000, 0)), loans(200, 0)[0]
    with pytest.warns(UserWarning, match='column "price" has many numbers far'):
        model.predict_proba(new.assign(price=new.price * factor))
    model.save(tmp_path / "m")
    for rows, warns in (new, False), (new.assign(price=new.price * factor), True):
        line = [sys.executable, "-m", "nabe", "predict", tmp_path / "m", "-"]
        done = subprocess.run(
            line, input=rows.to_csv(index=False), capture_output=True, text=True, check=True
        )
        assert ("far from its training range" in done.stderr) == warns
