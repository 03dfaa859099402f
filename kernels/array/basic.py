"""Inputs, constants and checks."""

from __future__ import annotations

from opreg.errors import InvalidArgumentError
from opreg.kernels.common import reference
from opreg.schema.arrays import Array


@reference("Const")
def const(*, value: Array) -> Array:
    return value


@reference("Placeholder")
def placeholder() -> Array:
    raise InvalidArgumentError("a placeholder has no value of its own; use it in a graph, and feed it")


@reference("Identity")
@reference("StopGradient")
@reference("PlaceholderWithDefault")
def identity(input: Array) -> Array:
    return input


@reference("NoOp")
def no_op() -> None:
    return None


@reference("CheckShape")
def check_shape(input: Array, sizes: Array) -> Array:
    return input
