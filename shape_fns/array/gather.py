"""Gathers from dense tensors, and their gradients."""

from __future__ import annotations

import numpy as np

from opreg.errors import OutOfRangeError
from opreg.registry import shape_fn
from opreg.shapes import DimLike, InferenceContext, Shape, all_of, prove


def require_indices(c: InferenceContext, name: str, limits: list[DimLike]) -> None:
    """Where the indices are constants, demands that each column of their last axis stays below its limit."""
    indices = c.hint(name)
    if indices is None or indices.dtype == object or not indices.size:
        return
    for column, limit in zip(indices.reshape(-1, len(limits)).T, limits, strict=True):
        least, most = int(np.min(column)), int(np.max(column))
        if least < 0 or prove(most < limit) is False:
            c.foresee(f"{name} holds {least if least < 0 else most}, which is not in [0, {limit})")
        else:
            c.require(most < limit, f"{name} holds {most}, which must be in [0, {limit})", OutOfRangeError)


def gathered(c: InferenceContext, params: Shape, name: str, axis: DimLike, batch_dims: int = 0) -> Shape:
    """`params[:axis] + indices[batch_dims:] + params[axis + 1:]`, where `name` is the input with the indices."""
    indices: Shape = c.input(name)
    c.with_rank_at_least(indices, abs(batch_dims))
    if batch_dims < 0:
        if indices.rank is None:
            return Shape(None)
        batch_dims += indices.rank
    c.with_rank_at_least(params, batch_dims + 1)
    if params.rank is None:
        return Shape(None)
    if not isinstance(axis, int):
        c.require(all_of(axis >= -params.rank, axis < params.rank), f"axis {axis} is not an axis of {params}")
        # Not `?`, which merges with anything: a demand on these dims must reach the run.
        rank = None if indices.rank is None else params.rank + indices.rank - batch_dims - 1
        return Shape(None if rank is None else [c.new_dim() for _ in range(rank)])
    axis = c.axis(axis, params.rank)
    c.require(batch_dims <= axis, f"batch_dims is {batch_dims}, so axis cannot be {axis}")
    batch = c.merge(params[:batch_dims], indices[:batch_dims], "the batch dims") if batch_dims else params[:0]
    require_indices(c, name, [params[axis]])
    return batch + params[batch_dims:axis] + indices[batch_dims:] + params[axis + 1 :]


def gathered_nd(c: InferenceContext, params: Shape) -> Shape:
    """`indices[:-1] + params[depth:]`, where `depth` is the length of the tuples."""
    indices: Shape = c.with_rank_at_least(c.input("indices"), 1)
    depth = indices[-1]
    if params.rank is not None and indices.rank is not None:
        c.require(depth <= params.rank, f"indices has tuples of length {depth}, but params has rank {params.rank}")
    if params.rank is None or not isinstance(depth, int):
        return Shape(None)
    require_indices(c, "indices", list(params[:depth]))
    return indices[:-1] + params[depth:]


@shape_fn("Gather", moves=["params"])
def gather_shape(c: InferenceContext) -> Shape:
    return gathered(c, c.input("params"), "indices", 0)


@shape_fn("GatherV2", moves=["params"])
def gather_v2_shape(c: InferenceContext) -> Shape:
    return gathered(c, c.input("params"), "indices", c.scalar("axis"), c.attr("batch_dims"))


@shape_fn("GatherV2Gradient")
def gather_v2_gradient_shape(c: InferenceContext) -> Shape:
    params = c.as_shape("params_shape")
    c.merge(
        c.input("grad"), gathered(c, params, "indices", c.scalar("axis"), c.attr("batch_dims")), "grad and the gather"
    )
    return params


@shape_fn("GatherNd", moves=["params"])
def gather_nd_shape(c: InferenceContext) -> Shape:
    return gathered_nd(c, c.input("params"))


@shape_fn("BatchGather", moves=["DATA"])
def batch_gather_shape(c: InferenceContext) -> Shape:
    return gathered(c, c.with_rank_at_least(c.input("DATA"), 2), "INDICES", 1)


@shape_fn("BatchGatherGradient")
def batch_gather_gradient_shape(c: InferenceContext) -> Shape:
    c.merge(c.input("GO"), batch_gather_shape(c), "GO and the output of BatchGather")
    data: Shape = c.input("DATA")
    return data
