"""`compare`, `audit`, `plot` and `bayes_error`: the commands, on a file, a frame or an array."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict, Unpack

import narwhals.stable.v2 as nw
import numpy as np

from . import _core, _external, _metrics, _table, _target
from ._base import to_json, unused
from ._load import adopt
from ._picture import Picture
from ._results import Audit, Comparison
from ._table import Data, Labels


class Choices(TypedDict, total=False):
    """Keywords that mean what the command's flags of the same names do."""

    task: str
    ignore: str | Sequence[str]
    id: str
    weight: str
    exposure: str
    separator: str
    group: str
    order: str
    types: Mapping[str, str]
    encoder: str | os.PathLike[str]
    metric: Any
    positive: Any
    priors: Mapping[Any, float]
    costs: Mapping[tuple[Any, Any], float]
    """The cost of each pair of a true class and a predicted class."""
    column_weights: Mapping[str, float]
    monotone: Mapping[str, str]
    """The direction, "up" or "down", in which the prediction may move as each column rises."""
    folds: int
    seed: int
    time_limit: float
    n_jobs: int
    format: str
    delimiter: str
    decimal: str
    header: bool
    skip: int
    sheet: str | int
    missing: str | Sequence[str]
    encoding: str
    date_format: str
    exact_spelling: bool
    labels: str | os.PathLike[str]
    label: Any


def _listed(names: Any) -> list[str]:
    return [names] if isinstance(names, str) else [str(name) for name in names]


def _is_path(data: Any) -> bool:
    return isinstance(data, str | os.PathLike)


def _is_name(target: Any) -> bool:
    return target is None or isinstance(target, str | int | np.integer)


def _source(data: Any, target: Any, categories: Sequence[str] = ()) -> tuple[Data, str | None]:
    """A path or columns, with the name of the target among them."""
    if _is_path(data):
        if not isinstance(target, str | None):
            raise TypeError("the target of a file is the name of one of its columns")
        return data, target
    data = _table.as_frame(data)
    exact: set[str | int] = {*categories}
    if target is None and hasattr(data, "columns"):
        exact.add(len(data.columns) - 1)
    elif _is_name(target):
        exact.add(str(target))
    table = _table.read(data, flags_are_numbers=False, categories=exact)
    if _is_name(target):
        if not isinstance(table, dict):
            counted = (f"c{at + 1}" for at in range(table.shape[1]))
            table = _table.split(table, map(str, getattr(data, "columns", counted)))
        return table, None if target is None else str(target)
    columns = table if isinstance(table, dict) else {_table.ARRAY: table}
    name = unused(getattr(target, "name", None), columns)
    if not isinstance(nw.from_native(target, series_only=True, pass_through=True), nw.Series):
        target = _target.as_array(target, data)
    return {**columns, name: _table.column(target)}, name


def _categories(choices: Choices) -> list[str]:
    """The columns whose cells are names, however much they look like numbers."""
    stated = [name for name, kind in (choices.get("types") or {}).items() if kind == "category"]
    return [str(name) for name in (choices.get("id"), choices.get("group"), *stated) if name]


def _dataset(function: str, data: Any, target: Any, choices: Choices) -> _core.Dataset:
    if unknown := choices.keys() - Choices.__optional_keys__:
        known = ", ".join(sorted(Choices.__optional_keys__))
        raise TypeError(f"unexpected keyword {min(unknown)!r}; the choices are {known}")
    given: dict[str, Any] = {key: value for key, value in choices.items() if value is not None}
    source, given["target"] = _source(data, target, _categories(choices))
    columns = source.items() if isinstance(source, dict) else ()
    nominal = (name for name, cells in columns if isinstance(cells, Labels) and cells.nominal)
    jobs = [given.get("id"), given.get("group"), given["target"], *_listed(given.get("ignore", ()))]
    media = {
        name: cells.medium
        for name, cells in columns
        if getattr(cells, "medium", None) and name not in jobs
    }
    given["types"] = {**dict.fromkeys(nominal, "category"), **media, **given.get("types", {})}
    forms: dict[str, Any] = {
        "ignore": _listed,
        "missing": _listed,
        "positive": _table.spell,
        "sheet": str,
        "metric": _metrics.own_name,
        "labels": os.fspath,
        "encoder": os.fspath,
        "label": _table.spell,
        "priors": lambda priors: [(_table.spell(key), prior) for key, prior in priors.items()],
        "costs": lambda costs: [(*map(_table.spell, key), cost) for key, cost in costs.items()],
        "monotone": lambda directions: list(directions.items()),
        "column_weights": lambda weights: list(weights.items()),
    }
    given |= {key: form(given[key]) for key, form in forms.items() if key in given}
    dataset = _core.Dataset(source, to_json(given), function, given.get("n_jobs"))
    if (metric := choices.get("metric")) is not None:
        _metrics.check_averaging(metric, len(dataset.header()[1]), choices.get("positive"))
    return dataset


def _models(models: Any) -> tuple[list[str], dict[str, Any]]:
    """The specs, and the estimator objects by name."""
    specs: list[str] = []
    estimators: dict[str, Any] = {}
    for model in [models] if isinstance(models, str) or hasattr(models, "fit") else models:
        if isinstance(model, str):
            specs.append(model)
        elif hasattr(model, "fit") and hasattr(model, "predict") and not isinstance(model, type):
            estimators[_external.name_of(model, estimators)] = model
        else:
            raise TypeError(
                f'a model is a spec such as "knn:k=5" or an estimator such as nabe.GaussianNB(), '
                f"not {model!r}"
            )
    return specs, estimators


