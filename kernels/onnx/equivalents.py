"""Ops and old versions that onnx's reference implementation lacks or misreads, in terms of ones that it has."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from opreg.formats.onnx.types import CODES
from opreg.kernels.onnx.layout import flatten
from opreg.runtime.dispatch import call_op, eagerly
from opreg.schema.arrays import Array

_FIRST_ONE_AXIS_SOFTMAX = 13
_FIRST_RESIZE_WITH_ROI = 11


def _newest(op: str, *inputs: Any, **attrs: Any) -> Any:
    with eagerly():
        return call_op(f"onnx::{op}", inputs, attrs)


def _softmax(op: str) -> Callable[..., Any]:
    def softmax(data: Array, axis: int, version: int) -> Any:
        if version >= _FIRST_ONE_AXIS_SOFTMAX:
            return NotImplemented
        return _newest(op, flatten(data, axis), axis=-1).reshape(data.shape)

    return softmax


def cast_like(data: Array, target_type: Array, saturate: int | None, round_mode: str | None) -> Any:
    return _newest("Cast", data, to=CODES[target_type.dtype], saturate=saturate, round_mode=round_mode)


def scatter(data: Array, indices: Array, updates: Array, axis: int) -> Any:
    return _newest("ScatterElements", data, indices, updates, axis=axis)


def resize(X: Array, scales: Array, mode: str, version: int) -> Any:
    if version >= _FIRST_RESIZE_WITH_ROI:
        return NotImplemented
    if mode != "nearest":
        return _newest("Resize", X, None, scales, None, mode=mode, coordinate_transformation_mode="asymmetric")
    # As in ONNX Runtime, a position rounds down on an axis that grows, and up on one that shrinks.
    for nearest_mode, part in (("floor", np.maximum(scales, 1)), ("ceil", np.minimum(scales, 1))):
        X = _newest(
            "Resize", X, None, part, None, nearest_mode=nearest_mode, coordinate_transformation_mode="asymmetric"
        )
    return X


KERNELS: dict[str, Callable[..., Any]] = {
    **{op: _softmax(op) for op in ("Softmax", "LogSoftmax", "Hardmax")},
    "CastLike": cast_like,
    "Resize": resize,
    "Scatter": scatter,
    "Upsample": resize,
}
