"""Compares two results, allowing for rounding."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from opreg.schema.arrays import Array
from opreg.shapes.spec import TensorSpec

TOLERANCES = {2: 1e-2, 4: 1e-4, 8: 1e-9}  # By the bytes of one real number.


def element(name: str, shape: Sequence[int], position: int) -> str:
    """`y[1,0]`, for a position in the flattened array."""
    return f"{name}[{','.join(map(str, np.unravel_index(position, shape)))}]" if len(shape) else name


def is_identical(a: Array, b: Array) -> bool:
    if a.shape != b.shape or a.dtype != b.dtype:
        return False
    return bool(a.tolist() == b.tolist()) if a.dtype.hasobject else a.tobytes() == b.tobytes()


def magnitude(arrays: Sequence[Array]) -> float:
    """The largest float among `arrays`, apart from infinities and the extremes that stand in for them."""
    sizes = [np.abs(x) for x in arrays if x.dtype.kind in "fc"]
    return max((float(x.max(initial=0, where=x < np.finfo(x.dtype).max)) for x in sizes), default=0.0)


def difference(
    name: str, found: Array, expected: Array, operands: Sequence[Array] | None = (), share: float = 1
) -> str | None:
    """Where `found` is not `expected`. Sums of `operands` may round differently; None allows no rounding.

    A `share` below 1 allows less of it.
    """
    if is_identical(found, expected):
        return None
    if found.shape != expected.shape or found.dtype != expected.dtype:
        return f"{name} is {TensorSpec(found.shape, found.dtype)}, not {TensorSpec(expected.shape, expected.dtype)}"
    if found.dtype.kind not in "fc":
        is_close = np.asarray(found == expected)
    elif operands is None:
        is_close = np.isclose(found, expected, 0, 0, equal_nan=True)
    else:
        limits = min((np.finfo(x.dtype) for x in (found, *operands) if x.dtype.kind in "fc"), key=lambda x: x.bits)
        epsilon, tolerance = float(limits.eps), TOLERANCES.get(limits.bits // 8, 1e-9)
        terms = max((x.size for x in operands), default=0)  # The most that one sum can have.
        slack = max(16 * epsilon, min(terms * epsilon, tolerance)) * magnitude([expected, *operands])
        is_close = np.isclose(found, expected, share * tolerance, share * slack, equal_nan=True)
    if is_close.all():
        return None
    position = int(np.argmin(is_close))
    return f"{element(name, found.shape, position)} is {found.flat[position]!s}, not {expected.flat[position]!s}"
