"""GroupQueryAttention. Each row of the batch has its own number of past tokens, so the cache is rebuilt by a gather."""

from __future__ import annotations

from collections.abc import Sequence

import attrs
import numpy as np

from opreg import builtin_ops as raw
from opreg.graph import Node, Tensor
from opreg.ops.nn.attention import additive_mask, attend, merge_heads, rotate, split_heads
from opreg.ops.nn.normalisation import rms_normalization
from opreg.ops.onnx.calling import named_inputs
from opreg.ops.onnx.common import INT64, Size, arange, cast, dtype_of, larger, pad_axis, reshape, single, widened
from opreg.ops.onnx.microsoft.attention import angles_at
from opreg.ops.onnx.microsoft.blocks import unpacked
from opreg.ops.onnx.microsoft.common import decomposes, plus, refuse
from opreg.ops.onnx.quantisation import UINT8, dequantise, saturate
from opreg.registry import cost
from opreg.shapes import DimLike
from opreg.transforms import known_dims


@attrs.frozen
class _Lengths:
    """Counts of tokens. The tensors are `[batch, 1]`, but for `is_prompt`."""

    longest: Size
    is_prompt: Tensor
    before: Tensor  # The position of the first query.
    after: Tensor  # All that are not padding.


def _lengths(given: dict[str, Tensor], batch: DimLike, length: DimLike) -> _Lengths:
    longest, after = single(given["total_sequence_length"]), reshape(cast(given["seqlens_k"], INT64), [batch, 1]) + 1
    after = raw.Guard(
        after, (after > 0) & (after <= longest), message="seqlens_k must be in [0, total_sequence_length)"
    )
    if "query_seqlens" in given:
        new, is_prompt = cast(given["query_seqlens"], INT64)[:, None], raw.Equal(0, 1)
        before = after - raw.Guard(new, (new >= 0) & (new <= length), message="query_seqlens is not within the queries")
    else:
        is_prompt = raw.Equal(longest, length, T=INT64)
        before = raw.SelectV2(is_prompt, 0, after - length)
    before = raw.Guard(before, before >= 0, message="seqlens_k leaves no room for the new tokens")
    return _Lengths(longest, is_prompt, before, after)


def _by_head(op: Node, given: dict[str, Tensor]) -> Sequence[Tensor]:
    heads, key_heads = op.attr("num_heads"), op.attr("kv_num_heads")
    if "key" in given:
        pairs = zip(("query", "key", "value"), (heads, key_heads, key_heads), strict=True)
        return [split_heads(widened(given[name]), count) for name, count in pairs]
    packed = split_heads(widened(given["query"]), heads + 2 * key_heads)
    return raw.SplitV(packed, [heads, key_heads, key_heads], 1, num_split=3)


def _prepared(op: Node, given: dict[str, Tensor], x: Tensor, name: str, lengths: _Lengths) -> Tensor:
    """The queries ("q") or the keys ("k"), normalised and turned."""
    if f"{name}_norm_weight" in given:
        epsilon = op.attr(f"{name}_norm_epsilon") or op.attr("qk_norm_epsilon")
        x = rms_normalization(x, given[f"{name}_norm_weight"], epsilon=epsilon)
    if not op.attr("do_rotary"):
        return x
    steps = arange(0, x.shape[2])
    if "position_ids" in given:  # A prompt reads only the first of them.
        ids = given["position_ids"]
        positions = raw.SelectV2(lengths.is_prompt, ids[:1, :1] + steps, ids[:, : x.shape[2]])
    else:
        positions = raw.Minimum(lengths.before + steps, lengths.longest - 1)  # Padding may lie past the caches.
    cos, sin = angles_at(positions[:, None], given["cos_cache"], given["sin_cache"])
    return rotate(x, cos, sin, bool(op.attr("rotary_interleaved")))


def _evicted(count: Tensor, capacity: DimLike, window: int) -> Tensor:
    """How many of `count` tokens a sliding cache has dropped. It drops all its slack at once."""
    step = capacity - window + 1
    return (raw.Maximum(count - capacity, 0) + (step - 1)) // step * step


@attrs.frozen
class _Cache:
    """The past keys or values, then the new ones, then a row of zeros; and how they are quantised."""

    rows: Tensor
    scale: Tensor | None
    bits: int

    @classmethod
    def of(cls, op: Node, given: dict[str, Tensor], name: str, new: Tensor) -> _Cache:
        bits, past, scale = op.attr("kv_cache_bit_width"), given.get(f"past_{name}"), None
        if not bits:
            new = cast(new, dtype_of(given["query"]))
        else:
            shape = [new.shape[1], 1, new.shape[3]] if op.attr("k_quant_type") == "PER_CHANNEL" else []
            scale = reshape(given[f"{name[0]}_scale"], shape)
            new = new / scale
            if bits == 4:
                numbers = cast(raw.Minimum(raw.Maximum(raw.Rint(new), -8), 7) + 8, UINT8)
                new = numbers[..., ::2] + numbers[..., 1::2] * 16
            else:
                new = saturate(new, None, np.dtype("int8") if past is None else dtype_of(past))
        new = pad_axis(new, 2, 0, 1)
        return cls(new if past is None else raw.ConcatV2([past, new], 2), scale, bits)

    def at(self, places: Tensor) -> Tensor:
        return raw.GatherV2(self.rows, places, 2, batch_dims=1)

    def as_floats(self, stored: Tensor) -> Tensor:
        if self.scale is None:
            return widened(stored)
        if self.bits == 4:
            return (cast(unpacked(stored, 4), dtype_of(self.scale)) - 8) * self.scale
        return dequantise(stored, self.scale, None)


