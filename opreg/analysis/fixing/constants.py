"""Gives holes to the axes of a node's constants that follow a rule, and so may follow a size."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from opreg.analysis.fixing import patterns, roles
from opreg.analysis.fixing.changes import Stretched
from opreg.graph.node import Node
from opreg.schema.arrays import Array
from opreg.shapes import DimLike, TensorSpec
from opreg.shapes.dim import is_same, symbols_of

if TYPE_CHECKING:
    from opreg.analysis.fixing.walk import Walk


def stretched_constants(
    walk: Walk, node: Node, operands: Sequence[TensorSpec | None]
) -> Iterator[tuple[int, Stretched]]:
    """Each reader has holes of its own, since exporters share one constant among all that look alike."""
    for position, spec in enumerate(operands):
        if spec is None or spec.value is None or not spec.is_constant or not roles.may_be_sized(node, position):
            continue
        stride = _sample_stride(walk, node, spec.value)
        array = _with_second_sample(walk, node, spec.value) if stride is None else spec.value[:1]
        axes = patterns.stretchable_axes(array)
        if not axes and stride is None:
            continue
        dims: list[DimLike] = [
            walk.holes.new(node, n) if axis in axes else n for axis, n in enumerate(spec.value.shape)
        ]
        if stride is not None or len(array) != len(spec.value):
            dims[0] = walk.holes.batch
        yield position, Stretched(array, spec.value.shape, dims, _shift(walk, node, array), stride)


def _shift(walk: Walk, node: Node, array: Array) -> DimLike:
    """What to add to a count that starts at a baked length, as positions do after a cache."""
    first = patterns.count_start(array)
    if first is not None and (start := walk.holes.length_equal_to(first)) is not None:
        shift: DimLike = start - first
        return shift
    walk.doubts.kept(node, array.flat[0].item())
    return 0


def _sample_stride(walk: Walk, node: Node, indices: Array) -> DimLike | None:
    """For indices into an axis of size `batch*n` whose rows each stay within their own sample: `n`."""
    holes = walk.holes
    if node.type != "onnx::Gather" or not holes.is_baked(holes.batch) or not indices.ndim or not indices.size:
        return None
    size = walk.spec_of(node.flat_inputs[0]).shape[node.attrs["axis"]]
    stride = size // holes.batch
    if not is_same(stride * holes.batch, size) or is_same(stride, 1) or symbols_of(stride) & symbols_of(holes.batch):
        return None
    if len(indices) != holes.size_of(holes.batch) or not (step := holes.size_of(stride)):
        return None
    is_alike = all((row - sample * step == indices[0]).all() for sample, row in enumerate(indices))
    return stride if is_alike and indices[0].min() >= 0 and indices[0].max() < step else None


def _with_second_sample(walk: Walk, node: Node, array: Array) -> Array:
    """In a batch of 1, `arange(batch)` is a plain 0. The check of a batch decides whether it is."""
    holes = walk.holes
    if array.dtype.kind != "i" or array.shape[:1] != (1,) or not array.size or holes.size_of(holes.batch) != 1:
        return array
    is_tuple = node.type == "onnx::GatherND" and array.ndim > 1 and not node.attrs.get("batch_dims")
    if not holes.is_baked(holes.batch) or array[..., 0].any() or (array.size > 1 and not is_tuple):
        return array
    is_likely = node.type == "onnx::Mul" and walk.from_data.isdisjoint(node.flat_inputs)
    if is_tuple:
        is_likely = is_same(walk.spec_of(node.flat_inputs[0]).shape[0], holes.batch)
    if not walk.choose(node, f"{node.name} counts samples", [is_likely, not is_likely]):
        return array
    second = array.copy()
    second[..., 0] = 1
    return np.concatenate([array, second])
