"""Classification and regression by the vote of the nearest rows.

The compiled model does all the work for one target under its own metrics. For several targets,
callable weights or another metric, the neighbours are listed first and then counted by the same
rules.
"""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import MultiOutputMixin

from . import _core, _target
from ._appendable import Appendable
from ._base import Incremental, Predictor, check_lengths, keys_of, spec
from ._coverage import Intervals, Sets
from ._locking import snapshot
from ._neighbors import SEARCH_RULES, WEIGHTS, NeighborsBase
from ._outputs import SeveralClasses, SeveralValues
from ._params import CALLABLE, NONE, Rules, choice, whole
from ._table import Array, Data


def weighting(weights: Any) -> str:
    """The compiled name for `weights`. A callable is applied in Python, to uniform votes."""
    return "uniform" if callable(weights) else WEIGHTS[weights or "uniform"]


class _KNeighbors(MultiOutputMixin, NeighborsBase, Predictor):
    _families = ("knn",)
    _keywords: ClassVar = {
        "k": "n_neighbors",
        "weights": "weights",
        "distance": "metric",
        "p": "p",
        "relevance": "relevance",
        "scale": "scale",
        "recall": "recall",
    }
    __metadata_request__fit: ClassVar = {"sample_weight": False}
    """scikit-learn's `fit` takes no weights, so they are routed here only on request."""
    _allowed: ClassVar[Rules] = {
        **SEARCH_RULES,
        "n_neighbors": [whole(1), choice("auto"), NONE],
        "weights": [choice(*WEIGHTS), CALLABLE, NONE],
    }

    classes_: Any
    _voters: tuple[Appendable, Appendable] | None = None
    """`_y` and `_sample_weight`. A loaded model has none, and cannot vote in Python."""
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

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        if (y := state.pop("_y", None)) is not None:  # as in the pickles of version 0.1.0
            state["_voters"] = Appendable(y), Appendable(state.pop("_masses"))
        super().__setstate__(state)

    @property
    def _y(self) -> Any:
        """Regression values or class indices."""
        return self._voters and self._voters[0].array

    @property
    def _sample_weight(self) -> Any:
        return self._voters and self._voters[1].array

    def _spec(self) -> str:
        weights = weighting(self.weights)
        keys = {"k": self.n_neighbors or 1, "weights": weights, "relevance": self.relevance}
        return spec("knn", **keys, **self._search_keys())

    def _python_only_part(self) -> str | None:
        if self._fallback is None and self._compiled_params != (self.n_neighbors, self.weights):
            return "several targets, callable weights, or parameters that changed since fit"
        return super()._python_only_part()

    def _fit_checked(
        self, data: Data, answers: Any, weights: Array | None, first: bool, name: object
    ) -> None:
        check_lengths(data, answers)
        y = getattr(answers, "codes", answers)
        single = y.size == len(y)
        if single and y.ndim == 2:
            answers = y[:, 0]
        super()._fit_checked(data, answers if single else None, weights, first, name)
        compiled = single and self._fallback is None
        tuned = "auto" in (self.n_neighbors, self.weights) or self.relevance != "equal"
        if tuned and not compiled:
            raise ValueError(
                "tuning and learned relevance need one target and one of nabe's metrics"
            )
        row_weights = np.ones(len(y)) if weights is None else weights
        if first:
            self._voters = Appendable(y.copy()), Appendable(row_weights)
            compiled = compiled and not callable(self.weights)
            self._compiled_params = (self.n_neighbors, self.weights) if compiled else None
            self._stated_priors = self._settings().get("priors", ())
        elif self._voters is not None:
            self._voters = self._voters[0].plus(y), self._voters[1].plus(row_weights)

    def _adopt(self, model: _core.Model, header: dict[str, Any]) -> None:
        self._compiled_params = self.n_neighbors, self.weights
        super()._adopt(model, header)

    def _set_fitted_attributes(self) -> None:
        tuned = keys_of(self._header.get("tuned", ""))
        names = {spec_name: name for name, spec_name in WEIGHTS.items()}
        self.n_neighbors_ = int(tuned["k"]) if self.n_neighbors == "auto" else self.n_neighbors
        self.weights_ = names[tuned["weights"]] if self.weights == "auto" else self.weights

    def _count(self) -> Any:
        return self.n_neighbors_ if self.n_neighbors == "auto" else self.n_neighbors

    def _is_compiled(self, data: Data) -> bool:
        if data is None or self._compiled_params != (self.n_neighbors, self.weights):
            return False
        if self._y is not None and self._sample_weight.size < self.n_neighbors_:
            self._require(data, self.n_neighbors_, round(self._multiplicities().sum()))
        return self._plain_width > 0 or not self._is_graph(data)

    def _multiplicities(self) -> Array:
        """How many neighbours each row counts as. Non-integer weights are scaled to mean 1."""
        row_weights = self._sample_weight
        return (
            row_weights / row_weights[row_weights > 0].mean()
            if (row_weights % 1).any()
            else row_weights
        )

    def _vote(self, data: Data, classes: list[int]) -> list[Array]:
        """For each target, given its number of classes, the probabilities or the values."""
        if self._y is None:
            raise ValueError("a loaded model votes only on given rows, and as it was fitted")
        k, counts = self._count(), self._multiplicities()
        weights = self.weights_ if self.weights == "auto" else self.weights or "uniform"
        targets = self._y.reshape(len(counts), -1).T
        if callable(weights):
            distances, rows = self._nearest(data, k)
            votes = _callable_votes(weights, distances, counts[rows])
            if (votes < 0).any():
                return [
                    self._signed_vote(y, rows, votes, n)
                    for y, n in zip(targets, classes, strict=True)
                ]
            # They sum to less than one neighbour, so that every one of them counts in full.
            votes /= 2 * votes.sum(axis=1, keepdims=True)
            blocks, weights = [(np.arange(len(rows)), distances, rows, votes)], "uniform"
        else:
            self._require(data, k, round(counts.sum()))
            blocks = [(*block, counts[block[2]]) for block in self._with_ties(data, k, counts)]
        rule, outputs = spec("knn", k=k, weights=WEIGHTS[weights]), []
        for y, count in zip(targets, classes, strict=True):
            totals = np.bincount(y, counts, count) if count else np.empty(0)
            factors = self._prior_factors(totals)
            output = np.empty((sum(len(block[0]) for block in blocks), max(count, 1)))
            for queries, distances, rows, votes in blocks:
                distances = _non_negative(distances, weights)
                output[queries] = _core.vote(
                    rule, totals.tolist(), factors, distances, y[rows].astype(float), votes
                )
            outputs.append(output)
        return outputs

    def _signed_vote(self, y: Array, rows: Array, votes: Array, classes: int) -> Array:
        """scikit-learn's arithmetic, since the rules for ties assume that no vote is negative."""
        if not classes:
            return ((votes * y[rows]).sum(axis=1) / votes.sum(axis=1))[:, None]
        sums = np.zeros((len(rows), classes))
        np.add.at(sums, (np.arange(len(rows))[:, None], y[rows]), votes)
        sums *= self._prior_factors(np.bincount(y, self._multiplicities(), classes)) or 1
        return sums / sums.sum(axis=1, keepdims=True)

    def _prior_factors(self, totals: Array) -> list[float] | None:
        """Each class's prior over its training frequency. Unnamed classes split the rest."""
        if not self._stated_priors:
            return None
        stated = dict(self._stated_priors)
        priors = np.array([stated.get(name, np.nan) for name in _target.names(self.classes_)])
        unnamed = np.isnan(priors) & (totals > 0)
        priors[unnamed] = max(1 - np.nansum(priors), 0) * totals[unnamed] / totals[unnamed].sum()
        factors = np.divide(priors, totals, out=np.zeros(len(totals)), where=totals > 0)
        return (factors * totals.sum()).tolist()


