"""Fit and predict on Dask arrays and frames, with training rows that stay on the workers.

Bayes models fit each partition and merge their sums. Nearest neighbours keep each partition as a
shard: queries travel to the shards, and their candidates merge with the rules for ties intact.
"""

import copy
import json
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils.validation import check_is_fitted

try:
    import dask
    import dask.array as da
    from dask import delayed
    from dask.sizeof import sizeof
except ImportError as error:
    raise ImportError("nabe.dask needs Dask: pip install 'nabe[dask]'") from error

from . import _core, _partitions
from ._base import Predictor
from ._bayes import Bayes
from ._densities import GaussianMixtureClassifier, KNNDensityClassifier
from ._knn import KNeighborsClassifier, KNeighborsRegressor
from ._neighbors import NearestNeighbors
from ._partitions import Part, merge_all, threads
from ._table import Array

__all__ = ["ShardedNeighbors", "fit", "kneighbors", "predict", "predict_proba"]


@dataclass(frozen=True)
class _Shard:
    """A partition's model. Its size tells the scheduler to bring the queries to it."""

    model: _core.Model
    size: int
    start: int = 0
    """The position of its partition's first row among all the rows."""

    def __sizeof__(self) -> int:
        return self.size


@dataclass(frozen=True)
class _Lists:
    """Each query's nearest rows in some shards, up to `k` of them."""

    distances: Array
    rows: Array
    k: int

    def merged(self, later: "_Lists", n_jobs: int | None) -> "_Lists":
        distances = np.hstack([self.distances, later.distances])
        order = np.argsort(distances, axis=1, kind="stable")[:, : self.k]
        rows = np.take_along_axis(np.hstack([self.rows, later.rows]), order, 1)
        return _Lists(np.take_along_axis(distances, order, 1), rows, self.k)


class ShardedNeighbors:
    """A fitted k-NN model whose rows are on the workers for as long as this object lives."""

    def __init__(self, reader: Any, summary: Any, shards: Sequence[Any]) -> None:
        self._reader, self._summary, self._shards = reader, summary, shards
        vars(self).update({key: v for key, v in vars(reader).items() if key.endswith("_")})

    @property
    def recall_(self) -> float:
        """The lowest recall that any shard's held-out rows measured."""
        return min(dask.compute(*map(delayed(_recall), self._shards)))

    def predict(self, X: Any) -> Any:
        """Return a lazy array of each row's class or value."""
        return predict(self, X)

    def predict_proba(self, X: Any) -> Any:
        """Return a lazy array of each row's probabilities."""
        return predict_proba(self, X)

    def kneighbors(self, X: Any, n_neighbors: int | None = None) -> tuple[Any, Any]:
        """Return lazy arrays of the distances and positions of each row's nearest training rows."""
        return kneighbors(self, X, n_neighbors)

    def _nearest(self, rows: Any, k: int) -> Any:
        queries = delayed(_read)(self._reader, rows)
        return merge_all([delayed(_list)(shard, queries, k) for shard in self._shards])

    def _answer(self, rows: Any, method: str) -> Any:
        queries = delayed(_read)(self._reader, rows)
        candidates = merge_all([delayed(_search)(shard, queries) for shard in self._shards])
        return delayed(_vote)(self._reader, self._summary, candidates, method)


