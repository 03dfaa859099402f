"""ONNX's normalisations. All compute in float32 at least."""

from __future__ import annotations

import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import InvalidArgumentError
from opreg.formats.onnx.schemas import NUM_OUTPUTS
from opreg.formats.onnx.types import DTYPES
from opreg.graph import Dense, Node, Tensor
from opreg.ops.nn.common import along, cast, cast_like, dims_of, product
from opreg.ops.nn.normalisation import (
    batch_moments,
    inverse_root_mean_square,
    local_response,
    scale_and_shift,
    standardize,
)
from opreg.ops.onnx.common import computes
from opreg.ops.onnx.pooling import lp_norm
from opreg.shapes.dim import is_same

_FIRST_SCALE_PER_CHANNEL = 21


def _stashed(op: Node) -> Tensor:
    """The first input, in the dtype to compute in."""
    wants_double = DTYPES.get(op.attrs.get("stash_type", 0)) == np.float64
    return cast(op.inputs[0], "float64") if wants_double else op.inputs[0]


@computes("BatchNormalization")
def batch_normalization(op: Node) -> list[Dense]:
    x, is_spatial = op.inputs[0], op.attrs.get("spatial", 1)
    scale, offset, mean, variance = (cast_like(tensor, x) for tensor in op.inputs[1:])
    epsilon, momentum = op.attr("epsilon"), op.attr("momentum")

    def spread(values: Dense) -> Dense:
        return along(values, 1, x.ndim) if is_spatial else values

    if not op.attrs.get("training_mode", op.attr(NUM_OUTPUTS) > 1):  # Older opsets train if they list statistics.
        factor = scale * raw.Rsqrt(variance + epsilon)
        return [x * spread(factor) + spread(offset - mean * factor), mean, variance]
    moments = batch_moments(x, [0, *range(2, x.ndim)] if is_spatial else [0])
    own_mean, own_variance = (raw.Reshape(moment, dims_of(mean)) for moment in moments)
    factor = raw.Rsqrt(own_variance + epsilon)
    running = [old * momentum + own * (1 - momentum) for old, own in ((mean, own_mean), (variance, own_variance))]
    return [(x - spread(own_mean)) * spread(scale * factor) + spread(offset), *running, own_mean, factor]


@computes("InstanceNormalization")
def instance_normalization(op: Node) -> Dense:
    x, scale, offset = op.inputs
    batch, channels, *space = dims = dims_of(x)
    rows = standardize(raw.Reshape(x, [batch, channels, product(space)]), -1, op.attr("epsilon"))[0]
    return raw.Reshape(scale_and_shift(rows, along(scale, 1, 3), along(offset, 1, 3)), dims)


@computes("GroupNormalization")
def group_normalization(op: Node) -> Dense:
    x, scale, offset = op.inputs
    batch, channels, *space = dims = dims_of(x)
    groups = op.attr("num_groups")
    rows = raw.Reshape(_stashed(op), [batch, groups, channels // groups * product(space)])
    y = standardize(rows, -1, op.attr("epsilon"))[0]
    if op.op_def.version >= _FIRST_SCALE_PER_CHANNEL:
        y = raw.Reshape(y, dims)
    return raw.Reshape(scale_and_shift(y, along(scale, 1, y.ndim), along(offset, 1, y.ndim)), dims)


def _normalised_axes(op: Node) -> list[int]:
    rank = op.inputs[0].ndim
    return list(range(op.attr("axis") % rank, rank))


def _unflattened(op: Node, factor: Tensor | None) -> Tensor | None:
    """ONNX Runtime also takes a scale or a bias with the normalised axes flattened."""
    dims = [dims_of(op.inputs[0])[axis] for axis in _normalised_axes(op)]
    if factor is None or factor.ndim != 1 or len(dims) == 1:
        return factor
    size = dims_of(factor)[0]
    if is_same(size, product(dims)):
        return raw.Reshape(factor, dims)
    if is_same(size, 1) or is_same(size, dims[-1]):
        return factor
    is_flat = raw.Equal(raw.Size(factor, out_type="int64"), product(dims))
    return raw.Reshape(factor, raw.SelectV2(is_flat, raw.Cast(dims, DstT="int64"), [*[1] * (len(dims) - 1), size]))


@computes("LayerNormalization")
def layer_normalization(op: Node) -> list[Dense]:
    y, mean, factor = standardize(_stashed(op), _normalised_axes(op), op.attr("epsilon"))
    scale, offset = (_unflattened(op, tensor) for tensor in op.inputs[1:])
    return [scale_and_shift(y, scale, offset), mean, factor]


@computes("RMSNormalization")
def rms_normalization(op: Node) -> Dense:
    x = _stashed(op)
    y = x * inverse_root_mean_square(x, _normalised_axes(op), op.attr("epsilon"))
    return scale_and_shift(y, _unflattened(op, op.inputs[1]))


@computes("LpNormalization")
def lp_normalization(op: Node) -> Dense:
    x, axis = op.inputs[0], op.attr("axis")
    if op.attr("p") not in (1, 2):
        raise InvalidArgumentError(f"p must be 1 or 2, got {op.attr('p')}")
    peak = raw.StopGradient(raw.Max(raw.Abs(x), axis, keep_dims=True))
    scaled = x / raw.SelectV2(raw.IsFinite(peak) & (peak > 0), peak, 1)  # So that no square overflows or vanishes.
    norms = lp_norm(scaled, op.attr("p"), lambda powers: raw.Sum(powers, axis, keep_dims=True))
    return raw.DivNoNan(scaled, norms)


@computes("MeanVarianceNormalization")
def mean_variance_normalization(op: Node) -> Dense:
    x = op.inputs[0]
    axes = np.array(sorted({axis % x.ndim for axis in op.attr("axes") or range(x.ndim)}), np.int64)
    centred = x - raw.Mean(x, axes, keep_dims=True)
    deviation = lp_norm(centred, 2, lambda squares: raw.Mean(squares, axes, keep_dims=True))
    return raw.RealDiv(centred, deviation + op.attrs.get("epsilon", 1e-9))


@computes("LRN")
def lrn(op: Node) -> Dense:
    batch, channels, *space = dims = dims_of(op.inputs[0])
    x, size = raw.Reshape(op.inputs[0], [batch, channels, product(space)]), op.attr("size")
    y = local_response(x, (size - 1) // 2, size // 2, op.attr("bias"), op.attr("alpha"), op.attr("beta"))
    return raw.Reshape(y, dims)
