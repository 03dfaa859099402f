"""The onnx package's reference implementation, as ordinary kernels of low priority."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from opreg.errors import InvalidArgumentError, KernelError, NotFoundError, OpError
from opreg.formats.onnx.nodes import by_argument, node_proto, positional
from opreg.formats.onnx.schemas import all_schemas
from opreg.formats.onnx.types import CODES
from opreg.isolation import quietly, with_warnings
from opreg.registry import get_op
from opreg.registry.binding import bind, freeze, map_args
from opreg.registry.inference import infer
from opreg.registry.store import Cache
from opreg.schema.arrays import Array, as_array
from opreg.schema.dtypes import STRING, VARIANT
from opreg.schema.variants import unwrap, wrap
from opreg.shapes import InferenceContext, Shape, TensorSpec
from opreg.shapes.symbols import SymbolTable

_evaluators: Cache[Any] = Cache()


def run_with_onnx(name: str, version: int, /, *args: Any, **attrs: Any) -> Any:
    """Runs one op, and holds what comes back to the op's shape function."""
    if any(map(callable, attrs.values())):
        raise NotFoundError("no kernel runs this op with a body")
    schema, inputs = all_schemas(name)[version], positional(args)
    feeds = {f"x{position}": _to_onnx(unwrap(x)) for position, x in enumerate(inputs) if x is not None}
    expected = _expected(name, version, args, attrs)
    try:
        results = with_warnings("ignore", quietly(lambda: _evaluator(schema, inputs, attrs).run(None, feeds)))()
    except (OpError, MemoryError):
        raise
    except NotImplementedError as error:
        raise NotFoundError(f"onnx's reference implementation lacks this: {error}") from error
    except Exception as error:
        raise InvalidArgumentError(f"onnx's reference implementation failed: {error.__cause__ or error}") from error
    return by_argument(schema, list(map(_from_onnx, results, expected)))


def _evaluator(schema: Any, inputs: Sequence[Any], attrs: Mapping[str, Any]) -> Any:
    from onnx import defs, helper
    from onnx.reference import ReferenceEvaluator

    types = tuple(x if x is None else (x.dtype, x.ndim) for x in inputs)
    key = id(schema), types, freeze(list(attrs.items()))
    if (evaluator := _evaluators.get(key)) is None:
        node = node_proto(schema, inputs, attrs)
        # Ops that onnx defines as functions need the types of their inputs.
        values = [
            helper.make_tensor_value_info(name, CODES.get(x.dtype, 0), [None] * x.ndim)
            for name, x in zip(node.input, inputs, strict=True)
            if name
        ]
        graph = helper.make_graph([node], "node", values, list(map(helper.make_empty_tensor_value_info, node.output)))
        opsets = {"": defs.onnx_opset_version(), schema.domain: schema.since_version}
        evaluator = _evaluators.put(key, ReferenceEvaluator(graph, opsets=opsets))
    return evaluator


def _expected(name: str, version: int, args: Sequence[Any], attrs: Mapping[str, Any]) -> list[TensorSpec]:
    op_def, specs = get_op(name, version), map_args(TensorSpec.of_array, args)
    c = InferenceContext(op_def, specs, attrs, SymbolTable(may_assume=False), is_run=True)
    return [spec or TensorSpec() for spec in positional(infer(c, bind(op_def, specs, attrs)))]


def _to_onnx(value: Any) -> Any:
    """onnx's strings are `str`. Arrays are read-only, so that no implementation can write to an input."""
    if isinstance(value, list):
        return list(map(_to_onnx, value))
    if isinstance(value, np.ndarray) and value.dtype == STRING:
        return np.array([item.decode("utf-8", "surrogateescape") for item in value.flat], object).reshape(value.shape)
    if isinstance(value, np.ndarray):
        value = value.view()
        value.flags.writeable = False
    return value


def _from_onnx(value: Any, spec: TensorSpec) -> Array:
    if isinstance(value, list | dict) or value is None or spec.dtype == VARIANT:
        items = [as_array(x) if isinstance(x, np.ndarray) else x for x in value] if isinstance(value, list) else value
        return wrap(items)
    array = as_array(np.asarray(value))
    if not spec.shape.is_compatible_with(Shape.of(array.shape)):
        raise KernelError(f"onnx's reference implementation gave the shape {Shape(array.shape)} for {spec.shape}")
    # It computes some ops in a wider type than the schema says.
    return array if spec.dtype is None else array.astype(spec.dtype, copy=False)
