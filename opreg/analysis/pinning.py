"""The rule `pinned-dim`: sizes that are declared dynamic, and that the nodes leave one or two values."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations

import attrs

from opreg.analysis.causes import SWAPPED_AXES, explain_pin
from opreg.analysis.examples import Sizes, comparisons, find_sizes, linked_to, symbols_in
from opreg.analysis.findings import PINNED_DIM
from opreg.analysis.situations import Fault, Situation, as_facts
from opreg.analysis.solving import is_impossible
from opreg.graph.core_ops import CHECK_SHAPE
from opreg.graph.node import Node
from opreg.shapes.algebra import evaluate
from opreg.shapes.atoms import DATA, INF, Call, Symbol
from opreg.shapes.conditions import Condition, Member, Truth, all_of, any_of, equal, in_range, negate
from opreg.shapes.dim import Dim, as_dim, of_atom
from opreg.shapes.printing import format_dim

_MOST_VALUES = 2
_HUGE, _LARGE = 2**80, 2**32


def pinned_dims(situation: Situation, working: Sizes, known: set[Symbol]) -> Iterator[Fault]:
    """`working` are sizes at which the nodes run. The symbols in `known` have a finding; new ones join it."""
    conditions = [truth for truth in (*situation.premises, *situation.needs) if isinstance(truth, Condition)]
    bound = symbols_in(linked_to(symbols_in(situation.needs), conditions))
    solutions = _Solutions(conditions, working)

    def is_new(dim: Dim) -> bool:
        return dim.symbols <= bound and known.isdisjoint(dim.symbols)

    def faults() -> Iterator[Fault | None]:
        for dim in filter(is_new, map(of_atom, situation.model.symbols)):
            yield _few_values(situation, dim, solutions)
        for a, b in _axis_pairs(situation):
            if is_new(a) and is_new(b):
                yield _equal_axes(situation, a, b, solutions)
        for node in dict.fromkeys(situation.needs.values()):
            # A bound elsewhere may leave a coarse size few values, as `n <= 64` does `n//64`; that is no fault.
            own = [r.condition for r in node.requirements if r.condition in situation.needs]
            computed, local = _computed_sizes(node, own, working), _Solutions(own, working)
            for dim in filter(is_new, computed):
                yield _few_values(situation, dim, local)
            plain = [dim for dim in map(of_atom, situation.model.symbols) if dim.symbols <= symbols_in(own)]
            for a, b in combinations([*computed, *plain], 2):
                is_pair = a in computed and a.symbols.isdisjoint(b.symbols) and is_new(a) and is_new(b)
                if is_pair and situation.model.share_an_input(a.symbols | b.symbols):
                    yield _equal_axes(situation, a, b, local)
        for a, b in _axis_pairs(situation):
            if is_new(a) and is_new(b):
                yield _one_at_a_time(situation, a, b, solutions)

    for fault in filter(None, faults()):
        known.update(fault.symbols)
        yield fault


class _Solutions:
    """Sizes that meet the conditions. Those found for one question answer most others."""

    def __init__(self, conditions: Sequence[Condition], first: Sizes) -> None:
        self.conditions, self._found = conditions, [first]

    def meeting(self, wanted: Truth) -> Sizes | None:
        if isinstance(wanted, bool):
            return self._found[0] if wanted else None
        if (sizes := next(filter(wanted.holds, self._found), None)) is not None:
            return sizes
        if (sizes := find_sizes(linked_to(wanted.symbols, [*self.conditions, wanted]))) is None:
            return None
        self._found.append(self._found[0] | sizes)
        return self._found[-1]


def _axis_pairs(situation: Situation) -> list[tuple[Dim, Dim]]:
    shapes = {tensor.shape.dims or (): None for tensor in situation.model.inputs}
    axes = [[dim for dim in dims if isinstance(dim, Dim) and dim.as_symbol] for dims in shapes]
    return list(dict.fromkeys(pair for dims in axes for pair in combinations(dict.fromkeys(dims), 2)))


def _computed_sizes(node: Node, conditions: Sequence[Condition], working: Sizes) -> list[Dim]:
    """The sizes that the node compares and that grow with each of their symbols, unlike a remainder or a difference.

    One value of `max(n, 64)` is just a bound on `n`, so those are left out too.
    """
    dims = [dim for tensor in node.flat_inputs for dim in tensor.shape.dims or ()]
    sides = [statement.dim for condition in conditions for statement in comparisons(condition)]
    dims += [as_dim(side) for side in sides if all(factor > 0 for _, factor in side.terms)]
    compared = symbols_in(conditions)

    def grows(dim: Dim) -> bool:
        if any(isinstance(a, Call) and a.function in ("min", "max") for product, _ in dim.terms for a in product):
            return False
        try:
            return all(evaluate(dim, working | {s: _HUGE}) > _LARGE for s in dim.symbols)
        except ZeroDivisionError:
            return False

    formulas = (dim for dim in dict.fromkeys(dims) if isinstance(dim, Dim) and dim.as_symbol is None)
    return [dim for dim in formulas if dim.symbols <= compared and grows(dim)]


def _few_values(situation: Situation, dim: Dim, solutions: _Solutions) -> Fault | None:
    values: list[int] = []
    allowed: Truth = False
    while (sizes := solutions.meeting(negate(allowed))) is not None:
        values = sorted([*values, evaluate(dim, sizes)])
        allowed = any_of(allowed, equal(dim, evaluate(dim, sizes)))
        if len(values) > _MOST_VALUES:
            return None
    declared = f"{_names(situation, dim.symbols)} {'is' if len(dim.symbols) == 1 else 'are'} declared dynamic"
    numbers = " and ".join(map(str, values))
    is_proven = is_impossible([*solutions.conditions, negate(allowed)])
    if dim.as_symbol is None:
        outcome = (
            f"{format_dim(dim)} {'must be' if is_proven else 'seems to work only at'} {numbers.replace('and', 'or')}"
        )
    elif is_proven:
        outcome = _only(values)
    else:
        outcome = f"only {numbers} could be found to work"

    def explain(fault: Fault, node: Node) -> Fault:
        chains, cause = explain_pin(situation.model, node, dim, values, fault.finding.chains)
        return attrs.evolve(fault, finding=fault.finding._replace(chains=chains, cause=cause))

    return _fault(situation, allowed, dim.symbols, f"{declared}, but {outcome}", explain)


def _equal_axes(situation: Situation, a: Dim, b: Dim, solutions: _Solutions) -> Fault | None:
    """A size of 1 broadcasts, and so hides this fault rather than escapes it."""
    same, both_vary = equal(a, b), all_of(a >= 2, b >= 2)
    if solutions.meeting(all_of(both_vary, negate(same))) or not solutions.meeting(all_of(both_vary, same)):
        return None
    unless = ", unless one is 1" if solutions.meeting(negate(same)) else ""
    declared = _names(situation, a.symbols | b.symbols)
    computed = "" if a.as_symbol else f"{format_dim(a)} and {format_dim(b)} "
    claim = f"{declared} are declared as two sizes, but {computed}must be equal{unless}"

    def explain(fault: Fault, _: Node) -> Fault:
        return attrs.evolve(fault, finding=fault.finding._replace(cause=SWAPPED_AXES))

    return _fault(situation, any_of(same, negate(both_vary)) if unless else same, a.symbols | b.symbols, claim, explain)


def _one_at_a_time(situation: Situation, a: Dim, b: Dim, solutions: _Solutions) -> Fault | None:
    """Two dims of one input, of which each is pinned to 1 by the other. An empty cache may free them."""
    both_vary = all_of(a >= 2, b >= 2)
    if solutions.meeting(both_vary) or not (solutions.meeting(a >= 2) and solutions.meeting(b >= 2)):
        return None
    if find_sizes([*solutions.conditions, both_vary], may_be_empty=situation.model.caches) is not None:
        return None
    claim = f"{_names(situation, a.symbols | b.symbols)} are declared dynamic, but one of them must be 1"
    return _fault(situation, negate(both_vary), a.symbols | b.symbols, claim, lambda fault, _: fault)


def pinned_counts(situation: Situation, invented: frozenset[Symbol]) -> Iterator[Fault]:
    """Sizes that the data decides, such as that of a `NonZero`, of which the nodes take only one or two."""
    origins: dict[Symbol, Node] = {}
    allowed: dict[Symbol, Truth] = {}
    for node in situation.nodes:
        for requirement in () if node.type == CHECK_SHAPE else node.requirements:
            symbol, *others = requirement.condition.symbols
            # What a body gives is checked branch by branch, and what a node asks of its own result is a declaration.
            origin = origins.get(symbol)
            if others or requirement.is_assumption or origin is None or origin.bodies or not origin.flat_inputs:
                continue
            before = allowed.get(symbol, in_range(of_atom(symbol), 1, INF))
            allowed[symbol] = all_of(before, requirement.condition)
            if (
                (values := _listed_values(allowed[symbol]))
                and not _listed_values(before)
                and symbol.high > _MOST_VALUES
            ):
                claim = f"the data decides {symbol.name}, a size of {origin.name!r}, but {_only(values)}"
                yield situation.fault(PINNED_DIM, str(allowed[symbol]), node, claim, requirement.reason)
        for symbol in (s for tensor in node.flat_outputs for s in tensor.shape.symbols):
            if symbol.role == DATA and symbol.name and symbol.low >= 0 and symbol not in invented:
                origins.setdefault(symbol, node)


def _listed_values(truth: Truth) -> list[int]:
    """Those that a condition leaves one symbol, if they are few."""
    if not isinstance(truth, Member) or truth.dim.as_symbol is None:
        return []
    is_few = sum(high - low + 1 for low, high in truth.runs) <= _MOST_VALUES
    return [value for low, high in truth.runs for value in range(int(low), int(high) + 1)] if is_few else []


def _only(values: Sequence[int]) -> str:
    return f"only {' and '.join(map(str, values))} {'works' if len(values) == 1 else 'work'}"


def _names(situation: Situation, symbols: frozenset[Symbol]) -> str:
    return " and ".join(format_dim(of_atom(symbol)) for symbol in situation.model.symbols if symbol in symbols)


def _fault(
    situation: Situation,
    allowed: Truth,
    symbols: frozenset[Symbol],
    claim: str,
    explain: Callable[[Fault, Node], Fault],
) -> Fault | None:
    """None if nothing else is asked of the nodes, as under `--assume "batch <= 2"`."""
    ordinary = [of_atom(symbol) >= 2 for symbol in situation.model.symbols if symbol in symbols]
    sizes = situation.find([negate(allowed)], preferred=[*ordinary, *situation.needs])
    if (
        sizes is None
        or not isinstance(allowed, Condition)
        or (broken := situation.first_broken(sizes, symbols)) is None
    ):
        return None
    node, requirement = broken
    claim = f"in {situation.name}, {claim}" if situation.name else claim
    finding = situation.fault(PINNED_DIM, str(allowed), node, claim, requirement.reason, sizes).finding
    chains = situation.model.tracer.conflict(node, as_facts(sizes, node))
    return explain(Fault(finding._replace(condition=allowed, chains=chains), sizes, symbols), node)
