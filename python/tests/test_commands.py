"""`compare`, `audit`, `plot` and `bayes_error`."""

import json
import pickle
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.stats import norm
from sklearn import metrics
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler

import nabe

MODELS = ["knn:k=3", "naive-bayes"]


def scores(document):
    return {model["name"]: model["score"] for model in document["models"]}


def test_files_frames_and_the_command_agree(command, penguins, penguins_path):
    flags = ["--target", "species", "--model", MODELS[0], "--model", MODELS[1], "--seed", 4]
    expected = json.loads(command("compare", penguins_path, *flags, "--json"))
    frames = pd.read_csv(penguins_path), pl.read_csv(penguins_path, null_values="NA")
    for source in *((data, "species") for data in (penguins_path, *frames)), penguins:
        found = nabe.compare(*source, models=MODELS, seed=4).to_dict()
        assert found.keys() == expected.keys()
        assert (found["columns"], scores(found)) == (expected["columns"], scores(expected))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_arrays_with_a_test_set(form, counts):
    x, y, _ = counts
    test = form(x[200:]), y[200:]
    result = nabe.compare(form(x[:200]), y[:200], models="qda:shrinkage=0", test=test, positive=1)
    best = result.fit_best()
    assert type(best) is nabe.QuadraticDiscriminantAnalysis
    assert best.score(*test) == pytest.approx(result.models[0]["score"])


def test_results_show_names_as_text(penguins, tmp_path):
    name = "<b>\x1b[31m"
    frame = penguins[0].assign(**{name: penguins[1]})
    result = nabe.compare(frame, models=MODELS, metric="log_loss", ignore="year")
    assert (result.target, result.metric) == (name, "log-loss")
    assert [column["name"] for column in result.columns if not column["used"]] == ["year"]
    result.report(tmp_path / "report.html")
    for text in result._repr_html_(), (tmp_path / "report.html").read_text("utf-8"):
        assert "naive-bayes" in text
        assert "<b>\x1b" not in text
    assert "knn:k=3" in repr(result)
    assert "\x1b" not in repr(result)
    assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()


def test_audit_finds_a_leak(penguins):
    x, y = penguins
    found = nabe.audit(x.assign(tag=y.str.upper()), y)
    assert ("leak", "tag") in [(w["code"], w.get("column")) for w in found.to_dict()["warnings"]]
    assert "tag" in found._repr_html_()


def test_the_bayes_error_of_two_gaussians():
    y = np.arange(3000) % 2
    x = np.random.default_rng(0).normal(size=(3000, 2)) + [2, 0] * y[:, None]
    lower, upper = nabe.bayes_error(x, y)
    assert 0.1 < lower < norm.cdf(-1) < upper + 0.015 < 0.2


def test_plot(penguins, tmp_path):
    picture = nabe.plot(*penguins, models=MODELS, x="bill_length_mm", y="body_mass_g")
    text = "".join(ElementTree.fromstring(picture._repr_svg_()).itertext())
    assert all(word in text for word in ("bill_length_mm", "Gentoo", "knn:k=3"))
    picture.save(tmp_path / "regions.png")
    assert (tmp_path / "regions.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(ValueError, match="svg"):
        picture.save(tmp_path / "regions.gif")


def test_mistakes(penguins_path):
    with pytest.raises(ValueError, match='did you mean "species"'):
        nabe.compare(penguins_path, "specie")
    with pytest.raises(TypeError, match="'fold'"):
        nabe.compare(penguins_path, fold=3)
    with pytest.raises(FileNotFoundError):
        nabe.audit(penguins_path.with_name("absent.csv"))


def test_names_are_not_taken_for_the_target(penguins):
    X, y = penguins
    named = X.assign(species=y, name=[f"bird {row}" for row in range(len(y))])
    with pytest.raises(ValueError, match="looks like names or text"):
        nabe.compare(named)


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("roc_auc_ovr", "auc"),
        ("neg_log_loss", "log-loss"),
        ("neg_brier_score", "brier"),
        ("f1_macro", "f1"),
        ("recall_macro", "balanced-accuracy"),
        (metrics.balanced_accuracy_score, "balanced-accuracy"),
        ("neg_root_mean_squared_error", "rmse"),
        ("neg_mean_absolute_error", "mae"),
    ],
)
def test_scikit_learn_s_metric_names(theirs, ours, blobs):
    x, y, _ = blobs
    target = x[:, 0] if ours in ("rmse", "mae") else y
    assert nabe.compare(x, target, models="knn:k=3", metric=theirs).metric == ours


