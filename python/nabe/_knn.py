"""Classification and regression by the vote of the nearest rows.

The compiled model does all the work for one target under its own metrics. For several targets,
callable weights or another metric, the neighbours are listed first and then counted by the same
rules.
"""

import json
from typing import Any, ClassVar, Self

import numpy as np

from . import _core, _target
from ._base import Batch, class_model, spec
from ._coverage import Intervals, Sets
from ._locking import snapshot
from ._neighbors import SEARCH_RULES, WEIGHTS, NeighborsBase
from ._outputs import SeveralClasses, SeveralValues
from ._params import CALLABLE, NONE, Rules, choice, whole
from ._table import Array, Data
from ._voters import Voting, weighting


class _KNeighbors(NeighborsBase, Voting):
    _families = ("knn",)
    _keywords: ClassVar = {"k": "n_neighbors", "distance": "metric"} | {
        key: key for key in ("weights", "p", "relevance", "scale", "recall")
    }
    _allowed: ClassVar[Rules] = {
        **SEARCH_RULES,
        "n_neighbors": [whole(1), choice("auto"), NONE],
        "weights": [choice(*WEIGHTS), CALLABLE, NONE],
    }

    classes_: Any
    _compiled_params: tuple[Any, Any] | None = None
    """The `n_neighbors` and `weights` with which the compiled model votes, if it does."""
    _stated_priors: Any = ()
    """Pairs of a class's name and its prior, as they were in `fit`."""

    def __init__(
        self,
        n_neighbors: int | str = 5,
        *,
        weights: Any = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = 2,
        metric: Any = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        scale: str | None = None,
        relevance: str = "equal",
        column_weights: dict[str, float] | None = None,
        recall: float = 1.0,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.metric = metric
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.scale = scale
        self.relevance = relevance
        self.column_weights = column_weights
        self.recall = recall

    def _spec(self) -> str:
        weights = weighting(self.weights)
        keys = {"k": self.n_neighbors or 1, "weights": weights, "relevance": self.relevance}
        return spec("knn", **keys, **self._search_keys())

    def _python_only_part(self) -> str | None:
        is_changed = self._compiled_params != (self.n_neighbors, self.weights)
        return super()._python_only_part() or (
            "parameters that changed since fit" if is_changed else None
        )

    def _fit_checked(self, batch: Batch) -> None:
        super()._fit_checked(batch)
        compiled = self._own_voters is None
        tuned = "auto" in (self.n_neighbors, self.weights) or self.relevance != "equal"
        if tuned and not compiled:
            raise ValueError(
                "tuning and learned relevance need one target and one of nabe's metrics"
            )
        if batch.first:
            compiled = compiled and not callable(self.weights)
            self._compiled_params = (self.n_neighbors, self.weights) if compiled else None
            self._stated_priors = self._settings().get("priors", ())

    def _adopt(self, model: _core.Model, header: dict[str, Any]) -> None:
        self._compiled_params = self.n_neighbors, self.weights
        self._stated_priors = header["settings"]["priors"]
        super()._adopt(model, header)

    def _set_fitted_attributes(self) -> None:
        tuned = self._tuned()
        names = {spec_name: name for name, spec_name in WEIGHTS.items()}
        self.n_neighbors_ = int(tuned["k"]) if self.n_neighbors == "auto" else self.n_neighbors
        self.weights_ = names[tuned["weights"]] if self.weights == "auto" else self.weights

    def _count(self) -> Any:
        return self.n_neighbors_ if self.n_neighbors == "auto" else self.n_neighbors

    def _is_compiled(self, data: Data) -> bool:
        if data is None or self._compiled_params != (self.n_neighbors, self.weights):
            return False
        if self.n_samples_fit_ < self.n_neighbors_:
            self._require(data, self.n_neighbors_, round(self._voters()[1].sum()))
        return self._plain_width > 0 or not self._is_graph(data)

    def _vote(self, data: Data, classes: list[int]) -> list[Array]:
        """Return each target's probabilities or values, given its number of classes."""
        k, (targets, counts) = self._count(), self._voters()
        if callable(self.weights):
            distances, rows = self._nearest(data, k)
            votes = _callable_votes(self.weights, distances, counts[rows])
            if (votes < 0).any():
                pairs = zip(targets, classes, strict=True)
                return [self._signed_vote(y, rows, votes * counts[rows], n) for y, n in pairs]
            lists = distances.ravel(), rows.ravel(), np.arange(len(rows) + 1) * k
            return self._tally(
                (None, "uniform"), _non_negative(*lists, "uniform"), votes.ravel(), classes
            )
        self._require(data, k, round(counts.sum()))
        weights = weighting(self.weights_ if self.weights == "auto" else self.weights)
        lists = _non_negative(*self._with_ties(data, k, counts), weights)
        return self._tally((k, weights), lists, 1, classes)

    def _signed_vote(self, y: Array, rows: Array, votes: Array, classes: int) -> Array:
        """Vote as scikit-learn does, since the rules for ties assume that no vote is negative."""
        if not classes:
            return ((votes * y[rows]).sum(axis=1) / votes.sum(axis=1))[:, None]
        sums = np.zeros((len(rows), classes))
        np.add.at(sums, (np.arange(len(rows))[:, None], y[rows]), votes)
        sums *= self._prior_factors(np.bincount(y, self._voters()[1], classes)) or 1
        return sums / sums.sum(axis=1, keepdims=True)

    def _prior_factors(self, totals: Array) -> list[float] | None:
        """Each class's prior over its training frequency."""
        if not self._stated_priors:
            return None
        baseline = class_model(self.classes_, totals, "zero-r", priors=self._stated_priors)
        priors = [known["prior"] for known in json.loads(baseline.inspect())["classes"]]
        return np.divide(
            priors, totals / totals.sum(), np.zeros(len(totals)), where=totals > 0
        ).tolist()


def _callable_votes(weigh: Any, distances: Array, counts: Array) -> Array:
    """The votes of callable weights, at most 1 in size. Infinite ones share a row's whole vote."""
    given = np.asarray(weigh(distances.copy()), float)
    try:
        votes = np.where(counts > 0, np.broadcast_to(given, distances.shape), 0)
    except ValueError:
        raise ValueError(
            f"weights gave the shape {given.shape} for distances of the shape {distances.shape}"
        ) from None
    if np.isnan(votes).any():
        raise ValueError(f"weights gave NaN for the distance {distances[np.isnan(votes)][0]}")
    infinite = np.isinf(votes)
    votes = np.where(infinite.any(axis=1, keepdims=True), np.sign(votes) * infinite, votes)
    if not votes.any(axis=1).all():
        raise ValueError("All neighbors of some sample is getting zero weights.")
    return votes / np.abs(votes).max(axis=1, keepdims=True)


def _non_negative(
    distances: Array, rows: Array, starts: Array, weights: str
) -> tuple[Array, Array, Array]:
    """Shift the distances to be non-negative for the compiled vote. Undefined ones come last."""
    distances = np.where(np.isnan(distances), np.inf, distances)
    nearest = np.repeat(np.minimum(distances[starts[:-1]], 0), np.diff(starts))
    if nearest.any() and weights != "uniform":
        raise ValueError(
            f"the metric gave the distance {nearest.min()}, which has no inverse weight; "
            'use weights="uniform" or a callable'
        )
    return distances - nearest, rows, starts


class KNeighborsClassifier(_KNeighbors, Sets, SeveralClasses):
    """The vote of the nearest training rows, as in scikit-learn.

    Rows that tie for the k-th place share it, and a tied vote goes to the class with the nearest
    voter, so the order of the rows never matters. Beyond scikit-learn's parameters, and those
    that `NearestNeighbors` adds:

    Parameters
    ----------
    n_neighbors : int or "auto"
        "auto" chooses by leave-one-out. The count in use is `n_neighbors_`.
    weights : {"uniform", "distance", "inverse_square", "auto"} or callable
        The weighting in use is `weights_`.
    relevance : {"equal", "learn"}
        "learn" finds a weight for each column from the neighbours.
    priors : sequence or dict, optional
        Each class's vote is multiplied by its prior over its training frequency. Classes
        that a dict leaves out share the rest by their rows.
    """

    def __init__(
        self,
        n_neighbors: int | str = 5,
        *,
        weights: Any = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = 2,
        metric: Any = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        scale: str | None = None,
        relevance: str = "equal",
        column_weights: dict[str, float] | None = None,
        recall: float = 1.0,
        priors: Any = None,
    ) -> None:
        search: dict[str, Any] = {"algorithm": algorithm, "leaf_size": leaf_size, "n_jobs": n_jobs}
        search |= {"p": p, "metric": metric, "metric_params": metric_params, "scale": scale}
        search |= {"relevance": relevance, "column_weights": column_weights, "recall": recall}
        super().__init__(n_neighbors, weights=weights, **search)
        self.priors = priors

    def _settings(self) -> dict[str, Any]:
        if self.priors is not None and self.outputs_2d_:
            raise ValueError("priors go with one target, and y has several")
        priors = self._priors(self.priors)
        if self._fallback is not None:  # the compiled model checks them otherwise
            class_model(self.classes_, np.ones(len(self.classes_)), "zero-r", priors=priors)
        return {**super()._settings(), "priors": priors}

    def _probabilities(self, data: Data) -> list[Array]:
        targets = self._classes_by_target()
        return snapshot(self)._vote(data, [len(classes) for classes in targets])

    def predict(self, X: Any) -> Array:
        """Predict the class of each row.

        With X=None, predict each training row with itself left out.
        """
        data = self._optional_queries(X)
        if self._is_compiled(data):
            return self.classes_[self._model.predict(data, self.n_jobs)]
        winners = [proba.argmax(axis=1) for proba in self._probabilities(data)]
        if not self.outputs_2d_:
            return self.classes_[winners[0]]
        return np.column_stack([c[at] for c, at in zip(self.classes_, winners, strict=True)])

    def predict_proba(self, X: Any) -> Any:
        """Return each class's share of the vote, or a list of such arrays for several targets."""
        data = self._optional_queries(X)
        if self._is_compiled(data):
            return self._model.outputs(data, self.n_jobs)
        return self._probabilities(data) if self.outputs_2d_ else self._probabilities(data)[0]

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add rows, which may bring new classes. Whatever is tuned is fixed by the first batch."""
        return self._learn_more(X, y, sample_weight, classes)

    def _admit_classes(self, y: Array) -> None:
        earlier, self.classes_ = self.classes_, _target.with_new(self.classes_, y)
        if self._own_voters is not None:
            codes, weights = self._own_voters
            self._own_voters = _target.encode_among(earlier, self.classes_)[codes], weights


class KNeighborsRegressor(_KNeighbors, Intervals, SeveralValues):
    """The weighted mean of the nearest training rows, as in scikit-learn.

    The parameters and the rule for ties are those of `KNeighborsClassifier`.
    """

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows. Whatever is tuned is fixed by the first batch."""
        return self._learn_more(X, y, sample_weight)

    def predict(self, X: Any) -> Array:
        """Predict the value of each row.

        With X=None, predict each training row with itself left out.
        """
        data = self._optional_queries(X)
        if self._is_compiled(data):
            predictions = self._model.predict(data, self.n_jobs)
        else:
            predictions = np.hstack(snapshot(self)._vote(data, [0] * int(np.prod(self._shape))))
        return predictions.reshape(-1, *self._shape)
