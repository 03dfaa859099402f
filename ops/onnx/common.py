"""What the decompositions of ONNX ops share."""

from __future__ import annotations

from opreg.graph import Node, Tensor
from opreg.registry.rules import Decorator, F
from opreg.shapes import DimLike
from opreg.transforms import decomposition, known_dims


def decomposes(ops: str, since: int = 0, domain: str = "onnx") -> Decorator:
    """Attaches a decomposition to each op that `ops` names, with spaces between."""

    def attach(function: F) -> F:
        for op in ops.split():
            decomposition(f"{domain}::{op}", since=since)(function)
        return function

    return attach


def optional_input(op: Node, name: str) -> Tensor | None:
    """An input that the node, or this version of the op, may lack."""
    position = op.op_def.input_index.get(name)
    return None if position is None else op.inputs[position]


def integers(op: Node, name: str) -> list[DimLike] | None:
    """The elements of an argument that some opsets have as an attr and others as an input; None if it is absent."""
    if (tensor := optional_input(op, name)) is not None:
        return known_dims(tensor)
    value = op.attrs.get(name)
    return [value] if isinstance(value, int) else value
