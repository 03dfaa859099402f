"""Scaled dot-product attention, its masks and rotary embeddings, as plain formulas."""

from __future__ import annotations

import math

import attrs
import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import ShapeError
from opreg.graph import Dense, TensorLike, TensorOrArray, convert_to_tensor
from opreg.ops.math.elementwise import convert_together
from opreg.ops.nn.common import as_floats, as_number, cast, cast_like, count_to, dims_of, widened
from opreg.schema.dtypes import DType
from opreg.shapes import DimLike
from opreg.shapes.dim import is_same


@attrs.frozen
class Attention:
    """The stages of an attention. All but the last are `[..., heads, queries, keys]`."""

    products: TensorOrArray  # Scaled.
    capped: TensorOrArray
    masked: TensorOrArray
    weights: TensorOrArray
    output: TensorOrArray


def split_heads(x: TensorOrArray, heads: int) -> Dense:
    """`[batch, length, heads * size]` as `[batch, heads, length, size]`."""
    batch, length, hidden = dims_of(x)
    return raw.Transpose(raw.Reshape(x, [batch, length, heads, hidden // heads]), [0, 2, 1, 3])


def merge_heads(x: TensorOrArray) -> Dense:
    """The inverse of `split_heads`."""
    batch, heads, length, size = dims_of(x)
    return raw.Reshape(raw.Transpose(x, [0, 2, 1, 3]), [batch, length, heads * size])


def additive_mask(mask: TensorOrArray, dtype: DType | None) -> Dense:
    """What to add to the scores: for a bool mask, 0 where it is true and -inf where it is false."""
    if mask.dtype != np.bool_:
        return cast(mask, dtype)
    return raw.SelectV2(mask, np.zeros((), dtype), np.full((), -np.inf, dtype))


def band(
    queries: DimLike, keys: DimLike, first: DimLike | TensorOrArray = 0, left: int | None = None, right: int | None = 0
) -> Dense:
    """`[..., queries, keys]`: whether a key is at most `left` before its query and `right` after it. None is no bound.

    The first query stands at the key `first`, which may be int64 of shape `[..., 1, 1]`. The defaults are causal.
    """
    ahead = raw.Sub(count_to(keys), raw.AddV2(raw.ExpandDims(count_to(queries), 1), first))
    if left is None:
        return raw.LessEqual(ahead, keys if right is None else right)
    allowed = raw.GreaterEqual(ahead, -left)
    return allowed if right is None else raw.LogicalAnd(allowed, raw.LessEqual(ahead, right))


def _in_groups(x: TensorOrArray, heads: DimLike, groups: DimLike) -> TensorOrArray:
    """`[..., heads, a, b]`, or what broadcasts to it, as `[..., groups, heads / groups, a, b]`."""
    dims = dims_of(x)
    if len(dims) < 3:
        return x
    if is_same(dims[-3], 1):
        return raw.ExpandDims(x, -3)
    if not is_same(dims[-3], heads):
        x = raw.BroadcastTo(x, [*dims[:-3], heads, *dims[-2:]])
    return raw.Reshape(x, [*dims[:-3], groups, heads // groups, *dims[-2:]])


def _out_of_groups(x: TensorOrArray) -> Dense:
    *batch, groups, members, rows, columns = dims_of(x)
    return raw.Reshape(x, [*batch, groups * members, rows, columns])


def attend(
    query: TensorOrArray,
    key: TensorOrArray,
    value: TensorOrArray,
    mask: TensorOrArray | None = None,
    scale: float | None = None,
    softcap: float = 0.0,
    may_mask_rows: bool = False,
) -> Attention:
    """Attention of `[..., heads, length, size]`, in at least float32. Adjacent query heads may share a key head.

    `mask` is bool or additive. A query that it leaves no key gives NaN, or zeros if `may_mask_rows`.
    """
    query, key, value = widened(query), widened(key), widened(value)
    query_dims, key_dims = dims_of(query, "attention"), dims_of(key, "attention")
    mask = None if mask is None else additive_mask(mask, query.dtype)
    heads, groups = (dims[-3] if len(dims) > 2 else 1 for dims in (query_dims, key_dims))
    is_grouped = not (is_same(groups, heads) or is_same(groups, 1) or is_same(heads, 1))
    if is_grouped:
        if isinstance(heads, int) and isinstance(groups, int) and (not groups or heads % groups):
            raise ShapeError(f"{heads} query heads do not share {groups} key heads evenly")
        query, key, value = _in_groups(query, heads, groups), raw.ExpandDims(key, -3), raw.ExpandDims(value, -3)
        mask = None if mask is None else _in_groups(mask, heads, groups)

    size = query_dims[-1]
    if scale is None and isinstance(size, int):
        scale = 1 / math.sqrt(max(size, 1))
    factor = raw.Rsqrt(as_number(size, query.dtype)) if scale is None else scale
    products = raw.Mul(raw.BatchMatMulV2(query, key, adj_y=True), factor)
    capped = raw.Mul(raw.Tanh(raw.RealDiv(products, softcap)), softcap) if softcap > 0 else products
    masked = capped if mask is None else raw.AddV2(capped, mask)
    if mask is None or not may_mask_rows:
        weights = raw.Softmax(masked)
        output = raw.BatchMatMulV2(weights, value)
    else:  # Such a row attends to all keys and is then dropped, which keeps NaN out of the gradients too.
        is_blind = raw.All(raw.Equal(mask, -math.inf), [-1] if mask.ndim else np.zeros(0, int), keep_dims=True)
        weights = raw.Softmax(raw.AddV2(capped, raw.SelectV2(is_blind, 0, mask)))
        output = raw.SelectV2(is_blind, 0, raw.BatchMatMulV2(weights, value))
        weights = raw.SelectV2(is_blind, 0, weights)
    stages = products, capped, masked, weights, output
    return Attention(*map(_out_of_groups, stages)) if is_grouped else Attention(*stages)


def rotate(x: TensorOrArray, cos: TensorOrArray, sin: TensorOrArray, interleaved: bool = False) -> Dense:
    """Turns pairs of the first `2 * cos.shape[-1]` elements of each row of `x`, and keeps the rest.

    A pair is two neighbours if `interleaved`, and otherwise one element from each half.
    """
    *rows, size = dims_of(x)
    half = dims_of(cos)[-1]
    if interleaved:
        first, second = x[..., 0 : 2 * half : 2], x[..., 1 : 2 * half : 2]
    else:
        first, second = x[..., :half], x[..., half : 2 * half]
    parts = [first * cos - second * sin, first * sin + second * cos]
    if interleaved:
        parts = [raw.Reshape(raw.Pack(parts, axis=-1), [*rows, 2 * half])]
    if not is_same(size, 2 * half):
        parts.append(x[..., 2 * half :])
    return raw.ConcatV2(parts, -1) if len(parts) > 1 else convert_to_tensor(parts[0])


def scaled_dot_product_attention(
    query: TensorLike,
    key: TensorLike,
    value: TensorLike,
    mask: TensorLike | None = None,
    *,
    is_causal: bool = False,
    scale: float | None = None,
    softcap: float = 0.0,
    name: str | None = None,
) -> Dense:
    """`softmax(query @ key.T * scale + mask) @ value`, for inputs of shape `[..., heads, length, size]`.

    `scale` is `size**-0.5` by default. A bool `mask` is true where a query may attend; a query with no such key gives
    zeros. If `is_causal`, query `i` sees no key after `i`. Adjacent query heads may share a head of `key` and `value`.
    A positive `softcap` holds the scores within that bound, by tanh, before the mask is added.
    """
    q, k, v = convert_together(as_floats(query), key, value)
    if min(len(dims_of(x, "attention")) for x in (q, k, v)) < 2:
        raise ShapeError(f"query, key and value must have rank 2 or more, got {q.shape}, {k.shape} and {v.shape}")
    dtype = widened(q).dtype
    bias = None if mask is None else additive_mask(convert_to_tensor(mask), dtype)
    if is_causal:
        causal = additive_mask(band(q.shape[-2], k.shape[-2]), dtype)
        bias = causal if bias is None else raw.AddV2(bias, causal)
    output = attend(q, k, v, bias, scale, softcap, may_mask_rows=mask is not None).output
    return convert_to_tensor(cast_like(output, q), name=name)
