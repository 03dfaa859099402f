"""The table of rules that put an op in a schedule, and what the rules share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias, TypeVar

from opreg.graph import Node, Tensor
from opreg.kernels.native.fusion.schedule import FLOAT, Place, Schedule, Unfusable
from opreg.schema.dtypes import dtype_name
from opreg.shapes import DimLike

# Gives the place of each output, or raises `Unfusable` before it has added any work.
Rule: TypeAlias = Callable[[Schedule, Node], Place | Sequence[Place]]
SomeRule = TypeVar("SomeRule", bound=Rule)
RULES: dict[str, Rule] = {}


def fuses(ops: str) -> Callable[[SomeRule], SomeRule]:
    def register(rule: SomeRule) -> SomeRule:
        RULES.update(dict.fromkeys(ops.split(), rule))
        return rule

    return register


def require_floats(*tensors: Tensor) -> None:
    for tensor in tensors:
        if tensor.dtype != FLOAT:
            raise Unfusable(f"it is {dtype_name(tensor.dtype)}, not float32")


def require_filled(schedule: Schedule, *dims: DimLike) -> None:
    if not all(schedule.graph.holds(dim >= 1) for dim in dims):
        raise Unfusable("it may be empty")


def sizes_in(schedule: Schedule, tensor: Tensor) -> list[DimLike]:
    """The elements of an input that holds sizes or positions."""
    if tensor.spec.value is None or not schedule.graph.is_known(tensor.spec):
        raise Unfusable("only a run will tell its sizes or axes")
    sizes: list[DimLike] = tensor.spec.value.ravel().tolist()
    return sizes


def numbers_in(schedule: Schedule, tensor: Tensor) -> list[int]:
    sizes = sizes_in(schedule, tensor)
    if not tensor.spec.is_constant:
        raise Unfusable("only a run will tell its axes")
    return list(map(int, sizes))
