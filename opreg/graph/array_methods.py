"""An array's methods and NumPy's protocols, on tensors. `ops/numpy` does the work, and loads as a domain does."""

from __future__ import annotations

import opcode
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from types import FrameType, ModuleType
from typing import TYPE_CHECKING, Any, Literal, NoReturn, Self, SupportsIndex, TypeAlias

import numpy as np

from opreg.errors import NotTraceableError
from opreg.graph.composite import Composite
from opreg.graph.operators import Key, Operators, index, is_basic
from opreg.registry.plugins import load_for
from opreg.registry.rules import NUMPY_DOMAIN

if TYPE_CHECKING:
    from opreg.graph.types import DTypeLike, TensorLike

Axes: TypeAlias = SupportsIndex | Sequence[SupportsIndex] | None

# NumPy turns `array + tensor` into a call of these ufuncs, each here with the method that Python would have tried.
REFLECTED: dict[np.ufunc, str] = {
    np.add: "__radd__",
    np.subtract: "__rsub__",
    np.multiply: "__rmul__",
    np.divide: "__rtruediv__",
    np.floor_divide: "__rfloordiv__",
    np.remainder: "__rmod__",
    np.power: "__rpow__",
    np.matmul: "__rmatmul__",
    np.bitwise_and: "__rand__",
    np.bitwise_or: "__ror__",
    np.bitwise_xor: "__rxor__",
    np.less: "__gt__",
    np.less_equal: "__ge__",
    np.greater: "__lt__",
    np.greater_equal: "__le__",
    np.equal: "__eq__",
    np.not_equal: "__ne__",
}


_implementations: list[ModuleType] = []


def implement_with(protocols: ModuleType) -> None:
    """For the loader of `NUMPY_DOMAIN`."""
    _implementations.append(protocols)


def _implementation() -> ModuleType:
    if not _implementations:
        load_for(f"{NUMPY_DOMAIN}::protocols")
    return _implementations[-1]


def _instruction(caller: FrameType) -> str:
    """What the caller is executing. Nothing else tells `array + tensor` from `np.add(array, tensor)`."""
    return opcode.opname[caller.f_code.co_code[caller.f_lasti]]


class _NoSuchMember(NotTraceableError, AttributeError):
    pass


def _absent(name: str, instead: str) -> property:
    def refuse(_: object) -> NoReturn:
        raise _NoSuchMember(f"a traced tensor has no .{name}; {instead}")

    return property(refuse)


