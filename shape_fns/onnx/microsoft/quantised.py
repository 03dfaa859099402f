"""The quantised ops, but for those that share a rule with their float forms."""

from __future__ import annotations

from collections.abc import Callable
from typing import cast

import numpy as np

from opreg.errors import DTypeError, InvalidArgumentError
from opreg.shape_fns.onnx import quantisation
from opreg.shape_fns.onnx.common import FLOAT32, expect_single, expect_stretchable, listed, typed
from opreg.shape_fns.onnx.convolution import global_pool_shape, pool_shape
from opreg.shape_fns.onnx.microsoft.common import expect_dims, expect_together, has, rule, seeing
from opreg.shape_fns.onnx.microsoft.fused import gemm_shape
from opreg.shape_fns.onnx.quantisation import expect_as_many, expect_one_or, expect_per_line
from opreg.shape_fns.rules.array import concatenated, with_dim
from opreg.shape_fns.rules.math import numpy_matmul_shape, reduced_shape
from opreg.shapes import InferenceContext, Shape, TensorSpec, any_of, equal

_DIRECTIONS = {"forward": 1, "reverse": 1, "bidirectional": 2}

rule("QuantizeLinear")(quantisation.quantize_linear_shape)
rule("DequantizeLinear")(quantisation.quantised_shape)


def _expect_one_scale_each(c: InferenceContext) -> None:
    for arg in c.op_def.inputs:
        if arg.name.endswith(("_scale", "_zero_point")):
            expect_single(c, arg.name)


@rule("QLinearAdd QLinearMul QLinearWhere QLinearSigmoid QLinearLeakyRelu")
def q_linear_elementwise_shape(c: InferenceContext) -> Shape:
    _expect_one_scale_each(c)
    return c.broadcast(*(Shape(c.input(name)) for name in ("condition", "A", "B", "X", "Y") if has(c, name)))


@rule("QLinearSoftmax")
def q_linear_softmax_shape(c: InferenceContext) -> Shape:
    x = q_linear_elementwise_shape(c)
    if x.rank is not None:
        c.axis(c.attr("axis"), x.rank)
    return x


@rule("QLinearReduceMean")
def q_linear_reduce_mean_shape(c: InferenceContext) -> Shape:
    x = q_linear_elementwise_shape(c)
    if x.rank is None:
        return x
    return reduced_shape(c, x, c.attr("axes") or list(range(x.rank)), bool(c.attr("keepdims")))


@rule("QLinearConcat")
def q_linear_concat_shape(c: InferenceContext) -> Shape:
    _expect_one_scale_each(c)
    shapes, dtypes = c.input("inputs"), c.dtype("inputs")
    c.require(len(shapes) % 3 == 0 and None not in c.specs[2], "each tensor needs a scale and a zero point")
    for position, (shape, dtype) in enumerate(zip(shapes, dtypes, strict=True)):
        wanted = FLOAT32 if position % 3 == 1 else c.attr("T")
        c.require(
            dtype is None or wanted is None or dtype == wanted, f"inputs[{position}] must be {wanted}", DTypeError
        )
        if position % 3 and shape.rank is not None:
            c.require(equal(shape.num_elements(), 1), f"inputs[{position}] must hold one element, but is {shape}")
    return concatenated(c, shapes[::3], c.attr("axis"))


def _in_layout(c: InferenceContext, channels_last: bool, shape_of: Callable[[InferenceContext], Shape]) -> Shape:
    """Applies the rule of an op whose channels are axis 1."""
    x = c.with_rank_at_least(c.input(0), 3)
    if not channels_last:
        return shape_of(c)
    result = shape_of(c if x.rank is None else seeing(c, [x[0], x[-1]] + x[1:-1]))
    return result if result.rank is None else [result[0]] + result[2:] + [result[1]]


