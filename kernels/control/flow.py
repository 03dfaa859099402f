"""Branches and loops, as TensorFlow's graphs have them."""

from __future__ import annotations

from collections.abc import Callable

from opreg.kernels.common import reference
from opreg.schema.arrays import Array

Body = Callable[..., list[Array]]


def _holds(condition: Array) -> bool:
    return bool(condition.size if condition.ndim else condition.item())


@reference("If")
def if_(cond: Array, input: list[Array], *, then_branch: Body, else_branch: Body) -> list[Array]:
    return (then_branch if _holds(cond) else else_branch)(*input)


@reference("Case")
def case(branch_index: Array, input: list[Array], *, branches: list[Body]) -> list[Array]:
    return branches[int(branch_index) if 0 <= branch_index < len(branches) else -1](*input)


@reference("While")
def while_(input: list[Array], *, cond: Body, body: Body) -> list[Array]:
    while _holds(*cond(*input)):
        input = body(*input)
    return input


@reference("PreventGradient")
def prevent_gradient(input: Array) -> Array:
    return input
