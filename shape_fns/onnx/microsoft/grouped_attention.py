"""GroupQueryAttention."""

from __future__ import annotations

import numpy as np

from opreg.errors import DTypeError, InvalidArgumentError
from opreg.formats.onnx.schemas import NUM_OUTPUTS
from opreg.schema.dtypes import DType
from opreg.shape_fns.onnx.common import as_size, listed, single, typed
from opreg.shape_fns.onnx.microsoft.attention import expect_attention_bias
from opreg.shape_fns.onnx.microsoft.common import expect_dims, expect_together, has, head_size, rule
from opreg.shapes import DimLike, InferenceContext, Shape, TensorSpec, any_of, dim_max, equal


def _check_attrs(c: InferenceContext) -> None:
    heads, key_heads, window = c.attr("num_heads"), c.attr("kv_num_heads"), c.attr("local_window_size")
    is_sliding, has_past = c.attr("sliding_window_cache"), expect_together(c, "past_key", "past_value")
    is_quantised = c.attr("k_quant_type") != "NONE"
    demands = {
        f"{heads} query heads do not share {key_heads} key heads evenly": heads % key_heads == 0,
        "causal must be 0 or 1": c.attr("causal") in (0, 1),
        "local_window_size needs causal": c.attr("causal") or window == -1,
        "query_seqlens needs causal and a past": not has(c, "query_seqlens") or (c.attr("causal") and has_past),
        "sliding_window_cache needs local_window_size and a past": not is_sliding or (window > 0 and has_past),
        "do_rotary needs cos_cache and sin_cache": not c.attr("do_rotary") or has(c, "cos_cache"),
        "qk_output must be 0, 1 or 2": c.attr("qk_output") in (0, 1, 2),
        "with qk_output, the node must list output_qk": not c.attr("qk_output") or c.attr(NUM_OUTPUTS) > 3,
        "k_quant_type and v_quant_type must be equal": c.attr("k_quant_type") == c.attr("v_quant_type"),
        "a quantised cache needs k_scale and v_scale": not is_quantised or (has(c, "k_scale") and has(c, "v_scale")),
        "kv_cache_bit_width must be 4 or 8 for a quantised cache, and else 0": (
            c.attr("kv_cache_bit_width") in ((4, 8) if is_quantised else (0,))
        ),
    }
    for problem, holds in demands.items():
        c.require(bool(holds), problem, InvalidArgumentError)


def _new_keys(c: InferenceContext) -> tuple[DimLike, DimLike]:
    """The number of new keys, and the head size."""
    (batch, length, hidden), key_heads = c.with_rank(c.input("query"), 3), c.attr("kv_num_heads")
    if not expect_together(c, "key", "value"):
        return length, head_size(c, hidden, c.attr("num_heads") + 2 * key_heads, "the packed query, key and value")
    count, size = c.with_rank(c.input("key"), 3)[1], head_size(c, hidden, c.attr("num_heads"), "query")
    for name in ("key", "value"):
        expect_dims(c, name, batch=batch, length=count, hidden=key_heads * size)
    # A layer may read another layer's cache, and add nothing to it.
    may_share = has(c, "past_key") and not c.attr("sliding_window_cache") and not has(c, "query_seqlens")
    c.require(any_of(equal(count, length), may_share and equal(count, 0)), f"{count} new keys for {length} queries")
    return count, size


def _expect_rotary(c: InferenceContext, batch: DimLike, length: DimLike, size: DimLike, total: DimLike) -> None:
    if expect_together(c, "cos_cache", "sin_cache"):
        c.require(equal(size % 16, 0), f"to be turned, the head size must be a multiple of 16, got {size}")
        limit, pairs = c.with_rank(c.input("cos_cache"), 2)
        expect_dims(c, "sin_cache", positions=limit, pairs=pairs)
        c.require(equal(pairs % 8, 0), f"cos_cache must hold a multiple of 8 angles for each position, got {pairs}")
        c.require(2 * pairs <= size, f"cos_cache holds {pairs} angles for each position, for heads of {size}")
        c.require(total <= limit, f"cos_cache holds {limit} positions, but there are {total} tokens with the past")
    if has(c, "position_ids"):
        width = c.with_rank(c.input("position_ids"), 2)[1]
        expect_dims(c, "position_ids", batch=batch, length=width)
        c.require(width >= length, f"position_ids has {width} positions for {length} tokens")


def _cache_format(c: InferenceContext, size: DimLike) -> tuple[DType | None, DimLike]:
    """The dtype of the cache, and its last dim."""
    bits, dtype = c.attr("kv_cache_bit_width"), c.dtype("past_key")
    if not bits:
        is_alike = dtype is None or c.dtype("query") is None or dtype == c.dtype("query")
        c.require(is_alike, "a cache that is not quantised must have the dtype of query", DTypeError)
        return c.dtype("query"), size
    count = c.attr("kv_num_heads") * size if c.attr("k_quant_type") == "PER_CHANNEL" else 1
    for name in ("k_scale", "v_scale"):
        if c.input(name).rank is not None:
            c.require(equal(c.input(name).num_elements(), count), f"{name} must hold {count} scales")
    return dtype if has(c, "past_key") else np.dtype("int8" if bits == 8 else "uint8"), size * bits // 8


@rule("GroupQueryAttention")
def group_query_attention_shape(c: InferenceContext) -> tuple[Shape | TensorSpec | None, ...]:
    _check_attrs(c)
    (batch, length, _), (count, size) = c.with_rank(c.input("query"), 3), _new_keys(c)
    heads, key_heads, (dtype, stored_size) = c.attr("num_heads"), c.attr("kv_num_heads"), _cache_format(c, size)
    c.require(equal(size % 8, 0), f"the head size must be a multiple of 8, got {size}")
    past = c.with_rank(c.input("past_key"), 4)[2] if has(c, "past_key") else 0
    for name in ("past_key", "past_value"):
        expect_dims(c, name, batch=batch, kv_heads=key_heads, past=past, head_size=stored_size)
    if (lengths := c.with_rank_at_least(c.input("seqlens_k"), 1)).rank is not None:
        c.require(equal(lengths.num_elements(), batch), f"seqlens_k is {lengths}, but the batch has {batch} rows")
    expect_dims(c, "query_seqlens", batch=batch)
    expect_dims(c, "head_sink", heads=heads)
    expect_together(c, "q_norm_weight", "k_norm_weight")
    for name in ("q_norm_weight", "k_norm_weight"):
        expect_dims(c, name, head_size=size)

    total = as_size(c, single(c, "total_sequence_length"), "total_sequence_length")
    c.require(length > 0, "there must be a new token")
    if c.attr("sliding_window_cache"):
        stored, window = past, c.attr("local_window_size")
        c.require(past >= window, f"a sliding cache of {past} cannot hold the window of {window}")
    else:
        stored = dim_max(total, past)
        c.require(total >= dim_max(count, 1), f"the total length, {total}, must cover the {count} new tokens")
        covers = any_of(equal(total, past + count), total <= past, has(c, "query_seqlens"))
        c.require(covers, f"the total length, {total}, must be that of the {past} past and {count} new tokens")
    if not has(c, "query_seqlens"):
        is_simple = any_of(equal(batch, 1), equal(length, 1), equal(length, total))
        c.require(is_simple, f"{length} new tokens can follow a past only in a batch of 1, not {batch}")
    _expect_rotary(c, batch, length, size, total)
    expect_attention_bias(c, batch, length, total)
    cache = typed([batch, key_heads, c.simplify(stored), stored_size], dtype)
    return listed(c, Shape([batch, length, heads * size]), cache, cache, Shape([batch, heads, length, total]))
