"""`monotonic_cst`, as scikit-learn takes it."""

from collections.abc import Mapping
from typing import Any

from . import _table, _target
from ._base import Predictor

_DIRECTIONS = {1: "up", -1: "down"}


class Monotone(Predictor):
    monotonic_cst: Any

    def _settings(self) -> dict[str, Any]:
        settings, stated = super()._settings(), self.monotonic_cst
        if stated is None:
            return settings
        width = self.n_features_in_
        names = self._names or [f"{_table.ARRAY}[{at + 1}]" for at in range(width)]
        if not isinstance(stated, Mapping):
            if len(stated) != width:
                raise ValueError(f"monotonic_cst has {len(stated)} values for {width} columns")
            stated = dict(zip(names, stated, strict=True))
        elif self._names is None:
            raise ValueError("a dict of monotonic_cst needs X to have column names; give a list")
        if wrong := [it for it in stated.values() if it not in (-1, 0, 1)]:
            raise ValueError(f"monotonic_cst holds -1, 0 or 1 for each column, not {wrong[0]!r}")
        settings["monotone"] = [(name, _DIRECTIONS[it]) for name, it in stated.items() if it]
        if settings["monotone"] and hasattr(self, "classes_"):
            if len(self.classes_) == 2:
                settings["positive"] = _target.names(self.classes_)[1]
            elif getattr(self, "positive", None) is None:
                raise ValueError(
                    "monotonic_cst is about one class; among more than two, name it with "
                    "AutoClassifier(positive=)"
                )
        return settings


def constraints_of(header: Mapping[str, Any], has_positive: bool) -> dict[str, int] | None:
    """The `monotonic_cst` of a model that the command trained, for a class with a `positive`."""
    settings, signs = header["settings"], {name: sign for sign, name in _DIRECTIONS.items()}
    is_first = header["classes"][:1] == [settings["positive"]] and not has_positive
    stated = settings.get("monotone", ())
    return {name: -signs[it] if is_first else signs[it] for name, it in stated} or None
