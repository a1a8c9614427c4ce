"""The memory, file size and first answer of a large index, updating a model, and a mail filter.

benchmarks/run opening [ROWS]
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from race import print_header, print_row, race
from text import command, one_message, synthetic, with_nabe

import nabe

WIDTH, BATCH = 384, 20_000


def vectors(rows: int, seed: int) -> np.ndarray:
    """Near a subspace of 16 dimensions."""
    basis = np.random.default_rng(0).standard_normal((16, WIDTH), np.float32)
    random = np.random.default_rng(seed)
    noise = random.random((rows, WIDTH), np.float32)
    return random.standard_normal((rows, 16), np.float32) @ basis + noise


def build(rows: int, path: Path) -> tuple[float, float]:
    """Gives the time of adding one row to a thousand, and to all."""
    index, singles, waits = nabe.Index(recall=0.95), np.split(vectors(1000, 1), 1000), []
    for size in 1000, rows:
        while len(index) < size:
            index.add(vectors(min(BATCH, size - len(index)), len(index) + 2))
        index.save(path)
        began = time.perf_counter()
        for single in singles:
            index.add(single)
        waits.append((time.perf_counter() - began) / len(singles))
    return waits[0], waits[1]


def read(path: Path) -> None:
    buffer = bytearray(1 << 24)
    with path.open("rb", buffering=0) as file:
        while file.readinto(buffer):
            pass


def first_answer(path: Path) -> Callable[[], object]:
    query, opener = vectors(1, 0), nabe.Index.open
    return lambda: opener(path).search(query, 10)[1]


def update_cost(rows: int, recall: float, folder: Path) -> tuple[float, float]:
    """The median seconds and the peak megabytes of `nabe update` with five rows."""
    model, more = folder / "knn.nabe", folder / "more.npy"

    def train() -> None:
        labels = np.where(np.arange(rows) % 2, "a", "b")
        fitted = nabe.KNeighborsClassifier(10, recall=recall, scale="standard")
        fitted.fit(vectors(rows, 1), labels).save(model)

    race({"train": lambda: train}, rounds=1)
    waits, peaks = [], []
    for seed in range(2, 13):
        np.save(more, vectors(5, seed))
        began = time.perf_counter()
        peaks.append(command("update", model, more, "--label", "a"))
        waits.append(time.perf_counter() - began)
    return statistics.median(waits), max(peaks)


def updates(most: int, folder: Path) -> None:
    print_header("Rows", ["Exact", "Recall of 0.95"])
    for rows in most // 100, most // 10, most:
        costs = [update_cost(rows, recall, folder) for recall in (1.0, 0.95)]
        print_row(f"{rows:,}", *(f"{wait * 1000:.0f} ms, {peak:.0f} MB" for wait, peak in costs))


def message_time(corpus: str, folder: Path) -> float:
    (folder / "corpus.tsv").write_text(corpus)
    with_nabe(folder / "corpus.tsv", folder / "m")()
    return statistics.median(one_message(folder / "m") for _ in range(51))


def main() -> None:
    rows = int(sys.argv[1]) if sys.argv[1:] else 1_000_000
    size = 4 * rows * WIDTH
    print_header("Measure", ["Ratio"])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "vectors.nabe")
        built = race({"build": lambda: lambda: build(rows, path)}, rounds=1)["build"]
        print_row(
            "Peak memory of building, over the rows' size", f"{built.megabytes * 1e6 / size:.2f}"
        )
        print_row("The file's size, over the rows'", f"{path.stat().st_size / size:.2f}")
        print_row(
            "Adding a row to all, over adding to 1,000", f"{built.answer[1] / built.answer[0]:.2f}"
        )
        jobs = {"open": lambda: first_answer(path), "read": lambda: lambda: read(path)}
        opening, reading = (run.seconds for run in race(jobs).values())
        print_row("Opening and one answer, over reading the file", f"{opening / reading:.3f}")
        path.unlink()
        corpus = synthetic()
        large, tiny = (
            message_time(c, Path(folder)) for c in (corpus, "\n".join(corpus.split("\n")[:40]))
        )
        print_row("One message with a large filter, over a tiny one", f"{large / tiny:.2f}")
        print()
        updates(rows, Path(folder))


if __name__ == "__main__":
    main()
