"""`compare`, `audit`, `plot` and `bayes_error`: the commands, on a file, a frame or an array."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict, Unpack

from . import _core, _table, _target
from ._base import to_json, unused
from ._results import Audit, Comparison, Picture
from ._table import Data, Labels


class Choices(TypedDict, total=False):
    """Keywords that mean what the command's flags of the same names do."""

    task: str
    ignore: str | Sequence[str]
    id: str
    weight: str
    group: str
    order: str
    types: Mapping[str, str]
    metric: str
    positive: Any
    priors: Mapping[Any, float]
    costs: Mapping[tuple[Any, Any], float]
    """By true class and predicted class."""
    column_weights: Mapping[str, float]
    folds: int
    seed: int
    time_limit: float
    n_jobs: int
    delimiter: str
    decimal: str
    header: bool
    skip: int
    sheet: str | int
    missing: str | Sequence[str]
    encoding: str


def _listed(names: Any) -> list[str]:
    return [names] if isinstance(names, str) else [str(name) for name in names]


def _is_path(data: Any) -> bool:
    return isinstance(data, str | os.PathLike)


def _source(data: Any, target: Any) -> tuple[Data, str | None]:
    """A path or columns, with the name of the target among them."""
    if _is_path(data):
        if not isinstance(target, str | None):
            raise TypeError("the target of a file is the name of one of its columns")
        return data, target
    table = _table.read(data, flags_are_numbers=False)
    if target is None or isinstance(target, str | int):
        if not isinstance(table, dict):
            counted = (f"c{at + 1}" for at in range(table.shape[1]))
            table = _table.split(table, map(str, getattr(data, "columns", counted)))
        return table, None if target is None else str(target)
    columns = table if isinstance(table, dict) else {_table.ARRAY: table}
    name = unused(getattr(target, "name", None), columns)
    return {**columns, name: _table.column(_target.as_array(target, data))}, name


def _dataset(data: Any, target: Any, choices: Choices) -> _core.Dataset:
    if unknown := choices.keys() - Choices.__optional_keys__:
        known = ", ".join(sorted(Choices.__optional_keys__))
        raise TypeError(f"unexpected keyword {min(unknown)!r}; the choices are {known}")
    given: dict[str, Any] = {key: value for key, value in choices.items() if value is not None}
    source, given["target"] = _source(data, target)
    columns = source.items() if isinstance(source, dict) else ()
    nominal = (name for name, cells in columns if isinstance(cells, Labels) and cells.nominal)
    given["types"] = {**dict.fromkeys(nominal, "category"), **given.get("types", {})}
    forms: dict[str, Any] = {
        "ignore": _listed,
        "missing": _listed,
        "positive": _table.spell,
        "sheet": str,
        "metric": lambda name: name.replace("_", "-"),
        "priors": lambda priors: [(_table.spell(key), prior) for key, prior in priors.items()],
        "costs": lambda costs: [(*map(_table.spell, key), cost) for key, cost in costs.items()],
        "column_weights": lambda weights: list(weights.items()),
    }
    given |= {key: form(given[key]) for key, form in forms.items() if key in given}
    return _core.Dataset(source, to_json(given), given.get("n_jobs"))


def compare(
    data: Any,
    target: Any = None,
    *,
    models: str | Sequence[str] = (),
    test: Any = None,
    **choices: Unpack[Choices],
) -> Comparison:
    """Score the baselines and models honestly, rank them, and say what limits them.

    Parameters
    ----------
    data : path, frame or array
    target : str or array, optional
        A column's name, or one label for each row. The default is the last column.
    models : specs such as "knn:k=5", optional
        The default is every family that suits the data.
    test : path or frame, or a pair (X, y), optional
        Rows to score on, in place of folds.
    """
    dataset, specs = _dataset(data, target, choices), _listed(models)
    if isinstance(test, tuple):
        test = _source(*test)[0]
    elif test is not None:
        test = _source(test, None)[0]
    name = os.fspath(data) if _is_path(data) else "data"
    shown = {"target": target if isinstance(target, str) else None, "models": specs, **choices}
    keywords = (f", {key}={value!r}" for key, value in shown.items() if value not in (None, []))
    call = f"nabe.compare({name!r}" if _is_path(data) else f"nabe.compare({name}"
    call += "".join(keywords) + (")" if test is None else ", test=test)")
    return Comparison(dataset, dataset.compare(specs, test), name, call)


def audit(data: Any, target: Any = None, **choices: Unpack[Choices]) -> Audit:
    """Find what limits any model: leaks, duplicates, doubtful labels and useless columns.

    `data` and `target` are as for `compare`.
    """
    return Audit(*_dataset(data, target, choices).audit())


def bayes_error(X: Any, y: Any, **choices: Unpack[Choices]) -> tuple[float, float]:
    """The range, (lower, upper), of the least error that a classifier can reach on X."""
    return _dataset(X, y, {"task": "classification", **choices}).bayes_error()


def plot(
    data: Any,
    target: Any = None,
    *,
    kind: str = "regions",
    models: str | Sequence[str] = (),
    x: str | None = None,
    y: str | None = None,
    **choices: Unpack[Choices],
) -> Picture:
    """Draw decision regions, with one panel for each of `models`, or another `kind` of picture.

    The kinds are "regions", "voronoi", "density", "k", "learning", "dimensions", "confusion",
    "roc" and "calibration". `x` and `y` name the columns to draw; with none, nabe picks them.
    `data` and `target` are as for `compare`.
    """
    return Picture(_dataset(data, target, choices).plot(kind, _listed(models), x, y))
