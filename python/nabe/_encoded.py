"""Frames as numbers and category codes, for the estimators that keep no compiled model."""

import math
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, OneToOneFeatureMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from . import _strings, _table
from ._params import Rules
from ._table import MISSING, Array, Data, Dates, Labels

_MAX_DENSE_INDICATORS = 2**24


def input_names(estimator: Any, input_features: Any) -> Array:
    """The training columns' names, once `input_features` is found to agree with them."""
    return OneToOneFeatureMixin.get_feature_names_out(estimator, input_features)


def numbered_names(estimator: Any, input_features: Any, count: Callable[[], int]) -> Array:
    """The class's name with each number from 0. `count` is asked once the estimator is fitted."""
    input_names(estimator, input_features)
    return np.array([f"{type(estimator).__name__.lower()}{at}" for at in range(count())], object)


def refuse_infinity(numbers: Data) -> None:
    if np.isinf(numbers.data if sparse.issparse(numbers) else numbers).any():
        raise ValueError("X contains infinity; correct the cell, or make it NaN, a missing cell")


def column_means(numbers: Array) -> Array:
    """Of the cells that are present, and 0 for a column with none."""
    present = (~np.isnan(numbers)).sum(axis=0)
    return np.nansum(numbers, axis=0, dtype=float) / np.maximum(present, 1)


class EncodedEstimator(BaseEstimator):
    """Its fitted attributes cover the numbers, in their order, and then the categories."""

    _allowed: ClassVar[Rules] = {}
    _values: dict[int, list[str]]
    """By position, the values of each category column."""
    _trained: Sequence[dict[str, Any]] = ()
    """How the other columns were written, each with its name."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _encode(self, X: Any, *, first: bool) -> tuple[Data, list[Labels]]:
        """A value that training never saw is missing."""
        if not first:
            check_is_fitted(self)
        X, known = _table.as_frame(X), {} if first else getattr(self, "_values", {})
        data = _table.read(X, flags_are_numbers=True, categories=known)
        shaped = X if hasattr(X, "columns") else np.broadcast_to(0, _table.shape(data))
        validate_data(self, shaped, reset=first, skip_check_array=True)
        if first:
            self._values, self._trained = {}, ()
        if not isinstance(data, dict) and not known and not self._trained:
            refuse_infinity(data)
            return data, []
        named = _table.split(data, input_names(self, None))
        if first:
            named, parsings = _strings.parse(named)
            zones = {n: c.zoned for n, c in named.items() if isinstance(c, Dates)}
            parsings = {n: {"kind": "date", "zoned": z} for n, z in zones.items()} | parsings
            self._trained = [{"name": name} | parsing for name, parsing in parsings.items()]
        else:
            parsings = {parsing["name"]: parsing for parsing in self._trained}
            named = _strings.parse_again(named, self._trained, parsings)
        columns = list(named.values())
        if first:
            known = {at: c.values for at, c in enumerate(columns) if isinstance(c, Labels)}
            self._values = known
        others = {at: column for at, column in enumerate(columns) if at not in known}
        numbers = [np.empty((_table.shape(data)[0], 0)), *map(self._as_numbers, others.items())]
        refuse_infinity(matrix := np.ascontiguousarray(np.column_stack(numbers)))
        return matrix, [_recoded(columns[at], values) for at, values in known.items()]

    def _as_numbers(self, numbered: tuple[int, Any]) -> Array:
        at, column = numbered
        if not isinstance(column, Labels):
            return column.days if isinstance(column, Dates) else column
        if (column.codes != MISSING).any():
            name = input_names(self, None)[at]
            raise ValueError(f"column {name!r} held numbers in training, but has strings here")
        return np.full(len(column.codes), np.nan)


def _recoded(column: Any, values: list[str]) -> Labels:
    if not isinstance(column, Labels):
        found, codes = _table.factorise(getattr(column, "days", column).tolist())
        column = Labels([*map(_table.spell, found)], codes)
    positions = {value: at for at, value in enumerate(values)}
    recode = np.array([*(positions.get(value, MISSING) for value in column.values), MISSING])
    return Labels(values, recode[np.minimum(column.codes, len(column.values))].astype(np.uint32))


def with_indicators(numbers: Data, categories: list[Labels]) -> Data:
    """The numbers, then a column of 0 and 1 for each value. Very many make the matrix sparse."""
    if not categories:
        return numbers
    parts = [sparse.csr_matrix(numbers)]
    for labels in categories:
        rows = np.flatnonzero(labels.codes != MISSING)
        shape = len(labels.codes), len(labels.values)
        parts.append(sparse.csr_matrix((np.ones(len(rows)), (rows, labels.codes[rows])), shape))
    joined = sparse.hstack(parts, "csr", float)
    return joined.toarray() if math.prod(joined.shape) <= _MAX_DENSE_INDICATORS else joined
