"""Traces a function until each branch that sizes decide has been taken."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from opreg.analysis.examples import Sizes, find_sizes, input_symbols
from opreg.analysis.functions.arguments import Subject
from opreg.analysis.inputs import assumed_conditions
from opreg.analysis.solving import is_impossible
from opreg.errors import InvalidArgumentError, NotKnownError
from opreg.graph.composite import leaves_of, map_values
from opreg.graph.graph import CURRENT, Graph
from opreg.graph.node import Tensor, user_location
from opreg.graph.scopes import placeholder, within
from opreg.isolation import with_settings
from opreg.schema.dtypes import DType
from opreg.shapes.atoms import Symbol
from opreg.shapes.conditions import Condition, Truth, all_of, equal, negate
from opreg.shapes.contract import CallMatch
from opreg.shapes.dim import Dim, of_atom
from opreg.shapes.forcing import TRACING, Guard, Specialisation
from opreg.shapes.shape import Shape
from opreg.shapes.spec import TensorSpec

_MOST_BRANCHES = 12
# The first size and the step, for two rounds. Sizes differ, so that a mix-up shows, and divide by much.
_ROUNDS = ((16, 8), (12, 6))
# Code that reads sizes may make real arrays of them. So they are small if there are many, and a branch that needs a
# large one may not read it.
_SMALL_ROUNDS, _MANY_AXES, _MANY_SIZES = ((4, 2), (6, 2)), 5, 7
_LARGEST_INT, _LARGEST_NUMBER = 256, 4096
_LIBRARIES = frozenset(("opreg", "numpy", "einops", *sys.stdlib_module_names))


@attrs.frozen
class Pin:
    """Python code took the value of a size at `location`. See `Specialisation.pin`."""

    condition: Condition
    as_number: bool
    location: str | None


class _Recorder(Specialisation):
    """Its `guards` are the branches taken, without the `pins`."""

    stands_for_arrays = True

    def __init__(self, sizes: Sizes, is_limited: bool) -> None:
        super().__init__(sizes)
        self.pins: list[Pin] = []
        self._is_limited = is_limited

    def pin(self, has_value: Guard | bool, as_number: bool) -> None:
        if isinstance(has_value, Condition):
            largest = _LARGEST_NUMBER if as_number else _LARGEST_INT
            if self._is_limited and any(self.sizes[symbol] > largest for symbol in has_value.symbols):
                raise NotKnownError(f"it takes the value of a size, and {has_value} is too large to try")
            self.pins.append(Pin(has_value, as_number, user_location()))


@attrs.frozen
class Run:
    """One trace. It ended in `error`, or gave `result`. `given` is what the contract and the user let it assume."""

    graph: Graph
    sizes: Sizes
    match: CallMatch | None
    given: Sequence[Truth]
    branch: Sequence[Condition]
    pins: Sequence[Pin]
    result: object
    error: Exception | None

    @property
    def conditions(self) -> list[Condition]:
        """The sizes that it speaks for."""
        values = [pin.condition for pin in self.pins]
        undecided = [taken for taken in self.branch if not is_impossible([*values, negate(taken)])]
        return list(dict.fromkeys([*undecided, *values]))

    @property
    def outline(self) -> list[object]:
        shapes = [(node.type, str(x.shape)) for node in self.graph.nodes for x in node.flat_outputs]
        return [*shapes, self.error and error_location(self.error)]


@attrs.frozen
class Exploration:
    """Each branch has one run, or two if values of sizes shaped it. `untaken` says which sizes no run speaks for."""

    branches: Sequence[Sequence[Run]]
    untaken: Truth


def error_location(error: Exception) -> str | None:
    """The last line of the user's own that it passed."""
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if frame.f_globals.get("__name__", "").partition(".")[0] not in _LIBRARIES:
            return f"{frame.f_code.co_filename}:{line}"
    return None


def sizes_near(conditions: Iterable[Truth], symbols: Sequence[Symbol], first: int, step: int) -> Sizes | None:
    """Sizes that meet the conditions, and otherwise rise evenly from `first`."""
    wishes = [equal(of_atom(symbol), first + step * position) for position, symbol in enumerate(symbols)]
    wishes += [of_atom(symbol) >= first for symbol in symbols]
    return find_sizes(conditions, symbols, preferred=wishes)


