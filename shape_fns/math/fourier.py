"""The discrete Fourier transform."""

from __future__ import annotations

from opreg.registry import shape_fn
from opreg.shapes import InferenceContext, Shape


@shape_fn("PairedFFT")
def paired_fft_shape(c: InferenceContext) -> Shape:
    shape = c.with_rank_at_least(c.input("input"), 2)
    return shape[:-1] + [c.merge(shape[-1], 2, "the last size and the parts of a complex number")]
