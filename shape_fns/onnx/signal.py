"""Fourier transforms and their windows."""

from __future__ import annotations

from opreg.shape_fns.onnx.common import as_size, dtype_attr, optional, rule, single, typed, vague
from opreg.shape_fns.rules.array import with_dim
from opreg.shapes import DimLike, InferenceContext, Shape, TensorSpec, any_of, equal


def _size(c: InferenceContext, name: str) -> DimLike:
    return as_size(c, single(c, name), name)


def _expect_real_or_complex(c: InferenceContext, shape: Shape) -> None:
    c.require(any_of(equal(shape[-1], 1), equal(shape[-1], 2)), f"the last size of {shape} must be 1, or 2 if complex")


@rule("DFT")
def dft_shape(c: InferenceContext) -> Shape:
    x = c.with_rank_at_least(c.input(0), 2)
    if x.dims is None:
        return x
    if len(x) == 2 and c.version < 20 and c.attr("axis") == 1:
        c.warn(f"the spec wants a last axis of size 1 or 2 after the signal's, but the input has the shape {x}")
        return Shape(None)
    _expect_real_or_complex(c, x)
    axis = c.attr("axis", -2) if optional(c, "axis") is None else single(c, "axis")
    is_real = c.attr("onesided") and c.attr("inverse")
    if not isinstance(axis, int):
        return vague(c, len(x) - 1) + [1 if is_real else 2]
    axis = c.axis(axis, len(x))
    length = 2 * (x[axis] - 1) if is_real else x[axis]
    if optional(c, "dft_length") is not None:
        length = _size(c, "dft_length")
    length = length // 2 + 1 if c.attr("onesided") and not is_real else length
    return with_dim(x, axis, length)[:-1] + [1 if is_real else 2]


@rule("STFT")
def stft_shape(c: InferenceContext) -> Shape:
    signal, window = c.input("signal"), optional(c, "window")
    if signal.rank == 2:
        c.warn(f"the spec wants the signal as [batch,length,1], not {signal}, though ONNX Runtime takes both")
        signal += [1]
    signal = c.with_rank(signal, 3)
    _expect_real_or_complex(c, signal)
    lengths = [] if window is None else [c.with_rank(window, 1)[0]]
    lengths += [] if optional(c, "frame_length") is None else [_size(c, "frame_length")]
    length = c.merge(lengths[0], lengths[-1], "the window and frame_length") if lengths else signal[1]
    step = _size(c, "frame_step")
    c.require(step > 0, "frame_step must be positive")
    c.require(length <= signal[1], f"the signal {signal} must be as long as a frame of {length}")
    return Shape([signal[0], (signal[1] - length) // step + 1, length // 2 + 1 if c.attr("onesided") else length, 2])


@rule("BlackmanWindow HammingWindow HannWindow")
def window_shape(c: InferenceContext) -> TensorSpec:
    return typed([_size(c, "size")], dtype_attr(c, "output_datatype"))


@rule("MelWeightMatrix")
def mel_weight_matrix_shape(c: InferenceContext) -> TensorSpec:
    return typed([_size(c, "dft_length") // 2 + 1, _size(c, "num_mel_bins")], dtype_attr(c, "output_datatype"))
