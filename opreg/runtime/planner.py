"""`Planner`: finds or makes the plan for the shapes that are fed.

A plan is made for a class of shapes: those with the same sizes of 0 and 1, and the same sizes equal. That settles
nearly every broadcast and reshape before a run, while one plan still serves all the lengths that a model meets.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

from opreg.errors import InvalidArgumentError, OpError, ShapeError
from opreg.graph.header import first_added, is_labelled, without_labels
from opreg.limits import MAX_CACHE_ENTRIES, MAX_SHAPE_CLASSES
from opreg.runtime.feeds import ShapeMatcher, Shapes
from opreg.runtime.plan import Plan, Sizes
from opreg.runtime.request import Request
from opreg.schema.arrays import Array
from opreg.shapes import DimLike, Shape, substitute
from opreg.shapes.atoms import INF, INPUT, Symbol, make_symbol
from opreg.shapes.dim import of_atom, symbols_of, wildcard
from opreg.shapes.symbols import SymbolTable


class Planner:
    def __init__(self, request: Request, ignores_labels: bool = False) -> None:
        self.request, self._nodes = request, request.nodes()
        self._names = [tensor.name for tensor in request.fed]
        symbols = SymbolTable()
        if request.specs:
            shapes = [spec.shape for spec in request.specs]
        else:
            shapes = [without_labels(tensor) if ignores_labels else tensor.shape for tensor in request.fed]
        self._shapes = [symbols.declare_input(shape, name) for name, shape in zip(self._names, shapes, strict=True)]
        self._has_labels = not (request.specs or ignores_labels) and any(map(is_labelled, request.fed))
        self._matcher = ShapeMatcher(self._names, self._shapes)
        self._plans: list[Plan] = []
        self._bound: dict[Shapes, Callable[..., Any]] = {}

    def run(self, arrays: Sequence[Array]) -> Any:
        shapes = tuple([array.shape for array in arrays])
        return (self._bound.get(shapes) or self.bind(shapes))(*arrays)

    def bind(self, shapes: Shapes) -> Callable[..., Any]:
        """The function that runs the request on feeds of exactly these shapes and the declared dtypes."""
        if (run := self._bound.get(shapes)) is None:
            run = self._find(shapes)[2]
            if len(self._bound) >= MAX_CACHE_ENTRIES:
                self._bound.clear()
            self._bound[shapes] = run
        return run

    def plan_for(self, shapes: Shapes) -> tuple[Plan, Sizes]:
        return self._find(shapes)[:2]

    def _find(self, shapes: Shapes) -> tuple[Plan, Sizes, Callable[..., Any]]:
        try:
            declared_sizes = self._matcher.match(shapes)
        except ShapeError as mismatch:
            if not self._has_labels:
                raise
            return self._find_despite_labels(shapes, mismatch)
        try:
            plan = next((plan for plan in self._plans if plan.sizes_for(shapes) is not None), None)
            if plan is not None:
                return self._bind(plan, shapes)
            if len(self._plans) < MAX_SHAPE_CLASSES:
                found = self._bind(plan := self._plan_class_of(shapes, declared_sizes), shapes)
                self._plans.append(plan)
                return found
        except InvalidArgumentError:
            pass  # The general plan says it in the graph's own dims.
        return self._bind(self.general_plan, shapes)

    def _find_despite_labels(self, shapes: Shapes, mismatch: ShapeError) -> tuple[Plan, Sizes, Callable[..., Any]]:
        """Labels are an exporter's claims. Plans infer the file's nodes afresh, so nothing in them rests on those."""
        planner = self._planner_without_labels
        planner._matcher.match(shapes)  # Ranks and fixed sizes still hold.
        if (added := first_added(self._nodes)) is not None:
            raise ShapeError(
                f"{mismatch.message}. The node {added.name!r} was built on those labels: build it on `model.call`, "
                "or correct them with `opreg.load(path, inputs=...)`"
            ) from None
        try:
            return planner._find(shapes)
        except OpError as error:
            error.args = (f"{error.message}; also, {mismatch.message}",)
            raise error from error.__cause__

    @cached_property
    def _planner_without_labels(self) -> Planner:
        return Planner(self.request, ignores_labels=True)

    def _bind(self, plan: Plan, shapes: Shapes) -> tuple[Plan, Sizes, Callable[..., Any]]:
        sizes = plan.sizes_for(shapes)
        assert sizes is not None
        if plan.wraps_around(sizes):
            exact = {symbol.name: size for symbol, size in self._matcher.match(shapes).items() if symbol.name}
            plan, sizes = self._plan(list(map(Shape.of, shapes)), exact, shapes), {}
        return plan, sizes, plan.bind(sizes)

    def _plan(self, shapes: Sequence[Shape], named: Mapping[str, DimLike], example: Shapes | None) -> Plan:
        return Plan(self.request, self._nodes, shapes, named, example, Planner)

    @cached_property
    def general_plan(self) -> Plan:
        """The plan for all the shapes that the feeds are declared to have."""
        solved, symbols = self._matcher.solved.keys(), SymbolTable()
        # Nothing may be proven from an expression whose symbols no run can check.
        checkable = [shape.map(lambda dim: dim if symbols_of(dim) <= solved else wildcard()) for shape in self._shapes]
        shapes = [symbols.declare_input(shape, name) for name, shape in zip(self._names, checkable, strict=True)]
        return self._plan(shapes, symbols.named, None)

    def _plan_class_of(self, example: Shapes, sizes: Sizes) -> Plan:
        by_size: dict[int, DimLike] = {size: size for size in (0, 1, *self._fixed_sizes)}

        def dim_for(size: int, name: str | None, label: str | None) -> DimLike:
            if size not in by_size:
                by_size[size] = of_atom(make_symbol(name, INPUT, 2, INF, None, label))
            return by_size[size]

        values: dict[Symbol, DimLike] = {s: dim_for(size, s.name, s.label) for s, size in sizes.items()}
        shapes = []
        for name, declared, actual in zip(self._names, self._shapes, example, strict=True):
            dims = [
                substitute(dim, values)
                if declared.rank is not None and symbols_of(dim := declared[axis]) <= values.keys()
                else dim_for(size, None, f"{name}.shape[{axis}]")
                for axis, size in enumerate(actual)
            ]
            shapes.append(Shape.of(tuple(dims)))
        return self._plan(shapes, {symbol.name: dim for symbol, dim in values.items() if symbol.name}, example)

    @cached_property
    def _fixed_sizes(self) -> set[int]:
        """Those that the graph has as numbers. A fed size that equals one mostly has to."""
        shapes = [tensor.spec.shape for node in self._nodes for tensor in node.flat_outputs]
        return {dim for shape in shapes + self._shapes for dim in shape.dims or () if type(dim) is int}
