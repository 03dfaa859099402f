"""Branches and loops."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise

import numpy as np

from opreg.errors import DTypeError, InvalidArgumentError, ShapeError
from opreg.kernels.common import reference
from opreg.runtime.bodies import BoundBody
from opreg.schema.arrays import Array
from opreg.schema.dtypes import VARIANT, dtype_name
from opreg.shapes import Shape, TensorSpec
from opreg.shapes.dim import unknown


def _holds(condition: Array) -> bool:
    return bool(condition.size if condition.ndim else condition.item())


@reference("If")
def if_(cond: Array, input: list[Array], *, then_branch: BoundBody, else_branch: BoundBody) -> list[Array]:
    return (then_branch if _holds(cond) else else_branch).run(*input)


@reference("Case")
def case(branch_index: Array, input: list[Array], *, branches: list[BoundBody]) -> list[Array]:
    return branches[int(branch_index) if 0 <= branch_index < len(branches) else -1].run(*input)


@reference("While")
def while_(input: list[Array], *, cond: BoundBody, body: BoundBody) -> list[Array]:
    while _holds(*cond.run(*input)):
        input = body.run(*input)
    return input


@reference("Loop")
def loop(
    limit: Array | None, go: Array | None, state: list[Array], *, body: BoundBody, joined: list[int], num_collected: int
) -> tuple[list[Array], list[Array]]:
    remaining, goes_on = np.inf if limit is None else int(limit), go is None or bool(go)
    first = int(go is not None)
    initial, end, run = state, first + len(state), body.run
    if not (goes_on and remaining > 0):
        return state, _nothing_collected(body, list(map(_spec, state)), num_collected, joined, has_guard=True)
    collected: list[Array] = []
    while goes_on and remaining > 0:
        results = run(*state)
        state, remaining = results[first:end], remaining - 1
        collected += results[end:]
        if first:
            goes_on = results[0].item()
    return _same_dtypes(initial, state), _gathered(collected, num_collected, joined)


@reference("Scan")
def scan(
    state: list[Array],
    rows: list[Array],
    pieces: list[Array],
    lengths: list[Array],
    *,
    body: BoundBody,
    joined: list[int],
    reverse: bool,
    num_collected: int,
) -> tuple[list[Array], list[Array]]:
    step = -1 if reverse else 1
    sources: list[Iterable[Array]] = [_rows(x[::step]) for x in rows]
    sources += [_pieces(x, sizes)[::step] for x, sizes in zip(pieces, lengths, strict=True)]
    if not len([*rows, *lengths][0]):
        specs = [*map(_spec, state), *(TensorSpec(x.shape[1:], x.dtype) for x in rows)]
        specs += [TensorSpec(Shape([unknown(), *x.shape[1:]]), x.dtype) for x in pieces]
        return state, _nothing_collected(body, specs, num_collected, joined, has_guard=False)
    initial, end, run = state, len(state), body.run
    collected: list[Array] = []
    for arguments in zip(*sources, strict=True):
        results = run(*state, *arguments)
        state = results[:end]
        collected += results[end:]
    return _same_dtypes(initial, state), _gathered(collected, num_collected, joined, step)


def _spec(array: Array) -> TensorSpec:
    return TensorSpec(array.shape, array.dtype)


def _rows(x: Array) -> Iterator[Array]:
    """Iterating over a vector would give NumPy's scalars."""
    return iter(x) if x.ndim > 1 else (x[position, ...] for position in range(len(x)))


def _pieces(x: Array, lengths: Array) -> list[Array]:
    sizes = lengths.tolist()
    if min(sizes, default=0) < 0 or sum(sizes) != len(x):
        raise InvalidArgumentError(f"lengths cannot be negative, and must add up to the {len(x)} rows that they cut")
    return [x[start:limit] for start, limit in pairwise(accumulate(sizes, initial=0))]


def _same_dtypes(initial: Sequence[Array], final: list[Array]) -> list[Array]:
    for before, after in zip(initial, final, strict=True):
        if before.dtype != after.dtype and VARIANT not in (before.dtype, after.dtype):
            raise DTypeError(f"a body must give {dtype_name(before.dtype)}, got {dtype_name(after.dtype)}")
    return final


def _gathered(collected: list[Array], count: int, joined: Sequence[int], step: int = 1) -> list[Array]:
    """Stacks or joins each of `count` results, which come round by round. Each is freed once it is copied."""
    columns = [collected[position::count][::step] for position in range(count)]
    collected.clear()
    results = []
    for position, column in enumerate(columns):
        skipped = int(position in joined)
        if len(shapes := {x.shape[skipped:] for x in column}) > 1:
            first, second = map(Shape, sorted(shapes)[:2])
            what = "shape after its first axis" if skipped else "shape"
            raise ShapeError(f"result {position} must have one {what} in every round, got {first} and {second}")
        if skipped and not all(x.ndim for x in column):
            raise ShapeError("a result that is joined must have an axis")
        # `np.array` is the quicker, but would look inside objects.
        stack = np.stack if column[0].dtype.hasobject else np.array
        results.append(np.concatenate(column) if skipped else stack(column))
        column.clear()
    return results


def _nothing_collected(
    body: BoundBody, inputs: Sequence[TensorSpec], count: int, joined: Sequence[int], has_guard: bool
) -> list[Array]:
    """With no round, inference gives the shapes. Where it fails for these sizes, the body's own may have to do."""
    if not count:
        return []
    results = []
    for position, (spec, own) in enumerate(zip(body.infer(inputs)[-count:], body.declared[-count:], strict=True)):
        if spec.shape.rank is None and (has_guard or position in joined):
            spec = own
        if spec.dtype is None or spec.shape.rank is None:
            raise ShapeError(f"the body never ran, and the shape or dtype of result {position} cannot be inferred")
        declared = own.shape.as_list() if own.shape.rank == spec.shape.rank else spec.shape.as_list()
        sizes = [
            (other or 0) if size is None else size for size, other in zip(spec.shape.as_list(), declared, strict=True)
        ]
        results.append(np.empty([0, *sizes[position in joined :]], spec.dtype))
    return results


@reference("PreventGradient")
def prevent_gradient(input: Array) -> Array:
    return input
