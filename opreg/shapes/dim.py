"""`Dim`: a symbolic size, with the operators of an int."""

from __future__ import annotations

import math
import numbers
import operator
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

from opreg.errors import NotKnownError, ShapeError
from opreg.limits import MAX_DIM_SIZE
from opreg.schema.arrays import Array
from opreg.schema.dtypes import DType
from opreg.shapes import calls, forms
from opreg.shapes.atoms import DATA, INF, INPUT, RAGGED, WILDCARD, Atom, make_symbol
from opreg.shapes.conditions import Comparison, SizeComparison, Truth, equal, in_range, negate
from opreg.shapes.forcing import TRACING
from opreg.shapes.forms import Form, FormLike, Terms, add, is_same, multiply, symbols_of
from opreg.shapes.printing import format_dim

__all__ = ["Dim", "DimLike", "as_dim", "is_same", "of_atom", "split_constant", "symbols_of", "unknown", "wildcard"]

_Method: TypeAlias = Callable[["Dim", Any], Any]  # A float operand gives a float.


def _operators(
    on_forms: Callable[[FormLike, FormLike], object], on_floats: Callable[[Any, Any], object]
) -> tuple[_Method, _Method]:
    """An operator and its reflection."""

    def apply(a: object, b: object) -> object:
        if isinstance(a, int | Form) and isinstance(b, int | Form):
            result = on_forms(a, b)
            return as_dim(result) if isinstance(result, Form) else result
        if isinstance(a, np.integer):
            return apply(int(a), b)
        if isinstance(b, np.integer):
            return apply(a, int(b))
        if isinstance(a, float | np.floating) or isinstance(b, float | np.floating):
            return on_floats(*(float(x) if isinstance(x, Dim) else x for x in (a, b)))
        return NotImplemented

    return apply, lambda a, b: apply(b, a)


def _power(base: FormLike, exponent: FormLike) -> object:
    if isinstance(exponent, Form) or not 0 <= exponent <= MAX_DIM_SIZE:
        return int(as_dim(base)) ** int(as_dim(exponent))
    result: FormLike = 1
    for _ in range(exponent):
        result = multiply(result, base)
    return result


def _difference_in(low: float, high: float) -> Callable[[FormLike, FormLike], Truth]:
    return lambda a, b: in_range(add(a, b, -1), low, high)


