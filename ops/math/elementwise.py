"""Arithmetic, comparisons and functions of one number, applied element by element with NumPy's broadcasting."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar, overload

import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import InvalidArgumentError
from opreg.graph import Dense, Tensor, TensorLike, TensorOrArray, convert_to_tensor
from opreg.graph.operators import dtypes_among, true_divide
from opreg.ops.array_tools import raw_op
from opreg.ops.dispatch import Ragged, dispatchable, elementwise
from opreg.ops.types import Binary, Operand, R, RaggedOrDense, Unary
from opreg.registry import declare_op

__all__ = [
    "abs", "acos", "acosh", "add", "add_n", "asin", "asinh", "atan", "atan2", "atanh", "clip_by_value", "complex",
    "cos", "cosh", "divide", "equal", "exp", "floor", "greater", "greater_equal", "less", "less_equal", "logical_and",
    "logical_not", "logical_or", "maximum", "minimum", "multiply", "negative", "not_equal", "pow", "realdiv", "round",
    "scalar_mul", "sigmoid", "sign", "sin", "sinh", "sqrt", "square", "subtract", "tan", "tanh", "truediv",
    "truncatediv", "truncatemod",
]  # fmt: skip

F = TypeVar("F", bound=Callable[..., Any])

FLOAT = "{half, float, double}"
INEXACT = "{half, float, double, complex64, complex128}"
REAL = "realnumbertype"
NUMBER = "numbertype"
_SIGNED = "{half, float, double, int8, int16, int32, int64, complex64, complex128}"
_INTEGER = "{int8, int16, int32, int64, uint8, uint16, uint32, uint64}"
_COMPLEX = "{complex64, complex128}"


def declare(
    op: str, inputs: Sequence[str], output: str, types: str, doc: str, *attrs: str, elementwise: bool = True
) -> None:
    """An op whose inputs share the dtype `T`, one of `types`, or are all bool. `output` may name another dtype."""
    dtype, attrs = ("bool", attrs) if types == "bool" else ("T", (f"T: {types}", *attrs))
    output = output if ":" in output else f"{output}: {dtype}"
    declare_op(op, [f"{name}: {dtype}" for name in inputs], [output], attrs, doc=doc, elementwise=elementwise)


def named(function: F, name: str, doc: str, module: str = __name__) -> F:
    """Lets a function made from a table print, pickle and show help like one made by `def`."""
    function.__name__ = function.__qualname__ = name
    function.__doc__, function.__module__ = doc, module
    return function


def unary(dense: Callable[[TensorLike, str | None], Dense]) -> Unary:
    """`elementwise` for a function of `(x, name)`, which then needs no overloads of its own."""
    return elementwise(1)(dense)


def binary(dense: Callable[[TensorLike, TensorLike, str | None], Dense]) -> Binary:
    """Likewise for a function of `(x, y, name)`."""
    return elementwise(2)(dense)


def _unary(python_name: str, op: str, types: str, doc: str, output: str = "y") -> Unary:
    declare(op, ["x"], output, types, doc)

    def function(x: TensorLike, name: str | None = None) -> Dense:
        return raw_op(op)(x, name=name)

    return unary(named(function, python_name, doc))


def _binary(python_name: str, op: str, types: str, doc: str, output: str = "z", *attrs: str) -> Binary:
    declare(op, ["x", "y"], output, types, doc, *attrs)

    def function(x: TensorLike, y: TensorLike, name: str | None = None) -> Dense:
        return raw_op(op)(x, y, name=name)

    return binary(named(function, python_name, doc))


negative = _unary("negative", "Neg", _SIGNED, "`-x`.")
sign = _unary("sign", "Sign", _SIGNED, "`x / abs(x)`, and 0 at 0.")
square = _unary("square", "Square", NUMBER, "`x * x`.")
sqrt = _unary("sqrt", "Sqrt", INEXACT, "The square root of `x`.")
rsqrt = _unary("rsqrt", "Rsqrt", INEXACT, "`1 / sqrt(x)`.")
reciprocal = _unary("reciprocal", "Reciprocal", INEXACT, "`1 / x`.")
exp = _unary("exp", "Exp", INEXACT, "`e ** x`.")
expm1 = _unary("expm1", "Expm1", INEXACT, "`exp(x) - 1`, accurate near 0.")
log = _unary("log", "Log", INEXACT, "The natural logarithm of `x`.")
log1p = _unary("log1p", "Log1p", INEXACT, "`log(1 + x)`, accurate near 0.")
sin = _unary("sin", "Sin", INEXACT, "The sine of `x` radians.")
cos = _unary("cos", "Cos", INEXACT, "The cosine of `x` radians.")
tan = _unary("tan", "Tan", INEXACT, "The tangent of `x` radians.")
asin = _unary("asin", "Asin", INEXACT, "The inverse sine of `x`.")
acos = _unary("acos", "Acos", INEXACT, "The inverse cosine of `x`.")
atan = _unary("atan", "Atan", INEXACT, "The inverse tangent of `x`.")
sinh = _unary("sinh", "Sinh", INEXACT, "The hyperbolic sine of `x`.")
cosh = _unary("cosh", "Cosh", INEXACT, "The hyperbolic cosine of `x`.")
tanh = _unary("tanh", "Tanh", INEXACT, "The hyperbolic tangent of `x`.")
asinh = _unary("asinh", "Asinh", INEXACT, "The inverse hyperbolic sine of `x`.")
acosh = _unary("acosh", "Acosh", INEXACT, "The inverse hyperbolic cosine of `x`.")
atanh = _unary("atanh", "Atanh", INEXACT, "The inverse hyperbolic tangent of `x`.")
sigmoid = _unary("sigmoid", "Sigmoid", INEXACT, "`1 / (1 + exp(-x))`.")
erf = _unary("erf", "Erf", FLOAT, "The Gauss error function of `x`.")
erfc = _unary("erfc", "Erfc", FLOAT, "`1 - erf(x)`, accurate for large `x`.")
floor = _unary("floor", "Floor", FLOAT, "The largest whole number not above `x`.")
ceil = _unary("ceil", "Ceil", FLOAT, "The smallest whole number not below `x`.")
rint = _unary("rint", "Rint", FLOAT, "The nearest whole number; halves go to the even one.")
round = _unary("round", "Round", NUMBER, "The nearest whole number; halves go to the even one. Integers stay.")
is_nan = _unary("is_nan", "IsNan", FLOAT, "Whether `x` is NaN.", "y: bool")
is_inf = _unary("is_inf", "IsInf", FLOAT, "Whether `x` is infinite.", "y: bool")
is_finite = _unary("is_finite", "IsFinite", FLOAT, "Whether `x` is neither infinite nor NaN.", "y: bool")
logical_not = _unary("logical_not", "LogicalNot", "bool", "`not x`.")

subtract = _binary("subtract", "Sub", NUMBER, "`x - y`.")
multiply = _binary("multiply", "Mul", NUMBER, "`x * y`.")
multiply_no_nan = _binary("multiply_no_nan", "MulNoNan", INEXACT, "`x * y`, but 0 wherever `y` is 0.")
realdiv = _binary("realdiv", "RealDiv", INEXACT, "`x / y`, for floats.")
divide_no_nan = _binary("divide_no_nan", "DivNoNan", INEXACT, "`x / y`, but 0 wherever `y` is 0.")
floordiv = _binary("floordiv", "FloorDiv", REAL, "`floor(x / y)`. An integer `y` must not be 0.")
floormod = _binary("floormod", "FloorMod", REAL, "`x % y`, with the sign of `y`. An integer `y` must not be 0.")
truncatediv = _binary("truncatediv", "TruncateDiv", REAL, "`x / y` rounded toward 0. An integer `y` must not be 0.")
truncatemod = _binary("truncatemod", "TruncateMod", REAL, "The remainder of TruncateDiv, with the sign of `x`.")
pow = _binary("pow", "Pow", NUMBER, "`x ** y`. An integer `y` must not be negative.")
squared_difference = _binary("squared_difference", "SquaredDifference", NUMBER, "`conj(x - y) * (x - y)`.")
xlogy = _binary("xlogy", "Xlogy", INEXACT, "`x * log(y)`, but 0 wherever `x` is 0.")
xdivy = _binary("xdivy", "Xdivy", INEXACT, "`x / y`, but 0 wherever `x` is 0.")
maximum = _binary("maximum", "Maximum", REAL, "The larger of `x` and `y`. NaN wins.")
minimum = _binary("minimum", "Minimum", REAL, "The smaller of `x` and `y`. NaN wins.")
less = _binary("less", "Less", REAL, "`x < y`.", "z: bool")
less_equal = _binary("less_equal", "LessEqual", REAL, "`x <= y`.", "z: bool")
greater = _binary("greater", "Greater", REAL, "`x > y`.", "z: bool")
greater_equal = _binary("greater_equal", "GreaterEqual", REAL, "`x >= y`.", "z: bool")
_MISMATCH = "incompatible_shape_error: bool = true  # If false, shapes that do not broadcast give a scalar."
equal = _binary("equal", "Equal", "type", "`x == y`.", "z: bool", _MISMATCH)
not_equal = _binary("not_equal", "NotEqual", "type", "`x != y`.", "z: bool", _MISMATCH)
logical_and = _binary("logical_and", "LogicalAnd", "bool", "`x and y`.")
logical_or = _binary("logical_or", "LogicalOr", "bool", "`x or y`.")

invert = _unary("invert", "Invert", _INTEGER, "`x` with every bit flipped.")
bitwise_and = _binary("bitwise_and", "BitwiseAnd", _INTEGER, "The bits set in both `x` and `y`.")
bitwise_or = _binary("bitwise_or", "BitwiseOr", _INTEGER, "The bits set in `x` or `y`.")
bitwise_xor = _binary("bitwise_xor", "BitwiseXor", _INTEGER, "The bits set in exactly one of `x` and `y`.")
left_shift = _binary("left_shift", "LeftShift", _INTEGER, "`x << y`, with `y` held between 0 and the top bit.")
right_shift = _binary("right_shift", "RightShift", _INTEGER, "`x >> y`, with `y` held between 0 and the top bit.")

declare("Abs", ["x"], "y", REAL, "The absolute value of a real `x`.")
declare("Add", ["x", "y"], "z", "{numbertype, string}", "`x + y`, which joins strings.")
declare("AddV2", ["x", "y"], "z", NUMBER, "`x + y`.")
declare("Div", ["x", "y"], "z", NUMBER, "RealDiv for floats, and TruncateDiv for integers.")
declare("Mod", ["x", "y"], "z", REAL, "Another name for TruncateMod.")
declare("Atan2", ["y", "x"], "z", FLOAT, "The angle of the point `(x, y)`, in [-pi, pi].")
declare("ClipByValue", ["t", "clip_value_min", "clip_value_max"], "output", REAL, "`t`, held between two bounds.")
declare_op(
    "AddN",
    ["inputs: N * T"],
    ["sum: T"],
    ["N: int >= 1", "T: {numbertype, variant}"],
    doc="Adds tensors of one shape, or lists of them.",
    elementwise=True,
)

_PART = "Tout: {float, double} = DT_FLOAT"
declare("Real", ["input"], "output: Tout", _COMPLEX, "The real part.", _PART)
declare("Imag", ["input"], "output: Tout", _COMPLEX, "The imaginary part.", _PART)
declare("Angle", ["input"], "output: Tout", _COMPLEX, "The argument, in [-pi, pi].", _PART)
declare("ComplexAbs", ["x"], "y: Tout", _COMPLEX, "The modulus.", _PART)
declare("Conj", ["input"], "output", _COMPLEX, "The complex conjugate.")
declare(
    "Complex", ["real", "imag"], "out: Tout", "{float, double}", "`real + imag*1j`.", f"Tout: {_COMPLEX} = DT_COMPLEX64"
)

# TensorFlow's graphs hold these.
for _op in ("Tanh", "Sigmoid", "Sqrt", "Rsqrt", "Reciprocal"):
    declare(
        f"{_op}Grad", ["y", "dy"], "z", INEXACT, f"The gradient of {_op}, from its result `y` and the gradient `dy`."
    )


def kind_of(x: TensorOrArray) -> str:
    """The letter that NumPy gives the dtype of a tensor or array; `?` if that is unknown."""
    return "?" if x.dtype is None else str(x.dtype.kind)


def convert_together(*values: TensorLike) -> list[Dense]:
    """Tensors of one dtype: Python data takes that of a typed value, else floats win over integers."""
    dtype = next(iter(dtypes_among(*values)), None)
    if dtype is None:
        dtypes = [convert_to_tensor(value).dtype for value in values]
        dtype = max(dtypes, key=lambda d: (0, 0) if d is None else ("iufc".find(d.kind), d.itemsize))
    return [convert_to_tensor(value, dtype) for value in values]


def _part(op: str, x: TensorOrArray, name: str | None) -> Dense:
    return raw_op(op)(x, Tout=np.finfo(x.dtype).dtype, name=name)


@binary
def add(x: TensorLike, y: TensorLike, name: str | None = None) -> Dense:
    """`x + y`, which joins strings."""
    first = x
    while isinstance(first, list | tuple) and first:
        first = first[0]
    is_text = isinstance(first, str | bytes) or getattr(getattr(first, "dtype", None), "kind", "?") in "OSUT"
    return (raw.Add if is_text else raw.AddV2)(x, y, name=name)


@overload
def add_n(inputs: Sequence[R], name: str | None = None) -> R: ...  # type: ignore[overload-overlap]
@overload
def add_n(inputs: Sequence[Tensor], name: str | None = None) -> Dense: ...  # type: ignore[overload-overlap]
@overload
def add_n(inputs: Sequence[Operand], name: str | None = None) -> RaggedOrDense: ...
@dispatchable
def add_n(inputs: Sequence[TensorLike], name: str | None = None) -> Dense:
    """The sum of a list of tensors of one shape."""
    return raw.AddN(inputs, name=name)


@binary
def divide(x: TensorLike, y: TensorLike, name: str | None = None) -> Dense:
    """`x / y`. Integers become floats first: float32 if they have 16 bits or fewer, else float64."""
    quotient = true_divide(*convert_together(x, y))
    return convert_to_tensor(quotient, name=name) if name else quotient


truediv = divide
mod = floormod


@overload
def scalar_mul(scalar: TensorLike, x: R, name: str | None = None) -> R: ...
@overload
def scalar_mul(scalar: TensorLike, x: TensorLike, name: str | None = None) -> Dense: ...
def scalar_mul(scalar: TensorLike, x: Operand, name: str | None = None) -> Dense | Ragged:
    """`scalar * x`, where `scalar` must have rank 0."""
    scalar = convert_to_tensor(scalar, dtype_hint=getattr(x, "dtype", None))
    if scalar.ndim not in (0, None):
        raise InvalidArgumentError(f"scalar must have rank 0, got the shape {scalar.shape}")
    return multiply(scalar, x, name)


@overload
def atan2(y: R, x: Operand, name: str | None = None) -> R: ...
@overload
def atan2(y: TensorLike, x: R, name: str | None = None) -> R: ...
@overload
def atan2(y: TensorLike, x: TensorLike, name: str | None = None) -> Dense: ...
@elementwise(2)
def atan2(y: TensorLike, x: TensorLike, name: str | None = None) -> Dense:
    """The angle of the point `(x, y)`, in [-pi, pi]."""
    return raw.Atan2(y, x, name=name)


@binary
def logical_xor(x: TensorLike, y: TensorLike, name: str | None = None) -> Dense:
    """Whether exactly one of `x` and `y` is true."""
    return raw.NotEqual(convert_to_tensor(x, "bool"), convert_to_tensor(y, "bool"), name=name)


@overload
def clip_by_value(t: R, clip_value_min: Operand, clip_value_max: Operand, name: str | None = None) -> R: ...
@overload
def clip_by_value(
    t: TensorLike, clip_value_min: TensorLike, clip_value_max: TensorLike, name: str | None = None
) -> Dense: ...
@elementwise(3)
def clip_by_value(
    t: TensorLike, clip_value_min: TensorLike, clip_value_max: TensorLike, name: str | None = None
) -> Dense:
    """`maximum(minimum(t, clip_value_max), clip_value_min)`. The bounds must broadcast to the shape of `t`."""
    return raw.ClipByValue(t, clip_value_min, clip_value_max, name=name)


@unary
def abs(x: TensorLike, name: str | None = None) -> Dense:
    """The absolute value, or the modulus of a complex number."""
    x = convert_to_tensor(x)
    return _part("ComplexAbs", x, name) if kind_of(x) == "c" else raw.Abs(x, name=name)


@overload
def complex(real: R, imag: Operand, name: str | None = None) -> R: ...
@overload
def complex(real: TensorLike, imag: R, name: str | None = None) -> R: ...
@overload
def complex(real: TensorLike, imag: TensorLike, name: str | None = None) -> Dense: ...
@elementwise(2)
def complex(real: TensorLike, imag: TensorLike, name: str | None = None) -> Dense:
    """`real + imag*1j`."""
    real, imag = convert_together(real, imag)
    return raw.Complex(real, imag, Tout="complex128" if real.dtype == np.float64 else "complex64", name=name)


@overload
def real(input: R, name: str | None = None) -> R: ...
@overload
def real(input: TensorLike, name: str | None = None) -> Dense: ...
@elementwise(1)
def real(input: TensorLike, name: str | None = None) -> Dense:
    """The real part; a real input itself."""
    x = convert_to_tensor(input)
    return _part("Real", x, name) if kind_of(x) == "c" else x


@overload
def imag(input: R, name: str | None = None) -> R: ...
@overload
def imag(input: TensorLike, name: str | None = None) -> Dense: ...
@elementwise(1)
def imag(input: TensorLike, name: str | None = None) -> Dense:
    """The imaginary part; zeros for a real input."""
    x = convert_to_tensor(input)
    return _part("Imag", x, name) if kind_of(x) == "c" else raw.ZerosLike(x, name=name)


@overload
def angle(input: R, name: str | None = None) -> R: ...
@overload
def angle(input: TensorLike, name: str | None = None) -> Dense: ...
@elementwise(1)
def angle(input: TensorLike, name: str | None = None) -> Dense:
    """The argument of a complex number, in [-pi, pi]; pi or 0 for a real one."""
    x = convert_to_tensor(input)
    if kind_of(x) == "c":
        return _part("Angle", x, name)
    return raw.SelectV2(less(x, 0), np.pi, raw.ZerosLike(x), name=name)


@unary
def conj(x: TensorLike, name: str | None = None) -> Dense:
    """The complex conjugate; a real input itself."""
    x = convert_to_tensor(x)
    return raw.Conj(x, name=name) if kind_of(x) == "c" else x
