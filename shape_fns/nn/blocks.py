"""Ops that move blocks of an image. Their decompositions would fail with messages about reshapes."""

from __future__ import annotations

import math

from opreg.registry import shape_fn
from opreg.shapes import Dim, DimLike, InferenceContext, Shape, equal


def _parts(c: InferenceContext, size: DimLike, block: DimLike, what: str) -> DimLike:
    c.require(equal(size % block, 0), f"{what} {size} does not split into blocks of {block}")
    return size // block


@shape_fn("DepthToSpace")
@shape_fn("SpaceToDepth")
def move_channels_shape(c: InferenceContext) -> Shape:
    batch, *dims = c.with_rank(c.input("input"), 4)
    block, position = c.attr("block_size"), 0 if c.attr("data_format") == "NCHW" else 2
    channels = dims.pop(position)
    if c.op_def.name == "DepthToSpace":
        dims, channels = [size * block for size in dims], _parts(c, channels, block**2, "the depth")
    else:
        dims, channels = [_parts(c, size, block, "the size") for size in dims], channels * block**2
    dims.insert(position, channels)
    return Shape([batch, *dims])


@shape_fn("SpaceToBatchND")
@shape_fn("BatchToSpaceND")
def move_batch_shape(c: InferenceContext) -> Shape:
    rank = c.with_rank(c.input("block_shape"), 1)[0]
    c.merge(c.input(2), [rank, 2], "the shape of the paddings or crops, and a pair for each axis of a block")
    x, block, edges = c.input("input"), c.ints("block_shape"), c.ints(2)
    if x.dims is None or block is None or edges is None or any(isinstance(step, Dim) for step in block):
        return Shape.unknown(x.rank)
    batch, *dims = c.with_rank_at_least(x, len(block) + 1)
    c.require(min(block, default=1) > 0, f"block_shape must be positive, got {block}")
    for edge in edges:
        c.require(edge >= 0, f"paddings and crops cannot be negative, got {edges}")
    is_to_batch = c.op_def.name == "SpaceToBatchND"
    for axis, step in enumerate(block):
        both = edges[2 * axis] + edges[2 * axis + 1]
        dims[axis] = _parts(c, dims[axis] + both, step, "the padded size") if is_to_batch else dims[axis] * step - both
        c.require(dims[axis] >= 0, f"the crops {edges} exceed the image")
    area = math.prod(block)
    return Shape([batch * area if is_to_batch else _parts(c, batch, area, "the batch"), *dims])
