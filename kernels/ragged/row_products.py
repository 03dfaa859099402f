"""Running totals along rows, and products of matrices. Those of one size are done together, in one NumPy call."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from opreg.errors import InvalidArgumentError
from opreg.kernels.common import reference
from opreg.kernels.math.reduction import discounted_rows, running_total
from opreg.kernels.ragged.row_partitions import check_splits, check_total
from opreg.schema.arrays import Array


def _by_size(*sizes: Array) -> Iterator[tuple[list[int], Array]]:
    """Each distinct tuple of sizes, and where it occurs."""
    order = np.lexsort(sizes)
    table = np.stack(sizes, 1)[order]
    firsts = np.flatnonzero(np.diff(table, axis=0, prepend=-1).any(1))
    return zip(table[firsts].tolist(), np.split(order, firsts[1:]), strict=False)


def _scan_rows(scan: Callable[..., Array], arrays: list[Array], row_splits: Array, reverse: bool) -> Array:
    """`scan` runs forward along the last axis. One scan of all rows would lose small ones, and spread NaN."""
    check_splits(row_splits, len(arrays[0]))
    result = np.empty_like(arrays[0])
    for (length,), rows in _by_size(np.diff(row_splits)):
        positions = row_splits[rows, None] + np.arange(length)[:: -1 if reverse else 1]
        result[positions] = scan(*(x[positions].swapaxes(1, -1) for x in arrays)).swapaxes(1, -1)
    return result


def _running_total(ufunc: np.ufunc, values: Array, row_splits: Array, *, exclusive: bool, reverse: bool) -> Array:
    scan = partial(running_total, ufunc, axis=-1, exclusive=exclusive, reverse=False)
    return _scan_rows(scan, [values], row_splits, reverse)


reference("RaggedCumsum")(partial(_running_total, np.add))
reference("RaggedCumprod")(partial(_running_total, np.multiply))


@reference("RaggedDiscountedCumsum")
def ragged_discounted_cumsum(values: Array, factors: Array, row_splits: Array, *, reverse: bool) -> Array:
    return _scan_rows(discounted_rows, [values, factors], row_splits, reverse)


def _starts(heights: Array, widths: Array, name: str, x: Array | None = None) -> Array:
    """Where each matrix starts, and the last one ends."""
    total = float(heights.astype(np.float64) @ widths)
    if x is not None and total != len(x):
        raise InvalidArgumentError(f"the matrices of {name} have {total:.0f} elements, but {name} has {len(x)}")
    check_total(int(total), heights.dtype)
    return np.concatenate([[0], np.cumsum(heights * widths)])


def _matrices(x: Array, starts: Array, height: int, width: int, is_transposed: bool) -> Array:
    stored = x[starts[:, None] + np.arange(height * width)]
    return stored.reshape(-1, width, height).mT if is_transposed else stored.reshape(-1, height, width)


@reference("RaggedMatMul")
def ragged_matmul(
    a: Array, b: Array, rows: Array, depths: Array, columns: Array, *, transpose_a: bool, transpose_b: bool
) -> Array:
    for name, sizes in (("rows", rows), ("depths", depths), ("columns", columns)):
        for i in np.flatnonzero(sizes < 0)[:1]:
            raise InvalidArgumentError(f"{name}[{i}] = {sizes[i]} is negative")
    a_starts, b_starts = _starts(rows, depths, "a", a), _starts(depths, columns, "b", b)
    starts = _starts(rows, columns, "the product")
    result = np.zeros(starts[-1], a.dtype)
    for (m, k, n), pairs in _by_size(rows, depths, columns):
        if m and k and n:
            left = _matrices(a, a_starts[pairs], m, k, transpose_a)
            right = _matrices(b, b_starts[pairs], k, n, transpose_b)
            result[starts[pairs, None] + np.arange(m * n)] = (left @ right).reshape(len(pairs), m * n)
    return result
