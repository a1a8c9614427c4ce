"""Every estimator is one model, in Python, in a file and in the command."""

import io
import subprocess

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import discriminant_analysis, mixture, naive_bayes, neighbors
from sklearn.base import clone, is_regressor

import nabe

NAMES = [name for name in nabe.__all__ if hasattr(getattr(nabe, name), "fit")]
METHODS = ["predict", "predict_proba", "transform", "score_samples", "kneighbors"]
RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(RANDOM.poisson(3, (150, 3)).astype(float), columns=["a", "b", "c"])
ROWS, QUERIES = TABLE[:120], TABLE[120:]
VALUES = ROWS["a"] - ROWS["b"] + RANDOM.normal(size=120)


def fitted(name, rows=ROWS):
    model = getattr(nabe, name)()
    stated = {"novelty": True, "radius": 20.0, "add_indicator": True}
    model.set_params(**{key: it for key, it in stated.items() if key in model.get_params()})
    return model.fit(rows, VALUES if is_regressor(model) else (VALUES > 0).astype(int))


def reloaded(model, folder):
    model.save(folder / "model.nabe")
    return nabe.load(folder / "model.nabe")


@pytest.mark.parametrize("name", NAMES)
def test_a_file_gives_the_same_answers_in_python_and_the_command(name, tmp_path):
    model = fitted(name)
    loaded = reloaded(model, tmp_path)
    methods = [method for method in METHODS if hasattr(model, method)]
    assert methods
    for method in methods:
        ours, theirs = (getattr(each, method)(QUERIES) for each in (loaded, model))
        assert_array_equal(*(it.toarray() if sparse.issparse(it) else it for it in (ours, theirs)))
    assert loaded.inspect()["spec"] == model.inspect()["spec"]
    command = ["nabe", "predict", tmp_path / "model.nabe", "-"]
    done = subprocess.run(
        command, input=QUERIES.to_csv(index=False), capture_output=True, text=True
    )
    if "predict" in methods:
        assert_allclose(pd.read_csv(io.StringIO(done.stdout))["prediction"], model.predict(QUERIES))
    else:
        assert (done.returncode, done.stdout) == (1, "")
        assert "cannot predict" in done.stderr


@pytest.mark.parametrize(
    ("name", "method"),
    [
        ("GaussianMixture", "score_samples"),
        ("KNNImputer", "transform"),
        ("KernelDensity", "score_samples"),
        ("MultinomialNB", "predict_proba"),
        ("NearestCentroid", "decision_function"),
        ("NeighborhoodComponentsAnalysis", "transform"),
    ],
)
def test_categories_and_missing_cells_survive_a_file(name, method, tmp_path):
    table = TABLE.assign(kind=pd.Categorical(np.arange(150) % 3 * 10))
    table = table.mask(np.random.default_rng(1).random(table.shape) < 0.1)
    model = fitted(name, table[:120])
    assert_array_equal(
        *(getattr(it, method)(table[120:]) for it in (reloaded(model, tmp_path), model))
    )


@pytest.mark.parametrize("name", ["ComplementNB", "MultinomialNB"])
def test_an_alpha_for_each_feature_is_saved(name, tmp_path):
    alpha = np.array([0.1, 1, 30])
    ours, theirs = (
        getattr(it, name)(alpha=alpha).fit(ROWS, VALUES > 0) for it in (nabe, naive_bayes)
    )
    assert_allclose(reloaded(ours, tmp_path).predict_proba(QUERIES), theirs.predict_proba(QUERIES))


def test_bernoullis_threshold_and_alphas_are_saved(tmp_path):
    """scikit-learn's own class fails on an alpha for each feature, so this uses the formula."""
    alpha, y = np.array([0.1, 1, 30]), VALUES > 0
    model = reloaded(nabe.BernoulliNB(alpha=alpha, binarize=2).fit(ROWS, y), tmp_path)
    yes = [((ROWS[it] > 2).sum(axis=0) + alpha) / (it.sum() + 2 * alpha) for it in (~y, y)]
    joint = np.transpose([np.where(QUERIES > 2, it, 1 - it).prod(axis=1) for it in yes])
    joint *= np.bincount(y)
    assert_allclose(model.predict_proba(QUERIES), joint / joint.sum(axis=1, keepdims=True))


@pytest.mark.parametrize(
    ("name", "attribute", "method"),
    [
        ("GaussianMixture", "means_", "score_samples"),
        ("NearestCentroid", "centroids_", "decision_function"),
        ("NeighborhoodComponentsAnalysis", "components_", "transform"),
    ],
)
def test_a_changed_parameter_counts_and_is_saved(name, attribute, method, tmp_path):
    model = fitted(name)
    before = getattr(model, method)(QUERIES)
    getattr(model, attribute)[0] += 1
    after = getattr(model, method)(QUERIES)
    assert not np.allclose(before, after)
    assert_array_equal(getattr(reloaded(model, tmp_path), method)(QUERIES), after)


