"""Groups and an order, which shape the folds that an estimator tunes and measures itself on."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, Self

import numpy as np

from . import _table
from ._base import Batch, Predictor, check_lengths, unused
from ._locking import transaction
from ._table import Columns


class Folded(Predictor):
    _fold_roles: Mapping[str, Any] = MappingProxyType({})
    """The group and the order while `fit` runs, each as a column's name or as its cells."""

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, order: Any = None
    ) -> Self:
        """Learn from the rows of X, each of which counts `sample_weight` times.

        Tuning, intervals and sets judge a row only by rows of other `groups`, and by rows that are
        earlier in `order`. Each is a value for each row, or the name of a column of X. A column
        that gives the order is learned from too, and one that gives the groups is not.
        """
        stated = {"group": groups, "order": order}
        with transaction(self) as updated:
            updated._fold_roles = {role: it for role, it in stated.items() if it is not None}
            updated._learn(X, y, sample_weight, first=True)
            del updated._fold_roles
        return self

    def _labelled(self, batch: Batch) -> tuple[Columns, dict[str, Any]]:
        table, roles = super()._labelled(batch)
        roles["exposure"] = getattr(self, "exposure", None)
        if not isinstance(roles["exposure"], str | None):
            raise TypeError("exposure is the name of a column of X, which predict needs too")
        for role, given in self._fold_roles.items():
            if isinstance(given, str):
                roles[role] = given
                continue
            cells = given if hasattr(given, "dtype") else np.asarray(given, object)
            if len(cells.shape) != 1:
                raise ValueError(f"the {role} needs one value for each row, or a column's name")
            check_lengths(batch.data, cells)
            roles[role] = unused(f"({role})", table)
            table[roles[role]] = _table.column(cells, is_category=role == "group")
            roles["ignore"] = [*roles.get("ignore", ()), roles[role]]
        return table, roles