def _label_type(data: Any, target: Any, name: str) -> str | None:
    """The type to give the classes, where their names alone would suggest another."""
    if _is_name(target):
        frame = nw.from_native(data, eager_only=True, pass_through=True)
        if not isinstance(frame, nw.DataFrame) or name not in frame.columns:
            return None
        target = frame.get_column(name).to_numpy()
    first = next((label for label in np.ravel(target) if not _table.is_missing(label)), None)
    return "?" if isinstance(first, bool | np.bool_) else "O" if isinstance(first, str) else None


def _native_features(data: Any, target: Any, names: list[str]) -> Any:
    """The caller's own frame or array with just these columns, or None if it has no such form."""
    frame = nw.from_native(data, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        return frame.select(names).to_native() if {*names} <= {*frame.columns} else None
    if _is_name(target) or names != [_table.ARRAY]:
        return None
    return data.tocsr() if hasattr(data, "tocsr") else np.asarray(data)


def _training(
    dataset: _core.Dataset, data: Any, target: Any, label_type: str | None
) -> tuple[_external.Training, bool]:
    """The rows for estimator objects, and whether they are in the caller's own form."""
    (_, classes, names), (origins, answers, weights) = dataset.header(), dataset.rows()
    native = None if dataset.has_media() else _native_features(data, target, names)
    X = (
        _external.as_input(dataset.features(None))
        if native is None
        else _external.rows_of(native, origins)
    )
    training = _external.Training(X, answers, _target.parse(classes, label_type), weights)
    return training, native is not None


def _test_set(dataset: _core.Dataset, test: Any, labels: Any, choices: Choices) -> _core.TestSet:
    name, categories = dataset.header()[0], _categories(choices)
    if not isinstance(test, tuple):
        return dataset.test_set(_source(test, name, categories)[0], labels)
    source, own_name = _source(test[0], test[1], categories)
    if isinstance(source, dict) and own_name in source:
        source[name] = source.pop(own_name)
    return dataset.test_set(source, labels)


def compare(
    data: Any,
    target: Any = None,
    *,
    models: Any = (),
    test: Any = None,
    test_labels: str | os.PathLike[str] | None = None,
    **choices: Unpack[Choices],
) -> Comparison:
    """Score the baselines and models on held-out rows, rank them, and say what limits them.

    Parameters
    ----------
    data : path, frame or array
    target : str or array, optional
        A column's name, or one label for each row. The default is the last column.
    models : specs such as "knn:k=5", or estimators, optional
        The default is every family that suits the data. An estimator, nabe's or any other with
        scikit-learn's interface, is cloned and fitted on the same folds and columns as the rest.
    test : path or frame, or a pair (X, y), optional
        The rows to score on, in place of folds.
    test_labels : path, optional
        The file of their labels, if they have none.
    """
    specs, estimators = _models(models)
    dataset = _dataset("compare", data, target, choices)
    test_set = None if test is None else _test_set(dataset, test, test_labels, choices)
    label_type, predictions = _label_type(data, target, dataset.header()[0]), []
    if estimators:
        training, is_native = _training(dataset, data, target, label_type)
        metric = choices.get("metric")
        for name, estimator in estimators.items():
            training.check(name, estimator, metric and _metrics.own_name(metric))
        if test_set is None:
            folds = dataset.folds()
            predictions = [training.cross_predict(*pair, folds) for pair in estimators.items()]
        else:
            X, y = test if isinstance(test, tuple) else (test, None)
            queries = _native_features(X, y, dataset.header()[2]) if is_native else None
            if queries is None:
                queries = _external.as_input(dataset.features(test_set))
            predictions = [training.predict(*pair, queries) for pair in estimators.items()]

    def fit(model: dict[str, Any]) -> Any:
        if model["name"] in estimators:
            return training.fit(estimators[model["name"]])
        return adopt(dataset.fit(model["spec"]), label_type)

    name = os.fspath(data) if _is_path(data) else "data"
    shown = {"target": target if isinstance(target, str) else None, **choices}
    shown["models"] = [*specs, *estimators.values()]
    keywords = (f", {key}={value!r}" for key, value in shown.items() if value not in (None, []))
    call = f"nabe.compare({name!r}" if _is_path(data) else f"nabe.compare({name}"
    call += "".join(keywords) + (")" if test is None else ", test=test)")
    return Comparison(dataset, dataset.compare(specs, predictions, test_set), name, call, fit)


def audit(data: Any, target: Any = None, **choices: Unpack[Choices]) -> Audit:
    """Find what limits any model: leaks, duplicates, doubtful labels and useless columns.

    `data` and `target` are as for `compare`.
    """
    return Audit(*_dataset("audit", data, target, choices).audit())


def bayes_error(X: Any, y: Any, **choices: Unpack[Choices]) -> tuple[float, float]:
    """Estimate the range (lower, upper) of the lowest error that a classifier can reach on X."""
    return _dataset("bayes_error", X, y, {"task": "classification", **choices}).bayes_error()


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
    "roc", "calibration", "curves", "importance", "precision-recall", "cost" and "forecast". `x` and
    `y` name the columns to draw; with none, nabe picks them. `data` and `target` are as for
    `compare`.
    """
    specs, estimators = _models(models)
    if estimators:
        raise TypeError(f'plot takes specs such as "knn:k=5", not {next(iter(estimators))}')
    return Picture(_dataset("plot", data, target, choices).plot(kind, specs, x, y))
