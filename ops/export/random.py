"""Random tensors: the same distributions, from the runtime's own generator.

The stateless ops promise certain numbers for a seed, which no runtime would give, and so they have no form.
"""

from __future__ import annotations

import zlib

import numpy as np

from opreg import builtin_ops as raw
from opreg.formats.onnx.types import CODES
from opreg.graph import Node, Tensor
from opreg.ops.export.calling import converted, form, onnx
from opreg.ops.export.common import Int, filled, loop, rank, size, take, where
from opreg.ops.onnx.common import FLOAT16, FLOAT32, FLOAT64, INT64
from opreg.schema.dtypes import DType

_EXACT_SEEDS = 2**24  # ONNX's seed is a float32.
_HALF_STEPS = 2048  # The multiples of 1/2048 in [0, 1) are all float16 numbers, so none rounds up to 1.


def _draw(op: Node, kind: str, dtype: DType, *sizes: Int) -> Tensor:
    seeds = op.attr("seed"), op.attr("seed2")
    seed = float(zlib.crc32(repr((op.name, seeds)).encode()) % _EXACT_SEEDS) if any(seeds) else None
    wide = FLOAT64 if dtype == FLOAT64 else FLOAT32
    return onnx(f"Random{kind}Like", filled(np.zeros((), wide), *sizes), dtype=CODES[wide], seed=seed)


@form("RandomUniform")
def uniform(op: Node) -> Tensor:
    dtype = op.attr("dtype")
    draws = _draw(op, "Uniform", dtype, op.inputs[0])
    return converted(raw.Floor(draws * _HALF_STEPS) / _HALF_STEPS if dtype == FLOAT16 else draws, dtype)


@form("RandomStandardNormal")
def normal(op: Node) -> Tensor:
    return converted(_draw(op, "Normal", op.attr("dtype"), op.inputs[0]), op.attr("dtype"))


@form("TruncatedNormal")
def truncated_normal(op: Node) -> Tensor:
    (sizes,), dtype = op.inputs, op.attr("dtype")

    def redraw(_: Tensor, values: Tensor) -> list[Tensor]:
        values = where(abs(values) > 2, converted(_draw(op, "Normal", dtype, sizes), dtype), values)
        return [raw.Any(onnx("Flatten", abs(values) > 2, axis=0), [0, 1]), values]

    return loop(None, True, [filled(np.array(np.inf, dtype), sizes)], redraw)[0]


@form("RandomUniformInt")
def uniform_int(op: Node) -> Tensor:
    sizes, low, high = op.inputs
    share = _draw(op, "Uniform", FLOAT64, sizes) * (converted(high, FLOAT64) - converted(low, FLOAT64))
    return raw.Minimum(low + converted(converted(share, np.dtype(np.uint64)), low.dtype), high - 1)


@form("Multinomial")
def multinomial(op: Node) -> Tensor:
    logits, samples = op.inputs
    totals = raw.Cumsum(raw.Softmax(converted(logits, FLOAT64)), 1)
    draws = _draw(op, "Uniform", FLOAT64, size(logits), samples) * raw.Max(totals, 1, keep_dims=True)
    return converted(raw.UpperBound(totals, draws, out_type=INT64), op.attr("output_dtype"))


@form("RandomShuffle")
def shuffle(op: Node) -> Tensor:
    x: Tensor = op.inputs[0]
    return take(x, raw.ArgSort(_draw(op, "Uniform", FLOAT64, size(x)), index_type=INT64)) if rank(x) else x
