"""What every estimator shares: checking input, fitting the compiled model, and saving it."""

import copy
import copyreg
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from numbers import Integral
from types import MappingProxyType
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from . import _core, _media, _params, _strings, _table, _target
from ._decisions import Decisions, Threshold, stated_threshold
from ._fitted import ReadOnlyFit
from ._locking import Locked, lock_of, snapshot, transaction
from ._table import Array, Columns, Data, Labels

_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))


def _reduce(compiled: Any) -> tuple[Any, ...]:
    return type(compiled), compiled.__getnewargs__()


# Pickle's two oldest protocols do not call `__getnewargs__` by themselves.
copyreg.pickle(_core.Model, _reduce)
copyreg.pickle(_core.Density, _reduce)


def spec(name: str, **keys: object) -> str:
    """A model spec, without the keys that are None."""
    stated = (f"{key}={value}".lower() for key, value in keys.items() if value is not None)
    return f"{name}:{','.join(stated)}".rstrip(":")


def keys_of(spec: str) -> dict[str, str]:
    pairs = (pair.partition("=") for pair in spec.partition(":")[2].split(","))
    return {key.strip(): value.strip() for key, _, value in pairs if value}


def _parsed(value: str) -> int | float | str:
    for kind in int, float:
        with suppress(ValueError):
            return kind(value)
    return value


def seed(random_state: Any) -> int:
    """Return the seed. None is 0, as for the command's --seed, so results are reproducible."""
    if random_state is None or isinstance(random_state, Integral):
        return int(random_state or 0) % 2**64
    return int(check_random_state(random_state).randint(2**31 - 1))


def to_json(value: object) -> str:
    """Write JSON, with NumPy's values as Python's and anything else that JSON lacks as null."""
    plain = _with_string_keys(value)
    return json.dumps(plain, default=lambda item: getattr(item, "tolist", lambda: None)())


def _with_string_keys(value: object) -> object:
    if not isinstance(value, dict):
        return value
    return {str(key): _with_string_keys(item) for key, item in value.items()}


def unused(name: object, columns: Columns) -> str:
    """The name, or else "y", lengthened until no column has it."""
    name = name if isinstance(name, str) and name else "y"
    return unused(f"{name}_", columns) if name in columns else name


def class_model(
    classes: Array, totals: Array, spec: str, column: str | None = None, **settings: Any
) -> _core.Model:
    """A baseline over classes with these numbers of rows. It counts a file's rows by `column`."""
    codes = np.arange(len(classes), dtype=np.uint32)
    table: Columns = {
        column or "c1": Labels([], np.full(len(codes), _table.MISSING, np.uint32), nominal=True)
    }
    roles = {"target": unused("y", table), "weight": unused("rows", table)}
    table |= {roles["target"]: Labels(_target.names(classes), codes), roles["weight"]: totals}
    given = to_json(roles | {"task": "classification", "as_given": True}), to_json(settings)
    return _core.Model.fit(table, spec, *given, {}, "{}", None)


@dataclass(frozen=True)
class Batch:
    """Checked rows to learn from."""

    data: Data
    answers: Any
    weights: Array | None
    first: bool
    """Whether the rows start a fit, and do not add to one."""
    target_name: object = None


