import attrs
import numpy as np

from runtime_cases.harness import Case, maker


def mask_for(d, batch, length, keys, is_index):
    """Each form. All but the last hide no row's first key, so that no softmax is over hidden keys alone."""
    rows = d.ints(0, 1, batch, length, keys)
    rows[..., 0] = 1
    ends = d.ints(1, keys, batch)
    forms = [None, rows, rows[:, 0].copy(), ends, np.concatenate([ends, d.ints(0, 0, 2 * batch + 2)])]
    if is_index:
        forms += [np.concatenate([ends, ends // 3]), d.ints(0, 1, d.pick(1, batch), 1)]
    return d.pick(*forms)


def attention_attrs(d, heads):
    return {
        "num_heads": heads,
        "unidirectional": d.size(0, 1),
        "scale": d.maybe(0.4),
        "mask_filter_value": d.maybe(-3.0),
    }


def bias_for(d, batch, heads, length, keys, dtype="float32"):
    return d.maybe(d.floats(d.pick(1, batch), d.pick(1, heads), length, keys, dtype=dtype))


@maker
def attention(d):
    batch, length, features, heads, size = d.sizes(5)
    past = d.maybe(d.floats(2, batch, heads, d.size(0, 3), size))
    found, keys = attention_attrs(d, heads), length + (0 if past is None else past.shape[3])
    hidden = [heads * size] * 2 + [heads * (size if past is not None else d.size())]
    found["qkv_hidden_sizes"] = hidden if hidden[1] != hidden[2] else d.maybe(hidden)
    inputs = [d.floats(batch, length, features), d.floats(features, sum(hidden)), d.maybe(d.floats(sum(hidden)))]
    inputs += [mask_for(d, batch, length, keys, True), past]
    inputs += [bias_for(d, batch, heads, length, keys) if past is None else None]
    return Case("Attention", inputs, found, 1 if past is None else 2, weights=d.pick((), (1, 2)), tolerance=2e-3)


@maker
def attention_forms_without_a_cpu_kernel(d):
    """A square mask of which a corner is used, and a past with room for the new tokens."""
    (batch, length, past), found = d.sizes(3), {"num_heads": 2}
    inputs, buffer = [d.floats(batch, length, 3), d.floats(3, 12), d.floats(12)], d.floats(2, batch, 2, 9, 2)
    mask, keys = d.ints(0, 1, batch, 1, 9, 9) | np.eye(9, dtype="int32"), past + length
    twin = Case("Attention", [*inputs, mask[:, 0, past:keys, :keys].copy(), buffer[..., :past, :].copy()], found, 2)
    inputs += [mask, buffer, None, np.array(past, "int32")]
    found = found | {"past_present_share_buffer": 1}
    return Case("Attention", inputs, found, 2, twin=twin, specified=lambda y, cache: (y, cache[..., :keys, :]))


@maker
def q_attention(d):
    (batch, length, features, heads, size), dtype = d.sizes(5), d.pick("uint8", "int8")
    past, width = d.maybe(d.floats(2, batch, heads, d.size(0, 3), size)), 3 * heads * size
    per_column, keys = d.pick([], [width]), length + (0 if past is None else past.shape[3])
    inputs = [d.bytes("uint8", batch, length, features), d.weights(dtype, features, width), d.floats(width)]
    inputs += [d.scales(around=0.01), d.scales(*per_column, around=0.01), mask_for(d, batch, length, keys, True)]
    inputs += [d.maybe(d.bytes("uint8")), d.maybe(d.weights(dtype, *per_column)), past]
    return Case("QAttention", inputs, attention_attrs(d, heads), 1 if past is None else 2, (1,), tolerance=2e-3)


@maker
def multi_head_attention(d):
    batch, length, heads, size = d.sizes(4)
    form = d.pick("plain", "past", "projected")
    count, value_size = d.pick(length, d.size()), d.size() if form == "plain" else size
    query, past = d.floats(batch, length, heads * size), d.size(0, 3) if form == "past" else 0
    if form == "projected":
        pair = [d.floats(batch, heads, count, size) for _ in "kv"]
    else:
        pair = [d.floats(batch, count, heads * last) for last in (size, value_size)]
    inputs = [query, *pair, d.maybe(d.floats(heads * (2 * size + value_size)))]
    inputs += [mask_for(d, batch, length, past + count, False), bias_for(d, batch, heads, length, past + count)]
    inputs += [d.floats(batch, heads, past, size) for _ in "kv" if form == "past"]
    outputs = d.pick(3, 4) if form == "past" else d.pick(1, 3, 4)
    return Case("MultiHeadAttention", inputs, attention_attrs(d, heads), outputs, tolerance=2e-3)


@maker
def packed_multi_head_attention(d):
    batch, length, heads, size = d.sizes(4)
    packed, bias = d.floats(batch, length, heads, 3, size), d.maybe(d.floats(3 * heads * size))
    parts = [packed[..., i, :].reshape(batch, length, -1).copy() for i in range(3)]
    twin = Case("MultiHeadAttention", [*parts, bias], attention_attrs(d, heads))
    inputs = d.pick([packed, None, None, bias], [parts[0], packed[..., 1:, :].copy(), None, bias])
    return attrs.evolve(twin, inputs=inputs, twin=twin)


@maker
def multi_head_attention_with_beams(d):
    groups, beams, heads, used = d.sizes(4, 1, 3)
    batch, indirection = groups * beams, d.ints(0, beams - 1, groups, beams, 5)
    new, pasts = [d.floats(batch, 1, heads * 4) for _ in "qkv"], [d.floats(batch, heads, 5, 4) for _ in "kv"]
    rows = (indirection + beams * np.arange(groups)[:, None, None]).reshape(batch, 5)
    picked = [past[rows[:, :used], :, np.arange(used)].swapaxes(1, 2).copy() for past in pasts]
    twin = Case("MultiHeadAttention", [*new, None, None, None, *picked], {"num_heads": heads}, 3)
    inputs = [*new, None, None, None, *pasts, np.array([used], "int32"), indirection]
    return attrs.evolve(twin, inputs=inputs, twin=twin, specified=lambda y, k, v: (y, k[:, :, used], v[:, :, used]))


@maker
def rotary_embedding(d):
    (batch, length, heads, pairs), dtype = d.sizes(4), d.pick("float32", "float16")
    size = 2 * pairs + d.pick(0, 0, 2)
    found = {"interleaved": d.size(0, 1), "scale": d.maybe(2.0)}
    if size > 2 * pairs or d.pick(False, True):
        found |= {"num_heads": heads, "rotary_embedding_dim": 2 * pairs}
    x = d.floats(*d.pick([batch, length, heads * size], [batch, heads, length, size]), dtype=dtype)
    positions = d.pick(d.ints(0, 3, 1), d.ints(0, 3), d.ints(0, 6, batch, length)).astype("int64")
    caches = [d.floats(7, pairs, dtype=dtype) for _ in range(2)]
    return Case("RotaryEmbedding", [x, positions, *caches], found, weights=d.pick((), (2, 3)))


def _step(d, kind):
    """The number of new tokens, each row's total, and the size of the past's buffer."""
    batch, length, past = d.size(1, 3), d.size(2, 4), d.size()
    if kind == "prompt":
        return length, np.append(d.ints(1, length, batch - 1), length), d.pick(0, length + 2)
    if kind == "token":
        return 1, np.append(d.ints(1, past + 1, batch - 1), past + 1), d.pick(past, past + 3)
    return length, np.array([past + length]), d.pick(past, past + length + 1)


def _only_rows(counts, x, axis):
    kept = np.arange(x.shape[axis]) < np.reshape(counts, [-1, 1])
    return np.where(kept[:, :, None] if axis == 1 else kept[:, None, :, None], x, 0)


def _grouped(d, length, totals, past, dtype="float32", count=None, **found):
    batch, total, key_heads, size = len(totals), int(max(totals)), d.size(1, 2), d.pick(16, 32)
    heads, count = key_heads * d.size(1, 2), length if count is None else count
    shapes = (length, heads), (count, key_heads), (count, key_heads)
    parts = [d.floats(batch, rows, number * size, dtype=dtype) / 2 for rows, number in shapes]
    inputs = [np.concatenate(parts, 2), None, None] if count and d.pick(False, True) else parts
    inputs += [d.floats(batch, key_heads, past, size, dtype=dtype) / 2 for _ in "kv"]
    inputs += [(totals - 1).astype("int32").reshape(d.pick([-1], [-1, 1])), np.array(d.pick(total, [total]), "int32")]
    rotates, pairs = d.size(0, 1), d.pick(8, size // 2)
    inputs += [d.floats(20, pairs, dtype=dtype) if rotates else None for _ in range(2)]
    inputs += [d.maybe(d.ints(0, 9, batch, length, dtype="int64")), bias_for(d, batch, heads, length, total, dtype)]
    inputs += [d.pick(None, None, d.floats(heads, dtype=dtype))]
    found = {"local_window_size": d.pick(None, None, 1, 2), "smooth_softmax": d.pick(None, None, 1)} | found
    found |= {"num_heads": heads, "kv_num_heads": key_heads, "scale": d.maybe(0.2), "softcap": d.maybe(1.5)}
    found |= {"do_rotary": rotates, "rotary_interleaved": d.size(0, 1)}

    def specified(y, *others):
        return _only_rows(totals, y, 1), *(_only_rows(totals, x, 2) for x in others)

    return Case("GroupQueryAttention", inputs, found, 3, weights=d.pick((), (6, 7, 8)), specified=specified)


@maker
def group_query_attention(d):
    length, totals, past = _step(d, d.pick("prompt", "token", "chunk"))
    found = d.pick({}, {}, {"causal": 0, "local_window_size": None}, {"qk_output": d.size(1, 2)})
    case = _grouped(d, length, totals, past, d.pick("float32", "float32", "float16"), **found)
    if past == 0 and d.pick(False, True):
        case.inputs[3:5] = None, None
    return attrs.evolve(case, outputs=4) if "qk_output" in found else case


@maker
def group_query_attention_on_a_shared_cache(d):
    length, total = d.size(1, 3), d.size(3, 5)
    return _grouped(d, length, np.array([total]), total, count=0)


@maker
def group_query_attention_of_padded_chunks(d):
    batch, length = d.size(1, 3), d.size(1, 3)
    new = d.ints(0, length, batch)
    totals = d.ints(1, 4, batch) + new
    case = _grouped(d, length, totals, 9)
    case.inputs[6], case.inputs[10] = np.array(9, "int32"), d.maybe(d.floats(1, 1, length, 9))
    case.inputs.extend([None] * 4 + [new])

    def specified(y, *caches):
        return _only_rows(new, y, 1), *(_only_rows(totals, cache, 2) for cache in caches)

    return attrs.evolve(case, specified=specified)


@maker
def group_query_attention_with_a_sliding_cache(d):
    (length, totals, _), window = _step(d, d.pick("token", "chunk")), d.size(1, 3)
    capacity = window + d.size(0, 2)
    case = _grouped(d, length, totals + d.size(0, 5), capacity, local_window_size=window, sliding_window_cache=1)
    totals, step = case.inputs[5].ravel() + 1, capacity - window + 1
    held = totals - step * -(-np.maximum(totals - capacity, 0) // step)
    return attrs.evolve(case, specified=lambda y, *caches: (y, *(_only_rows(held, cache, 2) for cache in caches)))


@maker
def group_query_attention_with_a_quantised_cache(d):
    length, totals, past = _step(d, d.pick("prompt", "token", "chunk"))
    kind, bits = d.pick("PER_TENSOR", "PER_CHANNEL"), d.pick(4, 8)
    case = _grouped(d, length, totals, past, k_quant_type=kind, v_quant_type=kind, kv_cache_bit_width=bits)
    batch, heads, _, size = case.inputs[3].shape
    case.inputs[3:5] = [d.bytes("int8" if bits == 8 else "uint8", batch, heads, past, size * bits // 8) for _ in "kv"]
    shape = [1] if kind == "PER_TENSOR" else [1, heads, 1, size]
    case.inputs.extend(d.scales(*shape, around=2.0 ** (1 - bits)) for _ in "kv")
    return attrs.evolve(case, tolerance=2e-2)


@maker
def group_query_attention_with_norms(d):
    query, key, value = (d.floats(2, 3, heads * 8) for heads in (2, 1, 1))
    gains, lengths = [d.floats(8) for _ in "qk"], [None, None, np.array([2, 2], "int32"), np.array(3, "int32")]

    def normalised(x, gain, epsilon):
        heads = x.reshape(2, 3, -1, 8)
        return (heads / np.sqrt(np.mean(heads**2, -1, keepdims=True) + epsilon) * gain).reshape(x.shape)

    found = {"num_heads": 2, "kv_num_heads": 1}
    inputs = [normalised(query, gains[0], 0.5), normalised(key, gains[1], 0.25), value, *lengths]
    twin = Case("GroupQueryAttention", inputs, found, 3)
    found = found | {"qk_norm_epsilon": 0.5, "k_norm_epsilon": 0.25}
    return Case("GroupQueryAttention", [query, key, value, *lengths, *[None] * 7, *gains], found, 3, twin=twin)
