"""The discrete Fourier transform."""

from __future__ import annotations

import numpy as np

from opreg.kernels.common import reference
from opreg.schema.arrays import Array


@reference("PairedFFT", fresh=True)
def paired_fft(input: Array, *, inverse: bool) -> Array:
    if not input.size:
        return input.copy()
    numbers = np.ascontiguousarray(input).view(np.result_type(input.dtype, np.complex64))[..., 0]
    result = np.fft.ifft(numbers) if inverse else np.fft.fft(numbers)
    return np.stack([result.real, result.imag], -1).astype(input.dtype, copy=False)
