"""Python's operators and indexing on tensors, with TensorFlow's meanings."""

from __future__ import annotations

from collections.abc import Callable
from types import EllipsisType
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Protocol, TypeAlias, TypeVar, cast, overload

import numpy as np

from opreg.errors import DTypeError
from opreg.graph import core_ops
from opreg.graph.composite import Composite
from opreg.graph.core_ops import OPERATORS
from opreg.schema.dtypes import DType
from opreg.shapes.dim import Dim
from opreg.shapes.forcing import TRACING

if TYPE_CHECKING:
    from opreg.graph.node import Tensor
    from opreg.graph.types import Dense, TensorLike

P = ParamSpec("P")
T = TypeVar("T", bound="Tensor")
Index: TypeAlias = "TensorLike | slice | EllipsisType | None"
Key: TypeAlias = "Index | tuple[Index, ...]"


class _Operator(Protocol[P]):
    """To a type checker, an operator's method. That of a `Tensor` gives a `Tensor`."""

    @overload
    def __get__(self, left: T, owner: type | None = None, /) -> Callable[P, T]: ...
    @overload
    def __get__(self, left: object, owner: type | None = None, /) -> Callable[P, Dense]: ...


_Binary: TypeAlias = "_Operator[[TensorLike]]"


def _operator(method: Callable[Concatenate[Any, P], object]) -> _Operator[P]:
    return cast("_Operator[P]", method)


def _pair(function: Callable[[TensorLike, TensorLike], Dense]) -> tuple[_Binary, _Binary]:
    def method(swap: bool) -> _Binary:
        def apply(self: Any, other: TensorLike) -> object:
            is_peer = isinstance(self, Composite) and isinstance(other, Operators)
            if isinstance(other, Composite) and hasattr(other, "__radd__") and not is_peer:
                return NotImplemented  # A ragged operand does its own broadcasting, and a sparse one may stay so.
            if isinstance(other, np.number):  # As in `x / np.sqrt(depth)`, where the dtype is an accident.
                other = other.item()
            x, y = operands(self, other)
            return function(y, x) if swap else function(x, y)

        return _operator(apply)

    return method(False), method(True)


def _call(op: str, *inputs: object, **attrs: object) -> Dense:
    result: Dense = core_ops.call(op, *inputs, **attrs)
    return result


def dtypes_among(*values: object) -> list[DType]:
    """The dtypes of those values that have one, as Python data does not."""
    return [dtype for value in values if (dtype := getattr(value, "dtype", None)) is not None]


def _cast(x: object, dtype: DType) -> Dense:
    return _call(core_ops.CAST, x, DstT=dtype)


def operands(x: Any, y: Any, cast: Callable[[Any, DType], object] = _cast) -> tuple[Any, Any]:
    """As they are, but that a mask beside numbers is 0 or 1. A trace that stands for a call on arrays promotes all."""
    is_mask = sorted(dtype.kind == "b" for dtype in dtypes_among(x, y)) == [False, True]
    if not is_mask and ((tracing := TRACING.get()) is None or not tracing.stands_for_arrays):
        return x, y
    kinds = [getattr(value, "dtype", 0 if isinstance(value, Dim) else value) for value in (x, y)]
    if not all(isinstance(kind, int | float | complex) or getattr(kind, "kind", "?") in "biufc" for kind in kinds):
        return x, y
    dtype = np.result_type(*kinds)
    x, y = (v if getattr(v, "dtype", dtype) == dtype else cast(v, dtype) for v in (x, y))
    return x, y


def _op_for(symbol: str, *operands: object) -> str:
    kinds = [dtype.kind for dtype in dtypes_among(*operands)]
    return core_ops.OPERATORS_BY_KIND.get((symbol, kinds[0] if kinds else ""), OPERATORS[symbol])


def _named(symbol: str) -> tuple[_Binary, _Binary]:
    return _pair(lambda x, y: _call(_op_for(symbol, x, y), x, y))


def comparands(x: Any, y: Any) -> tuple[Any, Any]:
    """Signed integers of two widths compare exactly as the wider, as a loop's int32 counter does with `np.arange`."""
    dtypes = set(dtypes_among(x, y))
    if len(dtypes) < 2 or any(dtype.kind != "i" for dtype in dtypes):
        return x, y
    wide = np.result_type(*dtypes)
    return (x, _cast(y, wide)) if x.dtype == wide else (_cast(x, wide), y)


