"""Sums and products. Each takes `out`, one of its inputs, so that a plan can write in place."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from opreg.isolation import quietly
from opreg.kernels.common import along_channels
from opreg.kernels.native import _native
from opreg.kernels.native.common import REALS, native
from opreg.schema.arrays import Array


def _combining(ufunc: np.ufunc, reduction: str) -> Callable[..., Any]:
    quiet = quietly(ufunc)

    def combine(x: Array, y: Array, out: Array | None = None) -> Any:
        result = _native.combine(x, y, reduction, out)
        return quiet(x, y, out=out) if result is None else result

    combine.__name__ = ufunc.__name__
    return combine


add, multiply = _combining(np.add, "sum"), _combining(np.multiply, "prod")
for _op, _function in (("Add", add), ("AddV2", add), ("Mul", multiply)):
    native(_op, types={"T": REALS}, takes_out=True)(_function)


@native(
    "BiasAdd",
    types={"T": REALS},
    takes_out=True,
    specialise=lambda attrs, specs: add if attrs["data_format"] == "NHWC" else None,
)
def bias_add(value: Array, bias: Array, *, data_format: str, out: Array | None = None) -> Any:
    return add(value, along_channels(bias, value, data_format), out)
