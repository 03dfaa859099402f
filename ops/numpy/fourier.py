"""Discrete Fourier transforms along one axis."""

from __future__ import annotations

import numpy as np

from opreg import builtin_ops as raw
from opreg.graph import Dense, TensorLike
from opreg.ops.array_tools import choice
from opreg.ops.math import elementwise
from opreg.ops.numpy.indexing import window
from opreg.ops.numpy.joining import concatenate, pad
from opreg.ops.numpy.operands import dtype_from, tensor
from opreg.ops.numpy.shaping import flip, moveaxis
from opreg.ops.numpy.table import implements
from opreg.shapes import DimLike, dim_max


def _rows(a: TensorLike, n: DimLike | None, axis: int) -> Dense:
    """Complex rows along the last axis, cut or padded to the length `n`."""
    x = tensor(a)
    x = moveaxis(tensor(x, dtype_from(np.fft.fft, x)), axis, -1)
    if n is None:
        return x
    padded = pad(x, [(0, 0)] * (x.ndim - 1) + [(0, dim_max(n - x.shape[-1], 0))])
    return raw.Slice(padded, [0] * x.ndim, [-1] * (x.ndim - 1) + [n])


def _transform(x: Dense, norm: str | None, inverse: bool) -> Dense:
    pairs = raw.PairedFFT(raw.Pack([elementwise.real(x), elementwise.imag(x)], axis=-1), inverse=inverse)
    if choice("norm", norm or "backward", ("backward", "ortho", "forward")) != "backward":
        scale = tensor(x.shape[-1], pairs.dtype) ** (0.5 if norm == "ortho" else 1)
        pairs = pairs * scale if inverse else pairs / scale
    return elementwise.complex(pairs[..., 0], pairs[..., 1])


@implements("fft.fft")
def fft(a: TensorLike, n: int | None = None, axis: int = -1, norm: str | None = None, out: None = None) -> Dense:
    return moveaxis(_transform(_rows(a, n, axis), norm, inverse=False), -1, axis)


@implements("fft.ifft")
def ifft(a: TensorLike, n: int | None = None, axis: int = -1, norm: str | None = None, out: None = None) -> Dense:
    return moveaxis(_transform(_rows(a, n, axis), norm, inverse=True), -1, axis)


@implements("fft.rfft")
def rfft(a: TensorLike, n: int | None = None, axis: int = -1, norm: str | None = None, out: None = None) -> Dense:
    spectrum = _transform(_rows(a, n, axis), norm, inverse=False)
    return moveaxis(spectrum[..., : spectrum.shape[-1] // 2 + 1], -1, axis)


@implements("fft.irfft")
def irfft(a: TensorLike, n: int | None = None, axis: int = -1, norm: str | None = None, out: None = None) -> Dense:
    length = 2 * (tensor(a).shape[axis] - 1) if n is None else n
    half = _rows(a, length // 2 + 1, axis)
    mirrored = flip(elementwise.conj(window(half, half.ndim - 1, 1, (length + 1) // 2)), -1)
    signal = elementwise.real(_transform(concatenate([half, mirrored], -1), norm, inverse=True))
    return moveaxis(tensor(signal, dtype_from(np.fft.irfft, tensor(a), n=2)), -1, axis)
