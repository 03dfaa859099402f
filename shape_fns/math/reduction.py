"""Reductions and scans."""

from __future__ import annotations

from opreg.registry import shape_fn
from opreg.shape_fns.rules.math import reduced_shape
from opreg.shape_fns.values.operations import reduced_value
from opreg.shapes import DimLike, InferenceContext, Shape, TensorSpec, all_of

_VALUE_RULES = {"Sum": "add", "Prod": "multiply", "Max": "maximum", "Min": "minimum"}


def _axes(c: InferenceContext, name: str) -> list[DimLike] | None:
    c.with_rank_at_most(c.input(name), 1)
    axes: list[DimLike] | None = c.ints(name)
    return axes


def reduction_shape(c: InferenceContext) -> TensorSpec:
    axes, keep_dims = _axes(c, "reduction_indices"), c.attr("keep_dims")
    shape = reduced_shape(c, c.input("input"), axes, keep_dims)
    rule = _VALUE_RULES.get(c.op_def.name)
    return TensorSpec.of(shape, None, reduced_value(c, rule, c.specs[0], axes, shape) if rule else None)


for _op in (*_VALUE_RULES, "Mean", "All", "Any"):
    shape_fn(_op)(reduction_shape)


@shape_fn("SumGrad")
def sum_grad_shape(c: InferenceContext) -> Shape:
    shape = c.as_shape("shape")
    reduced = reduced_shape(c, shape, _axes(c, "reduction_indices"), c.attr("keep_dims"))
    c.merge(c.input("grad"), reduced, "the shapes of grad and of the reduction's result")
    return shape


def _one_axis(c: InferenceContext, shape: Shape, name: str) -> DimLike:
    axis, rank = c.scalar(name), c.with_rank_at_least(shape, 1).rank
    if rank is not None:
        c.require(all_of(axis >= -rank, axis < rank), f"{name} {axis} is not in [{-rank}, {rank})")
    return axis


@shape_fn("ArgMax")
@shape_fn("ArgMin")
def arg_extremum_shape(c: InferenceContext) -> Shape:
    shape = c.input("input")
    axis = _one_axis(c, shape, "dimension")
    if isinstance(axis, int) and shape.rank is not None:
        c.require(shape[axis] >= 1, f"axis {axis} of {shape} must not be empty")
    return reduced_shape(c, shape, [axis], keep_dims=False)


@shape_fn("Cumsum")
@shape_fn("Cumprod")
def scan_shape(c: InferenceContext) -> Shape:
    shape: Shape = c.input("x")
    _one_axis(c, shape, "axis")
    return shape


@shape_fn("ExclusiveCumprod")
@shape_fn("DiscountedCumsum")
def scan_over_axes_shape(c: InferenceContext) -> Shape:
    shape: Shape = c.merge(c.input("x"), c.input(len(c.specs) - 2))
    reduced_shape(c, shape, _axes(c, "axes"), keep_dims=False)
    return shape
