"""The ops that graphs themselves are made of: inputs, constants and checks."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar, cast, overload

from opreg import builtin_ops as raw
from opreg.graph import Composite, Dense, Node, Tensor, TensorLike
from opreg.graph.composite import map_leaves
from opreg.ops.types import Gradient, Gradients
from opreg.registry import declare_op, gradient, not_differentiable, rewrite

__all__ = ["identity", "no_op", "stop_gradient"]

C = TypeVar("C", bound=Composite)

declare_op(
    "PlaceholderWithDefault",
    ["input: dtype"],
    ["output: dtype"],
    ["dtype: type", "shape: shape"],
    doc="An input of the graph that is `input` unless it is fed.",
)
declare_op("Identity", ["input: T"], ["output: T"], ["T: type"], doc="Its input.", elementwise=True)
declare_op(
    "StopGradient", ["input: T"], ["output: T"], ["T: type"], doc="Its input, with no gradient.", elementwise=True
)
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
def identity_grad(op: Node, grad: Gradient) -> Gradients:
    return grad


@gradient("CheckShape", takes_slices=True)
def check_shape_grad(op: Node, grad: Gradient) -> Gradients:
    return grad, None


@rewrite("Identity")
@rewrite("StopGradient")
def skip_identity(op: Node) -> Tensor | None:
    return op.flat_inputs[0]


@rewrite("CheckShape")
def skip_proven_check(op: Node) -> Tensor | None:
    x, sizes = op.inputs
    is_proven = x.shape.rank is not None and sizes.spec.value is not None and not op.requirements
    return x if is_proven else None


def _on_each_part(op: Callable[..., Dense], x: TensorLike | Composite, name: str | None) -> Dense | Composite:
    return cast(Composite, map_leaves(op, x)) if isinstance(x, Composite) else op(x, name=name)


@overload
def identity(input: C, name: str | None = None) -> C: ...  # type: ignore[overload-overlap]
@overload
def identity(input: TensorLike, name: str | None = None) -> Dense: ...
def identity(input: TensorLike | Composite, name: str | None = None) -> Dense | Composite:
    """`input`, as a new tensor."""
    return _on_each_part(raw.Identity, input, name)


@overload
def stop_gradient(input: C, name: str | None = None) -> C: ...  # type: ignore[overload-overlap]
@overload
def stop_gradient(input: TensorLike, name: str | None = None) -> Dense: ...
def stop_gradient(input: TensorLike | Composite, name: str | None = None) -> Dense | Composite:
    """`input`, but no gradient flows back through it."""
    return _on_each_part(raw.StopGradient, input, name)


def no_op(name: str | None = None) -> Node | None:
    """A node to hang control dependencies on."""
    return raw.NoOp(name=name)
