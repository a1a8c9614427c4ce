import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.stats import multivariate_normal
from sklearn.datasets import load_wine
from sklearn.utils import all_estimators

import nabe

PEERS = dict(all_estimators())
PRIORS = [0.2, 0.2, 0.6]
METHODS = "predict predict_proba predict_log_proba predict_joint_log_proba decision_function"


def assert_alike(ours, theirs, queries, apart=()):
    for method in filter(lambda name: hasattr(theirs, name), METHODS.split()):
        found, expected = (getattr(model, method)(queries) for model in (ours, theirs))
        assert_allclose(found, expected, rtol=1e-4, atol=1e-5, err_msg=method)
    for key, expected in vars(theirs).items():
        if key.endswith("_") and key not in apart:
            found = getattr(ours, key)
            parts = (
                zip(found, expected, strict=True)
                if isinstance(expected, list)
                else [(found, expected)]
            )
            for part in parts:
                assert_allclose(*part, rtol=1e-6, atol=1e-9, err_msg=key)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("MultinomialNB", {}),
        ("MultinomialNB", {"alpha": 0.01, "fit_prior": False}),
        ("MultinomialNB", {"alpha": np.arange(1.0, 7), "class_prior": PRIORS}),
        ("ComplementNB", {}),
        ("ComplementNB", {"norm": True, "class_prior": PRIORS}),
        ("ComplementNB", {"alpha": np.arange(1.0, 7)}),
        ("BernoulliNB", {}),
        ("BernoulliNB", {"binarize": 1.5, "alpha": 0.3, "class_prior": PRIORS}),
        ("CategoricalNB", {}),
        ("CategoricalNB", {"min_categories": [9, 8, 7, 6, 5, 4], "alpha": 2}),
        ("GaussianNB", {}),
        ("GaussianNB", {"priors": PRIORS}),
    ],
)
@pytest.mark.parametrize("weighted", [False, True])
def test_naive_bayes_matches_scikit_learn(name, settings, weighted, counts):
    x, y, queries = counts
    weights = np.linspace(0, 3, len(y)) if weighted else None
    ours, theirs = (
        kind(**settings).fit(x, y, weights) for kind in (getattr(nabe, name), PEERS[name])
    )
    assert_alike(ours, theirs, queries, apart=["epsilon_"] if weighted else [])


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("LinearDiscriminantAnalysis", {"store_covariance": True}),
        ("LinearDiscriminantAnalysis", {"solver": "lsqr"}),
        ("LinearDiscriminantAnalysis", {"solver": "eigen"}),
        ("LinearDiscriminantAnalysis", {"solver": "lsqr", "shrinkage": 0.3}),
        ("LinearDiscriminantAnalysis", {"solver": "lsqr", "shrinkage": "auto"}),
        ("LinearDiscriminantAnalysis", {"solver": "eigen", "shrinkage": 0.3}),
        ("QuadraticDiscriminantAnalysis", {"store_covariance": True}),
        ("QuadraticDiscriminantAnalysis", {"reg_param": 0.2, "store_covariance": True}),
        ("QuadraticDiscriminantAnalysis", {"solver": "eigen", "shrinkage": 0.3, "reg_param": 0.5}),
        ("QuadraticDiscriminantAnalysis", {"solver": "eigen", "shrinkage": "auto"}),
    ],
)
@pytest.mark.usefixtures("recent_discriminants")
def test_discriminants_match_scikit_learn(name, settings, classes, blobs):
    x, y, queries = blobs[0], blobs[1] % classes, blobs[2]
    ours, theirs = (kind(**settings).fit(x, y) for kind in (getattr(nabe, name), PEERS[name]))
    assert_alike(ours, theirs, queries, apart=["scalings_", "rotations_"])
    if name.startswith("Quadratic"):
        assert_allclose(ours.scalings_, theirs.scalings_)
        assert_allclose(np.abs(ours.rotations_), np.abs(theirs.rotations_))
    elif settings.get("solver") != "lsqr":
        assert_allclose(np.abs(ours.transform(queries)), np.abs(theirs.transform(queries)))


@pytest.mark.parametrize(
    "model",
    [
        nabe.LinearDiscriminantAnalysis(diagonal=0.3),
        nabe.LinearDiscriminantAnalysis(diagonal="auto"),
        nabe.LinearDiscriminantAnalysis(shrinkage="auto"),
        nabe.QuadraticDiscriminantAnalysis(pooling=0.5, diagonal=0.1),
        nabe.NaiveBayes(),
    ],
)
def test_regularisation_ignores_units_and_takes_collinear_columns(model, blobs):
    x, y, queries = (np.c_[a, a[:, 0]] if a.ndim == 2 else a for a in blobs)
    units = [1e-8, 1, 1e8, 1, 1, 3]
    expected = model.fit(x, y).predict_proba(queries)
    assert_allclose(model.fit(x * units, y).predict_proba(queries * units), expected, atol=1e-6)


