"""Loading a model file as the estimator that would have fitted it."""

import json
import os
from typing import Any

import numpy as np

import nabe

from . import _core, _params, _target
from ._base import Estimator, keys_of
from ._baselines import DummyClassifier
from ._monotone import constraints_of
from ._table import ARRAY


def load(path: str | os.PathLike[str]) -> Any:
    """Load a fitted estimator from a file that `save` or the `nabe` command wrote.

    Loading runs no code from the file. A model that the command trained finds its columns in a
    frame by name, and its classes are integers if all of them were written as integers.
    """
    try:
        return adopt(_core.load(path))
    except (MemoryError, OSError, ValueError) as error:
        raise type(error)(f"{os.fspath(path)}: {error}") from None


def adopt(parts: tuple[str, list[str], list[_core.Model]], label_type: str | None = None) -> Any:
    """The estimator for one model, or for a separator, several labels and a model for each.

    `label_type` is the type of the classes, for a model that has no note of it.
    """
    separator, labels, models = parts
    if not labels:
        return _adopt_one(models[0], label_type)
    estimators = [_adopt_one(model, None) for model in models]
    is_auto = isinstance(estimators[0], nabe.AutoClassifier)
    joined = nabe.AutoClassifier(**estimators[0].get_params() if is_auto else {})
    return joined._join(_target.parse(labels, None), estimators, separator)


def _adopt_one(model: _core.Model, labels: str | None) -> Any:
    header = json.loads(model.header())
    try:
        note = json.loads(header["settings"].get("note", "null")) or _note_for(header)
        kind = getattr(nabe, note["estimator"])
        if not issubclass(kind, Estimator | DummyClassifier):
            raise TypeError(f"{note['estimator']} is not an estimator")
        arrays = {
            n: np.array(note["parameters"][n], it) for n, it in note.get("arrays", {}).items()
        }
        estimator = kind(**note["parameters"] | arrays)
        classes = _target.parse(header["classes"], note["labels"] or labels)
        if kind is DummyClassifier:
            counts = [known["rows"] for known in json.loads(model.inspect())["classes"]]
            known = note.get("known", {})
            if "n_features_in_" in known:
                estimator.n_features_in_ = known["n_features_in_"]
            if "feature_names_in_" in known:
                estimator.feature_names_in_ = np.array(known["feature_names_in_"], object)
            return estimator._count(classes, counts)
        if note["named"]:
            estimator.feature_names_in_ = np.array(note["names"], object)
        if header["classes"]:
            estimator.classes_ = classes
        estimator.n_features_in_, estimator._names = note["width"], note["names"]
        estimator._counts_times = not note.get("converts_times") and note["names"] is None
        vars(estimator).update(
            {name: note["noted"][name] for name in kind._noted if "noted" in note}
        )
        estimator._parsings = dict(note.get("parsings", {}))
    except (AttributeError, KeyError, TypeError) as error:
        raise ValueError(
            f"the model's note on its estimator is not one of nabe's: {error}"
        ) from None
    estimator._matches_by_name = not header["roles"]["as_given"]
    estimator._adopt(model, header)
    return estimator


def _note_for(header: dict[str, Any]) -> dict[str, Any]:
    """What `save` would have noted about a model that the command trained."""
    names = [column["name"] for column in header["columns"]]
    matrix = names == [ARRAY] and header["columns"][0]["kind"] in ("vector", "sparse")
    task, settings = "classification" if header["classes"] else "regression", header["settings"]
    kind, parameters = _class_for(header["tuned"], task)
    given: dict[str, Any] = {
        name: dict(settings[name]) for name in ("priors", "column_weights") if settings[name]
    }
    if header["tuned"] == "auto":
        given |= {name: settings[name] for name in ("metric", "positive") if settings[name]}
    given["exposure"] = header["roles"].get("exposure")
    given["monotonic_cst"] = constraints_of(header, has_positive="positive" in given)
    return {
        "estimator": kind.__name__,
        "parameters": parameters | _accepted(kind, given | {"random_state": settings["seed"]}),
        "labels": None,
        "converts_times": True,
        "names": None if matrix else names,
        "named": not matrix,
        "width": header["columns"][0]["width"] if matrix else len(names),
    }


def _class_for(spec: str, task: str | None) -> tuple[Any, dict[str, Any]]:
    """The class that fits this spec, and the parameters that it has for the spec's keys."""
    name = spec.partition(":")[0]
    kinds = (getattr(nabe, public) for public in dir(nabe))
    fitting = [kind for kind in kinds if name in getattr(kind, "_families", ())]
    kind = min(fitting, key=lambda kind: kind._task != task)
    return kind, _accepted(kind, kind._parameters_for(spec))


def _accepted(kind: type, parameters: dict[str, Any]) -> dict[str, Any]:
    return {name: it for name, it in parameters.items() if name in _params.names_of(kind)}


def call_for(spec: str) -> str:
    """Return the call that makes the classifier for a spec that advice suggests."""
    kind, parameters = _class_for(spec, "classification")
    stated = {getattr(kind, "_keywords", {}).get(key) for key in keys_of(spec)}
    arguments = (f"{name}={json.dumps(it)}" for name, it in parameters.items() if name in stated)
    return f"nabe.{kind.__name__}({', '.join(arguments)})"
