"""The specs of a graph's inputs, narrowed by the shapes and assumptions that a user gives to `check`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from opreg.errors import InvalidArgumentError, NotFoundError, did_you_mean
from opreg.graph import core_ops
from opreg.graph.graph import Graph
from opreg.graph.node import Tensor
from opreg.shapes.algebra import substitute
from opreg.shapes.conditions import Truth, equal
from opreg.shapes.dim import Dim, DimLike, of_atom, symbols_of, unknown
from opreg.shapes.parsing import parse_condition
from opreg.shapes.requirements import Solver
from opreg.shapes.shape import Shape, ShapeLike, is_wildcard
from opreg.shapes.spec import TensorSpec
from opreg.shapes.symbols import SymbolTable

Problem = tuple[str, str]


def assumed_conditions(assume: Sequence[str], named: Mapping[str, DimLike]) -> list[Truth]:
    def lookup(name: str) -> DimLike:
        if name not in named:
            hint = did_you_mean(name, named) or f"; it has {', '.join(named) or 'none'}"
            raise NotFoundError(f"the graph has no size named {name!r}{hint}")
        return named[name]

    return [parse_condition(text, lookup) for text in assume]


def narrowed_inputs(
    graph: Graph, inputs: Mapping[str, ShapeLike], assume: Sequence[str]
) -> tuple[dict[Tensor, TensorSpec], SymbolTable, list[Problem]]:
    """A size given for a named dim applies to every input that has the name."""
    given = {_input(graph, name): Shape(shape) for name, shape in inputs.items()}
    problems: list[Problem] = []
    renamed: dict[str, DimLike] = {}
    for tensor, shape in list(given.items()):
        if not _bind(tensor.shape, shape, renamed):
            facts = "".join(f", with {s.name} = {renamed[s.name]}" for s in tensor.shape.symbols if s.name in renamed)
            problems.append((tensor.op.name, f"the input is declared {tensor.shape}{facts}, so it cannot be {shape}"))
            del given[tensor]  # Or the nodes that read it would echo the error.
    symbols, shapes = SymbolTable(), {}
    for tensor in graph.inputs:
        shape = tensor.shape.map(lambda dim: substitute(dim, renamed))
        new = given.get(tensor, Shape(None))
        if new.dims is not None:
            is_aligned = shape.rank == new.rank
            shape = Shape([shape[axis] if is_wildcard(d) and is_aligned else d for axis, d in enumerate(new)])
        shapes[tensor] = symbols.declare_input(shape, tensor.name)
    for name, dim in renamed.items():
        symbols.named.setdefault(name, substitute(dim, symbols.named))

    # Sizes that arise inside the graph cannot narrow its inputs, so they stand in as unnamed here.
    solver, inner = Solver(), {name: unknown() for name in graph.symbols.named}
    for truth in assumed_conditions(assume, inner | symbols.named):
        solver.add(truth)

    def resolve(dim: DimLike) -> DimLike:
        found = solver.resolve(dim)
        return found if all(symbol.name or symbol.label for symbol in symbols_of(found)) else dim

    symbols.named = {name: resolve(dim) for name, dim in symbols.named.items()}
    return (
        {tensor: TensorSpec.of(shape.map(resolve), tensor.dtype) for tensor, shape in shapes.items()},
        symbols,
        problems,
    )


def _input(graph: Graph, name: str) -> Tensor:
    tensor = graph.tensor(name) if isinstance(name, str) else name
    if not isinstance(tensor, Tensor) or tensor.op.type not in core_ops.FEEDABLE:
        raise InvalidArgumentError(f"{name!r} is not a dense input; those are {[t.name for t in graph.inputs]}")
    return tensor


def _bind(declared: Shape, given: Shape, renamed: dict[str, DimLike]) -> bool:
    """Notes what `given` says of the declared names. False if no feed could have both shapes."""
    if declared.dims is None or given.dims is None:
        return True
    if declared.rank != given.rank:
        return False
    for old, new in zip(declared, given, strict=True):
        if is_wildcard(new):
            continue
        if isinstance(old, Dim) and len(old.symbols) == 1 and (symbol := next(iter(old.symbols))).name:
            offset = old - of_atom(symbol)
            if isinstance(offset, int) and equal(old, new) is not False:
                renamed.setdefault(symbol.name, new - offset)
        if equal(substitute(old, renamed), new) is False:
            return False
    return True
