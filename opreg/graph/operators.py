"""Python's operators and indexing on tensors, with TensorFlow's meanings."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from opreg.errors import DTypeError
from opreg.graph import core_ops
from opreg.graph.composite import Composite
from opreg.graph.core_ops import OPERATORS, call
from opreg.shapes.dim import Dim


def _pair(function: Callable[[Any, Any], Any]) -> tuple[Callable[[Any, Any], Any], Callable[[Any, Any], Any]]:
    def method(swap: bool) -> Callable[[Any, Any], Any]:
        def apply(self: Any, other: Any) -> Any:
            if isinstance(other, Composite) and hasattr(other, "__radd__") and not isinstance(other, Operators):
                return NotImplemented  # A ragged operand does its own broadcasting.
            if isinstance(other, np.number):  # As in `x / np.sqrt(depth)`, where the dtype is an accident.
                other = other.item()
            return function(other, self) if swap else function(self, other)

        return apply

    return method(False), method(True)


def _op_for(symbol: str, *operands: Any) -> str:
    kinds = [x.dtype.kind for x in operands if getattr(x, "dtype", None) is not None]
    return core_ops.OPERATORS_BY_KIND.get((symbol, kinds[0] if kinds else ""), OPERATORS[symbol])


def _named(symbol: str) -> tuple[Callable[[Any, Any], Any], Callable[[Any, Any], Any]]:
    return _pair(lambda x, y: call(_op_for(symbol, x, y), x, y))


def true_divide(x: Any, y: Any) -> Any:
    """`x / y`. Integers become floats first: float32 if they have 16 bits or fewer, else float64."""
    dtypes = {v.dtype for v in (x, y) if getattr(v, "dtype", None) is not None}
    if len(dtypes) == 1 and (dtype := dtypes.pop()).kind in "iu":
        target = "float32" if dtype.itemsize <= 2 else "float64"
        x, y = (call(core_ops.CAST, v, DstT=target) if hasattr(v, "dtype") else v for v in (x, y))
    return call(core_ops.DIVIDE, x, y)


def _matmul(x: Any, y: Any) -> Any:
    ranks = [getattr(v, "ndim", None) for v in (x, y)]
    return call(core_ops.MATMUL if ranks == [2, 2] else core_ops.BATCH_MATMUL, x, y)


def index(tensor: Any, key: Any) -> Any:
    """`tensor[key]`: ints, slices, None and `...` as in NumPy; or one mask or one array of row numbers."""
    if isinstance(key, list) or (getattr(key, "ndim", 0) or 0) > 0:
        key = np.asarray(key) if isinstance(key, list) and key and isinstance(key[0], bool) else key
        if getattr(key, "dtype", None) == np.dtype(bool):
            key = call(core_ops.CHECK_SHAPE, key, call(core_ops.SHAPE, tensor, out_type="int64")[: key.ndim])
            return call(core_ops.GATHER_ND, tensor, call(core_ops.WHERE, key))
        return call(core_ops.GATHER, tensor, key, 0)
    masks = dict.fromkeys(("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"), 0)
    rows: list[list[Any]] = []
    for position, item in enumerate(key if isinstance(key, tuple) else (key,)):
        bit = 1 << position
        if isinstance(item, slice):
            masks["begin_mask"] |= bit * (item.start is None)
            masks["end_mask"] |= bit * (item.stop is None)
            parts = zip((item.start, item.stop, item.step), (0, 0, 1), strict=True)
            rows.append([default if part is None else _as_int64(part) for part, default in parts])
        elif item is None or item is ...:
            masks["new_axis_mask" if item is None else "ellipsis_mask"] |= bit
            rows.append([0, 0, 1])
        else:
            masks["shrink_axis_mask"] |= bit
            item = _as_int64(item)
            rows.append([item, item + 1, 1])
    return call(core_ops.STRIDED_SLICE, tensor, *([row[i] for row in rows] for i in range(3)), Index="int64", **masks)


def _as_int64(item: Any) -> Any:
    if isinstance(item, Dim):
        return item
    if isinstance(item, int | np.integer) and not isinstance(item, bool):
        return max(min(int(item), 2**63 - 2), -(2**63))
    if getattr(item, "ndim", 1) in (0, None) and getattr(item.dtype, "kind", "i") in "iu":
        return item if item.dtype == np.int64 else call(core_ops.CAST, item, DstT="int64")
    raise DTypeError(f"an index is an integer scalar, a slice, None or ..., got {item!r:.100}; see opreg.gather")


class Operators:
    """Mixed into all that can be an op's input."""

    __slots__ = ()
    __array_ufunc__ = None

    __add__, __radd__ = _named("+")
    __sub__, __rsub__ = _named("-")
    __mul__, __rmul__ = _named("*")
    __floordiv__, __rfloordiv__ = _named("//")
    __mod__, __rmod__ = _named("%")
    __pow__, __rpow__ = _named("**")
    __and__, __rand__ = _named("&")
    __or__, __ror__ = _named("|")
    __xor__, __rxor__ = _named("^")
    __truediv__, __rtruediv__ = _pair(true_divide)
    __matmul__, __rmatmul__ = _pair(_matmul)
    __lt__ = _named("<")[0]
    __le__ = _named("<=")[0]
    __gt__ = _named(">")[0]
    __ge__ = _named(">=")[0]

    def __neg__(self) -> Any:
        return call(OPERATORS["neg"], self)

    def __abs__(self) -> Any:
        dtype = getattr(self, "dtype", None)
        if dtype is not None and dtype.kind == "c":
            return call(core_ops.COMPLEX_ABS, self, Tout=np.finfo(dtype).dtype)
        return call(OPERATORS["abs"], self)

    def __invert__(self) -> Any:
        return call(_op_for("~", self), self)

    def __getitem__(self, key: Any) -> Any:
        return index(self, key)