NAIVE = ["GaussianNB", "MultinomialNB", "BernoulliNB", "ComplementNB", "CategoricalNB"]
DISCRIMINANTS = ["LinearDiscriminantAnalysis", "QuadraticDiscriminantAnalysis"]


@pytest.mark.parametrize("name", [*NAIVE, *DISCRIMINANTS, "NaiveBayes", "DummyClassifier"])
def test_batches_equal_one_fit(name, counts):
    x, y, queries = counts
    model = getattr(nabe, name)()
    for rows in np.array_split(np.argsort(y), 7):
        model.partial_fit(x[rows], y[rows], classes=[2, 0, 1])
    whole = getattr(nabe, name)().fit(x, y)
    assert_allclose(model.predict_proba(queries), whole.predict_proba(queries), atol=1e-9)
    assert model.n_features_in_ == 6


def test_a_class_that_was_not_declared_is_refused():
    model = nabe.GaussianNB().partial_fit([[0], [1]], ["a", "b"])
    with pytest.raises(ValueError, match=r"\['c'\] in y do not exist"):
        model.partial_fit([[2]], ["c"])
    assert model.class_count_.tolist() == [1, 1]


@pytest.mark.parametrize("name", [*NAIVE, *DISCRIMINANTS])
def test_sparse_equals_dense(name, counts, monkeypatch):
    monkeypatch.setattr("nabe._bayes._BLOCK_CELLS", 100)
    x, y, queries = counts
    expected = getattr(nabe, name)().fit(x, y).predict_proba(queries)
    model = getattr(nabe, name)().fit(sparse.coo_matrix(x), y)
    assert_allclose(model.predict_proba(sparse.csc_array(queries)), expected, atol=1e-9)


@pytest.mark.parametrize("name", ["GaussianNB", "BernoulliNB", "CategoricalNB", *DISCRIMINANTS])
def test_a_missing_cell_is_as_if_the_column_were_not_there(name, counts):
    x, y, queries = counts
    model = getattr(nabe, name)()
    expected = model.fit(x[:, 1:], y).predict_proba(queries[:, 1:])
    gaps = np.where(np.arange(6) == 0, np.nan, queries)
    assert_allclose(model.fit(x, y).predict_proba(gaps), expected, atol=1e-9)


def test_missing_flags_count_for_neither_side():
    model = nabe.BernoulliNB().fit([[1], [np.nan], [np.nan], [0]], [0, 0, 0, 1])
    assert_allclose(np.exp(model.feature_log_prob_), [[2 / 3], [1 / 3]])
    assert_allclose(model.predict_proba([[1]]), [[6 / 7, 1 / 7]])


def test_joint_categories_leave_the_prior_to_the_class_sizes(command, tmp_path):
    random, path = np.random.default_rng(0), tmp_path / "rows.csv"
    labels = np.repeat(["few", "many"], [30, 150])
    island = np.where(labels == "few", "north", random.choice(["north", "south", "west"], 180))
    size = random.normal(size=180) + 6 * (labels == "few")
    pd.DataFrame({"size": size, "island": island, "y": labels}).to_csv(path, index=False)
    command("train", path, "--target", "y", "--model", "qda:categories=joint", "-o", tmp_path / "m")
    found = nabe.load(tmp_path / "m").explain(pd.DataFrame({"size": [6.0], "island": ["north"]}))
    evidence = {it["feature"]: it["log_odds"] for it in found["evidence"]}
    assert_allclose(evidence["prior"], np.log(30 / 150))
    assert evidence["island"] > 0


def test_an_unseen_category_carries_no_evidence():
    model = nabe.CategoricalNB().fit([[0], [0], [1]], list("aab"))
    assert_allclose(model.predict_proba([[7], [4e15]]), [[2 / 3, 1 / 3]] * 2)


@pytest.mark.parametrize("strategy", ["prior", "stratified", "uniform"])
def test_baselines_draw_as_scikit_learn_does(strategy, blobs):
    x, y, queries = blobs
    ours, theirs = (
        kind(strategy=strategy, random_state=3).fit(x, y).predict(queries)
        for kind in (nabe.DummyClassifier, PEERS["DummyClassifier"])
    )
    assert_array_equal(ours, theirs)


