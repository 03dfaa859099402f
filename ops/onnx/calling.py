"""For decompositions that build on other ONNX ops."""

from __future__ import annotations

from opreg.graph import Node, Tensor, TensorLike
from opreg.registry.binding import flatten_args
from opreg.registry.ops import builtin_op
from opreg.runtime.dispatch import apply


def onnx_outputs(op: str, *inputs: TensorLike | None, **attrs: object) -> list[Tensor]:
    """Adds a node of the op's newest version. It is in the default domain, unless its name says otherwise."""
    op_def = builtin_op(op if "::" in op else f"onnx::{op}")
    result = apply(op_def, [*inputs, *[None] * (len(op_def.inputs) - len(inputs))], attrs)
    return flatten_args(result if isinstance(result, tuple) else [result])


def onnx_op(op: str, *inputs: TensorLike | None, **attrs: object) -> Tensor:
    """The first of `onnx_outputs`."""
    return onnx_outputs(op, *inputs, **attrs)[0]


def attrs_among(op: Node, names: str) -> dict[str, object]:
    """Those of the named attrs that the node has, to pass on."""
    return {name: op.attrs[name] for name in names.split() if op.attrs.get(name) is not None}


def named_inputs(op: Node) -> dict[str, Tensor]:
    """The inputs that are present."""
    return {arg.name: x for arg, x in zip(op.op_def.inputs, op.inputs, strict=True) if x is not None}