class Dim(Form):
    """A size that is known only as an expression over symbols, with `+ - * // % min max`.

    `a <= b` and `a == b` give a bool or a `Condition` to hand to `require` or `prove`. Tested for truth, `==`
    compares the two forms, and an undecided `<=` is an error. In a traced function both, and `hash`, go by the sizes
    of the call and specialise the trace.
    """

    __slots__ = ()

    @staticmethod
    def symbol(name: str, *, min: int = 0, max: int | None = None) -> Dim:
        """A named size in `[min, max]`."""
        if not name.isidentifier() or (max is not None and max < min):
            raise ShapeError(f"a symbol needs a Python name and min <= max, got {name!r} in [{min}, {max}]")
        return of_atom(make_symbol(name, INPUT, min, INF if max is None else max))

    @staticmethod
    def ragged(partition: str | None = None) -> Dim:
        """The row lengths of a ragged tensor, which print as `(partition)`."""
        return of_atom(make_symbol(partition, RAGGED))

    @property
    def is_named(self) -> bool:
        """False for a dim that prints as `?`."""
        return all(symbol.name for symbol in self.symbols)

    @property
    def is_ragged(self) -> bool:
        """Whether it stands for the row lengths of a ragged tensor."""
        return (symbol := self.as_symbol) is not None and symbol.role == RAGGED

    def evaluate(self, sizes: Mapping[str, int]) -> int:
        """The value, given each symbol's by name."""
        return calls.evaluate(self, sizes)

    __add__, __radd__ = _operators(add, operator.add)
    __sub__, __rsub__ = _operators(lambda a, b: add(a, b, -1), operator.sub)
    __mul__, __rmul__ = _operators(multiply, operator.mul)
    __floordiv__, __rfloordiv__ = _operators(calls.floordiv, operator.floordiv)
    __mod__, __rmod__ = _operators(calls.mod, operator.mod)
    __truediv__, __rtruediv__ = _operators(lambda a, b: float(as_dim(a)) / float(as_dim(b)), operator.truediv)
    __pow__, __rpow__ = _operators(_power, operator.pow)
    __le__, __ge__ = _operators(_difference_in(-INF, 0), operator.le)
    __lt__, __gt__ = _operators(_difference_in(-INF, -1), operator.lt)

    def __neg__(self) -> DimLike:
        return as_dim(multiply(self, -1))

    def __pos__(self) -> Dim:
        return self

    def __abs__(self) -> DimLike:
        return as_dim(calls.maximum(self, -self))

    def _compare(self, other: object, is_equal: bool) -> Any:
        if isinstance(other, Form) and self.terms == other.terms:
            return is_equal
        is_traced = TRACING.get() is not None
        if is_traced and isinstance(other, int) and equal(self, other) is False:
            return not is_equal  # A real bool, for code that counts its -1s.
        if isinstance(other, Form | int | np.integer):
            kind = SizeComparison if is_traced else Comparison
            return kind(self, other if isinstance(other, Form) else int(other), is_equal)
        if is_traced and isinstance(other, numbers.Number):
            return operator.eq(int(self), other) == is_equal
        return NotImplemented

    def __eq__(self, other: object) -> Any:
        return self._compare(other, True)

    def __ne__(self, other: object) -> Any:
        return self._compare(other, False)

    def __hash__(self) -> int:
        return hash(self.terms if TRACING.get() is None else int(self))

    def __bool__(self) -> bool:
        return bool(negate(equal(self, 0)))

    def __index__(self) -> int:
        return self._forced(as_number=False)

    def __float__(self) -> float:
        return float(self._forced(as_number=True))

    # NumPy looks for these on an object, as in `np.sqrt(depth)`. Without them, its error would hide the cause.

    def sqrt(self) -> float:
        return math.sqrt(self)

    def log(self) -> float:
        return math.log(self)

    # Below an array's, and above a NumPy scalar's, which so leaves `np.int64(2) * dim` symbolic.
    __array_priority__ = -1

    @property
    def __array__(self) -> Callable[..., object]:
        """Where a trace knows its value, NumPy takes a dim for an int, as in `np.sqrt(depth)`. Else it is an object."""
        tracing = TRACING.get()
        if tracing is None or not self.symbols <= tracing.sizes.keys():
            raise AttributeError("__array__")
        return self._as_array

    def _as_array(self, dtype: DType | None = None, copy: bool | None = None) -> Array:
        if dtype is None or not np.dtype(dtype).hasobject:
            return np.array(self._forced(as_number=True), dtype)
        boxed = np.empty((), object)
        boxed[()] = self
        return boxed

    def _forced(self, as_number: bool) -> int:
        tracing = TRACING.get()
        if tracing is None or not self.symbols <= tracing.sizes.keys():
            raise NotKnownError(
                f"the size {self} is not known until the graph runs; pass it to an op instead, "
                "as in opreg.zeros([n, 4]) or opreg.cast(n, x.dtype), or make it a number in the input's shape"
            )
        value = calls.evaluate(self, tracing.sizes)
        tracing.pin(equal(self, value), as_number)
        return value

    def __str__(self) -> str:
        return format_dim(self) if self.is_named or self.is_ragged else "?"

    __repr__ = __str__

    def __reduce__(self) -> tuple[object, ...]:
        return _unpickle, (self.terms,)


DimLike: TypeAlias = int | Dim


def as_dim(form: FormLike) -> DimLike:
    return Dim(form.terms, form.size) if type(form) is Form else form  # type: ignore[return-value]


def of_atom(atom: Atom) -> Dim:
    return Dim((((atom,), 1),), atom.size)


def unknown(low: float = 0, high: float = INF) -> Dim:
    """A number that nobody named, equal only to itself."""
    return of_atom(make_symbol(None, DATA, low, high))


def wildcard() -> Dim:
    return of_atom(make_symbol(None, WILDCARD))


def split_constant(dim: DimLike) -> tuple[DimLike, int]:
    """`(rest, constant)`, whose sum is `dim`."""
    rest, constant = forms.split_constant(dim)
    return as_dim(rest), constant


def _unpickle(terms: Terms) -> DimLike:
    """Pickles name this function."""
    return as_dim(forms.restore(terms))
