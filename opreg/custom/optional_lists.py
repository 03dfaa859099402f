"""A list input that may be None. To the op it is an empty list, and to the user's functions None."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence

from opreg.schema.op_def import OpDef


def with_empty_lists(
    op_def: OpDef, positions: Sequence[int], inputs: Sequence[object], named: Mapping[str, object]
) -> tuple[tuple[object, ...], dict[str, object]]:
    """The arguments of a call, with `[]` for each input at `positions` that is None or left out."""
    by_position, by_name = list(inputs), dict(named)
    for position in positions:
        name = op_def.inputs[position].name
        if position < len(inputs) and inputs[position] is None:
            by_position[position] = []
        elif position >= len(inputs) and named.get(name) is None:
            by_name[name] = []
    return tuple(by_position), by_name


def with_none_for_empty(function: Callable[..., object], positions: Sequence[int]) -> Callable[..., object]:
    """`function`, called with None for each empty list at `positions`."""
    if not positions:
        return function

    @functools.wraps(function)
    def call(*args: object, **named: object) -> object:
        return function(*[(arg or None) if i in positions else arg for i, arg in enumerate(args)], **named)

    return call
