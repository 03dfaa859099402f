"""Whole functions, saved as ONNX and served by ONNX Runtime at other sizes than they were traced with."""

import numpy as np
import pytest
from control_programs import PROGRAMS, floats

import opreg
from opreg import raw_ops
from opreg.graph.composite import leaves_of
from opreg.testing.exports import ServedModel

pytest.importorskip("onnxruntime")
ragged = opreg.ragged.constant


def assert_serves(function, *calls):
    """Traces with the first call's arguments, and runs them all."""
    traced = opreg.function(function)
    model = ServedModel(traced.get_graph(*calls[0]))
    for args in calls:
        for found, expected in zip(model.run(flat(args)), flat(traced(*args)), strict=True):
            assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
            if found.dtype.kind == "f":
                np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-6)
            else:
                np.testing.assert_array_equal(found, expected)
    return model.model


def flat(nest):
    def parts(x):
        return [x.flat_values, *x.nested_row_splits] if isinstance(x, opreg.RaggedTensor) else leaves_of(x)

    return [np.asarray(part) for x in (nest if isinstance(nest, list | tuple) else [nest]) for part in parts(x)]


def with_gradients(function):
    def loss(args):
        return opreg.reduce_sum(opreg.sin(function(*args)))

    def both(*args):
        value, grads = opreg.value_and_grad(loss)(list(args))
        return [value, *(g if isinstance(g, opreg.RaggedTensor) else opreg.convert_to_tensor(g) for g in grads)]

    return both


@pytest.mark.parametrize("name", [name for name in PROGRAMS if name != "changing rank"])
def test_control_flow(name):
    function, _, *args = PROGRAMS[name]
    assert_serves(function, args)


@pytest.mark.heavy
@pytest.mark.parametrize("name", [name for name in PROGRAMS if name != "changing rank"])
def test_gradients_of_control_flow(name):
    function, _, *args = PROGRAMS[name]
    assert_serves(with_gradients(function), args)


def test_a_scan_serves_every_length():
    calls = [(floats(steps, batch, 3), floats(3, 3), floats(batch, 3)) for steps, batch in [(4, 2), (9, 1), (0, 5)]]
    assert_serves(PROGRAMS["rnn"][0], *calls)
    assert_serves(with_gradients(PROGRAMS["rnn"][0]), *calls)


NESTED = ragged([[[1, 2], []], [], [[3], [4, 5, 6]]])
LONGER = ragged([[[7]], [[], [8, 9], [10]], [], [[]]])


@pytest.mark.parametrize(
    "indices",
    [
        (np.array(2), np.array(1)),
        (np.array([2, 0, 2]), np.array([], int)),
        (np.array([[2, 0], [1, 1]]), np.array([[3, 1, 0]])),
        (ragged([[2, 0], [], [1]]), ragged([[], [3, 3, 1, 0]])),
        (ragged([[[2], []], [[0, 1]]]), ragged([[], [[1, 3], [], [2]], []])),
    ],
    ids=["scalar", "vector", "matrix", "ragged", "nested"],
)
def test_nested_ragged_gathers(indices):
    assert_serves(opreg.gather, (NESTED, indices[0]), (LONGER, indices[1]))


def rows(lengths, *inner):
    return opreg.RaggedTensor.from_row_lengths(floats(sum(lengths), *inner), lengths)


RAGGED_FUNCTIONS = {
    "mean": lambda x: opreg.reduce_sum(x - opreg.reduce_mean(x, axis=1, keepdims=True) * 0.5, axis=1),
    "softmax": lambda x: opreg.nn.softmax(x, axis=1),
    "columns": lambda x: opreg.reduce_sum(x, axis=0),
    "slices": lambda x: x[1:, ::-2],
    "padding": lambda x: x.to_tensor(),
    "concat": lambda x: opreg.concat([x, 2 * x], axis=1),
    "cumsum": lambda x: opreg.cumsum(x, axis=1, reverse=True),
    "cumprod": lambda x: opreg.math.cumprod(x, axis=1),
    "mask": lambda x: opreg.ragged.boolean_mask(x, x[..., 0] > 0),
    "sort": lambda x: opreg.sort(x[..., 0]),
    "attention": lambda x: opreg.nn.softmax(opreg.einsum("bid,bjd->bij", x, x)) @ x,
    "map": lambda x: opreg.map_fn(lambda row: opreg.reduce_sum(row * row, axis=0), x),
}


@pytest.mark.parametrize("name", RAGGED_FUNCTIONS)
@pytest.mark.parametrize("transform", [lambda f: f, pytest.param(with_gradients, marks=pytest.mark.heavy)])
def test_ragged_functions_and_their_gradients(name, transform):
    calls = [(rows(lengths, 2),) for lengths in ([2, 1, 3], [0, 5, 0, 0, 1, 0], [0], [])]
    assert_serves(transform(RAGGED_FUNCTIONS[name]), *calls)


def test_a_level_with_rows_of_one_length_has_splits_too():
    def grid(height, width):
        return opreg.RaggedTensor.from_uniform_row_length(rows([2, 0, 1] * 4)[: height * width], width, height)

    assert_serves(lambda x: (x * 2, opreg.reduce_sum(x, axis=2)), (grid(2, 3),), (grid(3, 4),))


@pytest.mark.heavy
def test_a_convolutional_net_uses_the_runtimes_own_convolutions():
    def net(x, filters):
        return opreg.nn.max_pool2d(opreg.nn.relu(opreg.nn.conv2d(x, filters, 2, "SAME")), 2, 2, "SAME")

    filters = floats(3, 3, 2, 4).astype("float32")
    calls = [(floats(*sizes, 2).astype("float32"),) for sizes in [(2, 8, 7), (1, 5, 10)]]
    model = assert_serves(lambda x: net(x, filters), *calls)
    assert {"Conv", "MaxPool"} <= {node.op_type for node in model.graph.node}
    assert_serves(with_gradients(lambda x: net(x, filters)), *calls)


