"""Classification and regression by the vote of the nearest rows.

The compiled model does the whole job for one target under its own metrics. For several targets,
callable weights or another metric, the neighbours are listed first and then counted by the same
rules.
"""

import warnings
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import neighbors as peers
from sklearn.base import MultiOutputMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import Tags
from sklearn.utils._param_validation import StrOptions

from . import _core, _target
from ._base import Incremental, Predictor, Regressor, check_lengths, keys_of, spec
from ._neighbors import Searcher, constraints
from ._table import Array, Data

WEIGHTS = {
    "uniform": "uniform",
    "distance": "inverse",
    "inverse_square": "inverse-square",
    "auto": "auto",
}


class _Voter(MultiOutputMixin, Searcher, Predictor):
    _parameter_constraints: ClassVar = constraints(
        peers.KNeighborsRegressor,
        n_neighbors=[StrOptions({"auto"})],
        weights=[StrOptions({"inverse_square", "auto"})],
    )

    radius = None
    """scikit-learn's voters have this attribute, and never use it."""
    _y: Any = None
    """The amounts or class positions. A loaded model has none, and votes only by itself."""
    _masses: Array
    _voting: tuple[Any, Any] | None = None
    """The `n_neighbors` and `weights` with which the compiled model votes, if it does."""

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

    def _spec(self) -> str:
        weights = "uniform" if callable(self.weights) else WEIGHTS[self.weights or "uniform"]
        keys = {"k": self.n_neighbors or 1, "weights": weights, "relevance": self.relevance}
        return spec("knn", **keys, **self._search_keys())

    def _obstacle(self) -> str | None:
        if self._peer is None and self._voting != (self.n_neighbors, self.weights):
            return "several targets, callable weights, or parameters that changed since fit"
        return super()._obstacle()

    def _absorb(
        self, data: Data, answers: Any, weights: Array | None, first: bool, name: object
    ) -> None:
        check_lengths(data, answers)
        y = getattr(answers, "codes", answers)
        single = y.size == len(y)
        if single and y.ndim == 2:
            answers = y[:, 0]
        super()._absorb(data, answers if single else None, weights, first, name)
        alone = single and self._peer is None
        if not alone and ({self.n_neighbors, self.weights} & {"auto"} or self.relevance != "equal"):
            raise ValueError(
                "tuning and learned relevance need one target and one of nabe's metrics"
            )
        masses = np.ones(len(y)) if weights is None else weights
        if first:
            self._y, self._masses = y.copy(), masses
            self._voting = (self.n_neighbors, self.weights) if alone else None
            self._voting = None if callable(self.weights) else self._voting
        elif self._y is not None:
            self._y, self._masses = np.concatenate([self._y, y]), np.append(self._masses, masses)

    def _adopt(self, model: _core.Model, header: dict[str, Any]) -> None:
        self._voting = self.n_neighbors, self.weights
        super()._adopt(model, header)

    def _describe(self) -> None:
        tuned = keys_of(self._header.get("tuned", ""))
        names = {own: name for name, own in WEIGHTS.items()}
        self.n_neighbors_ = int(tuned["k"]) if self.n_neighbors == "auto" else self.n_neighbors
        self.weights_ = names[tuned["weights"]] if self.weights == "auto" else self.weights

    def _count(self) -> Any:
        return self.n_neighbors_ if self.n_neighbors == "auto" else self.n_neighbors

    def _votes_itself(self, data: Data) -> bool:
        if data is None or self._voting != (self.n_neighbors, self.weights):
            return False
        if self._y is not None and self._masses.size < self.n_neighbors_:
            self._require(data, self.n_neighbors_, round(self._places().sum()))
        return self._plain_width > 0 or not self._is_graph(data)

    def _places(self) -> Array:
        """The places that each row fills: weights with fractions are rescaled to mean 1."""
        masses = self._masses
        return masses / masses[masses > 0].mean() if (masses % 1).any() else masses

    def _tally(self, data: Data, classes: list[int]) -> list[Array]:
        """For each target, given its number of classes, the probabilities or the amounts."""
        if self._y is None:
            raise ValueError("a loaded model votes only on given rows, and as it was fitted")
        k, places = self._count(), self._places()
        weights = self.weights_ if self.weights == "auto" else self.weights or "uniform"
        if callable(weights):
            distances, rows = self._nearest(data, k)
            votes = places[rows] * weights(distances.copy())
            if not votes.any(axis=1).all():
                raise ValueError("All neighbors of some sample is getting zero weights.")
            # Together they fill less than one place, so that every one of them counts in full.
            votes /= 2 * np.abs(votes).sum(axis=1, keepdims=True)
            blocks, weights = [(np.arange(len(rows)), distances, rows, votes)], "uniform"
        else:
            self._require(data, k, round(places.sum()))
            blocks = [(*block, places[block[2]]) for block in self._with_ties(data, k, places)]
        rule, outputs = spec("knn", k=k, weights=WEIGHTS[weights]), []
        for y, count in zip(self._y.reshape(len(places), -1).T, classes, strict=True):
            totals = np.bincount(y, places, count).tolist() if count else []
            output = np.empty((sum(len(block[0]) for block in blocks), max(count, 1)))
            for queries, distances, rows, votes in blocks:
                output[queries] = _core.vote(rule, totals, distances, y[rows].astype(float), votes)
            outputs.append(output)
        return outputs


