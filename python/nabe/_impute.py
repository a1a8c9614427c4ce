"""Filling missing cells from the nearest rows."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, ClassVar

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.impute import MissingIndicator
from sklearn.metrics import pairwise_distances
from sklearn.utils import Tags

from . import _core, _filling, _table
from ._base import Batch, Unlabelled, spec
from ._neighbors import SEARCH_RULES, search_parameters
from ._params import CALLABLE, FLAG, NONE, Rule, Rules, choice, instance, whole
from ._recall import Approximate
from ._table import MISSING, Array, Columns, Data, Dates, Labels
from ._voters import weighting

_MAX_PAIRS = 2**22
"""The distances that are held at once under a callable."""


class KNNImputer(TransformerMixin, Approximate, Unlabelled):
    """An imputer that fills missing cells from the nearest rows that have them, as in scikit-learn.

    A number gets their mean, and a category their vote. Rows that tie for the last place share
    it. A frame with strings or dates comes back as a frame of the same kind.

    Parameters
    ----------
    missing_values : number, str or None
        The marker of a missing cell, beside NaN and None.
    n_neighbors : int
    weights : {"uniform", "distance", "inverse_square"} or callable
    metric : "nan_euclidean" or callable
        A callable takes two rows and `missing_values`. It, or callable weights, take only numbers.
    copy : bool
        False fills an array of floats in place.
    add_indicator : bool
        Whether to add a 0/1 column for each column that had missing cells in training.
    keep_empty_features : bool
        Whether a column with no value in training is kept, with zeros, or dropped.
    scale : {None, "standard", "range", "robust", "quantile"}
        How numbers are scaled to find the nearest rows, so that one large column does not pick
        them. The cells keep their unit.
    column_weights : dict, optional
        Multipliers of the differences in a frame's columns, by name, after scaling.
    recall : float
        See `NearestNeighbors`. This distance has only an exact search, so `recall_` is 1.
    n_jobs : int, optional
        The threads to use. None is every core.

    Attributes
    ----------
    indicator_ : MissingIndicator or None
    recall_ : float
    """

    _originals: Sequence[tuple[int, dict[str, Any]]] = ()
    """Each category column's position, and its values as they were given, by their spelling."""
    _missing: Sequence[float] = ()
    """The fraction of each column that was missing in training."""
    _rows: Array | None = None

    _noted = ("_originals", "_missing")
    _families = ("imputer",)
    _keywords: ClassVar = {"k": "n_neighbors", "weights": "weights", "scale": "scale"}
    _allowed: ClassVar[Rules] = {
        **SEARCH_RULES,
        "missing_values": [instance(Real | str, "a number, a str"), Rule("NA", _table.is_missing)],
        "n_neighbors": [whole(1)],
        "weights": [choice("uniform", "distance", "inverse_square"), CALLABLE, NONE],
        "metric": [choice("nan_euclidean"), CALLABLE],
        "scale": [choice("none", "standard", "range", "robust", "quantile"), NONE],
        **dict.fromkeys(["copy", "add_indicator", "keep_empty_features"], (FLAG,)),
    }

    def __init__(
        self,
        *,
        missing_values: Any = np.nan,
        n_neighbors: int = 5,
        weights: Any = "uniform",
        metric: Any = "nan_euclidean",
        copy: bool = True,
        add_indicator: bool = False,
        keep_empty_features: bool = False,
        scale: str | None = None,
        column_weights: dict[str, float] | None = None,
        recall: float = 1.0,
        n_jobs: int | None = None,
    ) -> None:
        self.missing_values, self.n_neighbors = missing_values, n_neighbors
        self.weights, self.metric, self.copy = weights, metric, copy
        self.add_indicator, self.keep_empty_features = add_indicator, keep_empty_features
        self.scale, self.column_weights = scale, column_weights
        self.recall, self.n_jobs = recall, n_jobs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _spec(self) -> str:
        keys = {"weights": weighting(self.weights), "scale": self.scale or "none"}
        return spec("imputer", k=self.n_neighbors, recall=self._recall_key(), **keys)

    @classmethod
    def _parameters_for(cls, spec: str) -> dict[str, Any]:
        return search_parameters(super()._parameters_for(spec))

    def _settings(self) -> dict[str, Any]:
        return {"column_weights": list((self.column_weights or {}).items())}

    def _python_only_part(self) -> str | None:
        return None if self._rows is None else "a callable"

    def _to_model_input(self, data: Data) -> Data:
        """Replace `missing_values` with NaN, and take all strings as categories."""
        if sparse.issparse(data):
            raise TypeError("X is sparse, but filling needs dense data; pass X.toarray()")
        if isinstance(data, dict):
            if wide := [name for name, cells in data.items() if np.ndim(cells) > 1]:
                raise ValueError(f"column {wide[0]!r} holds lists; give each position a column")
            return {name: self._to_model_input(column) for name, column in data.items()}
        marker = None if _table.is_missing(self.missing_values) else self.missing_values
        if isinstance(data, Labels):
            name = None if marker is None else _table.spell(marker)
            code = data.values.index(name) if name in data.values else MISSING
            codes = np.where(data.codes == code, np.uint32(MISSING), data.codes)
            return replace(data, codes=codes, nominal=True)
        if isinstance(data, np.ndarray) and isinstance(marker, Real):
            # A frame's single-precision cells have been widened, and the marker among them too.
            with np.errstate(over="ignore"):
                single = np.float32(marker)
            is_marker = (data == marker) | (np.isfinite(single) & (data == single))
            return np.where(is_marker, data.dtype.type("nan"), data)
        return data

    def _read(self, X: Any, *, first: bool) -> Data:
        data = super()._read(X := _table.as_frame(X), first=first)
        if first:
            self._originals = [
                (at, {_table.spell(it): it for it in _table.factorise(_cells(X, at))[0]})
                for at, _ in _table.label_columns(data)
            ]
        return data

    def _fit_checked(self, batch: Batch) -> None:
        rows = self._to_model_input(batch.data)
        self._missing = _gaps(rows).mean(axis=0).tolist()
        # The caller may go on to fill these very cells.
        super()._fit_checked(replace(batch, data=rows.copy()))
        self._rows = None
        if callable(self.metric) or callable(self.weights):
            if self.scale not in (None, "none") or self.column_weights:
                raise ValueError("scale and column_weights do not go with a callable")
            self._rows = _table.matrix(rows).copy()

    def _set_fitted_attributes(self) -> None:
        missing = np.array(self._missing or [0] * self.n_features_in_)
        self._is_empty: Array = missing == 1
        self.indicator_: Any = None
        if self.add_indicator:
            marked = np.where(missing[None] > 0, np.nan, 0)
            self.indicator_ = MissingIndicator(error_on_new=False).fit(marked)

    def _kept(self) -> Array:
        return np.flatnonzero(~self._is_empty | self.keep_empty_features)

    def transform(self, X: Any) -> Any:
        """Fill the missing cells.

        The result is an array, unless X is a frame with strings or dates.
        """
        X = _table.as_frame(X)
        if self._matches_by_name and hasattr(X, "columns"):
            X = self._own_columns(X)
        data = self._queries(X)
        gaps = _gaps(data)
        flags = gaps[:, [] if self.indicator_ is None else self.indicator_.features_]
        if self._rows is not None:
            filled = self._filled_by_callables(_table.matrix(data))
        else:
            columns = _core.impute(self._model, data, self.n_jobs)
            if any(kind in ("category", "date") for _, kind, _, _ in columns):
                return self._like(X, [*_table.unpack(columns).values()], gaps, flags)
            filled = np.column_stack([cells for _, _, cells, _ in columns])
        filled[:, self._is_empty] = 0
        if isinstance(X, np.ndarray) and X.dtype in (np.float32, np.float64):
            if self.copy or not X.flags.writeable:
                filled = filled.astype(X.dtype, copy=False)
            else:
                X[gaps], filled = filled[gaps], X
        if len(self._kept()) < filled.shape[1]:
            filled = filled[:, self._kept()]
        return np.hstack([filled, flags]) if flags.size else filled

    def _own_columns(self, X: Any) -> Any:
        """Select the columns that a model from the command has, in its order."""
        frame = nw.from_native(X, eager_only=True)
        for column in self._header["columns"]:
            name, kind = column["name"], column["kind"]
            if name not in frame.columns:
                raise ValueError(f"column {name!r} is missing")
            if kind != "category" and frame.schema[name] == nw.String:
                raise ValueError(f"column {name!r} held {kind}s in training; convert its strings")
        return frame.select(self._names).to_native()

    def _like(self, X: Any, columns: list[Array], gaps: Array, flags: Array) -> Any:
        """Columns that are not all numbers, in X's own kind of table and with its own values."""
        frame = nw.from_native(X, eager_only=True, pass_through=True)
        is_frame, kept = isinstance(frame, nw.DataFrame), self._kept()
        for at, known in self._originals:
            columns[at] = np.array(
                [name if known.get(name) is None else known[name] for name in columns[at]], object
            )
        for at in np.flatnonzero(self._is_empty).tolist():
            columns[at] = np.zeros(len(gaps))
        if not is_frame:
            parts = (_filling.cells(_cells(X, at), gaps[:, at], columns[at]) for at in kept)
            return np.column_stack([*(np.array(it, object) for it in parts), flags.astype(float)])
        backend, names = frame.implementation, frame.columns
        changed = [
            nw.new_series(names[at], columns[at], backend=backend)
            if self._is_empty[at]
            else _filling.series(frame.get_column(names[at]), gaps[:, at], columns[at])
            for at in kept
            if gaps[:, at].any()
        ]
        added = self.get_feature_names_out()[len(kept) :]
        changed += [
            nw.new_series(name, cells.astype(float), backend=backend)
            for name, cells in zip(added, flags.T, strict=True)
        ]
        frame = frame[:, kept.tolist()]
        return (frame.with_columns(changed) if changed else frame).to_native()

    def _filled_by_callables(self, queries: Array) -> Array:
        rows: Any = self._rows
        filled, gaps = queries.astype(float), np.isnan(queries)
        holed, step = np.flatnonzero(gaps.any(axis=1)), max(_MAX_PAIRS // len(rows), 1)
        for block in np.split(holed, range(step, len(holed), step)) if holed.size else []:
            distances = self._distances(queries[block], rows)
            for column in np.flatnonzero(gaps[block].any(axis=0) & ~self._is_empty):
                lacking, donors = gaps[block, column], ~np.isnan(rows[:, column])
                to_donors = distances[lacking][:, donors]
                nearest = to_donors.argsort(axis=1, kind="stable")[:, : self.n_neighbors]
                votes = self._votes(np.take_along_axis(to_donors, nearest, axis=1))
                sums = (votes * rows[donors, column][nearest]).sum(axis=1)
                totals = votes.sum(axis=1)
                means = np.full(len(sums), rows[donors, column].mean(dtype=float))
                filled[block[lacking], column] = np.divide(sums, totals, means, where=totals != 0)
        return filled

    def _distances(self, queries: Array, rows: Array) -> Array:
        marker: Any = self.missing_values if isinstance(self.missing_values, Real) else np.nan
        a, b = (np.where(np.isnan(cells), marker, cells) for cells in (queries, rows))
        options = {"ensure_all_finite": "allow-nan", "missing_values": marker}
        return pairwise_distances(a, b, self.metric, **options)

    def _votes(self, distances: Array) -> Array:
        """Weigh donors.

        Infinite weights share a row's whole vote, and an undefined distance has none.
        """
        power = {"distance": 1.0, "inverse_square": 2.0}.get(self.weights, 0.0)
        with np.errstate(divide="ignore"):
            given = self.weights(distances) if callable(self.weights) else distances**-power
        votes = np.where(np.isnan(distances), 0, np.asarray(1 if given is None else given, float))
        votes = np.where(np.isinf(votes).any(axis=1, keepdims=True), np.isinf(votes), votes)
        return np.nan_to_num(votes)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return the names of the columns that are kept, and then of the indicators.

        `input_features` must be the names seen in `fit`, if it saw any.
        """
        names = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        marked = [] if self.indicator_ is None else names[self.indicator_.features_]
        added = [f"missingindicator_{name}" for name in marked]
        return np.array([*names[self._kept()], *added], object)


def _gaps(data: Data | Columns) -> Array:
    if isinstance(data, dict):
        return np.column_stack([*map(_gaps, data.values())])
    if isinstance(data, Labels):
        return data.codes == MISSING
    return np.isnan(data.days if isinstance(data, Dates) else data)


def _cells(X: Any, at: int) -> list[Any]:
    """A column's cells as they were given."""
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        return frame.get_column(frame.columns[at]).to_list()
    if isinstance(X, np.ndarray) and X.dtype.kind in "mM":
        return list(X[:, at])  # as objects, nanoseconds would turn into integers
    cells = np.asarray(X, object)
    return cells.reshape(len(cells), -1)[:, at].tolist()
