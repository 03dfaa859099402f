"""Normalisation ops."""

from __future__ import annotations

from typing import Any

from opreg.shape_fns.onnx.common import dtype_attr, expect, expect_stretchable, listed, optional, rule, typed
from opreg.shape_fns.rules.array import with_dim
from opreg.shapes import InferenceContext, Shape, TensorSpec, equal

_FIRST_SCALE_PER_CHANNEL = 21


def _per_channel(c: InferenceContext, x: Shape) -> Shape:
    """Demands that every input but the first has an element per channel."""
    channels = Shape([1 if x.rank == 1 else x[1]])
    for arg in c.op_def.inputs[1:]:
        channels = expect(c, arg.name, channels)
    return channels


@rule("BatchNormalization")
def batch_normalization_shape(c: InferenceContext) -> tuple[Any, ...]:
    x = c.with_rank_at_least(c.input(0), 1)
    channels = _per_channel(c, x) if c.attr("spatial", 1) else x[1:]
    return listed(c, with_dim(x, 1, channels[0]) if x.rank != 1 else x, *[channels] * 4)


@rule("InstanceNormalization")
def instance_normalization_shape(c: InferenceContext) -> Shape:
    x = c.with_rank_at_least(c.input(0), 3)
    return with_dim(x, 1, _per_channel(c, x)[0])


@rule("GroupNormalization")
def group_normalization_shape(c: InferenceContext) -> Shape:
    x, groups = c.with_rank_at_least(c.input(0), 2), c.attr("num_groups")
    c.require(groups > 0 and equal(x[1] % groups, 0), f"{x[1]} channels do not split into {groups} groups")
    for name in ("scale", "bias"):
        expect_stretchable(c, name, Shape([x[1] if c.version >= _FIRST_SCALE_PER_CHANNEL else groups]))
    return x


def _normalised(c: InferenceContext) -> Shape:
    """The shape of the statistics, once the scale and bias are checked against the input."""
    x: Shape = c.input(0)
    if x.dims is None:
        return x
    axis = c.axis(c.attr("axis"), len(x))
    for name in (arg.name for arg in c.op_def.inputs[1:]):
        shape = optional(c, name)
        if shape is None or shape.dims is None:
            continue
        if len(x) - axis > len(shape) == 1 and c.prove(equal(shape[0], x[axis:].num_elements())):
            continue  # ONNX Runtime takes the normalised axes flattened.
        expect_stretchable(c, name, x)
    return x[:axis] + x[axis:].map(lambda _: 1)


@rule("LayerNormalization")
def layer_normalization_shape(c: InferenceContext) -> tuple[Any, ...]:
    statistics = typed(_normalised(c), dtype_attr(c, "stash_type"))
    return listed(c, c.input(0), statistics, statistics)


@rule("RMSNormalization")
def rms_normalization_shape(c: InferenceContext) -> TensorSpec:
    _normalised(c)
    return typed(c.input(0), None)


@rule("LRN")
def lrn_shape(c: InferenceContext) -> Shape:
    return c.with_rank_at_least(c.input(0), 2)


@rule("MeanVarianceNormalization")
def mean_variance_normalization_shape(c: InferenceContext) -> Shape:
    x: Shape = c.input(0)
    for axis in c.attr("axes") if x.dims is not None else ():
        c.axis(axis, len(x))
    return x
