"""Arrays and frames, as the few forms that the compiled part reads.

Data is a matrix (C-contiguous floats, or canonical CSR) or a dict of columns. A column is a
matrix, an array of doubles with NaN for a missing cell, `Dates` or `Labels`.
"""

import datetime
import re
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_array

Array: TypeAlias = NDArray[Any]
Columns: TypeAlias = dict[str, Any]
Data: TypeAlias = Any

ARRAY = "x"
"""The name of the one column that a matrix becomes."""
MISSING = 2**32 - 1
_EPOCH = np.datetime64(0, "us")
_DAY = np.timedelta64(1, "D")
_FRACTION = re.compile(r"\s*[-+]?\d*\.\d+(e[-+]?\d+)?\s*")


@dataclass(frozen=True)
class Dates:
    """Moments, as days since 1970."""

    days: Array

    def __getitem__(self, rows: Any) -> "Dates":
        return Dates(self.days[rows])


@dataclass(frozen=True)
class Labels:
    """Strings as positions in `values`. Unless `nominal`, they may turn out to be text."""

    values: list[str]
    codes: Array
    nominal: bool = True

    def __getitem__(self, rows: Any) -> "Labels":
        return Labels(self.values, self.codes[rows], self.nominal)


def read(X: Any, *, flags_are_numbers: bool) -> Data:
    """Any table. A frame of numbers whose columns have no names is a matrix."""
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        if 0 in frame.shape:
            raise ValueError(f"X has the shape {frame.shape}, but needs a row and a column")
        columns = _frame(frame, flags_are_numbers)
        named = any(isinstance(name, str) for name in frame.columns)
        return columns if named or not all(map(is_numbers, columns.values())) else matrix(columns)
    if isinstance(frame, nw.LazyFrame) or hasattr(X, "collect"):
        raise TypeError("X is a lazy frame; collect it first")
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(float), np.nan)
    if not sparse.issparse(X):
        array = np.asarray(X)
        if array.dtype.kind in "OSUT":
            return _objects(np.asarray(X, dtype=object), flags_are_numbers)
        X = array
    return _numbers(X, flags_are_numbers)


def _numbers(X: Any, flags_are_numbers: bool) -> Data:
    if sparse.issparse(X):
        X = check_array(X, accept_sparse="csr", dtype=np.float64, ensure_all_finite=False)
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
        return X
    if X.dtype == bool and X.ndim == 2 and not flags_are_numbers:
        return _objects(X.astype(object), flags_are_numbers)
    # Single precision holds the narrow types exactly, in half the memory.
    dtype = np.float32 if X.dtype.itemsize <= 2 or X.dtype == np.float32 else np.float64
    return check_array(X, dtype=dtype, order="C", ensure_all_finite=False, input_name="X")


def _objects(cells: Array, flags_are_numbers: bool) -> Data:
    if cells.ndim == 1 and any(isinstance(cell, str) for cell in cells):
        cells = cells[:, None]
    check_array(cells, dtype=None, ensure_all_finite=False, input_name="X")
    columns = {f"x{at}": _cells(cells, flags_are_numbers) for at, cells in enumerate(cells.T)}
    return matrix(columns) if all(map(is_numbers, columns.values())) else columns


def _frame(frame: nw.DataFrame[Any], flags_are_numbers: bool) -> Columns:
    names = [str(name) for name in frame.columns]
    if all(dtype.is_float() or dtype.is_integer() for dtype in frame.schema.values()):
        numbers = frame.to_numpy()
        if numbers.dtype != object:
            return dict(zip(names, numbers.astype(float, copy=False).T, strict=True))
    series = (_series(frame.get_column(name), flags_are_numbers) for name in frame.columns)
    return dict(zip(names, series, strict=True))


def _series(series: nw.Series[Any], flags_are_numbers: bool) -> Any:
    dtype = series.dtype
    if dtype.is_numeric() and not dtype.is_decimal():
        return series.cast(nw.Float64).to_numpy()
    if dtype == nw.Datetime:
        moments = series.dt.timestamp("us").cast(nw.Float64).to_numpy()
        return Dates(moments / 86_400e6)
    if dtype in (nw.Categorical, nw.Enum):
        return _labels(*factorise(series.to_list()), nominal=True)
    if dtype == nw.String and series.null_count() == len(series):
        return Labels([], np.full(len(series), MISSING, np.uint32))
    return _cells(series.to_list(), flags_are_numbers)


def column(cells: Array) -> Any:
    """One array of any type as a column."""
    return cells.astype(float) if cells.dtype.kind in "fiu" else _cells(cells, False)