@rule("QLinearGlobalAveragePool")
def q_linear_global_average_pool_shape(c: InferenceContext) -> Shape:
    _expect_one_scale_each(c)
    return _in_layout(c, c.attr("channels_last"), global_pool_shape)


@rule("QLinearAveragePool NhwcMaxPool")
def q_linear_pool_shape(c: InferenceContext) -> Shape:
    _expect_one_scale_each(c)
    c.require(bool(c.attr("kernel_shape")), "the attr kernel_shape is missing", InvalidArgumentError)
    return _in_layout(c, c.attr("channels_last", True), lambda view: cast(Shape, pool_shape(view)))


@rule("QLinearConv")
def q_linear_conv_shape(c: InferenceContext) -> Shape:
    return _in_layout(c, c.attr("channels_last"), quantisation.quantised_conv_shape)


@rule("QGemm")
def q_gemm_shape(c: InferenceContext) -> TensorSpec:
    result = gemm_shape(c)
    for name in ("a_scale", "a_zero_point", "y_scale", "y_zero_point"):
        expect_single(c, name)
    for name in ("b_scale", "b_zero_point"):
        expect_one_or(c, name, result[1])
    expect_as_many(c, "b_scale", "b_zero_point")
    return typed(result, c.dtype("y_zero_point") if expect_together(c, "y_scale", "y_zero_point") else FLOAT32)


@rule("MatMulIntegerToFloat DynamicQuantizeMatMul")
def integer_product_shape(c: InferenceContext) -> Shape:
    a, b = c.input("A"), c.input("B")
    result = numpy_matmul_shape(c, a, b)
    expect_single(c, "a_zero_point")
    expect_stretchable(c, "a_scale", result)
    expect_per_line(c, b, -1, "b_scale", "b_zero_point")
    if has(c, "bias") and c.input("bias").rank is not None and c.with_rank_at_least(b, 2).rank is not None:
        count = c.input("bias").num_elements()
        c.require(equal(count, b[-1]), f"bias has {count} elements for the {b[-1]} columns of B")
    return result


@rule("DynamicQuantizeLSTM")
def dynamic_quantize_lstm_shape(c: InferenceContext) -> tuple[Shape | None, ...]:
    (steps, batch, features), hidden = c.with_rank(c.input("X"), 3), c.attr("hidden_size")
    directions = _DIRECTIONS.get(c.attr("direction"), 0)
    c.require(directions > 0, f"direction must be one of {', '.join(_DIRECTIONS)}", InvalidArgumentError)
    expect_dims(c, "W", directions=directions, features=features, gates=4 * hidden)
    expect_dims(c, "R", directions=directions, hidden=hidden, gates=4 * hidden)
    expect_dims(c, "B", directions=directions, biases=8 * hidden)
    expect_dims(c, "P", directions=directions, peepholes=3 * hidden)
    expect_dims(c, "sequence_lens", batch=batch)
    for name in ("initial_h", "initial_c"):
        expect_dims(c, name, directions=directions, batch=batch, hidden=hidden)
    for name in ("W_scale", "W_zero_point", "R_scale", "R_zero_point"):
        expect_dims(c, name, directions=directions, **({} if c.input(name).rank == 1 else {"gates": 4 * hidden}))
    state = Shape([directions, batch, hidden])
    return listed(c, [steps] + state, state, state)


def _block_size(c: InferenceContext) -> int:
    size: int = c.attr("block_size")
    is_power = size >= 16 and size.bit_count() == 1
    c.require(is_power, f"block_size must be a power of 2 from 16 on, got {size}", InvalidArgumentError)
    return size


def _bits(c: InferenceContext) -> int:
    bits: int = c.attr("bits")
    c.require(bits in (2, 4, 8), f"bits must be 2, 4 or 8, got {bits}", InvalidArgumentError)
    return bits


def _expect_table(c: InferenceContext, name: str, rows: int, width: int) -> None:
    """Older quantisers write it flat."""
    if has(c, name) and c.input(name).rank == 1:
        expect_dims(c, name, elements=rows * width)
    else:
        expect_dims(c, name, N=rows, blocks=width)


