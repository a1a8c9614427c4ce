"""Sums of kernels over the rows of a search, for `KernelDensity` and the trees."""

from typing import Any

import numpy as np
from scipy.special import logsumexp

from . import _core, _table
from ._neighbors import SearchBase
from ._params import Rules, choice, number
from ._table import Array, Data

KERNEL_RULES: Rules = {
    "kernel": [choice("gaussian", "tophat", "epanechnikov", "exponential", "linear", "cosine")],
    "atol": [number()],
    "rtol": [number()],
}
_MAX_PAIRS = 2**20
"""The distances that are held at once under a metric that is measured in Python."""


def compiled(search: SearchBase, weights: Array | None) -> _core.Density | None:
    """Return the compiled density, or None under a metric that is measured in Python."""
    if search._fallback is not None:
        return None
    return _core.Density(
        search._model, None if weights is None else weights.tolist(), search.n_jobs
    )


def log_densities(
    search: SearchBase,
    density: _core.Density | None,
    weights: Array | None,
    data: Data,
    smoothing: tuple[str, float, Any, Any],
) -> Array:
    """Return the log density at each row.

    `smoothing` has the kernel, the bandwidth, and the absolute and relative tolerances.
    """
    kernel, bandwidth, atol, rtol = smoothing
    if density is not None:
        return density.log_densities(data, kernel, bandwidth, (atol, rtol), search.n_jobs)
    count, (queries, width) = search.n_samples_fit_, _table.shape(data)
    shares = np.full(count, 1 / count) if weights is None else weights / weights.sum()
    step, logs = max(_MAX_PAIRS // count, 1), []
    for start in range(0, queries, step):
        distances, rows = search._search(_table.take(data, slice(start, start + step)), count)
        terms = _core.log_kernel(kernel, bandwidth, width, distances.ravel()).reshape(rows.shape)
        logs.append(logsumexp(terms, axis=1, b=shares[rows]))
    return np.concatenate(logs)
