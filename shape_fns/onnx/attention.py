"""Attention and the ops around it."""

from __future__ import annotations

from typing import Any

from opreg.shape_fns.onnx.common import expect, expect_stretchable, listed, optional, rule, typed
from opreg.shapes import DimLike, InferenceContext, Shape, any_of, equal
from opreg.shapes.dim import is_same

_FIRST_SHORT_MASK = 24


def _per_head(c: InferenceContext, hidden: DimLike, heads: int | None, attr: str) -> DimLike:
    c.require(heads is not None and heads > 0, f"inputs of rank 3 need a positive {attr}")
    assert heads is not None
    c.require(equal(hidden % heads, 0), f"the size {hidden} does not split into {heads} heads")
    return hidden // heads


def _by_head(c: InferenceContext, name: str, rank: int, attr: str) -> Shape:
    """An input as `[batch, heads, sequence, size]`."""
    shape = c.with_rank(c.input(name), rank)
    if rank == 4:
        return shape
    return Shape.of((shape[0], c.attr(attr), shape[1], _per_head(c, shape[2], c.attr(attr), attr)))


@rule("Attention")
def attention_shape(c: InferenceContext) -> tuple[Any, ...]:
    rank = next((c.input(name).rank for name in "QKV" if c.input(name).rank is not None), None)
    if rank is None:
        return listed(c, Shape(None), *[Shape.unknown(4)] * 3)
    c.require(rank in (3, 4), f"Q, K and V must have rank 3 or 4, got {rank}")
    batch, heads, queries, size = _by_head(c, "Q", rank, "q_num_heads")
    key, value = (_by_head(c, name, rank, "kv_num_heads") for name in "KV")
    batch = c.merge(batch, key[0], "the batch sizes of Q and K")
    size = c.merge(size, key[3], "the head sizes of Q and K")
    _, shared_heads, total = c.merge(key[:3], value[:3], "the batch, heads and length of K and V")
    c.require(shared_heads > 0, "K and V need a head")
    c.require(equal(heads % shared_heads, 0), f"{heads} query heads do not share {shared_heads} key heads evenly")
    past = optional(c, "past_key")
    c.require((past is None) == (optional(c, "past_value") is None), "past_key and past_value go together")
    if past is not None:
        length = c.with_rank(past, 4)[2]
        expect(c, "past_key", [batch, shared_heads, length, size])
        expect(c, "past_value", [batch, shared_heads, length, value[3]])
        total += length
    expect(c, "nonpad_kv_seqlen", [batch])
    scores = Shape.of((batch, heads, queries, total))
    if (mask := optional(c, "attn_mask")) is not None and mask.dims:
        # A mask that is short of keys is padded.
        fits = mask[-1] <= total if c.version >= _FIRST_SHORT_MASK else equal(mask[-1], total)
        c.require(any_of(fits, equal(mask[-1], 1)), f"attn_mask {mask} must fit the {total} keys")
        expect_stretchable(c, "attn_mask", scores[:-1] + mask[-1:])
        if len(mask) > 1 and is_same(mask[-2], 1) and not c.prove(equal(queries, 1)):
            c.warn(f"ONNX Runtime wants attn_mask {mask} to have a row for each of the {queries} queries")
    result = (batch, heads, queries, value[3]) if rank == 4 else (batch, queries, heads * value[3])
    caches = [Shape.of((batch, shared_heads, total, last)) for last in (size, value[3])]
    return listed(c, Shape.of(result), *caches, scores)


@rule("RotaryEmbedding")
def rotary_embedding_shape(c: InferenceContext) -> Shape:
    x: Shape = c.input("X")
    if x.rank is None:
        return x
    c.require(x.rank in (3, 4), f"X must have rank 3 or 4, got {x}")
    batch, _, length, size = _by_head(c, "X", x.rank, "num_heads")
    rotated = c.attr("rotary_embedding_dim") or size
    c.require(rotated <= size, f"rotary_embedding_dim {rotated} exceeds the head size {size}")
    cache = expect(c, "sin_cache", c.input("cos_cache"))
    if optional(c, "position_ids") is None:
        expect_stretchable(c, "cos_cache", Shape.of((batch, length, rotated // 2)), c.with_rank(cache, 3))
    else:
        expect_stretchable(c, "position_ids", Shape.of((batch, length)))
        c.merge(c.with_rank(cache, 2)[1], rotated // 2, "the width of the caches and half of the rotated size")
    return x


@rule("LinearAttention")
def linear_attention_shape(c: InferenceContext) -> tuple[Any, ...]:
    query, key, value = (c.with_rank(c.input(name), 3) for name in ("query", "key", "value"))
    batch, length = c.merge(c.merge(query[:2], key[:2], "the batch and length"), value[:2], "the batch and length")
    query_heads, key_heads, own_heads = c.attr("q_num_heads"), c.attr("kv_num_heads"), c.attr("v_num_heads", 0)
    sizes = _per_head(c, query[2], query_heads, "q_num_heads"), _per_head(c, key[2], key_heads, "kv_num_heads")
    value_size = _per_head(c, value[2], own_heads or key_heads, "v_num_heads")
    if own_heads:
        c.require(query_heads == key_heads, "with v_num_heads, q_num_heads must equal kv_num_heads")
        c.require(own_heads % key_heads == 0, f"{own_heads} value heads do not share {key_heads} key heads evenly")
    c.require(query_heads % key_heads == 0, f"{query_heads} query heads do not share {key_heads} key heads evenly")
    for name, width in (("decay", sizes[1] * (own_heads or key_heads)), ("beta", 1)):
        if (gate := optional(c, name)) is not None:
            last = expect(c, name, [batch, length, c.with_rank(gate, 3)[2]])[2]
            fits = any_of(equal(last, own_heads or key_heads), equal(last, width))
            c.require(fits, f"the last size of {name} must be the number of heads or {width}, got {last}")
    state = expect(c, "past_state", [batch, own_heads or key_heads, c.merge(*sizes, "the head sizes"), value_size])
    dtype = c.dtype("query" if c.input("past_state") is None else "past_state")
    result = Shape.of((batch, length, (own_heads or query_heads) * value_size))
    answers = result, typed(state, dtype), typed([batch, length] + state[1:], dtype)
    return listed(c, *answers) if len(c.op_def.outputs) == len(answers) else answers[:2]


@rule("SwiGLU GeGLU")
def gated_shape(c: InferenceContext) -> Shape:
    return expect(c, "B", c.input("A"))
