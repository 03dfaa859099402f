"""Lists of tensors. Of their elements, inference knows only the `element_shape` that a reader demands."""

from __future__ import annotations

from opreg.registry import shape_fn
from opreg.shapes import InferenceContext, Shape, prove


def _element_shape(c: InferenceContext) -> Shape:
    rank = c.with_rank_at_most(c.input("element_shape"), 1).rank
    sizes = c.ints("element_shape") if rank == 1 else None
    return Shape(None if sizes is None else [size if prove(size >= 0) else None for size in sizes])


@shape_fn("TensorListReserve", folds=False)
def reserve_shape(c: InferenceContext) -> Shape:
    _element_shape(c)
    c.require(c.scalar("num_elements") >= 0, "num_elements cannot be negative")
    return Shape([])


@shape_fn("TensorListFromTensor", folds=False)
def from_tensor_shape(c: InferenceContext) -> Shape:
    c.with_rank_at_least(c.input("tensor"), 1)
    _element_shape(c)
    return Shape([])


@shape_fn("TensorListSetItem", folds=False)
def set_item_shape(c: InferenceContext) -> Shape:
    c.with_rank(c.input("index"), 0)
    return c.with_rank(c.input("input_handle"), 0)


@shape_fn("TensorListGetItem", folds=False)
def get_item_shape(c: InferenceContext) -> Shape:
    set_item_shape(c)
    return _element_shape(c)


@shape_fn("TensorListStack", folds=False)
def stack_shape(c: InferenceContext) -> Shape:
    c.with_rank(c.input("input_handle"), 0)
    count = c.attr("num_elements")
    return Shape([count if count >= 0 else None]) + _element_shape(c)
