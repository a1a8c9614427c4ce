"""Classification and regression by the vote of all training rows within a radius."""

from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np

from . import _core
from ._base import spec
from ._neighbors import SEARCH_KEYWORDS, SEARCH_RULES, RadiusBase, by_query
from ._outputs import SeveralClasses, SeveralValues
from ._params import ARRAY, CALLABLE, NONE, Rules, choice, instance
from ._table import Array
from ._voters import Voting, weighting
from ._warnings import warn


class _RadiusVote(RadiusBase, Voting):
    _families = ("radius",)
    _keywords: ClassVar = {"r": "radius", "weights": "weights", **SEARCH_KEYWORDS}
    _allowed: ClassVar[Rules] = {
        **SEARCH_RULES,
        "weights": [choice("uniform", "distance", "inverse_square"), CALLABLE, NONE],
    }

    def __init__(
        self,
        radius: float = 1.0,
        *,
        weights: Any = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = 2,
        metric: Any = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        scale: str | None = None,
        column_weights: dict[str, float] | None = None,
    ) -> None:
        self.radius, self.weights = radius, weights
        self.metric, self.p, self.metric_params = metric, p, metric_params
        self.algorithm, self.leaf_size, self.n_jobs = algorithm, leaf_size, n_jobs
        self.scale, self.column_weights = scale, column_weights

    def fit(self, X: Any, y: Any) -> Self:  # type: ignore[override]
        """Index the rows of X. y has one target, or a column for each of several."""
        return self._learn(X, y, None, first=True)

    def _spec(self) -> str:
        keys = {"r": self.radius or 0, "weights": weighting(self.weights), "outside": "error"}
        return spec("radius", **keys, **self._search_keys())

    def _vote(self, X: Any, classes: list[int]) -> list[Array]:
        """Vote for each target, given its number of classes. A row with no neighbour gets NaN."""
        data, weights = self._optional_queries(X), weighting(self.weights)
        is_compiled = not self._python_only_part() and self._tuned()["weights"] == weights
        if is_compiled and data is not None and not self._is_graph(data):
            return [_core.outputs_within(self._model, data, self.radius, self.n_jobs)]
        lists = distances, _, starts = self._within(data, None)
        votes = self._callable_votes(distances, starts) if callable(self.weights) else 1
        outputs = self._tally((None, weights), lists, votes, classes)
        return [np.where(np.diff(starts)[:, None] > 0, output, np.nan) for output in outputs]

    def _callable_votes(self, distances: Array, starts: Array) -> Array:
        """Return votes of at most 1 in size. Infinite ones share a row's whole vote."""
        lists = by_query(distances.copy(), starts)
        votes = []
        for near, given in zip(lists, self.weights(lists), strict=True):
            each = np.broadcast_to(np.asarray(given, float), near.shape)
            if not (each >= 0).all() or (near.size and not each.any()):
                raise ValueError(
                    f"weights gave {each} for the distances {near}; "
                    "they must be 0 or more, and not all 0"
                )
            votes.append(np.isinf(each) if np.isinf(each).any() else each / each.max(initial=0))
        return np.concatenate(votes)


