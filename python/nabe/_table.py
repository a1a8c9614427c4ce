"""Arrays and frames, as the few forms that the compiled part reads.

Data is a matrix (C-contiguous floats, or canonical CSR) or a dict of columns. A column is a
matrix, an array of doubles with NaN for a missing cell, `Dates`, `Labels` or `Drawn`.
"""

import datetime
import os
import sys
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_array

from . import _core, _times

Array: TypeAlias = NDArray[Any]
Columns: TypeAlias = dict[str, Any]
Data: TypeAlias = Any

ARRAY = "x"
"""The name of the one column that a matrix becomes."""
MISSING = 2**32 - 1
LARGEST_EXACT = 2**53
"""Past this, a double stands for several integers."""


@dataclass(frozen=True)
class Dates:
    """Dates and times, as days since 1970."""

    days: Array
    zoned: bool | None = None
    """Whether they had a time zone. NumPy's dates, and those with no time of day, do not tell."""

    def __getitem__(self, rows: Any) -> "Dates":
        return Dates(self.days[rows], self.zoned)


@dataclass(frozen=True)
class Labels:
    """Strings as positions in `values`. Unless `nominal`, they may turn out to be text."""

    values: list[str]
    codes: Array
    nominal: bool = True
    medium: str | None = None
    """Either "audio" or "image", if they were the paths of such files."""

    def __getitem__(self, rows: Any) -> "Labels":
        return Labels(self.values, self.codes[rows], self.nominal, self.medium)


@dataclass(frozen=True)
class Drawn:
    """The numbers of a column of sound, pictures or encoded text, and their recipe as JSON."""

    numbers: Array
    recipe: str
    source: Labels

    @property
    def shape(self) -> tuple[int, ...]:
        return self.numbers.shape

    def __getitem__(self, rows: Any) -> "Drawn":
        return Drawn(self.numbers[rows], self.recipe, self.source[rows])


def as_frame(X: Any) -> Any:
    """X, or an Arrow record batch as a table, which narwhals and scikit-learn know."""
    arrow = sys.modules.get("pyarrow")
    return arrow.Table.from_batches([X]) if arrow and isinstance(X, arrow.RecordBatch) else X


