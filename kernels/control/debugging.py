"""Checks on data."""

from __future__ import annotations

from typing import Any

import numpy as np

from opreg.errors import InvalidArgumentError
from opreg.kernels.common import element_name, reference
from opreg.schema.arrays import Array


def _text(item: Any) -> str:
    return item.decode(errors="backslashreplace") if isinstance(item, bytes) else str(item)


def _summary(x: Array, limit: int) -> str:
    if not x.ndim:
        return _text(x[()])
    shown = x.flat[: limit if limit >= 0 else None]
    return f"[{' '.join([*map(_text, shown), *['...'] * (len(shown) < x.size)])}]"


@reference("Assert")
def assert_(condition: Array, data: list[Array], *, summarize: int) -> None:
    if not condition:
        raise InvalidArgumentError(f"assertion failed: {' '.join(_summary(x, summarize) for x in data)}")


@reference("AssertAll")
def assert_all(condition: Array, operands: list[Array], *, message: str) -> None:
    if condition.all():
        return
    position = tuple(map(int, np.unravel_index(condition.argmin(), condition.shape)))
    values = " and ".join(str(np.broadcast_to(x, condition.shape)[position]) for x in operands)
    failures = condition.size - np.count_nonzero(condition)
    place = f" at {element_name('', position)} ({failures} of {condition.size} elements fail)" if position else ""
    raise InvalidArgumentError(f"{message or 'assertion failed'}: got {values}{place}")


@reference("Guard")
def guard(input: Array, condition: Array, *, message: str) -> Array:
    assert_all(condition, [input], message=message)
    return input


@reference("CheckNumerics")
def check_numerics(tensor: Array, *, message: str) -> Array:
    return guard(tensor, np.isfinite(tensor), message=f"{message}: the tensor must be finite")
