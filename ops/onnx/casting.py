"""Cast and CastLike."""

from __future__ import annotations

import numpy as np

from opreg import builtin_ops as raw
from opreg.formats.onnx import types
from opreg.graph import Node, Tensor
from opreg.ops.onnx.common import FLOAT32, FLOAT64, cast, decomposes, dtype_of
from opreg.runtime.dispatch import call_op
from opreg.schema.dtypes import STRING, DType, dtype_name

_FIRST_SATURATED_INFINITY = 24
_LARGEST = {"float8_e4m3fn": 448, "float8_e4m3fnuz": 240, "float8_e5m2": 57344, "float8_e5m2fnuz": 57344}


@decomposes("Cast")
def cast_to(op: Node) -> Tensor:
    return _converted(op, types.dtype_of(op.attr("to")))


@decomposes("CastLike")
def cast_like(op: Node) -> Tensor:
    return _converted(op, dtype_of(op.inputs[1]))


def _converted(op: Node, target: DType) -> Tensor:
    x: Tensor = op.inputs[0]
    if x.dtype == target:
        return x
    if x.dtype == STRING:
        x = _by_kernel(op, x, target if _is_numpys(target) else FLOAT64)
    elif not _is_numpys(dtype_of(x)):  # Each fits into float32, and not all convert to each other.
        x = cast(x, FLOAT32)
    if target == STRING or dtype_name(target) == "float8_e8m0fnu":
        return _by_kernel(op, x, target)
    if dtype_name(target) in _LARGEST and op.attrs.get("saturate", 1):
        x = _saturated(op, cast(x, FLOAT64 if x.dtype == FLOAT64 else FLOAT32), target)
    return cast(x, target)


def _is_numpys(dtype: DType) -> bool:
    return dtype.type.__module__ == "numpy"  # `isbuiltin` does not survive pickling.


def _by_kernel(op: Node, x: Tensor, target: DType) -> Tensor:
    """CastLike has kernels for what is no arithmetic: reading and writing numbers, and rounding to an exponent."""
    attrs: dict[str, object] = {name: op.attrs[name] for name in ("saturate", "round_mode") if name in op.attrs}
    result: Tensor = call_op("onnx::CastLike", [x, np.empty(0, target)], attrs)
    return result


def _saturated(op: Node, x: Tensor, target: DType) -> Tensor:
    largest = _LARGEST[dtype_name(target)]
    held = raw.Minimum(raw.Maximum(x, -largest), largest)
    keeps_infinity = dtype_name(target).endswith("fnuz") and op.op_def.version < _FIRST_SATURATED_INFINITY
    return raw.SelectV2(raw.IsInf(x), x, held) if keeps_infinity else held