def _with_sink(
    op: Node, sink: Tensor | None, key: Tensor, value: Tensor, mask: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """A sink is one more key, of zeros, whose score is all in the mask."""
    if sink is None and op.attr("smooth_softmax") != 1:
        return key, value, mask
    last = raw.Equal(arange(0, key.shape[2] + 1), key.shape[2])
    mask = raw.SelectV2(last, 0 if sink is None else widened(sink)[:, None, None], pad_axis(mask, 3, 0, 1))
    return pad_axis(key, 2, 0, 1), pad_axis(value, 2, 0, 1), mask


@attrs.frozen
class _Layout:
    """Where the token at each position lies among the rows of a `_Cache`. The tensors are `[batch, 1]`."""

    past: DimLike
    new: DimLike
    first: Tensor | int  # The position of the past's first row.
    kept: Tensor  # That of the first new row.
    end: Tensor

    @classmethod
    def of(cls, op: Node, given: dict[str, Tensor], lengths: _Lengths, new: DimLike) -> _Layout:
        past, is_sliding = given["past_key"].shape[2] if "past_key" in given else 0, op.attr("sliding_window_cache")
        kept = lengths.before + (given["query"].shape[1] - new)  # A shared cache already holds the queries' keys.
        first = _evicted(kept, past, op.attr("local_window_size")) if is_sliding else 0
        kept = raw.Guard(kept, kept - first <= past, message="seqlens_k counts more past tokens than past_key holds")
        return cls(past, new, first, kept, lengths.after if is_sliding or "query_seqlens" in given else kept + new)

    def rows(self, positions: Tensor) -> Tensor:
        rows = raw.SelectV2(positions < self.kept, positions - self.first, positions - self.kept + self.past)
        return raw.SelectV2(positions < self.end, rows, self.past + self.new)


def _visible(op: Node, lengths: _Lengths, length: DimLike, positions: Tensor) -> Tensor:
    """`[batch, 1, queries, keys]`, for keys at these positions."""
    behind = (lengths.before + arange(0, length))[:, None, :, None] - positions[:, None, None]
    is_seen, window = (positions < lengths.after)[:, None, None], op.attr("local_window_size")
    is_seen = is_seen & (behind >= 0) if op.attr("causal") else is_seen
    return is_seen & (behind < window) if window >= 0 else is_seen


@decomposes("GroupQueryAttention")
def group_query_attention(op: Node) -> list[Tensor]:
    given, window, dtype = named_inputs(op), op.attr("local_window_size"), dtype_of(op.inputs[0])
    query, key, value = _by_head(op, given)
    batch, _, length, _ = query.shape
    lengths = _lengths(given, batch, length)
    query, key = _prepared(op, given, query, "q", lengths), _prepared(op, given, key, "k", lengths)
    caches = _Cache.of(op, given, "key", key), _Cache.of(op, given, "value", value)
    layout = _Layout.of(op, given, lengths, key.shape[2])

    bias = widened(given["attention_bias"]) if "attention_bias" in given else None
    if op.attr("sliding_window_cache"):  # The first queries may see keys that the next cache no longer holds.
        refuse(op, "qk_output")
        resident = _evicted(layout.end, layout.past, window) + arange(0, layout.past)
        presents = [cache.at(layout.rows(resident)) for cache in caches]
        positions = layout.first + arange(0, layout.past + layout.new)
        stored = [cache.at(layout.rows(positions)) for cache in caches]
        if bias is not None:
            bias = raw.BroadcastTo(bias, [batch, *bias.shape[1:]])
            bias = raw.GatherV2(bias, raw.Minimum(positions, lengths.longest - 1), 3, batch_dims=1)
    else:
        presents = [cache.at(layout.rows(arange(0, larger(lengths.longest, layout.past)))) for cache in caches]
        positions = arange(0, lengths.longest)[None]
        stored = [present[:, :, : lengths.longest] for present in presents]
    key, value = (cache.as_floats(rows) for cache, rows in zip(caches, stored, strict=True))

    is_seen = _visible(op, lengths, length, positions)
    operands = _with_sink(op, given.get("head_sink"), key, value, plus(additive_mask(is_seen, query.dtype), bias))
    stages = attend(query, *operands, op.attr("scale") or None, op.attr("softcap"), may_mask_rows=window >= 0)
    outputs: list[Tensor] = [cast(merge_heads(stages.output), dtype), *presents]
    if op.attr("kv_cache_bit_width"):
        outputs[0] = raw.PreventGradient(outputs[0], message="its cache is quantised")
    if op.attr("num_outputs") > 3:
        scores = (stages.weights if op.attr("qk_output") == 2 else stages.masked)[..., : key.shape[2]]
        outputs.append(cast(raw.SelectV2(is_seen, scores, 0), dtype))
    return outputs


@cost("com.microsoft::GroupQueryAttention")
def group_query_attention_cost(op: Node) -> DimLike:
    """Every query meets every key, in two products. The decomposition would count a sink as one more key."""
    given, output = named_inputs(op), op.flat_outputs[0]
    if op.attr("sliding_window_cache"):
        keys: DimLike = given["past_key"].shape[2] + output.shape[1]
    else:
        (keys,) = known_dims(given["total_sequence_length"])
    count: DimLike = 2 * output.shape.num_elements() * keys
    return count
