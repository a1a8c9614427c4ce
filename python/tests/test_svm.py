"""The support vector machine, on rows as they really come."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import nabe


def rings(rows, seed):
    X = np.random.default_rng(seed).normal(size=(rows, 2))
    return X, np.digitize(np.hypot(*X.T), [0.8, 1.5])


def questions(count, seed):
    """Each word is misspelt at its end, so that only its first letters recur."""
    random, topics = np.random.default_rng(seed), ["transfer", "withdrawal", "statement"]
    labels = random.integers(3, size=count)
    ends = ("".join(random.choice(list("bcdfghjklmnpqrstvwxz"), 3)) for _ in labels)
    return [
        f"what about my {topics[it]}{end} today" for it, end in zip(labels, ends, strict=True)
    ], labels


def test_only_the_radial_kernel_parts_rings():
    model = nabe.SupportVectorClassifier().fit(*rings(400, 0))
    X, y = rings(1000, 1)
    assert model.kernel_ == "rbf"
    assert model.score(X, y) > 0.93
    assert abs(model.predict_proba(X).max(1).mean() - model.score(X, y)) < 0.05
    assert nabe.SupportVectorClassifier(kernel="linear").fit(*rings(400, 0)).score(X, y) < 0.5


def test_one_column_is_kernel_ridge_regression():
    x = np.linspace(-1, 1, 40)
    y, z = np.sin(4 * x), x / x.std()
    kernel = np.exp(-2 * np.subtract.outer(z, z) ** 2)
    expected = y.mean() + kernel @ np.linalg.solve(kernel + np.eye(40) / 2, y - y.mean())
    model = nabe.SupportVectorRegressor(C=1, gamma=2).fit(x[:, None], y)
    assert_allclose(model.predict(x[:, None]), expected, atol=0.01)


def test_the_laplacian_kernel_is_ridge_regression_on_the_manhattan_distance(tmp_path):
    # The columns say the same of the target, so each has half of the weight.
    X = np.array([(a, b) for a in np.linspace(-1, 1, 7) for b in np.linspace(-1, 1, 7)])
    y, z = np.sin(3 * X).sum(1), X / X.std()
    kernel = np.exp(-3 * np.abs(z[:, None] - z).mean(2))
    expected = kernel @ np.linalg.solve(kernel + np.eye(49) / 2, y)
    model = nabe.SupportVectorRegressor(kernel="laplacian", C=1, gamma=3).fit(X, y)
    model.save(tmp_path / "m")
    assert_allclose(model.predict(X), expected, atol=0.01)
    assert_allclose(nabe.load(tmp_path / "m").predict(X), model.predict(X))


def test_auto_favours_the_laplacian_kernel_only_where_the_rows_leave_doubt():
    def share(X, y):
        members = nabe.AutoRegressor().fit(X, y).members_
        return sum(member[1] for member in members if "laplacian" in member[0])

    random = np.random.default_rng(0)
    X, noise = random.normal(size=(150, 4)), random.normal(size=150)
    assert share(X, X.sum(1) + 2 * noise) > 0.2
    assert share(X, X.sum(1) + 0.001 * noise) == 0


@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
@pytest.mark.parametrize("trouble", ["wild", "missing", "constant", "copies", "weights", "rare"])
def test_awkward_rows_cost_little(trouble, kernel):
    (X, y), (queries, truth), weights = rings(400, 0), rings(1000, 1), None
    match trouble:
        case "wild":
            X[0, 0] = 1e12
        case "missing":
            X[::40, 1] = np.nan
        case "constant":
            X, queries = (np.c_[it, np.full(len(it), 0.1)] for it in (X, queries))
        case "copies":
            X, y = np.repeat(X, 3, axis=0), np.repeat(y, 3)
        case "weights":
            weights = 1e6 * np.random.default_rng(2).uniform(0.5, 2, 400)
        case "rare":
            y[0] = 3
    model = nabe.SupportVectorClassifier(kernel=kernel).fit(X, y, weights)
    assert model.score(queries, truth) > 0.92


def test_auto_reads_misspelt_words_and_stays_correctable(command, tmp_path):
    model = nabe.AutoClassifier().fit(*questions(90, 0))
    assert model.members_[0][0].startswith("svm:kernel=linear")
    assert model.score(*questions(200, 1)) == 1
    text, path = "my statement shows a withdrawal in Lisbon", tmp_path / "m"
    model.save(path)
    label = str(3 - max(model.predict([text])[0], 1))
    command("update", path, "--text", text, "--label", label)
    assert command("predict", path, "--text", text).split() == ["prediction", label]


def test_the_evidence_adds_up_to_the_log_odds():
    texts, labels = questions(60, 0)
    X = pd.DataFrame({"text": texts, "size": np.arange(60.0), "side": ["a", "b"] * 30})
    found = nabe.SupportVectorClassifier(priors=[0.5, 0.3, 0.2]).fit(X, labels).explain(X[:1])
    winner, rival = (found["probabilities"][name] for name in found["versus"])
    assert_allclose(sum(it["log_odds"] for it in found["evidence"]), np.log(winner / rival), 1e-4)
    assert {"size", "side", "what", "(runs of letters)"} < {
        it["feature"] for it in found["evidence"]
    }
