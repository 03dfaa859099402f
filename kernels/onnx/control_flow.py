"""Ops with bodies, which run as plans of their own, and the optionals that branches test."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from opreg.errors import InvalidArgumentError, ShapeError
from opreg.runtime.bodies import BoundBody
from opreg.schema.arrays import Array
from opreg.schema.variants import unwrap, wrap
from opreg.shapes import Shape, TensorSpec


def _single(value: Array, what: str) -> Any:
    if value.size != 1:
        raise ShapeError(f"{what} must hold one element, but has the shape {Shape(value.shape)}")
    return value.item()


def _spec(array: Array) -> TensorSpec:
    return TensorSpec(array.shape, array.dtype)


def _stacked(rounds: Sequence[Sequence[Array]], body: BoundBody, inputs: list[TensorSpec], first: int) -> list[Array]:
    """The body's outputs from `first` on, stacked over the rounds. With no round, inference gives their shapes."""
    if rounds:
        return [np.stack(values) for values in zip(*rounds, strict=True)]
    specs = body.infer(inputs)[first:]
    if any(spec.dtype is None or spec.shape.rank is None for spec in specs):
        raise InvalidArgumentError("the body never ran, so the rank or dtype of a scan output is unknown")
    return [np.empty([0, *(size or 0 for size in spec.shape.as_list())], spec.dtype) for spec in specs]


def if_(cond: Array, then_branch: BoundBody, else_branch: BoundBody) -> list[Array]:
    return (then_branch if _single(cond, "cond") else else_branch)()


def loop(M: Array | None, cond: Array | None, v_initial: list[Array], body: BoundBody) -> list[Array]:
    limit, count = np.inf if M is None else _single(M, "M"), len(v_initial)
    cond, state, number = np.array(True) if cond is None else cond, v_initial, 0
    rounds: list[list[Array]] = []
    inputs = [TensorSpec([], np.int64), *map(_spec, [cond, *state])]
    while number < limit and _single(cond, "cond"):
        cond, *outputs = body(np.array(number, np.int64), cond, *state)
        state, number = outputs[:count], number + 1
        if outputs[count:] or not rounds:
            rounds.append(outputs[count:])
    return [*state, *_stacked(rounds, body, inputs, 1 + count)]


def scan(
    values: list[Array],
    body: BoundBody,
    num_scan_inputs: int,
    scan_input_axes: list[int] | None,
    scan_input_directions: list[int] | None,
    scan_output_axes: list[int] | None,
    scan_output_directions: list[int] | None,
) -> list[Array]:
    def settings(arrays: list[Array], axes: list[int] | None, directions: list[int] | None) -> Any:
        return zip(arrays, axes or [0] * len(arrays), directions or [0] * len(arrays), strict=True)

    count = len(values) - num_scan_inputs
    state, rounds = values[:count], []
    scanned = [
        np.moveaxis(x, axis, 0)[:: -1 if is_reversed else 1]
        for x, axis, is_reversed in settings(values[count:], scan_input_axes, scan_input_directions)
    ]
    if len(lengths := {len(x) for x in scanned}) != 1:
        raise ShapeError(f"the scanned inputs must have one length, got {sorted(lengths)}")
    inputs = [*map(_spec, state), *(TensorSpec(x.shape[1:], x.dtype) for x in scanned)]
    for number in range(lengths.pop()):
        outputs = body(*state, *(x[number, ...] for x in scanned))
        state = outputs[:count]
        rounds.append(outputs[count:])
    stacks = settings(_stacked(rounds, body, inputs, count), scan_output_axes, scan_output_directions)
    return [*state, *(np.moveaxis(y[:: -1 if is_reversed else 1], 0, axis) for y, axis, is_reversed in stacks)]


def sequence_map(first: Array, additional_inputs: list[Array], body: BoundBody, num_outputs: int) -> list[Array]:
    count = len(unwrap(first))
    columns = [x if isinstance(x, list) else [x] * count for x in map(unwrap, [first, *additional_inputs])]
    rounds = [body(*row) for row in zip(*columns, strict=True)]
    return [wrap([outputs[position] for outputs in rounds]) for position in range(num_outputs)]


def optional(value: Array | None) -> Array:
    return wrap(None if value is None else unwrap(value))


def optional_has_element(value: Array | None) -> Array:
    return np.array(value is not None and unwrap(value) is not None)


def optional_get_element(value: Array) -> Array:
    if (content := unwrap(value)) is None:
        raise InvalidArgumentError("the optional is empty")
    return content if isinstance(content, np.ndarray) else value


KERNELS: dict[str, Callable[..., Any]] = {
    "If": if_,
    "Loop": loop,
    "Optional": optional,
    "OptionalGetElement": optional_get_element,
    "OptionalHasElement": optional_has_element,
    "Scan": scan,
    "SequenceMap": sequence_map,
}
