import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def penguins_path():
    return Path(__file__).parents[2] / "examples" / "penguins.csv"


@pytest.fixture
def penguins(penguins_path):
    frame = pd.read_csv(penguins_path)
    return frame.drop(columns="species"), frame["species"]


@pytest.fixture
def blobs():
    """Training rows of three overlapping classes, their labels, and queries."""
    rng = np.random.default_rng(7)
    labels = rng.choice(3, 360, p=[0.5, 0.3, 0.2])
    rows = (rng.normal(size=(360, 5)) + rng.normal(size=(3, 5))[labels]) @ rng.normal(size=(5, 5))
    return rows[:300], labels[:300], rows[300:]


@pytest.fixture
def counts():
    rng = np.random.default_rng(8)
    labels = rng.choice(3, 360, p=[0.5, 0.3, 0.2])
    rows = rng.poisson(rng.uniform(0.2, 2, (3, 6))[labels]).clip(max=4)
    return rows[:300], labels[:300], rows[300:]


@pytest.fixture
def command():
    def run(*arguments):
        line = [sys.executable, "-m", "nabe", *map(str, arguments)]
        return subprocess.run(line, check=True, capture_output=True, encoding="utf-8").stdout

    return run


@pytest.fixture
def recent_discriminants():
    """Older scikit-learn divides a scatter by its degrees of freedom, and has no QDA solver."""
    pytest.importorskip("sklearn", minversion="1.9")