def test_the_density_of_a_row_sums_over_the_classes(blobs):
    x, y, queries = blobs
    parts = (
        np.mean(y == c)
        * multivariate_normal(x[y == c].mean(0), np.cov(x[y == c].T, ddof=0)).pdf(queries)
        for c in range(3)
    )
    found = nabe.QuadraticDiscriminantAnalysis().fit(x, y).score_samples(queries)
    assert_allclose(found, np.log(sum(parts)), atol=1e-4)


def test_a_mixture_finds_its_peaks_and_draws_from_them():
    peak = np.arange(900) % 3
    x = (10 * peak + np.random.default_rng(0).normal(size=900))[:, None]
    model = nabe.GaussianMixtureClassifier(random_state=0).fit(x, np.where(peak == 1, "in", "out"))
    assert model.n_components_.tolist() == [1, 2]
    assert_allclose(np.sort(model.means_[1].ravel()), [0, 20], atol=0.2)
    drawn, labels = model.sample(4000, "out")
    assert set(labels) == {"out"}
    assert_allclose([drawn.mean(), np.abs(drawn - 10).mean()], [10, 10], atol=0.5)
    assert_array_equal(model.sample(5)[0], model.sample(5)[0])


@pytest.mark.parametrize("name", ["NaiveBayes", "AODE", *DISCRIMINANTS])
def test_samples_are_rows_like_the_training_rows(name, penguins):
    x, y = penguins
    model = getattr(nabe, name)().fit(x, y)
    drawn, labels = model.sample(500, random_state=1)
    assert list(drawn.columns) == list(x.columns)
    assert set(drawn.island) == set(x.island)
    assert model.score(drawn, labels) > 0.9


def test_aode_sees_pairs():
    flags = pd.DataFrame({"a": [True, True, False, False] * 20, "b": [True, False] * 40})
    assert nabe.AODE().fit(flags, flags.a ^ flags.b).score(flags, flags.a ^ flags.b) == 1


def test_neighbour_density():
    model = nabe.KNNDensityClassifier(k=1).fit([[1], [5], [-3], [-4]], list("aabb"))
    assert_allclose(model.predict_proba([[0]]), [[0.75, 0.25]])
    with pytest.raises(ValueError, match="cannot generate"):
        model.sample()


def test_auto(penguins):
    x, y = penguins
    classifier = nabe.AutoClassifier().fit(x[::2], y[::2])
    assert classifier.score(x[1::2], y[1::2]) > 0.96
    assert sum(share for _, share in classifier.members_) == pytest.approx(1)
    x = x.dropna().assign(species=y)
    mass = x.pop("body_mass_g")
    assert nabe.AutoRegressor().fit(x[::2], mass[::2]).score(x[1::2], mass[1::2]) > 0.75


def test_missing_flags_beside_strings_are_skipped():
    x = pd.DataFrame({"flag": [1, 1, np.nan, 0, 1, np.nan], "kind": list("aabbba")})
    y = [0, 0, 0, 1, 1, 1]
    # A flag is a category with two values.
    expected = nabe.CategoricalNB().fit(x, y).predict_joint_log_proba(x)
    assert_allclose(nabe.BernoulliNB().fit(x, y).predict_joint_log_proba(x), expected)


def awkward(shape):
    """Rows of three unequal classes, and queries that lie off their span."""
    rng = np.random.default_rng(1)
    rows, width = {"wide": (30, 300), "square": (200, 300)}.get(shape, (90, 6))
    y = np.arange(rows) % 5 % 3
    x = (rng.normal(size=(rows + 9, width)) + 0.2 * np.r_[y, [0] * 9][:, None]) * rng.uniform(
        1, 9, width
    )
    if shape == "collinear":
        x[:rows, 0], x[:rows, 1], x[:rows, 2] = x[:rows, 3] - x[:rows, 4] + y, y, 7
    return x[:rows], y, x[rows:]


