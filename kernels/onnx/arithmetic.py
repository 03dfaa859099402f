"""The arithmetic that exporters compute sizes with, so that a check need not load onnx's reference implementation."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from opreg.errors import InvalidArgumentError
from opreg.formats.onnx.types import dtype_of
from opreg.schema.arrays import Array
from opreg.schema.dtypes import DType


def working_dtype(x: Array) -> DType:
    """Floats of fewer than 32 bits are summed in float32."""
    return np.dtype(np.float64 if x.dtype.itemsize == 8 else np.float32)


def div(A: Array, B: Array) -> Any:
    if A.dtype.kind not in "iu":
        return np.divide(A, B)
    if A.size and not B.all():
        raise InvalidArgumentError("integer division by zero")
    return (A - np.fmod(A, B)) // B  # Towards zero.


def cast(data: Array, to: int) -> Any:
    dtype = dtype_of(to)
    is_plain = all(d.isbuiltin == 1 and d.kind in "biuf" for d in (data.dtype, dtype))
    return data.astype(dtype, copy=False) if is_plain else NotImplemented


KERNELS: dict[str, Callable[..., Any]] = {
    "Abs": np.abs,
    "Add": np.add,
    "And": np.logical_and,
    "Cast": cast,
    "Ceil": np.ceil,
    "Div": div,
    "Equal": np.equal,
    "Floor": np.floor,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Mul": np.multiply,
    "Neg": np.negative,
    "Not": np.logical_not,
    "Or": np.logical_or,
    "Sqrt": np.sqrt,
    "Sub": np.subtract,
}