class KNeighborsClassifier(_Voter, Incremental):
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
    """

    outputs_2d_ = False

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _answers(self, y: Any, first: bool, classes: Any) -> Any:
        y = _target.as_array(y, self, several=True)
        if y.shape[1:] == (1,):
            message = "A column-vector y was passed when a 1d array was expected; use y.ravel()."
            warnings.warn(message, DataConversionWarning, stacklevel=4)
            y = y[:, 0]
        if not first and self.outputs_2d_ != (y.ndim == 2):
            raise ValueError("y has another number of targets than it had before")
        self.outputs_2d_ = y.ndim == 2
        if y.ndim == 1:
            return super()._answers(y, first, classes)
        if first:
            declared = y.T if classes is None else classes
            self.classes_ = [_target.encode(np.asarray(labels))[0] for labels in declared]
        pairs = zip(y.T, self.classes_, strict=True)
        return np.column_stack([_target.encode_among(*pair) for pair in pairs])

    def _listed(self, data: Data) -> list[Array]:
        targets = self.classes_ if self.outputs_2d_ else [self.classes_]
        return self._tally(data, [len(classes) for classes in targets])

    def predict(self, X: Any) -> Array:
        """The class of each row. With X=None, of each training row when it is left out."""
        data = self._optional_queries(X)
        if self._votes_itself(data):
            return self.classes_[self._model.predict(data, self.n_jobs)]
        winners = [shares.argmax(axis=1) for shares in self._listed(data)]
        if not self.outputs_2d_:
            return self.classes_[winners[0]]
        return np.column_stack([c[at] for c, at in zip(self.classes_, winners, strict=True)])

    def predict_proba(self, X: Any) -> Any:
        """Each class's share of the vote; for several targets, a list of such arrays."""
        data = self._optional_queries(X)
        if self._votes_itself(data):
            return self._model.outputs(data, self.n_jobs)
        return self._listed(data) if self.outputs_2d_ else self._listed(data)[0]


class KNeighborsRegressor(_Voter, Regressor):
    """The weighted mean of the nearest training rows, as in scikit-learn.

    The parameters and the rule for ties are those of `KNeighborsClassifier`.
    """

    _shape: tuple[int, ...] = ()

    def _answers(self, y: Any, first: bool, classes: Any) -> Any:
        y = _target.amounts(_target.as_array(y, self, several=True))
        if not first and y.shape[1:] != self._shape:
            raise ValueError("y has another number of targets than it had before")
        self._shape = y.shape[1:]
        return y

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows. Whatever is tuned is settled by the first batch."""
        return self._learn_more(X, y, sample_weight)

    def predict(self, X: Any) -> Array:
        """The amount for each row. With X=None, for each training row when it is left out."""
        data = self._optional_queries(X)
        if self._votes_itself(data):
            amounts = self._model.predict(data, self.n_jobs)
        else:
            amounts = np.hstack(self._tally(data, [0] * int(np.prod(self._shape))))
        return amounts.reshape(-1, *self._shape)
