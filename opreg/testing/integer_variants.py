"""Cases with other integers: indices at and past the ends of their range, and partitions with empty rows."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from opreg.schema.arrays import Array
from opreg.testing.cases import Case


def integer_positions(case: Case) -> list[int]:
    return [position for position, x in enumerate(case.arrays) if x.dtype.kind in "iu" and x.size]


def _sizes_beside(case: Case, position: int) -> set[int]:
    """What an input may index or partition: the other inputs' axes, the rows of other splits, and given counts."""
    sizes: set[int] = set()
    for x in case.arrays[:position] + case.arrays[position + 1 :]:
        sizes.update(x.shape)
        if x.dtype.kind in "iu":
            sizes.update([int(x)] if x.ndim == 0 else [len(x) - 1] if _is_splits(x) else [])
    return {size for size in sizes if size > 0}


def boundary_cases(case: Case, position: int) -> Iterator[tuple[int, Case]]:
    """One element replaced, and by what. None lies far out of range, so a kernel that trusts it stays in bounds."""
    x, sizes = case.arrays[position], _sizes_beside(case, position)
    values = {-1, 0, int(x.max()) + 1, *sizes, *(size - 1 for size in sizes), *(-size - 1 for size in sizes)}
    limits = np.iinfo(x.dtype)
    for value in sorted(values, key=abs):
        for where in sorted({0, x.size // 2, x.size - 1}):
            if limits.min <= value <= limits.max and x.flat[where] != value:
                changed = x.copy()
                changed.flat[where] = value
                yield value, case.with_array(position, changed)


def _is_splits(x: Array) -> bool:
    return x.ndim == 1 and len(x) > 1 and x[0] == 0 and bool((x[1:] >= x[:-1]).all())


def _emptied(lengths: Array) -> Iterator[Array]:
    """Lengths with the same sum, and empty rows first, last and between: in as many rows, and then in more."""
    count = len(lengths)
    for row in sorted({0, count // 2, count - 1}) if count > 1 else ():
        merged = lengths.copy()
        merged[row], merged[(row + 1) % count] = 0, lengths[row] + lengths[(row + 1) % count]
        yield merged
        yield np.where(np.arange(count) == row, lengths.sum(), 0)
    for rows in ([0], [count], [count // 2] * 2, list(range(count + 1))):
        yield np.insert(lengths, rows, 0)


def row_lengths(case: Case, position: int) -> Array | None:
    """The rows that an input makes of another, if it looks like row splits or row lengths."""
    x = case.arrays[position]
    if x.ndim != 1 or x.min() < 0:
        return None
    sizes = _sizes_beside(case, position)
    if _is_splits(x) and x[-1] in sizes:
        return np.diff(x)
    return x if x.sum() in sizes else None


def repartitioned(case: Case, position: int) -> Iterator[Case]:
    """Valid partitions of the same values, if the input looks like row splits, row lengths or sorted row ids."""
    x, lengths = case.arrays[position], row_lengths(case, position)
    others: list[Array] = []
    if lengths is not None:
        others += [new if len(lengths) == len(x) else np.append(0, np.cumsum(new)) for new in _emptied(lengths)]
    is_sorted = x.ndim == 1 and len(x) > 1 and x[0] >= 0 and (x[1:] >= x[:-1]).all()
    if lengths is None and is_sorted and len(x) in _sizes_beside(case, position) and 0 < x[-1] <= 2 * len(x):
        counts = np.bincount(x.astype(np.int64))
        others += [np.repeat(np.arange(len(new)), new) for new in _emptied(counts) if len(new) == len(counts)]
    return (case.with_array(position, other.astype(x.dtype)) for other in others)
