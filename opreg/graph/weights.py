"""A graph's weights: its float constants, by the names that its file gave them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from opreg.errors import DTypeError, NotFoundError, OpError, ShapeError, did_you_mean
from opreg.graph import core_ops
from opreg.graph.node import Node, Tensor
from opreg.schema.arrays import Array, as_array
from opreg.shapes.shape import Shape

if TYPE_CHECKING:
    from opreg.graph.graph import Graph
    from opreg.graph.types import TensorLike

STORED_OPS = (core_ops.CONST, "onnx::StoredTensor")
DEFAULT_SUFFIX = "/default"  # Names the value of an initializer that is also an input.
_FLOATS = ("float16", "bfloat16", "float32", "float64")  # Narrower ones hold quantised data.
_AUTOMATIC_NAME = re.compile(r"(^|/)Const(ant)?(_\d+)*$")


def is_initializer(tensor: Tensor) -> bool:
    """Whether this input is one of the stored tensors that older ONNX exporters list among the inputs."""
    node = tensor.op
    if node.type != core_ops.PLACEHOLDER_WITH_DEFAULT or not node.flat_inputs:
        return False
    return node.flat_inputs[0].name == tensor.name + DEFAULT_SUFFIX


def stored_form(tensor: Tensor) -> Tensor:
    """The tensor that holds a weight's own value and shape."""
    return tensor.op.flat_inputs[0] if is_initializer(tensor) else tensor


def _is_stored_float(tensor: Tensor) -> bool:
    node = stored_form(tensor).op
    return node.type in STORED_OPS and node.error is None and getattr(tensor.dtype, "name", None) in _FLOATS


def has_automatic_name(node: Node) -> bool:
    return bool(_AUTOMATIC_NAME.search(node.name))


def _is_literal(node: Node) -> bool:
    """A lone number that nobody named, such as an epsilon or an exponent, is a part of the formula."""
    return node.type == core_ops.CONST and node.attrs["value"].size <= 1 and has_automatic_name(node)


def is_weight(node: Node) -> bool:
    return any(map(_is_stored_float, node.flat_outputs[:1])) and not _is_literal(node)


def _weight_tensors(graph: Graph) -> Iterator[Tensor]:
    defaults = {stored_form(tensor) for tensor in graph.inputs if is_initializer(tensor)}
    for node in graph.nodes:
        if is_weight(node) and node.flat_outputs[0] not in defaults:
            yield node.flat_outputs[0]


def read_weights(graph: Graph) -> dict[str, Array]:
    weights = {}
    for tensor in _weight_tensors(graph):
        node = stored_form(tensor).op
        if node.type != core_ops.CONST:
            raise NotFoundError(f"the weight {tensor.name!r} has no value: {node.attrs['problem']}")
        weights[tensor.name] = view = node.attrs["value"].view()
        view.flags.writeable = False
    return weights


def find_weights(graph: Graph, weights: Mapping[str, TensorLike]) -> dict[Tensor, TensorLike]:
    """The given values by the tensors that they replace, in the graph's order."""
    if not isinstance(weights, Mapping):
        raise DTypeError(f"weights are given as a dict of names and values, got a {type(weights).__name__}")
    found = {_weight_named(graph, name): value for name, value in weights.items()}
    return dict(sorted(found.items(), key=lambda item: item[0].op.index))


def _weight_named(graph: Graph, name: str) -> Tensor:
    try:
        tensor = graph.tensor(str(name))
    except NotFoundError:
        hint = did_you_mean(name, (tensor.name for tensor in _weight_tensors(graph)))
        raise NotFoundError(f"the model has no weight {name!r:.200}{hint}") from None
    if not isinstance(tensor, Tensor) or not _is_stored_float(tensor):
        raise NotFoundError(f"{name!r} is not a weight, since it is not a float constant of the model")
    return tensor


def as_weight(tensor: Tensor, value: TensorLike) -> Array:
    """`value` as an array that can take the weight's place."""
    try:
        array = as_array(value, tensor.dtype)
    except OpError as error:
        raise type(error)(f"the weight {tensor.name!r}: {error.message}") from None
    if array.shape != (shape := stored_form(tensor).shape).dims:
        raise ShapeError(f"the weight {tensor.name!r} has the shape {shape}, but was given {Shape.of(array.shape)}")
    return array
