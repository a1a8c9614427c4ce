"""Time reading a numeric CSV file beside Polars, at one size and at ten times that.

    python benchmarks/reading.py

nabe reads the file whole and checks its columns, as `compare` does before it scores anything.
"""

import tempfile
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from race import print_header, print_row, race, seconds

from nabe import _core

COLUMNS = 40
BLOCK_ROWS = 50_000


def write(path: Path, blocks: int) -> None:
    block = np.random.default_rng(7).normal(scale=30, size=(BLOCK_ROWS, COLUMNS))
    lines = (
        ",".join(f"{value:.6f}" for value in row) + f",{at % 3}\n" for at, row in enumerate(block)
    )
    text = "".join(lines)
    with path.open("w") as file:
        file.write(",".join(f"x{at}" for at in range(COLUMNS)) + ",y\n")
        file.writelines([text] * blocks)


def with_nabe(path: Path) -> Callable[[], Any]:
    dataset = _core.Dataset
    return lambda: dataset(path, '{"types": {}}', "compare", None) is None


def with_polars(path: Path) -> Callable[[], Any]:
    polars = import_module("polars")
    return lambda: polars.read_csv(path).height


def main() -> None:
    print_header("File", ["Table", "nabe", "Polars", "nabe's time over Polars'", "nabe's memory"])
    for blocks in 10, 100:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "numbers.csv")
            write(path, blocks)
            readers = {"nabe": partial(with_nabe, path), "Polars": partial(with_polars, path)}
            ours, theirs = race(dict(readers)).values()
            sizes = path.stat().st_size, 8 * blocks * BLOCK_ROWS * (COLUMNS + 1)
            times = seconds(ours), seconds(theirs), f"{ours.seconds / theirs.seconds:.2f}"
            print_row(
                *(f"{size / 1e6:.0f} MB" for size in sizes), *times, f"{ours.megabytes:.0f} MB"
            )


if __name__ == "__main__":
    main()