class Estimator(ReadOnlyFit, Locked, BaseEstimator):
    """The base estimator. Subclasses give their spec, and read fitted attributes from the model."""

    _allowed: ClassVar[_params.Rules] = {}
    _task: ClassVar[str | None] = None
    _flags_are_numbers: ClassVar[bool] = True
    """Whether True and False are 1 and 0, as in scikit-learn, and not two categories."""
    _keeps_rows: ClassVar[bool] = False
    _noted: ClassVar[tuple[str, ...]] = ()
    """Private attributes of plain data that the model file holds for `load`."""
    _families: ClassVar[tuple[str, ...]] = ()
    """The names of the specs that load as this class."""
    _keywords: ClassVar[Mapping[str, str]] = MappingProxyType({})
    """The parameter that each key of those specs stands for."""

    n_jobs: int | None
    n_features_in_: int
    _model: _core.Model
    _header: dict[str, Any]
    _names: list[str] | None
    """The model's names for the columns, or None if it was fitted on a matrix."""
    _plain_width = -1
    """An array of floats this wide goes to the model with no further check."""
    _matches_by_name = False
    """Whether frames may have other columns too, as for a model that the command trained."""
    _counts_times = False
    """Some files of format 1 took an array of times as counts of its unit."""
    _parsings: Mapping[str, Any] = MappingProxyType({})
    """The parsing of each string column that turned out to be numbers or dates, by name."""

    def _spec(self) -> str:
        return self._keyword_spec()

    def _keyword_spec(self, **others: object) -> str:
        """The first of `_families` with this class's `_keywords`, and `others` over those."""
        keys = {key: getattr(self, name, None) for key, name in self._keywords.items()}
        return spec(self._families[0], **keys | others)

    def _tuned(self) -> dict[str, str]:
        """The keys of the fitted model's spec. A search in Python has none."""
        return keys_of(self._header.get("tuned", ""))

    def _settings(self) -> dict[str, Any]:
        return {}

    def _stated_arrays(self) -> dict[str, Array]:
        """The settings that are arrays, by the names that the family reads."""
        return {}

    @classmethod
    def _parameters_for(cls, spec: str) -> dict[str, Any]:
        """The parameters that say what a spec of one of `_families` does."""
        keys = keys_of(spec)
        return {name: _parsed(keys[key]) for key, name in cls._keywords.items() if key in keys}

    def _to_model_input(self, data: Data) -> Data:
        """The checked data as the model takes it."""
        return data

    def _encode_target(self, y: Any, first: bool, classes: Any) -> Labels | Array | None:
        return None

    def _set_fitted_attributes(self) -> None:
        """Set the fitted attributes."""

    def _current(self) -> _core.Model:
        """The model, with any parameters that were assigned."""
        return self._model

    def _python_only_part(self) -> str | None:
        """Describe the part of this estimator that the compiled model does not hold, if any."""
        return None

    def _require_compiled(self, refusal: str) -> None:
        if python_only := self._python_only_part():
            raise ValueError(f"{refusal} {python_only}")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_header")

    def _read(self, X: Any, *, first: bool) -> Data:
        X = _table.as_frame(X)
        if first:
            self._matches_by_name, self._counts_times = False, False
        elif self._counts_times and isinstance(X, np.ndarray) and X.dtype.kind in "mM":
            X = X.astype(float)
        categories = () if first else self._columns_of_kind("category")
        data = _table.read(X, flags_are_numbers=self._flags_are_numbers, categories=categories)
        named = hasattr(X, "columns")
        if first:
            self._names = list(data) if isinstance(data, dict) else None
            self._parsings = {}
        elif self._matches_by_name and named and isinstance(data, dict):
            return self._as_in_training(data)
        if first and not named:
            # scikit-learn's check would do just this, after a slow search for frame libraries.
            self.n_features_in_ = _table.shape(data)[1]
            if hasattr(self, "feature_names_in_"):
                del self.feature_names_in_
        else:
            shaped = X if named else np.broadcast_to(0, _table.shape(data))
            validate_data(self, shaped, reset=first, skip_check_array=True)
        if self._names is None and getattr(self, "encoder", None):
            raise ValueError("the encoder needs a column of text, or of pictures as pathlib.Path")
        if self._names is None:
            return _table.matrix(data)
        columns = _table.split(data, self._names)
        if not first:
            return self._as_in_training(columns)
        if self._takes_plain_columns():
            columns = _media.draw(columns, getattr(self, "encoder", None), self.n_jobs)
            columns, self._parsings = _strings.parse(columns)
        elif not self.__sklearn_tags__().input_tags.categorical:
            _strings.warn_of_numbers(columns)
        return columns

    def _takes_plain_columns(self) -> bool:
        return type(self)._to_model_input is Estimator._to_model_input

    def _columns_of_kind(self, kind: str) -> set[str | int]:
        """Return the names of the columns of this kind, and their positions where those count."""
        if self._names is None:
            return set()
        found = {c["name"] for c in self._header.get("columns", ()) if c["kind"] == kind}
        by_position = () if self._matches_by_name else enumerate(self._names)
        return found | {at for at, name in by_position if name in found}

    def _as_in_training(self, columns: Columns) -> Columns:
        trained = self._header.get("columns", ())
        columns = _media.draw_again(columns, trained, self.n_jobs)
        return _strings.parse_again(columns, trained, self._parsings)

    def _queries(self, X: Any) -> Data:
        if (
            type(X) is np.ndarray
            and X.shape[1:] == (self._plain_width,)
            and X.dtype in _FLOATS
            and X.flags.c_contiguous
            and len(X)
        ):
            return X
        check_is_fitted(self)
        return self._to_model_input(self._read(X, first=False))

    def _learn(self, X: Any, y: Any, sample_weight: Any, first: bool, classes: Any = None) -> Self:
        """Fit, or add to the fit. An error leaves the estimator as it was."""
        with transaction(self) as updated, updated._fitting():
            _params.validate(updated)
            data = updated._read(X, first=first)
            answers = updated._encode_target(y, first, classes)
            weights = _target.weights(sample_weight, _table.shape(data)[0])
            weights = _media.without_undecodable(data, weights)
            updated._fit_checked(Batch(data, answers, weights, first, getattr(y, "name", None)))
            updated._finish_fit()
        return self

    def _learn_more(self, X: Any, y: Any, sample_weight: Any, classes: Any = None) -> Self:
        with lock_of(self):
            first = not self.__sklearn_is_fitted__()
            if first and self._keeps_rows:
                X = copy.copy(X)  # a caller with batches may reuse one buffer
            return self._learn(X, y, sample_weight, first, classes)

    def _fit_checked(self, batch: Batch) -> None:
        table, roles = self._labelled(batch)
        if batch.first:
            settings = to_json({**self._settings(), "note": self._note()})
            given = to_json(roles), settings, self._stated_arrays(), to_json(self._parsings)
            self._model = _core.Model.fit(table, self._spec(), *given, self.n_jobs)
        else:
            self._model = self._model.updated(table, roles["weight"], self.n_jobs)
        self._header = json.loads(self._model.header())

    def _labelled(self, batch: Batch) -> tuple[Columns, dict[str, Any]]:
        """Build one table with the target and weights as columns, and the roles that say so."""
        data, answers, weights = self._to_model_input(batch.data), batch.answers, batch.weights
        table = dict(data) if isinstance(data, dict) else {_table.ARRAY: data}
        roles: dict[str, Any] = {"as_given": True, "unlabelled": answers is None, "weight": None}
        if answers is not None:
            check_lengths(data, answers)
            name = batch.target_name
            target = unused(name, table) if batch.first else self._header["roles"]["target"]
            table[target], roles["target"], roles["task"] = answers, target, self._task
        if weights is not None:
            roles["weight"] = unused("sample_weight", table)
            table[roles["weight"]] = weights
        if (names := _media.file_names(data)) is not None:
            table[_core.FILE_NAMES], roles["id"] = names, _core.FILE_NAMES
        return table, roles

    def _of_shard(self, X: Any, y: Any, sample_weight: Any, n_jobs: int | None) -> _core.Model:
        """A model of these rows alone, with this fit's settings, to be merged with others."""
        with (reader := snapshot(self))._fitting():
            data = reader._read(X, first=False)
            answers = reader._encode_target(y, False, None)
        weights = _target.weights(sample_weight, _table.shape(data)[0])
        table, roles = self._labelled(Batch(data, answers, weights, first=False))
        return self._model.of_shard(table, roles["weight"], n_jobs)

    def _adopt(self, model: _core.Model, header: dict[str, Any]) -> None:
        """Take a model that was fitted elsewhere, on the columns and classes already set."""
        with self._fitting():
            self._model, self._header = model, header
            self._finish_fit()

    def _finish_fit(self) -> None:
        plain = self._names is None and self._takes_plain_columns()
        self._plain_width = self.n_features_in_ if plain else -1
        self._set_fitted_attributes()

    def _note(self) -> str:
        """Return the note that `load` needs to restore this estimator."""
        nabe_class: Any = next(
            kind for kind in type(self).__mro__ if kind.__module__.startswith("nabe.")
        )
        labels = getattr(getattr(self, "classes_", None), "dtype", None)
        parameters = {name: getattr(self, name, None) for name in _params.names_of(nabe_class)}
        note = {
            "estimator": nabe_class.__name__,
            "parameters": parameters,
            "arrays": {n: it.dtype.str for n, it in parameters.items() if type(it) is np.ndarray},
            "labels": None if labels is None else labels.str,
            "names": self._names,
            "named": hasattr(self, "feature_names_in_"),
            "width": self.n_features_in_,
            "converts_times": not self._counts_times,
            "parsings": self._parsings,
            "noted": {name: getattr(self, name) for name in self._noted},
        }
        return to_json(note)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file that `nabe.load` and the `nabe` command read."""
        check_is_fitted(self)
        assigned = self._assigned and f"the {min(self._assigned)} that was assigned"
        if python_only := self._python_only_part() or assigned:
            raise ValueError(f"a model file cannot hold {python_only}; use pickle")
        self._current().save(path)

    def inspect(self) -> dict[str, Any]:
        """Return what the model learned, as `nabe inspect --json` gives it."""
        check_is_fitted(self)
        self._require_compiled("inspect cannot show")
        return json.loads(self._current().inspect())


def check_lengths(data: Data, answers: Any) -> None:
    lengths = [_table.shape(data)[0], len(getattr(answers, "codes", answers))]
    if lengths[0] != lengths[1]:
        raise ValueError(f"Found input variables with inconsistent numbers of samples: {lengths}")


class Unlabelled(Estimator):
    """An estimator with no target."""

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from the rows of X. y is ignored."""
        return self._learn(X, None, None, first=True)


