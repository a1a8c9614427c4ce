"""The model file, shared with the command, and pickle."""

import io
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import nabe

SETTINGS = {
    "LocalOutlierFactor": {"novelty": True},
    "RadiusNeighborsClassifier": {"radius": 50},
    "RadiusNeighborsRegressor": {"radius": 50},
}
NAMES = [name for name in nabe.__all__ if hasattr(getattr(nabe, name), "predict")]


def copies(model, path):
    model.save(path)
    return nabe.load(path), pickle.loads(pickle.dumps(model))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("form", [np.asarray, lambda x: pd.DataFrame(x, columns=list("abcdef"))])
def test_every_estimator_comes_back(name, form, counts, tmp_path):
    x, y, queries = counts
    model = getattr(nabe, name)(**SETTINGS.get(name, {})).fit(form(x), y)
    for copy in copies(model, tmp_path / "model.nabe"):
        assert type(copy) is type(model)
        assert copy.get_params() == model.get_params()
        assert_array_equal(copy.predict(form(queries)), model.predict(form(queries)))
        assert {key for key in vars(model) if key.endswith("_")} <= set(dir(copy))


@pytest.mark.parametrize(
    "classes",
    [
        np.array([-5, 3], np.int8),
        np.array([0, 2**63], np.uint64),
        np.array([1, 10], np.float32),
        np.array([False, True]),
        np.array(["007", "7"]),
        np.array(["", "é, \n"], object),
        np.array(["2020-01-01", "2021-01-01"], "datetime64[D]"),
    ],
    ids=lambda classes: str(classes.dtype),
)
def test_labels_keep_their_type(classes, tmp_path):
    model = nabe.KNeighborsClassifier(1).fit([[0], [1]], classes)
    for copy in model, *copies(model, tmp_path / "model.nabe"):
        assert_array_equal(copy.predict([[0], [1]]), classes, strict=True)


@pytest.mark.parametrize(
    ("spec", "name"),
    [
        ("knn", "KNeighborsClassifier"),
        ("knn:k=7,p=3,weights=inverse-square,scale=range", "KNeighborsClassifier"),
        ("naive-bayes:numeric=bins", "NaiveBayes"),
        ("aode:alpha=0.5", "AODE"),
        ("lda", "LinearDiscriminantAnalysis"),
        ("qda", "QuadraticDiscriminantAnalysis"),
        ("gmm:components=2,covariance=diag", "GaussianMixtureClassifier"),
        ("knn-density", "KNNDensityClassifier"),
        ("auto", "AutoClassifier"),
        ("zero-r", "DummyClassifier"),
    ],
)
def test_the_command_s_models_load(spec, name, command, penguins, penguins_path, tmp_path):
    path = tmp_path / "model.nabe"
    command("train", penguins_path, "--target", "species", "--model", spec, "-o", path)
    written = pd.read_csv(io.StringIO(command("predict", path, penguins_path, "--proba")))
    model = nabe.load(path)
    assert type(model).__name__ == name
    shuffled = pl.read_csv(penguins_path, infer_schema=False, null_values="NA")[:, ::-1]
    for frame in penguins[0], shuffled:
        assert_allclose(model.predict_proba(frame), written.iloc[:, 1:], atol=1e-12)
    if spec != "auto":
        refitted = clone(model).fit(*penguins)
        assert_allclose(refitted.predict_proba(penguins[0]), written.iloc[:, 1:], atol=1e-6)


@pytest.mark.parametrize(("spec", "expected"), [("knn:k=1", [1.5, 4]), ("mean", [2.5, 2.5])])
def test_the_command_s_notations_are_kept(spec, expected, command, tmp_path):
    (tmp_path / "data.csv").write_text("day,y\n01/02/2020,1.5\n13/02/2020,2\n01/12/2020,4\n")
    command("train", tmp_path / "data.csv", "--model", spec, "-o", tmp_path / "model.nabe")
    model = nabe.load(tmp_path / "model.nabe")
    assert model.predict(pd.DataFrame({"day": ["02/02/2020", "02/12/2020"]})).tolist() == expected


def test_the_command_reads_and_updates_python_s_models(command, penguins, penguins_path, tmp_path):
    (x, y), path = penguins, tmp_path / "model.nabe"
    model = nabe.NaiveBayes().fit(x, y)
    model.save(path)
    assert command("predict", path, penguins_path).split()[1:] == model.predict(x).tolist()
    command("update", path, penguins_path)
    assert_array_equal(nabe.load(path).class_count_, 2 * model.class_count_)


def test_a_loaded_model_goes_on_learning(command, penguins, penguins_path, tmp_path):
    path = tmp_path / "model.nabe"
    command("train", penguins_path, "--target", "species", "--model", "knn:k=2", "-o", path)
    model = nabe.load(path).partial_fit(*penguins)
    assert model.n_samples_fit_ == 688
    assert model.kneighbors(penguins[0][:1])[1].tolist() == [[0, 344]]


def test_what_a_file_cannot_hold_is_refused(counts, tmp_path):
    x, y, _ = counts
    for model in (
        nabe.KNeighborsClassifier(weights=np.ones_like).fit(x, y),
        nabe.KNeighborsClassifier().fit(x, np.c_[y, y]),
        nabe.NearestNeighbors(metric="canberra").fit(x),
    ):
        with pytest.raises(ValueError, match="use pickle"):
            model.save(tmp_path / "model.nabe")
    assert list(tmp_path.iterdir()) == []


def test_bad_files(penguins_path, tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        nabe.load(tmp_path / "absent")
    with pytest.raises(ValueError, match="not a nabe model"):
        nabe.load(penguins_path)
