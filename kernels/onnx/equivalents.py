"""Ops and old versions that onnx's reference implementation lacks or misreads, in terms of ones that it has."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from opreg.graph.scopes import eagerly
from opreg.runtime.dispatch import call_op
from opreg.schema.arrays import Array

_FIRST_IMPLEMENTED_DEQUANTIZE = 19


def _newest(op: str, *inputs: Any, **attrs: Any) -> Any:
    return eagerly(call_op)(f"onnx::{op}", inputs, attrs)


def dequantize_linear(x: Array, x_scale: Array, x_zero_point: Array | None, axis: int | None, version: int) -> Any:
    if version >= _FIRST_IMPLEMENTED_DEQUANTIZE:
        return NotImplemented
    return _newest("DequantizeLinear", x, x_scale, x_zero_point, axis=axis)


KERNELS: dict[str, Callable[..., Any]] = {
    "DequantizeLinear": dequantize_linear,
}
