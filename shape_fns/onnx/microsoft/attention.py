"""Attention, MultiHeadAttention and RotaryEmbedding."""

from __future__ import annotations

from opreg.errors import InvalidArgumentError
from opreg.formats.onnx.schemas import NUM_OUTPUTS
from opreg.shape_fns.onnx.common import as_size, expect_single, listed, optional, single
from opreg.shape_fns.onnx.microsoft.common import expect_dims, expect_together, has, head_size, rule
from opreg.shape_fns.onnx.quantisation import expect_one_or
from opreg.shape_fns.values.tensors import is_data
from opreg.shapes import DimLike, InferenceContext, Shape, all_of, any_of, equal


def expect_attention_bias(c: InferenceContext, batch: DimLike, length: DimLike, keys: DimLike) -> None:
    if has(c, "attention_bias"):
        rows, heads, _, _ = c.with_rank(c.input("attention_bias"), 4)
        for size, full, what in ((rows, batch, "rows in the batch"), (heads, c.attr("num_heads"), "heads")):
            c.require(any_of(equal(size, 1), equal(size, full)), f"attention_bias is for {size} of the {full} {what}")
        expect_dims(c, "attention_bias", batch=rows, heads=heads, length=length, keys=keys)


def _expect_mask(c: InferenceContext, name: str, batch: DimLike, length: DimLike, keys: DimLike) -> None:
    mask = optional(c, name)
    if mask is None or mask.rank is None:
        return
    is_index = name == "mask_index"  # Which has more forms.
    reason = f"{name} has the shape {mask}, but must cover {batch} rows of {keys} keys, past and new"
    c.require(mask.rank in ((1, 2, 3, 4) if is_index else (1, 2, 3)), reason)
    if mask.rank == 1:
        sizes = [batch, 3 * batch + 2, 2 * batch] if is_index else [batch, 3 * batch + 2]
        c.require(any_of(*(equal(mask[0], size) for size in sizes)), f"{name} must give each of {batch} rows a length")
    elif mask.rank == 2:
        is_dummy = is_index and all_of(equal(mask[1], 1), any_of(equal(mask[0], 1), equal(mask[0], batch)))
        c.require(any_of(is_dummy, equal(mask[0], batch)), reason)
        c.require(any_of(is_dummy, equal(mask[1], keys)), reason)
    elif mask.rank == 3:
        expect_dims(c, name, batch=batch, length=length, keys=keys)
    else:
        c.require(not c.attr("unidirectional"), f"a {name} of rank 4 cannot go with unidirectional")
        c.require(all_of(equal(mask[0], batch), equal(mask[1], 1), equal(mask[2], mask[3]), mask[3] >= keys), reason)


def _keys_in_buffer(c: InferenceContext, capacity: DimLike, length: DimLike) -> DimLike:
    """The number of keys, where the new ones are written into the past's own buffer."""
    c.require(has(c, "past_sequence_length"), "a shared buffer needs past_sequence_length", InvalidArgumentError)
    used = as_size(c, single(c, "past_sequence_length"), "past_sequence_length")
    c.require(used + length <= capacity, f"a buffer of {capacity} has no room for {length} tokens after {used}")
    return used + length


