"""What the user asks for, set against what the file declares."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence

import attrs

from opreg.analysis.fixing.report import FixError, stuck_at
from opreg.analysis.fixing.sizes import (
    Shapes,
    Sizes,
    at_sizes,
    find_sizes,
    inferred_with,
    input_conditions,
    input_symbols,
    is_pinned,
    is_within_one_input,
    likely_sizes,
)
from opreg.errors import InvalidArgumentError, NotFoundError, ShapeError, did_you_mean
from opreg.graph.graph import Graph
from opreg.graph.variations import given_shapes, redeclare
from opreg.graph.weights import is_initializer
from opreg.shapes import Condition, Dim, DimLike, Shape, ShapeLike, equal, substitute
from opreg.shapes.atoms import Symbol
from opreg.shapes.shape import is_wildcard

_BATCH_NAME = re.compile(r".*batch.*|bs?|bsz|n", re.IGNORECASE)
_LENGTH_NAME = re.compile(r".*(seq|len|time|step|frame|token|height|width).*|[tlshw]", re.IGNORECASE)


@attrs.frozen
class Goal:
    """`shapes` has a symbol for each size that is dynamic or changes, and the original model works at `sizes`.

    It works at no other size of the symbols in `baked`. Those in `fixed` are to become numbers again.
    """

    shapes: Shapes
    sizes: Sizes
    baked: frozenset[Symbol]
    fixed: Sizes
    batch: Symbol | None

    @property
    def final_shapes(self) -> dict[str, Shape]:
        return {name: shape.map(lambda dim: substitute(dim, self.fixed)) for name, shape in self.shapes.items()}


def read_goal(graph: Graph, inputs: Mapping[str, ShapeLike], batch: str | None) -> Goal:
    declared, wanted = _declared_and_wanted(graph, inputs)
    shapes, fixed = _with_symbols(declared, wanted)
    symbols, known = input_symbols(shapes), _static_sizes(declared, shapes)
    batch_symbol = _batch_symbol(shapes, batch)

    # The model as it is, under the user's names.
    as_is = {
        name: Shape([old if isinstance(old, int) else new for old, new in zip(declared[name], shape, strict=True)])
        for name, shape in shapes.items()
    }
    inferred = inferred_with(graph, as_is)
    _refuse_errors(inferred)
    candidates = {
        symbol: [known[symbol]] if symbol in known else likely_sizes(position, symbol is batch_symbol)
        for position, symbol in enumerate(symbols)
    }
    for symbol in fixed.keys() - known.keys():
        candidates[symbol].insert(0, fixed[symbol])
    conditions = input_conditions(graph, as_is) + list(_conditions_of_axes(declared, shapes))
    promised = conditions + list(_promises(inferred, declared, as_is))
    sizes = find_sizes(shapes, candidates, promised)
    if sizes is not None:
        conditions = promised
    elif (sizes := find_sizes(shapes, candidates, conditions)) is None:
        needs = " and ".join(f"({condition})" for condition in conditions[:4])
        raise FixError(f"found no sizes at which the original works; it needs {needs}")

    own = [condition for condition in conditions if is_within_one_input(condition.symbols, shapes)]
    baked = {symbol for symbol in symbols if symbol in known or is_pinned(symbol, own, sizes)}
    # What is baked at the very size that is asked for needs no edit.
    settled = {symbol: size for symbol, size in fixed.items() if symbol in baked and sizes[symbol] == size}
    return Goal(
        {name: shape.map(lambda dim: substitute(dim, settled)) for name, shape in shapes.items()},
        {symbol: size for symbol, size in sizes.items() if symbol not in settled},
        frozenset(baked - settled.keys()),
        {symbol: size for symbol, size in fixed.items() if symbol not in settled},
        batch_symbol,
    )


def reference_graph(graph: Graph, goal: Goal) -> Graph:
    """The original at the sizes where it works, so that every shape in it is a number."""
    reference = inferred_with(graph, at_sizes(goal.shapes, goal.sizes))
    _refuse_errors(reference)
    return reference


def _refuse_errors(graph: Graph) -> None:
    for node in graph.nodes:
        if node.error is not None:
            raise stuck_at(node, f"the original already fails here: {node.error.message}")


def _declared_and_wanted(graph: Graph, inputs: Mapping[str, ShapeLike]) -> tuple[Shapes, Shapes]:
    declared, wanted, given = {}, {}, given_shapes(graph, inputs)
    for tensor, shape in redeclare(graph, given, overrides=True).shapes.items():
        if is_initializer(tensor):
            raise InvalidArgumentError(f"{tensor.name!r} is a stored tensor, whose shape cannot change")
        if shape.rank is None:
            raise ShapeError(f"the input {tensor.name!r} declares no shape, so one must be given")
        if tensor.ndim not in (None, shape.rank):
            raise ShapeError(f"the input {tensor.name!r} is declared {tensor.shape}, so it cannot be {shape}")
        declared[tensor.name] = Shape.unknown(shape.rank) if tensor.ndim is None else tensor.shape
        # A `?` keeps a dim that is dynamic, and frees one that is not.
        pairs = zip(shape, given.get(tensor, shape).dims or shape, strict=True)
        wanted[tensor.name] = Shape([new if is_wildcard(new) and isinstance(dim, int) else dim for dim, new in pairs])
    return declared, wanted


def _with_symbols(declared: Shapes, wanted: Shapes) -> tuple[Shapes, Sizes]:
    """Names each size that is open or changes. A change from one number to another passes through a symbol."""
    names = {symbol.name for symbol in input_symbols(wanted) if symbol.name}
    renamed = {name: Dim.symbol(name, min=1) for name in names}
    changes: dict[tuple[str, int, int], Dim] = {}
    fixed: dict[Symbol, int] = {}

    def new_symbol(stem: str) -> Dim:
        name = "_".join(re.findall(r"[A-Za-z]\w*", stem, re.ASCII))
        while name in names:
            name += "_"
        names.add(name)
        return Dim.symbol(name, min=1)

    def axes(name: str) -> Iterator[DimLike]:
        seen: list[tuple[str, int]] = []
        for axis, (old, new) in enumerate(zip(declared[name], wanted[name], strict=True)):
            if isinstance(new, Dim):
                yield substitute(new, renamed) if new.is_named else new_symbol(f"{name}_dim{axis}")
            elif isinstance(old, int) and old == new:
                yield new
            else:
                # Axes of different inputs that change alike are one size.
                change = (str(old), new)
                key = (*change, seen.count(change))
                seen.append(change)
                if key not in changes:
                    is_label = isinstance(old, Dim) and old.is_named and old.as_symbol is not None
                    changes[key] = new_symbol(str(old) if is_label else f"{name}_dim{axis}")
                fixed.update(dict.fromkeys(changes[key].symbols, new))
                yield changes[key]

    return {name: Shape(list(axes(name))) for name in wanted}, fixed


def _static_sizes(declared: Shapes, shapes: Shapes) -> dict[Symbol, int]:
    """The sizes that the file declares as numbers."""
    known: dict[Symbol, int] = {}
    plain = set()
    for name, shape in shapes.items():
        for old, new in zip(declared[name], shape, strict=True):
            if isinstance(new, Dim) and (symbol := new.as_symbol) is not None:
                plain.add(symbol)
                if isinstance(old, int) and known.setdefault(symbol, old) != old:
                    raise ShapeError(f"{new} stands for sizes that differ in the file: {known[symbol]} and {old}")
                if isinstance(old, int) and old == 0:
                    raise FixError(f"{new} was exported as 0, and an empty tensor does not show where its size goes")
    for symbol in input_symbols(shapes):
        if symbol not in plain:
            raise ShapeError(f"{symbol.name} appears only inside a formula; some input needs it as an axis by itself")
    return known


def _conditions_of_axes(declared: Shapes, shapes: Shapes) -> Iterator[Condition]:
    for name, shape in shapes.items():
        for old, new in zip(declared[name], shape, strict=True):
            if isinstance(old, int) and isinstance(truth := equal(old, new), Condition):
                yield truth


def _promises(inferred: Graph, declared: Shapes, as_is: Shapes) -> Iterator[Condition]:
    """That outputs have their declared shapes. A size can be baked in with no node failing, as by Reshape to [1,-1]."""
    labels = {
        old.as_symbol.name: new
        for name, shape in as_is.items()
        for old, new in zip(declared[name], shape, strict=True)
        if isinstance(old, Dim) and old.as_symbol is not None and old.is_named
    }
    symbols = set(input_symbols(as_is))
    for tensor in inferred.outputs:
        claim = inferred.annotations.get(tensor.name)
        if claim is not None and tensor.ndim and claim.shape.rank == tensor.ndim:
            for claimed, dim in zip(claim.shape, tensor.shape, strict=True):
                truth = equal(substitute(claimed, labels), dim)
                if isinstance(truth, Condition) and truth.symbols <= symbols:
                    yield truth


def _batch_symbol(shapes: Shapes, given: str | None) -> Symbol | None:
    """The one that is given, or is named like a batch, or else leads an input and is not named like a length."""
    named = {symbol.name: symbol for symbol in input_symbols(shapes) if symbol.name}
    if given is not None:
        if given and given not in named:
            hint = did_you_mean(given, named) or f"; they have {', '.join(named) or 'none'}"
            raise NotFoundError(f"the inputs have no size named {given!r}{hint}")
        return named.get(given)
    leading = [str(shape[0]) for shape in shapes.values() if len(shape)]
    ranked: Sequence[str] = [
        *(name for name in named if "batch" in name.lower()),
        *filter(_BATCH_NAME.fullmatch, leading),
        *filter(_BATCH_NAME.fullmatch, named),
        *(name for name in leading if name.endswith("_dim0") or not _LENGTH_NAME.fullmatch(name)),
    ]
    return next((named[name] for name in ranked if name in named), None)
