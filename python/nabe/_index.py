"""An index of vectors with ids."""

import operator
import os
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from . import _core

_STORED = tuple(map(np.dtype, (np.float32, np.float64, np.float16, np.int8, np.uint8)))


def _vectors(X: Any) -> NDArray[Any]:
    array = np.asarray(X)
    if array.ndim != 2 or array.dtype.kind not in "biuf":
        raise ValueError(
            f"vectors are the rows of a dense 2-D array of numbers, but these have the shape "
            f"{array.shape} and the type {array.dtype}; for a single vector, pass [vector]"
        )
    dtype = array.dtype.newbyteorder("=")
    if dtype not in _STORED:
        dtype = np.dtype({1: np.uint8, 2: np.float32}.get(dtype.itemsize, np.float64))
    return np.require(array, dtype, ["C", "A"])


def _ids(ids: Any) -> NDArray[np.int64]:
    array = np.atleast_1d(list(ids) if isinstance(ids, set | frozenset) else ids)
    fits = array.dtype.kind in "iu" and (array.dtype != np.uint64 or not (array >> 63).any())
    if array.ndim != 1 or (array.size and not fits):
        raise ValueError("ids are a list of integers that fit int64")
    return np.require(array, np.int64, ["C", "A"])


class Index:
    """Vectors with 64-bit ids, searched exactly or at a stated recall.

    The index copies its vectors, and keeps float16, int8 and uint8 ones at their own width. New
    vectors are indexed at the next search or save. Any thread may call any method, and a call
    that raises an error changes nothing.

    Parameters
    ----------
    metric : {"euclidean", "cosine", "dot"}
        "dot" ranks by inner product, and its distance is the product negated.
    recall : float
        The share of the true neighbours to find, above 0 and at most 1. 1 is exact.
    n_jobs : int, optional
        The number of threads. The default is every core.

    Examples
    --------
    >>> index = Index(recall=0.95)
    >>> index.add([[0, 0], [3, 4], [9, 9]], ids=[10, 20, 30])
    array([10, 20, 30])
    >>> index.search([[3, 3]], k=1)
    (array([[1.]]), array([[20]]))
    """

    def __init__(
        self, metric: str = "euclidean", recall: float = 1.0, *, n_jobs: int | None = None
    ) -> None:
        self._index = _core.Index(metric, recall)
        self.n_jobs = n_jobs

    @property
    def metric(self) -> str:
        """How vectors are compared."""
        return self._index.describe()[0]

    @property
    def recall(self) -> float:
        """The recall that was stated."""
        return self._index.describe()[1]

    @property
    def recall_(self) -> float:
        """The share of their ten true neighbours that held-out vectors found."""
        return self._index.measured_recall(10, self.n_jobs)

    @property
    def width(self) -> int | None:
        """The numbers in a vector, once the first has been added."""
        return self._index.describe()[2]

    def __len__(self) -> int:
        return self._index.describe()[3]

    def __contains__(self, id: object) -> bool:
        is_id = isinstance(id, int | np.integer) and -(2**63) <= int(id) < 2**63
        return is_id and self._index.contains(id)

    def __repr__(self) -> str:
        return f"<Index of {len(self)} vectors: metric={self.metric!r}, recall={self.recall}>"

    def __getstate__(self) -> tuple[bytes, int | None]:
        return self._index.to_bytes(self.n_jobs), self.n_jobs

    def __setstate__(self, state: tuple[bytes, int | None]) -> None:
        self._index, self.n_jobs = _core.Index.from_bytes(state[0]), state[1]

    def add(self, X: Any, ids: Any = None) -> NDArray[np.int64]:
        """Add the rows of X, and return their ids, which by default count on from the largest."""
        return self._index.add(_vectors(X), None if ids is None else _ids(ids))

    def remove(self, ids: Any) -> None:
        """Take out the vectors with these ids, which may then be used again."""
        self._index.remove(_ids(ids))

    def search(
        self, Q: Any, k: int, among: Any = None
    ) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
        """The distances and ids of the `k` nearest vectors to each row of Q.

        They come nearest first, and between equals the oldest first. `among` is a list of the ids
        that may be found.
        """
        if operator.index(k) < 1:
            raise ValueError(f"k is 1 or more, not {k}")
        allowed = None if among is None else _ids(among)
        distances, ids = self._index.search(_vectors(Q), k, allowed, self.n_jobs)
        return distances.reshape(-1, k), ids.reshape(-1, k)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the file that `open` reads. An earlier one is replaced all at once."""
        self._index.save(path, self.n_jobs)

    @classmethod
    def open(cls, path: str | os.PathLike[str], *, n_jobs: int | None = None) -> Self:
        """A saved index. A large file is mapped, so it opens at once and may exceed memory."""
        index = cls(n_jobs=n_jobs)
        try:
            index._index = _core.Index.open(path)
        except (OSError, ValueError) as error:
            raise type(error)(f"{os.fspath(path)}: {error}") from None
        return index
