"""Results that print as text and show in a notebook."""

import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from . import _core
from ._load import adopt


def _printable(text: str) -> str:
    """Names from the data must not reach a terminal as control codes."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


class _Findings:
    """The fields of the command's JSON are attributes."""

    def __init__(self, document: str, html: str, notes: Sequence[str] | None = None) -> None:
        """`notes` has the warnings as lines to print, where many of one kind are one."""
        self._document, self._html, self._notes = document, html, notes

    def to_dict(self) -> dict[str, Any]:
        """What the command prints with --json."""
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
        return "\n".join(map(_printable, lines))

    def _repr_html_(self) -> str:
        return self._html


class Audit(_Findings):
    """What in the data limits any model. Rows in `suspects` count from 1."""


def _score(model: dict[str, Any]) -> str:
    """JSON has null for a score that the test rows do not define, such as AUC on one class."""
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
        self._source = data, found, name, call
        self._fit = fit or (lambda model: adopt(data.fit(model["spec"])))

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles as its findings, without the rows."""
        state = {"_document": self._document, "_html": self._html, "_notes": self._notes}
        return object.__new__, (Comparison,), state

    def _rows(self) -> tuple[_core.Dataset, _core.Comparison, str, str]:
        if "_source" not in vars(self):
            raise ValueError("a pickled comparison no longer has its rows; compare them again")
        return self._source

    def _summary(self) -> list[str]:
        width = max(len(model["name"]) for model in self.models)
        scores = (f"{model['name']:{width}}  {_score(model)}" for model in self.models)
        return [f"{'model':{width}}  {self.metric}", *scores, self.verdict]

    def fit_best(self) -> Any:
        """The best model as an estimator, fitted on all the rows."""
        self._rows()
        return self._fit(self.models[0])

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one HTML page with the verdict, the ranking and the pictures."""
        data, found, name, call = self._rows()
        data.report(found, name, call, path)


class Picture:
    """A drawing from `plot`. Its `caption` says what was chosen or left out."""

    def __init__(self, picture: _core.Picture) -> None:
        self._picture = picture
        self.svg, self.caption = picture.svg(), picture.caption()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it as SVG or PNG, by the ending of the name."""
        ending = Path(path).suffix.lower()
        if ending not in (".svg", ".png"):
            raise ValueError(f"a picture's name ends in .svg or .png, and {path} does not")
        self._picture.save(path, ending == ".png")

    def __repr__(self) -> str:
        return f"<Picture: {_printable(self.caption)}>"

    def _repr_svg_(self) -> str:
        return self.svg
