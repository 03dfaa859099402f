"""One op call as a `NodeProto`, for the onnx package's own inference and reference implementation."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.defs import OpSchema

from opreg.formats.onnx.schemas import NUM_OUTPUTS, is_variadic


def positional(args: Sequence[Any]) -> list[Any]:
    """The inputs as ONNX lists them, with None for an absent one that others follow."""
    flat = [item for arg in args for item in (arg if isinstance(arg, list) else [arg])]
    while flat and flat[-1] is None:
        flat.pop()
    return flat


def node_proto(schema: OpSchema, inputs: Sequence[object], attrs: Mapping[str, Any]) -> onnx.NodeProto:
    """The `positional` inputs are named `x0`, `x1` and so on, and the outputs `y0`, `y1`."""
    node = onnx.NodeProto(op_type=schema.name, domain=schema.domain)
    node.input.extend("" if value is None else f"x{position}" for position, value in enumerate(inputs))
    node.output.extend(f"y{position}" for position in range(attrs.get(NUM_OUTPUTS, len(schema.outputs))))
    for name, declared in schema.attributes.items():
        value = attrs.get(name)
        # Split takes either the sizes or their number.
        if value is None or declared.type == OpSchema.AttrType.TYPE_PROTO or (name == NUM_OUTPUTS and len(inputs) > 1):
            continue
        node.attribute.append(helper.make_attribute(name, encoded(value), attr_type=cast("Any", declared.type).value))
    return node


def by_argument(schema: OpSchema, outputs: Sequence[Any]) -> Any:
    """Outputs by position, as a shape function or kernel returns them."""
    grouped = [
        list(outputs[position:]) if is_variadic(parameter) else outputs[position] if position < len(outputs) else None
        for position, parameter in enumerate(schema.outputs)
    ]
    return grouped[0] if len(grouped) == 1 else tuple(grouped)


def encoded(value: object) -> object:
    if isinstance(value, list):
        return list(map(encoded, value))
    if isinstance(value, np.ndarray):
        return numpy_helper.from_array(value)
    return value.encode("utf-8", "surrogateescape") if isinstance(value, str) else value
