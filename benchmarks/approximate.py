"""Recall against queries a second, beside the approximate indexes, on Fashion-MNIST.

    benchmarks/run approximate [PLOT.svg]

Each peer is built once and tried at ever dearer settings. nabe is built once for each recall.
"""

import sys
import time
from collections.abc import Callable, Iterator
from importlib.util import find_spec

import faiss
import matplotlib.pyplot as plt
import numpy as np
from race import print_header, print_row
from shapes import Rows, pixels

import nabe

K, BATCH, SINGLES, TARGET = 10, 10_000, 300, 0.95
Search = Callable[[Rows], np.ndarray]
Settings = Iterator[Search]
"""Builds, and then gives a search for each setting."""


def with_nabe(x: Rows) -> Settings:
    for recall in TARGET, 0.8, 0.9, 0.99:
        index = nabe.Index(recall=recall)
        index.add(x)
        index.search(x[:1], K)
        yield lambda q, index=index: index.search(q, K)[1]


def with_fast_scan(x: Rows) -> Settings:
    index = faiss.index_factory(x.shape[1], f"IVF{len(x) ** 0.5:.0f},PQ{x.shape[1] // 2}x4fs,RFlat")
    lists = faiss.extract_index_ivf(index)
    lists.cp.max_points_per_centroid, index.k_factor = 64, 4
    index.train(x)
    index.add(x)
    for lists.nprobe in 2, 3, 4, 5, 6, 10:
        yield lambda q: index.search(q, K)[1]


def with_usearch(x: Rows) -> Settings:
    from usearch.index import Index

    index = Index(ndim=x.shape[1], metric="l2sq", dtype="f32")
    index.add(np.arange(len(x)), x)
    for index.expansion_search in 10, 12, 14, 16, 24, 48:
        yield lambda q: index.search(q, K).keys.reshape(len(q), K)


def with_scann(x: Rows) -> Settings:
    from scann.scann_ops.py import scann_ops_pybind

    builder = scann_ops_pybind.builder(x, K, "squared_l2").tree(int(len(x) ** 0.5), 4, 16_000)
    index = builder.score_ah(2).reorder(4 * K).build()
    for leaves in 2, 3, 4, 5, 6, 10:

        def search(q: Rows, leaves: int = leaves) -> np.ndarray:
            method = index.search_batched_parallel if len(q) > 1 else index.search_batched
            return method(q, leaves_to_search=leaves)[0]

        yield search


def rate(search: Search, batches: list[Rows]) -> tuple[float, np.ndarray]:
    """Queries a second, and the answer to the first batch."""
    began = time.perf_counter()
    found = [search(batch) for batch in batches]
    return sum(map(len, batches)) / (time.perf_counter() - began), found[0]


def main() -> None:
    x, q = pixels("train"), pixels("t10k")
    truth = nabe.NearestNeighbors(n_neighbors=K).fit(x).kneighbors(q[:BATCH])[1]
    contenders = {"nabe": with_nabe, "FAISS fast-scan": with_fast_scan, "USearch": with_usearch}
    contenders |= {"ScaNN": with_scann} if find_spec("scann") else {}
    figure, panels = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
    print_header("Index", ["Build", "Recall", "Batch, a second", "One at a time, a second"])
    for name, settings in contenders.items():
        began, build, points = time.perf_counter(), None, []
        for search in settings(x):
            build = build or time.perf_counter() - began
            batch, found = rate(search, [q[:BATCH]])
            recall = (found[:, :, None] == truth[:, None]).any(axis=2).mean()
            points.append((recall, batch, rate(search, np.split(q[:SINGLES], SINGLES))[0]))
        points.sort()
        recall, batch, single = next((p for p in points if p[0] >= TARGET), points[-1])
        print_row(name, f"{build:.1f} s", f"{recall:.3f}", f"{batch:,.0f}", f"{single:,.0f}")
        for column, panel in enumerate(panels, 1):
            panel.plot(*np.array(points)[:, [0, column]].T, "o-", label=name)
    for panel, title in zip(panels, [f"{BATCH:,} queries at once", "One at a time"], strict=True):
        panel.set(title=title, xlabel=f"Recall at k = {K}", ylabel="Queries a second", ylim=0)
    panels[0].legend()
    figure.savefig(sys.argv[1] if sys.argv[1:] else "recall.svg", metadata={"Date": None})


if __name__ == "__main__":
    main()
