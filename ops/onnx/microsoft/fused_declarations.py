"""The declarations of the ops on floats. Names, orders and defaults are ONNX Runtime's."""

from opreg.ops.onnx.microsoft.declarations import FLOATS, WINDOW, add

T = f"T: {FLOATS}"
_BIAS = "bias: T?  # `[hidden]`"
_ATTENTION_BIAS = "attention_bias: T?  # `[batch or 1, heads or 1, length, keys]`, added to the scores."
_SCALE = "scale: float = 0.0  # What the scores are multiplied by; 0 stands for `head_size**-0.5`."
ATTENTION = [
    "num_heads: int >= 1",
    "unidirectional: int = 0  # Whether a token sees none after it.",
    "mask_filter_value: float = -10000.0  # What the mask adds to the scores that it hides.",
    _SCALE,
]
MASK = "int32?  # `[batch, keys]` or `[batch, length, keys]`, 0 to hide; or a vector: the rows' ends, then starts."
PAST = "[2, batch, heads, past, head_size]"
_TRANSPOSES = ["alpha: float = 1.0", "transA: int = 0", "transB: int = 0"]
_STATISTICS = ["mean: float?", "inv_std_var: float?", "input_skip_bias_sum: T?"]
_EPSILON = "epsilon: float = 1e-12"

