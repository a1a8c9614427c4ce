"""The neighbour classes beyond k-NN: time beside scikit-learn, and memory at ten times the rows.

python benchmarks/family.py [speed | memory] [WORKLOAD ...]
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

import numpy as np
from race import Contender, print_header, print_row, race, seconds


@dataclass(frozen=True)
class Workload:
    path: str
    rows: int
    columns: int
    use: Callable[[Any, Any, Any], Any]
    settings: dict[str, Any] = field(default_factory=dict)
    prepare: Callable[[Any], Any] = np.asarray

    def contender(self, package: str, rows: int) -> Contender:
        def set_up() -> Callable[[], Any]:
            rng = np.random.default_rng(0)
            cluster = rng.integers(0, 50, rows)
            x = rng.normal(size=(50, self.columns))[cluster] + rng.normal(size=(rows, self.columns))
            x, (module, name) = self.prepare(x), self.path.split(".")
            model = getattr(import_module(f"{package}.{module}"), name)(**self.settings)
            return lambda: np.shape(self.use(model, x, cluster % 10))

        return set_up


def with_gaps(x: Any) -> Any:
    return np.where(np.random.default_rng(1).random(x.shape) < 0.05, np.nan, x)


def transform(model: Any, x: Any, y: Any) -> Any:
    return model.fit_transform(x, y)


def calling(method: str) -> Callable[[Any, Any, Any], Any]:
    """Fits on five sixths of the rows, and asks about the rest."""
    return lambda model, x, y: getattr(model.fit(x[len(x) // 6 :], y[len(x) // 6 :]), method)(
        x[: len(x) // 6]
    )


def search(metric: str, rows: int, columns: int, prepare: Callable[[Any], Any]) -> Workload:
    settings = {"metric": metric, "n_jobs": -1}
    return Workload(
        "neighbors.NearestNeighbors", rows, columns, calling("kneighbors"), settings, prepare
    )


WORKLOADS = {
    "impute": Workload("impute.KNNImputer", 10_000, 20, transform, prepare=with_gaps),
    "outliers": Workload(
        "neighbors.LocalOutlierFactor", 20_000, 32, lambda m, x, _: m.fit_predict(x)
    ),
    "graph": Workload(
        "neighbors.KNeighborsTransformer", 20_000, 32, transform, {"n_neighbors": 15}
    ),
    "density": Workload("neighbors.KernelDensity", 12_000, 6, calling("score_samples")),
    "radius": Workload(
        "neighbors.RadiusNeighborsClassifier",
        24_000,
        32,
        calling("predict"),
        {"radius": 6.5, "outlier_label": 0},
    ),
    "haversine": search("haversine", 120_000, 2, lambda x: x / 5),
    "hamming": search("hamming", 12_000, 256, lambda x: x > 1),
    "jaccard": search("jaccard", 12_000, 256, lambda x: x > 1),
    "centroid": Workload("neighbors.NearestCentroid", 120_000, 32, calling("predict")),
    "components": Workload(
        "neighbors.NeighborhoodComponentsAnalysis",
        3000,
        20,
        transform,
        {"n_components": 2, "max_iter": 3},
    ),
    "mixture": Workload(
        "mixture.GaussianMixture",
        30_000,
        16,
        calling("predict"),
        {"n_components": 10, "max_iter": 10, "tol": 0, "random_state": 0},
    ),
}


def speed(names: list[str]) -> None:
    print_header("Work", ["Rows", "nabe", "scikit-learn", "Ratio"])
    for name in names:
        work = WORKLOADS[name]
        ours, theirs = race(
            {who: work.contender(who, work.rows) for who in ("nabe", "sklearn")}, 1
        ).values()
        print_row(
            name,
            f"{work.rows:,}",
            seconds(ours),
            seconds(theirs),
            f"{theirs.seconds / ours.seconds:.1f}",
        )


def memory(names: list[str]) -> None:
    print_header("Work", ["Rows", "Memory", "At ten times the rows", "Time there"])
    for name in names:
        work = WORKLOADS[name]
        small, large = race(
            {str(n): work.contender("nabe", n * work.rows) for n in (1, 10)}, 1
        ).values()
        print_row(
            name,
            f"{work.rows:,}",
            *(f"{run.megabytes:.0f} MB" for run in (small, large)),
            seconds(large),
        )


if __name__ == "__main__":
    chosen = [name for name in sys.argv[1:] if name in WORKLOADS] or list(WORKLOADS)
    for part in [part for part in (speed, memory) if part.__name__ in sys.argv] or (speed, memory):
        part(chosen)
