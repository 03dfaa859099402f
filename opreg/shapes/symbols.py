"""The symbols of one graph, by name."""

from __future__ import annotations

from collections.abc import Hashable

from opreg.errors import AlreadyExistsError
from opreg.shapes.algebra import substitute
from opreg.shapes.atoms import DATA, INF, INPUT, RAGGED, make_symbol
from opreg.shapes.dim import Dim, DimLike, of_atom
from opreg.shapes.forcing import Specialisation
from opreg.shapes.ranges import bounds
from opreg.shapes.shape import Shape, is_wildcard


class SymbolTable:
    """Gives each name one meaning.

    With `may_assume` off it serves a plan or a run, whose shape functions must assume nothing. A plan's
    `specialisation` has the sizes that it is made for, by which they may decide a condition instead.
    """

    def __init__(self, may_assume: bool = True, specialisation: Specialisation | None = None) -> None:
        self.may_assume, self.specialisation = may_assume, specialisation
        self.shapes_read: set[tuple[DimLike, ...]] = set()  # Those that an op has turned into values.
        self.named: dict[str, DimLike] = {}
        self._invented: set[str] = set()
        self._counts: dict[str, int] = {}
        self.measured: dict[Hashable, DimLike] = {}  # Sizes that depend on data, by what they measure.

    def fresh(self, name: str | None, low: float = 0, high: DimLike | None = None) -> DimLike:
        """A new symbol for a number that depends on data."""
        most = INF if high is None else max(bounds(high)[1], low)
        if most == low:
            return int(low)
        limit = high if isinstance(high, Dim) else None
        if name is None:
            return of_atom(make_symbol(None, DATA, low, most, limit))
        unique = name
        while unique in self.named:
            self._counts[name] = self._counts.get(name, 0) + 1
            unique = f"{name}_{self._counts[name]}"
        self.define(unique, of_atom(make_symbol(unique, DATA, low, most, limit)))
        return self.named[unique]

    def define(self, name: str, dim: DimLike) -> None:
        """Names a size that arises inside the graph."""
        self.named[name] = dim
        self._invented.add(name)

    def inner(self) -> SymbolTable:
        """A table for a body, whose new names neither clash with these nor join them."""
        table = SymbolTable(self.may_assume, self.specialisation)
        table.shapes_read = self.shapes_read
        table.named, table._counts = dict(self.named), dict(self._counts)
        return table

    def declare_wildcards(self, shape: Shape) -> Shape:
        return shape.map(lambda dim: self.fresh(None) if is_wildcard(dim) else dim)

    def declare_input(self, shape: Shape, owner: str) -> Shape:
        """The shape of an input. Each `?` becomes a symbol of its own, and a known name keeps its meaning."""
        if shape.dims is None:
            return shape
        dims: list[DimLike] = []
        for axis, dim in enumerate(shape.dims):
            if isinstance(dim, Dim) and not dim.is_named and (is_wildcard(dim) or not _has_only_inputs(dim)):
                dim = of_atom(make_symbol(None, INPUT, label=f"{owner}.shape[{axis}]"))
            elif isinstance(dim, Dim):
                for symbol in dim.symbols:
                    if symbol.name in self._invented and symbol.role == INPUT:
                        raise AlreadyExistsError(f"{symbol.name!r} already names a size computed in this graph")
                    if symbol.name and symbol.role != RAGGED:
                        self.named.setdefault(symbol.name, of_atom(symbol))
                dim = substitute(dim, self.named)
            dims.append(dim)
        return Shape.of(tuple(dims))


def _has_only_inputs(dim: Dim) -> bool:
    return all(symbol.role == INPUT for symbol in dim.symbols)
