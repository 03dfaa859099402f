"""The ops that undo broadcasting in gradients."""

from __future__ import annotations

from opreg.registry import shape_fn
from opreg.shapes import InferenceContext, Shape


@shape_fn("SumToShape")
def sum_to_shape_shape(c: InferenceContext) -> Shape:
    source, target = c.input("input"), c.as_shape("shape")
    c.merge(c.broadcast(source, target), source, f"to sum down to {target}, its broadcast form and the input's shape")
    return target


@shape_fn("BroadcastGradientArgs")
def broadcast_gradient_args_shape(c: InferenceContext) -> tuple[Shape, Shape]:
    rank = c.broadcast(c.as_shape("s0"), c.as_shape("s1")).rank
    return Shape([c.new_dim("axes", max=rank)]), Shape([c.new_dim("axes", max=rank)])