def test_a_size_that_decides_a_rank_is_taken_from_the_trace():
    calls = [(floats(3, 4, 2), np.array([[2, 1]])), (floats(2, 5, 6), np.array([[1, 4], [0, 0], [1, 4]]))]
    model = assert_serves(lambda x, indices: opreg.gather_nd(x, indices)[..., 1:], *calls)
    assert model.graph.input[1].type.tensor_type.shape.dim[1].dim_value == 2


@pytest.mark.heavy
def test_tensor_lists_and_their_gradients():
    def squares(x):
        sizes, count = opreg.shape(x)[1:], opreg.shape(x)[0]
        source = raw_ops.TensorListFromTensor(x, sizes)

        def step(i, written):
            item = raw_ops.TensorListGetItem(source, i, sizes, element_dtype=x.dtype)
            return i + 2, raw_ops.TensorListSetItem(written, i, item * item)

        empty = raw_ops.TensorListReserve(sizes, count, element_dtype=x.dtype)
        written = opreg.while_loop(lambda i, _: i < count, step, (0, empty))[1]
        return raw_ops.TensorListStack(written, sizes, element_dtype=x.dtype)

    calls = [(floats(5, 2),), (floats(2, 3),), (floats(0, 3),)]
    assert_serves(squares, *calls)
    assert_serves(with_gradients(squares), *calls)


def test_a_custom_op_is_written_by_its_decomposition():
    with opreg.registry_scope():
        opreg.register_op("Swish", ["x: float"], ["y: float"], ["beta: float = 1"])
        opreg.decomposition("Swish")(lambda op: op.inputs[0] * opreg.sigmoid(op.attr("beta") * op.inputs[0]))
        assert_serves(with_gradients(lambda x: raw_ops.Swish(x, beta=2.0)), (floats(3).astype("float32"),))


SPECIAL = np.array([0.0, -0.0, 1e-30, -1e-9, 0.3, -0.5, 0.99, 1, -1, 2.5, -7, 25, 80, -1e20, np.inf, -np.inf, np.nan])
UNARY = """
    Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cosh Elu Erf Erfc Exp Expm1 Floor IsFinite Log Log1p Relu Relu6 Round
    Rsqrt Sigmoid Sign Sinh Softplus Tanh
"""
BINARY = "Atan2 DivNoNan FloorDiv FloorMod Maximum Minimum Mod MulNoNan Pow TruncateDiv"


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_special_values(dtype):
    x, names = SPECIAL.astype(dtype), [*UNARY.split(), *BINARY.split()]
    traced = opreg.function(
        lambda x: [getattr(raw_ops, op)(*[x, x[:, None]][: 1 + (op in BINARY.split())]) for op in names]
    )
    tolerance = 20 * np.finfo(dtype).eps
    for name, found, expected in zip(names, ServedModel(traced.get_graph(x)).run([x]), traced(x), strict=True):
        slack = tolerance if name in ("Sigmoid", "Elu") else np.finfo(dtype).tiny  # ONNX Runtime's own kernels.
        np.testing.assert_allclose(found, expected, rtol=10 * tolerance, atol=slack, err_msg=name)


def test_nan_wins_a_maximum_and_sorts_last():
    def extremes(x):
        segments = opreg.math.unsorted_segment_max(x, [0, 0, 1, 1, 0], 3)
        return opreg.reduce_max(x), opreg.reduce_min(x), opreg.argmax(x), opreg.argsort(x), segments, *opreg.unique(x)

    assert_serves(extremes, *((np.roll([np.nan, 1, np.inf, np.nan, 1], shift),) for shift in range(3)))


def test_large_integers_stay_exact():
    def arithmetic(x, y):
        totals = opreg.reduce_sum(x), opreg.reduce_prod(y), opreg.reduce_max(x), opreg.cumsum(x), opreg.reduce_mean(x)
        return x // y, x % y, y ** (abs(y) + 30), opreg.maximum(x, y), opreg.sort(x), opreg.sign(x), *totals

    assert_serves(arithmetic, (np.array([2**62 + 1, -(2**63), 2**53 + 1, 2**31 + 5]), np.array([7, -1, -3, 2**31 + 1])))


def test_strings():
    def pick(words, indices):
        return opreg.gather(words, indices), opreg.pad(words, [[1, 0], [0, 1]]), words[::-1] + "!", words == "é"

    assert_serves(pick, (opreg.constant([["a", "é"], ["", "long " * 9]]), np.array([1, 1, 0])))


def test_random_ops_keep_their_distributions():
    def draws(n):
        uniform, cut = opreg.random.uniform([n]), opreg.random.truncated_normal([n])
        classes = opreg.random.categorical(np.log([[0.25, 1e-300, 0.75]]), n)
        return uniform - opreg.random.uniform([n]), cut, classes, opreg.random.uniform([n], 3, 6, "int32")

    model = ServedModel(opreg.function(draws).get_graph(np.array(5, "int32")))
    difference, cut, classes, integers = model.run([np.array(20_000, "int32")])
    assert 0.38 < difference.std() < 0.44 and 0.85 < cut.std() < 0.91 and abs(cut).max() <= 2
    np.testing.assert_allclose(np.bincount(classes[0]) / 20_000, [0.25, 0, 0.75], atol=0.03)
    assert set(integers) == {3, 4, 5}
