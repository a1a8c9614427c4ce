"""What the estimators that search for k neighbours share: a stated recall, and the measured one."""

from numbers import Real

from ._base import Estimator


class Approximate(Estimator):
    """An estimator that takes `recall`."""

    recall: float = 1.0

    def _recall_key(self) -> float | None:
        """The recall as a spec states it."""
        if not (isinstance(self.recall, Real) and 0 < float(self.recall) <= 1):
            raise ValueError(
                f"recall is a share above 0 and at most 1, such as 0.95, not {self.recall!r}"
            )
        return float(self.recall) if self.recall < 1 else None

    @property
    def recall_(self) -> float:
        """The fraction of their true neighbours that held-out rows found, or 1 for exact search."""
        if not self.__sklearn_is_fitted__():
            raise AttributeError("recall_ is measured by fit")
        is_stated = "recall=" in self._header.get("tuned", "")
        return self._model.recall(self.n_jobs) if is_stated else 1.0
