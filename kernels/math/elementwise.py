"""Elementwise ops. Where a NumPy ufunc is exactly right it is the kernel, which lets plans run it in place."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from opreg.errors import InvalidArgumentError
from opreg.kernels.common import element_name, reference
from opreg.kernels.math.error_function import erf, erfc
from opreg.schema import DType
from opreg.schema.arrays import Array

Function = Callable[..., Any]


def _refuse(bad: Array, y: Array, problem: str) -> InvalidArgumentError:
    position = tuple(map(int, np.unravel_index(np.argmax(bad), y.shape)))
    return InvalidArgumentError(f"{problem}: {element_name('y', position)} = {y[position]}")


def _zero_where(is_zero: Array, values: Array) -> Array:
    return np.where(is_zero, values.dtype.type(0), values)


def sigmoid(x: Array) -> Any:
    if x.dtype == np.float16:  # exp(-x) would overflow where the result is still above 0.
        return sigmoid(x.astype(np.float32)).astype(np.float16)
    return 1 / (1 + np.exp(-x))


def squared_difference(x: Array, y: Array) -> Array:
    difference = np.subtract(x, y)
    return difference * (np.conj(difference) if x.dtype.kind == "c" else difference)


def make_complex(real: Array, imag: Array, *, Tout: DType) -> Array:
    result = np.empty(np.broadcast_shapes(real.shape, imag.shape), Tout)
    result.real, result.imag = real, imag  # `real + imag*1j` would turn an infinite part into NaN.
    return result


_KERNELS: dict[str, Function] = {
    "Neg": np.negative,
    "Abs": np.absolute,
    "Sign": np.sign,
    "Square": np.square,
    "Sqrt": np.sqrt,
    "Rsqrt": lambda x: 1 / np.sqrt(x),
    "Reciprocal": np.reciprocal,
    "Exp": np.exp,
    "Expm1": np.expm1,
    "Log": np.log,
    "Log1p": np.log1p,
    "Sin": np.sin,
    "Cos": np.cos,
    "Tan": np.tan,
    "Asin": np.arcsin,
    "Acos": np.arccos,
    "Atan": np.arctan,
    "Atan2": np.arctan2,
    "Sinh": np.sinh,
    "Cosh": np.cosh,
    "Tanh": np.tanh,
    "Asinh": np.arcsinh,
    "Acosh": np.arccosh,
    "Atanh": np.arctanh,
    "Sigmoid": sigmoid,
    "Erf": erf,
    "Erfc": erfc,
    "Floor": np.floor,
    "Ceil": np.ceil,
    "Rint": np.rint,
    "Round": lambda x: x.copy() if x.dtype.kind in "iu" else np.rint(x),
    "IsNan": np.isnan,
    "IsInf": np.isinf,
    "IsFinite": np.isfinite,
    "Add": np.add,
    "AddV2": np.add,
    "AddN": lambda inputs: functools.reduce(np.add, inputs),
    "Sub": np.subtract,
    "Mul": np.multiply,
    "RealDiv": np.divide,
    "MulNoNan": lambda x, y: _zero_where(y == 0, x * y),
    "DivNoNan": lambda x, y: _zero_where(y == 0, x / y),
    "SquaredDifference": squared_difference,
    "Maximum": np.maximum,
    "Minimum": np.minimum,
    "ClipByValue": lambda t, low, high: np.maximum(np.minimum(t, high), low),
    "Less": np.less,
    "LessEqual": np.less_equal,
    "Greater": np.greater,
    "GreaterEqual": np.greater_equal,
    "LogicalNot": np.logical_not,
    "LogicalAnd": np.logical_and,
    "LogicalOr": np.logical_or,
    "Invert": np.invert,
    "BitwiseAnd": np.bitwise_and,
    "BitwiseOr": np.bitwise_or,
    "BitwiseXor": np.bitwise_xor,
    "LeftShift": lambda x, y: x << y.clip(0, 8 * x.itemsize - 1),
    "RightShift": lambda x, y: x >> y.clip(0, 8 * x.itemsize - 1),
    "Real": lambda input, *, Tout: input.real.astype(Tout),
    "Imag": lambda input, *, Tout: input.imag.astype(Tout),
    "Angle": lambda input, *, Tout: np.angle(input).astype(Tout),
    "ComplexAbs": lambda x, *, Tout: np.hypot(x.real, x.imag).astype(Tout),
    "Conj": np.conjugate,
    "Complex": make_complex,
    "TanhGrad": lambda y, dy: dy * (1 - y * y).conj(),
    "SigmoidGrad": lambda y, dy: dy * (y * (1 - y)).conj(),
    "SqrtGrad": lambda y, dy: dy * 0.5 / y.conj(),
    "RsqrtGrad": lambda y, dy: dy * -0.5 * (y * y * y).conj(),
    "ReciprocalGrad": lambda y, dy: -dy * (y * y).conj(),
}
for _op, _function in _KERNELS.items():
    reference(_op)(_function)


def _guard_integers(op: str, on_floats: Function, on_integers: Function, is_bad: Function, problem: str) -> None:
    """For ops that refuse some integers as `y`, where NumPy would make up a result or not say which."""

    def checked(x: Array, y: Array) -> Any:
        if y.dtype.kind not in "iu":
            return on_floats(x, y)
        if x.size and (bad := is_bad(y)).any():
            raise _refuse(bad, y, problem)
        return on_integers(x, y)

    def specialise(attrs: Mapping[str, Any], specs: Sequence[Any]) -> Function | None:
        if attrs["T"].kind not in "iu":
            return on_floats
        return on_integers if specs[1].is_constant and not is_bad(specs[1].value).any() else None

    reference(op, specialise=specialise)(checked)


def _truncated_quotient(x: Array, y: Array) -> Any:
    return (x - np.fmod(x, y)) // y


for _op, _on_floats, _on_integers in (
    ("FloorDiv", lambda x, y: np.floor(x / y), np.floor_divide),
    ("FloorMod", np.remainder, np.remainder),
    ("Div", np.divide, _truncated_quotient),
    ("TruncateDiv", lambda x, y: np.trunc(x / y), _truncated_quotient),
    ("TruncateMod", np.fmod, np.fmod),
    ("Mod", np.fmod, np.fmod),
):
    _guard_integers(_op, _on_floats, _on_integers, lambda y: y == 0, "integer division by zero")
_guard_integers("Pow", np.power, np.power, lambda y: y < 0, "an integer cannot be raised to a negative power")


def _comparison(op: str, ufunc: np.ufunc, on_mismatch: bool) -> None:
    @reference(op, specialise=lambda attrs, specs: ufunc if attrs["incompatible_shape_error"] else None)
    def compare(x: Array, y: Array, *, incompatible_shape_error: bool) -> Array:
        sizes = zip(x.shape[::-1], y.shape[::-1], strict=False)
        fits = incompatible_shape_error or all(a == b or 1 in (a, b) for a, b in sizes)
        return ufunc(x, y) if fits else np.array(on_mismatch)


_comparison("Equal", np.equal, False)
_comparison("NotEqual", np.not_equal, True)
