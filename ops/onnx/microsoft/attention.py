"""Attention, MultiHeadAttention and RotaryEmbedding."""

from __future__ import annotations

import numpy as np

from opreg import builtin_ops as raw
from opreg.graph import Node, Tensor, TensorOrArray
from opreg.ops.nn.attention import Attention, attend, band, merge_heads, rotate, split_heads
from opreg.ops.onnx.calling import named_inputs
from opreg.ops.onnx.common import INT64, Size, arange, cast, dtype_of, move_axis, reshape, single, widened
from opreg.ops.onnx.linalg import matrix_product
from opreg.ops.onnx.microsoft.common import computes, decomposes, plus, quantised, refuse
from opreg.ops.onnx.quantisation import product
from opreg.shapes import Dim, DimLike, is_provably_equal


def _visible(mask: Tensor, batch: DimLike, length: DimLike, keys: DimLike) -> Tensor:
    """Any form of mask, as bools that broadcast to `[batch, heads, length, keys]`."""
    if mask.ndim == 4:
        return mask[:, :, keys - length : keys, :keys] > 0
    if mask.ndim == 3:
        return mask[:, None] > 0
    if mask.ndim == 2:  # A single column hides nothing, since it would hide all keys alike.
        seen = mask[:, None, None] > 0
        return seen if is_provably_equal(mask.shape[1], keys) else seen | raw.Equal(mask.shape[1], 1)
    mask = raw.Guard(cast(mask, INT64), mask >= 0, message="a position in the mask is negative")
    seen = arange(0, keys) < mask[:batch, None, None, None]
    if is_provably_equal(mask.shape[0], batch):
        return seen
    starts = raw.Pad(mask, [[0, batch]])[batch : 2 * batch, None, None, None]
    return seen & (arange(0, keys) >= raw.SelectV2(raw.Equal(mask.shape[0], 2 * batch), starts, 0))


def _attend(op: Node, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, past: Size) -> Attention:
    (batch, _, length, _), keys, dtype = query.shape, key.shape[2], dtype_of(query)
    bias = named_inputs(op).get("attention_bias")
    if mask is not None:
        hidden = np.array(op.attr("mask_filter_value"), dtype)
        bias = plus(raw.SelectV2(_visible(mask, batch, length, keys), 0, hidden), bias)
    if op.attr("unidirectional") and not is_provably_equal(length, 1):
        is_earlier = band(length, keys, past)
        if not (isinstance(past, int | Dim) and is_provably_equal(past + length, keys)):
            is_earlier |= raw.Equal(arange(0, length)[:, None], length - 1)  # The last query sees all keys.
        bias = raw.SelectV2(is_earlier, np.zeros((), dtype) if bias is None else bias, np.finfo(dtype).min)
    return attend(query, key, value, bias, op.attr("scale") or None)


def _cached(past: Tensor | None, new: Tensor, used: Size | None) -> tuple[Tensor, Tensor]:
    """All the keys or values, and the next cache. If `used` is given, the past is a buffer with room for more."""
    if past is None:
        return new, new
    if used is None:
        joined = raw.ConcatV2([past, new], 2)
        return joined, joined
    joined = raw.ConcatV2([past[:, :, :used], new], 2)
    return joined, raw.ConcatV2([joined, past[:, :, used + new.shape[2] :]], 2)


def _self_attention(op: Node, projected: Tensor) -> tuple[Tensor, Tensor | None]:
    refuse(op, "do_rotary")
    given, sizes = named_inputs(op), op.attrs.get("qkv_hidden_sizes")
    parts = raw.SplitV(projected, sizes, 2, num_split=3) if sizes else raw.Split(2, projected, num_split=3)
    query, *new = (split_heads(x, op.attr("num_heads")) for x in parts)
    pasts = raw.Unpack(widened(given["past"]), num=2) if "past" in given else [None, None]
    used = single(given["past_sequence_length"]) if "past" in given and op.attr("past_present_share_buffer") else None
    (key, value), caches = zip(*(_cached(past, x, used) for past, x in zip(pasts, new, strict=True)), strict=True)
    output = _attend(op, query, key, value, given.get("mask_index"), key.shape[2] - query.shape[2]).output
    return merge_heads(output), None if op.attr("num_outputs") < 2 else raw.Pack(list(caches))


@computes("Attention")
def attention(op: Node) -> tuple[Tensor, Tensor | None]:
    x, weights, bias = op.inputs[:3]
    return _self_attention(op, plus(matrix_product(x, weights), bias))


