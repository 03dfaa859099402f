"""The casts that are no arithmetic: of text, of bits, and to a bare exponent."""

from __future__ import annotations

import math

import numpy as np

from opreg.errors import InvalidArgumentError
from opreg.formats.onnx.types import DTYPES, dtype_of
from opreg.kernels.common import element_name, reference
from opreg.schema.arrays import Array
from opreg.schema.dtypes import STRING, DType, dtype_name

_NUMBERS = [dtype for dtype in DTYPES.values() if dtype.isbuiltin == 1 and dtype.kind in "biuf"]
_EXPONENTS = [dtype for dtype in DTYPES.values() if dtype_name(dtype) == "float8_e8m0fnu"]
_EXPONENT_BIAS, _EXPONENT_NAN = 127, 255


def _read(text: bytes, dtype: DType) -> float:
    """As in ONNX Runtime, an integer drops its fraction, and wraps around into a narrower dtype."""
    if b"_" in text:  # Python would skip it.
        raise ValueError
    if dtype.kind not in "iu":
        return float(text)
    number = int(text) if text.strip().lstrip(b"+-").isdigit() else int(float(text))
    if not -(2**63) <= number < (2**64 if dtype.kind == "u" else 2**63):
        raise OverflowError
    return number % 2**64


@reference("onnx::CastLike", types={"T1": STRING, "T2": _NUMBERS})
def read_numbers(input: Array, target_type: Array) -> Array:
    dtype = target_type.dtype
    numbers = np.empty(input.shape, np.uint64 if dtype.kind in "iu" else np.float64)
    for position, text in np.ndenumerate(input):
        try:
            numbers[position] = _read(text, dtype)
        except (ValueError, OverflowError):
            where = element_name("input", position)
            raise InvalidArgumentError(f"{where} = {text!r:.100} is not a number of the dtype {dtype}") from None
    return numbers.astype(dtype)


def _written(number: float) -> bytes:
    if isinstance(number, int):
        return b"%d" % number
    return b"NaN" if math.isnan(number) else (b"%.8g" % number).replace(b"inf", b"INF")


@reference("onnx::CastLike", types={"T1": _NUMBERS, "T2": STRING})
def write_numbers(input: Array, target_type: Array) -> Array:
    """Floats get eight digits, as in ONNX Runtime."""
    return np.array(list(map(_written, input.ravel().tolist())), object).reshape(input.shape)


@reference("onnx::CastLike", types={"T1": _NUMBERS, "T2": _EXPONENTS})
def round_to_exponent(input: Array, target_type: Array, *, saturate: int = 1, round_mode: str = "up") -> Array:
    magnitude = np.abs(input.astype(np.float64))
    least, most = 2.0**-_EXPONENT_BIAS, 2.0**_EXPONENT_BIAS
    fraction, exponent = np.frexp(np.clip(magnitude, least, most))  # The fraction is in [0.5, 1).
    rounds_up = {"up": fraction > 0.5, "nearest": fraction >= 0.75, "down": False}.get(round_mode)
    if rounds_up is None:
        raise InvalidArgumentError(f"round_mode must be 'up', 'down' or 'nearest', got {round_mode!r}")
    is_nan = np.isnan(magnitude) if saturate else ~((magnitude >= least) & (magnitude <= most))
    codes = np.where(is_nan, _EXPONENT_NAN, exponent - 1 + rounds_up + _EXPONENT_BIAS)
    return codes.astype(np.uint8).view(target_type.dtype)


@reference("onnx::BitCast")
def bit_cast(input: Array, *, to: int) -> Array:
    target = dtype_of(to)
    return input.view(np.uint8) != 0 if target.kind == "b" else input.view(target)
