"""NumPy's ufuncs. NumPy chooses the dtypes that each computes in, and a formula here does the computing."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import cast

import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import DTypeError
from opreg.graph import Dense, DTypeLike, TensorLike
from opreg.ops.array_tools import raw_op
from opreg.ops.math import elementwise
from opreg.ops.math.reduction import root
from opreg.ops.numpy.operands import BOOL, INT64, dtype_of, operand, tensor, weak_type
from opreg.ops.numpy.table import implements
from opreg.schema import DType

Formula = Callable[..., Dense | tuple[Dense, ...]]

_OPS = {
    "subtract": "Sub", "multiply": "Mul", "divide": "RealDiv", "remainder": "FloorMod",
    "fmod": "TruncateMod", "power": "Pow", "float_power": "Pow", "square": "Square", "sqrt": "Sqrt", "exp": "Exp",
    "expm1": "Expm1", "log": "Log", "log1p": "Log1p", "sin": "Sin", "cos": "Cos", "tan": "Tan", "arcsin": "Asin",
    "arccos": "Acos", "arctan": "Atan", "arctan2": "Atan2", "sinh": "Sinh", "cosh": "Cosh", "tanh": "Tanh",
    "arcsinh": "Asinh", "arccosh": "Acosh", "arctanh": "Atanh", "rint": "Round", "fabs": "Abs", "maximum": "Maximum",
    "minimum": "Minimum", "bitwise_and": "BitwiseAnd", "bitwise_or": "BitwiseOr", "bitwise_xor": "BitwiseXor",
}  # fmt: skip
_COMPARISONS = {
    "less": "Less", "less_equal": "LessEqual", "greater": "Greater", "greater_equal": "GreaterEqual",
    "equal": "Equal", "not_equal": "NotEqual",
}  # fmt: skip
_LOGICAL = {
    "logical_and": "LogicalAnd",
    "logical_or": "LogicalOr",
    "logical_xor": "NotEqual",
    "logical_not": "LogicalNot",
}
# What the other ufuncs mean on bools, where that takes one op.
_ON_BOOLS = {
    "add": "LogicalOr", "multiply": "LogicalAnd", "maximum": "LogicalOr", "minimum": "LogicalAnd",
    "bitwise_and": "LogicalAnd", "bitwise_or": "LogicalOr", "bitwise_xor": "NotEqual", "invert": "LogicalNot",
    "equal": "Equal", "not_equal": "NotEqual",
}  # fmt: skip


def _test(op: str, on_parts: str) -> Callable[[Dense], Dense]:
    def test(x: Dense) -> Dense:
        if x.dtype.kind == "c":
            return raw_op(on_parts)(test(elementwise.real(x)), test(elementwise.imag(x)))
        return raw_op(op)(x if x.dtype.kind == "f" else tensor(x, "float32"))

    return test


is_nan, is_inf, is_finite = _test("IsNan", "LogicalOr"), _test("IsInf", "LogicalOr"), _test("IsFinite", "LogicalAnd")


def _rounding(function: Callable[[Dense], Dense]) -> Formula:
    return lambda x: function(x) if x.dtype.kind == "f" else x


def _truncate(x: Dense) -> Dense:
    return raw.SelectV2(x < 0, raw.Ceil(x), raw.Floor(x))


def _sign_bit(x: Dense) -> Dense:
    """The reciprocal tells -0.0 from 0.0."""
    return (x < 0) | (raw.Reciprocal(x) < 0)


def _copy_sign(x: Dense, y: Dense) -> Dense:
    return raw.SelectV2(_sign_bit(y), -raw.Abs(x), raw.Abs(x))


def _hypot(x: Dense, y: Dense) -> Dense:
    """Scaled, so that the squares do not overflow."""
    larger = raw.StopGradient(raw.Maximum(raw.Abs(x), raw.Abs(y)))
    scale = raw.SelectV2(raw.IsFinite(larger) & (larger > 0), larger, 1)
    length = scale * root(raw.Square(x / scale) + raw.Square(y / scale), 2)
    return raw.SelectV2(raw.IsInf(x) | raw.IsInf(y), math.inf, length)


def _log_add_exp(x: Dense, y: Dense) -> Dense:
    """A tie is spelled out: two infinities have no difference, and each side is owed half of the gradient."""
    is_tie = raw.Equal(x, y)
    gap = raw.Abs(raw.SelectV2(is_tie, 0, x - y))
    return raw.SelectV2(is_tie, x / 2 + y / 2, raw.Maximum(x, y)) + raw.Log1p(raw.Exp(-gap))


def _ignoring_nan(op: str) -> Formula:
    return lambda x, y: raw.SelectV2(is_nan(x), y, raw.SelectV2(is_nan(y), x, raw_op(op)(x, y)))


def _is_whole_shift(x: Dense, y: Dense) -> Dense:
    return (y < 0) | (y >= 8 * x.dtype.itemsize)


def _right_shift(x: Dense, y: Dense) -> Dense:
    emptied = raw.RightShift(x, 8 * x.dtype.itemsize - 1) if x.dtype.kind == "i" else 0
    return raw.SelectV2(_is_whole_shift(x, y), emptied, raw.RightShift(x, y))


def _floor_divide(x: Dense, y: Dense) -> Dense:
    """It agrees with the remainder, so `1 // 0.1` is 9, where FloorDiv gives 10."""
    if x.dtype.kind != "f":
        return x // y
    rest = x % y  # Infinite where an infinite `y` has the other sign.
    return raw.SelectV2(raw.Equal(y, 0), x / y, raw.SelectV2(raw.IsInf(rest), -1, raw.Round((x - rest) / y)))


def _modf(x: Dense) -> tuple[Dense, Dense]:
    return raw.SelectV2(raw.IsInf(x), 0, x - _truncate(x)), _truncate(x)


_FORMULAS: dict[str, Formula] = {
    "add": elementwise.add,
    "absolute": elementwise.abs,
    "conjugate": elementwise.conj,
    "positive": lambda x: x,
    "negative": lambda x: 0 - x if x.dtype.kind == "u" else -x,
    "sign": lambda x: x > 0 if x.dtype.kind == "u" else raw.Sign(x),
    "reciprocal": lambda x: raw.Reciprocal(x) if x.dtype.kind in "fc" else raw.TruncateDiv(1, x),
    "invert": lambda x: ~x,
    "floor": _rounding(lambda x: raw.Floor(x)),
    "ceil": _rounding(lambda x: raw.Ceil(x)),
    "trunc": _rounding(_truncate),
    "isnan": is_nan,
    "isinf": is_inf,
    "isfinite": is_finite,
    "exp2": lambda x: 2**x,
    "log2": lambda x: _logarithm(x, 2),
    "log10": lambda x: _logarithm(x, 10),
    "cbrt": lambda x: raw.Sign(x) * raw.Abs(x) ** (1 / 3),
    "deg2rad": lambda x: x * (math.pi / 180),
    "radians": lambda x: x * (math.pi / 180),
    "rad2deg": lambda x: x * (180 / math.pi),
    "degrees": lambda x: x * (180 / math.pi),
    "signbit": _sign_bit,
    "copysign": _copy_sign,
    "heaviside": lambda x, y: raw.SelectV2(raw.Equal(x, 0), y, raw.Maximum(raw.Sign(x), 0)),
    "hypot": _hypot,
    "logaddexp": _log_add_exp,
    "logaddexp2": lambda x, y: _log_add_exp(x * math.log(2), y * math.log(2)) / math.log(2),
    "fmax": _ignoring_nan("Maximum"),
    "fmin": _ignoring_nan("Minimum"),
    "left_shift": lambda x, y: raw.SelectV2(_is_whole_shift(x, y), 0, raw.LeftShift(x, y)),
    "right_shift": _right_shift,
    "floor_divide": _floor_divide,
    "divmod": lambda x, y: (_floor_divide(x, y), x % y),
    "modf": _modf,
}


def _logarithm(x: Dense, base: int) -> Dense:
    """Exact at powers of the base, which `floor(log2(n))` and its kin rely on."""
    natural = raw.Log(x)
    if x.dtype.kind == "c":  # Part by part, since a complex quotient would make NaN of an infinity.
        return elementwise.complex(natural.real / math.log(base), natural.imag / math.log(base))
    value = natural / math.log(base)
    whole = raw.StopGradient(raw.Round(value))
    is_power = raw.IsFinite(whole) & raw.Equal(base**whole, x)
    return value + raw.StopGradient(raw.SelectV2(is_power, whole - value, 0))


def _loop(ufunc: np.ufunc, operands: list[TensorLike], dtype: DTypeLike) -> tuple[DType, ...]:
    """The dtypes of the inputs, and then of the outputs."""
    given = [weak_type(x) or dtype_of(cast(Dense, x)) for x in operands]
    wanted = (None,) * ufunc.nin + (None if dtype is None else np.dtype(dtype),) * ufunc.nout
    try:
        loop: tuple[DType, ...] = ufunc.resolve_dtypes((*given, *[None] * ufunc.nout), signature=wanted)
    except TypeError as error:
        raise DTypeError(str(error)) from None
    return loop


def _is_beyond(value: TensorLike, dtype: DType) -> bool:
    """Whether `value` is a Python int or a dim that an integer dtype may not hold."""
    if weak_type(value) is not int or dtype.kind not in "iu" or dtype.itemsize == 8:
        return False
    return not (isinstance(value, int) and np.iinfo(dtype).min <= value <= np.iinfo(dtype).max)


def apply(name: str, *values: TensorLike, dtype: DTypeLike = None) -> Dense:
    """`np.<name>(*values)`, which is a tuple for the two ufuncs that have two results."""
    ufunc: np.ufunc = getattr(np, name)
    if name in _LOGICAL:
        return raw_op(_LOGICAL[name])(*[tensor(value, BOOL) for value in values])
    operands = list(map(operand, values))
    loop = _loop(ufunc, operands, dtype)
    inner, results = loop[: ufunc.nin], loop[ufunc.nin :]
    if name in _COMPARISONS and any(map(_is_beyond, operands, inner)):
        inner = (INT64, INT64)
    inputs = list(map(tensor, operands, inner))
    if inner[0] == BOOL:
        if name in _ON_BOOLS:
            return raw_op(_ON_BOOLS[name])(*inputs)
        inputs = [tensor(x, "uint8") for x in inputs]
    computed = _FORMULAS[name](*inputs) if name in _FORMULAS else raw_op(_OPS.get(name) or _COMPARISONS[name])(*inputs)
    if isinstance(computed, tuple):
        return cast(Dense, tuple(map(tensor, computed, results)))
    return tensor(computed, results[0])


def _register(name: str) -> None:
    def unary(x: TensorLike, out: None = None, *, dtype: DTypeLike = None) -> Dense:
        return apply(name, x, dtype=dtype)

    def binary(x1: TensorLike, x2: TensorLike, out: None = None, *, dtype: DTypeLike = None) -> Dense:
        return apply(name, x1, x2, dtype=dtype)

    implements(name)(unary if getattr(np, name).nin == 1 else binary)


for _name in (*_OPS, *_COMPARISONS, *_LOGICAL, *_FORMULAS):
    _register(_name)