def fit(estimator: Any, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
    """Fit a copy of a nabe estimator on partitioned data.

    `y` and `sample_weight` are partitioned like `X`, or name columns of it. A Bayes classifier
    comes back as an ordinary fitted estimator, and k-NN or `NearestNeighbors` as
    `ShardedNeighbors`. Whatever is tuned or binned, and what columns of strings hold, is fixed on
    a sample of every partition.
    """
    is_knn = isinstance(estimator, KNeighborsClassifier | KNeighborsRegressor | NearestNeighbors)
    if not (is_knn or isinstance(estimator, Bayes)) or isinstance(estimator, KNNDensityClassifier):
        raise TypeError(
            f"{type(estimator).__name__} cannot be fitted in partitions; NearestNeighbors, nabe's "
            "KNeighbors estimators and its Bayes classifiers, apart from KNNDensityClassifier, can"
        )
    if is_knn and "auto" in (estimator.n_neighbors, getattr(estimator, "weights", None)):
        raise ValueError("state n_neighbors and weights: the best for a sample are not for all")
    estimator = clone(estimator)
    if y is None and isinstance(estimator, Predictor):
        raise ValueError(f"{type(estimator).__name__} needs y")
    parts, targets, lengths = _partitions.labelled(X, y, sample_weight)
    classes = _partitions.classes(targets) if is_classifier(estimator) else None
    is_tuned = not (is_knn or estimator._streams())
    sample = _partitions.sample(parts, thorough=is_tuned or _partitions.has_strings(X))
    (template,) = dask.persist(delayed(_fit_sample)(estimator, sample, classes))
    return _fit_shards(template, parts, lengths) if is_knn else _fit_sums(template.compute(), parts)


def _fit_sample(estimator: Predictor, sample: Part | None, classes: Array | None) -> Predictor:
    """The template: it fixes what the columns mean, and anything that is tuned."""
    if sample is None:
        raise ValueError("there are no rows to learn from")
    template = clone(estimator).set_params(n_jobs=threads(estimator.n_jobs))
    template._learn(*sample, first=True, classes=classes).set_params(n_jobs=estimator.n_jobs)
    template._require_compiled("partitions cannot be merged with")
    return template


def _fit_part(template: Predictor, part: Part | None) -> _core.Model | None:
    return None if part is None else template._of_shard(*part, threads(template.n_jobs))


def _fit_sums(estimator: Any, parts: list[Any]) -> Any:
    """Fit each partition and merge the sums. For a mixture, each pass is a round of EM."""
    is_mixture, before = isinstance(estimator, GaussianMixtureClassifier), -np.inf
    for _ in range(estimator.max_iter if is_mixture else 1):
        template = delayed(copy.copy(estimator))
        model = merge_all([delayed(_fit_part)(template, part) for part in parts]).compute()
        estimator._adopt(model, json.loads(model.header()))
        if is_mixture:
            learned = estimator.inspect()
            mean = learned.get("log_likelihood", 0) / learned["rows"]
            if mean - before < estimator.tol:
                break
            before = mean
    return estimator


def _fit_shards(template: Any, parts: list[Any], lengths: list[Any]) -> ShardedNeighbors:
    shards = [delayed(_shard)(template, part) for part in parts]
    summary = merge_all([delayed(_summary)(shard) for shard in shards])
    starts = delayed(np.cumsum)([0, *lengths])
    aligned = (delayed(_align)(summary, shard, starts[at]) for at, shard in enumerate(shards))
    summary, *shards = dask.persist(summary, *aligned)
    return ShardedNeighbors(
        delayed(_reader)(template, *map(delayed(_rows), shards)).compute(), summary, shards
    )


def _shard(template: Predictor, part: Part | None) -> _Shard | None:
    model = _fit_part(template, part)
    return model and _Shard(model, sizeof(part))


def _summary(shard: _Shard | None) -> _core.ShardSummary | None:
    return None if shard is None else _core.ShardSummary.of(shard.model, threads())


def _align(summary: _core.ShardSummary, shard: _Shard | None, start: int) -> _Shard | None:
    return shard and _Shard(summary.align(shard.model, threads()), shard.size, int(start))


def _rows(shard: _Shard | None) -> int:
    return 0 if shard is None else len(shard.model.kept_rows())


def _recall(shard: _Shard | None) -> float:
    return 1.0 if shard is None else shard.model.recall(threads())


def _reader(template: Any, *rows: int) -> Predictor:
    """The template without its rows, which still checks queries and names the classes."""
    reader = copy.copy(template)
    del reader._model
    vars(reader)["n_samples_fit_"] = sum(rows)
    return reader


def _read(reader: Predictor, rows: Any) -> Any:
    return reader._queries(rows) if rows.shape[0] else None


def _search(shard: _Shard | None, queries: Any) -> _core.Candidates | None:
    if shard is None or queries is None:
        return None
    return _core.Candidates.of(shard.model, queries, threads())


def _list(shard: _Shard | None, queries: Any, k: int) -> _Lists | None:
    if shard is None or queries is None:
        return None
    count = min(k, _rows(shard))
    distances, rows, _ = shard.model.neighbors(queries, count, 0, threads())
    return _Lists(distances.reshape(-1, count), rows.reshape(-1, count) + shard.start, k)


def _lists_of(model: Any, rows: Any, k: int) -> _Lists | None:
    if not rows.shape[0]:
        return None
    distances, found = _on_this_worker(model).kneighbors(rows, k)
    return _Lists(distances, found, k)


def _column(lists: _Lists | None, name: str, none: Array) -> Array:
    return none if lists is None else getattr(lists, name)


def _on_this_worker(model: Any) -> Any:
    model = copy.copy(model)
    model.n_jobs = threads(getattr(model, "n_jobs", None))
    return model


def _vote(reader: Any, summary: _core.ShardSummary, found: Any, method: str) -> Array:
    if found is None:
        return _empty_result(reader, method)
    answers, outputs = summary.vote(found)
    if method == "predict_proba":
        return outputs
    return reader.classes_[answers] if is_classifier(reader) else answers


def _empty_result(model: Any, method: str) -> Array:
    classes = getattr(model, "classes_", np.empty(0))
    return np.empty((0, len(classes))) if method == "predict_proba" else classes[:0]


def _predict_block(model: Any, rows: Any, method: str) -> Array:
    if not rows.shape[0]:
        return _empty_result(model, method)
    return getattr(_on_this_worker(model), method)(rows)


def _blocks(X: Any) -> tuple[list[Any], tuple[float, ...]]:
    blocks, lengths = _partitions.rows(X)
    if _partitions.unordered_shuffles(blocks):
        raise ValueError(
            "X comes from a shuffle or a merge, whose rows are in another order each time it is "
            "computed, so the answers could not be matched to them; use X = X.persist() first"
        )
    return blocks, lengths


def _joined(answers: list[Any], lengths: tuple[float, ...], none: Array) -> Any:
    pairs = zip(answers, lengths, strict=True)
    return da.concatenate([da.from_delayed(a, (n, *none.shape[1:]), meta=none) for a, n in pairs])


def _lazily(model: Any, X: Any, method: str) -> Any:
    blocks, lengths = _blocks(X)
    if isinstance(model, ShardedNeighbors):
        if not isinstance(model._reader, Predictor):
            raise ValueError("NearestNeighbors has no target to predict; use kneighbors")
        answers = [model._answer(block, method) for block in blocks]
    else:
        check_is_fitted(model)
        targets_shape = getattr(model, "_shape", ())
        if targets_shape or isinstance(getattr(model, "classes_", None), list):
            raise ValueError("nabe.dask predicts one target at a time")
        shared = delayed(model)
        answers = [delayed(_predict_block)(shared, block, method) for block in blocks]
    return _joined(answers, lengths, _empty_result(model, method))


def predict(model: Any, X: Any) -> Any:
    """Return a lazy array of predictions, from `fit`'s result or any fitted estimator."""
    return _lazily(model, X, "predict")


def predict_proba(model: Any, X: Any) -> Any:
    """Return a lazy array of each row's probability for each of `model.classes_`."""
    if not hasattr(model, "classes_"):
        raise ValueError("only a fitted classifier has probabilities")
    return _lazily(model, X, "predict_proba")


def kneighbors(model: Any, X: Any, n_neighbors: int | None = None) -> tuple[Any, Any]:
    """Return two lazy arrays: the distances and positions of each row's nearest training rows.

    `model` is `fit`'s result or any fitted neighbour estimator. Positions count through all the
    partitions of the training rows, and ties go to the earlier row.
    """
    (blocks, lengths), is_sharded = _blocks(X), isinstance(model, ShardedNeighbors)
    fitted = model._reader if is_sharded else model
    if not hasattr(fitted, "kneighbors"):
        raise TypeError(f"{type(fitted).__name__} has no neighbours to list")
    check_is_fitted(fitted)
    k = operator.index(fitted._count() if n_neighbors is None else n_neighbors)
    if not 1 <= k <= fitted.n_samples_fit_:
        raise ValueError(f"n_neighbors is from 1 to the {fitted.n_samples_fit_} rows, not {k}")
    if is_sharded:
        lists = [model._nearest(block, k) for block in blocks]
    else:
        shared = delayed(model)
        lists = [delayed(_lists_of)(shared, block, k) for block in blocks]
    distances, rows = (
        _joined([delayed(_column)(it, name, none) for it in lists], lengths, none)
        for name, none in [("distances", np.empty((0, k))), ("rows", np.empty((0, k), np.intp))]
    )
    return distances, rows
