"""Read-only copies of the arrays that a graph takes in, one per array however often it is used."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np

from opreg.limits import MAX_VALUE_SIZE
from opreg.schema.arrays import Array, frozen

_COMPARED_AT_ONCE = 1 << 16


class Snapshots:
    def __init__(self) -> None:
        self._by_memory: dict[Hashable, Array] = {}

    def take(self, array: Array) -> Array:
        if array.size <= MAX_VALUE_SIZE or array.dtype.hasobject or 0 in array.strides:
            return frozen(array)
        # By memory rather than by identity, since `table.T` is a new object each time.
        key = array.ctypes.data, array.shape, array.strides, array.dtype
        earlier = self._by_memory.get(key)
        if earlier is None or not (earlier is array or _has_same_bits(earlier, array)):
            self._by_memory[key] = frozen(array)
        return self._by_memory[key]


def _has_same_bits(a: Array, b: Array) -> bool:
    """Piece by piece, so that it needs no memory to speak of."""
    pieces = np.nditer([a, b], ["external_loop", "buffered"], buffersize=_COMPARED_AT_ONCE)
    return all(x.tobytes() == y.tobytes() for x, y in pieces)
