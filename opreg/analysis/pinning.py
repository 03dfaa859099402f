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
from opreg.graph.node import Node
from opreg.shapes.algebra import evaluate, substitute
from opreg.shapes.atoms import Call, Symbol
from opreg.shapes.conditions import Condition, Truth, all_of, any_of, equal, negate
from opreg.shapes.dim import Dim, as_dim, is_same, of_atom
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
            for a, b in combinations(computed, 2):
                if (
                    is_new(a)
                    and is_new(b)
                    and _mirror_each_other(a, b)
                    and situation.model.share_an_input(a.symbols | b.symbols)
                ):
                    yield _equal_axes(situation, a, b, local)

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


def _mirror_each_other(a: Dim, b: Dim) -> bool:
    """As `height//4` and `width//4` do."""
    if len(a.symbols) != 1 or len(b.symbols) != 1:
        return False
    return is_same(substitute(a, {next(iter(a.symbols)): of_atom(next(iter(b.symbols)))}), b)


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
    names = [format_dim(of_atom(symbol)) for symbol in situation.model.symbols if symbol in dim.symbols]
    declared = f"{' and '.join(names)} {'is' if len(names) == 1 else 'are'} declared dynamic"
    numbers = " and ".join(map(str, values))
    is_proven = is_impossible([*solutions.conditions, negate(allowed)])
    if dim.as_symbol is None:
        outcome = (
            f"{format_dim(dim)} {'must be' if is_proven else 'seems to work only at'} {numbers.replace('and', 'or')}"
        )
    elif is_proven:
        outcome = f"only {numbers} {'works' if len(values) == 1 else 'work'}"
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
    declared = " and ".join(format_dim(of_atom(symbol)) for symbol in (*a.symbols, *b.symbols))
    computed = "" if a.as_symbol else f"{format_dim(a)} and {format_dim(b)} "
    claim = f"{declared} are declared as two sizes, but {computed}must be equal{unless}"

    def explain(fault: Fault, _: Node) -> Fault:
        return attrs.evolve(fault, finding=fault.finding._replace(cause=SWAPPED_AXES))

    return _fault(situation, any_of(same, negate(both_vary)) if unless else same, a.symbols | b.symbols, claim, explain)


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