@pytest.mark.parametrize("shape", ["plain", "collinear", "wide", "square"])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"priors": PRIORS},
        {"solver": "lsqr", "shrinkage": 0.2, "priors": PRIORS},
        {"solver": "lsqr", "shrinkage": "auto", "priors": PRIORS},
        {"solver": "eigen", "shrinkage": 0.2, "priors": PRIORS},
    ],
    ids=str,
)
@pytest.mark.usefixtures("recent_discriminants")
def test_lda_matches_scikit_learn_and_its_own_coefficients(shape, settings, tmp_path):
    x, y, queries = awkward(shape)
    theirs = PEERS["LinearDiscriminantAnalysis"](**settings).fit(x, y)
    nabe.LinearDiscriminantAnalysis(**settings).fit(x, y).save(tmp_path / "m.nabe")
    ours = nabe.load(tmp_path / "m.nabe")
    scores = ours.decision_function(queries)
    assert_allclose(scores, theirs.decision_function(queries), rtol=1e-6, atol=1e-7)
    assert_allclose(scores, queries @ ours.coef_.T + ours.intercept_, rtol=1e-6, atol=1e-7)
    if "solver" not in settings:
        assert_allclose(ours.transform(queries), theirs.transform(queries), atol=1e-7)


@pytest.mark.parametrize("shape", ["collinear", "wide"])
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("QuadraticDiscriminantAnalysis", {"solver": "eigen", "shrinkage": 0.2}),
        ("QuadraticDiscriminantAnalysis", {"solver": "eigen", "shrinkage": "auto"}),
        ("GaussianNB", {"var_smoothing": 0.01}),
    ],
    ids=str,
)
@pytest.mark.usefixtures("recent_discriminants")
def test_regularisers_mean_what_they_do_in_scikit_learn(shape, name, settings):
    x, y, queries = awkward(shape)
    ours, theirs = (kind(**settings).fit(x, y) for kind in (getattr(nabe, name), PEERS[name]))
    assert_alike(ours, theirs, queries, apart=["rotations_"])


@pytest.mark.usefixtures("recent_discriminants")
def test_tol_drops_the_narrow_directions_within_classes():
    x, y, queries = awkward("plain")
    ours, theirs = nabe.LinearDiscriminantAnalysis(), PEERS["LinearDiscriminantAnalysis"](tol=0.95)
    everything = ours.fit(x, y > 0).decision_function(queries)
    fewer = ours.set_params(tol=0.95).fit(x, y > 0).decision_function(queries)
    assert_allclose(fewer, theirs.fit(x, y > 0).decision_function(queries))
    assert not np.allclose(fewer, everything)


@pytest.mark.usefixtures("recent_discriminants")
def test_lda_axes_have_the_signs_of_scikit_learn():
    x, y = load_wine(return_X_y=True)
    ours, theirs = nabe.LinearDiscriminantAnalysis(), PEERS["LinearDiscriminantAnalysis"]()
    assert_allclose(ours.fit_transform(x, y), theirs.fit_transform(x, y), atol=1e-8)


def test_lda_trained_with_missing_cells_follows_its_own_coefficients():
    x, y, queries = awkward("plain")
    x[np.random.default_rng(0).random(x.shape) < 0.1] = np.nan
    model = nabe.LinearDiscriminantAnalysis().fit(x, y)
    assert_allclose(model.decision_function(queries), queries @ model.coef_.T + model.intercept_)


def test_a_copy_of_a_missing_column_stands_in_for_it():
    x, y, queries = awkward("plain")
    expected = nabe.LinearDiscriminantAnalysis().fit(x, y).predict_proba(queries)
    model = nabe.LinearDiscriminantAnalysis().fit(np.c_[x, x[:, 0]], y)
    assert_allclose(model.predict_proba(np.c_[queries, [np.nan] * 9]), expected, atol=1e-6)


def test_bernoulli_takes_fractions():
    x, y = np.random.default_rng(0).random((20, 3)), np.arange(20) % 2
    ours, theirs = (k(binarize=None).fit(x, y) for k in (nabe.BernoulliNB, PEERS["BernoulliNB"]))
    assert_alike(ours, theirs, x)
    with pytest.raises(ValueError, match="from 0 to 1"):
        ours.predict(x + 1)


@pytest.mark.parametrize("name", ["MultinomialNB", "BernoulliNB", "ComplementNB"])
def test_hashed_columns_in_batches_match_scikit_learn(name, tmp_path):
    x = sparse.csr_array(sparse.random(60, 1 << 18, 1e-4, random_state=np.random.default_rng(0)))
    y, ours, theirs = np.arange(60) % 3, getattr(nabe, name)(), PEERS[name]()
    for rows in slice(0, 20), slice(20, 40):
        for model in ours, theirs:
            model.partial_fit(x[rows], y[rows], classes=[0, 1, 2])
        assert_alike(ours, theirs, x)
    ours.save(tmp_path / "m.nabe")
    assert (tmp_path / "m.nabe").stat().st_size < 50_000
    assert_alike(nabe.load(tmp_path / "m.nabe"), theirs, x)