def _check_priors(priors: dict[str, float], classes: list[str]) -> None:
    if unknown := priors.keys() - classes:
        raise ValueError(f"priors names the class {min(unknown)!r}, which y does not have")
    total = sum(priors.values())
    min_total = 0.98 if len(priors) == len(classes) else 0  # thirds may be written as 0.33
    if not (min_total <= total <= 1.02 and all(prior >= 0 for prior in priors.values())):
        raise ValueError(f"priors are 0 or more and add up to 1, but these add up to {total}")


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
    return votes / np.abs(votes).max(axis=1, keepdims=True) * counts


def _non_negative(distances: Array, weights: str) -> Array:
    """Distances as the compiled vote takes them. One that a metric left undefined is the last."""
    distances = np.where(np.isnan(distances), np.inf, distances)
    nearest = np.minimum(distances[:, :1], 0)
    if nearest.any() and weights != "uniform":
        raise ValueError(
            f"the metric gave the distance {nearest.min()}, which has no inverse weight; "
            'use weights="uniform" or a callable'
        )
    return distances - nearest


class KNeighborsClassifier(_KNeighbors, Sets, SeveralClasses, Incremental):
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

    priors: Any = None  # for pickles from before there was this parameter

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
            _check_priors(dict(priors), _target.names(self.classes_))
        return {**super()._settings(), "priors": priors}

    def _probabilities(self, data: Data) -> list[Array]:
        targets = self._classes_by_target()
        return snapshot(self)._vote(data, [len(classes) for classes in targets])

    def predict(self, X: Any) -> Array:
        """The class of each row. With X=None, of each training row when it is left out."""
        data = self._optional_queries(X)
        if self._is_compiled(data):
            return self.classes_[self._model.predict(data, self.n_jobs)]
        winners = [proba.argmax(axis=1) for proba in self._probabilities(data)]
        if not self.outputs_2d_:
            return self.classes_[winners[0]]
        return np.column_stack([c[at] for c, at in zip(self.classes_, winners, strict=True)])

    def predict_proba(self, X: Any) -> Any:
        """Each class's share of the vote; for several targets, a list of such arrays."""
        data = self._optional_queries(X)
        if self._is_compiled(data):
            return self._model.outputs(data, self.n_jobs)
        return self._probabilities(data) if self.outputs_2d_ else self._probabilities(data)[0]


class KNeighborsRegressor(_KNeighbors, Intervals, SeveralValues):
    """The weighted mean of the nearest training rows, as in scikit-learn.

    The parameters and the rule for ties are those of `KNeighborsClassifier`.
    """

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows. Whatever is tuned is fixed by the first batch."""
        return self._learn_more(X, y, sample_weight)

    def predict(self, X: Any) -> Array:
        """Each row's predicted value. With X=None, each training row's when it is left out."""
        data = self._optional_queries(X)
        if self._is_compiled(data):
            predictions = self._model.predict(data, self.n_jobs)
        else:
            predictions = np.hstack(snapshot(self)._vote(data, [0] * int(np.prod(self._shape))))
        return predictions.reshape(-1, *self._shape)
