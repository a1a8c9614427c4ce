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
"""This many rows are enough to tell what the columns hold."""
_MIN_CELLS = 20
"""The least cells sampled per column and partition, enough to tell quantities from codes."""
_OUT_OF_STEP = (
    "do not have their rows in the same order, as after a shuffle or a merge; keep them in one "
    "frame and pass the column's name, or persist that frame before it is split"
)


def threads(otherwise: int | None = None) -> int | None:
    """Return the thread count.

    A worker's tasks share one pool, which has as many threads as the worker does.
    """
    try:
        return get_worker().state.nthreads
    except ValueError:
        return otherwise


def rows(
    data: Any, lengths: tuple[float, ...] | None = None, *, optimize: bool = True
) -> tuple[list[Any], tuple[float, ...]]:
    """The blocks of whole rows, and their lengths, which are NaN where unknown."""
    if not dask.is_dask_collection(data):
        raise TypeError(f"a Dask array or frame is needed, not {type(data).__name__}")
    if not isinstance(data, da.Array):
        blocks = data.to_delayed(optimize_graph=optimize)
        return blocks, (np.nan,) * len(blocks)
    if lengths and sum(lengths) == data.shape[0]:
        data = data.rechunk({0: lengths})
    if data.ndim > 1 and data.numblocks[1] > 1:
        data = data.rechunk({1: -1})
    return list(data.to_delayed(optimize_graph=optimize).ravel()), data.chunks[0]


def unordered_shuffles(blocks: list[Any]) -> set[str]:
    """The names of the shuffles behind these blocks whose rows come in another order each time."""
    names = {str(key[0] if isinstance(key, tuple) else key) for key in blocks[0].dask}
    # The result of a shuffle keeps its name once it is persisted, but loses the steps before it.
    is_pending = any(name.startswith("shuffle-partition-") for name in names)
    prefixes = ("shuffle-barrier-", "diskshuffle-") if is_pending else "shuffle-barrier-"
    return {name for name in names if name.startswith(prefixes)}


def labelled(X: Any, y: Any, sample_weight: Any) -> tuple[list[Any], list[Any], list[Any]]:
    """The delayed `Part`s, the targets alone, and the number of rows in each partition.

    A row and its label must come from one run of the tasks that they share. Dask optimises each
    collection into tasks of its own, so only a lone frame is optimised.
    """
    is_lone = all(it is None or isinstance(it, str) for it in (y, sample_weight))
    blocks, lengths = rows(X, optimize=is_lone)

    def by_block(role: str, column: Any) -> list[Any]:
        if isinstance(column, str) and column not in getattr(X, "columns", ()):
            raise ValueError(f"{role} names the column {column!r}, which X does not have")
        if column is None or isinstance(column, str):
            return [column] * len(blocks)
        own = rows(column, lengths, optimize=False)[0]
        if len(own) != len(blocks):
            raise ValueError("X, y and any sample_weight must have the same rows and partitions")
        if unordered_shuffles(own) != unordered_shuffles(blocks):
            raise ValueError(f"X and {role} {_OUT_OF_STEP}")
        return own

    each = zip(blocks, by_block("y", y), by_block("sample_weight", sample_weight), strict=True)
    targets = [] if y is None else rows(X[y] if isinstance(y, str) else y)[0]
    return [delayed(_part)(*it) for it in each], targets, [it.shape[0] for it in blocks]


def _part(X: Any, y: Any, weights: Any) -> Part | None:
    if names := [name for name in (y, weights) if isinstance(name, str)]:
        y, weights = (X[it] if isinstance(it, str) else it for it in (y, weights))
        X = X.drop(columns=names)
    y = np.zeros(X.shape[0]) if y is None else y
    if X.shape[0] != len(y):
        raise ValueError(f"a partition of X has {X.shape[0]} rows, and that of y has {len(y)}")
    for name, column in ("y", y), ("sample_weight", weights):
        if hasattr(X, "iloc") and hasattr(column, "iloc") and _is_reordered(X.index, column.index):
            raise ValueError(f"X and {name} {_OUT_OF_STEP}")
    weights = None if weights is None else np.asarray(weights)
    return (X, np.asarray(y), weights) if len(y) and (weights is None or weights.any()) else None


def _is_reordered(index: Any, other: Any) -> bool:
    return not index.equals(other) and index.isin(other).all() and other.isin(index).all()


def has_strings(X: Any) -> bool:
    """Whether any column's kind depends on its cells, and not on its type alone."""
    dtypes = [X.dtype] if isinstance(X, da.Array) else X.dtypes
    return any(dtype.kind not in "biufmM" for dtype in dtypes)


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
    order = np.random.default_rng(0).permutation(counted)
    kept, by_position = np.sort(order[:max_rows]), X.iloc if hasattr(X, "iloc") else X
    if hasattr(X, "iloc"):
        # A column that is nearly always blank still needs cells to be judged by.
        for at in np.flatnonzero(by_position[kept].count() < _MIN_CELLS):
            present = by_position[:, at].notna().to_numpy()
            kept = np.union1d(kept, order[present[order]][:_MIN_CELLS])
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