@quantised("QAttention")
def q_attention(op: Node) -> list[Tensor | None]:
    x, weights, bias, x_scale, weight_scale, _, x_zero_point, weight_zero_point, _ = op.inputs
    projected = product(x, weights, x_zero_point, weight_zero_point, widened(x_scale) * widened(weight_scale))
    results = _self_attention(op, cast(projected, dtype_of(widened(bias))) + widened(bias))
    return [None if result is None else cast(result, bias.dtype) for result in results]


def _by_head(op: Node) -> list[Tensor]:
    """The query, key and value of a MultiHeadAttention with their biases, each as `[batch, heads, length, size]`."""
    (query, key, value, bias), heads = op.inputs[:4], op.attr("num_heads")
    if key is None:
        parts = [move_axis(x, 1, 2) for x in raw.Unpack(query, num=3, axis=3)]
    elif value is None:
        parts = [split_heads(query, heads), *(move_axis(x, 1, 2) for x in raw.Unpack(key, num=2, axis=3))]
    else:
        parts = [x if x.ndim == 4 else split_heads(x, heads) for x in (query, key, value)]
    if bias is not None:
        hidden = heads * parts[0].shape[3]
        is_projected = key is not None and key.ndim == 4  # Such keys and values come from a cache, with their biases.
        for i, x in enumerate(parts[:1] if is_projected else parts):
            parts[i] = x + reshape(bias[i * hidden : i * hidden + heads * x.shape[3]], [heads, 1, x.shape[3]])
    return parts


def _from_beams(cache: Tensor, indirection: Tensor, used: Size, length: DimLike) -> Tensor:
    """Each past token of each row, from the row that `indirection` names. The new tokens are a row's own."""
    (groups, beams, _), (batch, heads, keys, size) = indirection.shape, cache.shape
    sources = cast(indirection[:, :, :used], INT64)
    sources = raw.Guard(sources, (sources >= 0) & (sources < beams), message="cache_indirection names no beam")
    rows = reshape(sources + arange(0, groups)[:, None, None] * beams, [batch, used])
    rows = raw.ConcatV2([rows, raw.BroadcastTo(arange(0, batch)[:, None], [batch, length])], 1)
    tokens = reshape(move_axis(cache, 1, 2), [batch * keys, heads, size])
    return move_axis(raw.GatherV2(tokens, rows * keys + arange(0, keys), 0), 2, 1)


@computes("MultiHeadAttention")
def multi_head_attention(op: Node) -> tuple[TensorOrArray, ...]:
    given, (query, new_key, new_value) = named_inputs(op), _by_head(op)
    used = single(given["past_sequence_length"]) if "past_sequence_length" in given and "past_key" in given else None
    key, present_key = _cached(given.get("past_key"), new_key, used)
    value, present_value = _cached(given.get("past_value"), new_value, used)
    if "cache_indirection" in given and used is not None:
        key, value = (_from_beams(x, given["cache_indirection"], used, new_key.shape[2]) for x in (key, value))
    stages = _attend(op, query, key, value, given.get("key_padding_mask"), key.shape[2] - new_key.shape[2])
    return merge_heads(stages.output), present_key, present_value, stages.masked


def angles_at(positions: Tensor, *caches: Tensor) -> list[Tensor]:
    """The rows of the caches of cosines and sines."""
    return [widened(raw.GatherV2(cache, positions, 0)) for cache in caches]


@decomposes("RotaryEmbedding")
def rotary_embedding(op: Node) -> Tensor:
    (x, positions, *caches), turned = op.inputs, op.attr("rotary_embedding_dim")
    if positions.ndim < 2:
        positions = (arange(0, x.shape[-2]) + single(positions))[None]
    cos, sin = (rows[..., : turned // 2] if turned else rows for rows in angles_at(positions, *caches))
    if x.ndim == 4:
        return cast(rotate(widened(x), cos[:, None], sin[:, None], bool(op.attr("interleaved"))), x.dtype)
    size = x.shape[2] // op.attr("num_heads") if turned else 2 * caches[0].shape[1]
    by_head = reshape(widened(x), [*x.shape[:2], x.shape[2] // size, size])
    result = rotate(by_head, cos[:, :, None], sin[:, :, None], bool(op.attr("interleaved")))
    return cast(reshape(result, list(x.shape)), x.dtype)
