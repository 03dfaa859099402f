"""What the kernels of windows and of recurrent ops share."""

from __future__ import annotations

import numpy as np

from opreg.schema.arrays import Array
from opreg.schema.dtypes import DType


def working_dtype(x: Array) -> DType:
    """Floats of fewer than 32 bits are summed in float32."""
    return np.dtype(np.float64 if x.dtype.itemsize == 8 else np.float32)