def test_a_mixture_can_be_put_together_by_hand():
    theirs, ours = (
        mixture.GaussianMixture(2, random_state=0).fit(ROWS.values),
        nabe.GaussianMixture(2),
    )
    ours.weights_, ours.means_, ours.covariances_ = (
        theirs.weights_,
        theirs.means_,
        theirs.covariances_,
    )
    assert_allclose(ours.predict_proba(QUERIES.values), theirs.predict_proba(QUERIES.values))


@pytest.mark.parametrize("start", ["kmeans", "k-means++", "random", "random_from_data"])
def test_a_mixture_starts_where_scikit_learns_does(start, blobs):
    stated = {"n_components": 4, "init_params": start, "n_init": 2, "random_state": 3}
    ours, theirs = (it.GaussianMixture(**stated).fit(blobs[0]) for it in (nabe, mixture))
    assert_allclose(ours.means_, theirs.means_, atol=1e-6)


@pytest.mark.parametrize("start", ["auto", "pca", "lda", "random"])
def test_components_take_scikit_learns_steps(start, blobs):
    stated = {"n_components": 2, "init": start, "max_iter": 8, "random_state": 0}
    kinds = nabe.NeighborhoodComponentsAnalysis, neighbors.NeighborhoodComponentsAnalysis
    assert_allclose(*(kind(**stated).fit(*blobs[:2]).components_ for kind in kinds), atol=1e-5)


@pytest.mark.usefixtures("recent_discriminants")
@pytest.mark.parametrize("classes", [2, 3, 4])
@pytest.mark.parametrize("width", [2, 4, 6, 15])
def test_discriminant_axes_point_as_scikit_learns_do(classes, width):
    random, y = np.random.default_rng(width), np.arange(200) % classes
    x = random.normal(size=(200, width)) + random.normal(size=(classes, width))[y]
    kinds = nabe.LinearDiscriminantAnalysis, discriminant_analysis.LinearDiscriminantAnalysis
    assert_allclose(*(kind().fit_transform(x, y) for kind in kinds), atol=1e-8)


def test_a_loaded_vote_takes_another_k_and_leaves_rows_out(tmp_path):
    model = nabe.KNeighborsClassifier(priors=[0.2, 0.8]).fit(ROWS, VALUES > 0, np.arange(120) % 3)
    loaded = reloaded(model, tmp_path).set_params(n_neighbors=3)
    refitted = nabe.KNeighborsClassifier(3, priors=[0.2, 0.8]).fit(
        ROWS, VALUES > 0, np.arange(120) % 3
    )
    assert_allclose(loaded.predict_proba(QUERIES), refitted.predict_proba(QUERIES))
    assert_array_equal(loaded.predict(None), refitted.predict(None))


def test_the_commands_imputer_finds_a_frames_columns_by_name(command, tmp_path):
    (tmp_path / "old.csv").write_text("a,b,c,y\n1,10,x,u\n2,20,z,v\n6,60,x,u\n")
    command("impute", tmp_path / "old.csv", "--target", "y", "-k", 1, "--save", tmp_path / "m.nabe")
    new = pd.DataFrame({"more": 0, "c": ["x", None], "b": [58, 21], "a": [np.nan, 2]})
    filled = nabe.load(tmp_path / "m.nabe").transform(new)
    assert filled.to_dict("list") == {"a": [6, 2], "b": [58, 21], "c": ["x", "z"]}
    with pytest.raises(ValueError, match="'b' is missing"):
        nabe.load(tmp_path / "m.nabe").transform(new.drop(columns="b"))


def test_the_commands_centroids_keep_their_scaling_when_refitted(command, tmp_path):
    rows, y = ROWS * [1, 1000, 1], np.where(VALUES > 1, "high", "low")
    rows.assign(y=y).to_csv(tmp_path / "rows.csv", index=False)
    command("train", tmp_path / "rows.csv", "--model", "centroid", "-o", tmp_path / "m.nabe")
    loaded = nabe.load(tmp_path / "m.nabe")
    assert_array_equal(clone(loaded).fit(rows, y).predict(rows), loaded.predict(rows))
    assert (nabe.NearestCentroid().fit(rows, y).predict(rows) != loaded.predict(rows)).any()


def test_codes_that_were_cut_are_not_saved(tmp_path):
    model = nabe.CategoricalNB().fit([[1.5], [2.5]], ["u", "v"])
    with pytest.raises(ValueError, match="cut to whole numbers"):
        model.save(tmp_path / "m.nabe")
