"""Where each size of a Reshape's operand lands in its target.

Elements keep their order, so a size is found by its place in the running product of the axes, and never by its
value: in `[1,8,96] -> [1,8,3,4,8]` the first 8 is the length. Only a size of 1 can land in several places.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from opreg.analysis.fixing.holes import Holes
from opreg.shapes import Dim, DimLike
from opreg.shapes.dim import of_atom, symbols_of
from opreg.shapes.forms import Terms

_MOST_ORDERS = 12


class Factor(NamedTuple):
    """A symbolic factor of the operand's `axis`. `start` is the product of all that precedes it, in the original."""

    dim: Dim
    size: int
    start: int
    axis: int


class Slot(NamedTuple):
    """An axis of the result. `written` is the target's entry, with a 0 that copies replaced by what it copies."""

    written: DimLike
    size: int
    start: int

    @property
    def is_inferred(self) -> bool:
        return isinstance(self.written, int) and self.written == -1

    def holds(self, factor: Factor) -> bool:
        return factor.start % self.start == 0 and self.start * self.size % (factor.start * factor.size) == 0

    def overlaps(self, factor: Factor) -> bool:
        return self.start < factor.start * factor.size and factor.start < self.start * self.size


class Reshapes:
    """Remembers the order in which axes were merged, since `batch*heads` does not say which is the outer one."""

    def __init__(self, holes: Holes) -> None:
        self._holes = holes
        self._orders: dict[Terms, list[DimLike]] = {}

    def layouts(self, dims: Sequence[DimLike], slots: Sequence[Slot]) -> list[list[list[Factor]]]:
        """The ways to deal the operand's factors to the slots, likeliest first."""
        found: dict[str, list[list[Factor]]] = {}
        for factors in self._factorings(dims):
            factors = [f for f in factors if self._holes.is_baked(f.dim) or _places(f, slots)]
            factors = [f for f in factors if not _is_split_by_target(f, slots)]
            choices = itertools.product(*(_places(factor, slots) for factor in factors))
            for places in sorted(itertools.islice(choices, 256), key=lambda places: _crowding(places, factors)):
                pairs = list(zip(factors, places, strict=True))
                layout = [[factor for factor, place in pairs if place == index] for index in range(len(slots))]
                found.setdefault(str([[factor.dim for factor in part] for part in layout]), layout)
        return list(found.values())

    def unplaced(self, dims: Sequence[DimLike], slots: Sequence[Slot]) -> list[Dim]:
        """The factors that the target cuts in two, without saying which part grows."""
        factors = next(self._factorings(dims))
        return [
            factor.dim
            for factor in factors
            if self._holes.is_baked(factor.dim)
            and not _places(factor, slots)
            and not _is_split_by_target(factor, slots)
        ]

    def merge(self, slot: Slot, factors: Sequence[Factor]) -> DimLike:
        """The size of a slot that holds these factors."""
        pieces: list[DimLike] = []
        done = 1
        for factor in factors:
            gap = factor.start // (slot.start * done) if slot.holds(factor) else 1
            pieces += [gap, factor.dim]
            done *= gap * factor.size
        return self.remember([*pieces, slot.size // done])

    def remember(self, dims: Sequence[DimLike]) -> DimLike:
        """The product of `dims`, outermost first."""
        pieces = [piece for dim in dims for piece in self._pieces(dim) if isinstance(piece, Dim) or piece != 1]
        product: DimLike = math.prod(pieces)
        if isinstance(product, Dim):
            self._orders[product.terms] = pieces
        return product

    def _pieces(self, dim: DimLike) -> list[DimLike]:
        if isinstance(dim, int) or (dim.terms not in self._orders and len(dim.terms) > 1):
            return [dim]
        if dim.terms in self._orders:
            return self._orders[dim.terms]
        ((atoms, coefficient),) = dim.terms
        ordered = sorted(atoms, key=lambda atom: self._holes.goal.batch not in atom.symbols)
        return [*map(of_atom, ordered), *([coefficient] if coefficient != 1 else [])]

    def _factorings(self, dims: Sequence[DimLike]) -> Iterator[list[Factor]]:
        orders = [list(itertools.islice(itertools.permutations(self._pieces(dim)), _MOST_ORDERS)) for dim in dims]
        for axes in itertools.islice(itertools.product(*orders), _MOST_ORDERS):
            factors, start = [], 1
            for axis, pieces in enumerate(axes):
                for piece in pieces:
                    size = self._holes.size_of(piece) or 1
                    if isinstance(piece, Dim):
                        factors.append(Factor(piece, size, start, axis))
                    start *= size
            yield factors


def make_slots(written: Sequence[DimLike], sizes: Sequence[int]) -> list[Slot]:
    return [
        Slot(dim, size, math.prod(sizes[:axis])) for axis, (dim, size) in enumerate(zip(written, sizes, strict=True))
    ]


def _is_split_by_target(factor: Factor, slots: Sequence[Slot]) -> bool:
    """Whether the factor spans slots of which one grows by itself, as in `[seq] -> [-1,4]`."""
    spanned = [slot for slot in slots if slot.overlaps(factor)]
    return len(spanned) > 1 and any(slot.is_inferred or isinstance(slot.written, Dim) for slot in spanned)


def _places(factor: Factor, slots: Sequence[Slot]) -> list[int]:
    def unlikeliness(index: int) -> tuple[bool | int, ...]:
        slot = slots[index]
        if factor.dim.symbols <= symbols_of(slot.written):
            return (0,)
        if slot.size == factor.size:
            return 1, not slot.is_inferred, index != factor.axis, index
        # It joins the axis after it, as in batch*heads, but rarely the last one, which holds the features.
        return 2, not slot.is_inferred, index == len(slots) - 1, -index

    return sorted((index for index, slot in enumerate(slots) if slot.holds(factor)), key=unlikeliness)


def _crowding(places: Sequence[int], factors: Sequence[Factor]) -> tuple[bool, int]:
    """Sizes of 1 keep their order, and take a slot each if they can."""
    units = [place for place, factor in zip(places, factors, strict=True) if factor.size == 1]
    return list(places) != sorted(places), len(units) - len(set(units))
