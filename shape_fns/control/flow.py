"""Branches and loops."""

from __future__ import annotations

from opreg.errors import DTypeError, InvalidArgumentError
from opreg.graph.body_inference import check_input_count
from opreg.registry import shape_fn
from opreg.schema.dtypes import dtype_name
from opreg.shape_fns.rules.branches import check_result_count, infer_branches, truth_of
from opreg.shape_fns.rules.loops import Loop, scanned_length
from opreg.shape_fns.values.tensors import is_data
from opreg.shapes import (
    Dim,
    DimLike,
    InferenceContext,
    Shape,
    TensorSpec,
    Truth,
    all_of,
    any_of,
    dim_max,
    equal,
    negate,
)
from opreg.shapes.dim import is_same, unknown


@shape_fn("If")
def if_shape(c: InferenceContext) -> list[TensorSpec]:
    cond, inputs = c.specs
    truth = truth_of(c, cond) if cond.shape.rank == 0 else None
    branches = [(c.attr("then_branch"), truth), (c.attr("else_branch"), None if truth is None else negate(truth))]
    return infer_branches(c, branches, inputs, c.attr("Tout"))


@shape_fn("Case")
def case_shape(c: InferenceContext) -> list[TensorSpec]:
    c.with_rank(c.input("branch_index"), 0)
    bodies, value = c.attr("branches"), c.hint("branch_index")
    conditions: list[Truth | None] = [None] * len(bodies)
    if value is not None and not is_data(value.item()):
        chosen = [equal(value.item(), number) for number in range(len(bodies) - 1)]
        conditions = [*chosen, negate(any_of(*chosen))]
    return infer_branches(c, list(zip(bodies, conditions, strict=True)), c.specs[1], c.attr("Tout"))


@shape_fn("While")
def while_shape(c: InferenceContext) -> list[Shape]:
    (initial,), body, cond = c.specs, c.attr("body"), c.attr("cond")
    check_input_count(body, len(initial))
    check_result_count(body, len(initial))
    check_result_count(cond, 1, "cond")
    if c.is_run:
        return [Shape(None) for _ in initial]
    loop = Loop(c, body, initial, None)
    for before, after in zip(initial, loop.inferred.results, strict=True):
        if before.dtype is not None and after.dtype is not None and before.dtype != after.dtype:
            raise DTypeError(f"a body must give {dtype_name(before.dtype)}, got {dtype_name(after.dtype)}")
    c.infer_body(cond, loop.carried)
    return [spec.shape for spec in loop.finish(None)]


def _check_body(c: InferenceContext, inputs: int, results: int) -> None:
    count = c.attr("num_collected")
    check_input_count(c.attr("body"), inputs)
    check_result_count(c.attr("body"), results + count)
    if not all(0 <= position < count for position in c.attr("joined")):
        raise InvalidArgumentError(f"joined must hold positions in [0, {count}), got {c.attr('joined')}")


def _unknown_results(c: InferenceContext) -> tuple[list[TensorSpec], list[TensorSpec]]:
    return [TensorSpec() for _ in c.input("state")], [TensorSpec() for _ in range(c.attr("num_collected"))]


def _has_sizes(c: InferenceContext, rounds: DimLike) -> bool:
    """With no round, and a body that would fail if it ran, a result has no true sizes. A plan must allow for that."""
    return c.is_check or c.prove(rounds > 0) is True


def _stacked(c: InferenceContext, loop: Loop, position: int, rounds: DimLike) -> TensorSpec:
    """A number that the body had for a size when it was built holds in any case, since the kernel falls back on it."""
    spec, own = loop.collected[position], c.attr("body").outputs[position - len(loop.collected)].shape
    is_sure = _has_sizes(c, rounds)
    stack = loop.stacked(spec, rounds, lambda _: is_sure)
    if own.rank is None or spec.shape.rank != own.rank:
        return stack
    triples = zip(own, spec.shape, stack.shape[1:], strict=True)
    sizes = [size if isinstance(size, int) and is_same(size, found) else dim for size, found, dim in triples]
    return TensorSpec([rounds, *sizes], spec.dtype)


