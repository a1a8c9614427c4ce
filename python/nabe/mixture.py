"""nabe's counterparts of `sklearn.mixture`, under the same names."""

from ._mixture import GaussianMixture

__all__ = ["GaussianMixture"]
