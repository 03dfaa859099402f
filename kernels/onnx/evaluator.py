"""The one op that runs on the onnx package's reference implementation."""

from __future__ import annotations

from opreg.errors import InvalidArgumentError
from opreg.extras import import_extra
from opreg.formats.onnx.nodes import node_proto
from opreg.formats.onnx.schemas import all_schemas
from opreg.kernels.common import reference
from opreg.schema.arrays import Array

_OP, _VERSION = "onnx::DequantizePacked", 29


@reference(_OP, version=_VERSION, checked=True)
def dequantize_packed(x: Array, *, format: str, shape: list[int], output_dtype: int) -> Array:
    node = node_proto(all_schemas(_OP)[_VERSION], [x], {"format": format, "shape": shape, "output_dtype": output_dtype})
    evaluator = import_extra("onnx.reference", "onnx").ReferenceEvaluator  # It is slow to import.
    try:
        result: Array = evaluator(node, opsets={"": _VERSION}).run(None, {"x0": x})[0]
    except MemoryError:
        raise
    except Exception as error:
        raise InvalidArgumentError(f"onnx's reference implementation failed: {error.__cause__ or error}") from error
    return result
