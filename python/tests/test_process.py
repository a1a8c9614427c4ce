"""Threads, signals, forks and imports."""

import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import nabe

unix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork, or signals to a child")

# Hours of work, so that a test ends only if the work is interrupted.
ENDLESS = """
import nabe, numpy as np, signal, threading
x = np.random.default_rng(0).normal(size=(300_000, 40))
model = nabe.NearestNeighbors(p=2.5).fit(x)
threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
try:
    model.kneighbors(x)
except KeyboardInterrupt:
    print(model.kneighbors(x[:2], 1)[1].ravel())
"""


def python(script):
    line = [sys.executable, "-c", script]
    return subprocess.run(line, check=True, capture_output=True, text=True, timeout=100).stdout


def test_other_threads_run_during_work_and_ctrl_c_stops_it():
    assert python(ENDLESS) == "[0 1]\n"


@unix_only
def test_ctrl_c_stops_the_command():
    line = [sys.executable, "-m", "nabe", "compare", "-"]
    with subprocess.Popen(line, stdin=subprocess.PIPE) as running:
        running.stdin.write(b"1,2\n" * 100_000)  # more than a pipe holds, so it has started
        running.send_signal(signal.SIGINT)
        assert running.wait(timeout=60) == -signal.SIGINT


def test_the_command_starts_without_numpy():
    script = "import sys, nabe.__main__; print({'numpy', 'sklearn'} & set(sys.modules))"
    assert python(script) == "set()\n"


def test_the_command_s_status_and_version(command):
    assert nabe.__version__ in command("--version")
    with pytest.raises(subprocess.CalledProcessError) as refused:
        command("nothing")
    assert refused.value.returncode == 2


def test_pandas_needs_no_pyarrow():
    script = """
import sys; sys.modules["pyarrow"] = None
import nabe, pandas as pd
x = pd.DataFrame({"colour": ["red", "blue", None], "size": [1, None, 3]})
print(nabe.KNeighborsClassifier(1).fit(x, [4, 5, 6]).predict(x))
"""
    assert python(script) == "[4 5 6]\n"


def answers(n_jobs=None):
    x = np.random.default_rng(0).normal(size=(3000, 20))
    model = nabe.KNeighborsRegressor(n_jobs=n_jobs).fit(x, x[:, 0])
    return np.append(model.predict(x), model.predict(x[:1]))


@unix_only
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_gets_threads_of_its_own():
    expected = answers()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(answers).get(100), expected)


def test_threads_change_nothing():
    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(answers, [1, 2, -2, None])
    assert_array_equal(others, [first] * 3)


@pytest.mark.parametrize(
    "name", [n for n in nabe.__all__ if hasattr(getattr(nabe, n), "partial_fit")]
)
def test_batches_from_many_threads_are_all_kept(name, counts):
    x, y, _ = counts
    model = getattr(nabe, name)()

    def add(_):
        pickle.loads(pickle.dumps(model.partial_fit(x, y)))
        return getattr(model, "kneighbors", getattr(model, "predict", None))(x[:5])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(12)))
    assert (model._total if name == "DummyClassifier" else model.inspect()["rows"]) == 12 * len(y)


def test_saving_waits_for_an_update(penguins, penguins_path, tmp_path):
    path = tmp_path / "model.nabe"
    nabe.NaiveBayes().fit(*penguins).save(path)
    header, rows = penguins_path.read_bytes().split(b"\n", 1)
    line = [sys.executable, "-m", "nabe", "update", path, "-"]
    with ThreadPoolExecutor(1) as pool, subprocess.Popen(line, stdin=subprocess.PIPE) as update:
        update.stdin.write(header + b"\n" + rows * 20)  # more than a pipe holds, so it has the lock
        saving = pool.submit(nabe.AODE().fit(*penguins).save, path)
        assert not wait([saving], timeout=0.5).done
    saving.result()
    assert type(nabe.load(path)) is nabe.AODE


def test_a_result_too_large_for_any_machine_is_a_memory_error():
    x = np.arange(2e6)[:, None]
    with pytest.raises(MemoryError, match=r"would need .* TB(.|\n)*fewer rows"):
        nabe.NearestNeighbors().fit(x).kneighbors(x, 10**6)


def test_no_more_threads_start_than_there_are_cores():
    script = """
import nabe, os
nabe.GaussianNB(n_jobs=1).fit([[0], [1]], [0, 1])
before = len(os.listdir("/proc/self/task"))
nabe.GaussianNB(n_jobs=1000).fit([[0], [1]], [0, 1])
print(len(os.listdir("/proc/self/task")) - before)
"""
    if sys.platform != "linux":
        pytest.skip("threads are counted in /proc")
    assert int(python(script)) <= os.cpu_count()
