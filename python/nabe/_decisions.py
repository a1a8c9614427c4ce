"""What it takes to act on a fitted model: reasons, scores by subgroup, drift and SQL."""

import json
import operator
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from . import _core, _table, _target
from ._picture import Picture, printable
from ._table import Array, Labels

Threshold = Mapping[Any, float]
"""One class, with the probability from which it is predicted."""


class Drift:
    """A report of how new rows differ from a model's training rows.

    Attributes
    ----------
    drifted : whether any column, any pair of columns or the neighbours show a change.
    columns : each column's `name`, `drifted`, `size` and `change`, the largest change first.
    pairs : the same for pairs of columns that now go together in another way.
    picture : the distributions of the columns that moved most.
    """

    def __init__(self, document: str, verdict: str, picture: _core.Picture) -> None:
        self._document, self._verdict, self.picture = document, verdict, Picture(picture)
        found = self.to_dict()
        self.drifted, self.columns, self.pairs = found["drifted"], found["columns"], found["pairs"]

    def to_dict(self) -> dict[str, Any]:
        """Return the report that `nabe drift --json` prints."""
        return json.loads(self._document)

    def __repr__(self) -> str:
        return printable(self._verdict)

    def _repr_svg_(self) -> str:
        return self.picture.svg


def stated_threshold(estimator: Any, threshold: Threshold | None) -> tuple[str, float] | None:
    if threshold is None:
        return None
    if not isinstance(threshold, Mapping) or len(threshold) != 1:
        raise ValueError('a threshold is one class with a probability, such as {"bad": 0.15}')
    ((label, probability),) = threshold.items()
    return _target.name_among(label, getattr(estimator, "classes_", np.empty(0))), probability


def _truths(estimator: Any, y: Any) -> Any:
    """The target's column, in which classes that training never saw come last."""
    y = _target.as_array(y, estimator)
    if not hasattr(estimator, "classes_"):
        return _target.regression_values(y)
    known = estimator.classes_
    found, codes = _target.encode(_target.respelt(y, known))
    spelt = [_target.name_among(label, known) for label in found.tolist()]
    names = list(dict.fromkeys([*_target.names(known), *spelt]))
    return Labels(names, np.array([names.index(name) for name in spelt], np.uint32)[codes])


class Decisions:
    """The methods of every estimator that has a target."""

    def reasons(
        self: Any, X: Any, n: int = 3, *, threshold: Threshold | None = None
    ) -> tuple[Array, Array]:
        """Return the `n` columns that move each row furthest from the typical row, with effects.

        An effect adds to the predicted value, or to the log odds of the predicted class against the
        likeliest other. A row with fewer reasons has None and NaN in their place.
        """
        if not 1 <= operator.index(n) <= 1000:
            raise ValueError(f"n is from 1 to 1000, not {n}")
        data, stated = self._queries(X), stated_threshold(self, threshold)
        self._require_compiled("reasons cannot follow")
        columns, effects = _core.reasons(self._current(), data, n, stated, self.n_jobs)
        return np.array(columns, object).reshape(-1, n), effects.reshape(-1, n)

    def evaluate(
        self: Any,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        by: Any = None,
        coverage: float | None = None,
        threshold: Threshold | None = None,
    ) -> dict[str, Any]:
        """Return every metric on these rows, as `nabe evaluate --json` gives them.

        `by` is a value for each row, or the name of a column of X. Each value then has its own
        scores under "groups".
        """
        data, stated = self._queries(X), stated_threshold(self, threshold)
        self._require_compiled("evaluate cannot follow")
        table = dict(data) if isinstance(data, dict) else {_table.ARRAY: data}
        table[self._header["roles"]["target"]], weight = _truths(self, y), None
        if sample_weight is not None:
            weight = "(sample_weight)"
            table[weight] = _target.weights(sample_weight, _table.shape(data)[0])
        if by is not None:
            name, cells = (by, X[by]) if isinstance(by, str) else ("by", by)
            by = {name: _table.column(cells if hasattr(cells, "dtype") else np.asarray(cells))}
        given = table, weight, by, coverage, stated
        return json.loads(_core.evaluate(self._current(), *given, self.n_jobs))

    def drift(self: Any, X: Any) -> Drift:
        """Report whether the rows of X differ from the training rows, and in which columns."""
        data = self._queries(X)
        self._require_compiled("drift cannot follow")
        return Drift(*_core.drift(self._current(), data, self.n_jobs))

    def to_sql(self: Any, table: str = "data", keep: str | Sequence[str] = ()) -> str:
        """Return one SELECT over `table` that gives the prediction and each class's probability.

        It is for additive models, naive Bayes and LDA. The columns in `keep` are copied too.
        """
        check_is_fitted(self)
        self._require_compiled("SQL cannot hold")
        return _core.to_sql(self._current(), table, [keep] if isinstance(keep, str) else [*keep])
