import re

import numpy as np
import pytest
from native.fused_graphs import mismatch

import opreg as tf
from opreg import errors, raw_ops
from opreg.kernels.native import settings

RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.standard_normal(shape, dtype=np.float32)


def passes(function, *args):
    """The ops of each pass over memory, and of each step that is not fused."""
    text = tf.explain(function, *args)
    return [a or b for a, b in re.findall(r"^    (\S+)  #|^\S+: .* = (?!Fused)(\w+)\(", text, re.MULTILINE)]


def plainly(function, *args):
    with tf.use_kernels(label="reference"):
        return function(*args)


def test_random_programs_agree_with_numpy_on_any_number_of_threads(instruction_set):
    first = 1000 * settings.instruction_sets().index(instruction_set)
    assert list(filter(None, map(mismatch, range(first, first + 30)))) == []


def layer_norm(x):
    centred = x - tf.reduce_mean(x, -1, keepdims=True)
    return centred * tf.math.rsqrt(tf.reduce_mean(centred * centred, -1, keepdims=True) + 1e-5)


W, BIAS, FILTERS, SCALE = floats(24, 40), floats(40), floats(3, 3, 6, 6), floats(6, 1, 1)
EDGES = RANDOM.integers(9, size=(2, 50))


def convolve(x):
    return tf.nn.conv2d(x, FILTERS, 1, "VALID", data_format="NCHW")


@pytest.mark.parametrize(
    "function, shapes, expected",
    [
        (lambda a, b: [(m := a * 0.9 + b), m / tf.sqrt(b * b + 1)], [(70,), (70,)], 1),
        (lambda x: tf.nn.gelu(x @ W + BIAS), [(5, 7, 24)], 1),
        (lambda x: layer_norm(x) * BIAS, [(9, 40)], 1),
        (tf.grad(lambda x, w: layer_norm(x) * w), [(9, 40), (9, 40)], 5),
        (lambda x: tf.reduce_sum(tf.tanh(x) * 2.0, 0), [(9, 40)], 1),
        (lambda q, k: tf.nn.softmax(tf.matmul(q, k, transpose_b=True) * 0.25) @ k, [(2, 3, 9, 16), (2, 3, 11, 16)], 2),
        (lambda x, w: tf.math.unsorted_segment_sum(tf.gather(x, EDGES[0]) * w, EDGES[1], 9), [(9, 8), (50, 1)], 1),
        (lambda x: tf.reduce_mean(convolve(tf.nn.relu((convolve(x) - SCALE) * SCALE)), [2, 3]), [(2, 6, 9, 9)], 4),
    ],
)
def test_the_passes_over_memory(function, shapes, expected, instruction_set):
    args = [floats(*shape) for shape in shapes]
    assert len(passes(function, *args)) == expected and tf.explain(function, *args).count("= Fused") == 1
    found, wanted = tf.function(function)(*args), plainly(function, *args)
    np.testing.assert_allclose(found, wanted, atol=2e-5 * np.abs(wanted).max())


def test_a_batch_norm_folds_into_its_convolution(instruction_set):
    found = passes(lambda x: tf.nn.relu((convolve(x) - SCALE) * SCALE + SCALE), floats(2, 6, 9, 9))
    assert "Convolution+AddV2+Maximum" in found


def test_a_log_probability_near_zero_keeps_its_digits(instruction_set):
    logits = np.float32([[0, -20, -25], [4, 4, 4], [0, -np.inf, -np.inf], [np.inf, 0, 1], [np.nan, 0, 1]])
    assert passes(tf.nn.log_softmax, logits) == ["LogSoftmax"] and "= Fused" in tf.explain(tf.nn.log_softmax, logits)
    np.testing.assert_allclose(tf.function(tf.nn.log_softmax)(logits), plainly(tf.nn.log_softmax, logits), rtol=1e-5)


def test_explain_says_why_not(instruction_set):
    assert "not fused: it is float64, not float32" in tf.explain(tf.tanh, np.ones(3))


def test_a_profile_has_a_row_for_each_pass_and_sums_by_op(instruction_set):
    profile = tf.profile(lambda x: tf.tanh(tf.tanh(x @ W) @ W.T), floats(5, 24))
    assert [(row.op, row.bytes) for row in profile] == [("MatMul+Tanh", 800), ("MatMul+Tanh", 480)]
    assert profile.by_op() == {"MatMul+Tanh": sum(row.seconds for row in profile)}


def test_arithmetic_keeps_the_bits_that_numpy_gives(instruction_set):
    def step(w, g, v):
        return w - 0.01 * (0.9 * v + 0.1 * g) / (tf.sqrt(g * g) + 1e-8)

    args = floats(3, 5000)
    np.testing.assert_array_equal(tf.function(step)(*args), plainly(step, *args))
    sums = tf.function(lambda x: tf.math.unsorted_segment_sum(x * 3.0, EDGES[0], 9))
    np.testing.assert_array_equal(sums(x := floats(50, 20)), tf.math.unsorted_segment_sum(x * 3, EDGES[0], 9))


