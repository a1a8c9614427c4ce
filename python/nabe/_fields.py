"""An index's ids, fields and filters, in the forms that the compiled index takes."""

import datetime
from collections.abc import Collection, Mapping
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _times

Column: TypeAlias = tuple[str, str, Any, NDArray[np.bool_]]
"""A field's name, its kind, its values, and which of those are missing."""

_DTYPES: dict[str, Any] = {
    "integer": np.int64,
    "number": np.float64,
    "flag": bool,
    "date": "datetime64[us]",
}
_KINDS: list[tuple[Any, str]] = [
    (str, "string"),
    (bool | np.bool_, "flag"),
    (np.timedelta64, "duration"),
    (Integral, "integer"),
    (Real | Decimal, "number"),
    (datetime.date | np.datetime64, "date"),
]


def ids(given: Any) -> NDArray[np.int64] | list[str]:
    """Convert one id or many to 64-bit integers or to strings."""
    if isinstance(given, np.ndarray) and given.dtype == np.int64 and given.ndim == 1:
        return np.ascontiguousarray(given)
    array = np.atleast_1d(given) if hasattr(given, "__array__") else None
    if array is None or array.dtype.kind not in "iu":
        # NumPy would turn a mix of integers and strings into strings.
        is_one = isinstance(given, str | bytes) or not hasattr(given, "__iter__")
        items = array.tolist() if array is not None else [given] if is_one else list(given)
        kinds = {_kind(it) for it in set(map(type, items))}
        if kinds == {"string"}:
            return items
        if not kinds <= {"integer"}:
            odd = (
                next(it for it in items if _kind(type(it)) != _kind(type(items[0])))
                if len(kinds) > 1
                else items[0]
            )
            raise ValueError(f"ids are all integers or all strings, but these have {odd!r}")
        array = np.array(items, object)
    if array.ndim != 1 or (array.size and not -(2**63) <= array.min() <= array.max() < 2**63):
        raise ValueError("ids are a flat list of strings, or of integers that fit int64")
    return array.astype(np.int64)


def _kind(of: type) -> str:
    return next((kind for types, kind in _KINDS if issubclass(of, types)), of.__name__)


def columns(fields: Any) -> list[Column]:
    """Convert a frame, or a dict of columns, to fields."""
    if fields is None:
        return []
    if not isinstance(fields, Mapping):
        import narwhals.stable.v2 as nw

        from ._table import as_frame

        frame = nw.from_native(as_frame(fields), eager_only=True, pass_through=True)
        if not isinstance(frame, nw.DataFrame):
            raise TypeError(
                'fields is a frame, or a dict of columns such as {"lang": ["en", "de"]}, '
                f"not {type(fields).__name__}"
            )
        fields = {name: frame.get_column(name).to_native() for name in frame.columns}
    return [_column(str(name), values) for name, values in fields.items()]


def _column(name: str, values: Any) -> Column:
    if isinstance(values, str | bytes) or (
        not isinstance(values, Collection | np.ndarray) and not hasattr(values, "__array__")
    ):
        raise ValueError(f"the field {name!r} needs a list, with a value for each vector")
    dtype = getattr(values, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind in "bifM" and not np.ma.isMaskedArray(values):
        array = np.asarray(values)
        if array.ndim == 1:
            kind = {"b": "flag", "i": "integer", "f": "number", "M": "date"}[dtype.kind]
            return _typed(name, kind, array, array != array)
    # As objects, integers beside a gap keep all their digits.
    listing = getattr(values, "to_pylist", None) or getattr(values, "to_list", None)
    cells = [None if _is_missing(cell) else cell for cell in (listing() if listing else values)]
    missing = np.array([cell is None for cell in cells], bool)
    kinds = {_kind(it) for it in set(map(type, cells)) - {type(None)}} or {"string"}
    kind = "number" if kinds == {"integer", "number"} else min(kinds)
    if kind == "string" and len(kinds) == 1:
        return name, kind, cells, missing
    if kind not in _DTYPES or not kinds <= {kind, "integer" if kind == "number" else kind}:
        raise ValueError(
            f"the field {name!r} holds values of the kinds {sorted(kinds)}, "
            "but a field holds one of numbers, strings, flags or dates"
        )
    if kind == "date":
        _times.zoned(cells)
        cells = [cell and _times.to_date(cell) for cell in cells]
    try:
        return _typed(name, kind, [0 if cell is None else _item(cell) for cell in cells], missing)
    except OverflowError:
        raise ValueError(f"the field {name!r} holds a number that does not fit 64 bits") from None


def _item(cell: Any) -> Any:
    return int(cell) if isinstance(cell, np.integer) else cell


def _typed(name: str, kind: str, values: Any, missing: NDArray[np.bool_]) -> Column:
    array = np.asarray(values, _DTYPES[kind])
    return name, kind, array.view(np.int64) if kind == "date" else array, missing


def _is_missing(cell: Any) -> bool:
    if cell is None or cell is np.ma.masked or type(cell).__name__ in ("NAType", "NaTType"):
        return True
    return isinstance(cell, float | np.floating | np.datetime64) and bool(cell != cell)


def array(kind: str, values: list[Any]) -> NDArray[Any]:
    """A field's values. Where its type has no missing value, a gap makes them objects."""
    if kind == "date":
        return np.array(values, "datetime64[us]")
    is_typed = kind == "number" or (kind != "string" and None not in values)
    return np.array(values, _DTYPES[kind] if is_typed else object)


def plain(value: Any) -> Any:
    """A part of a filter, in the types that JSON has."""
    if _is_missing(value):
        return None
    if isinstance(value, datetime.date | np.datetime64):
        return str(_times.to_date(value))
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Collection) and not isinstance(value, bytes):
        return list(value)
    match _kind(type(value)):
        case "flag":
            return bool(value)
        case "integer" if -(2**63) <= value < 2**63:
            return int(value)
        case "integer" | "number":
            return float(value)
    raise ValueError(f"a filter holds numbers, strings, flags and dates, but not {value!r}")
