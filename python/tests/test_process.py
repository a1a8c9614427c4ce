"""Threads, signals, forks and imports."""

import multiprocessing
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import nabe

# Hours of work, so that a test ends only if the work is interrupted.
ENDLESS = """
import nabe, numpy as np, os, signal, threading
x = np.random.default_rng(0).normal(size=(300_000, 40))
model = nabe.NearestNeighbors(p=2.5).fit(x)
threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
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


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_gets_threads_of_its_own():
    expected = answers()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(answers).get(100), expected)


def test_threads_change_nothing():
    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(answers, [1, 2, -2, None])
    assert_array_equal(others, [first] * 3)