add("Gelu", "`X` times the normal distribution function of it.", ["X: T"], ["Y: T"], [T])
add("BiasGelu", "Gelu of `A + B`.", ["A: T", "B: T  # One for each of the last axis."], ["C: T"], [T])
add("FastGelu", "Gelu of `X + bias`, approximated by tanh.", ["X: T", _BIAS], ["Y: T"], [T])
add("QuickGelu", "`X * sigmoid(alpha * X)`.", ["X: T"], ["Y: T"], [T, "alpha: float = 1.702"])
add("GemmFastGelu", "FastGelu of `X @ W + bias`.", ["X: T", "W: T", _BIAS], ["Y: T"], [T])
add("BiasSplitGelu", "One half of `X + bias` times Gelu of the other.", ["X: T", "bias: T"], ["Y: T"], [T])
add("BiasAdd", "`X + bias + skip`.", ["X: T", "bias: T", "skip: T"], ["Y: T"], [T])
add("TransposeMatMul", "An older name of FusedMatMul.", ["A: T", "B: T"], ["Y: T"], [T, *_TRANSPOSES])
add(
    "FusedMatMul",
    "`alpha * A @ B`, of operands that may be transposed.",
    ["A: T", "B: T"],
    ["Y: T"],
    [T, *_TRANSPOSES, "transBatchA: int = 0  # Whether the rows are the first axis.", "transBatchB: int = 0"],
)
add(
    "FusedGemm",
    "Gemm, then an activation.",
    ["A: T", "B: T", "C: T?"],
    ["Y: T"],
    [T, *_TRANSPOSES, "beta: float = 1.0", "activation: string = ''"]
    + [f"activation_{name}: float?" for name in ("alpha", "beta", "gamma")],
)
add(
    "FusedConv",
    "Conv, plus `Z`, then an activation.",
    ["X: T", "W: T", "B: T?", "Z: T?  # Of the shape of the result."],
    ["Y: T"],
    [
        T,
        *WINDOW,
        "dilations: list(int)?",
        "group: int = 1",
        "activation: string = ''",
        "activation_params: list(float)?",
    ],
)
add(
    "CDist",
    "The distance of each row of `A` from each row of `B`.",
    ["A: T", "B: T"],
    ["C: T"],
    [T, "metric: {'sqeuclidean', 'euclidean'} = 'sqeuclidean'"],
)
add("Inverse", "The inverse of each matrix.", ["X: T"], ["Y: T"], [T])
add("Trilu", "ONNX's Trilu, for opsets before 14.", ["X: T", "k: int64?"], ["Y: T"], ["T: type", "upper: int = 1"])
add(
    "onnx::SimplifiedLayerNormalization",
    "`X / sqrt(mean(X**2) + epsilon) * scale`, over the axes from `axis` on.",
    ["X: T", "scale: V"],
    ["Y: V", "inv_std_var: any?"],
    [T, f"V: {FLOATS}", "axis: int = -1", "epsilon: float = 1e-5", "stash_type: int = 1"],
)
add(
    "SkipLayerNormalization",
    "Layer normalisation of `input + skip + bias`.",
    ["input: T", "skip: T", "gamma: T", "beta: T?", _BIAS],
    ["output: T", *_STATISTICS],
    [T, _EPSILON],
)
add(
    "SkipSimplifiedLayerNormalization",
    "RMS normalisation of `input + skip + bias`.",
    ["input: T", "skip: T", "gamma: T", _BIAS],
    ["output: T", *_STATISTICS],
    [T, _EPSILON],
)
add(
    "EmbedLayerNormalization",
    "Layer normalisation of the sum of BERT's embeddings of words, positions and segments.",
    [
        *("input_ids: int32  # `[batch, length]`", "segment_ids: int32?"),
        *("word_embedding: T", "position_embedding: T", "segment_embedding: T?", "gamma: T", "beta: T"),
        *("mask: int32?", "position_ids: int32?"),
    ],
    ["output: T", "mask_index: int32?  # The number of ones in each row of `mask`.", "embedding_sum: T?"],
    [T, _EPSILON, "mask_index_type: int = 1  # A hint to ONNX Runtime's inference of shapes."],
)
add(
    "RotaryEmbedding",
    "Turns pairs of elements in each head by the angles of their token's position.",
    [
        "input: T  # `[batch, length, hidden]` or `[batch, heads, length, head_size]`",
        "position_ids: int64  # `[batch, length]`, or the position of the first token.",
        "cos_cache: T  # `[positions, pairs]`",
        "sin_cache: T",
    ],
    ["output: T"],
    [
        *(T, "interleaved: int = 0", "num_heads: int >= 0 = 0", "rotary_embedding_dim: int >= 0 = 0"),
        *("is_packed_batching: int = 0", "scale: float = 1.0"),
    ],
)
add(
    "Attention",
    "Self-attention of `input @ weights + bias`, which holds the queries, keys and values side by side.",
    [
        *("input: T  # `[batch, length, hidden]`", "weights: T", "bias: T?", f"mask_index: {MASK}"),
        *(f"past: T?  # `{PAST}`", _ATTENTION_BIAS, "past_sequence_length: int32?  # How much of `past` is in use."),
    ],
    ["output: T", "present: T?"],
    [
        *(T, *ATTENTION, "qkv_hidden_sizes: list(int)?", "past_present_share_buffer: int = 0"),
        *("do_rotary: int = 0", "rotary_embedding_dim: int = 0"),
    ],
)
add(
    "MultiHeadAttention",
    "Attention of queries, keys and values that are already projected.",
    [
        "query: T  # `[batch, length, hidden]`, or all three as `[batch, length, heads, 3, head_size]`.",
        "key: T?  # Like `query`; `[batch, heads, keys, head_size]`; or `[batch, keys, heads, 2, head_size]`.",
        *("value: T?", "bias: T?  # Those of query, key and value in a row.", f"key_padding_mask: {MASK}"),
        *(_ATTENTION_BIAS, "past_key: T?  # `[batch, heads, past, head_size]`", "past_value: T?"),
        "past_sequence_length: int32?  # How much of the past is in use.",
        "cache_indirection: int32?  # `[batch / beams, beams, past]`: the beam that each past token came from.",
    ],
    ["output: T", "present_key: T?", "present_value: T?", "qk: T?  # The scores before the softmax."],
    [T, *ATTENTION],
)
add(
    "GroupQueryAttention",
    "Attention with a cache, in which several query heads share one head of keys and values.",
    [
        "query: T  # `[batch, length, hidden]`. Without `key` and `value`, it holds those too.",
        *("key: T?", "value: T?", "past_key: T_CACHE?  # `[batch, kv_heads, past, head_size]`", "past_value: T_CACHE?"),
        "seqlens_k: int32  # For each row, its number of tokens with the past, less one.",
        "total_sequence_length: int32  # The largest of those numbers.",
        *("cos_cache: T?", "sin_cache: T?", "position_ids: int64?", _ATTENTION_BIAS),
        "head_sink: T?  # For each head, a score that takes part in the softmax but has no value.",
        *("k_scale: float?", "v_scale: float?", "q_norm_weight: T?", "k_norm_weight: T?"),
        "query_seqlens: int32?  # For each row, how many of its new tokens are not padding.",
    ],
    ["output: T", "present_key: any?", "present_value: any?", "output_qk: T?"],
    [
        *(T, "T_CACHE: {half, bfloat16, float, double, float8_e4m3fn, int8, uint8}"),
        *("num_heads: int >= 1", "kv_num_heads: int >= 1", _SCALE, "softcap: float = 0.0", "causal: int = 1"),
        "local_window_size: int = -1  # How many keys a query sees, with its own.",
        "sliding_window_cache: int = 0  # Whether the cache drops the keys that have left the window.",
        *("do_rotary: int = 0", "rotary_interleaved: int = 0", "smooth_softmax: int = -1  # 1: a sink of 0."),
        "qk_output: int = 0  # `output_qk` holds the scores before (1) or after (2) the softmax.",
        *("qk_norm_epsilon: float = 1e-6", "q_norm_epsilon: float?", "k_norm_epsilon: float?"),
        *(f"{name}_quant_type: {{'NONE', 'PER_TENSOR', 'PER_CHANNEL'}} = 'NONE'" for name in "kv"),
        "kv_cache_bit_width: int = 0",
    ],
)