def _ordering(symbol: str) -> _Binary:
    return _pair(lambda x, y: _call(_op_for(symbol, x, y), *comparands(x, y)))[0]


def true_divide(x: TensorLike, y: TensorLike) -> Dense:
    """`x / y`. Integers become floats first: float32 if they have 16 bits or fewer, else float64."""
    dtypes = set(dtypes_among(x, y))
    if len(dtypes) == 1 and (dtype := dtypes.pop()).kind in "iu":
        target = "float32" if dtype.itemsize <= 2 else "float64"
        x, y = (_call(core_ops.CAST, v, DstT=target) if hasattr(v, "dtype") else v for v in (x, y))
    return _call(core_ops.DIVIDE, x, y)


def _rank(value: object) -> int | None:
    if isinstance(value, list | tuple):
        inner = _rank(value[0]) if value else 0
        return None if inner is None else inner + 1
    return getattr(value, "ndim", 0)


def matrix_product(x: TensorLike, y: TensorLike) -> Dense:
    """`x @ y`. A vector is a row on the left and a column on the right, and that axis is not in the result."""
    if _rank(y) == 1:
        column = [[item] for item in y] if isinstance(y, list | tuple) else _call(core_ops.EXPAND_DIMS, y, -1)
        return _call(core_ops.SQUEEZE, matrix_product(x, column), squeeze_dims=[-1])
    if _rank(x) == 1:
        row = [x] if isinstance(x, list | tuple) else _call(core_ops.EXPAND_DIMS, x, 0)
        return _call(core_ops.SQUEEZE, matrix_product(row, y), squeeze_dims=[-2])
    return _call(core_ops.MATMUL if _rank(x) == _rank(y) == 2 else core_ops.BATCH_MATMUL, x, y)


def is_index_array(item: object) -> bool:
    """Whether an entry of a key is a mask or holds several positions."""
    if isinstance(item, list | tuple | range | bool):
        return True
    return bool(getattr(item, "ndim", 0)) or getattr(getattr(item, "dtype", None), "kind", "") == "b"


def is_basic(key: Key) -> bool:
    return not any(map(is_index_array, key if isinstance(key, tuple) else (key,)))


def index(tensor: Operators | TensorLike, key: Key) -> Dense:
    """`tensor[key]`, for ints, slices, None and `...`."""
    masks = dict.fromkeys(("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"), 0)
    rows: list[list[int | Dim | Dense]] = []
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
            start = _as_int64(item)
            rows.append([start, start + 1, 1])
    return _call(core_ops.STRIDED_SLICE, tensor, *([row[i] for row in rows] for i in range(3)), Index="int64", **masks)


def _as_int64(item: Any) -> int | Dim | Dense:
    if isinstance(item, Dim):
        return item
    if isinstance(item, int | np.integer) and not isinstance(item, bool):
        return max(min(int(item), 2**63 - 2), -(2**63))
    if getattr(item, "ndim", 1) in (0, None) and getattr(item.dtype, "kind", "i") in "iu":
        return item if item.dtype == np.int64 else _call(core_ops.CAST, item, DstT="int64")
    raise DTypeError(f"an index is an integer scalar, a slice, None or ..., got {item!r:.100}; see opreg.gather")


class Operators:
    """Mixed into all that can be an op's input."""

    __slots__ = ()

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
    __matmul__, __rmatmul__ = _pair(matrix_product)
    __lt__ = _ordering("<")
    __le__ = _ordering("<=")
    __gt__ = _ordering(">")
    __ge__ = _ordering(">=")

    @_operator
    def __neg__(self) -> Dense:
        return _call(OPERATORS["neg"], self)

    @_operator
    def __abs__(self) -> Dense:
        dtype = getattr(self, "dtype", None)
        if dtype is not None and dtype.kind == "c":
            return _call(core_ops.COMPLEX_ABS, self, Tout=np.finfo(dtype).dtype)
        return _call(OPERATORS["abs"], self)

    @_operator
    def __invert__(self) -> Dense:
        return _call(_op_for("~", self), self)

    @_operator
    def __getitem__(self, key: Key) -> Dense:
        return index(self, key) if is_basic(key) else _call(core_ops.IDENTITY, self)[key]
