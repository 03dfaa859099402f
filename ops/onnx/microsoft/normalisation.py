"""Layer normalisations, with the sums and embeddings that come before them."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from opreg import builtin_ops as raw
from opreg.graph import Node, Tensor
from opreg.ops.nn.normalisation import inverse_root_mean_square, scale_and_shift, standardize
from opreg.ops.onnx import common
from opreg.ops.onnx.calling import named_inputs
from opreg.ops.onnx.common import arange, cast, dtype_of, scalar, widened
from opreg.ops.onnx.microsoft.common import computes, decomposes, plus, quantised
from opreg.ops.onnx.quantisation import dequantise


@common.computes("SimplifiedLayerNormalization")
def simplified_layer_normalization(op: Node) -> tuple[Tensor, Tensor]:
    x, scale = op.inputs
    factor = inverse_root_mean_square(x, list(range(op.attr("axis") % x.ndim, x.ndim)), op.attr("epsilon"))
    return scale_and_shift(x * factor, scale), factor


@computes("SkipLayerNormalization")
def skip_layer_normalization(op: Node) -> tuple[Tensor, ...]:
    x, skip, gamma, beta, bias = op.inputs
    total = plus(x + skip, bias)
    standard, mean, factor = standardize(total, -1, op.attr("epsilon"))
    return scale_and_shift(standard, gamma, beta), mean, factor, total


@computes("SkipSimplifiedLayerNormalization")
def skip_simplified_layer_normalization(op: Node) -> tuple[Tensor, ...]:
    x, skip, gamma, bias = op.inputs
    total = plus(x + skip, bias)
    factor = inverse_root_mean_square(total, -1, op.attr("epsilon"))
    return total * factor * gamma, raw.ZerosLike(factor), factor, total


def _embedded(op: Node, as_floats: Callable[[str, Tensor], Tensor]) -> tuple[Tensor, Tensor, Tensor]:
    """`as_floats` is given the name of a table, and the rows that were picked from it."""
    given = named_inputs(op)
    words = given["input_ids"]

    def rows(table: str, ids: Tensor) -> Tensor:
        return as_floats(table, raw.GatherV2(given[table], ids, 0))

    positions = given["position_ids"] if "position_ids" in given else arange(0, words.shape[1])
    total = rows("word_embedding", words) + rows("position_embedding", positions)
    if "segment_ids" in given:
        total += rows("segment_embedding", given["segment_ids"])
    gamma, beta = (as_floats(name, given[name]) for name in ("gamma", "beta"))
    mask = raw.Equal(given["mask"], 1) if "mask" in given else raw.ZerosLike(words)
    lengths = raw.Sum(cast(mask, np.dtype("int32")), 1)
    return scale_and_shift(standardize(total, -1, op.attr("epsilon"))[0], gamma, beta), lengths, total


@decomposes("EmbedLayerNormalization")
def embed_layer_normalization(op: Node) -> tuple[Tensor, Tensor, Tensor]:
    (output, lengths, total), dtype = _embedded(op, lambda _, rows: widened(rows)), dtype_of(op.outputs[0])
    return cast(output, dtype), lengths, cast(total, dtype)


@quantised("QEmbedLayerNormalization")
def q_embed_layer_normalization(op: Node) -> tuple[Tensor, Tensor]:
    given = named_inputs(op)

    def as_floats(table: str, rows: Tensor) -> Tensor:
        return dequantise(rows, scalar(given[f"{table}_scale"]), scalar(given[f"{table}_zero_point"]))

    return _embedded(op, as_floats)[:2]
