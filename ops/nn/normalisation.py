"""Layer and RMS normalisation, as plain formulas."""

from __future__ import annotations

from collections.abc import Sequence

from opreg import builtin_ops as raw
from opreg.graph import Dense, TensorLike, TensorOrArray, convert_to_tensor
from opreg.ops.nn.common import as_floats, cast_like, widened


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
