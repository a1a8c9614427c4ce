"""The neighbour classes beyond the k-NN predictors, against scikit-learn and worked values."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from scipy.stats import multivariate_normal, norm
from sklearn import impute, mixture, neighbors
from sklearn.utils.estimator_checks import parametrize_with_checks

import nabe

RNG = np.random.default_rng(3)
X, Q = RNG.normal(size=(700, 3)) * [1, 2, 0.5], RNG.normal(size=(60, 3)) / 2
Y = (X[:, 0] > 0) + (X[:, 1] > 1).astype(int)
# Enough rows for a density's tree to have boxes that it can skip.
MANY = np.random.default_rng(0).normal(0, 3, (5000, 3))
KERNELS = ["gaussian", "tophat", "epanechnikov", "exponential", "linear", "cosine"]


def holed(cells, fraction):
    return np.where(np.random.default_rng(0).random(cells.shape) < fraction, np.nan, cells)


def frame():
    kinds = np.array(["low", "mid", "high"], object)[Y]
    return pd.DataFrame({"a": holed(X[:, 0], 0.1), "kind": kinds, "b": X[:, 1]})


@parametrize_with_checks(
    [
        nabe.RadiusNeighborsRegressor(),
        nabe.RadiusNeighborsClassifier(outlier_label="most_frequent"),
        nabe.KNeighborsTransformer(),
        nabe.RadiusNeighborsTransformer(),
        nabe.LocalOutlierFactor(),
        nabe.LocalOutlierFactor(novelty=True),
        nabe.KernelDensity(),
        nabe.NearestCentroid(),
        nabe.NeighborhoodComponentsAnalysis(max_iter=5),
        nabe.KNNImputer(),
        nabe.GaussianMixture(),
    ]
)
@pytest.mark.filterwarnings("ignore")
def test_the_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("metric", "params"),
    [
        ("correlation", {}),
        ("seuclidean", {"V": np.array([1.0, 4.0, 0.3])}),
        ("minkowski", {"p": 3, "w": np.array([1.0, 0.0, 5.0])}),
        ("mahalanobis", {"VI": np.array([[2.0, 1, 0], [1, 3, 0.5], [0, 0.5, 1]])}),
    ],
)
@pytest.mark.parametrize("as_table", [np.asarray, lambda x: pd.DataFrame(x, columns=[*"abc"])])
def test_a_distance_with_parameters_is_saved(metric, params, as_table, tmp_path):
    search = nabe.NearestNeighbors(metric=metric, metric_params=params, p=None)
    search.fit(as_table(X)).save(tmp_path / "m.nabe")
    expected = np.sort(cdist(Q, X, metric, **params))[:, :5]
    assert_allclose(nabe.load(tmp_path / "m.nabe").kneighbors(as_table(Q))[0], expected, atol=1e-12)


def test_haversine_across_the_date_line_and_to_the_antipode():
    places = np.radians([[0, 179], [0, -179], [0, -1], [90, 0]])
    distances = nabe.NearestNeighbors(metric="haversine").fit(places).kneighbors(places[:1], 4)[0]
    assert_allclose(np.degrees(distances), [[0, 2, 90, 180]], atol=1e-12)


@pytest.mark.parametrize("weights", ["uniform", "distance", lambda d: 1 / (1 + d)])
@pytest.mark.parametrize("fraction", [0.05, 0.3])
def test_imputed_numbers_are_scikit_learns(weights, fraction):
    x = holed(np.c_[X, X[::-1], X[:, :2] ** 2], fraction)
    kinds = nabe.KNNImputer, impute.KNNImputer
    filled = [k(weights=weights, add_indicator=True).fit_transform(x) for k in kinds]
    assert_allclose(*filled, atol=1e-7)


def test_tied_donors_share_the_last_place():
    x = np.array([[0, 1.0], [0, 2], [0, 6], [0, np.nan]])
    assert nabe.KNNImputer(n_neighbors=1).fit_transform(x)[3, 1] == 3


def test_an_interrupted_fit_leaves_the_imputer_as_it_was(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    given = pd.DataFrame({"x": [1, 2, 50], "code": ["007", None, "9"]})
    imputer = nabe.KNNImputer(n_neighbors=1).fit(given)
    with monkeypatch.context() as patch:
        patch.setattr("nabe._impute._cells", interrupt)
        with pytest.raises(KeyboardInterrupt):
            imputer.fit(given.assign(code=["a", "b", "c"]))
    assert list(imputer.transform(given)["code"]) == ["007", "007", "9"]


def test_scaling_keeps_a_large_column_from_picking_the_donors():
    x = np.c_[X[:, 0], 1e6 * X[:, 1], X[:, 0]]
    x[::10, 2] = np.nan
    filled = [nabe.KNNImputer(scale=scale).fit_transform(x) for scale in (None, "standard")]
    plain, scaled = (np.abs(each[:, 2] - X[:, 0]).mean() for each in filled)
    assert scaled < plain / 4


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame])
def test_a_frame_comes_back_with_its_categories_filled(kind):
    days = np.array(["2024-01-01", "NaT", "2024-01-03", "2024-06-01"], "datetime64[us]")
    given = kind({"x": [1, 2, 3, 50], "day": days, "code": ["007", "007", None, "9"]})
    filled = nabe.KNNImputer(n_neighbors=2).fit_transform(given)
    assert type(filled) is kind
    assert list(filled["code"]) == ["007", "007", "007", "9"]
    assert str(filled["day"][1]).startswith("2024-01-02")
    assert filled["x"].dtype == given["x"].dtype


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "canberra"])
def test_densities_are_scikit_learns(kernel, metric):
    kinds = nabe.KernelDensity, neighbors.KernelDensity
    weights = np.arange(len(MANY)) % 3 + 1.0
    fitted = [k(kernel=kernel, metric=metric).fit(MANY, sample_weight=weights) for k in kinds]
    assert_allclose(*(np.exp(each.score_samples(Q)) for each in fitted), atol=1e-10)


def test_a_density_is_right_in_the_tail_and_with_a_missing_cell():
    far = Q * 40
    far[::2, 1] = np.nan
    expected = logsumexp(np.nansum(norm.logpdf(far[:, None], X, 0.1), axis=2), axis=1)
    density = pickle.loads(pickle.dumps(nabe.KernelDensity(bandwidth=0.1).fit(X), 0))
    assert_allclose(density.score_samples(far), expected - np.log(len(X)), rtol=1e-12)


def test_a_tolerance_bounds_the_error():
    exact, loose = (nabe.KernelDensity(rtol=rtol).fit(MANY).score_samples(Q) for rtol in (0, 0.05))
    assert 0 < np.abs(np.expm1(loose - exact)).max() <= 0.05


def test_a_density_with_a_category_adds_up_to_one():
    density = nabe.KernelDensity(bandwidth=0.7).fit(frame()[["kind", "b"]])
    grid = pd.MultiIndex.from_product([["low", "mid", "high"], np.arange(-15, 15, 0.1)])
    logs = density.score_samples(grid.to_frame(name=["kind", "b"]))
    assert np.exp(logs).sum() * 0.1 == pytest.approx(1)


def test_the_chosen_bandwidth_is_likeliest_whatever_the_unit_and_copies():
    def left_out(bandwidth):
        logs = norm.logpdf(X[:, None], X, bandwidth).sum(axis=2)
        return logsumexp(logs, axis=1, b=1 - np.eye(len(X))).sum()

    best = nabe.KernelDensity(bandwidth="auto").fit(X).bandwidth_
    assert left_out(best) > max(left_out(best * 1.03), left_out(best / 1.03))
    doubled = nabe.KernelDensity(bandwidth="auto").fit(np.r_[X, X] * 1e3)
    assert doubled.bandwidth_ == pytest.approx(best * 1e3, rel=0.02)


@pytest.mark.parametrize("metric", ["euclidean", "canberra"])
def test_outlier_factors_are_scikit_learns_but_for_copies(metric):
    kinds = nabe.LocalOutlierFactor, neighbors.LocalOutlierFactor
    ours, theirs = (k(metric=metric, novelty=True, contamination=0.1).fit(X) for k in kinds)
    assert_allclose(ours.negative_outlier_factor_, theirs.negative_outlier_factor_)
    assert_allclose(ours.decision_function(Q), theirs.decision_function(Q), atol=1e-8)
    repeated = kinds[0](metric=metric).fit(np.r_[X, np.tile(X[0], (300, 1))])
    assert repeated.negative_outlier_factor_.min() >= 1.5 * ours.negative_outlier_factor_.min()


@pytest.mark.parametrize("y", [Y, np.c_[Y, Y % 2]])
@pytest.mark.parametrize("weights", ["distance", lambda lists: 1 / (1 + lists)])
def test_votes_within_a_radius_are_scikit_learns(y, weights):
    for name, method in [("Classifier", "predict_proba"), ("Regressor", "predict")]:
        kinds = [getattr(package, f"RadiusNeighbors{name}") for package in (nabe, neighbors)]
        answers = [getattr(k(1.5, weights=weights).fit(X, y), method)(Q) for k in kinds]
        assert_allclose(*(np.hstack(each) for each in answers), atol=1e-12)


def test_a_row_with_no_neighbour():
    far = [[50, 0, 0]]
    with pytest.raises(ValueError, match=r"position 0.*outlier_label"):
        nabe.RadiusNeighborsClassifier().fit(X, Y).predict(far)
    with pytest.warns(UserWarning, match="Outlier label -1"):
        assert nabe.RadiusNeighborsClassifier(outlier_label=-1).fit(X, Y).predict(far) == [-1]
    with pytest.warns(UserWarning, match="NaN"):
        assert np.isnan(nabe.RadiusNeighborsRegressor().fit(X, Y).predict(far))


def test_a_huge_graph_is_refused_before_it_is_listed():
    with pytest.raises(MemoryError, match="smaller radius"):
        nabe.radius_neighbors_graph(np.arange(400_000.0)[:, None], 1e9)


def test_graphs_and_trees_are_scikit_learns():
    for name, size in [("kneighbors_graph", 4), ("radius_neighbors_graph", 0.4)]:
        graphs = [getattr(p, name)(X, size, mode="distance") for p in (nabe.neighbors, neighbors)]
        assert_allclose(*(graph.toarray() for graph in graphs))
    trees = nabe.BallTree(X, p=3), neighbors.BallTree(X, p=3)
    assert_allclose(*(tree.query(Q, 2) for tree in trees))
    assert_allclose(*(tree.kernel_density(Q, 0.5) for tree in trees))
    assert_array_equal(*(tree.two_point_correlation(Q, [0.5, 1]) for tree in trees))
    radii = np.linspace(0, 1, len(Q))
    assert_array_equal(*(tree.query_radius(Q, radii, count_only=True) for tree in trees))


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_centroids_are_scikit_learns(metric):
    settings = {"metric": metric, "shrink_threshold": 0.5, "priors": "empirical"}
    ours, theirs = (p.NearestCentroid(**settings).fit(X, Y) for p in (nabe, neighbors))
    assert_allclose(ours.centroids_, theirs.centroids_)
    assert_allclose(ours.deviations_, theirs.deviations_)
    assert_array_equal(ours.predict(Q), theirs.predict(Q))


def test_learned_components_are_scikit_learns():
    settings = {"n_components": 2, "init": "identity", "max_iter": 4}
    fitted = [p.NeighborhoodComponentsAnalysis(**settings).fit(X, Y) for p in (nabe, neighbors)]
    assert_allclose(*(each.components_ for each in fitted), rtol=1e-6)


@pytest.mark.parametrize("form", ["full", "tied", "diag", "spherical"])
def test_mixtures_are_scikit_learns(form):
    settings = {"n_components": 3, "covariance_type": form, "random_state": 1}
    ours, theirs = (p.GaussianMixture(**settings).fit(X + Y[:, None]) for p in (nabe, mixture))
    for name in ["weights_", "means_", "covariances_", "precisions_cholesky_", "lower_bound_"]:
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-9)
    assert ours.bic(Q) == pytest.approx(theirs.bic(Q))


def test_a_mixture_integrates_out_a_missing_cell():
    fitted = nabe.GaussianMixture().fit(holed(X, 0.2))
    marginal = multivariate_normal(fitted.means_[0, :2], fitted.covariances_[0, :2, :2])
    assert_allclose(fitted.score_samples(Q * [1, 1, np.nan]), marginal.logpdf(Q[:, :2]))


@pytest.mark.parametrize(
    ("estimator", "method"),
    [
        (nabe.RadiusNeighborsRegressor(3), "predict"),
        (nabe.LocalOutlierFactor(novelty=True), "score_samples"),
        (nabe.NearestCentroid(), "predict"),
        (nabe.NeighborhoodComponentsAnalysis(2, max_iter=3), "transform"),
        (nabe.GaussianMixture(2), "score_samples"),
    ],
)
@pytest.mark.filterwarnings("ignore:a column is constant")
def test_frames_with_strings_and_gaps(estimator, method):
    queries = frame().head(9).assign(kind=["new", None, "low"] * 3)
    assert np.isfinite(getattr(estimator.fit(frame(), Y), method)(queries)).all()


def test_a_wrong_parameter_is_named():
    with pytest.raises(ValueError, match=r"'bandwidth' parameter of KernelDensity.*not -1"):
        nabe.KernelDensity(bandwidth=-1).fit(X)