def read(X: Any, *, flags_are_numbers: bool, categories: Collection[str | int] = ()) -> Data:
    """Read any table. A frame of numbers whose columns have no names is a matrix.

    `categories` has the names or positions of columns that will be taken as categories. There,
    cells that a double would not tell apart or spell alike become `Labels`.
    """
    # Narwhals searches the installed packages for a plugin on the first type that it does not know.
    is_array = isinstance(X, np.ndarray) or sparse.issparse(X)
    frame = X if is_array else nw.from_native(as_frame(X), eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        if 0 in frame.shape:
            raise ValueError(f"X has the shape {frame.shape}, but needs a row and a column")
        columns = _frame(frame, flags_are_numbers, categories)
        named = any(isinstance(name, str) for name in frame.columns)
        return columns if named or not is_numeric(columns) else matrix(columns)
    if isinstance(frame, nw.LazyFrame) or hasattr(X, "collect"):
        raise TypeError("X is a lazy frame; collect it first")
    if sparse.issparse(X):
        return _numbers(X, flags_are_numbers)
    if isinstance(X, np.ma.MaskedArray):
        X = _unmasked(X)
    array = np.asarray(X)
    if array.dtype.kind in "mM":
        return _by_column(array, flags_are_numbers, categories)
    if array.dtype.kind in "OSUT" or (categories and _has_large_integers(array)):
        return _by_column(np.asarray(X, dtype=object), flags_are_numbers, categories)
    return _numbers(array, flags_are_numbers)


def _unmasked(X: Any) -> Array:
    if X.dtype.kind in "mM":
        return X.filled(X.dtype.type("NaT"))
    return np.ma.filled(X.astype(float), np.nan)


def _has_large_integers(cells: Array) -> bool:
    if cells.dtype.kind not in "iu" or not cells.size:
        return False
    return max(int(cells.max()), -int(cells.min())) >= LARGEST_EXACT


def _numbers(X: Any, flags_are_numbers: bool) -> Data:
    if sparse.issparse(X):
        X = check_array(X, accept_sparse="csr", dtype=np.float64, ensure_all_finite=False)
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
        return X
    if X.dtype == bool and X.ndim == 2 and not flags_are_numbers:
        return _by_column(X.astype(object), flags_are_numbers, ())
    # Single precision holds the narrow types exactly, in half the memory.
    dtype = np.float32 if X.dtype.itemsize <= 2 or X.dtype == np.float32 else np.float64
    if X.ndim == 2 and X.size and X.dtype == dtype and X.flags.c_contiguous:
        return X  # it would pass unchanged, and the first check takes 30 ms
    return check_array(X, dtype=dtype, order="C", ensure_all_finite=False, input_name="X")


def _by_column(array: Array, flags_are_numbers: bool, categories: Collection[str | int]) -> Data:
    if array.ndim == 1 and any(isinstance(cell, str | os.PathLike) for cell in array):
        array = array[:, None]
    check_array(np.broadcast_to(0, array.shape) if array.ndim > 1 else array, dtype=None)
    columns = {
        f"x{at}": _cells(cells, flags_are_numbers, at in categories)
        for at, cells in enumerate(array.T)
    }
    return matrix(columns) if is_numeric(columns) else columns


def _frame(
    frame: nw.DataFrame[Any], flags_are_numbers: bool, categories: Collection[str | int]
) -> Columns:
    names = [str(name) for name in frame.columns]
    are_categories = [at in categories or name in categories for at, name in enumerate(names)]
    if not any(are_categories) and all(map(_is_numpy_number, frame.schema.values())):
        numbers = frame.to_numpy()
        if numbers.dtype != object:
            return dict(zip(names, numbers.astype(float, copy=False).T, strict=True))
    return {
        str(name): _series(frame.get_column(name), flags_are_numbers, is_category)
        for name, is_category in zip(frame.columns, are_categories, strict=True)
    }


def _is_numpy_number(dtype: Any) -> bool:
    return (dtype.is_float() or dtype.is_integer()) and dtype not in (nw.Int128, nw.UInt128)


def _series(series: nw.Series[Any], flags_are_numbers: bool, is_category: bool) -> Any:
    dtype = series.dtype
    # Older pandas gives objects for Arrow numbers with missing cells.
    if _is_numpy_number(dtype) and (numbers := series.to_numpy()).dtype != object:
        numbers = numbers.astype(float, copy=False)
        if not (is_category and dtype.is_integer() and (abs(numbers) >= LARGEST_EXACT).any()):
            return numbers
    if isinstance(dtype, nw.Datetime) and not is_category:
        return Dates(_times.days(series.to_numpy()), dtype.time_zone is not None)
    if dtype == nw.Duration:
        return _cells(series.to_numpy(), flags_are_numbers)
    if dtype in (nw.Categorical, nw.Enum):
        return _labels(*(_streamed(series) or factorise(series.to_list())), nominal=True)
    if dtype == nw.String and series.null_count() == len(series):
        return Labels([], np.full(len(series), MISSING, np.uint32))
    if dtype == nw.String and (found := _streamed(series)):
        return _labels(*found, nominal=False)
    return _cells(series.to_list(), flags_are_numbers, is_category)


def _streamed(series: nw.Series[Any]) -> tuple[list[str], Array] | None:
    """Factorise strings that lie in Arrow's memory. No cell becomes a Python object."""
    native = series.to_native()
    # pandas would need pyarrow to convert its other columns, and refuses those of mixed types.
    if series.implementation.is_pandas_like() and getattr(native.dtype, "storage", "") != "pyarrow":
        return None
    return _core.factorise_strings(native) if hasattr(native, "__arrow_c_stream__") else None


def column(cells: Any, is_category: bool = True) -> Any:
    """A series or an array of any type, as a column. By default it may turn out to be classes."""
    series = nw.from_native(cells, series_only=True, pass_through=True)
    if isinstance(series, nw.Series):
        return _series(series, flags_are_numbers=False, is_category=is_category)
    if cells.dtype.kind in "fiu" and not _has_large_integers(cells):
        return cells.astype(float)
    return _cells(cells, flags_are_numbers=False, is_category=is_category)


def _cells(cells: Sequence[Any] | Array, flags_are_numbers: bool, is_category: bool = False) -> Any:
    """A column of times or of Python objects, by what they are."""
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "mM":
        return Dates(_times.days(cells)) if cells.dtype.kind == "M" else _times.seconds(cells)
    first = next((cell for cell in cells if not is_missing(cell)), None)
    if isinstance(first, list | tuple | np.ndarray):
        absent = np.full(len(first), np.nan)
        return _numbers(np.array([absent if is_missing(c) else c for c in cells], float), True)
    try:
        values, codes = factorise(cells)
    except TypeError:
        return np.array(cells, dtype=float)
    if any(isinstance(value, complex) for value in values):
        raise ValueError("Complex data not supported")
    if values and _are(values, os.PathLike):
        paths = _labels([*map(os.fspath, values)], codes, nominal=False)
        return Labels(paths.values, paths.codes, False, _core.medium_of_paths(paths.values))
    if not flags_are_numbers and values and _are(values, bool | np.bool_):
        return _labels(values, codes, nominal=True)
    if is_category and any(map(_needs_its_spelling, values)):
        return _labels(values, codes, nominal=False)
    # NumPy counts its durations among the integers, so they are tested for first.
    if values and _are(values, datetime.timedelta | np.timedelta64 | datetime.time):
        return _decode([_times.to_seconds(value) for value in values], codes).view(_times.Seconds)
    if _are(values, int | float | Decimal | np.number | np.bool_):
        return _decode(values, codes)
    if _are(values, datetime.date | np.datetime64):
        days = _times.days(np.array([*map(_times.to_date, values)]))
        return Dates(_decode(days, codes), _times.zoned(values))
    return _labels(values, codes, nominal=False)


def _needs_its_spelling(value: Any) -> bool:
    if isinstance(value, int | np.integer | Decimal) and not isinstance(value, np.timedelta64):
        return not -LARGEST_EXACT < value < LARGEST_EXACT
    return isinstance(value, datetime.date | datetime.time)


def _are(values: list[Any], kinds: Any) -> bool:
    return all(isinstance(value, kinds) for value in values)


def _decode(numbers: Any, codes: Array) -> Array:
    return np.append(np.array(numbers, float), np.nan)[np.minimum(codes, len(numbers))]


def _labels(values: list[Any], codes: Array, *, nominal: bool) -> Labels:
    """Build labels with sorted values, so that their order does not depend on that of the rows."""
    spelt = [spell(value) for value in values]
    numeric = _are(values, int | float | np.number) and not any(
        isinstance(value, bool | np.timedelta64) for value in values
    )
    order: Any = float if numeric else None
    positions = {name: at for at, name in enumerate(sorted(sorted({*spelt}), key=order))}
    recode = np.array([*(positions[name] for name in spelt), MISSING], np.uint32)
    return Labels(list(positions), recode[np.minimum(codes, len(values))], nominal)


def factorise(cells: Iterable[Any]) -> tuple[list[Any], Array]:
    """The distinct cells that are not missing, and each cell's position among them."""
    positions: dict[Any, int] = {}
    codes = np.array([positions.setdefault(cell, len(positions)) for cell in cells], np.intp)
    present = np.array([not is_missing(value) for value in positions], bool)
    recode = np.where(present, present.cumsum() - 1, MISSING).astype(np.uint32)
    return [value for value, kept in zip(positions, present, strict=True) if kept], recode[codes]


def is_missing(cell: Any) -> bool:
    """Whether the cell is None, NaN, or one of pandas' own missing values."""
    if isinstance(cell, float | np.floating | np.datetime64 | np.timedelta64):
        return bool(cell != cell)
    return cell is None or type(cell).__name__ in ("NAType", "NaTType")


def spell(value: Any) -> str:
    """A category's name, in which 1 and 1.0 are the same."""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return str(int(value) if whole else value)


def is_numbers(column: Any) -> bool:
    return isinstance(column, np.ndarray) and column.ndim == 1


def is_numeric(data: Data) -> bool:
    """Whether it is a matrix, or every column is plain numbers."""
    return not isinstance(data, dict) or all(map(is_numbers, data.values()))


def label_columns(data: Data) -> list[tuple[int, Labels]]:
    """The columns of strings, with their positions."""
    columns = data.values() if isinstance(data, dict) else ()
    return [(at, cells) for at, cells in enumerate(columns) if isinstance(cells, Labels)]


def matrix(data: Data) -> Data:
    """The data as a matrix, for which it must be all numbers."""
    if not isinstance(data, dict):
        return data
    for name, column in data.items():
        if not isinstance(column, np.ndarray):
            raise ValueError(f"column {name!r} does not hold numbers, which are needed here")
    return np.ascontiguousarray(np.column_stack(list(data.values())))


def has_nan(rows: Data) -> bool:
    return bool(np.isnan(rows.data if sparse.issparse(rows) else rows).any())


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


def pandas_frame(columns: dict[str, Array]) -> Any:
    cells = {name: cells if cells.ndim == 1 else list(cells) for name, cells in columns.items()}
    return nw.from_dict(cells, backend="pandas").to_native()


def unpack(written: Iterable[tuple[str, str, Any, list[str]]]) -> dict[str, Any]:
    """The columns that the compiled part wrote, as arrays."""
    return {name: _unpacked(kind, cells, values) for name, kind, cells, values in written}


def _unpacked(kind: str, cells: Any, values: list[str]) -> Any:
    if kind == "sparse":
        numbers, columns, lengths, width = cells
        starts = np.append(0, lengths.cumsum())
        # SciPy picks the narrowest type of index for a matrix, and scikit-learn often needs that.
        return sparse.csr_matrix((numbers, columns, starts), (len(lengths), width))
    if kind == "date":
        return _times.dates(cells)
    if kind in ("category", "text"):
        return np.array([*values, None], object)[np.minimum(cells, len(values))]
    return cells
