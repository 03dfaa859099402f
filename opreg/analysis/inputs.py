"""A graph inferred afresh, with the shapes and assumptions that a user gives to `check`."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from opreg.errors import InvalidArgumentError, NotFoundError, did_you_mean
from opreg.graph.graph import Graph
from opreg.graph.node import Tensor
from opreg.graph.variations import given_shapes, redeclare, redeclared_copy
from opreg.graph.weights import stored_form
from opreg.shapes.conditions import Truth
from opreg.shapes.dim import Dim, DimLike, symbols_of, unknown, wildcard
from opreg.shapes.parsing import parse_condition
from opreg.shapes.requirements import Solver
from opreg.shapes.shape import Shape, ShapeLike
from opreg.shapes.spec import TensorSpec


def as_texts(texts: Iterable[str]) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts)


def assumed_conditions(assume: Sequence[str], named: Mapping[str, DimLike]) -> list[Truth]:
    def lookup(name: str) -> DimLike:
        if name not in named:
            hint = did_you_mean(name, named) or f"; it has {', '.join(named) or 'none'}"
            raise NotFoundError(f"the graph has no size named {name!r}{hint}")
        return named[name]

    return [parse_condition(text, lookup) for text in assume]


def is_formula(dim: DimLike) -> bool:
    return isinstance(dim, Dim) and dim.as_symbol is None


def flag_spec(flag: Tensor, value: bool) -> TensorSpec:
    """An input of one element, as a constant."""
    dims = flag.shape.dims or ()
    if flag.dtype is None or flag.dtype.kind not in "biu" or any(isinstance(dim, int) and dim != 1 for dim in dims):
        raise InvalidArgumentError(
            f"only a lone bool or integer can be true or false, but {flag.name!r} is {flag.spec}"
        )
    return TensorSpec.of_array(np.full((1,) * len(dims), value, flag.dtype))


def shapes_and_flags(
    graph: Graph, inputs: Mapping[str, ShapeLike | bool]
) -> tuple[dict[Tensor, Shape], dict[Tensor, bool]]:
    shapes = given_shapes(graph, {name: shape for name, shape in inputs.items() if not isinstance(shape, bool)})
    values = {name: value for name, value in inputs.items() if isinstance(value, bool)}
    return shapes, dict(zip(given_shapes(graph, dict.fromkeys(values)), values.values(), strict=True))


def narrowed(
    graph: Graph,
    given: Mapping[Tensor, Shape],
    assume: Sequence[str],
    unfed: Collection[Tensor] = (),
    doubted: Collection[Tensor] = (),
    flags: Mapping[Tensor, bool] | None = None,
) -> tuple[Graph, dict[Tensor, str]]:
    """The copy, and why some given shapes cannot be.

    The initializers in `unfed` have their stored values, and the inputs in `doubted` lose the formulas in their shapes.
    Those in `flags` are constants.
    """
    found = redeclare(graph, given)
    symbols, shapes = found.symbols, dict(found.shapes)
    for tensor in doubted:
        dims = [wildcard() if is_formula(old) else new for old, new in zip(tensor.shape, shapes[tensor], strict=True)]
        shapes[tensor] = symbols.declare_input(Shape(dims), tensor.name)

    # Sizes that arise inside the graph cannot narrow its inputs, so they stand in as unnamed here.
    solver, inner = Solver(), {name: unknown() for name in graph.symbols.named}
    for truth in assumed_conditions(assume, inner | symbols.named):
        solver.add(truth)

    def resolve(dim: DimLike) -> DimLike:
        solved = solver.resolve(dim)
        return solved if all(symbol.name or symbol.label for symbol in symbols_of(solved)) else dim

    symbols.named = {name: resolve(dim) for name, dim in symbols.named.items()}
    specs = {tensor: TensorSpec.of(shape.map(resolve), tensor.dtype) for tensor, shape in shapes.items()}
    specs |= {tensor: stored_form(tensor).spec for tensor in unfed}
    specs |= {tensor: flag_spec(tensor, value) for tensor, value in (flags or {}).items()}
    return redeclared_copy(graph, specs, symbols, given), found.conflicts