class RadiusNeighborsClassifier(_RadiusVote, SeveralClasses):
    """The vote of the training rows within a radius, as in scikit-learn.

    Frames may hold strings and missing cells. A tied vote goes to the class with the nearest
    voter. The parameters that are not listed here are those of `NearestNeighbors`.

    Parameters
    ----------
    radius : float
        Rows at this distance or less vote.
    weights : {"uniform", "distance", "inverse_square"} or callable
        A callable takes an array that holds each query's distances.
    outlier_label : label, list of labels or "most_frequent", optional
        The label of a row with no neighbour. By default such a row is an error.

    Attributes
    ----------
    classes_ : array, or a list of them for several targets
    outlier_label_ : list with a label for each target, or None
    """

    _allowed: ClassVar[Rules] = {
        **_RadiusVote._allowed,
        "outlier_label": [instance(Real | str | np.bool_, "a label"), ARRAY, NONE],
    }

    def __init__(
        self,
        radius: float = 1.0,
        *,
        weights: Any = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = 2,
        metric: Any = "minkowski",
        outlier_label: Any = None,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        scale: str | None = None,
        column_weights: dict[str, float] | None = None,
    ) -> None:
        self.radius, self.weights, self.outlier_label = radius, weights, outlier_label
        self.metric, self.p, self.metric_params = metric, p, metric_params
        self.algorithm, self.leaf_size, self.n_jobs = algorithm, leaf_size, n_jobs
        self.scale, self.column_weights = scale, column_weights

    def _set_fitted_attributes(self) -> None:
        targets, given = self._classes_by_target(), self.outlier_label
        self.outlier_label_: list[Any] | None = None
        if isinstance(given, str) and given == "most_frequent":
            pairs = zip(targets, self._voters()[0], strict=True)
            self.outlier_label_ = [classes[np.bincount(y).argmax()] for classes, y in pairs]
        elif given is not None:
            labels = [given] * len(targets) if np.isscalar(given) else list(given)
            if len(labels) != len(targets):
                raise ValueError(
                    f"outlier_label has {len(labels)} labels, but y has {len(targets)} targets"
                )
            for classes, label in zip(targets, labels, strict=True):
                _check_outlier_label(label, classes)
            self.outlier_label_ = labels

    def _shares(self, X: Any) -> list[tuple[Array, Array, Array, Any]]:
        """Return each target's classes, shares, rows with no neighbour and outlier label."""
        targets = self._classes_by_target()
        shares = self._vote(X, [len(classes) for classes in targets])
        alone = np.flatnonzero(np.isnan(shares[0][:, 0]))
        if alone.size and self.outlier_label_ is None:
            raise ValueError(
                f"No neighbors found for {alone.size} of the rows, first at position {alone[0]}; "
                f"use a radius above {self.radius}, or give them an outlier_label"
            )
        labels = self.outlier_label_ or [None] * len(targets)
        for classes, label in zip(targets, labels, strict=True):
            if alone.size and label not in classes:
                warn(f"Outlier label {label} is not in training classes, so its rows have no share")
        return [(c, s, alone, label) for c, s, label in zip(targets, shares, labels, strict=True)]

    def predict(self, X: Any) -> Array:
        """Predict the class of each row.

        With X=None, predict each training row with itself left out.
        """
        columns = []
        for classes, shares, alone, label in self._shares(X):
            winners = shares.argmax(axis=1)
            winners[alone] = len(classes)
            columns.append((np.append(classes, label) if alone.size else classes)[winners])
        return np.column_stack(columns) if self.outputs_2d_ else columns[0]

    def predict_proba(self, X: Any) -> Any:
        """Return each class's share of the vote.

        A row with no neighbour gives all to `outlier_label`.

        For several targets, the result is a list of such arrays.
        """
        found = self._shares(X)
        for classes, shares, alone, label in found:
            shares[alone] = classes == label
        return [target[1] for target in found] if self.outputs_2d_ else found[0][1]


def _check_outlier_label(label: Any, classes: Array) -> None:
    if not np.isscalar(label):
        raise TypeError(f"an outlier_label is one label, not {label!r}")
    if classes.dtype != object and isinstance(label, str | bytes) != (classes.dtype.kind in "SU"):
        raise TypeError(f"outlier_label is {label!r}, but the classes are of type {classes.dtype}")


class RadiusNeighborsRegressor(_RadiusVote, SeveralValues):
    """The weighted mean of the training rows within a radius, as in scikit-learn.

    Frames may hold strings and missing cells. The parameters that are not listed here are those
    of `NearestNeighbors`.

    Parameters
    ----------
    radius : float
        Rows at this distance or less count.
    weights : {"uniform", "distance", "inverse_square"} or callable
        A callable takes an array that holds each query's distances.
    """

    def predict(self, X: Any) -> Array:
        """Predict the value of each row, or NaN with a warning if it has no neighbour.

        With X=None, each training row is predicted with itself left out.
        """
        values = np.hstack(self._vote(X, [0] * int(np.prod(self._shape))))
        if alone := np.isnan(values[:, 0]).sum():
            warn(f"{alone} of the rows have no neighbors within the radius, and get NaN")
        return values.reshape(-1, *self._shape)
