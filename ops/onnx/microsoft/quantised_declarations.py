"""The declarations of the quantised ops."""

from opreg.ops.onnx.microsoft.declarations import FLOATS, WINDOW, add
from opreg.ops.onnx.microsoft.fused_declarations import ATTENTION, MASK, PAST

_BYTES = "{uint8, int8}"
_T, _T1, _T2 = (f"{name}: {_BYTES}" for name in ("T", "T1", "T2"))
_CHANNELS_LAST = "channels_last: int = 0"
_LINEAR = "int8, uint8, int16, uint16, int4, uint4"
_SMALL_FLOATS = "float8_e4m3fn, float8_e4m3fnuz, float8_e5m2, float8_e5m2fnuz, float4_e2m1fn"
_WEIGHTS = ["K: int >= 1  # The rows of the weights.", "N: int >= 1  # Their columns.", "block_size: int >= 16"]
_TABLES = ("word_embedding", "position_embedding", "segment_embedding", "gamma", "beta")


def _scaled(name: str, zero_point: str = "T?") -> list[str]:
    return [f"{name}_scale: float", f"{name}_zero_point: {zero_point}"]


def _per_table(suffix: str, dtype: str) -> list[str]:
    return [f"{name}{suffix}: {dtype}{'?' if name == 'segment_embedding' else ''}" for name in _TABLES]


add(
    "QuantizeLinear",
    "ONNX's QuantizeLinear, with more dtypes than the older opsets have.",
    ["x: T1", "y_scale: T1", "y_zero_point: T2?"],
    ["y: any"],
    [f"T1: {FLOATS}", f"T2: {{{_LINEAR}}}", "axis: int = 1"],
)
add(
    "DequantizeLinear",
    "ONNX's DequantizeLinear, with more dtypes than the older opsets have.",
    ["x: T1", "x_scale: T2", "x_zero_point: T1?"],
    ["y: T2"],
    [f"T1: {{{_LINEAR}, int32}}", f"T2: {FLOATS}", "axis: int = 1"],
)
for _name in ("Add", "Mul"):
    _inputs = ["A: T", *_scaled("A"), "B: T", *_scaled("B"), *_scaled("C")]
    add(f"QLinear{_name}", f"{_name} of quantised tensors.", _inputs, ["C: T"], [_T])
for _name, _attrs in {
    "Sigmoid": [],
    "LeakyRelu": ["alpha: float = 0.01"],
    "Softmax": ["axis: int = -1", "opset: int  # Before 13, the softmax is over all the axes from `axis` on."],
    "ReduceMean": ["axes: list(int)", "keepdims: int"],
    "GlobalAveragePool": [_CHANNELS_LAST],
    "AveragePool": [*WINDOW, "ceil_mode: int = 0", "count_include_pad: int = 0", _CHANNELS_LAST],
}.items():
    _inputs = ["X: T", *_scaled("X"), *_scaled("Y")]
    add(f"QLinear{_name}", f"{_name} of a quantised tensor.", _inputs, ["Y: T"], [_T, *_attrs])
