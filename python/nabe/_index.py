"""An index of vectors with ids and fields."""

import operator
import os
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from . import _core, _fields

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


class Index:
    """Vectors with ids and fields, searched exactly or at a stated recall.

    The index copies its vectors, and keeps float16, int8 and uint8 ones at their own width. Any
    thread may call any method. A search sees every write that has returned, and a call that raises
    an error changes nothing.

    Parameters
    ----------
    metric : {"euclidean", "cosine", "dot", "hamming"}
        "dot" ranks by inner product, and its distance is the product negated. "hamming" counts the
        unequal bits of uint8 rows, as `numpy.packbits` makes them.
    recall : float
        The fraction of the true neighbours to find, above 0 and at most 1. 1 is exact.
    compact : bool
        Whether to round the vectors to about a byte for each number. It needs a recall below 1,
        and distances are then to the rounded vectors.
    n_jobs : int, optional
        The number of threads. The default is every core.

    Examples
    --------
    >>> index = Index(recall=0.95)
    >>> index.add([[0, 0], [3, 4], [9, 9]], [10, 20, 30], fields={"lang": ["en", "de", "en"]})
    array([10, 20, 30])
    >>> index.search([[3, 3]], k=1)
    (array([[1.]]), array([[20]]))
    >>> index.search([[3, 3]], k=1, where={"lang": "en"})[1]
    array([[10]])
    """

    def __init__(
        self,
        metric: str = "euclidean",
        recall: float = 1.0,
        compact: bool = False,
        *,
        n_jobs: int | None = None,
    ) -> None:
        self._index = _core.Index(metric, recall, bool(compact))
        self.n_jobs = n_jobs

    @property
    def metric(self) -> str:
        """The metric by which vectors are compared."""
        return self._index.describe()[0]

    @property
    def recall(self) -> float:
        """The recall that the index was created with."""
        return self._index.describe()[1]

    @property
    def recall_(self) -> float:
        """The fraction of their ten true neighbours that held-out vectors found.

        Reading it first runs the indexing that later searches would do in the background.
        """
        return self._index.measured_recall(10, self.n_jobs)

    @property
    def width(self) -> int | None:
        """The vectors' dimension, or None before the first is added."""
        return self._index.describe()[2]

    @property
    def compact(self) -> bool:
        """Whether the index rounds its vectors to about a byte for each number."""
        return self._index.describe()[4]

    @property
    def ids(self) -> NDArray[Any]:
        """All the ids, oldest first."""
        return self._index.ids()

    @property
    def fields(self) -> dict[str, str]:
        """Each field's kind: "integer", "number", "string", "flag", "date" or "empty"."""
        return dict(self._index.fields())

    def __len__(self) -> int:
        return self._index.describe()[3]

    def __contains__(self, id: object) -> bool:
        return self._index.contains(id)

    def __repr__(self) -> str:
        return f"<Index of {len(self)} vectors: metric={self.metric!r}, recall={self.recall}>"

    def __getstate__(self) -> tuple[bytes, int | None]:
        return self._index.to_bytes(self.n_jobs), self.n_jobs

    def __setstate__(self, state: tuple[bytes, int | None]) -> None:
        self._index, self.n_jobs = _core.Index.from_bytes(state[0]), state[1]

    def add(self, X: Any, ids: Any = None, fields: Any = None) -> NDArray[Any]:
        """Add the rows of X, and return their ids, which by default count on from the largest.

        Ids are all 64-bit integers or all strings. `fields` is a frame or a dict of columns, of
        numbers, strings, flags or dates. A field that is not given is missing.
        """
        return self._write(X, None if ids is None else _fields.ids(ids), fields, replaces=False)

    def upsert(self, X: Any, ids: Any, fields: Any = None) -> NDArray[Any]:
        """Add vectors like `add`.

        Each replaces any stored vector with its id, and all its fields.
        """
        return self._write(X, _fields.ids(ids), fields, replaces=True)

    def _write(self, X: Any, ids: Any, fields: Any, *, replaces: bool) -> NDArray[Any]:
        rows = self._rows(X)
        bits = np.shape(X)[1] if self.metric == "hamming" and np.asarray(X).dtype == bool else None
        chosen = self._index.add(rows, bits, ids, _fields.columns(fields), replaces, self.n_jobs)
        return chosen if ids is None else np.array(ids, getattr(ids, "dtype", object))

    def _rows(self, X: Any) -> NDArray[Any]:
        is_raw = isinstance(X, list | tuple) and X and isinstance(X[0], str | os.PathLike)
        if is_raw and (source := self._index.source()):
            from ._media import draw_for_index

            X = draw_for_index(X, source, self.n_jobs)
        rows = _vectors(X)
        if self.metric != "hamming":
            return rows
        if np.asarray(X).dtype == bool:
            self._index.check_bits(rows.shape[1])
            return np.packbits(rows, axis=1)
        # A list has no type, so it is taken for bytes if it can be.
        is_bytes = not hasattr(X, "dtype") and np.isin(rows, np.arange(256)).all()
        return rows.astype(np.uint8) if is_bytes else rows

    def remove(self, ids: Any) -> None:
        """Remove the vectors with these ids, which may then be used again."""
        self._index.remove(_fields.ids(ids))

    def get(self, ids: Any) -> tuple[NDArray[Any], dict[str, NDArray[Any]]]:
        """Return the vectors with these ids, and a dict with an array for each field."""
        wanted = _fields.ids(ids)
        numbers, types, fields = self._index.get(wanted)
        dtype = np.result_type(*[it.replace("rounded", "float32") for it in types] or ["float64"])
        vectors = numbers.reshape(len(wanted), self.width or 0).astype(dtype, copy=False)
        return vectors, {name: _fields.array(kind, values) for name, kind, values in fields}

    def search(
        self, Q: Any, k: int, among: Any = None, where: Any = None, recall: float | None = None
    ) -> tuple[NDArray[np.float64], NDArray[Any]]:
        """Return the distances and ids of the `k` nearest vectors to each row of Q.

        They come nearest first, and ties go to the oldest. If too few vectors pass the filters, the
        remaining distances are infinite, with the id -1 or None.

        Parameters
        ----------
        among : list, optional
            The ids that may be found.
        where : dict, optional
            A condition on the fields, such as `{"lang": "en", "year": {"$gte": 2020}}`. It takes
            `$eq`, `$ne`, `$lt`, `$lte`, `$gt`, `$gte`, `$in`, `$nin`, `$and` and `$or`.
        recall : float, optional
            The recall of this search, in place of the index's.
        """
        if operator.index(k) < 1:
            raise ValueError(f"k is 1 or more, not {k}")
        asked = k, None if among is None else _fields.ids(among), where, recall, self.n_jobs
        # An array that needs no conversion goes straight in, which saves a tenth of a query.
        return self._index.search(Q, *asked) or self._index.search(self._rows(Q), *asked)

    def search_radius(
        self, Q: Any, radius: float, where: Any = None, among: Any = None
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """Search like `search` for all the vectors at this distance or less. It is always exact.

        The distances and the ids each come as an array that holds an array for each query.
        """
        allowed = None if among is None else _fields.ids(among)
        *flat, starts = self._index.search_radius(
            self._rows(Q), radius, allowed, where, self.n_jobs
        )
        distances, ids = (
            np.fromiter((it[start:end] for start, end in pairwise(starts)), object) for it in flat
        )
        return distances, ids

    def save(self, path: str | os.PathLike[str], *, erase: bool = True) -> None:
        """Write the file that `open` reads. A save that fails or is killed leaves the earlier one.

        To the large file that it was last opened from or saved to, only the change is added. After
        a `remove` the file is written anew, so that the vector is gone from it. With `erase=False`
        the vector is only marked, and stays in the file until that is next written anew.
        """
        self._index.save(path, erase, self.n_jobs)

    @classmethod
    def open(cls, path: str | os.PathLike[str], *, n_jobs: int | None = None) -> Self:
        """Open a saved index. A large file is mapped, so it opens at once and may exceed memory."""
        index = cls(n_jobs=n_jobs)
        try:
            index._index = _core.Index.open(path, n_jobs)
        except (OSError, ValueError) as error:
            raise type(error)(f"{os.fspath(path)}: {error}") from None
        return index
