"""Layer and RMS normalisation, as plain formulas."""

# mypy: warn-return-any=False
from __future__ import annotations

from collections.abc import Sequence

from opreg import builtin_ops as raw
from opreg.graph import TensorLike, TensorOrArray, convert_to_tensor
from opreg.ops.nn.common import as_floats, cast_like, widened


def standardize(
    x: TensorOrArray, axes: int | Sequence[int], epsilon: float
) -> tuple[TensorOrArray, TensorOrArray, TensorOrArray]:
    """`(x - mean) / sqrt(variance + epsilon)`, the mean, and the reciprocal of that root, all in at least float32."""
    x = widened(x)
    mean = raw.Mean(x, axes, keep_dims=True)
    centred = raw.Sub(x, mean)
    factor = inverse_root_mean_square(centred, axes, epsilon)
    return raw.Mul(centred, factor), mean, factor


def inverse_root_mean_square(x: TensorOrArray, axes: int | Sequence[int], epsilon: float) -> TensorOrArray:
    """`1 / sqrt(mean(x**2) + epsilon)`, in at least float32, with the axes kept."""
    return raw.Rsqrt(raw.AddV2(raw.Mean(raw.Square(widened(x)), axes, keep_dims=True), epsilon))


def scale_and_shift(x: TensorOrArray, scale: TensorLike | None, offset: TensorLike | None = None) -> TensorOrArray:
    """`x * scale + offset`, in the dtype of `x`."""
    if scale is not None:
        x = raw.Mul(x, cast_like(scale, x))
    return x if offset is None else raw.AddV2(x, cast_like(offset, x))


def layer_normalization(
    x: TensorLike,
    scale: TensorLike | None = None,
    offset: TensorLike | None = None,
    axis: int | Sequence[int] = -1,
    epsilon: float = 1e-5,
    name: str | None = None,
) -> TensorOrArray:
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
) -> TensorOrArray:
    """`x / sqrt(mean(x**2) + epsilon) * scale`, with the mean taken over `axis`."""
    x = as_floats(x)
    wide = widened(x)
    result = scale_and_shift(raw.Mul(wide, inverse_root_mean_square(wide, axis, epsilon)), scale)
    return convert_to_tensor(cast_like(result, x), name=name)
