"""Columns of strings, such as "$40,000" or "17.7%", that a file's reader takes as numbers."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from . import _core
from ._table import MISSING, Columns, Dates, Labels
from ._warnings import warn

_MAX_NAMED = 8
_MAX_CODES = 20
"""A column with more distinct integers than this is more likely numeric than coded."""


def parse(columns: Columns) -> tuple[Columns, dict[str, Any]]:
    """The training columns with such strings converted, and how each was, for `parse_again`."""
    parsed, parsings, ambiguous = _try_all(columns)
    if parsed:
        name = next(iter(parsed))
        warn(
            f"column {name!r} holds {parsings[name]['kind']}s as strings, such as "
            f"{_example(columns[name])!r}, and is read as they would be in a file; make it a "
            f"categorical to keep each as a category{_likewise([*parsed])}"
        )
    _warn_of_categories(columns, ambiguous)
    return columns | parsed, parsings


def warn_of_numbers(columns: Columns) -> None:
    """For an estimator to which strings are always categories or text."""
    parsed, _, ambiguous = _try_all(columns)
    _warn_of_categories(columns, [*parsed, *ambiguous])


def parse_again(columns: Columns, parsings: Mapping[str, Any]) -> Columns:
    """Later rows, read as the training rows were."""
    columns = dict(columns)
    for name, parsing in parsings.items():
        cells = columns.get(name)
        if isinstance(cells, Labels) and (
            found := _core.parse_strings(name, cells, json.dumps(parsing))
        ):
            columns[name] = _column(found[0])
            if found[2]:
                warn(
                    f"column {name!r} has {_example(cells)!r}, whose percent sign, currency or "
                    "unit is not as in training, so its scale may differ"
                )
    return columns


def warn_of_lost_percent(name: str) -> None:
    warn(
        f"column {name!r} held percentages in training, but has plain numbers here; they are "
        "taken as fractions, so that 6.5 is 650%"
    )


def _try_all(columns: Columns) -> tuple[Columns, dict[str, Any], list[str]]:
    """The columns that convert, how each does, and the names of those that nearly do."""
    parsed, parsings, ambiguous = {}, {}, []
    for name, cells in columns.items():
        if not isinstance(cells, Labels) or cells.nominal or not _has_digits(cells):
            continue
        try:
            found = _core.parse_strings(name, cells, None)
        except ValueError:  # a stray word, or a mark that could be read in two ways
            ambiguous.append(name)
            continue
        if found:
            parsed[name], parsings[name] = _column(found[0]), json.loads(found[1])
        elif _are_mostly_numbers(cells.values):
            ambiguous.append(name)
    return parsed, parsings, ambiguous


def _sample(values: list[str]) -> list[str]:
    return values[:: len(values) // 200 + 1]


def _has_digits(cells: Labels) -> bool:
    """A quick test that skips parsing for columns of words and documents."""
    return any(len(value) < 50 and any(map(str.isdigit, value)) for value in _sample(cells.values))


def _are_mostly_numbers(values: list[str]) -> bool:
    """Whole numbers are taken for codes if they are few or have leading zeros."""
    sample = _sample(values)
    numbers = [value for value in sample if value.strip("+- ").replace(".", "", 1).isdecimal()]
    padded = any(value[0] == "0" and value[1:2].isdecimal() for value in numbers)
    are_continuous = any("." in value for value in numbers) or len(values) > _MAX_CODES
    return 2 * len(numbers) > len(sample) and are_continuous and not padded


def _warn_of_categories(columns: Columns, names: list[str]) -> None:
    if names:
        warn(
            f"column {names[0]!r} holds numbers as strings, such as "
            f"{_example(columns[names[0]])!r}, so each is a category of its own; convert it to "
            f"numbers, or to a categorical if that is meant{_likewise(names)}"
        )


def _column(written: tuple[str, str, Any, list[str]]) -> Any:
    _, kind, numbers, _ = written
    return Dates(numbers) if kind == "date" else numbers


def _example(cells: Labels) -> str:
    return cells.values[cells.codes[np.argmax(cells.codes != MISSING)]]


def _likewise(names: list[str]) -> str:
    others = ", ".join(map(repr, names[1:_MAX_NAMED])) + ", …" * (len(names) > _MAX_NAMED)
    return f" (likewise {others})" if others else ""