@rule("Attention QAttention")
def attention_shape(c: InferenceContext) -> tuple[Shape | None, ...]:
    (batch, length, features), heads = c.with_rank(c.input("input"), 3), c.attr("num_heads")
    width = c.with_rank(c.input("weights"), 2)[1]
    hidden = c.attr("qkv_hidden_sizes", None) or [width // 3] * 3
    c.require(len(hidden) == 3, f"qkv_hidden_sizes must have 3 entries, got {hidden}")
    c.require(equal(sum(hidden), width), f"the {width} columns of the weights must be those of Q, K and V: {hidden}")
    c.require(all_of(equal(hidden[0], hidden[1]), hidden[0] > 0, hidden[2] > 0), f"Q and K must be alike: {hidden}")
    size, value_size = head_size(c, hidden[0], heads, "Q"), head_size(c, hidden[2], heads, "V")
    expect_dims(c, "weights", features=features, columns=width)
    expect_dims(c, "bias", columns=width)
    for name in ("input_scale", "input_zero_point"):
        expect_single(c, name)
    for name in ("weight_scale", "weight_zero_point"):
        expect_one_or(c, name, width)
    keys = stored = length
    if has(c, "past"):
        c.require(not has(c, "attention_bias"), "past and attention_bias cannot both be given", InvalidArgumentError)
        c.require(c.attr(NUM_OUTPUTS) > 1, "with a past, the node must list present", InvalidArgumentError)
        past = c.with_rank(c.input("past"), 5)[3]
        expect_dims(c, "past", key_and_value=2, batch=batch, heads=heads, past=past, head_size=size)
        keys = stored = past + length
        if c.attr("past_present_share_buffer"):
            keys, stored = _keys_in_buffer(c, past, length), past
    if c.attr(NUM_OUTPUTS) > 1:
        c.merge(size, value_size, "for a cache, the head sizes of K and V")
    _expect_mask(c, "mask_index", batch, length, keys)
    expect_attention_bias(c, batch, length, keys)
    return listed(c, Shape([batch, length, hidden[2]]), Shape([2, batch, heads, stored, size]))


def _projected(c: InferenceContext) -> tuple[DimLike, ...]:
    """The batch, the numbers of queries and of new keys, and the head sizes of the keys and of the values."""
    query, key, heads = c.input("query"), c.input("key"), c.attr("num_heads")
    if key is None:
        c.require(not has(c, "value"), "value cannot be given without key", InvalidArgumentError)
        batch, length, _, _, size = c.with_rank(query, 5)
        expect_dims(c, "query", batch=batch, length=length, heads=heads, parts=3, head_size=size)
        return batch, length, length, size, size
    batch, length, hidden = c.with_rank(query, 3)
    size = head_size(c, hidden, heads, "query")
    if not has(c, "value"):
        count = c.with_rank(key, 5)[1]
        expect_dims(c, "key", batch=batch, keys=count, heads=heads, parts=2, head_size=size)
        return batch, length, count, size, size
    rank = key.rank or c.input("value").rank
    if rank is None:
        return batch, length, c.new_dim(), size, c.new_dim()
    if rank == 4:
        count = c.with_rank(key, 4)[2]
        for name in ("key", "value"):
            expect_dims(c, name, batch=batch, heads=heads, keys=count, head_size=size)
        return batch, length, count, size, size
    count, value_hidden = c.with_rank(key, 3)[1], c.with_rank(c.input("value"), 3)[2]
    expect_dims(c, "key", batch=batch, keys=count, hidden=hidden)
    expect_dims(c, "value", batch=batch, keys=count, hidden=value_hidden)
    return batch, length, count, size, head_size(c, value_hidden, heads, "value")


@rule("MultiHeadAttention")
def multi_head_attention_shape(c: InferenceContext) -> tuple[Shape | None, ...]:
    (batch, length, count, size, value_size), heads = _projected(c), c.attr("num_heads")
    expect_dims(c, "bias", features=heads * (2 * size + value_size))
    keys = stored = count
    if expect_together(c, "past_key", "past_value"):
        past = c.with_rank(c.input("past_key"), 4)[2]
        expect_dims(c, "past_key", batch=batch, heads=heads, past=past, head_size=size)
        expect_dims(c, "past_value", batch=batch, heads=heads, past=past, head_size=value_size)
        keys = stored = past + count
        if has(c, "past_sequence_length"):
            keys, stored = _keys_in_buffer(c, past, count), past
    if has(c, "cache_indirection"):
        c.require(has(c, "past_key") and has(c, "past_sequence_length"), "cache_indirection needs a shared buffer")
        groups, beams, _ = c.with_rank(c.input("cache_indirection"), 3)
        c.merge(groups * beams, batch, "the number of beams in cache_indirection and the batch")
        expect_dims(c, "cache_indirection", groups=groups, beams=beams, past=stored)
    _expect_mask(c, "key_padding_mask", batch, length, keys)
    expect_attention_bias(c, batch, length, keys)
    caches = [Shape([batch, heads, stored, last]) for last in (size, value_size)]
    return listed(c, Shape([batch, length, heads * value_size]), *caches, Shape([batch, heads, length, keys]))


@rule("RotaryEmbedding")
def rotary_embedding_shape(c: InferenceContext) -> Shape:
    x, positions = c.with_rank_at_most(c.with_rank_at_least(c.input("input"), 3), 4), c.input("position_ids")
    limit, pairs = c.with_rank(c.input("cos_cache"), 2)
    expect_dims(c, "sin_cache", positions=limit, pairs=pairs)
    if x.rank is None:
        return x
    heads, turned = c.attr("num_heads"), c.attr("rotary_embedding_dim")
    c.require(heads > 0 or not turned, "rotary_embedding_dim needs num_heads", InvalidArgumentError)
    if x.rank == 4:
        size = x[3]
    elif heads and turned:
        size = head_size(c, x[2], heads, "the input")
    else:
        size = 2 * pairs
        c.require(pairs > 0, "cos_cache cannot be empty")
        c.require(equal(x[2] % size, 0), f"the {x[2]} features of the input do not split into heads of {size}")
    c.require(turned <= size, f"rotary_embedding_dim is {turned}, but a head has {size} elements")
    c.require(turned % 2 == 0, f"rotary_embedding_dim must be even, got {turned}")
    fits = any_of(equal(2 * pairs, size), bool(turned) and equal(2 * pairs, turned))
    c.require(fits, f"the caches hold {pairs} angles for each position, but {turned or size} elements are turned")
    if not c.attr("is_packed_batching"):
        c.require(x[-2] <= limit, f"the caches hold {limit} positions, but there are {x[-2]} tokens")
    if positions.rank in (0, 1):
        first = single(c, "position_ids")
        if not is_data(first):  # The run's gather checks the rest.
            c.require(first + x[-2] <= limit, f"the caches hold {limit} positions, but {x[-2]} tokens follow {first}")
    else:
        expect_dims(c, "position_ids", batch=x[0], length=x[-2])
    return x
