"""Dask collections as lists of delayed partitions, and the steps that span them."""

from typing import Any, TypeAlias

import dask
import dask.array as da
import narwhals.stable.v2 as nw
import numpy as np
from dask import delayed
from distributed import get_worker
from scipy import sparse

from . import _target
from ._table import Array

Part: TypeAlias = tuple[Any, Array, Array | None]
"""Some rows, their targets and their weights. A partition with no row that counts is None."""

_TUNING_ROWS = 100_000
_PREVIEW_ROWS = 1000
"""Enough to tell what the columns hold."""


def threads(otherwise: int | None = None) -> int | None:
    """A worker's tasks share one pool, which has as many threads as the worker does."""
    try:
        return get_worker().state.nthreads
    except ValueError:
        return otherwise


def rows(
    data: Any, lengths: tuple[float, ...] | None = None
) -> tuple[list[Any], tuple[float, ...]]:
    """The blocks of whole rows, and their lengths, which are NaN where unknown."""
    if not dask.is_dask_collection(data):
        raise TypeError(f"a Dask array or frame is needed, not {type(data).__name__}")
    if not isinstance(data, da.Array):
        blocks = data.to_delayed()
        return blocks, (np.nan,) * len(blocks)
    if lengths and sum(lengths) == data.shape[0]:
        data = data.rechunk({0: lengths})
    if data.ndim > 1 and data.numblocks[1] > 1:
        data = data.rechunk({1: -1})
    return list(data.to_delayed().ravel()), data.chunks[0]


def labelled(X: Any, y: Any, sample_weight: Any) -> tuple[list[Any], list[Any]]:
    """The delayed `Part`s, and the targets alone."""
    if names := [name for name in (y, sample_weight) if isinstance(name, str)]:
        y, sample_weight = (X[c] if isinstance(c, str) else c for c in (y, sample_weight))
        X = X.drop(columns=names)
    blocks, lengths = rows(X)
    targets = rows(y, lengths)[0]
    weights = [None] * len(blocks) if sample_weight is None else rows(sample_weight, lengths)[0]
    if not len(blocks) == len(targets) == len(weights):
        raise ValueError("X, y and any sample_weight must have the same rows and partitions")
    return [delayed(_part)(*each) for each in zip(blocks, targets, weights, strict=True)], targets


def _part(X: Any, y: Any, weights: Any) -> Part | None:
    if X.shape[0] != len(y):
        raise ValueError(f"a partition of X has {X.shape[0]} rows, and that of y has {len(y)}")
    weights = None if weights is None else np.asarray(weights)
    return (X, np.asarray(y), weights) if len(y) and (weights is None or weights.any()) else None


def classes(targets: list[Any]) -> Array:
    found = dask.compute(*(delayed(_classes)(y) for y in targets))
    return np.unique(np.concatenate([some for some in found if len(some)] or [[]]))


def _classes(y: Any) -> Array:
    return _target.encode(np.asarray(y))[0]


def sample(parts: list[Any], *, thorough: bool) -> Any:
    """A delayed `Part` of random rows: many from every partition, or a few from the first."""
    if not thorough:
        for part in parts:
            (preview,) = dask.persist(delayed(_subsample)(part, _PREVIEW_ROWS))
            if delayed(bool)(preview).compute():
                return preview
    return delayed(_stack)(
        *(delayed(_subsample)(part, _TUNING_ROWS // len(parts) + 1) for part in parts)
    )


def _subsample(part: Part | None, max_rows: int) -> Part | None:
    if part is None:
        return None
    X, y, weights = part
    counted = np.arange(len(y)) if weights is None else np.flatnonzero(weights)
    kept = np.sort(np.random.default_rng(0).permutation(counted)[:max_rows])
    by_position = X.iloc if hasattr(X, "iloc") else X
    return by_position[kept], y[kept], None if weights is None else weights[kept]


def _stack(*parts: Part | None) -> Part | None:
    if not any(parts):
        return None
    blocks, targets, weights = zip(*filter(None, parts), strict=True)
    if hasattr(blocks[0], "columns"):
        X = nw.concat([nw.from_native(block) for block in blocks]).to_native()
    else:
        X = sparse.vstack(blocks) if sparse.issparse(blocks[0]) else np.concatenate(blocks)
    return X, np.concatenate(targets), None if weights[0] is None else np.concatenate(weights)


def merge_all(items: list[Any]) -> Any:
    """Merge delayed models or candidates in a balanced tree, skipping those that are None."""
    if len(items) == 1:
        return items[0]
    half = len(items) // 2
    return delayed(_merge)(merge_all(items[:half]), merge_all(items[half:]))


def _merge(first: Any, second: Any) -> Any:
    return first.merged(second, threads()) if first and second else first or second
