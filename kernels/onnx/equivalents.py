"""Ops and old versions that onnx's reference implementation lacks or misreads, in terms of ones that it has."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from opreg.errors import NotFoundError
from opreg.graph.scopes import eagerly
from opreg.runtime.dispatch import call_op
from opreg.schema.arrays import Array

_FIRST_RESIZE_WITH_ROI = 11
_FIRST_IMPLEMENTED_DEQUANTIZE = 19


def _newest(op: str, *inputs: Any, **attrs: Any) -> Any:
    return eagerly(call_op)(f"onnx::{op}", inputs, attrs)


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


def batch_normalization(X: Array, attrs: Mapping[str, Any]) -> Any:
    """Before `training_mode`, a node with one output infers. onnx's implementation mixes in the batch's moments."""
    if "training_mode" in attrs:
        return NotImplemented
    if attrs["num_outputs"] > 1 or attrs.get("spatial") == 0:
        raise NotFoundError("training and `spatial=0` are not supported before opset 14")
    inputs = [attrs[name] for name in ("scale", "B", "mean", "var")]
    return _newest("BatchNormalization", X, *inputs, epsilon=attrs["epsilon"])[0], None, None, None, None


def dequantize_linear(x: Array, x_scale: Array, x_zero_point: Array | None, axis: int | None, version: int) -> Any:
    if version >= _FIRST_IMPLEMENTED_DEQUANTIZE:
        return NotImplemented
    return _newest("DequantizeLinear", x, x_scale, x_zero_point, axis=axis)


KERNELS: dict[str, Callable[..., Any]] = {
    "BatchNormalization": batch_normalization,
    "DequantizeLinear": dequantize_linear,
    "Resize": resize,
    "Upsample": resize,
}