def _weighted(c: InferenceContext, rows: int, columns: int) -> Shape:
    a = c.with_rank_at_least(c.input("A"), 1)
    if a.rank is not None:
        c.require(equal(a[-1], rows), f"the weights take {rows} features, but A has {a[-1]}")
    return a[:-1] + [columns]


@rule("MatMulNBits")
def mat_mul_n_bits_shape(c: InferenceContext) -> Shape:
    rows, columns, size, bits = c.attr("K"), c.attr("N"), _block_size(c), _bits(c)
    blocks, b = -(-rows // size), c.input("B")
    expect_dims(c, "bias", N=columns)
    if b.is_fully_defined() and b.rank == 3 and b.num_elements() == 0:  # It stands for weights of 0.
        return _weighted(c, rows, columns)
    if not c.attr("weight_prepacked"):
        expect_dims(c, "B", N=columns, blocks=blocks, bytes=size * bits // 8)
    _expect_table(c, "scales", columns, blocks)
    if c.dtype("zero_points") is not None:
        _expect_table(
            c, "zero_points", columns, -(-blocks * bits // 8) if c.dtype("zero_points") == np.uint8 else blocks
        )
    if has(c, "g_idx"):
        (count,) = c.with_rank(c.input("g_idx"), 1)
        c.require(any_of(equal(count, rows), equal(count, blocks * size)), f"g_idx has {count} entries for {rows} rows")
    return _weighted(c, rows, columns)


@rule("MatMulBnb4")
def mat_mul_bnb4_shape(c: InferenceContext) -> Shape:
    rows, columns = c.attr("K"), c.attr("N")
    c.require(c.attr("quant_type") in (0, 1), "quant_type must be 0 or 1", InvalidArgumentError)
    for name, count in (("B", -(-rows * columns // 2)), ("absmax", -(-rows * columns // _block_size(c)))):
        if c.input(name).rank is not None:
            c.require(c.input(name).num_elements() >= count, f"{name} must hold {count} elements")
    return _weighted(c, rows, columns) if c.attr("transB") else _weighted(c, columns, rows)


@rule("GatherBlockQuantized")
def gather_block_quantized_shape(c: InferenceContext) -> Shape:
    data, dtype = c.with_rank_at_least(c.input("data"), 1), c.dtype("data")
    if data.rank is None or dtype is None:
        return Shape(None)
    axis, blocked = (c.axis(c.attr(name), len(data), name) for name in ("gather_axis", "quantize_axis"))
    per_byte, is_float = 8 // _bits(c) if dtype == np.uint8 else 1, "float" in dtype.name
    is_supported = dtype != np.uint8 or (axis == 0 and blocked == len(data) - 1 and (per_byte == 1 or blocked > 0))
    c.require(is_supported, "bytes are gathered along the first axis, and have their blocks along the last")
    c.require(not (is_float and has(c, "zero_points")), "floats have no zero_points", InvalidArgumentError)
    data = with_dim(data, len(data) - 1, data[-1] * per_byte)
    count = 1 if is_float and not c.attr("block_size") else (data[blocked] - 1) // _block_size(c) + 1
    blocks, scales = with_dim(data, blocked, count), c.with_rank(c.input("scales"), len(data))
    for position, (size, wanted) in enumerate(zip(scales, blocks, strict=True)):
        may_stretch = is_float and position != blocked
        fits = any_of(equal(size, wanted), may_stretch and equal(size, 1))
        c.require(fits, f"scales is {scales}, but the blocks of data are {blocks}")
    if has(c, "zero_points"):
        packed = with_dim(blocks, blocked, (count + per_byte - 1) // per_byte)
        c.merge(c.input("zero_points"), packed, "the shapes of zero_points and of one for each block")
    return data[:axis] + Shape(c.input("indices")) + data[axis + 1 :]
