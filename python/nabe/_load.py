"""From a model file to the estimator that would have fitted it."""

import json
import os
from collections.abc import Callable
from typing import Any

import numpy as np

import nabe

from . import _core, _target
from ._base import Estimator, keys_of
from ._baselines import SPECS, DummyClassifier
from ._knn import WEIGHTS
from ._table import ARRAY


def load(path: str | os.PathLike[str]) -> Any:
    """A fitted estimator from a file that `save` or the `nabe` command wrote.

    Loading runs no code from the file. A model that the command trained finds its columns in a
    frame by name, and its classes are integers if all of them were written as integers.
    """
    try:
        return adopt(_core.Model.load(path))
    except (MemoryError, OSError, ValueError) as error:
        raise type(error)(f"{os.fspath(path)}: {error}") from None


def adopt(model: _core.Model, labels: str | None = None) -> Any:
    """`labels` is the type of the classes, for a model that has no note of it."""
    header = json.loads(model.header())
    try:
        note = json.loads(header["settings"].get("note", "null")) or _note_for(header)
        kind = getattr(nabe, note["estimator"])
        if not issubclass(kind, Estimator | DummyClassifier):
            raise TypeError(f"{note['estimator']} is not an estimator")
        estimator = kind(**note["parameters"])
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
        estimator._converts_times = note.get("converts_times", False)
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
    estimator, parameters = _estimator_for(header)
    return {
        "estimator": estimator,
        "parameters": parameters,
        "labels": None,
        "converts_times": True,
        "names": None if matrix else names,
        "named": not matrix,
        "width": header["columns"][0]["width"] if matrix else len(names),
    }


def _estimator_for(header: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The class, with parameters that state what was tuned."""
    family, keys = header["tuned"].partition(":")[0], keys_of(header["tuned"])
    settings, role = header["settings"], "Classifier" if header["classes"] else "Regressor"

    def stated(**fields: tuple[str, Callable[[str], Any]]) -> dict[str, Any]:
        return {name: read(keys[key]) for name, (key, read) in fields.items() if key in keys}

    priors = {"priors": dict(settings["priors"])} if settings["priors"] else {}
    seed, alpha = {"random_state": settings["seed"]}, stated(alpha=("alpha", float))
    match family:
        case "knn":
            weights = {spec_name: name for name, spec_name in WEIGHTS.items()}.get
            return f"KNeighbors{role}", {
                "scale": keys.get("scale", "standard"),
                "column_weights": dict(settings["column_weights"]) or None,
                **stated(n_neighbors=("k", int), weights=("weights", weights), p=("p", float)),
                **stated(
                    metric=("distance", lambda name: name.replace("-", "_")),
                    relevance=("relevance", str),
                ),
                **stated(recall=("recall", float)),
                **priors,
            }
        case "auto":
            objective = {key: settings[key] for key in ("metric", "positive") if settings[key]}
            return f"Auto{role}", objective | seed | priors
        case "additive":
            return f"Additive{role}", stated(pairs=("pairs", int), link=("link", str)) | priors
        case "kriging":
            link = {} if header["classes"] else stated(link=("link", str))
            form = stated(k=("k", int), trend=("trend", str))
            return f"Kriging{role}", form | link | seed | priors
        case "naive-bayes":
            kinds = stated(numeric=("numeric", str), text=("text", str), ngrams=("ngrams", int))
            return "NaiveBayes", kinds | alpha | priors
        case "aode":
            return "AODE", alpha | priors
        case "lda":
            return "LinearDiscriminantAnalysis", stated(diagonal=("diagonal", float)) | priors
        case "qda":
            mix = stated(pooling=("shrinkage", float), diagonal=("diagonal", float))
            return "QuadraticDiscriminantAnalysis", mix | priors
        case "gmm":
            size = stated(n_components=("components", int), covariance_type=("covariance", str))
            stop = stated(max_iter=("rounds", int), tol=("tolerance", float))
            return "GaussianMixtureClassifier", size | stop | seed | priors
        case "knn-density":
            return "KNNDensityClassifier", stated(k=("k", int), recall=("recall", float)) | priors
        case "mean" | "median":
            return f"{family.title()}Regressor", {}
    strategy = next(name for name, spec in SPECS.items() if spec == family)
    return "DummyClassifier", {"strategy": strategy} | seed
