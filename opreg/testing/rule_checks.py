"""Holds an op's batching rule to a loop, its cost to its decomposition's, and its export to its kernel."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from opreg import analysis
from opreg.analysis import Cost
from opreg.errors import MissingExtraError, OpError
from opreg.graph import Graph, Node, Tensor
from opreg.graph.composite import leaves_of
from opreg.ops.batching import vmap
from opreg.registry.ops import OPS
from opreg.registry.rules import BATCHING_RULES, COSTS, DECOMPOSITIONS, find_rule
from opreg.registry.store import Table
from opreg.runtime.dispatch import apply
from opreg.schema.arrays import Array
from opreg.schema.op_def import OpDef
from opreg.shapes import Dim, Shape
from opreg.testing import fixes, variants
from opreg.testing.cases import Case
from opreg.testing.comparing import difference
from opreg.testing.exports import ServedModel
from opreg.testing.faults import Fault, describe_error
from opreg.testing.trials import Refused, Trials
from opreg.transforms.decomposition import expand, has_decomposition

_MAX_BATCH = 8


def _is_added(table: Table[Any], op_def: OpDef) -> bool:
    entry = find_rule(table, op_def)
    return entry is not None and not entry.origin.is_default


def check_rules(trials: Trials, case: Case, resized: Sequence[Case], with_other_attrs: Sequence[Case]) -> None:
    """The rules that come with opreg are left to its own tests."""
    op_def, report = case.op_def, trials.report
    is_own_op = not all(entry.origin.is_default for entry in OPS.entries(op_def.name).values())

    def check_all(name: str, check: Callable[[Case], bool | None], cases: Sequence[Case]) -> None:
        compared = [other for other in cases if trials.first_accepted([other], check, notes_crash=False)]
        if compared:
            report.rules.append(name)
        else:
            report.unchecked.append(f"the {name}, since no case could be compared")

    if _is_added(BATCHING_RULES, op_def) or _is_added(DECOMPOSITIONS, op_def) or (is_own_op and op_def.elementwise):
        check_all("batching", check_batching, [case, *with_other_attrs])
    if _is_added(COSTS, op_def):
        check_all("cost", check_cost, [case, *resized, *with_other_attrs])
        if not has_decomposition(op_def):
            report.unchecked.append("the count that the cost gives, since there is no decomposition to count")
    if _is_added(DECOMPOSITIONS, op_def):
        filled = [other for other in resized if all(x.size for x in other.arrays)]
        try:
            check_all("export", check_export, [case, *filled[:1], *filled[-1:]])
        except MissingExtraError as error:
            report.unchecked.append(f"the export: {error}")


def _call(case: Case, arrays: Sequence[Any]) -> list[Any]:
    outputs = leaves_of(apply(case.op_def, case.nest(arrays), case.attrs))
    return [y for y in outputs if y is not None and not isinstance(y, Node)]


def _results(case: Case, arrays: Sequence[Array]) -> list[Array]:
    try:
        return _call(case, arrays)
    except Exception as error:
        raise Refused from error


def _first_difference(found: Sequence[Array], expected: Sequence[Array], operands: Sequence[Array]) -> str | None:
    names = ["the result"] if len(expected) == 1 else [f"output{i}" for i in range(len(expected))]
    return next(filter(None, map(partial(difference, operands=operands), names, found, expected)), None)


def _examples(x: Array, count: int, varies_integers: bool) -> Array:
    if x.dtype.kind in "fc":
        factors = np.random.default_rng(x.size).uniform(0.6, 1, (count, *x.shape))
        return np.asarray(factors * x, x.dtype)
    return np.stack([np.roll(x, i * varies_integers) for i in range(count)])


def _looped(case: Case, positions: Sequence[int], count: int) -> tuple[dict[int, Array], list[Array]] | None:
    """Examples for these inputs, and their stacked results. None if the op refuses them, or their shapes differ."""
    for varies_integers in (True, False):
        stacks = {i: _examples(case.arrays[i], count, varies_integers) for i in positions}
        rows = ([stacks[i][k, ...] if i in stacks else x for i, x in enumerate(case.arrays)] for k in range(count))
        try:
            columns = list(zip(*(_results(case, arrays) for arrays in rows), strict=True))
        except Refused:
            continue
        if all(len({y.shape for y in column}) == 1 for column in columns):
            return stacks, [np.stack(column) for column in columns]
    return None


def check_batching(case: Case) -> bool | None:
    """With all inputs mapped, and each alone. A batch as long as an axis hides a mix-up from the shapes."""
    _results(case, case.arrays)
    data = [position for position, is_data in enumerate(case.is_data) if is_data]
    longest = max((size for x in case.arrays for size in x.shape if size <= _MAX_BATCH), default=2)
    batches = [(data, count) for count in dict.fromkeys([max(longest, 2), longest + 1, 1])]
    batches += [([position], max(longest, 2)) for position in data if len(data) > 1]
    looped = [found for positions, count in batches if positions and (found := _looped(case, positions, count))]
    for stacks, expected in looped:
        _compare_batch(case, stacks, expected)
    return bool(looped) or None


def _compare_batch(case: Case, stacks: Mapping[int, Array], expected: Sequence[Array]) -> None:
    def call(given: Mapping[int, Tensor]) -> list[Any]:
        return _call(case, [given.get(i, x) for i, x in enumerate(case.arrays)])

    has_rule = find_rule(BATCHING_RULES, case.op_def) is not None
    fix = fixes.BATCHING if has_rule else fixes.NOT_ELEMENTWISE if case.op_def.elementwise else fixes.BY_PARTS
    subject = (
        f"vmap over {len(expected[0]) if expected else 'some'} examples of {', '.join(case.names[i] for i in stacks)}"
    )
    try:
        found = vmap(call)(stacks)
    except Exception as error:
        is_doubt = not has_rule and not case.op_def.elementwise
        raise Fault("batching", f"{subject} raises {describe_error(error)}", fix, is_doubt=is_doubt) from error
    if not case.op_def.stateful and (problem := _first_difference(found, expected, case.arrays)):
        raise Fault("batching", f"{subject} disagrees with a loop: {problem}", fix)


def _graph_of(case: Case, is_symbolic: bool) -> tuple[Graph, Node]:
    """One call of the op. Its inputs are constants where shapes hang on them."""
    graph, tensors = Graph(), []
    for position, (x, is_data) in enumerate(zip(case.arrays, case.is_data, strict=True)):
        dims = [Dim.symbol(f"x{position}_{axis}") for axis in range(x.ndim)] if is_symbolic else x.shape
        tensors.append(graph.declare_input(Shape(dims), x.dtype, None) if is_data else graph.add_constant(x))
    node = graph.add_node(case.op_def, case.nest(tensors), case.attrs)
    graph.outputs = list(node.flat_outputs)
    return graph, node


def _cost(case: Case, is_symbolic: bool) -> Cost:
    sizes = {f"x{position}_{axis}": size for position, x in enumerate(case.arrays) for axis, size in enumerate(x.shape)}
    try:
        cost = analysis.cost(_graph_of(case, is_symbolic)[0])
        return cost.at(**{name: size for name, size in sizes.items() if name in cost.names})
    except Exception as error:
        problem = f"with {'symbolic dims' if is_symbolic else 'known shapes'}, the cost raises {describe_error(error)}"
        raise Fault("cost", problem, fixes.COST) from error


def _cost_of_parts(case: Case) -> Cost | None:
    graph, node = _graph_of(case, is_symbolic=False)
    try:
        graph.outputs = [y for y in leaves_of(expand(node)) if y is not None]
    except OpError:  # It needs what only a run will tell.
        return None
    return analysis.cost(graph)


def _is_counted(cost: Cost | None) -> bool:
    return cost is not None and cost.is_exact and not cost.uncounted and isinstance(cost.macs, int)


def check_cost(case: Case) -> bool | None:
    _results(case, case.arrays)
    known, symbolic = _cost(case, is_symbolic=False), _cost(case, is_symbolic=True)
    if not _is_counted(known):
        return None
    parts = _cost_of_parts(case) if has_decomposition(case.op_def) else None
    for other, source in ((parts, "its decomposition has"), (symbolic, "its formula for symbolic dims gives")):
        if other is not None and _is_counted(other) and other.macs != known.macs:
            raise Fault("cost", f"its cost is {known.macs} multiply-adds, but {source} {other.macs}", fixes.COST)
    if symbolic.uncounted:
        raise Fault("cost", "its cost cannot be counted on symbolic dims", is_doubt=True)
    return True


def _served(case: Case, is_symbolic: bool) -> ServedModel:
    try:
        return ServedModel(_graph_of(case, is_symbolic)[0])
    except MissingExtraError:
        raise
    except Exception as error:
        if is_symbolic:
            return _served(case, is_symbolic=False)
        raise Fault(
            "exporting", f"it cannot be exported: {' '.join(str(error).split()):.300}", is_doubt=True
        ) from error


def check_export(case: Case) -> bool:
    """In float32 where the op has that, since ONNX Runtime lacks many ops in float64."""
    narrow = variants.with_width(case, 4) if any(x.dtype == np.float64 for x in case.arrays) else None
    case = narrow or case
    expected = _results(case, case.arrays)
    try:
        found = _served(case, True).run([x for x, is_data in zip(case.arrays, case.is_data, strict=True) if is_data])
    except (Fault, MissingExtraError):
        raise
    except Exception as error:
        raise Fault("exporting", f"its export raises {describe_error(error)}", is_doubt=True) from error
    if not case.op_def.stateful and (problem := _first_difference(found, expected, [*case.arrays, np.zeros(0, "f")])):
        raise Fault("export", f"its export, in ONNX Runtime, disagrees with its kernel: {problem}", fixes.BY_PARTS)
    return True
