"""Arrays that grow in amortised time."""

from threading import Lock
from typing import Any

import numpy as np

from ._table import Array


class Appendable:
    """An array that never changes. Those that are made from it by `plus` share its memory."""

    def __init__(self, array: Array) -> None:
        self.array = self._memory = array
        self._spare = Lock()
        """Taken, for good, by whoever writes past the array's end."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Appendable, (self.array,)

    def plus(self, more: Array) -> "Appendable":
        """These rows, and then more."""
        count, total = len(self.array), len(self.array) + len(more)
        memory, dtype = self._memory, np.result_type(self.array, more)
        if total > len(memory) or dtype != memory.dtype or not self._spare.acquire(blocking=False):
            memory = np.empty((total + count // 2, *more.shape[1:]), dtype)
            memory[:count] = self.array
        memory[count:total] = more
        longer = Appendable(memory[:total])
        longer._memory = memory
        return longer