def _joined(c: InferenceContext, stack: TensorSpec, total: DimLike | None) -> TensorSpec:
    """What joining gives of the results that would make this `stack`."""
    c.require(stack.shape.rank != 1, "a result that is joined must have an axis")
    return TensorSpec([unknown() if total is None else total] + stack.shape[2:], stack.dtype)


@shape_fn("Loop")
def loop_shape(c: InferenceContext) -> tuple[list[TensorSpec], list[TensorSpec]]:
    most, go, state = c.specs
    if most is None and go is None:
        raise InvalidArgumentError("a loop needs a limit or a condition, or it would never end")
    for spec in filter(None, (most, go)):
        c.with_rank(spec.shape, 0)
    first = int(go is not None)
    _check_body(c, len(state), first + len(state))
    if c.is_run:
        return _unknown_results(c)
    starts = True if go is None else truth_of(c, go)
    value = c.hint("limit")
    limit = None if value is None or is_data(value.item()) else c.simplify(dim_max(value.item(), 0))
    is_decided = starts is not None and (most is None or limit is not None)
    runs = all_of(starts, limit is None or limit > 0) if starts is not None and is_decided else None
    loop = Loop(c, c.attr("body"), state, runs, first_result=first)
    if go is not None:
        test = loop.inferred.results[0]
        c.require(test.dtype is None or test.dtype.kind == "b", "the body's first result must be a bool", DTypeError)
        c.require(test.shape.rank in (None, 0), f"the body's first result must be a scalar, got {test.shape}")
    rounds = loop.count_rounds(limit, starts, has_test=go is not None)
    finals = loop.finish(rounds)
    collected = []
    for position in range(len(loop.collected)):
        stack = _stacked(c, loop, position, rounds)
        collected.append(_joined(c, stack, None) if position in c.attr("joined") else stack)
    return finals, collected


@shape_fn("Scan")
def scan_shape(c: InferenceContext) -> tuple[list[TensorSpec], list[TensorSpec]]:
    state, rows, pieces, lengths = c.specs
    if not rows and not pieces:
        raise InvalidArgumentError("a scan needs rows or pieces to go through")
    _check_body(c, len(state) + len(rows) + len(pieces), len(state))
    for spec in (*rows, *pieces):
        c.with_rank_at_least(spec.shape, 1)
    counts = [spec.shape[0] for spec in rows] + [c.with_rank(spec.shape, 1)[0] for spec in lengths]
    rounds = scanned_length(c, counts)
    if c.is_run:
        return _unknown_results(c)
    totals: dict[Dim, DimLike] = {unknown(): spec.shape[0] for spec in pieces}
    trailing = [TensorSpec(spec.shape[1:], spec.dtype) for spec in rows]
    trailing += [TensorSpec([size] + spec.shape[1:], spec.dtype) for size, spec in zip(totals, pieces, strict=True)]
    for spec, source in zip(trailing, [*rows, *pieces], strict=True):
        spec.facts = source.facts
    loop = Loop(c, c.attr("body"), state, rounds > 0, trailing=trailing, per_round=Shape(list(totals)).symbols)
    finals = loop.finish(rounds)
    collected = []
    for position, spec in enumerate(loop.collected):
        if position not in c.attr("joined"):
            collected.append(loop.stacked(spec, rounds, lambda _: True))
            continue
        size = spec.shape[0] if spec.shape.rank else unknown()
        total = rounds * size if loop.is_steady(size) else None
        total = next((whole for part, whole in totals.items() if is_same(part, size)), total)
        stack = _stacked(c, loop, position, rounds)
        collected.append(_joined(c, stack, total))
    return finals, collected


@shape_fn("PreventGradient", moves=["input"])
def prevent_gradient_shape(c: InferenceContext) -> Shape:
    shape: Shape = c.input("input")
    return shape


@shape_fn("CustomGradient")
def custom_gradient_shape(c: InferenceContext) -> list[Shape]:
    results: list[Shape] = c.input("results")
    check_input_count(c.attr("backward"), len(results))
    check_result_count(c.attr("backward"), len(c.input("arguments")), "backward")
    return results
