"""ONNX's attention, and the ops around it."""

from __future__ import annotations

import functools
import math

import numpy as np

from opreg import builtin_ops as raw
from opreg.errors import InvalidArgumentError
from opreg.formats.onnx.schemas import NUM_OUTPUTS
from opreg.formats.onnx.types import DTYPES
from opreg.graph import Dense, Node, Tensor
from opreg.ops.array_tools import sizes_of
from opreg.ops.nn.activations import gelu, silu
from opreg.ops.nn.attention import additive_mask, attend, band, merge_heads, rotate, split_heads
from opreg.ops.nn.common import along, as_number, cast, cast_like, count_to, dims_of, widened
from opreg.ops.onnx.common import choice, computes, decomposes, optional_input
from opreg.shapes import DimLike, TensorSpec
from opreg.shapes.dim import is_same
from opreg.transforms import trace_body

_FIRST_SHORT_MASK = 24


def _by_head(x: Tensor, heads: int) -> Tensor:
    return split_heads(x, heads) if x.ndim == 3 else x


def _bound(op: Node, name: str) -> int | None:
    size: int = op.attrs.get(name, -1)
    if size < -1:
        raise InvalidArgumentError(f"{name} must be at least -1, got {size}")
    return None if size == -1 else size


def _masks(op: Node, query: Dense, keys: DimLike) -> list[Dense]:
    """All that the node adds to its scores."""
    mask, past, lengths = (optional_input(op, name) for name in ("attn_mask", "past_key", "nonpad_kv_seqlen"))
    queries, masks = dims_of(query)[2], []
    if mask is not None:
        masks.append(additive_mask(mask, query.dtype))
        *rows, width = dims_of(mask) or [keys]
        if op.op_def.version >= _FIRST_SHORT_MASK and not is_same(width, keys):
            masks[0] = raw.PadV2(masks[0], [*[[0, 0]] * len(rows), [0, keys - width]], -math.inf)
    first: DimLike | Dense = 0 if past is None else dims_of(past)[2]
    if lengths is not None:
        if past is not None:
            raise InvalidArgumentError("nonpad_kv_seqlen cannot be given with past_key")
        first = raw.Sub(along(lengths, 0, 4), queries)
        masks.append(additive_mask(count_to(keys) < along(lengths, 0, 4), query.dtype))
    left, right = _bound(op, "left_window_size"), 0 if op.attr("is_causal") else _bound(op, "right_window_size")
    if left is not None or right is not None:
        masks.append(additive_mask(band(queries, keys, first, left, right), query.dtype))
    return masks


@decomposes("Attention")
def attention(op: Node) -> tuple[Dense, Tensor, Tensor, Dense]:
    q, k, v, mask, past_key, past_value = op.inputs[:6]
    key, value = (_by_head(x, op.attr("kv_num_heads")) for x in (k, v))
    if past_key is not None:
        key, value = raw.ConcatV2([past_key, key], 2), raw.ConcatV2([past_value, value], 2)
    query = widened(_by_head(q, op.attr("q_num_heads")))
    if DTYPES.get(op.attr("softmax_precision")) == np.float64:
        query = cast(query, "float64")
    masks, mode = _masks(op, query, dims_of(key)[2]), op.attr("qk_matmul_output_mode")
    if mode not in range(4):
        raise InvalidArgumentError(f"qk_matmul_output_mode must be 0 to 3, got {mode}")
    is_only_causal = (
        len(masks) == 1 and mask is None and op.attr("is_causal") and _bound(op, "left_window_size") is None
    )
    stages = attend(
        query,
        cast_like(key, query),
        cast_like(value, query),
        functools.reduce(raw.AddV2, masks) if masks else None,
        op.attr("scale"),
        op.attr("softcap"),
        may_mask_rows=not is_only_causal,
    )
    y = cast_like(merge_heads(stages.output) if q.ndim == 3 else stages.output, q)
    return y, key, value, cast_like((stages.products, stages.capped, stages.masked, stages.weights)[mode], q)


