"""The functions that work element by element, and are not ufuncs."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import InvalidArgumentError
from opreg.graph import Dense, TensorLike
from opreg.ops.math import elementwise
from opreg.ops.numpy.indexing import nonzero
from opreg.ops.numpy.operands import BOOL, common_dtype, dtype_of, inexact, operand, promoted, tensor
from opreg.ops.numpy.table import implements
from opreg.ops.numpy.ufuncs import apply, is_finite, is_nan


@implements("where")
def where(condition: TensorLike, x: TensorLike | None = None, y: TensorLike | None = None) -> Dense | tuple[Dense, ...]:
    if x is None and y is None:
        return nonzero(condition)
    if x is None or y is None:
        raise InvalidArgumentError("it takes both x and y, or neither")
    return choose(condition, x, y)


def choose(condition: TensorLike, x: TensorLike, y: TensorLike) -> Dense:
    x, y = promoted(x, y)
    return raw.SelectV2(tensor(condition, BOOL), x, y)


@implements("select")
def select(condlist: Sequence[TensorLike], choicelist: Sequence[TensorLike], default: TensorLike = 0) -> Dense:
    if len(condlist) != len(choicelist):
        raise InvalidArgumentError(f"there are {len(condlist)} conditions for {len(choicelist)} choices")
    result, *choices = promoted(default, *choicelist)
    for condition, choice in reversed(list(zip(condlist, choices, strict=True))):
        result = raw.SelectV2(tensor(condition), choice, result)
    return result


@implements("clip")
def clip(
    a: TensorLike,
    a_min: TensorLike | None = None,
    a_max: TensorLike | None = None,
    out: None = None,
    *,
    min: TensorLike | None = None,
    max: TensorLike | None = None,
) -> Dense:
    x = tensor(a)
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    if dtype_of(x).kind in "iu":  # A Python int that the dtype cannot reach bounds nothing.
        low = None if type(low) is int and low <= np.iinfo(x.dtype).min else low
        high = None if type(high) is int and high >= np.iinfo(x.dtype).max else high
    x = tensor(x, common_dtype(x, *[operand(bound) for bound in (low, high) if bound is not None]))
    x = x if low is None else apply("maximum", x, low)
    return x if high is None else apply("minimum", x, high)


@implements("round", "around")
def round_(a: TensorLike, decimals: int = 0, out: None = None) -> Dense:
    x = tensor(a)
    if decimals >= 0 and dtype_of(x).kind in "iu":
        return x
    if decimals == 0:
        return apply("rint", x)
    scale = 10.0 ** abs(decimals)
    return raw.Round(x * scale) / scale if decimals > 0 else tensor(raw.Round(inexact(x) / scale) * scale, x.dtype)


@implements("fix")
def fix(x: TensorLike, out: None = None) -> Dense:
    return apply("trunc", x)


@implements("real")
def real(val: TensorLike) -> Dense:
    return elementwise.real(tensor(val))


@implements("imag")
def imag(val: TensorLike) -> Dense:
    return elementwise.imag(tensor(val))


@implements("angle")
def angle(z: TensorLike, deg: bool = False) -> Dense:
    radians = apply("arctan2", imag(z), real(z))
    return apply("degrees", radians) if deg else radians


@implements("sinc")
def sinc(x: TensorLike) -> Dense:
    x = inexact(x)
    is_zero = raw.Equal(x, 0)
    turns = raw.SelectV2(is_zero, 1, x) * math.pi
    return raw.SelectV2(is_zero, 1, raw.Sin(turns) / turns)


@implements("isposinf")
def isposinf(x: TensorLike, out: None = None) -> Dense:
    return apply("equal", x, math.inf)


@implements("isneginf")
def isneginf(x: TensorLike, out: None = None) -> Dense:
    return apply("equal", x, -math.inf)


@implements("nan_to_num")
def nan_to_num(x: TensorLike, *, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None) -> Dense:
    x = tensor(x)
    if dtype_of(x).kind == "c":
        parts = [nan_to_num(part, nan=nan, posinf=posinf, neginf=neginf) for part in (real(x), imag(x))]
        return elementwise.complex(parts[0], parts[1])
    if x.dtype.kind != "f":
        return x
    largest = float(np.finfo(x.dtype).max)
    result = raw.SelectV2(is_nan(x), tensor(nan, x.dtype), x)
    result = raw.SelectV2(isposinf(x), tensor(largest if posinf is None else posinf, x.dtype), result)
    return raw.SelectV2(isneginf(x), tensor(-largest if neginf is None else neginf, x.dtype), result)


@implements("isclose")
def isclose(a: TensorLike, b: TensorLike, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False) -> Dense:
    x, y = map(inexact, promoted(a, b))
    is_close = (apply("less_equal", abs(x - y), abs(y) * rtol + atol) & is_finite(y)) | raw.Equal(x, y)
    return is_close | (is_nan(x) & is_nan(y)) if equal_nan else is_close


@implements("polyval")
def polyval(p: TensorLike, x: TensorLike) -> Dense:
    x = tensor(x)
    total = raw.ZerosLike(x)
    for coefficient in tensor(p):
        total = apply("add", apply("multiply", total, x), coefficient)
    return total