@pytest.mark.parametrize(
    "function",
    [
        lambda x, ids: tf.gather(x, ids) * 2.0,
        lambda x, ids: tf.shape(tf.tanh(tf.gather(x, ids))),
        lambda x, ids: tf.math.unsorted_segment_sum(tf.exp(x[:3, :2, None]), ids, 4),
    ],
)
def test_a_bad_index_is_reported_as_the_op_would(function, instruction_set):
    args = floats(4, 5), np.array([[0, 1], [7, 9], [2, 3]])
    with pytest.raises(errors.OutOfRangeError) as wanted:
        plainly(function, *args)
    with pytest.raises(errors.OutOfRangeError) as found:
        tf.function(function)(*args)
    assert (found.value.op, found.value.message) == (wanted.value.op, wanted.value.message)


def test_a_result_too_large_for_memory_is_an_error(instruction_set):
    vast = tf.function(lambda x, y: tf.tanh(x[:, None, None] + x[:, None] + y))
    for size in (30_000, 1_000_000):
        with pytest.raises(errors.ResourceExhaustedError):
            vast(np.ones(size, "f"), np.ones(size + 1, "f"))


def test_a_users_kernel_is_fused_around(instruction_set):
    with tf.registry_scope():
        tf.kernel("Tanh")(lambda x: x + 1)
        assert passes(lambda x: tf.exp(-tf.tanh(x * x + 1.0)), floats(4)) == ["Mul+AddV2", "Tanh", "Neg+Exp"]


@pytest.mark.parametrize("rows, depth, columns", [(1, 2, 1), (7, 600, 70), (200, 64, 17)])
@pytest.mark.parametrize("a_dtype, b_dtype", [("uint8", "int8"), ("int8", "uint8")])
def test_integer_products_are_exact(rows, depth, columns, a_dtype, b_dtype, instruction_set):
    def integers(dtype, *shape):
        return RANDOM.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)

    b, b_zero, args = integers(b_dtype, depth, columns), integers(b_dtype, columns), integers(a_dtype, rows, depth + 1)
    for finish in (tf.identity, lambda sums: tf.cast(sums, "float32") * 0.5):

        def function(a, finish=finish):
            return finish(raw_ops.IntegerMatMul(a[:, 1:], b, a[:, :1], b_zero))

        assert "weights packed" in tf.explain(function, args)
        np.testing.assert_array_equal(tf.function(function)(args), plainly(function, args), strict=True)


