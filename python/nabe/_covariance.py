"""The covariances behind the fitted attributes of the discriminants, as the model shrinks them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._table import Array

_NEGLIGIBLE = 1e-12
"""An eigenvalue of a correlation matrix below this may be only rounding."""


@dataclass(frozen=True)
class Covariance:
    """diag(added) + M, where M is `matrix`, or `factor.T @ factor` for few rows of many columns."""

    added: Array
    matrix: Array | None = None
    factor: Array | None = None

    @classmethod
    def of_class(cls, sums: dict[str, Any]) -> "Covariance":
        width = len(sums["means"])
        if sums["covariance_factor"].size or not sums["covariance"].size:
            rows = len(sums["covariance_factor"]) // max(width, 1)
            return cls(np.zeros(width), factor=sums["covariance_factor"].reshape(rows, width))
        return cls(np.zeros(width), matrix=sums["covariance"].reshape(width, width))

    @classmethod
    def sum(cls, parts: list["Covariance"]) -> "Covariance":
        added = np.sum([part.added for part in parts], axis=0)
        factors = [part.factor for part in parts if part.factor is not None]
        if len(factors) == len(parts) and 2 * sum(map(len, factors)) <= len(added):
            return cls(added, factor=np.vstack(factors))
        matrix = np.zeros((len(added), len(added)))
        for part in parts:
            matrix += part._products()
        return cls(added, matrix=matrix)

    def _products(self) -> Array:
        return np.asarray(self.matrix) if self.factor is None else self.factor.T @ self.factor

    def dense(self) -> Array:
        return self._products() + np.diag(self.added)

    def variances(self) -> Array:
        if self.factor is None:
            return np.diag(self._products()) + self.added
        return np.square(self.factor).sum(axis=0) + self.added

    def times(self, weight: Any) -> "Covariance":
        """Multiplied by a number, or entry by entry by the roots of two columns' weights."""
        roots = np.sqrt(np.broadcast_to(weight, self.added.shape))
        if self.factor is None:
            return Covariance(self.added * weight, matrix=self._products() * np.outer(roots, roots))
        return Covariance(self.added * weight, factor=self.factor * roots)

    def plus(self, diagonal: Any) -> "Covariance":
        return Covariance(self.added + diagonal, self.matrix, self.factor)

    def toward(self, diagonal: Any, shrinkage: float) -> "Covariance":
        return self.times(1 - shrinkage).plus(shrinkage * diagonal) if shrinkage else self

    def ledoit_wolf(self, shrinkage: float) -> "Covariance":
        """Shrunk on standardised columns, where a constant column keeps its own unit."""
        variances = self.variances()
        varied = variances > 0
        return (
            self.toward(varied.mean() * np.where(varied, variances, 1), shrinkage)
            if shrinkage
            else self
        )

    def shrunk(self, keys: dict[str, str]) -> "Covariance":
        """After the `diagonal`, `spherical` and `identity` steps of a spec."""
        variances = self.variances()
        mixed = self.toward(variances, float(keys.get("diagonal", 0)))
        level = variances.sum() / max(len(variances), 1)
        mixed = mixed.toward(level, float(keys.get("spherical", 0)))
        return mixed.toward(1.0, float(keys.get("identity", 0)))

    def _spectrum(self, scales: Array) -> tuple[Array, Array]:
        """With scaled columns, the descending eigenvalues, and their axes as columns."""
        if self.factor is None:
            values, axes = np.linalg.eigh(self.dense() * np.outer(scales, scales))
            return values[::-1], axes[:, ::-1]
        _, lengths, axes = np.linalg.svd(self.factor * scales, full_matrices=False)
        return lengths**2, axes.T

    def whitening(self, keys: dict[str, str], mean: Array, overall: Array) -> "Whitening":
        """As the model's solver inverts it, given the mean and variance of all the rows."""
        deviations = np.sqrt(self.variances())
        scales = _reciprocal(deviations, deviations > 1e-13 * (np.abs(mean) + np.sqrt(overall)))
        if "solver" in keys and (self.factor is None or not self.added.all()):
            tol = float(keys.get("tol", 1e-4)) if keys["solver"] == "svd" else 0
            values, axes = self._spectrum(scales)
            kept = values > max(tol**2, _NEGLIGIBLE)
            if keys["solver"] == "lsqr" and kept.sum() < len(scales):
                scales = (scales > 0).astype(float)
                values, axes = self._spectrum(scales)
                kept = values > 1e-14 * values.max(initial=0)
            if kept.any():
                return _by_matrix(axes[:, kept] / np.sqrt(values[kept]) * scales[:, None])
        floored = self.plus(max(float(keys.get("floor", 1e-9)), 1e-14) * overall)
        if floored.factor is None:
            scales = _reciprocal(np.sqrt(floored.variances()), floored.added > 0)
            values, axes = floored._spectrum(scales)
            kept = np.arange(len(values)) < np.count_nonzero(scales)
            lengths = np.sqrt(np.maximum(values[kept], 1e-15))
            return _by_matrix(axes[:, kept] / lengths * scales[:, None])
        # On columns scaled by `added` it is the identity, but for the few axes of the factor.
        scales = _reciprocal(np.sqrt(floored.added), floored.added > 0)
        values, axes = floored._spectrum(scales)

        def contract(rows: Array) -> Array:
            return rows - (rows @ axes * (1 - 1 / np.sqrt(1 + values))) @ axes.T

        return Whitening(lambda rows: contract(rows * scales), lambda rows: contract(rows) * scales)


@dataclass(frozen=True)
class Whitening:
    """Products of rows with W and with W.T, where W @ W.T is the covariance's (pseudo-)inverse."""

    forward: Callable[[Array], Array]
    backward: Callable[[Array], Array]


def _by_matrix(matrix: Array) -> Whitening:
    return Whitening(lambda rows: rows @ matrix, lambda rows: rows @ matrix.T)


def _reciprocal(values: Array, where: Array) -> Array:
    return np.divide(1, values, out=np.zeros_like(values), where=where)
