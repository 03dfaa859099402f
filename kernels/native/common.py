"""What the native kernels share."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from opreg.isolation import quietly
from opreg.kernels.native import _native
from opreg.registry import kernel
from opreg.registry.binding import flatten_args
from opreg.registry.kernels import KERNELS
from opreg.schema.arrays import Array

native = partial(kernel, label="native", priority=-1, checked=False, replaceable=True, fresh=True, silent=True)

# The dtypes that the C loops have for each reduction.
_FLOATS = [np.dtype("float32"), np.dtype("float64")]
REALS = [*_FLOATS, np.dtype("int32"), np.dtype("int64")]
SUMMABLE = [*REALS, np.dtype("complex64"), np.dtype("complex128")]
REDUCIBLE = {"sum": SUMMABLE, "prod": REALS, "min": REALS, "max": REALS, "mean": _FLOATS}


def reduce_rows(data: Array, indices: Array | None, splits: Array, reduction: str, empty_is_zero: bool) -> Array | None:
    out = _native.reduce_rows(data, indices, splits, reduction, empty_is_zero)
    # C reads rows in place only if they are contiguous and aligned. Picking them first spares a copy of the table.
    if out is None and indices is not None and (rows := _native.gather(data, indices, 0, 0)) is not None:
        return _native.reduce_rows(rows, None, splits, reduction, empty_is_zero)
    return out


def defer(op: str, *inputs: Any, **attrs: Any) -> Any:
    """Runs the reference kernel for a call that C declined, so that rare cases and error messages have one home."""
    return _unshared(quietly(_reference(op))(*inputs, **attrs), flatten_args(inputs))


@cache
def _reference(op: str) -> Callable[..., Any]:
    return next(e.value.function for e in KERNELS.defaults[op].values() if e.value.label == "reference")


def _unshared(result: Any, taken: list[Array]) -> Any:
    """A plan may overwrite the result of a native kernel, so it must be writable and share no memory."""
    if isinstance(result, list | tuple):
        return type(result)([_unshared(item, taken) for item in result])
    if isinstance(result, np.ndarray):
        if not result.flags.writeable or any(np.may_share_memory(result, other) for other in taken):
            result = result.copy()
        taken.append(result)
    return result