class Predictor(Decisions, Estimator):
    """An estimator with a target."""

    def _settings(self) -> dict[str, Any]:
        return {"seed": seed(self.random_state)} if hasattr(self, "random_state") else {}

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from the rows of X, each of which counts `sample_weight` times."""
        return self._learn(X, y, sample_weight, first=True)

    def explain(self, X: Any, row: int = 0) -> dict[str, Any]:
        """Explain the prediction for one row of X, as `nabe explain --json` does."""
        data = self._queries(X)
        self._require_compiled("explain cannot follow")
        rows = _table.shape(data)[0]
        if not -rows <= row < rows:
            raise IndexError(f"there is no row {row} among {rows}")
        return json.loads(self._current().explain(data, row % rows))


class Classifier(ClassifierMixin, Predictor):
    _task = "classification"

    classes_: Any

    def _encode_target(self, y: Any, first: bool, classes: Any) -> Any:
        y = _target.as_array(y, self)
        if self._matches_by_name:
            y = _target.respelt(y, self.classes_)
            classes = None if classes is None else _target.respelt(classes, self.classes_)
        declared = None if classes is None else np.unique(classes)
        if first and declared is None:
            self.classes_, codes = _target.encode(y)
            _target.warn_of_names(len(self.classes_), len(y))
        else:
            if first:
                self.classes_ = declared
            elif declared is not None and set(declared) != set(self.classes_):
                raise ValueError(
                    f"`classes={classes!r}` is not the same as on last call to partial_fit, "
                    f"was: {self.classes_!r}"
                )
            elif declared is None:
                self._admit_classes(y)
            codes = _target.encode_among(y, self.classes_)
        return Labels(_target.names(self.classes_), codes)

    def _admit_classes(self, y: Array) -> None:
        """Add to `classes_` any new class of a later batch, if the estimator can learn one."""

    def _settings(self) -> dict[str, Any]:
        return {**super()._settings(), "priors": self._priors(self.priors)}

    def _priors(self, priors: Any) -> list[tuple[str, float]]:
        """Priors in the order of the classes, or by class in a dict, as the settings take them."""
        if priors is None:
            return []
        if isinstance(priors, dict):
            return [(_target.name_among(key, self.classes_), p) for key, p in priors.items()]
        shares = _target.prior_shares(priors, self.classes_)
        return list(zip(_target.names(self.classes_), shares, strict=True))

    def predict(self, X: Any) -> Array:
        """Predict the class of each row."""
        data = self._queries(X)
        return self.classes_[self._model.predict(data, self.n_jobs)]

    def decide(self, X: Any, threshold: Threshold) -> Array:
        """Predict the class of each row under a threshold such as `{"bad": 0.15}`.

        That class is predicted exactly where its probability is at least the threshold.
        """
        data, stated = self._queries(X), stated_threshold(self, threshold or {})
        self._require_compiled("a threshold cannot follow")
        return self.classes_[_core.decide(self._current(), data, stated, self.n_jobs)]

    def predict_proba(self, X: Any) -> Any:
        """Return each row's probability for each of `classes_`."""
        data = self._queries(X)
        return self._model.outputs(data, self.n_jobs)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy: the fraction of rows that are predicted correctly."""
        if self._matches_by_name:  # the command keeps labels as they were typed
            y = _target.respelt(y, self.classes_)
        return super().score(X, y, sample_weight)


class Regressor(RegressorMixin, Predictor):
    _task = "regression"

    def _encode_target(self, y: Any, first: bool, classes: Any) -> Any:
        return _target.regression_values(_target.as_array(y, self))

    def predict(self, X: Any) -> Array:
        """Predict the value of each row."""
        data = self._queries(X)
        return self._model.predict(data, self.n_jobs)


class Incremental(Classifier):
    """A classifier for which learning in batches equals learning at once."""

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add rows. The first call names all the `classes`, unless its own rows have them all.

        Whatever is tuned or binned is fixed by the first batch.
        """
        return self._learn_more(X, y, sample_weight, classes)
