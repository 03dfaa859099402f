"""Branches and loops, on ONNX's If and Loop."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import NotKnownError
from opreg.formats.onnx.types import CODES
from opreg.graph import Graph, Node, Tensor, TensorLike, convert_to_tensor
from opreg.graph.body_inference import inferred_bodies
from opreg.ops.array_tools import constant_of
from opreg.ops.export.calling import form, onnx, onnx_outputs
from opreg.ops.export.common import Int, branch, count, cut, loop, rank, reshaped, size, splits_of, take, zeros
from opreg.ops.onnx.common import BOOL, INT64, dtype_of, zero_of
from opreg.shapes import DimLike, Shape
from opreg.transforms import call_body, trace_body


def _choose(op: Node, conditions: Sequence[Tensor], bodies: Sequence[Graph]) -> list[Tensor]:
    """The results of the first body whose condition holds, or else of the last."""

    def first() -> list[Tensor]:
        return call_body(bodies[0], op.inputs[1], op.captures_of(bodies[0]))

    def others() -> list[Tensor]:
        return _choose(op, conditions[1:], bodies[1:])

    if (truth := constant_of(conditions[0]) if conditions else True) is not None:
        return first() if truth else others()
    branches = {"then_branch": trace_body(first), "else_branch": trace_body(others)}
    return onnx_outputs("If", conditions[0], **branches, num_outputs=len(op.flat_outputs))


@form("If")
def if_(op: Node) -> list[Tensor]:
    cond = op.inputs[0]
    truth = count(cond) > 0 if rank(cond) else cond if cond.dtype == BOOL else raw.NotEqual(cond, zero_of(cond))
    return _choose(op, [truth], [op.attr("then_branch"), op.attr("else_branch")])


@form("Case")
def case(op: Node) -> list[Tensor]:
    bodies = op.attr("branches")
    return _choose(op, [raw.Equal(op.inputs[0], number) for number in range(len(bodies) - 1)], bodies)


def _size_or(dim: DimLike, otherwise: Int) -> Int:
    """A size that arises inside the body is not known outside it."""
    with suppress(NotKnownError):
        return dim if isinstance(dim, int) else convert_to_tensor(dim, INT64)
    return otherwise


def _result_shapes(op: Node) -> list[Shape]:
    """Those of what each round gives to be collected."""
    found = inferred_bodies(op)
    specs = found[0].visible_results() if found else [tensor.spec for tensor in op.attr("body").outputs]
    return [spec.shape for spec in specs[len(specs) - op.attr("num_collected") :]]


def _rounds(
    op: Node, limit: Int | None, starts: Tensor | bool, state: Sequence[Tensor], step: Callable[..., list[TensorLike]]
) -> tuple[list[Tensor], list[Tensor]]:
    """Runs `step`, and stacks or joins what it collects. Even with no round, the results have their other sizes."""
    joined, outputs, is_reversed = sorted(set(op.attr("joined"))), op.outputs[1], op.attrs.get("reverse", False)
    stacked = [position for position in range(len(outputs)) if position not in joined]
    end = len(state)

    def one_round(number: Tensor, *current: Tensor) -> list[TensorLike]:
        goes_on, *results = step(number, *current[:end])
        place = np.int64(0) if is_reversed else None
        lists = [onnx("SequenceInsert", x, results[end + i], place) for x, i in zip(current[end:], joined, strict=True)]
        return [goes_on, *results[:end], *lists, *(results[end + i] for i in stacked)]

    lists = [onnx("SequenceEmpty", dtype=CODES[dtype_of(outputs[position])]) for position in joined]
    found = loop(limit, starts, [*state, *lists], one_round, keeps_ranks=False)
    shapes, collected = _result_shapes(op), {}
    for position, x in zip(joined + stacked, found[end:], strict=True):
        if position in joined:
            collected[position] = _joined(x, outputs[position], shapes[position])
            continue
        if shapes[position].rank is not None:
            x = reshaped(x, size(x), *(_size_or(dim, size(x, axis + 1)) for axis, dim in enumerate(shapes[position])))
        collected[position] = raw.ReverseV2(x, [0]) if is_reversed else x
    return found[:end], [collected[position] for position in range(len(outputs))]


def _joined(parts: Tensor, like: Tensor, each: Shape) -> Tensor:
    nothing = zeros(like, 0, *(_size_or(dim, 0) for dim in each.dims[1:])) if each.dims else zeros(like, 0)
    return branch(onnx("SequenceLength", parts) > 0, lambda: onnx("ConcatFromSequence", parts, axis=0), lambda: nothing)


@form("Loop")
def loop_(op: Node) -> tuple[list[Tensor], list[Tensor]]:
    (limit, go, state), body = op.inputs, op.attr("body")

    def step(_: Tensor, *current: Tensor) -> list[TensorLike]:
        results = call_body(body, current, op.captures)
        return [True, *results] if go is None else [*results]

    return _rounds(op, limit, True if go is None else go, state, step)


@form("Scan")
def scan(op: Node) -> tuple[list[Tensor], list[Tensor]]:
    """ONNX's Scan has no pieces, and ONNX Runtime's fails on no rows."""
    (state, rows, pieces, lengths), body = op.inputs, op.attr("body")
    rounds, splits = size([*rows, *lengths][0]), list(map(splits_of, lengths))

    def step(number: Tensor, *current: Tensor) -> list[TensorLike]:
        at = rounds - 1 - number if op.attr("reverse") else number
        parts = [cut(x, take(own, at), take(own, at + 1)) for x, own in zip(pieces, splits, strict=True)]
        return [True, *call_body(body, [*current, *(take(x, at) for x in rows), *parts], op.captures)]

    return _rounds(op, rounds, True, state, step)
