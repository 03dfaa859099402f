"""What the rules of ONNX Runtime's ops share."""

from __future__ import annotations

import copy
from functools import partial

from opreg.errors import InvalidArgumentError
from opreg.shape_fns.onnx import common
from opreg.shape_fns.onnx.common import optional, typed
from opreg.shapes import DimLike, InferenceContext, Shape, equal

rule = partial(common.rule, domain="com.microsoft")


def has(c: InferenceContext, name: str) -> bool:
    return optional(c, name) is not None


def expect_together(c: InferenceContext, *names: str) -> bool:
    """Whether these inputs are given, which must be so of all or of none."""
    given = {has(c, name) for name in names}
    c.require(len(given) == 1, f"{' and '.join(names)} must be given together", InvalidArgumentError)
    return given.pop()


def expect_dims(c: InferenceContext, name: str, /, **dims: DimLike) -> None:
    """Demands that an input, if present, has these dims. Their keywords name them in the reason."""
    shape = optional(c, name)
    if shape is None or shape.dims is None:
        return

    def reason() -> str:
        return f"{name} must be [{', '.join(dims)}] = {Shape(list(dims.values()))}, but is {shape}"

    c.require(len(shape) == len(dims), reason)
    for size, wanted in zip(shape, dims.values(), strict=True):
        c.require(equal(size, wanted), reason)


def head_size(c: InferenceContext, hidden: DimLike, heads: int, what: str) -> DimLike:
    c.require(equal(hidden % heads, 0), f"the {hidden} features of {what} do not split into {heads} heads")
    return hidden // heads


def seeing(c: InferenceContext, shape: Shape) -> InferenceContext:
    """For another op's rule: a view of `c` in which the first input has this shape. What it demands binds `c`."""
    view = copy.copy(c)
    view.specs = [typed(shape, c.dtype(0)), *c.specs[1:]]
    return view
