"""Columns of strings, such as "$40,000" or "17.7%", that a file's reader takes as numbers."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from . import _core
from ._table import MISSING, Columns, Dates, Labels, is_numbers
from ._warnings import warn

_MAX_NAMED = 8
_MAX_DAYS = 1e7
"""The largest plausible count of days, which is over 27,000 years."""


def parse(columns: Columns) -> tuple[Columns, dict[str, Any]]:
    """The training columns with such strings converted, and how each was, for `parse_again`."""
    parsed, parsings, errors = _try_all(columns)
    for error in errors.values():
        raise ValueError(
            f"{error}. Convert the column to numbers or dates, or to a categorical if that is meant"
        )
    if parsed:
        name = next(iter(parsed))
        warn(
            f"column {name!r} holds {parsings[name]['kind']}s as strings, such as "
            f"{_example(columns[name])!r}, and is read as they would be in a file; make it a "
            f"categorical to keep each as a category{_likewise([*parsed])}"
        )
    return columns | parsed, parsings


def warn_of_numbers(columns: Columns) -> None:
    """Warn of numbers in strings, for an estimator that takes strings as categories or text."""
    parsed, _, errors = _try_all(columns)
    if names := [*parsed, *errors]:
        warn(
            f"column {names[0]!r} holds numbers as strings, such as "
            f"{_example(columns[names[0]])!r}, so each is a category of its own; convert it to "
            f"numbers, or to a categorical if that is meant{_likewise(names)}"
        )


def parse_again(
    columns: Columns, trained: Iterable[Mapping[str, Any]], parsings: Mapping[str, Any]
) -> Columns:
    """Later rows, read as the `trained` columns were. Cells on another scale are refused."""
    columns = dict(columns)
    for known in trained:
        name = known["name"]
        cells, parsing = columns.get(name), parsings.get(name)
        if isinstance(cells, Labels) and parsing:
            if found := _core.parse_strings(name, cells, json.dumps(parsing)):
                columns[name] = _column(*found)
        elif cells is not None:
            _require_same_scale(name, cells, known)
    return columns


def _require_same_scale(name: str, cells: Any, known: Mapping[str, Any]) -> None:
    if isinstance(cells, Dates) and {cells.zoned, known.get("zoned")} == {True, False}:
        here, then, fix = ("a", "none", "drop") if cells.zoned else ("no", "one", "add")
        raise ValueError(
            f"column {name!r} has {here} time zone here, but had {then} in training; {fix} the "
            "zone, as with tz_localize"
        )
    if not is_numbers(cells):
        return
    # Polars' `to_numpy` turns dates beside numbers into counts of some unit.
    if known["kind"] == "date" and (np.abs(cells) > _MAX_DAYS).any():
        raise ValueError(f"column {name!r} held dates in training, but has numbers here")
    if known.get("percent") and np.nan_to_num(cells).any():
        raise ValueError(
            f"column {name!r} held percentages in training, but has plain numbers here, and 6.5 "
            "may be 6.5% or 650%; give strings with the sign, or train on numbers"
        )


def _try_all(columns: Columns) -> tuple[Columns, dict[str, Any], dict[str, ValueError]]:
    """The columns that convert, how each does, and why others that hold numbers do not."""
    parsed, parsings, errors = {}, {}, {}
    for name, cells in columns.items():
        if not isinstance(cells, Labels) or cells.nominal or not _has_digits(cells):
            continue
        try:
            if found := _core.parse_strings(name, cells, None):
                parsed[name], parsings[name] = _column(*found), json.loads(found[1])
        except ValueError as error:  # a stray word, or a mark that could be read in two ways
            errors[name] = error
    return parsed, parsings, errors


def _sample(values: list[str]) -> list[str]:
    return values[:: len(values) // 200 + 1]


def _has_digits(cells: Labels) -> bool:
    """A quick test that skips parsing for columns of words and documents."""
    return any(len(value) < 50 and any(map(str.isdigit, value)) for value in _sample(cells.values))


def _column(written: tuple[str, str, Any, list[str]], parsing: str) -> Any:
    _, kind, numbers, _ = written
    return Dates(numbers, json.loads(parsing).get("zoned")) if kind == "date" else numbers


def _example(cells: Labels) -> str:
    return cells.values[cells.codes[np.argmax(cells.codes != MISSING)]]


def _likewise(names: list[str]) -> str:
    others = ", ".join(map(repr, names[1:_MAX_NAMED])) + ", …" * (len(names) > _MAX_NAMED)
    return f" (likewise {others})" if others else ""