@computes("RotaryEmbedding")
def rotary_embedding(op: Node) -> Dense:
    x, cos, sin, positions = op.inputs
    dims, heads = dims_of(x), op.attr("num_heads")
    rows = raw.Reshape(x, [*dims[:2], heads, dims[2] // heads]) if x.ndim == 3 else x
    half = (op.attr("rotary_embedding_dim") or dims_of(rows)[3]) // 2

    def angles(cache: Tensor) -> Dense:
        """`[batch, length, half]`, with an axis for the heads."""
        table = cache if positions is None else raw.GatherV2(cache, positions, 0)
        batch, length = [1, 1, *dims_of(table)[:-1]][-2:]
        return raw.ExpandDims(raw.BroadcastTo(table, [batch, length, half]), 2 if x.ndim == 3 else 1)

    y = rotate(rows, angles(cos), angles(sin), bool(op.attr("interleaved")))
    return raw.Reshape(y, dims)


def _check_gates(op: Node) -> None:
    rule = choice(op, "update_rule", "gated_delta", "linear", "gated", "delta")
    for name, is_read in (("decay", "gated" in rule), ("beta", "delta" in rule)):
        if is_read != (optional_input(op, name) is not None):
            raise InvalidArgumentError(f"the update rule {rule!r} {'needs' if is_read else 'takes no'} {name}")


@computes("LinearAttention")
def linear_attention(op: Node) -> list[Dense]:
    """The state is `[batch, key heads, value heads of each, key size, value size]`, and all else broadcasts to it."""
    query, key, value, past, decay, beta = op.inputs
    _check_gates(op)
    (batch, length, hidden), groups = dims_of(key), op.attr("kv_num_heads")
    heads = op.attrs.get("v_num_heads") or groups
    members, key_size, value_size = heads // groups, hidden // groups, dims_of(value)[2] // heads

    def by_token(x: Tensor, *dims: DimLike) -> Dense:
        return raw.Reshape(raw.Transpose(x, [1, 0, 2]), [length, batch, groups, *dims])

    scale = op.attr("scale") or raw.Rsqrt(as_number(key_size, query.dtype))
    rows = {
        "query": by_token(query * scale, 1, op.attr("q_num_heads") // groups, key_size),
        "key": by_token(key, 1, 1, key_size),
        "value": by_token(value, members, 1, value_size),
    }
    if decay is not None:
        rows["decay"] = by_token(raw.Exp(decay), members, dims_of(decay)[2] // heads, 1)
    if beta is not None:
        rows["beta"] = by_token(raw.BroadcastTo(beta, [batch, length, heads]), members, 1, 1)
    keeps_states = op.attrs.get(NUM_OUTPUTS, 2) > 2

    def one_token(state: Tensor, *tensors: Tensor) -> list[Tensor]:
        token, shape = dict(zip(rows, tensors, strict=True)), sizes_of(state)
        if "decay" in token:
            state = state * token["decay"]
        update = token["beta"] * (token["value"] - token["key"] @ state) if "beta" in token else token["value"]
        state = raw.CheckShape(state + raw.BatchMatMulV2(token["key"], update, adj_x=True), shape)
        return [state, token["query"] @ state, state] if keeps_states else [state, token["query"] @ state]

    dims = [batch, groups, members, key_size, value_size]
    first = raw.Fill(dims, cast_like(0, query)) if past is None else raw.Reshape(past, dims)
    shapes = [first.shape, *(x.shape[1:] for x in rows.values())]
    body = trace_body(one_token, [TensorSpec(shape, query.dtype) for shape in shapes])
    (last,), collected = raw.Scan([first], list(rows.values()), [], [], body=body, num_collected=1 + keeps_states)
    outputs, *states = (raw.Transpose(x, [1, 0, *range(2, x.ndim)]) for x in collected)
    return [
        raw.Reshape(outputs, [batch, length, members * op.attr("q_num_heads") * value_size]),
        raw.Reshape(last, [batch, heads, key_size, value_size]),
        *(raw.Reshape(x, [batch, length, heads, key_size, value_size]) for x in states),
    ]


@computes("SwiGLU GeGLU")
def gated(op: Node) -> Dense:
    gate, value = op.inputs
    if op.type.endswith("SwiGLU"):
        gate = silu(gate, op.attr("alpha"))
    else:
        gate = gelu(gate, choice(op, "approximate", "none", "tanh") == "tanh")
    return raw.Mul(gate, value)