class ArrayMethods(Operators):
    """Each method is the NumPy function of its name, and follows NumPy's dtypes."""

    __slots__ = ()

    def _numpy(self, name: str, /, *args: object, **kwargs: object) -> Self:
        result: Self = _implementation().call(name, self, *args, **kwargs)
        return result

    # Protocols.

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, /, *inputs: Any, **kwargs: Any) -> Any:
        if any(isinstance(x, Composite) and not isinstance(x, Operators) for x in inputs):
            return NotImplemented  # A ragged operand does its own broadcasting.
        left = inputs[0]
        if method == "__call__" and not kwargs and ufunc in REFLECTED and isinstance(left, np.ndarray | np.generic):
            instruction, dtype = _instruction(sys._getframe(1)), getattr(self, "dtype", None)
            if instruction == "COMPARE_OP" and left.ndim == 0 and left.dtype.kind in "iuf":
                left = left.item()  # NumPy has made an array of a scalar.
            # `sum` and `operator.mul` apply an operator too, and must not widen a tensor for a scalar's sake.
            is_narrowed = isinstance(left, np.number) and (dtype is None or np.can_cast(left.dtype, dtype, "same_kind"))
            if is_narrowed or instruction in ("BINARY_OP", "COMPARE_OP"):
                return getattr(self, REFLECTED[ufunc])(left)
        return _implementation().call_ufunc(ufunc, method, inputs, kwargs)

    def __array_function__(
        self, func: Callable[..., Any], types: Collection[type], args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> Any:
        return _implementation().call_function(func, args, kwargs)

    def __array_namespace__(self, *, api_version: str | None = None) -> ModuleType:
        """NumPy's names, with `zeros`, `arange` and their kin taking symbolic sizes."""
        namespace: ModuleType = _implementation().namespace(api_version)
        return namespace

    def __getitem__(self, key: Key) -> Self:  # type: ignore[override]
        result: Self = index(self, key) if is_basic(key) else _implementation().call_index(self, key)  # type: ignore[assignment]
        return result

    def __pos__(self) -> Self:
        return self

    def __divmod__(self, other: TensorLike) -> tuple[Self, Self]:
        quotient, remainder = _implementation().call("divmod", self, other)
        return quotient, remainder

    def __lshift__(self, other: TensorLike) -> Self:
        return self._numpy("left_shift", other)

    def __rshift__(self, other: TensorLike) -> Self:
        return self._numpy("right_shift", other)

    def __rlshift__(self, other: TensorLike) -> Self:
        result: Self = _implementation().call("left_shift", other, self)
        return result

    def __rrshift__(self, other: TensorLike) -> Self:
        result: Self = _implementation().call("right_shift", other, self)
        return result

    # Properties.

    @property
    def T(self) -> Self:
        return self._numpy("transpose")

    @property
    def mT(self) -> Self:
        return self._numpy("matrix_transpose")

    @property
    def real(self) -> Self:
        return self._numpy("real")

    @property
    def imag(self) -> Self:
        return self._numpy("imag")

    @property
    def size(self) -> Any:
        """The number of elements: an int or a dim, or a tensor if the rank is unknown."""
        return self._numpy("size")

    @property
    def device(self) -> Literal["cpu"]:
        return "cpu"

    # Reductions. `more` takes NumPy's rarer keywords, such as `where` and `initial`.

    def sum(
        self, axis: Axes = None, dtype: DTypeLike = None, out: object = None, keepdims: bool = False, **more: object
    ) -> Self:
        return self._numpy("sum", axis, dtype, out, keepdims, **more)

    def prod(
        self, axis: Axes = None, dtype: DTypeLike = None, out: object = None, keepdims: bool = False, **more: object
    ) -> Self:
        return self._numpy("prod", axis, dtype, out, keepdims, **more)

    def mean(
        self, axis: Axes = None, dtype: DTypeLike = None, out: object = None, keepdims: bool = False, **more: object
    ) -> Self:
        return self._numpy("mean", axis, dtype, out, keepdims, **more)

    def var(
        self,
        axis: Axes = None,
        dtype: DTypeLike = None,
        out: object = None,
        ddof: float = 0,
        keepdims: bool = False,
        **more: object,
    ) -> Self:
        return self._numpy("var", axis, dtype, out, ddof, keepdims, **more)

    def std(
        self,
        axis: Axes = None,
        dtype: DTypeLike = None,
        out: object = None,
        ddof: float = 0,
        keepdims: bool = False,
        **more: object,
    ) -> Self:
        return self._numpy("std", axis, dtype, out, ddof, keepdims, **more)

    def max(self, axis: Axes = None, out: object = None, keepdims: bool = False, **more: object) -> Self:
        return self._numpy("max", axis, out, keepdims, **more)

    def min(self, axis: Axes = None, out: object = None, keepdims: bool = False, **more: object) -> Self:
        return self._numpy("min", axis, out, keepdims, **more)

    def all(self, axis: Axes = None, out: object = None, keepdims: bool = False, **more: object) -> Self:
        return self._numpy("all", axis, out, keepdims, **more)

    def any(self, axis: Axes = None, out: object = None, keepdims: bool = False, **more: object) -> Self:
        return self._numpy("any", axis, out, keepdims, **more)

    def argmax(self, axis: SupportsIndex | None = None, out: object = None, *, keepdims: bool = False) -> Self:
        return self._numpy("argmax", axis, out, keepdims=keepdims)

    def argmin(self, axis: SupportsIndex | None = None, out: object = None, *, keepdims: bool = False) -> Self:
        return self._numpy("argmin", axis, out, keepdims=keepdims)

    def cumsum(self, axis: SupportsIndex | None = None, dtype: DTypeLike = None, out: object = None) -> Self:
        return self._numpy("cumsum", axis, dtype, out)

    def cumprod(self, axis: SupportsIndex | None = None, dtype: DTypeLike = None, out: object = None) -> Self:
        return self._numpy("cumprod", axis, dtype, out)

    # Shapes and dtypes.

    def astype(self, dtype: DTypeLike, **more: object) -> Self:
        return self._numpy("astype", dtype, **more)

    def copy(self, order: str = "C") -> Self:
        return self._numpy("copy", order)

    def reshape(self, *shape: TensorLike, **more: object) -> Self:
        return self._numpy("reshape", shape[0] if len(shape) == 1 else shape, **more)

    def ravel(self, order: str = "C") -> Self:
        return self._numpy("ravel", order)

    def flatten(self, order: str = "C") -> Self:
        return self._numpy("ravel", order)

    def transpose(self, *axes: Axes) -> Self:
        return self._numpy("transpose", axes[0] if len(axes) == 1 else axes or None)

    def swapaxes(self, axis1: SupportsIndex, axis2: SupportsIndex) -> Self:
        return self._numpy("swapaxes", axis1, axis2)

    def squeeze(self, axis: Axes = None) -> Self:
        return self._numpy("squeeze", axis)

    def repeat(self, repeats: TensorLike, axis: SupportsIndex | None = None) -> Self:
        return self._numpy("repeat", repeats, axis)

    # Elements.

    def take(self, indices: TensorLike, axis: SupportsIndex | None = None, **more: object) -> Self:
        return self._numpy("take", indices, axis, **more)

    def compress(self, condition: TensorLike, axis: SupportsIndex | None = None) -> Self:
        result: Self = _implementation().call("compress", condition, self, axis)
        return result

    def nonzero(self) -> tuple[Self, ...]:
        return tuple(_implementation().call("nonzero", self))

    def argsort(self, axis: SupportsIndex | None = -1, kind: str | None = None, **more: object) -> Self:
        return self._numpy("argsort", axis, kind, **more)

    def argpartition(self, kth: TensorLike, axis: SupportsIndex | None = -1) -> Self:
        return self._numpy("argpartition", kth, axis)

    def searchsorted(self, v: TensorLike, side: str = "left", sorter: TensorLike | None = None) -> Self:
        return self._numpy("searchsorted", v, side, sorter)

    def clip(self, min: TensorLike | None = None, max: TensorLike | None = None, **more: object) -> Self:
        return self._numpy("clip", min, max, **more)

    def round(self, decimals: int = 0, out: object = None) -> Self:
        return self._numpy("round", decimals, out)

    def conj(self) -> Self:
        return self._numpy("conjugate") if self._numpy("iscomplexobj") else self

    conjugate = conj

    def dot(self, b: TensorLike, out: object = None) -> Self:
        return self._numpy("dot", b, out)

    def diagonal(self, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Self:
        return self._numpy("diagonal", offset, axis1, axis2)

    def trace(self, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: DTypeLike = None) -> Self:
        return self._numpy("trace", offset, axis1, axis2, dtype)

    if not TYPE_CHECKING:  # A checker should reject these on a tensor, and accept them on an eager result.
        item = _absent("item", "return the tensor, and read its value after the run")
        tolist = _absent("tolist", "return the tensor, and read its value after the run")
        flat = _absent("flat", "use .ravel()")
        view = _absent("view", "use .reshape or .astype")
        fill = _absent("fill", "tensors never change, so use np.full_like")
        sort = _absent("sort", "tensors never change, so use np.sort")
        partition = _absent("partition", "tensors never change, so use np.partition")

        def __setitem__(self, key, value):
            raise NotTraceableError(
                "a tensor cannot be changed in place; make a new one with np.where, np.concatenate "
                "or opreg.tensor_scatter_nd_update"
            )
