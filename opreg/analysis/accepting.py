"""`--accepts`: each size in a range must work, with some sizes of the dims that the range does not name."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import product

import attrs

from opreg.analysis.examples import Sizes, comparisons, conjuncts, find_sizes, linked_to, symbols_in
from opreg.analysis.findings import ASSUMPTION, REFUSED_SIZE, Finding
from opreg.analysis.inputs import assumed_conditions
from opreg.analysis.situations import Fault, Model, Situation, as_facts
from opreg.errors import InvalidArgumentError
from opreg.shapes.algebra import cofactor, evaluate, substitute
from opreg.shapes.atoms import INF, INPUT, Symbol, make_symbol
from opreg.shapes.conditions import Condition, Truth, all_of, any_of, equal, negate
from opreg.shapes.dim import Dim, DimLike, as_dim, of_atom, symbols_of
from opreg.shapes.printing import format_dim
from opreg.shapes.ranges import bounds
from opreg.shapes.refuting import refute
from opreg.shapes.requirements import Solver

_MOST_ROUNDS = 32
_MOST_ENUMERATED = 70_000


@attrs.frozen
class Range:
    """The sizes of `symbols` that meet `conditions`, as the user wrote them in `text`."""

    text: str
    symbols: Sequence[Symbol]
    conditions: Sequence[Condition]


def read_range(model: Model, texts: Sequence[str]) -> Range:
    """A size starts at 1, or for a cache at 0, unless the texts say where it starts."""
    named, text = model.graph.symbols.named, " and ".join(f"({t})" if " or " in t else t.strip() for t in texts)
    truths = assumed_conditions(texts, named)
    signed = {name: of_atom(make_symbol(name, INPUT, -INF)) for name in named}
    written = assumed_conditions(texts, signed)
    mentioned = [name for name, dim in signed.items() if dim.symbols <= symbols_in(written)]
    for name in mentioned:
        if not symbols_of(named[name]) <= set(model.symbols):
            raise InvalidArgumentError(f"a range is made of the inputs' sizes, but the data decides {name!r}")
        if not _is_empty([*written, signed[name] < 0]) and not symbols_of(named[name]) <= model.caches:
            truths.append(named[name] >= 1)
    symbols = [s for s in model.symbols if any(s in symbols_of(named[name]) for name in mentioned)]
    if find_sizes([*truths, *model.analysis.given], may_be_empty=symbols) is None:
        raise InvalidArgumentError(f"no sizes meet {text!r}, given the inputs' shapes and the assumptions")
    return Range(text, symbols, [part for truth in truths for part in conjuncts(truth)])


def refused_sizes(situation: Situation, accepted: Range) -> Iterator[Fault]:
    """Also a warning, where no size is found to fail, and the range is too large to try or to prove."""
    given = [c for truth in situation.model.analysis.given for c in conjuncts(truth)]
    needs = [*situation.outer, *(any_of(negate(situation.when), need) for need in situation.needs)]
    conditions = linked_to(accepted.symbols, [part for truth in (*given, *needs) for part in conjuncts(truth)])
    inside = [*accepted.conditions, *(c for c in given if c.symbols <= set(accepted.symbols))]
    for group in _apart(conditions):
        point, is_decided = _refused_point(situation, accepted, inside, group)
        if point is not None:
            yield from _refusal(situation, accepted, point)
        elif not is_decided:
            message = f"no size in {accepted.text} was found to fail, but there are too many to try, and no proof"
            yield Fault(Finding("warning", None, message, rule=ASSUMPTION, subject=accepted.text))


def _apart(conditions: Sequence[Condition]) -> Iterator[list[Condition]]:
    rest = list(conditions)
    while rest:
        group = linked_to(rest[0].symbols, rest)
        rest = [condition for condition in rest if condition not in group]
        yield group


def _refused_point(
    situation: Situation, accepted: Range, inside: Sequence[Condition], needs: Sequence[Condition]
) -> tuple[Sizes | None, bool]:
    """Takes a point of the range, finds other sizes that work with it, and strikes out all points that those serve."""
    chosen = [symbol for symbol in accepted.symbols if symbol in symbols_in(needs)]
    others = sorted(symbols_in(needs) - set(chosen), key=lambda symbol: symbol.key)
    may_be_empty = {*accepted.symbols, *situation.model.caches}
    needs = [*needs, *(c for s in others if s not in may_be_empty for c in conjuncts(of_atom(s) >= 1))]
    left: list[Truth] = [*linked_to(chosen, inside)]
    if not others:
        return _some_point([*left, negate(all_of(*needs))], chosen, may_be_empty)
    for _ in range(_MOST_ROUNDS):
        point, is_decided = _some_point(left, chosen, may_be_empty)
        if point is None:
            return None, is_decided
        point = {symbol: point[symbol] for symbol in chosen}
        rest = [need.substitute(point) for need in needs]
        smallest = [of_atom(s) <= (0 if s in may_be_empty else 1) for s in others]
        if (found := find_sizes(rest, others, preferred=smallest, may_be_empty=may_be_empty)) is None:
            return point, True
        for keeps_slack in (False, True):
            recipe = _recipe(needs, others, point | found, keeps_slack)
            left.append(negate(all_of(*(c.substitute(recipe) for c in needs), *(dim >= 0 for dim in recipe.values()))))
    return None, False


def _recipe(
    needs: Sequence[Condition], others: Sequence[Symbol], sizes: Sizes, keeps_slack: bool
) -> dict[Symbol, DimLike]:
    """The `others` as formulas that keep the equalities which hold at `sizes`, and perhaps the slack of the bounds."""
    holding = [statement for need in needs for statement in comparisons(need) if statement.holds(sizes)]
    equalities = [statement for statement in holding if statement.runs[0][0] == statement.runs[-1][1]]
    recipe: dict[Symbol, DimLike] = {}
    for statement in [*equalities, *(holding if keeps_slack else ())]:
        dim = substitute(as_dim(statement.dim), recipe)
        if not isinstance(dim, Dim) or len(dim.symbols) < 2:
            continue
        # The largest is the one that sums the others up, as a mask's length does.
        for symbol in sorted((s for s in others if s in dim.symbols), key=lambda symbol: -sizes[symbol]):
            factor, rest = cofactor(dim, symbol) or (0, 0)
            if isinstance(factor, int) and abs(factor) == 1 and symbol not in symbols_of(rest):
                solved = {symbol: factor * (evaluate(dim, sizes) - rest)}
                recipe = {other: substitute(formula, solved) for other, formula in recipe.items()} | solved
                break
    fixed = {symbol: sizes[symbol] for symbol in others if symbol not in recipe}
    return {symbol: substitute(formula, fixed) for symbol, formula in recipe.items()} | fixed


def _some_point(
    truths: Sequence[Truth], symbols: Sequence[Symbol], may_be_empty: set[Symbol]
) -> tuple[Sizes | None, bool]:
    """Sizes that meet the conditions; or None, and whether it is certain that there are none."""
    if _is_empty(truths):
        return None, True
    nonempty = [of_atom(symbol) >= 1 for symbol in symbols]
    if (sizes := find_sizes(truths, symbols, preferred=nonempty, may_be_empty=may_be_empty)) is not None:
        return sizes, True
    solver, conditions = Solver(), [part for truth in truths for part in conjuncts(truth)]
    symbols = sorted({*symbols, *symbols_in(truths)}, key=lambda symbol: symbol.key)
    for condition in conditions:
        if len(condition.symbols) == 1:
            solver.add(condition)
    limits = [bounds(solver.resolve(of_atom(symbol))) for symbol in symbols]
    if math.prod(high - low + 1 for low, high in limits) > _MOST_ENUMERATED:
        return None, False
    points = product(*(range(int(low), int(high) + 1) for low, high in limits))
    candidates = (dict(zip(symbols, point, strict=True)) for point in points)
    return next((sizes for sizes in candidates if all(c.holds(sizes) for c in conditions)), None), True


def _is_empty(truths: Sequence[Truth]) -> bool:
    solver = Solver()
    return any(solver.add(truth) is not None for truth in truths) or refute(solver) is not None


def _refusal(situation: Situation, accepted: Range, point: Sizes) -> Iterator[Fault]:
    fixed = [equal(of_atom(symbol), size) for symbol, size in point.items()]
    model = situation.model
    wishes = [*situation.premises, *(of_atom(s) >= 1 for s in accepted.symbols), *situation.needs]
    sizes = find_sizes([*fixed, *accepted.conditions], model.symbols, preferred=wishes, may_be_empty=accepted.symbols)
    # Of the needs that these sizes break, blame one that speaks of the range.
    related = linked_to(point, list(situation.needs))
    blamed = attrs.evolve(situation, needs={need: node for need, node in situation.needs.items() if need in related})
    if sizes is None or (broken := blamed.first_broken(sizes)) is None:
        return  # The graph around this body refuses it, and says so itself.
    node, requirement = broken
    where = ", ".join(f"{format_dim(of_atom(symbol))}={size}" for symbol, size in point.items())
    claim = f"{where} is within {accepted.text}, but the model needs {requirement}"
    fault = situation.fault(REFUSED_SIZE, str(requirement), node, claim, requirement.reason, sizes)
    chains = model.tracer.conflict(node, as_facts(sizes, node))
    yield Fault(fault.finding._replace(condition=requirement.condition, chains=chains), sizes, frozenset(point))
