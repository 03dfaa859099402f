"""Layer, RMS, batch and local normalisation, as plain formulas."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, overload

from opreg import builtin_ops as raw
from opreg.errors import ShapeError
from opreg.graph import Dense, Node, TensorLike, TensorOrArray, convert_to_tensor
from opreg.ops.dispatch import dispatchable
from opreg.ops.math.elementwise import FLOAT
from opreg.ops.nn.common import along, as_floats, as_number, cast, cast_like, dims_of, product, widened, with_rank
from opreg.ops.ragged import RaggedTensor
from opreg.ops.ragged.levels import axes_of
from opreg.ops.ragged.naming import positional_names, ragged_form
from opreg.ops.types import R
from opreg.registry import declare_op
from opreg.transforms import decomposition

declare_op(
    "FusedBatchNormV3",
    [
        "x: T",
        "scale: U  # One per channel, as are the rest.",
        "offset: U",
        "mean: U  # It may be empty when training with an `exponential_avg_factor` of 1.",
        "variance: U  # Likewise.",
    ],
    [
        "y: T",
        "batch_mean: U  # `mean`, which training moves towards the batch's by `exponential_avg_factor`.",
        "batch_variance: U  # Likewise, towards the batch's unbiased variance.",
        "reserve_space_1: U  # The mean that `x` was normalised by.",
        "reserve_space_2: U  # The variance that it was normalised by.",
        "reserve_space_3: U  # Zero.",
    ],
    [
        f"T: {FLOAT}",
        "U: {float, double}",
        "epsilon: float = 0.0001",
        "exponential_avg_factor: float = 1",
        "data_format: {'NHWC', 'NCHW', 'NDHWC', 'NCDHW'} = 'NHWC'",
        "is_training: bool = true  # Whether to normalise by the batch's own moments.",
    ],
    doc="`(x - mean) / sqrt(variance + epsilon) * scale + offset`, per channel.",
)
declare_op(
    "LRN",
    ["input: T  # Of rank 4."],
    ["output: T"],
    [
        "depth_radius: int >= 0 = 5",
        "bias: float = 1",
        "alpha: float = 1",
        "beta: float = 0.5",
        f"T: {FLOAT} = DT_FLOAT",
    ],
    doc="`input / (bias + alpha * sum(input**2))**beta`, summing over `depth_radius` to each side on the last axis.",
)


def standardize(x: TensorOrArray, axes: int | Sequence[int], epsilon: float) -> tuple[Dense, Dense, Dense]:
    """`(x - mean) / sqrt(variance + epsilon)`, the mean, and the reciprocal of that root, all in at least float32."""
    x = widened(x)
    mean = raw.Mean(x, axes, keep_dims=True)
    centred = raw.Sub(x, mean)
    factor = inverse_root_mean_square(centred, axes, epsilon)
    return raw.Mul(centred, factor), mean, factor


def inverse_root_mean_square(x: TensorOrArray, axes: int | Sequence[int], epsilon: float) -> Dense:
    """`1 / sqrt(mean(x**2) + epsilon)`, in at least float32, with the axes kept."""
    return raw.Rsqrt(raw.AddV2(raw.Mean(raw.Square(widened(x)), axes, keep_dims=True), epsilon))


def scale_and_shift(x: TensorOrArray, scale: TensorLike | None, offset: TensorLike | None = None) -> Dense:
    """`x * scale + offset`, in the dtype of `x`."""
    scaled = convert_to_tensor(x) if scale is None else raw.Mul(x, cast_like(scale, x))
    return scaled if offset is None else raw.AddV2(scaled, cast_like(offset, x))


def local_response(x: TensorOrArray, before: int, after: int, bias: float, alpha: float, beta: float) -> Dense:
    """`x / (bias + alpha * mean(x**2))**beta`, over a window on axis 1 of `[a, b, c]`, padded with zeros."""
    wide = widened(x)
    means = raw.AvgPooling(raw.Square(wide), window=[before + 1 + after], pads=[before, after], count_padding=True)
    return cast_like(raw.Mul(wide, raw.Pow(means * alpha + bias, -beta)), x)


def batch_moments(x: Dense, axes: Sequence[int]) -> tuple[Dense, Dense]:
    """The mean and the biased variance over `axes`, which are dropped."""
    centred = x - raw.Mean(x, axes, keep_dims=True)
    return raw.Mean(x, axes), raw.Mean(raw.Square(centred), axes)


@decomposition("FusedBatchNormV3")
def fused_batch_norm(op: Node) -> list[Dense]:
    x, rank = op.inputs[0], len(op.attr("data_format"))
    wide, axis = widened(with_rank(x, rank, "x")), op.attr("data_format").index("C")
    others, rate = [other for other in range(rank) if other != axis], op.attr("exponential_avg_factor")

    def per_channel(position: int) -> Dense:
        return cast_like(raw.CheckShape(op.inputs[position], [dims_of(wide)[axis]]), wide)

    if op.attr("is_training"):
        mean, variance = batch_moments(wide, others)
        count = as_number(product(dims_of(wide)[other] for other in others), wide.dtype)
        running = [mean, variance * count / raw.Maximum(count - 1, 1)]
        if rate != 1:
            running = [own * rate + per_channel(position) * (1 - rate) for position, own in enumerate(running, 3)]
    else:
        running = mean, variance = [per_channel(3), per_channel(4)]
    factor = per_channel(1) * raw.Rsqrt(variance + op.attr("epsilon"))
    y = (wide - along(mean, axis, rank)) * along(factor, axis, rank) + along(per_channel(2), axis, rank)
    return [
        cast_like(y, x),
        *(cast(moment, op.attr("U")) for moment in (*running, mean, variance, cast(0, mean.dtype))),
    ]


@decomposition("LRN")
def lrn_on_last_axis(op: Node) -> Dense:
    x, radius = with_rank(op.inputs[0], 4, "input"), op.attr("depth_radius")
    rows, alpha = raw.Reshape(x, [product(dims_of(x)[:3]), dims_of(x)[3], 1]), op.attr("alpha") * (2 * radius + 1)
    return raw.Reshape(local_response(rows, radius, radius, op.attr("bias"), alpha, op.attr("beta")), dims_of(x))


def local_response_normalization(
    input: TensorLike,
    depth_radius: int = 5,
    bias: float = 1,
    alpha: float = 1,
    beta: float = 0.5,
    name: str | None = None,
) -> Dense:
    """`input / (bias + alpha * sum(input**2))**beta`, summing over `depth_radius` channels to each side."""
    return raw.LRN(as_floats(input), depth_radius=depth_radius, bias=bias, alpha=alpha, beta=beta, name=name)


@overload
def layer_normalization(
    x: R,
    scale: TensorLike | None = None,
    offset: TensorLike | None = None,
    axis: int | Sequence[int] = -1,
    epsilon: float = 1e-5,
    name: str | None = None,
) -> R: ...
@overload
def layer_normalization(
    x: TensorLike,
    scale: TensorLike | None = None,
    offset: TensorLike | None = None,
    axis: int | Sequence[int] = -1,
    epsilon: float = 1e-5,
    name: str | None = None,
) -> Dense: ...
@dispatchable
def layer_normalization(
    x: TensorLike,
    scale: TensorLike | None = None,
    offset: TensorLike | None = None,
    axis: int | Sequence[int] = -1,
    epsilon: float = 1e-5,
    name: str | None = None,
) -> Dense:
    """`(x - mean) / sqrt(variance + epsilon) * scale + offset`, with the moments taken over `axis`."""
    x = as_floats(x)
    result = scale_and_shift(standardize(x, axis, epsilon)[0], scale, offset)
    return convert_to_tensor(cast_like(result, x), name=name)


@overload
def rms_normalization(
    x: R,
    scale: TensorLike | None = None,
    axis: int | Sequence[int] = -1,
    epsilon: float = 1e-5,
    name: str | None = None,
) -> R: ...
@overload
def rms_normalization(
    x: TensorLike,
    scale: TensorLike | None = None,
    axis: int | Sequence[int] = -1,
    epsilon: float = 1e-5,
    name: str | None = None,
) -> Dense: ...
@dispatchable
def rms_normalization(
    x: TensorLike,
    scale: TensorLike | None = None,
    axis: int | Sequence[int] = -1,
    epsilon: float = 1e-5,
    name: str | None = None,
) -> Dense:
    """`x / sqrt(mean(x**2) + epsilon) * scale`, with the mean taken over `axis`."""
    x = as_floats(x)
    wide = widened(x)
    result = scale_and_shift(raw.Mul(wide, inverse_root_mean_square(wide, axis, epsilon)), scale)
    return convert_to_tensor(cast_like(result, x), name=name)


def _on_flat_values(normalise: Callable[..., Any]) -> None:
    @ragged_form(normalise)
    def ragged(*args: Any, **kwargs: Any) -> object:
        given = dict(zip(positional_names(normalise), args, strict=False)) | kwargs
        given["name"] = None
        x = given.pop("x")
        if any(isinstance(value, RaggedTensor) for value in given.values()):
            raise ShapeError(f"of the arguments of {normalise.__name__}, only x may be ragged")
        axes = [axis - x.ragged_rank for axis in axes_of(x, given.get("axis", -1))]
        if min(axes, default=1) < 1:
            raise ShapeError(f"{normalise.__name__} takes only axes after the last ragged one of {x.shape}")
        return x.with_flat_values(normalise(x.flat_values, **given | {"axis": axes}))


_on_flat_values(layer_normalization)
_on_flat_values(rms_normalization)