def _cells(cells: Sequence[Any] | Array, flags_are_numbers: bool) -> Any:
    """A column of Python objects, by what they are."""
    first = next((cell for cell in cells if not is_missing(cell)), None)
    if isinstance(first, list | tuple | np.ndarray):
        gap = np.full(len(first), np.nan)
        return _numbers(np.array([gap if is_missing(c) else c for c in cells], float), True)
    try:
        values, codes = factorise(cells)
    except TypeError:
        return np.array(cells, dtype=float)
    if any(isinstance(value, complex) for value in values):
        raise ValueError("Complex data not supported")
    if not flags_are_numbers and values and _are(values, bool | np.bool_):
        return _labels(values, codes, nominal=True)
    if _are(values, int | float | Decimal | np.number | np.bool_):
        return _spread(values, codes)
    if _are(values, datetime.timedelta):
        return _spread([value.total_seconds() for value in values], codes)
    if _are(values, datetime.date | np.datetime64):
        return Dates(_spread((np.array(values, "datetime64[us]") - _EPOCH) / _DAY, codes))
    return _labels(values, codes, nominal=False)


def _are(values: list[Any], kinds: Any) -> bool:
    return all(isinstance(value, kinds) for value in values)


def _spread(numbers: Any, codes: Array) -> Array:
    return np.append(np.array(numbers, float), np.nan)[np.minimum(codes, len(numbers))]


def _labels(values: list[Any], codes: Array, *, nominal: bool) -> Labels:
    """Sorted, so that the order of the values does not depend on that of the rows."""
    spelt = [spell(value) for value in values]
    numeric = _are(values, int | float | np.number) and not any(type(v) is bool for v in values)
    places = {name: at for at, name in enumerate(sorted({*spelt}, key=float if numeric else None))}
    recode = np.array([*(places[name] for name in spelt), MISSING], np.uint32)
    return Labels(list(places), recode[np.minimum(codes, len(values))], nominal)


def factorise(cells: Iterable[Any]) -> tuple[list[Any], Array]:
    """The distinct cells that are not missing, and each cell's position among them."""
    places: dict[Any, int] = {}
    codes = np.array([places.setdefault(cell, len(places)) for cell in cells], np.intp)
    present = np.array([not is_missing(value) for value in places], bool)
    recode = np.where(present, present.cumsum() - 1, MISSING).astype(np.uint32)
    return [value for value, kept in zip(places, present, strict=True) if kept], recode[codes]


def is_missing(cell: Any) -> bool:
    """None, NaN, or one of pandas' own gaps."""
    if isinstance(cell, float | np.floating | np.datetime64):
        return bool(cell != cell)
    return cell is None or type(cell).__name__ in ("NAType", "NaTType")


def spell(value: Any) -> str:
    """A category's name, in which 1 and 1.0 are the same."""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return str(int(value) if whole else value)


def warn_of_numbers_in_strings(data: Data) -> None:
    """Whole numbers may well be codes, but fractions are seldom meant as categories."""
    for name, cells in data.items() if isinstance(data, dict) else ():
        some = cells.values[:1000] if isinstance(cells, Labels) and not cells.nominal else []
        if 2 * sum(bool(_FRACTION.fullmatch(value)) for value in some) > len(some):
            warnings.warn(
                f"column {name!r} holds numbers as strings, so each is a category of its own; "
                "convert it to numbers, or to a categorical if that is meant",
                stacklevel=5,
            )


def is_numbers(column: Any) -> bool:
    return isinstance(column, np.ndarray) and column.ndim == 1


def matrix(data: Data) -> Data:
    """The data as a matrix, for which it must be all numbers."""
    if not isinstance(data, dict):
        return data
    for name, column in data.items():
        if not isinstance(column, np.ndarray):
            raise ValueError(f"column {name!r} does not hold numbers, which are needed here")
    return np.ascontiguousarray(np.column_stack(list(data.values())))


def dense(data: Data) -> Data:
    return data.toarray() if sparse.issparse(data) else data


def split(data: Data, names: Iterable[str]) -> Columns:
    """The data's columns in order, under these names."""
    columns = data.values() if isinstance(data, dict) else dense(data).astype(float, copy=False).T
    return dict(zip(names, columns, strict=True))


def shape(data: Data) -> tuple[int, int]:
    if not isinstance(data, dict):
        return data.shape
    first = next(iter(data.values()))
    return getattr(first, "codes", getattr(first, "days", first)).shape[0], len(data)


def take(data: Data, rows: Array | slice) -> Data:
    if isinstance(data, dict):
        return {name: column[rows] for name, column in data.items()}
    return data[rows]


def unpack(kind: str, cells: Array, values: list[str]) -> Array:
    """A column that the compiled part wrote, as an array."""
    if kind == "date":
        return _EPOCH + np.round(cells * 86_400e6).astype("timedelta64[us]")
    if kind == "category":
        return np.array([*values, None], object)[np.minimum(cells, len(values))]
    return cells