def _declared(nest: object, name: str) -> object:
    def declare(leaf: object) -> object:
        return placeholder(leaf.dtype, leaf.shape, name) if isinstance(leaf, TensorSpec | np.ndarray) else leaf

    return map_values(declare, nest)


@attrs.frozen
class Explorer:
    subject: Subject
    dtypes: Mapping[str, DType]
    run_length: int
    assume: Sequence[str]

    def _declare(self, graph: Graph) -> tuple[dict[str, Any], CallMatch | None, list[Truth]]:
        subject = self.subject
        shapes = {name: x.shape_at(name, self.run_length) for name, x in subject.arrays.items()}
        values = {name: within(graph, placeholder)(self.dtypes[name], shape, name) for name, shape in shapes.items()}
        nests = {name: within(graph, _declared)(nest, name) for name, nest in subject.nests.items()}
        # A size can be computed only if a tensor has it, and none may have an int argument, or the `h` of `[h*d]`.
        for name in sorted(subject.names):
            if graph.source_of(Dim.symbol(name)) is None:
                graph.declare_input(Shape([name]), np.dtype(bool), name)
        arguments = dict(subject.values) | values | nests
        match = None if subject.contract is None else subject.contract.match(arguments)
        given = assumed_conditions(self.assume, graph.symbols.named)
        if match is not None:
            given += [requirement.condition for requirement in match.requirements]
            match.requirements.clear()
        return arguments, match, given

    def _trace(self, wanted: Sequence[Truth], round: int) -> Run | None:
        """None if no sizes are found that meet `wanted`."""
        graph = Graph()
        arguments, match, given = self._declare(graph)
        symbols = input_symbols(graph)
        are_many = len(symbols) >= _MANY_SIZES or any((x.ndim or 0) >= _MANY_AXES for x in graph.inputs)
        start = (_SMALL_ROUNDS if are_many else _ROUNDS)[round]
        if (sizes := sizes_near([*given, *wanted], symbols, *start)) is None:
            return None
        least = sizes_near(given, symbols, *start) or sizes
        is_raised = any(size > max(least[symbol], _LARGEST_INT) * 2 for symbol, size in sizes.items())
        recorder, result, error = _Recorder(sizes, is_limited=is_raised), None, None
        try:
            result = with_settings(((TRACING, recorder), (CURRENT, graph)), self.subject.call)(arguments)
        except Exception as raised:
            error = raised
        graph.outputs = [leaf for leaf in leaves_of(result) if isinstance(leaf, Tensor) and leaf.graph is graph]
        branch = [guard for guard in recorder.guards if isinstance(guard, Condition)]
        return Run(graph, sizes, match, given, branch, recorder.pins, result, error)

    def _trace_at_fitting_sizes(self, wanted: Sequence[Truth], round: int) -> Run | None:
        """A function that reads a size is tried again, if that size breaks what it requires, such as `n % 5 == 0`."""
        run = self._trace(wanted, round)
        if run is None or not run.pins:
            return run
        pinned = {symbol for pin in run.pins for symbol in pin.condition.symbols}
        own = [r.condition for r in run.graph.requirements if len(r.condition.symbols) == 1]
        broken = [c for c in own if c.symbols <= pinned and not c.holds(run.sizes)]
        return (broken and self._trace([*wanted, *broken], round)) or run

    def _runs_of_branch(self, first: Run) -> list[Run]:
        if not first.pins:
            return [first]
        others = [negate(pin.condition) for pin in first.pins]
        if (second := self._trace_at_fitting_sizes([*first.branch, *others], 1)) is None:
            return [first]
        # A value that only became a number, such as a scale, has changed no shape.
        if all(pin.as_number for pin in (*first.pins, *second.pins)) and first.outline == second.outline:
            return [attrs.evolve(first, pins=())]
        return [first, second]

    def explore(self) -> Exploration:
        branches: list[list[Run]] = []
        untaken: list[Truth] = []
        while len(branches) < _MOST_BRANCHES and (run := self._trace_at_fitting_sizes(untaken, 0)) is not None:
            branches.append(self._runs_of_branch(run))
            if not run.branch:
                return Exploration(branches, False)
            untaken.append(negate(all_of(*run.branch)))
        if not branches:
            raise InvalidArgumentError("no sizes were found that meet both the signature and the assumptions")
        return Exploration(branches, not is_impossible([*branches[0][0].given, *untaken]) and all_of(*untaken))