def test_a_metric_is_never_swapped_for_another(blobs):
    x, y, _ = blobs
    with pytest.raises(ValueError, match="not f1_macro"):
        nabe.compare(x, y == 0, metric="f1_macro")
    with pytest.raises(ValueError, match="choose among accuracy"):
        nabe.compare(x, y, metric="average_precision")


@pytest.mark.parametrize("choices", [{}, {"group": "year"}, {"order": "year"}, {"weight": "year"}])
@pytest.mark.parametrize("form", ["frame", "file"])
def test_an_estimator_is_scored_on_the_same_folds_as_a_spec(form, choices, penguins_path, tmp_path):
    frame = pd.read_csv(penguins_path)
    frame.loc[::7, "species"] = None
    frame.to_csv(tmp_path / "t.csv", index=False)
    data = frame if form == "frame" else tmp_path / "t.csv"
    models = ["naive-bayes", nabe.NaiveBayes()]
    found = scores(
        nabe.compare(data, "species", models=models, metric="brier", **choices).to_dict()
    )
    assert found["NaiveBayes()"] == pytest.approx(found["naive-bayes"], rel=1e-6)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, pd.DataFrame])
@pytest.mark.parametrize(
    ("model", "metric"),
    [
        (LogisticRegression(), "neg_log_loss"),
        (make_pipeline(MaxAbsScaler(), RidgeClassifier()), "roc_auc"),
        (nabe.MultinomialNB(), "accuracy"),
        (Ridge(), "r2"),
    ],
)
def test_any_estimator_gets_the_score_that_scikit_learn_gives_it(model, metric, form, counts):
    x, y = counts[0], counts[1] / 2 if metric == "r2" else counts[1] == 0
    train, test = (form(x[:200]), y[:200]), (form(x[200:]), y[200:])
    result = nabe.compare(*train, models=model, test=test, metric=metric)
    expected = metrics.get_scorer(metric)(clone(model).fit(*train), *test)
    assert [m["name"] for m in result.models if not m["baseline"]] == [result.best]
    assert result.models[0]["score"] == pytest.approx(abs(expected))
    assert type(result.fit_best()) is type(model)
    assert not hasattr(model, "n_features_in_")


def test_a_report_with_estimators(blobs, tmp_path):
    nabe.compare(*blobs[:2], models=[LogisticRegression()]).report(tmp_path / "report.html")
    assert "LogisticRegression()" in (tmp_path / "report.html").read_text("utf-8")


def test_estimators_that_cannot_be_scored(blobs):
    for model, metric, cause in (Ridge(), None, "task="), (RidgeClassifier(), "brier", "proba"):
        with pytest.raises(ValueError, match=cause):
            nabe.compare(*blobs[:2], models=model, metric=metric)
    with pytest.raises(TypeError, match="an estimator such as"):
        nabe.compare(*blobs[:2], models=[nabe.GaussianNB])


def test_a_test_set_needs_no_ignored_column(penguins):
    x, y = penguins
    test = x.drop(columns="sex"), y.to_numpy()
    assert nabe.compare(x, y, ignore="sex", test=test, models="lda").models[0]["score"] > 0.95


def test_the_best_model_gives_labels_of_the_target_s_type(blobs):
    x, y, _ = blobs
    for labels in y == 0, y.astype(str):
        best = nabe.compare(x, labels, models="lda").fit_best()
        assert (best.predict(x) == labels).mean() > 0.7


@pytest.mark.parametrize("delimiter", ['"', "\n", "é"])
def test_a_delimiter_that_cannot_be_one_is_refused(tmp_path, delimiter):
    (tmp_path / "rows.csv").write_text("a,b\n1,x\n2,y\n")
    with pytest.raises(ValueError, match="one ASCII character"):
        nabe.compare(tmp_path / "rows.csv", delimiter=delimiter)


def test_a_score_that_the_test_rows_do_not_define_is_shown():
    rows = pd.DataFrame({"a": [0.5, 1.5, 2.5, 4.0] * 10, "y": ["p", "q"] * 20})
    result = nabe.compare(rows, target="y", models=["lda"], metric="auc", test=rows[::2])
    assert "nan" in repr(result)
