"""scikit-learn's own checks, and its tools working on nabe's estimators."""

import inspect

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import all_estimators
from sklearn.utils.estimator_checks import check_estimator

import nabe

PEERS = dict(all_estimators())
NAMES = [n for n in nabe.__all__ if hasattr(getattr(nabe, n), "fit")]
WEIGHT_CHECKS = (
    "check_sample_weight_equivalence_on_dense_data",
    "check_sample_weight_equivalence_on_sparse_data",
)
IN_FOLDS = "repeated rows, unlike one weighted row, can fall in different folds"
SINGULAR = "with more columns than rows, a singular covariance magnifies rounding"
EXPECTED_FAILURES = {
    "AutoClassifier": dict.fromkeys(WEIGHT_CHECKS, IN_FOLDS),
    "AutoRegressor": dict.fromkeys(WEIGHT_CHECKS, IN_FOLDS),
    "SupportVectorClassifier": dict.fromkeys(WEIGHT_CHECKS, IN_FOLDS),
    "SupportVectorRegressor": dict.fromkeys(WEIGHT_CHECKS, IN_FOLDS),
    "QuadraticDiscriminantAnalysis": dict.fromkeys(WEIGHT_CHECKS, SINGULAR),
}
# The first needs SciPy's array API mode, and the second a method that no neighbour vote has.
MAY_SKIP = {"check_array_api_input", "check_classifiers_multilabel_output_format_decision_function"}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", NAMES)
def test_estimator_checks(name):
    results = check_estimator(getattr(nabe, name)(), on_fail=None)
    failures, skips = (
        {r["check_name"]: r["exception"] for r in results if r["status"] == status}
        for status in ("failed", "skipped")
    )
    assert failures.keys() == EXPECTED_FAILURES.get(name, {}).keys(), failures
    assert all("is not equivalent" in str(error) for error in failures.values()), failures
    assert skips.keys() <= MAY_SKIP, skips


@pytest.mark.parametrize(
    ("name", "stated"),
    [
        ("LinearDiscriminantAnalysis", {}),
        ("QuadraticDiscriminantAnalysis", {}),
        ("KNNDensityClassifier", {"k": 5}),
    ],
)
def test_a_weight_is_a_count(name, stated, blobs):
    x, y, queries = blobs
    times = np.arange(len(y)) % 4
    weighted = getattr(nabe, name)(**stated).fit(x, y, sample_weight=times)
    repeated = getattr(nabe, name)(**stated).fit(x.repeat(times, axis=0), y.repeat(times))
    assert_allclose(weighted.predict_proba(queries), repeated.predict_proba(queries), atol=1e-10)


@pytest.mark.parametrize("name", [name for name in NAMES if name in PEERS])
def test_arguments_come_in_the_same_order_with_the_same_defaults(name, request):
    if name == "QuadraticDiscriminantAnalysis":
        request.getfixturevalue("recent_discriminants")
    ours, theirs = (
        [(p.name, p.kind, p.default) for p in inspect.signature(kind).parameters.values()]
        for kind in (getattr(nabe, name), PEERS[name])
    )
    assert ours[: len(theirs)] == theirs


@pytest.mark.parametrize("name", [name for name in NAMES if name in PEERS])
def test_nothing_public_is_missing(name, counts):
    ours, theirs = (kind().fit(*counts[:2]) for kind in (getattr(nabe, name), PEERS[name]))
    public = {key for key in dir(theirs) if not key.startswith("_")} - set(dir(BaseEstimator))
    assert {key for key in public if not hasattr(ours, key) and hasattr(theirs, key)} == set()


def test_pipelines_searches_and_processes(blobs):
    x, y, _ = blobs
    grid = {"kneighborsregressor__n_neighbors": [1, 5, 15], "kneighborsregressor__p": [1, 2]}
    ours, theirs = (
        GridSearchCV(make_pipeline(StandardScaler(), kind()), grid, n_jobs=jobs).fit(x, y)
        for kind, jobs in ((nabe.KNeighborsRegressor, 2), (PEERS["KNeighborsRegressor"], 1))
    )
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])


def test_calibration_and_scoring_on_a_frame(penguins):
    calibrated = CalibratedClassifierCV(nabe.QuadraticDiscriminantAnalysis(), cv=3)
    assert cross_val_score(calibrated, *penguins, cv=3, scoring="roc_auc_ovr").min() > 0.99


def test_a_refused_fit_leaves_the_last_one(blobs):
    x, y, queries = blobs
    model = nabe.GaussianNB().fit(x, y)
    expected = model.predict(queries)
    with pytest.raises(ValueError, match="infinity in row 2"):
        model.fit([[1.0], [np.inf]], ["a", "b"])
    assert (model.predict(queries) == expected).all()
    assert not hasattr(clone(model), "classes_")
