"""Checks on data."""

from __future__ import annotations

from opreg.registry import shape_fn
from opreg.shapes import InferenceContext, Shape


def _foresee_failure(c: InferenceContext) -> None:
    holds = c.hint("condition")
    if holds is not None and not holds.dtype.hasobject and not holds.all():
        c.foresee(c.attr("message", None) or "the condition is false")


@shape_fn("Assert")
def assert_shape(c: InferenceContext) -> tuple[()]:
    c.with_rank(c.input("condition"), 0)
    _foresee_failure(c)
    return ()


@shape_fn("AssertAll")
def assert_all_shape(c: InferenceContext) -> tuple[()]:
    shape = c.input("condition")
    c.merge(c.broadcast(shape, *c.input("operands")), shape, "the broadcast shape of the operands and the condition's")
    _foresee_failure(c)
    return ()


@shape_fn("Guard")
def guard_shape(c: InferenceContext) -> Shape:
    return c.merge(Shape(c.input("input")), c.input("condition"), "the shapes of input and condition")


@shape_fn("CheckNumerics")
def check_numerics_shape(c: InferenceContext) -> Shape:
    shape: Shape = c.input("tensor")
    return shape
