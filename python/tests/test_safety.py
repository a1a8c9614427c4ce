"""A fitted model does not change under its user, and the process neither aborts nor hangs."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import mixture

import nabe

unix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork, signals or permissions")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and RLIMIT_AS")


def python(script, *arguments):
    start = "import os, pickle, signal, sys, threading, time, nabe, numpy as np\n"
    line = [sys.executable, "-c", f"{start}rng = np.random.default_rng(0)\n{script}", *arguments]
    done = subprocess.run(line, capture_output=True, text=True, timeout=200, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.mark.parametrize(
    "model",
    [
        nabe.KNeighborsClassifier(),
        nabe.KNeighborsClassifier(metric="canberra"),
        nabe.KNNDensityClassifier(),
        nabe.KrigingClassifier(),
    ],
    ids=repr,
)
def test_changing_the_training_array_changes_no_answer(model, blobs):
    x, y, queries = blobs
    expected = pickle.loads(pickle.dumps(model.fit(x, y))).predict_proba(queries)
    x[:] = x[::-1] * 2
    assert_array_equal(model.predict_proba(queries), expected)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(queries), expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_large_array_is_shared_and_a_change_to_it_is_an_error(dtype):
    x = np.random.default_rng(0).random((70_000, 64), dtype)
    holders = sys.getrefcount(x)
    model = nabe.NearestNeighbors().fit(x)
    assert sys.getrefcount(x) == holders + 1
    assert model.kneighbors(x[5:6], 1)[1] == 5
    x[12_345, 7] += 1
    for call in pickle.dumps, lambda it: it.partial_fit(x[:1]), lambda it: it.kneighbors(x[:2000]):
        with pytest.raises(ValueError, match="changed after fitting"):
            call(model)
    x[:, 30] = 0
    with pytest.raises(ValueError, match="changed after fitting"):
        model.kneighbors(x[5:6])
    del model
    assert sys.getrefcount(x) == holders


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        (nabe.GaussianNB, "theta_"),
        (nabe.MultinomialNB, "feature_log_prob_"),
        (nabe.LinearDiscriminantAnalysis, "coef_"),
    ],
)
def test_an_attribute_that_predictions_would_ignore_cannot_be_changed(kind, name, counts):
    x, y, _ = counts
    fitted = kind().fit(x, y)
    for model in fitted, pickle.loads(pickle.dumps(fitted, protocol=4)):
        with pytest.raises(AttributeError, match="would change no prediction"):
            setattr(model, name, getattr(model, name) * 2)
        with pytest.raises(ValueError, match="read-only"):
            getattr(model, name)[0] = 0
        assert_allclose(getattr(model.partial_fit(x, y).fit(x, y), name), getattr(fitted, name))


def test_assigned_classes_count_but_cannot_be_saved(blobs, tmp_path):
    x, y, queries = blobs
    model = nabe.GaussianNB().fit(x, y)
    expected = np.array(["a", "b", "c"])[model.predict(queries)]
    model.classes_ = np.array(["a", "b", "c"])
    assert_array_equal(model.predict(queries), expected)
    with pytest.raises(ValueError, match="classes_ that was assigned"):
        model.save(tmp_path / "m.nabe")


def test_a_subclass_sets_attributes_of_its_own(blobs):
    class Counting(nabe.GaussianNB):
        def fit(self, X, y):
            super().fit(X, y).rows_ = len(X)
            return self

    x, y, _ = blobs
    assert Counting().fit(x, y).fit(x[:50], y[:50]).rows_ == 50


@pytest.mark.parametrize("form", ["full", "tied", "diag", "spherical"])
def test_assigned_precisions_count_as_in_scikit_learn(form, blobs):
    x, _, queries = blobs
    theirs = mixture.GaussianMixture(2, covariance_type=form, random_state=0).fit(x)
    ours = nabe.GaussianMixture(2, covariance_type=form).fit(x * 3)
    for name in "weights_", "means_", "precisions_cholesky_":
        setattr(ours, name, getattr(theirs, name))
    assert_allclose(ours.score_samples(queries), theirs.score_samples(queries))


@unix_only
def test_what_is_made_from_a_private_file_is_private(penguins_path, tmp_path):
    source = tmp_path / "private.csv"
    source.write_bytes(penguins_path.read_bytes())
    source.chmod(0o600)
    found = nabe.compare(source, target="species", models=["lda"])
    found.fit_best().save(tmp_path / "best.nabe")
    found.report(tmp_path / "report.html")
    nabe.load(tmp_path / "best.nabe").save(tmp_path / "copy.nabe")
    assert [path.stat().st_mode & 0o777 for path in tmp_path.iterdir()] == [0o600] * 4


@unix_only
def test_an_interrupted_save_has_stopped_by_the_time_it_raises(tmp_path):
    script = """
import fcntl
os.chdir(sys.argv[1])
signal.signal(signal.SIGINT, signal.default_int_handler)
old, new = nabe.Index(), nabe.Index()
old.add(np.eye(5)), new.add(np.eye(3))
with open(".nabe-v.nabe.lock", "w") as lock:
    fcntl.flock(lock, fcntl.LOCK_EX)
    threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
    try: old.save("v.nabe")
    except KeyboardInterrupt: print("interrupted")
new.save("v.nabe")
time.sleep(0.2)
print(len(nabe.Index.open("v.nabe")), os.listdir())
"""
    assert python(script, tmp_path) == "interrupted\n3 ['v.nabe']"


@unix_only
def test_a_child_forked_while_other_threads_add_and_index_can_do_both():
    script = """
x, index, done = rng.random((5000, 32), "f4"), nabe.Index(), threading.Event()
index.add(x)
def keep_working():
    while not done.is_set():
        ids = index.add(x + 1)
        index.search(x[:2], 1)
        index.remove(ids)
(thread := threading.Thread(target=keep_working)).start()
statuses = set()
for _ in range(8):
    time.sleep(0.02)
    if not os.fork():
        signal.alarm(60)
        index.add(x[:1] + 5)
        os._exit(int(index.search(x[7:8], 1)[1][0, 0]))
    statuses.add(os.waitstatus_to_exitcode(os.wait()[1]))
done.set()
print(statuses)
"""
    assert python(script) == "{7}"


@linux_only
@pytest.mark.parametrize(
    "work",
    [
        "index = nabe.Index()\nwhile True: index.add(x)",
        "index = nabe.Index()\nwhile True: index.add(x[:200, :8])",
        "model = nabe.NearestNeighbors()\nwhile True: model.partial_fit(x)",
        "nabe.AutoClassifier().fit(x[:9000, :3], np.arange(9000) % 3000)",
        "nabe.NearestNeighbors(scale='quantile').fit(np.tile(x, (20, 1)))",
    ],
)
def test_running_out_of_memory_raises(work):
    script = """
import resource
x = rng.random((10_000, 256), "f4")
nabe.GaussianNB().fit(x, x[:, 0] > 0.5)
used = int(open("/proc/self/status").read().split("VmSize:")[1].split()[0]) << 10
resource.setrlimit(resource.RLIMIT_AS, (used + (400 << 20),) * 2)
try: exec(sys.argv[1])
except MemoryError as error: print(error)
"""
    assert "would need" in python(script, work)
