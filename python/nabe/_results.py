"""Results that print as text and show in a notebook."""

import json
import os
from collections.abc import Callable, Sequence
from typing import Any

from . import _core
from ._load import adopt
from ._picture import printable


class _Findings:
    """A result whose attributes are the fields of the command's JSON."""

    def __init__(self, document: str, html: str, notes: Sequence[str] | None = None) -> None:
        """`notes` has the warnings as lines to print, where many of one kind are one."""
        self._document, self._html, self._notes = document, html, notes

    def to_dict(self) -> dict[str, Any]:
        """Return the result that the command prints with --json."""
        return json.loads(self._document)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in (fields := self.to_dict()):
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")
        return fields[name]

    def _summary(self) -> list[str]:
        return []

    def __repr__(self) -> str:
        lines = [f"{self.rows} rows; {self.task} of {self.target!r}", *self._summary()]
        lines += [self.bayes_error["message"]] if self.bayes_error else []
        if floor := self.to_dict().get("noise_floor"):
            span = f"{floor['lower']:.3g} to {floor['upper']:.3g}"
            lines += [f"The least possible RMSE is about {span}. {floor['message']}"]
        lines += self._notes or []
        return "\n".join(map(printable, lines))

    def _repr_html_(self) -> str:
        return self._html


class Audit(_Findings):
    """The problems in the data that limit any model. Rows in `suspects` count from 1."""


def _score(model: dict[str, Any]) -> str:
    """Format a score.

    JSON has null for a score that the test rows do not define, such as AUC on one class.
    """
    score, stderr = (float("nan") if model[k] is None else model[k] for k in ("score", "stderr"))
    return f"{score:.4f} ± {stderr:.4f}"


class Comparison(_Findings):
    """A ranking of models, the best first."""

    def __init__(
        self,
        data: _core.Dataset,
        found: _core.Comparison,
        name: str,
        call: str,
        fit: Callable[[dict[str, Any]], Any] | None = None,
    ) -> None:
        """`fit` makes an estimator from one of `models`."""
        super().__init__(found.json(), found.html(), found.notes)
        self._cost_of_export = found.cost_of_export()
        self._source = data, found, name, call
        self._fit = fit or (lambda model: adopt(data.fit(model["spec"])))

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the findings, without the rows."""
        state = {name: it for name, it in vars(self).items() if name not in ("_source", "_fit")}
        return object.__new__, (Comparison,), state

    def _rows(self) -> tuple[_core.Dataset, _core.Comparison, str, str]:
        if "_source" not in vars(self):
            raise ValueError("a pickled comparison no longer has its rows; compare them again")
        return self._source

    def _summary(self) -> list[str]:
        width = max(len(model["name"]) for model in self.models)
        scores = (f"{model['name']:{width}}  {_score(model)}" for model in self.models)
        labels = self.evaluation.get("multi_label", {})
        pooled = (f"{name} {it:.4f}" for name, it in labels.items() if isinstance(it, float))
        verdicts = filter(None, [self.verdict, self._cost_of_export, ", ".join(pooled)])
        return [f"{'model':{width}}  {self.metric}", *scores, *verdicts]

    def fit_best(self) -> Any:
        """Fit the best model on all the rows, and return it as an estimator."""
        self._rows()
        return self._fit(self.models[0])

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one HTML page with the verdict, the ranking and the pictures."""
        data, found, name, call = self._rows()
        data.report(found, name, call, path)
