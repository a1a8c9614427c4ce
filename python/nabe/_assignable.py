"""Estimators whose fitted parameters can be assigned, as scikit-learn's can."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from . import _core
from ._base import Estimator
from ._table import Array, Data, Labels


class Assignable(Estimator):
    _is_writable = True
    _parameters: ClassVar[Mapping[str, str]]
    """The name of the model's array for each attribute that predictions follow."""

    def _read(self, X: Any, *, first: bool) -> Data:
        """Read all strings as categories, since the fitted attributes have no place for words."""
        data = super()._read(X, first=first)
        if not isinstance(data, dict):
            return data
        return {
            n: replace(c, nominal=True) if isinstance(c, Labels) else c for n, c in data.items()
        }

    def _show(self, arrays: dict[str, Array], dtype: Any = float) -> None:
        self._shown = {name: arrays[name].astype(dtype) for name in self._parameters.values()}
        for key, name in self._parameters.items():
            setattr(self, key, self._shown[name].copy())

    def _parameter_arrays(self) -> dict[str, Array]:
        return {name: getattr(self, key) for key, name in self._parameters.items()}

    def _current(self) -> _core.Model:
        now = self._parameter_arrays().items()
        changed = {name: it for name, it in now if not np.array_equal(it, self._shown[name])}
        return self._model.assigned(changed) if changed else self._model
