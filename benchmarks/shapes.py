"""The data that the speed benchmark runs on. Each maker gives training rows and queries."""

import gzip
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.floating]
Split = tuple[Rows, Rows]

FASHION = Path("/usr/share/datasets/fashion-mnist")
"""From Debian's dataset-fashion-mnist."""


def _random() -> np.random.Generator:
    return np.random.default_rng(7)


def _split(rows: Rows, queries: int) -> Split:
    return rows[queries:], rows[:queries]


def labelled_clusters(rows: int, columns: int, apart: float = 1.0) -> tuple[Rows, NDArray[np.intp]]:
    """Fifty round clusters, and the one that each row is from."""
    random = _random()
    homes = random.integers(50, size=rows)
    centres = random.normal(scale=apart, size=(50, columns))
    return random.standard_normal((rows, columns)) + centres[homes], homes


def clusters(rows: int, columns: int, queries: int, dtype: type = np.float64) -> Split:
    return _split(labelled_clusters(rows + queries, columns)[0].astype(dtype), queries)


def one_cloud(rows: int, columns: int, queries: int) -> Split:
    """No clusters, so that no part of the rows can be skipped."""
    return _split(_random().standard_normal((rows + queries, columns), np.float32), queries)


def pixels(part: str) -> Rows:
    with gzip.open(FASHION / f"{part}-images-idx3-ubyte.gz") as file:
        return np.frombuffer(file.read()[16:], np.uint8).reshape(-1, 28 * 28).astype(np.float32)


def images(queries: int) -> Split:
    train, test = pixels("train"), pixels("t10k")[:queries]
    centre, spread = train.mean(axis=0), train.std(axis=0)
    return (train - centre) / spread, (test - centre) / spread


def embeddings(rows: int, queries: int) -> Split:
    vectors = labelled_clusters(rows + queries, 384, apart=0.5)[0].astype(np.float32)
    return _split(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), queries)


def skewed(rows: int, queries: int) -> Split:
    """Log-normal columns whose sizes span two orders of magnitude."""
    return _split(_random().lognormal(size=(rows + queries, 40)) * np.logspace(0, 2, 40), queries)


def flags(rows: int, queries: int) -> Split:
    """Ninety-two columns of mostly zeros, and eight ordinary ones."""
    random = _random()
    ones = random.random((rows + queries, 92)) < 0.1
    return _split(np.hstack([ones, random.standard_normal((rows + queries, 8))]), queries)


def timestamps(rows: int, queries: int) -> Split:
    table = labelled_clusters(rows + queries, 32)[0]
    table[:, 0] = _random().uniform(1.6e9, 1.7e9, rows + queries).round()
    return _split(table, queries)


def duplicates(rows: int, queries: int) -> Split:
    distinct = labelled_clusters(200, 32)[0]
    return _split(distinct[_random().integers(200, size=rows + queries)], queries)