add(
    "QLinearWhere",
    "Where of quantised tensors.",
    ["condition: bool", "X: T", *_scaled("X", "T"), "Y: T", *_scaled("Y", "T"), *_scaled("Z", "T")],
    ["Z: T"],
    [_T],
)
add(
    "QLinearConcat",
    "Concat of quantised tensors.",
    [*_scaled("Y", "T"), "inputs: N * any  # Each tensor, followed by its scale and zero point."],
    ["Y: T"],
    [_T, "N: int >= 3", "axis: int"],
)
add(
    "QLinearConv",
    "ONNX's QLinearConv, whose channels may be the last axis.",
    ["x: T1", *_scaled("x", "T1"), "w: T2", *_scaled("w", "T2"), *_scaled("y", "T"), "B: int32?"],
    ["y: T"],
    [_T, _T1, _T2, *WINDOW, "dilations: list(int)?", "group: int = 1", _CHANNELS_LAST],
)
add(
    "NhwcMaxPool",
    "MaxPool of bytes whose channels are the last axis.",
    ["x: T"],
    ["y: T"],
    [_T, *WINDOW, "dilations: list(int)?", "ceil_mode: int = 0"],
)
add(
    "QGemm",
    "Gemm of quantised matrices. Without `y_scale`, the result is of floats.",
    [
        *("A: T1", *_scaled("a", "T1"), "B: T2", *_scaled("b", "T2")),
        *("C: int32?  # In the scale of the product.", "y_scale: float?", "y_zero_point: T?"),
    ],
    ["Y: any"],
    [_T, _T1, _T2, "alpha: float = 1.0", "transA: int = 0", "transB: int = 0"],
)
add(
    "MatMulIntegerToFloat",
    "The product of quantised matrices, plus `bias`, as floats.",
    ["A: T1", "B: T2", "a_scale: T", "b_scale: T", "a_zero_point: T1?", "b_zero_point: T2?", "bias: T?"],
    ["Y: T"],
    [f"T: {FLOATS}", _T1, _T2],
)
add(
    "DynamicQuantizeMatMul",
    "DynamicQuantizeLinear of `A`, then MatMulIntegerToFloat.",
    ["A: float", "B: T", *_scaled("b"), "bias: float?"],
    ["Y: float"],
    [_T],
)
add(
    "DynamicQuantizeLSTM",
    "LSTM with quantised weights, whose input and state are quantised as it runs.",
    [
        *("X: float", "W: T  # `[directions, features, 4 * hidden]`", "R: T  # `[directions, hidden, 4 * hidden]`"),
        *("B: float?", "sequence_lens: int32?", "initial_h: float?", "initial_c: float?", "P: float?"),
        *(*_scaled("W", "T"), *_scaled("R", "T")),
    ],
    ["Y: float?", "Y_h: float?", "Y_c: float?"],
    [
        *(_T, "hidden_size: int >= 1", "direction: string = 'forward'", "input_forget: int = 0", "clip: float?"),
        *("activations: list(string)?", "activation_alpha: list(float)?", "activation_beta: list(float)?"),
    ],
)
add(
    "QAttention",
    "Attention whose input and weights are quantised.",
    [
        *("input: T1", "weights: T2", "bias: T", "input_scale: T", "weight_scale: T", f"mask_index: {MASK}"),
        *("input_zero_point: T1?", "weight_zero_point: T2?", f"past: T?  # `{PAST}`"),
    ],
    ["output: T", "present: T?"],
    [f"T: {FLOATS}", _T1, _T2, *ATTENTION, "past_present_share_buffer: int = 0", "do_rotary: int = 0"],
)
add(
    "QEmbedLayerNormalization",
    "EmbedLayerNormalization with quantised tables.",
    [
        *("input_ids: int32", "segment_ids: int32?", *_per_table("", "T"), "mask: int32?"),
        *(*_per_table("_scale", "float"), *_per_table("_zero_point", "T")),
    ],
    ["output: float", "mask_index: int32"],
    [_T, "epsilon: float = 1e-12"],
)
add(
    "MatMulNBits",
    "`A @ weights + bias`, for weights of a few bits, with a scale and a zero point for each block of a column.",
    [
        *("A: T", "B: uint8  # `[N, blocks, block_size * bits / 8]`, low bits first.", "scales: T  # `[N, blocks]`"),
        "zero_points: T3?  # `[N, blocks]` floats, or packed like `B`. Else `2**(bits - 1)`.",
        *("g_idx: int32?  # For each row of the weights, the block whose scale it takes.", "bias: T?"),
    ],
    ["Y: T"],
    [
        *(f"T: {FLOATS}", "T3: {uint8, half, bfloat16, float, double}", *_WEIGHTS, "bits: int = 4"),
        "accuracy_level: int = 0  # How coarsely `A` may be rounded. opreg never rounds it.",
        "weight_prepacked: int = 0",
    ],
)
add(
    "MatMulBnb4",
    "`A @ weights`, for weights in one of bitsandbytes' two codes of 4 bits.",
    ["A: T", "B: uint8  # The transposed weights, flat, high bits first.", "absmax: T  # The scale of each block."],
    ["Y: T"],
    [
        f"T: {FLOATS}",
        *_WEIGHTS,
        "quant_type: int  # 0 for FP4, 1 for NF4.",
        "transB: int = 1",
        "training_mode: int = 0",
    ],
)
add(
    "GatherBlockQuantized",
    "Gather from a table that has a scale and a zero point for each block along one axis.",
    ["data: T1  # Bytes are packed along the last axis.", "indices: Tind", "scales: T", "zero_points: T1?"],
    ["output: T"],
    [
        *(f"T: {FLOATS}", f"T1: {{uint8, int4, uint4, {_SMALL_FLOATS}}}", "Tind: {int32, int64}"),
        *("bits: int = 4", "block_size: int >= 0 = 128", "gather_axis: int = 0", "quantize_axis: int = 1"),
    ],
)
