"""Time exact search and the Bayes classifiers beside the fastest peers, and check the answers.

    python benchmarks/speed.py [WORKLOAD ...]

A time covers fitting and answering, and is the best of three. Linux only. It prints Markdown.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np
import shapes
from race import Contender, print_header, print_row, race, seconds
from scipy.spatial.distance import cdist

Heat = tuple[dict[str, Contender], Callable[[dict[str, Any]], bool]]
"""The contenders, and a check of nabe's answer given everyone's."""


@dataclass(frozen=True)
class Search:
    data: Callable[[], shapes.Split]
    k: int = 10
    metric: str = "euclidean"
    p: float = 2

    def __call__(self) -> Heat:
        rows, queries = self.data()

        def estimator(module: str) -> Callable[[], Any]:
            kind = import_module(module).NearestNeighbors
            model = kind(n_neighbors=self.k, metric=self.metric, p=self.p)
            return lambda: model.fit(rows).kneighbors(queries)[1]

        def flat_index() -> Callable[[], Any]:
            faiss = import_module("faiss")
            x, q = rows.astype(np.float32), queries.astype(np.float32)
            kinds = {"euclidean": "L2", "manhattan": "L1", "chebyshev": "Linf", "minkowski": "Lp"}
            kind = getattr(faiss, f"METRIC_{kinds.get(self.metric, 'INNER_PRODUCT')}")
            if self.metric == "cosine":
                faiss.normalize_L2(x)
                faiss.normalize_L2(q)
            return lambda: faiss.knn(q, x, self.k, metric=kind, metric_arg=self.p)[1]

        def tree() -> Callable[[], Any]:
            kind = import_module("pykdtree.kdtree").KDTree
            return lambda: kind(rows).query(queries, k=self.k)[1]

        contenders: dict[str, Contender] = {
            "nabe": lambda: estimator("nabe"),
            "intelex": lambda: estimator("sklearnex.neighbors"),
        }
        contenders |= {"pykdtree": tree} if rows.shape[1] <= 8 else {"FAISS": flat_index}
        return contenders, lambda answers: self.is_exact(rows, queries, answers["nabe"])

    def is_exact(self, rows: shapes.Rows, queries: shapes.Rows, found: Any) -> bool:
        """Whether 40 of the queries have the same distances as by brute force in doubles."""
        some = slice(None, None, max(1, len(queries) // 40))
        exponent = {"p": self.p} if self.metric == "minkowski" else {}
        metric = "cityblock" if self.metric == "manhattan" else self.metric
        everything = cdist(queries[some], rows, metric, **exponent)
        theirs = np.sort(everything, axis=1)[:, : self.k]
        return np.allclose(np.take_along_axis(everything, found[some], 1), theirs, 1e-11, 0)


def beside_scikit_learn(make: Callable[[Any], Callable[[], Any]], module: str) -> Heat:
    """`make` gets the module to take its class from. The answers must all but agree."""
    contenders: dict[str, Contender] = {
        "nabe": lambda: make(import_module("nabe")),
        "scikit-learn": lambda: make(import_module(f"sklearn.{module}")),
    }
    return contenders, lambda answers: np.isclose(*answers.values(), atol=1e-3).mean() > 0.98


def one_row() -> Heat:
    x, y = shapes.labelled_clusters(7000, 32)

    def make(module: Any) -> Callable[[], Any]:
        model = module.KNeighborsClassifier()

        def work() -> Any:
            model.fit(x[:2000], y[:2000] % 10)
            return [model.predict(x[row : row + 1])[0] for row in range(2000, 7000)]

        return work

    return beside_scikit_learn(make, "neighbors")


def choose_k() -> Heat:
    x, y = shapes.labelled_clusters(11_000, 32)

    def make(module: Any) -> Callable[[], Any]:
        if module.__name__ == "nabe":
            model = module.KNeighborsClassifier("auto", weights="auto")
        else:
            choices = {"weights": ["uniform", "distance"], "n_neighbors": list(range(1, 51))}
            search = import_module("sklearn.model_selection").GridSearchCV
            model = search(module.KNeighborsClassifier(), choices, cv=10)
        return lambda: model.fit(x[1000:], y[1000:] % 10).predict(x[:1000])

    return beside_scikit_learn(make, "neighbors")


def probabilities(module: str, name: str) -> Heat:
    x, y = shapes.labelled_clusters(2_000_000, 50)
    train, labels, queries = x[:1_000_000], y[:1_000_000] % 10, x[1_000_000:]

    def make(module: Any) -> Callable[[], Any]:
        model = getattr(module, name)()
        return lambda: model.fit(train, labels).predict_proba(queries)[::100]

    return beside_scikit_learn(make, module)


def mixtures() -> Heat:
    x, y = shapes.labelled_clusters(110_000, 32)
    train, labels, queries = x[10_000:], y[10_000:] % 2, x[:10_000]
    settings = {"n_components": 8, "max_iter": 20, "tol": 0, "random_state": 0}

    def make(module: Any) -> Callable[[], Any]:
        if module.__name__ == "nabe":
            model = module.GaussianMixtureClassifier(**settings)
            return lambda: model.fit(train, labels).predict(queries)

        def log_joint(members: Any) -> Any:
            density = module.GaussianMixture(**settings).fit(train[members])
            return np.log(members.mean()) + density.score_samples(queries)

        return lambda: (log_joint(labels == 1) > log_joint(labels == 0)).astype(int)

    return beside_scikit_learn(make, "mixture")


WORKLOADS: dict[str, Callable[[], Heat]] = {
    "images": Search(lambda: shapes.images(4000)),
    "embeddings": Search(lambda: shapes.embeddings(200_000, 4000)),
    "table": Search(lambda: shapes.clusters(200_000, 32, 10_000)),
    "manhattan": Search(lambda: shapes.images(1000), metric="manhattan"),
    "three-columns": Search(lambda: shapes.clusters(1_000_000, 3, 500_000)),
    "one-row": one_row,
    "choose-k": choose_k,
    "8-columns": Search(lambda: shapes.clusters(200_000, 8, 50_000)),
    "16-columns": Search(lambda: shapes.clusters(200_000, 16, 10_000)),
    "table-float32": Search(lambda: shapes.clusters(200_000, 32, 10_000, np.float32)),
    "one-cloud": Search(lambda: shapes.one_cloud(100_000, 128, 5000)),
    "skewed": Search(lambda: shapes.skewed(100_000, 5000)),
    "flags": Search(lambda: shapes.flags(100_000, 5000)),
    "k-100": Search(lambda: shapes.clusters(200_000, 32, 10_000), k=100),
    "cosine": Search(lambda: shapes.embeddings(100_000, 2000), metric="cosine"),
    "chebyshev": Search(lambda: shapes.clusters(100_000, 32, 2000), metric="chebyshev"),
    "minkowski-3": Search(lambda: shapes.clusters(50_000, 32, 500), metric="minkowski", p=3),
    "timestamps": Search(lambda: shapes.timestamps(100_000, 5000)),
    "duplicates": Search(lambda: shapes.duplicates(100_000, 5000)),
    "few-rows": Search(lambda: shapes.clusters(100, 32, 100_000)),
    "few-queries": Search(lambda: shapes.embeddings(200_000, 10)),
    "gaussian-nb": lambda: probabilities("naive_bayes", "GaussianNB"),
    "qda": lambda: probabilities("discriminant_analysis", "QuadraticDiscriminantAnalysis"),
    "gmm": mixtures,
}


def main() -> None:
    print_header("Workload", ["nabe", "Fastest peer", "Times as fast", "nabe's memory"])
    for name in sys.argv[1:] or WORKLOADS:
        contenders, is_right = WORKLOADS[name]()
        runs = race(contenders)
        if not is_right({who: run.answer for who, run in runs.items()}):
            sys.exit(f"{name}: nabe's answers are wrong")
        ours = runs.pop("nabe")
        peer, theirs = min(runs.items(), key=lambda entry: entry[1].seconds)
        ratio, memory = f"{theirs.seconds / ours.seconds:.1f}", f"{ours.megabytes:.0f} MB"
        print_row(f"`{name}`", seconds(ours), f"{peer} {seconds(theirs)}", ratio, memory)


if __name__ == "__main__":
    main()
