"""What the Bayes classifiers share: everything follows from ln P(class) + ln p(row | class)."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from scipy.special import log_softmax, logsumexp
from sklearn.utils.validation import check_is_fitted

from . import _table
from ._base import Batch, Classifier, seed
from ._fitted import fitted
from ._table import Array, Data

_BLOCK_CELLS = 1 << 23
"""The cells of a sparse matrix that are made dense at one time."""


class Bayes(Classifier):
    _sparse_is_counts: ClassVar[bool] = True
    """Whether a sparse matrix holds counts, and not ordinary numbers with their zeros left out."""

    def _blocks(self, data: Data) -> list[slice] | None:
        if self._sparse_is_counts or not sparse.issparse(data):
            return None
        step = max(1, _BLOCK_CELLS // data.shape[1])
        return [slice(start, start + step) for start in range(0, data.shape[0], step)]

    def _fit_checked(self, batch: Batch) -> None:
        data, first = batch.data, batch.first
        blocks = self._blocks(data)
        if blocks is None or not self._streams():
            return super()._fit_checked(replace(batch, data=data.toarray()) if blocks else batch)
        for rows in blocks:
            weights = None if batch.weights is None else batch.weights[rows]
            if weights is None or weights.any():
                block = data[rows].toarray()
                super()._fit_checked(
                    Batch(block, batch.answers[rows], weights, first, batch.target_name)
                )
                first = False

    def _streams(self) -> bool:
        """Whether fitting block by block gives the same model as fitting at once."""
        return False

    def _call_model(self, X: Any, method: str) -> Array:
        data = self._queries(X)
        answer = getattr(self._model, method)
        if blocks := self._blocks(data):
            return np.concatenate([answer(data[rows].toarray(), self.n_jobs) for rows in blocks])
        return answer(data, self.n_jobs)

    def _log_posterior(self, joint: Array) -> Array:
        impossible = np.isneginf(joint).all(axis=1)
        if impossible.any():
            with np.errstate(divide="ignore"):
                joint[impossible] = np.log(self._statistic("prior"))
        return log_softmax(joint, axis=1)

    def _set_fitted_attributes(self) -> None:
        self._cache: dict[str, Any] = {}

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return {**state, "_cache": {}} if "_cache" in state else state

    @fitted
    def _sums(self) -> list[dict[str, Any]]:
        return self._model.statistics()

    def _statistic(self, name: str) -> Array:
        return np.array([sums[name] for sums in self._sums])

    def _overall(self) -> tuple[Array, Array]:
        """The mean and the variance of each number column over all the rows."""
        present, means = self._statistic("present"), self._statistic("means")
        fractions = present / np.maximum(present.sum(axis=0), np.finfo(float).tiny)
        mean = np.sum(fractions * means, axis=0)
        variance = np.sum(fractions * (self._statistic("variances") + (means - mean) ** 2), axis=0)
        return mean, np.where(np.sqrt(variance) > 1e-13 * np.abs(mean), variance, 0)

    def predict(self, X: Any) -> Array:
        """Predict the likeliest class of each row."""
        found = self._call_model(X, "predict")
        return self.classes_[found]

    def predict_proba(self, X: Any) -> Array:
        """Return P(class | row) for each of `classes_`."""
        return self._call_model(X, "outputs")

    def predict_log_proba(self, X: Any) -> Array:
        """Return ln P(class | row), which stays finite where the probability rounds to 0."""
        return self._log_posterior(self.predict_joint_log_proba(X))

    def predict_joint_log_proba(self, X: Any) -> Array:
        """Return ln P(class) + ln p(row | class), with missing cells integrated out."""
        return self._call_model(X, "log_joint")


class Generative(Bayes):
    """A Bayes classifier with a density over whole rows."""

    def score_samples(self, X: Any) -> Array:
        """Return the log density ln p(row), with the class summed out."""
        return logsumexp(self.predict_joint_log_proba(X), axis=1)

    def sample(
        self, n_samples: int = 1, label: Any = None, random_state: Any = None
    ) -> tuple[Any, Array]:
        """Draw rows and their classes, either of one `label` or by the priors.

        The rows are an array, or a pandas frame if the model has named columns. With no
        `random_state` here or on the estimator, each call draws afresh.
        """
        check_is_fitted(self)
        if n_samples < 1:
            raise ValueError(f"n_samples is 1 or more, not {n_samples}")
        if random_state is None:
            random_state = getattr(self, "random_state", None)
        drawn = seed(np.random.RandomState() if random_state is None else random_state)
        names = dict(zip(self.classes_.tolist(), self._header["classes"], strict=True))
        name = None if label is None else names.get(label, str(label))
        *features, (_, _, codes, _) = self._model.sample(n_samples, name, drawn)
        return self._restore(_table.unpack(features)), self.classes_[codes]

    def _restore(self, columns: dict[str, Array]) -> Any:
        """Drawn columns, in the form of the training rows."""
        if not hasattr(self, "feature_names_in_"):
            return np.column_stack(list(columns.values()))
        return _table.pandas_frame(columns)
