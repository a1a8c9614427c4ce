"""A column with values put into its gaps. Its type and its other cells stay as they were."""

import datetime
from decimal import Decimal
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from . import _times
from ._table import LARGEST_EXACT, Array, is_missing


def series(old: nw.Series[Any], gaps: Array, filled: Array) -> nw.Series[Any]:
    """Fill a series' gaps.

    `filled` has a cell for every row. Integers become floats, unless that would round one.
    """
    dtype, backend = old.dtype, old.implementation
    if gaps.all() and dtype.is_numeric() and filled.dtype.kind != "f":
        # A column with no value has whatever type its library chose.
        values = filled.tolist() if filled.dtype == object else filled
        return nw.new_series(old.name, values, backend=backend)
    is_short = dtype.is_integer() and filled.dtype.kind == "f" and abs(filled).max() < LARGEST_EXACT
    if dtype.is_float() or is_short:
        new = nw.new_series(old.name, filled.astype(float), backend=backend)
        return new if is_short else _as_type_of(old, new)
    if isinstance(dtype, nw.Datetime | nw.Duration):
        # A list of Python's times would lose the nanoseconds of the cells that are present.
        mask = nw.new_series("", ~gaps, backend=backend)
        return old.zip_with(mask, _as_type_of(old, _times_like(old, filled)))
    return _rebuilt(old, cells(old.to_list(), gaps, filled))


def cells(old: list[Any], gaps: Array, filled: Array) -> list[Any]:
    """The cells, with new ones of the same Python type as the first that is present."""
    like = next((cell for cell, gap in zip(old, gaps, strict=True) if not gap), None)
    new = list(old)
    for row in np.flatnonzero(gaps):
        new[row] = filled[row] if filled.dtype == object else _like(like, filled[row])
    return new


def _like(like: Any, value: Any) -> Any:
    if is_missing(value):
        return None
    if isinstance(value, np.datetime64):
        moment = value.item()
        if isinstance(like, datetime.datetime):
            zone = like.tzinfo
            return moment.replace(tzinfo=datetime.UTC).astimezone(zone) if zone else moment
        is_day = isinstance(like, datetime.date)
        return (moment + datetime.timedelta(hours=12)).date() if is_day else moment
    if isinstance(like, bool | np.bool_):
        return bool(value >= 0.5)
    if isinstance(like, datetime.timedelta):
        return datetime.timedelta(seconds=value)
    if isinstance(like, datetime.time):
        return (datetime.datetime.min + datetime.timedelta(seconds=value)).time()
    if isinstance(like, Decimal):
        return Decimal(f"{value:.{max(-int(like.as_tuple().exponent), 0)}f}")
    is_long = isinstance(like, int | np.integer) and abs(value) >= LARGEST_EXACT
    return round(value) if is_long else float(value)


def _times_like(old: nw.Series[Any], filled: Array) -> nw.Series[Any]:
    """Convert filled times to the column's zone, and no finer than its unit."""
    dtype: Any = old.dtype
    if dtype == nw.Duration:
        filled = _times.dates(filled / 86_400) - _times.dates(np.zeros(1))
    if dtype.time_unit in ("s", "ms"):
        half = np.timedelta64(1, dtype.time_unit).astype("timedelta64[us]") // 2
        filled = (
            (filled + half).astype(f"{filled.dtype.kind}8[{dtype.time_unit}]").astype(filled.dtype)
        )
    new = nw.new_series(old.name, filled, backend=old.implementation)
    if zone := getattr(dtype, "time_zone", None):
        return new.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    return new


def _as_type_of(old: nw.Series[Any], new: nw.Series[Any]) -> nw.Series[Any]:
    if old.implementation.is_pandas_like():  # it has several types for each of narwhals'
        return nw.from_native(new.to_native().astype(old.to_native().dtype), series_only=True)
    return new.cast(old.dtype)


def _rebuilt(old: nw.Series[Any], cells: list[Any]) -> nw.Series[Any]:
    """Rebuild a series from its cells.

    A category that only the training rows had is added after the column's own.
    """
    native, library = old.to_native(), old.implementation.to_native_namespace()
    if old.dtype.is_integer():
        cells = [cell if is_missing(cell) else round(cell) for cell in cells]

    def extended(known: Any) -> list[Any]:
        return list(dict.fromkeys([*known, *(cell for cell in cells if not is_missing(cell))]))

    if old.implementation.is_pandas_like():
        dtype = native.dtype
        if isinstance(dtype, library.CategoricalDtype) and {*cells} - {*dtype.categories}:
            dtype = library.CategoricalDtype(extended(dtype.categories), dtype.ordered)
        new = library.Series(cells, native.index, dtype)
    elif old.implementation.is_polars():
        is_enum = old.dtype == nw.Enum
        dtype = library.Enum(extended(native.dtype.categories)) if is_enum else native.dtype
        new = library.Series(cells, dtype=None if dtype == library.Null else dtype)
    elif library.types.is_dictionary(kind := native.type):
        values = extended(native.combine_chunks().dictionary.to_pylist())
        codes = {value: code for code, value in enumerate(values)}
        indices = library.array([codes.get(cell) for cell in cells], kind.index_type)
        listed = library.array(values, kind.value_type)
        array = library.DictionaryArray.from_arrays(indices, listed, ordered=kind.ordered)
        new = library.chunked_array([array])
    else:
        new = library.chunked_array([cells], None if library.types.is_null(kind) else kind)
    return nw.from_native(new, series_only=True).alias(old.name)
