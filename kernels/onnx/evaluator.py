"""The two decoders that run on the onnx package's reference implementation. No other op does."""

from __future__ import annotations

from collections.abc import Mapping
from importlib.util import find_spec

from opreg.errors import InvalidArgumentError, MissingExtraError
from opreg.extras import import_extra
from opreg.formats.onnx.nodes import node_proto
from opreg.formats.onnx.schemas import all_schemas
from opreg.kernels.common import reference
from opreg.schema.arrays import Array


def _evaluate(name: str, version: int, data: Array, attrs: Mapping[str, object]) -> Array:
    """Runs an op of one input and one output."""
    node = node_proto(all_schemas(name)[version], [data], attrs)
    evaluator = import_extra("onnx.reference", "onnx").ReferenceEvaluator  # It is slow to import.
    try:
        result: Array = evaluator(node, opsets={"": version}).run(None, {"x0": data})[0]
    except MemoryError:
        raise
    except Exception as error:
        raise InvalidArgumentError(f"onnx's reference implementation failed: {error.__cause__ or error}") from error
    return result


@reference("onnx::ImageDecoder", version=20, checked=True)
def image_decoder(encoded_stream: Array, *, pixel_format: str) -> Array:
    if find_spec("PIL") is None:
        raise MissingExtraError("decoding an image needs Pillow. Run pip install pillow")
    return _evaluate("onnx::ImageDecoder", 20, encoded_stream, {"pixel_format": pixel_format})


@reference("onnx::DequantizePacked", version=29, checked=True)
def dequantize_packed(x: Array, *, format: str, shape: list[int], output_dtype: int) -> Array:
    return _evaluate("onnx::DequantizePacked", 29, x, {"format": format, "shape": shape, "output_dtype": output_dtype})
