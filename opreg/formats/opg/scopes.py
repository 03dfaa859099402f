"""What the names in `.opg` text stand for: tensors, composites, bodies and sizes."""

from __future__ import annotations

import ast

from opreg.errors import FormatError, OpError, did_you_mean
from opreg.formats.opg.syntax import (
    excerpt,
    name_in,
)
from opreg.formats.opg.values import read_literal
from opreg.graph.composite import Composite, map_leaves
from opreg.graph.graph import Graph
from opreg.graph.interface import Value
from opreg.graph.node import Tensor
from opreg.shapes.atoms import make_symbol
from opreg.shapes.dim import Dim, DimLike, of_atom

_PARTS = ("values", "flat_values", "row_splits", "indices", "dense_shape")


def composite_classes(base: type[Composite] = Composite) -> dict[str, type[Composite]]:
    found: dict[str, type[Composite]] = {}
    for kind in base.__subclasses__():
        found = composite_classes(kind) | {kind.__name__: kind} | found
    return found


class Scope:
    """The names of one graph or body."""

    def __init__(self, name: str = "", outer: Scope | None = None) -> None:
        self.name, self.outer = name, outer
        self.graph: Graph = Graph(outer.graph if outer else None)
        self.values: dict[str, Value] = {}
        self.bodies: dict[str, Graph] = {}
        self.unnamed_sizes: dict[str, Dim] = {}

    def find(self, name: str) -> Value | None:
        """A tensor or composite of this graph or, captured, of an outer one; None if there is none."""
        if name in self.values or self.outer is None:
            return self.values.get(name)
        found = self.outer.find(name)
        return None if found is None else map_leaves(self.graph.adopt, found)

    def size(self, name: str) -> DimLike:
        known = self.unnamed_sizes.get(name, self.graph.symbols.named.get(name))
        return new_size(name) if known is None else known

    def define(self, name: str, value: Value) -> None:
        if name in self.values and name != "_":
            raise FormatError(f"{name!r:.100} is defined twice")
        self.values[name] = value

    def bind(self, target: ast.expr, value: Value, is_new: bool = True) -> None:
        """A variable also becomes the value's name in the graph, unless it starts with an underscore."""
        name = target_name(target)
        self.define(name, value)
        if isinstance(target, ast.Name) and name.startswith("_"):
            return
        if isinstance(value, Composite):
            self.graph.composites[name] = value
        elif value.name != name or not is_new:
            self.graph.name_tensor(value, name)

    def reference(self, tree: ast.expr) -> Value | None:
        """A tensor or a composite, by name or made on the spot; None for what is neither."""
        if (name := name_in(tree)) is not None:
            if (found := self.find(name)) is None and name not in ("nan", "inf"):
                hint = did_you_mean(name[:200], list(self.values)[-1000:])
                raise FormatError(f"{name!r:.100} is not defined above this line{hint}")
            return found
        match tree:
            case ast.Attribute(value=owner, attr=part):
                whole = self.reference(owner)
                if not isinstance(whole, Composite) or part not in _PARTS or not hasattr(whole, part):
                    raise FormatError(f"{excerpt(tree)} is not a part of a ragged tensor, such as its flat_values")
                value: Value = getattr(whole, part)
                return value
            case ast.Call(func=ast.Name(id=name)) if kind := composite_classes().get(name):
                return self._composite(kind, tree)
        return None

    def tensor(self, tree: ast.expr) -> Tensor:
        if not isinstance(tensor := self.reference(tree), Tensor):
            raise FormatError(f"{excerpt(tree)} is not a dense tensor")
        return tensor

    def _composite(self, kind: type[Composite], call: ast.Call) -> Composite:
        parts = [self.tensor(arg) for arg in call.args]
        keywords = {keyword.arg: read_literal(keyword.value) for keyword in call.keywords}
        static = keywords.pop("static", None)
        try:  # `_rebuild` checks nothing, so see whether the result holds together.
            value = kind._rebuild(static, parts)
            found, found_static = value._flatten()
            hash(static), getattr(value, "shape", None)
            is_whole = not keywords and found_static == static and list(map(id, found)) == list(map(id, parts))
        except (OpError, ValueError, TypeError, LookupError, AttributeError, StopIteration, AssertionError):
            is_whole = False
        if not is_whole:
            raise FormatError(f"these parts do not make a {kind.__name__}")
        return value


def new_size(name: str) -> Dim:
    return of_atom(make_symbol(name))


def target_name(target: ast.expr) -> str:
    if (name := name_in(target)) is None:
        raise FormatError(f"cannot assign to {excerpt(target)}")
    return name
