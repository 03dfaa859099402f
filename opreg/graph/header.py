"""`Header`: what an ONNX file says beside its nodes, and how far its word on shapes is taken."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, TypeAlias

import attrs
from attrs.validators import deep_iterable, deep_mapping, instance_of, optional

from opreg.graph import core_ops
from opreg.shapes.dim import wildcard
from opreg.shapes.shape import Shape

if TYPE_CHECKING:
    from opreg.graph.node import Node, Tensor

# Per axis a fixed size, a label in the file's own spelling, or None for neither. None for an unknown rank.
WrittenShape: TypeAlias = tuple[int | str | None, ...] | None

_TEXT = instance_of(str)
_TEXTS = deep_mapping(_TEXT, _TEXT, instance_of(dict))
_SHAPE = optional(deep_iterable(optional(instance_of((int, str))), instance_of(tuple)))
_SHAPES = deep_mapping(_TEXT, _SHAPE, instance_of(dict))
# The ops of opreg's own that the ONNX importer adds. All others of a file have a domain.
_IMPORTED_OPS = (core_ops.CONST, *core_ops.FEEDABLE, "ScatterNd")


@attrs.frozen(kw_only=True)
class Header:
    """`inputs` and `outputs` are in the file's order. `inputs` lacks initializers, and those that the user declared."""

    ir_version: int = attrs.field(default=0, validator=instance_of(int))
    opsets: Mapping[str, int] = attrs.field(  # By domain, where "" is ONNX's own.
        factory=dict, validator=deep_mapping(_TEXT, instance_of(int), instance_of(dict))
    )
    inputs: Mapping[str, WrittenShape] = attrs.field(factory=dict, validator=_SHAPES)
    outputs: Mapping[str, WrittenShape] = attrs.field(factory=dict, validator=_SHAPES)
    # The `TypeProto`, in protobuf's text form, of each input and output that is a sequence, a map or an optional.
    containers: Mapping[str, str] = attrs.field(factory=dict, validator=_TEXTS)
    graph_name: str = attrs.field(default="", validator=_TEXT)
    producer_name: str = attrs.field(default="", validator=_TEXT)
    producer_version: str = attrs.field(default="", validator=_TEXT)
    domain: str = attrs.field(default="", validator=_TEXT)
    model_version: int = attrs.field(default=0, validator=instance_of(int))
    doc_string: str = attrs.field(default="", validator=_TEXT)
    metadata: Mapping[str, str] = attrs.field(factory=dict, validator=_TEXTS)


def is_labelled(tensor: Tensor) -> bool:
    """Whether the names in an input's shape are an exporter's claims, rather than a user's demands."""
    header = tensor.graph.header
    return header is not None and tensor.name in header.inputs


def without_labels(tensor: Tensor) -> Shape:
    """The shape that a feed must have: for a labelled input, only its rank and its fixed sizes."""
    header = tensor.graph.header
    written = None if header is None else header.inputs.get(tensor.name)
    if written is None or len(written) != tensor.ndim:
        return tensor.shape
    pairs = zip(tensor.shape, written, strict=True)
    return Shape.of(tuple([dim if isinstance(size, int) else wildcard() for dim, size in pairs]))


def first_added(nodes: Iterable[Node]) -> Node | None:
    """The first node that was not the file's. Whoever built it may have relied on the labels, as gradients do."""
    return next((node for node in nodes if "::" not in node.type and node.type not in _IMPORTED_OPS), None)
