"""Calls as files list them: inputs in one row, a number of outputs, and attrs under any names."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TypeVar

from opreg.errors import InvalidArgumentError
from opreg.schema.op_def import NUM_OUTPUTS, OpDef

T = TypeVar("T")


def group_inputs(op_def: OpDef, inputs: Sequence[T | None]) -> list[T | list[T | None] | None]:
    """One entry per declared input. A list takes all that are left."""
    args: list[T | list[T | None] | None] = []
    rest = list(inputs)
    for arg in op_def.inputs:
        if arg.is_list:
            args.append(rest)
            rest = []
        else:
            args.append(rest.pop(0) if rest else None)
    if any(tensor is not None for tensor in rest):
        raise InvalidArgumentError(f"the op takes at most {len(args)} inputs, got {len(args) + len(rest)}")
    return args


def output_counter(op_def: OpDef, listed: int) -> dict[str, int]:
    """The attr that tells the op how many outputs a node lists, with its value. It is empty if the op has none."""
    counter = op_def.outputs[-1].number_attr if op_def.outputs else None
    if counter and counter not in op_def.inferred_attrs:
        return {counter: max(listed - len(op_def.outputs) + 1, 0)}
    return {NUM_OUTPUTS: listed} if NUM_OUTPUTS in op_def.attr_defs else {}


def fit_attrs(op_def: OpDef, attrs: Mapping[str, T]) -> dict[str, T]:
    """A file's attrs by the keys that `op_def` has for them, also if they were stored while the op was unknown."""
    if op_def.is_opaque:
        return {f"{key}_" if key in op_def.attr_defs else key: value for key, value in attrs.items()}
    moved = {f"{key}_": key for key in ("N", NUM_OUTPUTS) if key in op_def.attr_defs}
    return {key if key in op_def.attr_defs else moved.get(key, key): value for key, value in attrs.items()}
