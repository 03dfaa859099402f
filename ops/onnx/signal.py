"""Fourier transforms and their windows. A last axis of 2 holds real and imaginary parts, and one of 1 real numbers."""

from __future__ import annotations

import math

from opreg import builtin_ops as raw
from opreg.errors import ShapeError
from opreg.graph import Node, Tensor
from opreg.ops.onnx.common import (
    FLOAT64,
    Size,
    arange,
    axes_of,
    cast,
    computes,
    dtype_of,
    is_proven,
    larger,
    move_axis,
    pad_axis,
    scalar,
    single,
    slice_axis,
)

# The weights of cos(0), -cos(x) and cos(2x).
_COSINE_WINDOWS = {"HannWindow": (0.5, 0.5), "HammingWindow": (25 / 46, 21 / 46), "BlackmanWindow": (0.42, 0.5, 0.08)}
_MEL_BREAK_HERTZ = 700


def _with_length(x: Tensor, axis: int, length: Size) -> Tensor:
    """Cut, or padded with zeros."""
    size = x.shape[axis]
    if not is_proven(size >= length):
        x = pad_axis(x, axis, 0, larger(length - size, 0))
    return x if is_proven(size <= length) else slice_axis(x, axis, None, length)


def _transform(x: Tensor, length: Size, inverse: bool, onesided: bool) -> Tensor:
    """Along the axis before the last."""
    x = _with_length(x, -1, 2)
    if inverse and onesided:
        # The other half mirrors this one, so each term but those that are their own mirror counts twice.
        half = length // 2 + 1
        k = raw.ExpandDims(arange(0, half), 1)
        x = _with_length(x, -2, half) * raw.SelectV2(raw.Equal(k, 0) | raw.Equal(2 * k, length), 1, 2, T=dtype_of(x))
    y = raw.PairedFFT(_with_length(x, -2, length), inverse=inverse)
    if not onesided:
        return y
    return slice_axis(y, -1, None, 1) if inverse else slice_axis(y, -2, None, length // 2 + 1)


@computes("DFT")
def dft(op: Node) -> Tensor:
    x, given_length = op.inputs[:2]
    inverse, onesided = bool(op.attr("inverse")), bool(op.attr("onesided"))
    (axis,) = axes_of(op, x.ndim, "axis") or [x.ndim - 2]
    if axis == x.ndim - 1:
        raise ShapeError(f"the last axis of {x.shape} holds the parts of numbers, so it cannot be the signal's")
    length: Size = 2 * (x.shape[axis] - 1) if inverse and onesided else x.shape[axis]
    if given_length is not None:
        length = single(given_length)
    return move_axis(_transform(move_axis(x, axis, -2), length, inverse, onesided), -2, axis)


@computes("STFT")
def stft(op: Node) -> Tensor:
    signal, frame_step, window, frame_length = op.inputs
    if signal.ndim == 2:  # PyTorch exports a real signal without its last axis.
        signal = raw.ExpandDims(signal, 2)
    length: Size = signal.shape[1] if frame_length is None else single(frame_length)
    if window is not None:
        length = window.shape[0]
    starts = raw.Range(0, signal.shape[1] - length + 1, single(frame_step), Tidx="int64")
    frames = raw.GatherV2(signal, raw.ExpandDims(starts, 1) + arange(0, length), 1)
    if window is not None:
        frames = raw.Mul(frames, raw.ExpandDims(window, 1))
    return _transform(frames, length, False, bool(op.attr("onesided")))


def _as_float64(x: Tensor) -> Tensor:
    return cast(scalar(x), FLOAT64)


@computes(" ".join(_COSINE_WINDOWS))
def cosine_window(op: Node) -> Tensor:
    (size,) = op.inputs
    weights = _COSINE_WINDOWS[op.type.removeprefix("onnx::")]
    constant, *others = (op.attr("alpha"), op.attr("beta")) if "alpha" in op.attrs else weights
    period = _as_float64(size) - (0 if op.attr("periodic") else 1)
    angles = cast(arange(0, single(size)), FLOAT64) * (2 * math.pi) / period
    terms = [(-1) ** k * weight * raw.Cos(k * angles) for k, weight in enumerate(others, 1)]
    return raw.AddV2(raw.AddN(terms), constant)


@computes("MelWeightMatrix")
def mel_weight_matrix(op: Node) -> Tensor:
    """Triangles whose corners are evenly spaced in mels, and rounded down to whole bins."""
    count, dft_length = map(single, op.inputs[:2])
    real_count, real_length, rate, low, high = map(_as_float64, op.inputs)
    low, high = (raw.Log1p(hertz / _MEL_BREAK_HERTZ) for hertz in (low, high))
    mels = low + cast(arange(0, count + 2), FLOAT64) * ((high - low) / (real_count + 2))
    corners = raw.Floor((real_length + 1) * (_MEL_BREAK_HERTZ * raw.Expm1(mels)) / rate)
    left, peak, right = corners[:-2], corners[1:-1], corners[2:]
    bins = raw.ExpandDims(cast(arange(0, dft_length // 2 + 1), FLOAT64), 1)
    slopes = raw.SelectV2(bins < peak, raw.DivNoNan(bins - left, peak - left), raw.DivNoNan(right - bins, right - peak))
    return raw.SelectV2(raw.Equal(bins, peak), 1, raw.Maximum(slopes, 0))
