"""The onnx package's own inference, one node at a time, for ops that have no rule here."""

from __future__ import annotations

import re
from typing import Any

import onnx
from onnx import helper, numpy_helper, shape_inference

from opreg.errors import ShapeError
from opreg.formats.onnx.nodes import by_argument, node_proto, positional
from opreg.formats.onnx.schemas import NUM_OUTPUTS, STORED_TENSOR, all_schemas
from opreg.formats.onnx.types import CODES, DTYPES
from opreg.limits import MAX_RANK, MAX_VALUE_SIZE
from opreg.registry import shape_fn
from opreg.schema.dtypes import VARIANT
from opreg.shapes import InferenceContext, Shape, TensorSpec
from opreg.shapes.dim import DimLike, unknown

_BELOW_ALL_RULES = -1  # So that a user's rule wins without replacing this one.


def attach(name: str) -> None:
    rule = stored_tensor_shape if name == STORED_TENSOR else infer_with_onnx
    shape_fn(name, since=_BELOW_ALL_RULES, folds=False)(rule)


def stored_tensor_shape(c: InferenceContext) -> Shape:
    return Shape(c.attr("shape"))


def infer_with_onnx(c: InferenceContext) -> Any:
    """Symbolic dims go in under names of their own, and come back where onnx passes them on."""
    schema, inputs = all_schemas(c.op_def.name)[c.version], positional(c.specs)
    count = c.attr(NUM_OUTPUTS, len(schema.outputs))
    outputs = [TensorSpec() for _ in range(count)]
    has_body = any(c.attr(name) is not None for name in c.op_def.graph_attrs)
    if has_body or not all(spec is None or spec.dtype in CODES for spec in inputs):
        return by_argument(schema, outputs)
    present = {f"x{position}": spec for position, spec in enumerate(inputs) if spec is not None}
    names: dict[DimLike, str] = {}
    types = {name: _type_proto(spec, names) for name, spec in present.items()}
    data = {name: numpy_helper.from_array(spec.value) for name, spec in present.items() if _is_readable(spec)}
    c.values_read.update(i for i, spec in enumerate(c.specs) if isinstance(spec, TensorSpec) and _may_hold_sizes(spec))
    opsets = [helper.make_opsetid(schema.domain, c.version)]
    try:
        node = node_proto(schema, inputs, c.attrs)
        found = shape_inference.infer_node_outputs(schema, node, types, data, opset_imports=opsets)
    except (shape_inference.InferenceError, onnx.checker.ValidationError) as error:
        message = re.sub(r"^\[\w+\] ", "", str(error))
        if all(spec.shape.is_fully_defined() for spec in present.values()):
            raise ShapeError(message) from None
        c.warn(f"onnx could not infer this node: {message}")  # It may only lack a size.
        return by_argument(schema, outputs)
    except (ValueError, RuntimeError, IndexError, OverflowError, MemoryError) as error:
        raise ShapeError(f"onnx rejects this node: {error}") from None
    dims = {name: dim for dim, name in names.items()}
    return by_argument(schema, [_spec(found.get(name), dims) for name in node.output])


def _may_hold_sizes(spec: TensorSpec) -> bool:
    return spec.shape.rank in (0, 1) and spec.dtype is not None and spec.dtype.kind in "ifb"


def _is_readable(spec: TensorSpec) -> bool:
    return spec.value is not None and spec.is_constant and _may_hold_sizes(spec) and spec.value.size <= MAX_VALUE_SIZE


def _type_proto(spec: TensorSpec, names: dict[DimLike, str]) -> Any:
    def name(dim: DimLike) -> int | str:
        return dim if isinstance(dim, int) and dim < 2**63 else names.setdefault(dim, f"opreg_{len(names)}")

    assert spec.dtype is not None
    return helper.make_tensor_type_proto(
        CODES[spec.dtype], None if spec.shape.dims is None else [*map(name, spec.shape)]
    )


def _spec(proto: Any, dims: dict[str, DimLike]) -> TensorSpec:
    kind = proto and proto.WhichOneof("value")
    if kind != "tensor_type":
        return TensorSpec(None, kind and VARIANT)
    tensor = proto.tensor_type
    dtype = DTYPES.get(tensor.elem_type)
    if not tensor.HasField("shape") or len(tensor.shape.dim) > MAX_RANK:
        return TensorSpec(None, dtype)
    sizes = [d.dim_value if d.HasField("dim_value") else dims.get(d.dim_param, -1) for d in tensor.shape.dim]
    return TensorSpec([unknown() if isinstance(size, int) and size < 0 else size for size in sizes], dtype)
