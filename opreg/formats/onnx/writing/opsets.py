"""Which opsets a model is written in, and which of a graph's nodes can stand in them as they are."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, cast

import onnx
from onnx import helper
from onnx.defs import OpSchema

from opreg.formats.onnx.nodes import encoded
from opreg.formats.onnx.schemas import NUM_OUTPUTS, STORED_TENSOR, all_schemas
from opreg.graph import Graph, Node, core_ops
from opreg.registry.ops import is_shadowed

OPSET = 21  # That the ONNX forms are written for.
_STANDARD_DOMAINS = ("", "ai.onnx.ml")
_NO_OPERATORS = (core_ops.CONST, STORED_TENSOR, *core_ops.FEEDABLE)
# The versions from which an op means something else, although it still takes the older attrs.
_REDEFINED = {
    "GridSample": 20,
    "GroupNormalization": 21,
    "Hardmax": 13,
    "LogSoftmax": 13,
    "Resize": 11,
    "RoiAlign": 16,
    "Scan": 9,
    "Softmax": 13,
}
_FIRST_NORMALISATION_WITH_MODE = 14


def own_schema(node: Node) -> OpSchema | None:
    """None unless the node is an op of the ONNX standard."""
    if node.op_def.is_opaque or is_shadowed(node.type):
        return None
    schema = all_schemas(node.type).get(node.op_def.version)
    return schema if schema is not None and schema.domain in _STANDARD_DOMAINS else None


def choose_opsets(graph: Graph) -> dict[str, int]:
    """An imported model keeps its own, unless it has gained nodes or has some that must be decomposed."""
    nodes = [inner for node in graph.nodes for inner in graph.with_inner_nodes(node) if inner.type not in _NO_OPERATORS]
    schemas = list(map(own_schema, nodes))
    needed: dict[str, int] = {}
    for schema in filter(None, schemas):
        needed[schema.domain] = max(needed.get(schema.domain, 1), schema.since_version)
    declared = graph.header.opsets if graph.header else {}
    if "" in declared and all(schemas) and all(declared.get(domain, 0) >= needed[domain] for domain in needed):
        return {domain: declared[domain] for domain in ("", *needed)}
    return needed | {"": max(OPSET, needed.get("", 0))}


def schema_in(node: Node, opsets: Mapping[str, int]) -> OpSchema | None:
    """The schema under which the node means what it does now. None if it must be written as other ops."""
    own = own_schema(node)
    if own is None or own.since_version > opsets.get(own.domain, 0):
        return None
    versions = all_schemas(node.type)
    target = versions[max(version for version in versions if version <= opsets[own.domain])]
    if target.since_version == own.since_version:
        return own
    is_redefined = own.since_version < _REDEFINED.get(own.name, 0) <= target.since_version
    if own.name == "BatchNormalization" and own.since_version < _FIRST_NORMALISATION_WITH_MODE:
        is_redefined = len(node.flat_outputs) > 1
    given = {name for name in own.attributes if node.attrs.get(name) is not None}
    return None if is_redefined or target.deprecated or not given <= target.attributes.keys() else target


def plain_attributes(node: Node, schema: OpSchema) -> list[onnx.AttributeProto]:
    """The node's attrs, apart from its bodies and from those that have their defaults."""
    attributes = []
    for name, declared in sorted(schema.attributes.items()):
        value = node.attrs.get(name)
        if value is None or isinstance(value, Graph):
            continue
        if name == NUM_OUTPUTS and node.inputs[1] is not None:  # Split takes either the sizes or their number.
            continue
        value = parse_type(value) if declared.type == OpSchema.AttrType.TYPE_PROTO else encoded(value)
        attribute = helper.make_attribute(name, value, attr_type=cast("Any", declared.type).value)
        if attribute != declared.default_value:
            attributes.append(attribute)
    return attributes


def parse_type(text: str) -> onnx.TypeProto:
    """The inverse of `type_text`."""
    from google.protobuf import text_format

    parsed: onnx.TypeProto = text_format.Parse(text, onnx.TypeProto())
    return parsed
