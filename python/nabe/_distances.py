"""Translation of scikit-learn's metrics and their parameters to the compiled distances."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import DistanceMetric

from . import _core
from ._table import Array

MINKOWSKI_NAMES = {1: "manhattan", 2: "euclidean", np.inf: "chebyshev"}
COMPILED_METRICS = {
    **{name: name for name in MINKOWSKI_NAMES.values()},
    **{name: name for name in ("minkowski", "cosine", "mahalanobis", "gower", "precomputed")},
    **{name: name for name in ("hamming", "jaccard", "haversine", "correlation")},
    **{name: name.replace("_", "-") for name in ("nan_euclidean", "haversine_degrees")},
    **{"l1": "manhattan", "cityblock": "manhattan", "l2": "euclidean", "infinity": "chebyshev"},
    "seuclidean": "euclidean",
}
_PARAMETERS = {"minkowski": {"p", "w"}, "seuclidean": {"V"}, "mahalanobis": {"V", "VI"}}


@dataclass(frozen=True)
class Compiled:
    """A distance as a spec and its settings state it."""

    name: str
    p: float | None = None
    factors: Array | None = None
    """The multiplier of each column's differences."""
    precision: Array | None = None

    def takes_sparse_rows(self) -> bool:
        names = (*MINKOWSKI_NAMES.values(), "minkowski", "cosine", "hamming", "jaccard")
        return self.name in names and self.factors is None


def compiled(metric: Any, params: dict[str, Any], width: int) -> Compiled | None:
    """Return the compiled distance, or None if only Python can measure it."""
    stated = {key: value for key, value in params.items() if value is not None}
    if not isinstance(metric, str) or metric not in COMPILED_METRICS:
        return None
    if not stated.keys() <= _PARAMETERS.get(metric, set()):
        return None
    name, p = COMPILED_METRICS[metric], stated.get("p")
    if metric == "seuclidean":
        if "V" not in stated:
            raise ValueError('metric="seuclidean" needs metric_params={"V": the variances}')
        variances = _array("V", stated["V"], (width,))
        if not (variances > 0).all():
            raise ValueError(f"V holds {variances.min()}, but variances must be above 0")
        return Compiled(name, factors=variances**-0.5)
    if "w" in stated:
        weights = _array("w", stated["w"], (width,))
        if (weights < 0).any():
            raise ValueError(f"w cannot contain negative weights, but holds {weights.min()}")
        return Compiled(name, p, np.where(weights > 0, weights ** (1 / stated["p"]), 0))
    if metric == "mahalanobis" and stated:
        key = "VI" if "VI" in stated else "V"
        matrix = _array(key, stated[key], (width, width))
        precision = (matrix + matrix.T) / 2 if key == "VI" else _core.inverse(matrix)
        values = _core.eigenvalues(precision)
        # Any other matrix is no covariance's inverse, and makes some squares negative.
        return Compiled(name, precision=precision) if values[-1] >= -1e-12 * values[0] else None
    return Compiled(name, p)


def named(metric: DistanceMetric) -> tuple[str, dict[str, Any]]:
    """The name and the parameters from which scikit-learn made this object."""
    name = type(metric).__name__.partition("Distance")[0].lower()
    p, vector, matrix, *function = metric.__getstate__()
    match name:
        case "minkowski":
            return name, {"p": p, "w": np.asarray(vector)} if len(vector) else {"p": p}
        case "seuclidean":
            return name, {"V": np.asarray(vector)}
        case "mahalanobis":
            return name, {"VI": np.asarray(matrix)}
        case "pyfunc":
            return name, {"func": function[0], **function[1]}
    return name, {}


def _array(name: str, given: Any, shape: tuple[int, ...]) -> Array:
    cells = np.asarray(given, float)
    if cells.shape != shape or not np.isfinite(cells).all():
        raise ValueError(
            f"{name} must hold finite numbers in the shape {shape}, to match the columns of X, "
            f"but has the shape {cells.shape}"
        )
    return cells
