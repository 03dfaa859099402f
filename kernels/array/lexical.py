"""The order of the rows of a matrix."""

from __future__ import annotations

import numpy as np

from opreg.kernels.common import reference
from opreg.schema.arrays import Array


@reference("LexicalArgSort")
def lexical_arg_sort(rows: Array) -> Array:
    order: Array = np.lexsort(rows.T[::-1]) if rows.size else np.arange(len(rows))  # Its last key decides first.
    return order.astype(np.int64, copy=False)
