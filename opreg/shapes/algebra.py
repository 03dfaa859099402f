"""Functions from dims to dims."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from opreg.shapes import calls, forms
from opreg.shapes.atoms import Atom
from opreg.shapes.calls import as_call, evaluate
from opreg.shapes.dim import Dim, DimLike, as_dim

__all__ = ["as_call", "broadcast_size", "cofactor", "dim_max", "dim_min", "evaluate", "substitute"]


def dim_min(*dims: DimLike) -> DimLike:
    """`min` for dims. Python's own would have to decide which is smaller."""
    return as_dim(calls.minimum(*dims))


def dim_max(*dims: DimLike) -> DimLike:
    """`max` for dims."""
    return as_dim(calls.maximum(*dims))


def broadcast_size(*dims: DimLike) -> DimLike:
    """What sizes that do broadcast give: 0 if any is 0, and otherwise the largest."""
    return as_dim(calls.broadcast(*dims))


def substitute(dim: DimLike, values: Mapping[Any, DimLike]) -> DimLike:
    """`dim` with symbols replaced. The keys of `values` are names, or members of `dim.symbols`."""
    return as_dim(calls.substitute(dim, values))


def cofactor(dim: Dim, atom: Atom) -> tuple[DimLike, DimLike] | None:
    """`(k, rest)` with `dim = k*atom + rest`, if no term has the atom twice."""
    parts = forms.cofactor(dim, atom)
    return parts and (as_dim(parts[0]), as_dim(parts[1]))
