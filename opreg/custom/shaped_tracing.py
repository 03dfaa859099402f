"""Where a `shaped` function is called on tensors: the nodes that have a run check what the trace could not decide."""

from __future__ import annotations

import functools
import operator
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

from opreg.errors import ShapeError
from opreg.graph import core_ops
from opreg.graph.conversion import convert_to_tensor
from opreg.graph.node import Tensor, TensorComparison
from opreg.graph.scopes import control_dependencies, current_graph
from opreg.shapes.atoms import INF, Symbol
from opreg.shapes.conditions import Condition, Junction, Member
from opreg.shapes.contract import CallMatch
from opreg.shapes.dim import DimLike, as_dim, of_atom, symbols_of
from opreg.shapes.forcing import TRACING
from opreg.shapes.requirements import Requirement
from opreg.shapes.shape import Shape


def with_checks(owner: str, match: CallMatch, values: Mapping[str, Any], is_argument: bool) -> dict[str, Any]:
    """`values`, with the tensors behind the checks of `match.requirements`, which are then settled."""
    pending = list(match.requirements)
    match.requirements.clear()
    checked, covered = dict(values), set[Hashable]()
    patterns = match.signature.inputs if is_argument else match.signature.outputs
    for (name, value), pattern in zip(values.items(), patterns, strict=True):
        if pattern is None or not isinstance(value, Tensor | TensorComparison):
            continue
        if (demanded := match.demanded(pattern, is_argument)) is not None and _is_open(value.shape, demanded):
            sizes = [size if size is not None and _is_measurable(symbols_of(size)) else -1 for size in demanded]
            checked[name] = core_ops.call(core_ops.CHECK_SHAPE, value, sizes, name=f"{owner}/{name}".replace(" ", "_"))
            covered.update(requirement.condition.key for requirement in checked[name].op.requirements)
    left = [r for r in pending if r.condition.key not in covered and _is_measurable(r.condition.symbols)]
    if assertions := [node for requirement in left if (node := _enforce(owner, requirement)) is not None]:
        with control_dependencies(assertions):
            checked |= {
                name: core_ops.call(core_ops.IDENTITY, x) for name, x in checked.items() if isinstance(x, Tensor)
            }
    return checked


def enforce_unused(owner: str, checks: Iterable[Tensor]) -> None:
    """A run would skip the check of an argument that the function never read."""
    for requirement in (r for x in checks if not x.consumers() for r in x.op.requirements):
        _enforce(owner, requirement)


def _is_open(shape: Shape, demanded: Sequence[DimLike | None]) -> bool:
    if shape.rank is None:
        return True
    return not shape.is_provably_equal(
        Shape([own if size is None else size for own, size in zip(shape, demanded, strict=True)])
    )


def _is_measurable(symbols: frozenset[Symbol]) -> bool:
    """Whether tensors have these sizes. None has the `h` of `[h*d]`, for one."""
    graph = current_graph()
    return graph is not None and all(graph.source_of(of_atom(symbol)) is not None for symbol in symbols)


def _enforce(owner: str, requirement: Requirement) -> object:
    """The node that asserts it; None where the trace serves only the sizes that meet it."""
    tracing, graph = TRACING.get(), current_graph()
    # A body may never run, so what it needs cannot be asked of the call.
    if tracing is not None and graph is not None and graph.parent is None:
        if (holds := tracing.decide(requirement.condition)) is False:
            raise ShapeError(requirement.reason)
        if holds:
            return None
    truth = _as_tensor(requirement.condition)
    return core_ops.call(core_ops.ASSERT_ALL, truth, [truth], message=f"{owner}: {requirement.reason}")


def _as_tensor(condition: Condition) -> Tensor:
    if isinstance(condition, Junction):
        return functools.reduce(operator.and_ if condition.is_all else operator.or_, map(_as_tensor, condition.parts))
    assert isinstance(condition, Member)
    size = convert_to_tensor(as_dim(condition.dim), "int64")
    is_within = [
        (size >= (low if low > -INF else size)) & (size <= (high if high < INF else size))
        for low, high in condition.runs
    ]
    return functools.reduce(operator.or_, is_within)
