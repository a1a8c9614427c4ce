"""Show how exact search scales with rows and with cores.

python benchmarks/growth.py
"""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

import shapes
from race import print_header, print_row, race, seconds

import nabe

CORES = len(os.sched_getaffinity(0))
SHAPES: dict[str, tuple[int, Callable[[int], shapes.Split]]] = {
    "embeddings": (50_000, lambda rows: shapes.embeddings(rows, 4000)),
    "table": (200_000, lambda rows: shapes.clusters(rows, 32, 10_000)),
    "three-columns": (500_000, lambda rows: shapes.clusters(rows, 3, 500_000)),
}


def search(data: shapes.Split, threads: int) -> Callable[[], Any]:
    model = nabe.NearestNeighbors(n_neighbors=10, n_jobs=threads)
    return lambda: len(model.fit(data[0]).kneighbors(data[1])[1])


def main() -> None:
    print_header("Shape", ["Rows", "Their size", "Time", "Memory", f"{CORES} cores over 1"])
    for name, (fewest, make) in SHAPES.items():
        for rows in fewest, 10 * fewest:
            data = make(rows)
            runs = race({"one": partial(search, data, 1), "all": partial(search, data, CORES)})
            size, memory = f"{data[0].nbytes / 1e6:.0f} MB", f"{runs['all'].megabytes:.0f} MB"
            gain = f"{runs['one'].seconds / runs['all'].seconds:.2f}"
            print_row(f"`{name}`", f"{rows:,}", size, seconds(runs["all"]), memory, gain)


if __name__ == "__main__":
    main()
