import ml_dtypes
import numpy as np
from onnx import helper

from runtime_cases.fused import window
from runtime_cases.harness import Case, maker

BYTES = ("uint8", "int8")
OPERANDS = (("uint8", "uint8"), ("uint8", "int8"), ("int8", "int8"))


def scaled(d, dtype, *shape, around=0.05, is_optional=True):
    """A scale and a zero point."""
    zero_point = d.weights(dtype, *shape)
    return [d.scales(*shape, around=around), d.maybe(zero_point) if is_optional else zero_point]


@maker
def quantize_linear(d):
    op, version = d.pick(("", 1), *(("onnx::", version) for version in (10, 13, 19, 21, 23)))
    dtype = d.pick(*BYTES, *(("uint16", "int16") if version in (1, 21, 23) else ()))
    shape, axis, found = d.sizes(3, 2, 5), d.size(-3, 2), {}
    form = d.pick("tensor", *["axis"] * (version != 10), *["block"] * (version >= 21))
    sizes = {"tensor": d.pick([], [1]), "axis": [shape[axis]], "block": shape.copy()}[form]
    if form != "tensor":
        found["axis"] = axis
    if form == "block":
        found["block_size"] = d.size(2, 3)
        sizes[axis] = -(-shape[axis] // found["block_size"])
    floats = d.pick("float32", "float16") if version >= 19 else "float32"
    scale, zero_point = d.scales(*sizes).astype(floats), d.maybe(d.bytes(dtype, *sizes))
    if d.pick(False, True):
        return Case(f"{op}DequantizeLinear", [d.bytes(dtype, *shape), scale, zero_point], found, version=version)
    if version >= 21 and zero_point is None:
        found["output_dtype"] = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    x = 5 * d.floats(*shape, dtype=floats)
    return Case(f"{op}QuantizeLinear", [x, scale, zero_point], found, version=version, steps=int(floats == "float16"))


@maker
def dequantize_narrow_types(d):
    dtype = d.pick(ml_dtypes.int4, ml_dtypes.uint4, ml_dtypes.float8_e4m3fn, "int32")
    zero_point = d.maybe(d.ints(0, 7, 3, dtype=dtype)) if dtype in (ml_dtypes.int4, ml_dtypes.uint4) else None
    inputs = [d.ints(0, 7, 2, 3, dtype=dtype), d.scales(3), zero_point]
    return Case("onnx::DequantizeLinear", inputs, weights=(0, 2), version=21)


@maker
def dynamic_quantize_linear(d):
    x = d.floats(*d.sizes(d.size(0, 3)))
    return Case("onnx::DynamicQuantizeLinear", [np.asarray(d.pick(x, abs(x), -abs(x), 0 * x))], outputs=3, version=11)


def operands(d, a_dtype, b_dtype):
    (rows, columns), inner, batch = d.sizes(2), d.pick(1, 5, 300), d.sizes(d.size(0, 2))
    a = d.bytes(a_dtype, *d.pick([*batch, rows, inner], [*batch, rows, inner], [inner]))
    b = d.weights(b_dtype, *d.pick([inner, columns], [*batch, inner, columns]))
    return a, b, d.pick([], [1], [columns] if b.ndim == 2 else [*batch, 1, columns])


@maker
def mat_mul_integer(d):
    a, b, per_column = operands(d, *d.pick(*OPERANDS))
    inputs = [a, b, d.maybe(d.bytes(a.dtype)), d.maybe(d.weights(b.dtype, *per_column))]
    return Case("onnx::MatMulInteger", inputs, weights=d.pick((), (1, 3)), version=10)


@maker
def q_linear_mat_mul(d):
    a, b, per_column = operands(d, *d.pick(*OPERANDS))
    inputs = [a, *scaled(d, a.dtype, is_optional=False), b, *scaled(d, b.dtype, *per_column, is_optional=False)]
    inputs += scaled(d, a.dtype, around=0.3 * a.shape[-1] ** 0.5, is_optional=False)
    return Case("onnx::QLinearMatMul", inputs, weights=d.pick((), (3, 4, 5)), version=d.pick(10, 21), steps=1)


@maker
def integer_products_to_float(d):
    a, b, per_column = operands(d, *d.pick(*OPERANDS))
    (scale, zero_point), bias = scaled(d, b.dtype, *per_column), d.maybe(d.floats(*d.pick([], [1]), b.shape[-1]))
    if d.pick(False, True):
        return Case("DynamicQuantizeMatMul", [d.floats(*a.shape), b, scale, zero_point, bias])
    scales = d.pick([d.scales(), scale], [scale, d.scales()]) if b.ndim == 2 else [d.scales(), scale]
    return Case("MatMulIntegerToFloat", [a, b, *scales, d.maybe(d.bytes(a.dtype)), zero_point, bias])


@maker
def q_gemm(d):
    (m, k, n), (flips_a, flips_b), (a_dtype, b_dtype) = d.sizes(3), d.sizes(2, 0, 1), d.pick(*OPERANDS)
    inputs = [d.bytes(a_dtype, *[m, k][:: 1 - 2 * flips_a]), *scaled(d, a_dtype, is_optional=False)]
    inputs += [
        d.weights(b_dtype, *[k, n][:: 1 - 2 * flips_b]),
        *scaled(d, b_dtype, *d.pick([], [n]), is_optional=False),
    ]
    inputs += [d.maybe(d.ints(-999, 999, *d.pick([n], [m, 1], [m, n], [])))]
    inputs += d.pick([], scaled(d, a_dtype, around=0.5, is_optional=False))
    return Case("QGemm", inputs, {"transA": flips_a, "transB": flips_b, "alpha": d.maybe(0.5)}, steps=1)


def convolution(d, x_dtype, w_dtype):
    (found, space), (groups, channels, filters) = window(d, d.size(1, 3)), d.sizes(3, 1, 3)
    w = d.weights(w_dtype, groups * filters, channels, *found["kernel_shape"])
    return d.bytes(x_dtype, d.size(1, 2), groups * channels, *space), w, found | {"group": groups}


@maker
def conv_integer(d):
    x, w, found = convolution(d, "uint8", "uint8")
    return Case("onnx::ConvInteger", [x, w, d.maybe(d.bytes("uint8")), d.maybe(d.bytes("uint8"))], found, version=10)


@maker
def q_linear_conv(d):
    (x, w, found), op = convolution(d, *d.pick(*OPERANDS)), d.pick("onnx::QLinearConv", "QLinearConv")
    if op == "QLinearConv" and d.pick(False, True):
        x, found["channels_last"] = np.moveaxis(x, 1, -1).copy(), 1
    per_filter = d.pick([], [len(w)])
    inputs = [x, *scaled(d, x.dtype, is_optional=False), w, d.scales(*per_filter)]
    inputs += [np.full(per_filter, d.weights(w.dtype)), *scaled(d, x.dtype, around=1, is_optional=False)]
    inputs += [d.maybe(d.ints(-999, 999, len(w)))]
    return Case(op, inputs, found, weights=d.pick((), (3, 4, 5)), version=10 if "::" in op else 1, steps=1)


@maker
def q_linear_elementwise(d):
    dtype, shape = d.pick(*BYTES), d.sizes(3)
    first = [d.bytes(dtype, *shape), *scaled(d, dtype, is_optional=False)]
    second = [d.bytes(dtype, *d.pick(shape, shape[1:], [shape[0], 1, 1], [])), *scaled(d, dtype, is_optional=False)]
    return d.in_turn(
        Case("QLinearAdd", [*first, *second, *scaled(d, dtype, around=0.1, is_optional=False)], steps=1),
        Case("QLinearMul", [*second, *first, *scaled(d, dtype, around=0.3, is_optional=False)], steps=1),
        Case("QLinearSigmoid", [*first, *scaled(d, dtype, around=0.01)], steps=1),
        Case("QLinearLeakyRelu", [*first[:2], d.maybe(first[2]), *scaled(d, dtype)], {"alpha": d.maybe(0.3)}, steps=1),
    )


@maker
def q_linear_selections(d):
    dtype, shape, axis = d.pick(*BYTES), d.sizes(2), d.size(-2, 1)
    parts = [item for _ in "xy" for item in (d.bytes(dtype, *shape), *scaled(d, dtype, is_optional=False))]
    result = scaled(d, dtype, is_optional=False)
    return d.in_turn(
        Case("QLinearConcat", [*result, *parts[: d.pick(3, 6)]], {"axis": axis}, steps=1),
        Case("QLinearWhere", [d.ints(0, 1, shape[1], dtype="bool"), *parts, *result], steps=1),
    )


@maker
def q_linear_softmax(d):
    dtype = d.pick(*BYTES)
    inputs = [d.bytes(dtype, *d.sizes(3)), *scaled(d, dtype), np.array(1 / 256, "float32")]
    inputs += [np.array(np.iinfo(dtype).min, dtype)]
    return Case(
        "QLinearSoftmax", inputs, {"axis": d.size(-3, 2), "opset": d.pick(11, 13)}, weights=(1, 2, 3, 4), steps=1
    )


@maker
def q_linear_pools(d):
    dtype, (found, space), is_last = d.pick(*BYTES), window(d, d.size(1, 3), dilates=False), d.size(0, 1)
    x = d.bytes(dtype, *([2, *space, 3] if is_last else [2, 3, *space]))
    inputs = [x, *scaled(d, dtype, is_optional=False), *scaled(d, dtype, is_optional=False)]
    average = found | {"channels_last": is_last, "count_include_pad": d.size(0, 1), "ceil_mode": d.size(0, 1)}
    axes = {"axes": list(range(2, x.ndim)), "keepdims": 1}
    return d.in_turn(
        Case("QLinearAveragePool", inputs, average, steps=1),
        Case("QLinearGlobalAveragePool", inputs, {"channels_last": is_last}, steps=1),
        Case("QLinearReduceMean", inputs, axes, steps=1, twin=Case("QLinearGlobalAveragePool", inputs)),
        Case("NhwcMaxPool", [d.bytes(dtype, 2, *space, 3)], found | {"ceil_mode": d.size(0, 1)}),
    )


@maker
def mat_mul_n_bits(d):
    bits, size, rows, columns = d.pick(2, 4, 8), d.pick(16, 32), d.pick(5, 32, 48, 70), d.size(1, 5)
    blocks, dtype = -(-rows // size), d.pick("float32", "float32", "float16")
    packed = d.bytes("uint8", columns, -(-blocks * bits // 8))
    zero_points = d.pick(None, packed, *[d.floats(columns, blocks, dtype=dtype) + 8] * (bits == 4))
    tables = [d.scales(columns, blocks, around=2.0**-bits).astype(dtype), zero_points]
    if d.pick(False, True):
        tables = [None if table is None else table.ravel() for table in tables]
    inputs = [d.floats(*d.sizes(d.size(0, 2)), rows, dtype=dtype), d.bytes("uint8", columns, blocks, size * bits // 8)]
    groups = d.maybe(d.ints(0, blocks - 1, rows)) if (bits, rows % size, dtype) == (4, 0, "float32") else None
    inputs += [*tables, groups, d.maybe(d.floats(columns, dtype=dtype))]
    return Case(
        "MatMulNBits", inputs, {"K": rows, "N": columns, "bits": bits, "block_size": size}, weights=(1, 2, 3, 5)
    )


@maker
def mat_mul_bnb4(d):
    rows, columns = d.sizes(2, 3, 9)
    inputs = [d.floats(2, rows), d.bytes("uint8", -(-rows * columns // 2))]
    found = {"K": rows, "N": columns, "block_size": 16, "quant_type": d.size(0, 1)}
    return Case("MatMulBnb4", [*inputs, d.scales(-(-rows * columns // 16), around=1)], found)


@maker
def gather_block_quantized(d):
    dtype, rank = d.pick("uint8", "uint8", ml_dtypes.int4, ml_dtypes.uint4, ml_dtypes.float8_e4m3fn), d.size(2, 3)
    axis, blocked = (0, rank - 1) if dtype == "uint8" else d.sizes(2, -rank, rank - 1)
    bits, shape = d.pick(2, 4, 8) if dtype == "uint8" else 4, d.sizes(rank)
    shape[blocked] = d.pick(16, 40, 48)
    blocks = shape.copy()
    blocks[blocked] = -(-shape[blocked] // 16)
    if dtype == "uint8":
        data, zero_points = (d.bytes(dtype, *sizes[:-1], -(-sizes[-1] * bits // 8)) for sizes in (shape, blocks))
    else:
        data, zero_points = (d.ints(0, 7, *sizes, dtype=dtype) for sizes in (shape, blocks))
    indices = d.ints(-shape[axis] - 1, shape[axis], *d.sizes(d.size(0, 2)), dtype=d.pick("int32", "int64"))
    inputs = [data, indices, d.scales(*blocks), None if dtype is ml_dtypes.float8_e4m3fn else d.maybe(zero_points)]
    found = {"bits": bits, "block_size": 16, "gather_axis": axis, "quantize_axis": blocked}
    return Case("GatherBlockQuantized", inputs, found, weights=(0, 2, 3))


@maker
def dynamic_quantize_lstm(d):
    (steps, batch, features, hidden), dtype = d.sizes(4, 2, 4), d.pick(*BYTES)
    direction = d.pick("forward", "reverse", "bidirectional")
    count, state = 1 + (direction == "bidirectional"), (batch, hidden)
    inputs = [d.floats(steps, batch, features), *(d.weights(dtype, count, n, 4 * hidden) for n in (features, hidden))]
    inputs += [d.maybe(d.floats(count, 8 * hidden)), d.maybe(d.ints(1, steps, batch))]
    inputs += [d.maybe(d.floats(count, *shape)) for shape in (state, state, [3 * hidden])]
    for _ in "WR":
        shape = d.pick([count], [count, 4 * hidden])
        inputs += [d.scales(*shape, around=0.01), np.full(shape, 0 if dtype == "int8" else 128, dtype)]
    found = {"hidden_size": hidden, "direction": direction, "input_forget": d.size(0, 1)}
    return Case("DynamicQuantizeLSTM", inputs, found, 3, tolerance=2e-2)
