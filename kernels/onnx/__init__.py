"""Kernels for the few ONNX ops that no decomposition defines. An op that has neither is refused when it is run."""

from __future__ import annotations

from opreg.errors import NotFoundError
from opreg.formats.onnx.schemas import STORED_TENSOR
from opreg.formats.onnx.tensors import unpack
from opreg.kernels.common import reference
from opreg.kernels.onnx import casting, evaluator, images, sequences, strings  # noqa: F401
from opreg.schema.arrays import Array
from opreg.schema.dtypes import DType
from opreg.shapes import Shape


@reference(STORED_TENSOR)
def stored_tensor(data: Array | None, *, dtype: DType, shape: Shape, problem: str) -> Array:
    if data is None:
        raise NotFoundError(f"this tensor cannot be run: {problem}")
    return unpack(data, dtype, shape.as_list())
