"""Grow one axis of a table tenfold, and show how the cost of each command grows.

python benchmarks/tenfold.py [AXIS ...] [--scale FACTOR] [--timeout SECONDS]

It runs the `nabe` on the path in 4 GB of address space. Time is processor time, and the cost of
starting up is taken off both figures. It fails if a run fails, or if a ratio is above 15.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from race import print_header, print_row

MOST_GROWTH = 15
ADDRESS_SPACE = 4 << 30
QUERIES = 50_000
# Below these a figure is mostly noise, so it counts as this much.
LEAST_SECONDS, LEAST_MEGABYTES = 0.02, 2.0
# `auto` may choose other members for the larger table, so `predict` is timed on stated models.
PREDICTORS = ["knn:k=5", "naive-bayes", "lda"]


@dataclass(frozen=True)
class Shape:
    rows: int = 4000
    columns: int = 10
    classes: int = 3
    rows_per_value: int = 0
    """Of one more column, a category. 0 for none."""
    missing: float = 0.0
    repeats: int = 1
    """How often each distinct row occurs."""
    rows_per_group: int = 0
    weight_spread: float = 1.0
    """Half of the rows weigh this many times less."""


def _grown(small: Shape, **changes: float) -> tuple[Shape, Shape]:
    return small, replace(small, **changes)  # type: ignore[arg-type]


AXES = {
    "rows": _grown(Shape(rows=3000), rows=30_000),
    "columns": _grown(Shape(rows=2000), columns=100),
    "classes": _grown(Shape(classes=10), classes=100),
    "category-values": _grown(Shape(rows_per_value=40), rows_per_value=4),
    "missing": _grown(Shape(rows=2000, columns=40, missing=0.003), missing=0.03),
    "repeats": _grown(Shape(rows=10_000, repeats=20), repeats=200),
    "groups": _grown(Shape(rows_per_group=200), rows_per_group=20),
    "weights": _grown(Shape(weight_spread=1e3), weight_spread=1e4),
    # Two axes that grow with the rows, as they do in real tables.
    "rows-with-values": _grown(Shape(rows=1000, rows_per_value=4), rows=10_000),
    "grouped-repeats": _grown(
        Shape(rows=2000, repeats=100, rows_per_group=10), rows=20_000, repeats=1000
    ),
}


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float


class RunError(Exception):
    pass


def table(shape: Shape, rows: int, seed: int) -> pd.DataFrame:
    """Overlapping Gaussian classes, whose centres are the same for every seed."""
    centres = np.random.default_rng(0).normal(size=(shape.classes, shape.columns))
    random = np.random.default_rng(seed)
    distinct = max(rows // shape.repeats, shape.classes)
    labels = random.permutation(distinct) % shape.classes
    numbers = random.normal(size=(distinct, shape.columns)) + 0.7 * centres[labels]
    numbers[random.random(numbers.shape) < shape.missing] = np.nan
    frame = pd.DataFrame(numbers.round(3)).add_prefix("x")
    if shape.rows_per_value:
        values = max(shape.rows // shape.rows_per_value, 2)
        frame["shop"] = [f"s{value}" for value in random.integers(values, size=distinct)]
    frame["y"] = [f"c{label}" for label in labels]
    return frame.iloc[random.permutation(rows) % distinct]


def write_training(shape: Shape, path: Path) -> list[str]:
    """Returns the arguments that read the file."""
    frame, arguments = table(shape, shape.rows, seed=1), [str(path), "--target", "y"]
    if shape.rows_per_group:
        frame = frame.assign(g=np.arange(shape.rows) // shape.rows_per_group)
        arguments += ["--group", "g"]
    if shape.weight_spread > 1:
        frame = frame.assign(w=np.where(np.arange(shape.rows) % 2, 1, 1 / shape.weight_spread))
        arguments += ["--weight", "w"]
    frame.to_csv(path, index=False)
    return arguments


def run(arguments: list[str], folder: Path, timeout: float) -> Cost:
    # A child inherits the peak memory of a large parent, so the small `time` measures that.
    peak = folder / "peak"
    limits = ["timeout", str(timeout), "prlimit", "--core=0", f"--as={ADDRESS_SPACE}"]
    command = ["/usr/bin/time", "-o", str(peak), "-f", "%M", *limits, "nabe", *arguments]
    with (folder / "errors").open("w+") as errors:
        child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        errors.seek(0)
        if child.returncode == 124:
            raise RunError(f"over {timeout:g} s")
        if child.returncode:
            raise RunError(f"status {child.returncode}: {errors.readline().strip()}")
    return Cost(usage.ru_utime + usage.ru_stime, int(peak.read_text()) * 1024 / 1e6)


def costs(shape: Shape, scale: float, timeout: float) -> dict[str, Cost | RunError]:
    """Of each job, less the cost of starting up."""
    shape, found = replace(shape, rows=int(shape.rows * scale)), dict[str, Cost | RunError]()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        data = [*write_training(shape, folder / "train.csv"), "--quiet"]
        model, queries = str(folder / "model.nabe"), str(folder / "queries.csv")
        table(shape, int(QUERIES * scale), seed=2).to_csv(queries, index=False)
        # Only the last step of a job is measured.
        jobs = {
            "compare": [["compare", *data]],
            "train": [["train", *data, "-o", model]],
            "audit": [["audit", *data]],
        }
        for spec in PREDICTORS:
            steps = [["train", *data, "--model", spec, "-o", model], ["predict", model, queries]]
            jobs[f"predict {spec.partition(':')[0]}"] = steps
        start = run(["--version"], folder, timeout)
        for job, steps in jobs.items():
            try:
                *_, cost = (run(step, folder, timeout) for step in steps)
                found[job] = Cost(
                    max(cost.seconds - start.seconds, LEAST_SECONDS),
                    max(cost.megabytes - start.megabytes, LEAST_MEGABYTES),
                )
            except RunError as error:
                found[job] = error
    return found


def print_growth(axis: str, job: str, small: Cost | RunError, large: Cost | RunError) -> bool:
    """Returns whether the growth is acceptable."""
    if isinstance(small, RunError) or isinstance(large, RunError):
        error = small if isinstance(small, RunError) else large
        print_row(f"`{axis}`", f"`{job}`", "", "", "", "", f"FAILED, {error}")
        return False
    time, memory = large.seconds / small.seconds, large.megabytes / small.megabytes
    steep = max(time, memory) > MOST_GROWTH
    figures = f"{large.seconds:.2f} s", f"{time:.1f}", f"{large.megabytes:.0f} MB", f"{memory:.1f}"
    print_row(f"`{axis}`", f"`{job}`", *figures, "TOO STEEP" if steep else "")
    return not steep


def main() -> None:
    parser = argparse.ArgumentParser(description="Grow one axis of a table tenfold.")
    parser.add_argument("axes", nargs="*", metavar="AXIS", help=f"of {', '.join(AXES)}")
    parser.add_argument("--scale", type=float, default=1, help="multiplies all the row counts")
    parser.add_argument("--timeout", type=float, default=90, help="seconds for each run")
    options = parser.parse_args()
    if unknown := set(options.axes) - set(AXES):
        parser.error(f"no axis is named {', '.join(sorted(unknown))}")

    print_header("Axis", ["Job", "Time, grown", "Ratio", "Memory, grown", "Ratio", ""])
    passed = []
    for axis in options.axes or AXES:
        small, large = (costs(shape, options.scale, options.timeout) for shape in AXES[axis])
        passed += [print_growth(axis, job, small[job], large[job]) for job in small]
    if not all(passed):
        sys.exit(f"{passed.count(False)} of {len(passed)} jobs failed or grew too steeply")


if __name__ == "__main__":
    main()
