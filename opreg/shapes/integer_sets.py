"""Sets of integers, as sorted, disjoint, non-adjacent `(low, high)` runs. An end may be infinite."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeAlias

from opreg.shapes.atoms import INF

Runs: TypeAlias = tuple[tuple[float, float], ...]


def union(runs: Iterable[tuple[float, float]]) -> Runs:
    merged: list[tuple[float, float]] = []
    for low, high in sorted(run for run in runs if run[0] <= run[1]):
        if merged and low <= merged[-1][1] + 1:
            merged[-1] = (merged[-1][0], max(merged[-1][1], high))
        else:
            merged.append((low, high))
    return tuple(merged)


def intersection(a: Runs, b: Runs) -> Runs:
    return union((max(low, other_low), min(high, other_high)) for low, high in a for other_low, other_high in b)


def complement(runs: Runs) -> Runs:
    lows, highs = [-INF, *(high + 1 for _, high in runs)], [*(low - 1 for low, _ in runs), INF]
    return tuple((low, high) for low, high in zip(lows, highs, strict=True) if low != INF and high != -INF)


def preimage(runs: Runs, scale: int, offset: int) -> Runs:
    """The `x` for which `scale*x + offset` is in `runs`."""
    if scale < 0:
        return preimage(tuple((-high, -low) for low, high in runs), -scale, -offset)
    return union(
        (low if low == -INF else -((offset - low) // scale), high if high == INF else (high - offset) // scale)
        for low, high in runs
    )


def contains(runs: Runs, value: int) -> bool:
    return any(low <= value <= high for low, high in runs)
