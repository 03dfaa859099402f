"""Sequences, optionals and maps travel through a graph as scalars of the dtype `variant`."""

from __future__ import annotations

from typing import Any

import numpy as np

from opreg.schema.arrays import Array
from opreg.schema.dtypes import VARIANT


def wrap(content: object) -> Array:
    """A feed for a sequence (a list of arrays), a map (a dict) or an optional (its content, or None)."""
    array = np.empty((), VARIANT)
    array["variant"][()] = (content,)  # In a tuple, which NumPy leaves whole.
    return array


def unwrap(value: Any) -> Any:
    """What a `variant` holds. Any other array is returned as it is."""
    return value["variant"][()][0] if value.dtype == VARIANT else value