@pytest.mark.parametrize("rows, depth, columns, block", [(1, 600, 70, 32), (9, 40, 5, 16)])
@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("zeros", [None, "packed", "floats"])
def test_block_quantised_products(rows, depth, columns, block, bits, zeros, instruction_set):
    blocks = -(-depth // block)
    b, scales = RANDOM.integers(256, size=(columns, blocks, block * bits // 8), dtype="uint8"), floats(columns, blocks)
    packed = RANDOM.integers(256, size=(columns, -(-blocks * bits // 8)), dtype="uint8")
    zero_points = {None: None, "packed": packed, "floats": floats(columns, blocks)}[zeros]

    def function(a):
        return raw_ops.BlockQuantizedMatMul(a, b, scales, zero_points, bits=bits)

    a = floats(rows, depth)
    assert "weights packed" in tf.explain(function, a)
    np.testing.assert_allclose(tf.function(function)(a), wanted := function(a), atol=1e-5 * np.abs(wanted).max())


def test_plans_share_their_packed_weights(instruction_set):
    layer = tf.function(lambda x: x @ W)
    graph = layer.get_graph(floats(1, 24))
    layer(floats(1, 24)), layer(floats(9, 24))
    assert len(graph.prepared_constants) == 1


def test_an_instruction_set_that_the_machine_lacks_is_refused():
    with pytest.raises(errors.InvalidArgumentError, match="must be one of"):
        settings.set_instruction_set("mmx")


def test_a_wide_convolution_takes_winograds_three_passes(instruction_set):
    filters, x = floats(3, 3, 32, 40), floats(2, 9, 10, 32)
    function = tf.function(lambda x: tf.nn.conv2d(x, filters, 1, "SAME"))
    assert "one pass over [16*" in tf.explain(function, x)
    for image in (x, floats(1, 14, 13, 32), floats(1, 2, 3, 32)):
        np.testing.assert_allclose(function(image), plainly(function.__wrapped__, image), atol=1e-4)


def test_a_single_row_is_normalised_in_one_pass(instruction_set):
    assert len(passes(layer_norm, floats(1, 1, 40))) == 1


def test_patches_that_become_a_sequence_keep_its_layout(instruction_set):
    def embed(x):
        return layer_norm(tf.transpose(tf.reshape(convolve(x), [2, 6, 49]), [0, 2, 1]) + SCALE.ravel())

    assert passes(embed, floats(2, 6, 9, 9))[-1] == "AddV2+Mean+Sub+Mul+Mean+AddV2+Rsqrt+Mul"


def test_a_large_gradient_of_a_gather_is_summed_where_it_is_made(instruction_set):
    ids = RANDOM.integers(90, size=900)
    gradient = tf.grad(lambda x: tf.reduce_sum(tf.gather(x * x, ids) ** 2) + tf.reduce_sum(tf.tanh(x * x)))
    assert "TensorGatherAdd" not in passes(gradient, floats(90, 8))


@pytest.mark.parametrize("taps, stride, dilation", [(1, 1, 1), (3, 1, 2), (3, 2, 1), (1, 2, 1), (2, 3, 1), (5, 2, 1)])
@pytest.mark.parametrize("padding", [{}, {"padding": "SAME"}, {"pads": [2, 0, 1, 3]}])
def test_the_gradients_of_a_convolution(taps, stride, dilation, padding, instruction_set):
    settings = {"strides": [stride, stride], "dilations": [dilation, 1], **padding}

    def gradients(x, filters, grad):
        d_x = raw_ops.ConvolutionInputGrad(tf.shape(x, "int64"), filters, grad, **settings)
        return d_x, raw_ops.ConvolutionFilterGrad(x, tf.shape(filters, "int64"), grad, **settings)

    traced, filters = tf.function(gradients), floats(taps, taps, 4, 19)
    for x in (floats(2, 12, 13, 4), floats(2, 11, 14, 4)):
        args = x, filters, floats(*raw_ops.Convolution(x, filters, **settings).shape)
        assert not re.search(r"= Convolution", tf.explain(traced, *args))
        for found, wanted in zip(traced(*args), plainly(gradients, *args), strict=True):
            np.testing.assert_allclose(found, wanted, atol=1e-4)


def test_a_pass_that_is_empty_at_these_sizes_moves_no_buffer_onto_another(instruction_set):
    def function(x, w):
        early = tf.tanh(tf.tanh(w @ w) @ w)
        y, part = tf.tanh(early @ w), tf.tanh(x[:, 6:])
        turned = tf.transpose(part) * 2.0
        y = tf.tanh(tf.tanh(y @ w) @ early)
        for _ in range(4):
            y = tf.tanh(y @ w)
        return turned, tf.transpose(tf.concat([part, y], 1)) * 2.0

    traced, w = tf.function(function), floats(9, 9) / 3
    for x in (floats(9, 15), floats(9, 6)):
        np.testing.assert_allclose(traced(x, w)[1], plainly(function, x, w)[1], atol=1e-4)


def test_gathered_rows_may_be_cut_into_more_rows(instruction_set):
    def function(table, ids):
        return tf.tanh(tf.reshape(tf.gather(table, ids), [-1, table.shape[2]]))

    args = floats(4, 3, 5), RANDOM.integers(4, size=7)
    np.testing.assert_allclose(tf.function(function)(*args), plainly(function, *args), atol=1e-6)


@pytest.mark.parametrize("step", [2**45, -(2**62), 2**63 - 1])
def test_a_slice_may_step_far_past_its_end(step, instruction_set):
    x = floats(4, 5)
    np.testing.assert_array_equal(tf.function(lambda x: x[1::step] * 2.0)(x), x[1::step] * 2)


def test_a_large_convolution_takes_no_scratch_space(instruction_set):
    filters = floats(3, 3, 32, 32)
    assert "[16*" not in tf.explain(lambda x: tf.nn.conv2d(x, filters, 1, "SAME"), np.zeros((8, 56, 56, 32), "f"))


@pytest.mark.parametrize("size", [16 * 1024, 70_001])
def test_a_large_stage_keeps_the_bits_that_numpy_gives(size, instruction_set):
    def step(w, g, rows):
        m = 0.9 * w + 0.1 * g
        scaled = tf.reshape(w - 0.01 * m / (tf.sqrt(g * g) + 1e-8), [-1, 1]) * rows
        return m, m, scaled, tf.where(m > 0, g, 2.0), tf.cast(tf.minimum(tf.maximum(m * 99, 0), 255), "uint8")

    args = floats(size), floats(size), floats(4)
    assert "= Cast" not in tf.explain(step, *args)
    for found, wanted in zip(tf.function(step)(*args), plainly(step, *args), strict=True):
        np.testing.assert_array_equal(found, wanted, strict=True)
