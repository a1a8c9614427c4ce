"""Time `nabe.dask` on a local cluster beside one process that has the same cores.

    python benchmarks/scale.py

Both start with the rows in memory, and both times cover fitting and predicting.
"""

import os
import time
from collections.abc import Callable
from typing import Any

import dask
import dask.array as da
import numpy as np
from distributed import Client, wait
from race import print_header, print_row

import nabe
import nabe.dask

CORES = len(os.sched_getaffinity(0))
MIXTURE = {"n_components": 8, "max_iter": 20, "tol": 0}
JOBS = {
    "k-NN": (nabe.KNeighborsClassifier(10), 800_000, 128, 100_000),
    "QDA": (nabe.QuadraticDiscriminantAnalysis(), 1_000_000, 300, 1_000_000),
    "Mixtures": (nabe.GaussianMixtureClassifier(**MIXTURE), 4_000_000, 32, 100_000),
}


def best_of_two(work: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    runs = []
    for _ in range(2):
        began, answer = time.perf_counter(), work(*arguments)
        runs.append((time.perf_counter() - began, answer))
    return min(runs, key=lambda run: run[0])


def alone(estimator: Any, x: Any, y: Any, queries: Any) -> Any:
    return estimator.fit(x, y).predict(queries)


def together(estimator: Any, x: Any, y: Any, queries: Any) -> Any:
    return nabe.dask.predict(nabe.dask.fit(estimator, x, y), queries).compute()


def main() -> None:
    print_header("Job", ["One process", f"{CORES} workers", "Overhead", "Same answers"])
    random = da.random.default_rng(7)
    cluster = {"n_workers": CORES, "threads_per_worker": 1, "host": "127.0.0.1"}
    with Client(**cluster, dashboard_address=None):
        for name, (estimator, rows, columns, asked) in JOBS.items():
            part = rows // (4 * CORES)
            y = random.integers(10, size=rows, chunks=part)
            x = random.standard_normal((rows, columns), chunks=(part, -1)) + 0.3 * y[:, None]
            queries = random.standard_normal((asked, columns), chunks=(asked // (4 * CORES), -1))
            spread = dask.persist(x.astype(np.float32), y, (queries + 1.5).astype(np.float32))
            wait(spread)
            one, expected = best_of_two(alone, estimator, *dask.compute(*spread))
            many, found = best_of_two(together, estimator, *spread)
            title = f"{name}: {rows:,} rows of {columns}, {asked:,} queries"
            same = f"{np.mean(found == expected):.1%}"
            print_row(title, f"{one:.1f} s", f"{many:.1f} s", f"{many / one - 1:.0%}", same)


if __name__ == "__main__":
    main()
