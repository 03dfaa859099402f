"""The ops that graphs themselves are made of: inputs, constants and checks."""

from __future__ import annotations

from typing import Any

from opreg import builtin_ops as raw
from opreg.graph import Composite, Node
from opreg.graph.composite import map_leaves
from opreg.registry import declare_op, gradient, not_differentiable, rewrite

__all__ = ["identity", "no_op", "stop_gradient"]

declare_op(
    "PlaceholderWithDefault",
    ["input: dtype"],
    ["output: dtype"],
    ["dtype: type", "shape: shape"],
    doc="An input of the graph that is `input` unless it is fed.",
)
declare_op("Identity", ["input: T"], ["output: T"], ["T: type"], doc="Its input.")
declare_op("StopGradient", ["input: T"], ["output: T"], ["T: type"], doc="Its input, with no gradient.")
declare_op("NoOp", doc="Does nothing, after its control inputs have run.")
declare_op(
    "CheckShape",
    ["input: T", "sizes: int64  # One per axis; -1 allows any size."],
    ["output: T"],
    ["T: type"],
    doc="Its input, which must have the shape `sizes`.",
)
not_differentiable("Const", "Placeholder", "StopGradient", "NoOp")


@gradient("Identity", takes_slices=True)
@gradient("PlaceholderWithDefault", takes_slices=True)
def identity_grad(op: Node, grad: Any) -> Any:
    return grad


@gradient("CheckShape", takes_slices=True)
def check_shape_grad(op: Node, grad: Any) -> Any:
    return grad, None


@rewrite("Identity")
@rewrite("StopGradient")
def skip_identity(op: Node) -> Any:
    return op.inputs[0]


@rewrite("CheckShape")
def skip_proven_check(op: Node) -> Any:
    x, sizes = op.inputs
    is_proven = x.shape.rank is not None and sizes.spec.value is not None and not op.requirements
    return x if is_proven else None


def identity(input: Any, name: str | None = None) -> Any:
    """`input`, as a new tensor."""
    if isinstance(input, Composite):
        return map_leaves(raw.Identity, input)
    return raw.Identity(input, name=name)


def stop_gradient(input: Any, name: str | None = None) -> Any:
    """`input`, but no gradient flows back through it."""
    if isinstance(input, Composite):
        return map_leaves(raw.StopGradient, input)
    return raw.StopGradient(input, name=name)


def no_op(name: str | None = None) -> Any:
    """A node to hang control dependencies on."""
    return raw.NoOp(name=name)
