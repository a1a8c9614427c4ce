"""An `Index` as a service uses it: single queries on one thread, under filters, and beside writes.

    benchmarks/run serving [WORKLOAD ...]

Each peer has the cheapest setting at which it finds 95% of the ten true neighbours, and a filter
that was made beforehand. nabe is told only the recall. Times are the best of five passes, in which
the contenders take turns.
"""

import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator

import faiss
import numpy as np
import rabitqlib
from race import print_header, print_row
from shapes import Rows, Split, pixels

import nabe

K, QUERIES, TARGET = 10, 1000, 0.95
Search = Callable[[Rows], np.ndarray]
EFFORTS = np.unique(np.geomspace(1, 4000, 70).astype(int)).tolist()


def images() -> Split:
    return pixels("train"), pixels("t10k")[:QUERIES]


def thumbnails() -> Split:
    """Each image at 14 by 14, from each of the four ways to take every other pixel."""

    def small(part: str) -> Rows:
        blocks = pixels(part).reshape(-1, 14, 2, 14, 2)
        return blocks.transpose(2, 4, 0, 1, 3).reshape(-1, 196)

    return small("train"), small("t10k")[:QUERIES]


def words() -> Split:
    """BERT's word vectors, at unit length."""
    from huggingface_hub import hf_hub_download
    from safetensors import safe_open

    path = hf_hub_download("google-bert/bert-base-multilingual-cased", "model.safetensors")
    with safe_open(path, "numpy") as file:
        table = file.get_tensor("bert.embeddings.word_embeddings.weight")
    rows = np.random.default_rng(0).permutation(table)[: 50_000 + QUERIES].astype(np.float32)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    return rows[QUERIES:], rows[:QUERIES]


WORKLOADS = {"images": images, "thumbnails": thumbnails, "words": words}


def timed(work: Callable[[], object]) -> tuple[object, float]:
    began = time.process_time()
    return work(), time.process_time() - began


def ours(x: Rows, buckets: np.ndarray) -> nabe.Index:
    index = nabe.Index(recall=TARGET, n_jobs=1)
    index.add(x, fields={"bucket": buckets})
    # Saving builds the graph, and a service starts from a saved index.
    with tempfile.TemporaryDirectory() as folder:
        index.save(f"{folder}/index.nabe")
        return nabe.Index.open(f"{folder}/index.nabe", n_jobs=1)


def symphony(x: Rows) -> object:
    index = rabitqlib.SymqgIndex(x.shape[1], seed=0)
    index.add(x, num_threads=1)
    return index


def from_faiss(x: Rows, kind: str) -> faiss.Index:
    index = faiss.index_factory(x.shape[1], kind)
    index.train(x[:: max(1, int(len(x) ** 0.5) // 40)])
    index.add(x)
    return index


def settings(name: str, index: object, allowed: np.ndarray) -> Iterator[Search]:
    """A peer's searches, the cheapest first."""
    bits = np.packbits(allowed, bitorder="little")
    only = {} if allowed.all() else {"sel": faiss.IDSelectorBitmap(bits)}
    for effort in EFFORTS:
        if name == "SymphonyQG":
            if effort >= K and not only:
                yield lambda q, effort=effort: index.search(q, K, effort)[0]
            continue
        if name == "HNSW":
            given = faiss.SearchParametersHNSW(efSearch=effort, **only)
        else:
            given = faiss.SearchParametersIVF(nprobe=effort, **only)
        # The selector does not keep its bits alive.
        yield lambda q, given=given, _=bits: index.search(q, K, params=given)[1]


def singly(search: Search, q: Rows) -> np.ndarray:
    return np.vstack([search(row[None]) for row in q])


def recall(found: np.ndarray, truth: np.ndarray) -> float:
    return (found[:, :, None] == truth[: len(found), None]).any(axis=1).mean()


def filters(name: str, x: Rows, q: Rows, buckets: np.ndarray) -> None:
    built = {
        "nabe": timed(lambda: ours(x, buckets)),
        "SymphonyQG": timed(lambda: symphony(x)),
        "HNSW": timed(lambda: from_faiss(x, "HNSW16")),
        "IVF": timed(lambda: from_faiss(x, f"IVF{len(x) ** 0.5:.0f},Flat")),
    }
    index, building = built.pop("nabe")
    for kept in 100, 50, 10, 1:
        rows = np.flatnonzero(buckets < kept)
        truth = rows[faiss.knn(q, x[rows], K)[1]]
        where = {"bucket": {"$lt": kept}} if kept < 100 else None
        searches = {"nabe": lambda row, where=where: index.search(row, K, where=where)[1]}
        for peer, (other, _) in built.items():
            for search in settings(peer, other, buckets < kept):
                near = recall(singly(search, q[:50]), truth) > TARGET - 0.06
                if near and recall(singly(search, q), truth) >= TARGET:
                    searches[peer] = search
                    break
        seconds = dict.fromkeys(searches, np.inf)
        for who in [*searches] * 5:
            # A peer that is far behind is not timed again.
            if seconds[who] == np.inf or seconds[who] < 2 * sorted(seconds.values())[1]:
                took = timed(lambda search=searches[who]: singly(search, q))[1]
                seconds[who] = min(seconds[who], took)
        own, best = seconds.pop("nabe"), min(seconds, key=seconds.get)
        found = recall(singly(searches["nabe"], q), truth)
        build = f"{built['SymphonyQG'][1] / building:.1f}" if kept == 100 else ""
        ratio, each = f"{seconds[best] / own:.1f}", f"{own / len(q) * 1e6:.0f} µs"
        print_row(name, f"{kept}%", each, f"{found:.3f}", best, ratio, build)


def latencies(x: Rows, q: Rows, rate: int, seconds: float = 8) -> tuple[np.ndarray, float]:
    """Each search's time while another thread replaces vectors, and the rate that it reached."""
    index, stop, written = nabe.Index(recall=TARGET, n_jobs=1), threading.Event(), 0
    half, batch = len(x) // 2, 10
    index.add(x[:half])

    def write() -> None:
        nonlocal written
        while rate and not stop.wait(max(0, began + written / rate - time.perf_counter())):
            rows = (written + np.arange(batch)) % half
            index.upsert(x[rows + half * (1 - written // half % 2)], rows)
            written += batch

    began, waits = time.perf_counter(), []
    (writer := threading.Thread(target=write)).start()
    while (start := time.perf_counter()) < began + seconds:
        index.search(q[len(waits) % len(q)][None], K)
        waits.append(time.perf_counter() - start)
    stop.set()
    writer.join()
    return np.array(waits), written / seconds


def main(*names: str) -> None:
    faiss.omp_set_num_threads(1)
    columns = ["Kept", "nabe", "Recall", "Fastest peer", "Times as fast", "Building"]
    print_header("Vectors", columns)
    for name in names or WORKLOADS:
        x, q = WORKLOADS[name]()
        filters(name, x, q, np.random.default_rng(0).integers(100, size=len(x)))
    print()
    print_header("Vectors replaced a second", ["Median", "99%", "99.9%", "Slowest"])
    for rate in 0, 200, 5000:
        waits, reached = latencies(*images(), rate)
        quantiles = np.quantile(waits, [0.5, 0.99, 0.999, 1])
        print_row(f"{reached:,.0f}", *(f"{wait * 1e6:,.0f} µs" for wait in quantiles))


if __name__ == "__main__":
    main(*sys.argv[1:])
