"""`vmap` and `vectorized_map` of whole functions, against a Python loop."""

import pickle

import numpy as np
import pytest
from numpy.typing import NDArray

import opreg
from opreg import nn
from opreg.errors import OpError
from opreg.graph.composite import leaves_of

RANDOM = np.random.default_rng(0)
X, W, TABLE = RANDOM.normal(size=(4, 3)), RANDOM.normal(size=(3, 3)), RANDOM.normal(size=(5, 3))
COUNTS = np.array([2, 0, 3, 1])


def loops_in(function, *args):
    graph = opreg.function(function).get_graph(*args)
    return sum(inner.type == "Scan" for node in graph.nodes for inner in graph.with_inner_nodes(node))


def assert_close(found, expected):
    for a, b in zip(leaves_of(found), leaves_of(expected), strict=True):
        assert (a.shape, a.dtype) == (b.shape, b.dtype)
        np.testing.assert_allclose(a, b, rtol=1e-9, atol=1e-12)


def repeat_layer(x, n, w):
    return opreg.while_loop(lambda i, h: i < n, lambda i, h: (i + 1, opreg.tanh(x + h * w[0])), [np.int64(0), x])[1]


def grow(x, n, w):
    def step(i, cache):
        return i + 1, opreg.concat([cache, opreg.sin(x[None] + opreg.reduce_sum(cache, 0)) * w[0]], 0)

    return opreg.while_loop(lambda i, _: i < 3, step, [0, np.zeros((0, 3))])[1]


@opreg.custom_gradient
def scaled(x, w):
    return x * w[0], lambda grad: (3 * grad, 5 * grad * opreg.ones_like(w))


def closing_over(x, n, w):
    @opreg.custom_gradient
    def shifted(y):
        return y * (2 * w[0, 0]), lambda grad: 7 * grad

    return opreg.reduce_sum(shifted(opreg.boolean_mask(x, x > 0))) + shifted(x)


# Each takes a vector and an integer of its own, and a shared matrix. The number is how many Scan nodes it needs.
FUNCTIONS = {
    "layer": (lambda x, n, w: nn.softmax(opreg.tanh(x[None] @ w)[0] + x), 0),
    "numpy": (lambda x, n, w: np.outer(x, w[np.reshape(n, 1) - 1, 0] + x @ w).sum(0) / np.linalg.norm(x), 0),
    "matrix_first": (lambda x, n, w: w @ x[:, None], 0),
    "index": (lambda x, n, w: w[n - 2] * x[n % 3] + (w * x)[n - 1, ..., n % 2], 0),
    "window": (lambda x, n, w: opreg.slice(w * x, [n % 2, 1], [2, 2]), 0),
    "look_up": (lambda x, n, w: opreg.gather(w, [n % 3, 0]) * x, 0),
    "segments": (lambda x, n, w: opreg.math.unsorted_segment_sum(w * x, [n - 1, 0, n], 4), 0),
    "sizes": (lambda x, n, w: opreg.reshape(w * x, [-1]) / opreg.cast(opreg.size(x) + x.shape[0], x.dtype), 0),
    "shared_result": (lambda x, n, w: 2 * w, 0),
    "mask": (lambda x, n, w: opreg.reduce_sum(opreg.boolean_mask(x * w[0], x > 0)) * x, 1),
    "range": (lambda x, n, w: opreg.reduce_sum(opreg.gather(w, opreg.range(n)), 0) * x, 1),
    "cond": (lambda x, n, w: opreg.cond(n > 0, lambda: opreg.gather(w * x, n - 1), lambda: x * x), 0),
    "cond_nobody_takes": (lambda x, n, w: opreg.cond(n > 9, lambda: x * w[opreg.argmax(w[0]) + 9], lambda: -x), 0),
    "shared_cond": (lambda x, n, w: opreg.cond(w[0, 0] > 0, lambda: w[0], lambda: x * w[1]), 0),
    "while": (repeat_layer, 0),
    "while_on_data": (lambda x, n, w: opreg.while_loop(lambda h: opreg.norm(h) < 9, lambda h: [h * 2], [x * w[0]]), 0),
    "growing_cache": (grow, 0),
    "scan": (lambda x, n, w: opreg.scan(lambda h, row: opreg.tanh(h * row + x), w, opreg.zeros_like(x)), 1),
    "scan_of_mapped": (lambda x, n, w: opreg.scan(lambda h, row: h * row, w * x, w[0], reverse=True), 1),
    "map_fn": (lambda x, n, w: opreg.map_fn(lambda item: item * w[0], x), 1),
    "custom_gradient": (lambda x, n, w: scaled(x, w), 0),
    "custom_gradient_closure": (closing_over, 1),
    "nested": (lambda x, n, w: opreg.vmap(lambda row: opreg.vmap(lambda a, b: a * b)(row, x))(w), 0),
    "inner_gradient": (lambda x, n, w: opreg.grad(lambda w: opreg.sin(x[None] @ w)[0, n % 3])(w), 0),
    "inner_loop_gradient": (lambda x, n, w: opreg.grad(grow)(x, n, w), None),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_values_are_those_of_a_loop(name):
    fn, loops = FUNCTIONS[name]
    mapped = opreg.vmap(fn, (0, 0, None))
    expected = np.stack([leaves_of(fn(x, n, W))[0] for x, n in zip(X, COUNTS, strict=True)])
    assert_close(mapped(X, COUNTS, W), expected)
    traced = opreg.function(mapped)
    assert_close(traced(X, COUNTS, W), expected)
    assert_close(traced(X[:0], COUNTS[:0], W), expected[:0])
    assert traced.trace_count == 1
    assert loops in (None, loops_in(mapped, X, COUNTS, W))


@pytest.mark.heavy
@pytest.mark.parametrize("name", FUNCTIONS)
def test_gradients_are_those_of_a_loop_and_reach_captures(name):
    fn = FUNCTIONS[name][0]

    def loss(x, n, w):
        return opreg.reduce_sum(opreg.sin(leaves_of(fn(x, n, w))[0]))

    one = opreg.grad(loss, (0, 2))
    each = [list(map(opreg.convert_to_tensor, one(x, n, W))) for x, n in zip(X, COUNTS, strict=True)]
    found = opreg.grad(lambda xs, w: opreg.vmap(lambda x, n: loss(x, n, w))(xs, COUNTS), (0, 1))(X, W)
    expected = np.stack([x for x, _ in each]), sum(w for _, w in each)
    assert_close(list(map(opreg.convert_to_tensor, found)), expected)


def test_axes_and_nests():
    def fn(pair, scale, *, shift):
        return {"sum": pair["a"] + pair["b"] * scale + shift, "same": pair["b"], "none": None}

    mapped = opreg.vmap(fn, ({"a": -1, "b": None}, None), {"sum": 1, "same": None, "none": 0})
    found = mapped({"a": X.T, "b": W[0]}, 2.0, shift=X)
    assert_close([found["sum"], found["same"]], [(2 * X + 2 * W[0]).T, W[0]])
    assert found["none"] is None


def test_a_list_of_numbers_is_data_and_axis_size_needs_no_argument():
    assert opreg.vmap(lambda x: x + 1)([1, 2, 3]).tolist() == [2, 3, 4]
    assert opreg.vmap(lambda: 7, axis_size=2)().tolist() == [7, 7]


def test_one_tensor_may_be_both_mapped_and_shared():
    assert_close(opreg.function(lambda x: opreg.vmap(opreg.multiply, (0, None))(x, x))(W[0]), np.outer(W[0], W[0]))


def test_an_eager_call_sees_what_it_closes_over_as_it_is_now():
    scale = np.ones(3)
    mapped = opreg.vmap(lambda x: x * scale)
    mapped(X)
    scale *= 2
    assert_close(mapped(X), 2 * X)


def test_eager_calls_that_differ_in_one_thing_share_no_plan():
    def fn(a, b, axis):
        return opreg.cond(a[0] > 9, lambda: a, lambda: opreg.stack([a - b], axis)[0])

    for args, axes in [((W, W.T), 0), ((W, W), 0), ((W.T, W), 0), ((W, W.T), 1)]:
        for out_axis in (0, 1):
            found = opreg.vmap(fn, (axes, 0, None), out_axis)(*args, 0)
            assert_close(found, np.moveaxis(np.moveaxis(args[0], axes, 0) - args[1], 0, out_axis))
    for note in ("a", "b"):
        assert opreg.jacobian(lambda x, note=note: (x, note), has_aux=True)(W)[1] == note
    assert not np.array_equal(*[opreg.vmap(lambda x: opreg.random.normal([2]))(X) for _ in range(2)])


def test_it_pickles_and_binds_as_a_method():
    class Model:
        double = opreg.vmap(lambda self, x: 2 * x, (None, 0))

    assert_close(Model().double(X), 2 * X)
    assert_close(pickle.loads(pickle.dumps(opreg.vmap(opreg.reduce_sum)))(X), X.sum(1))


def test_a_graph_keeps_the_names_of_its_dims_and_saves(tmp_path):
    with opreg.Graph() as graph:
        x, w = opreg.placeholder("float64", "[b,n]", "x"), opreg.placeholder("float64", "[n,m]", "w")
        graph.outputs = [opreg.vmap(lambda row: opreg.reshape(row[:, None] * w, [-1]))(x)]
    assert str(graph.outputs[0].shape) == "[b,m*n]"
    graph.save(tmp_path / "mapped.opg")
    assert_close(opreg.load(tmp_path / "mapped.opg").call({"x": X, "w": W}), (X[:, :, None] * W).reshape(4, 9))


def test_an_unknown_rank_is_mapped_by_a_loop():
    traced = opreg.function(opreg.vmap(opreg.reduce_sum), [opreg.TensorSpec(None, "float64")])
    assert_close(traced(X), X.sum(1))


def test_the_gradient_of_a_shared_table_stays_sparse():
    grad = opreg.grad(lambda table: opreg.vmap(lambda n: opreg.gather(table, n))(COUNTS))(TABLE)
    assert isinstance(grad, opreg.IndexedSlices)


@pytest.mark.parametrize(
    "draw",
    [
        lambda x: opreg.random.normal([8]),
        lambda x: opreg.random.uniform([8], 0, 1000, "int32"),
        lambda x: nn.dropout(opreg.ones([64]), 0.5),
        lambda x: opreg.random.shuffle(opreg.range(30)),
        lambda x: opreg.random.categorical(opreg.zeros([1, 50]), 8),
        lambda x: opreg.cond(opreg.size(x) > 0, lambda: opreg.random.normal([8]), lambda: opreg.zeros([8])),
    ],
)
def test_each_example_draws_its_own_numbers(draw):
    opreg.random.set_seed(0)
    assert len({row.tobytes() for row in opreg.vmap(draw)(X)}) == len(X)


def test_a_draw_from_outside_is_shared():
    def fn(xs):
        noise = opreg.random.normal([8])
        return opreg.vmap(lambda x: noise)(xs)

    assert len({row.tobytes() for row in opreg.function(fn)(X)}) == 1


def checked(x):
    with opreg.control_dependencies([opreg.debugging.assert_less(x, np.float64(1), "too large")]):
        return opreg.identity(x)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: opreg.vmap(opreg.add)(X, W), "one size, got 4, 3"),
        (lambda: opreg.function(opreg.vmap(lambda x, y: x))(X, W), "4"),
        (lambda: opreg.vmap(opreg.add, (0,))(X, X), "2 positional arguments"),
        (lambda: opreg.vmap(opreg.abs, 2)(X), r"axis 2 for a tensor of the shape \[4,3\]"),
        (lambda: opreg.vmap(opreg.abs)(1.0), r"axis 0 for a tensor of the shape \[\]"),
        (lambda: opreg.vmap(opreg.abs, None)(X), "an argument to map over"),
        (lambda: opreg.vmap(opreg.abs, ["0"])(X), "integers and None"),
        (lambda: opreg.vmap(opreg.abs, [{"a": 0}])({"b": X}), "the keys"),
        (lambda: opreg.vmap(opreg.abs, out_axes=None)(X), "differs between the examples"),
        (lambda: opreg.vmap(lambda x: x + W[:2, :2])(X), r"\[3\].*\[2,2\]"),
        (lambda: opreg.vmap(opreg.range)(COUNTS), "one shape"),
        (lambda: opreg.vmap(opreg.gather)(X, COUNTS), "3"),
        (lambda: opreg.vmap(lambda x, n: opreg.math.unsorted_segment_sum(x, [n] * 3, 3))(X, COUNTS[::-1]), "below"),
        (lambda: opreg.vmap(checked)(X), "too large"),
        (lambda: opreg.vectorized_map(opreg.math.invert_permutation, [[0, 1]], False), "InvertPermutation.*a loop"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(OpError, match=message):
        call()


def test_vectorized_map_broadcasts_a_single_entry():
    assert_close(opreg.vectorized_map(lambda pair: pair[0] * pair[1], (X, W[:1])), X * W[0])
    assert_close(opreg.vectorized_map(opreg.negative, W[:1], fallback_to_while_loop=False), -W[:1])


def test_a_custom_op_is_looped_over_until_it_has_a_rule():
    calls = []
    with opreg.registry_scope():

        @opreg.custom_op("[...,n] -> [...]")
        def total(x: NDArray[np.float64]) -> NDArray[np.float64]:
            calls.append(x.shape)
            return np.asarray(x.sum(-1))

        assert_close(opreg.vmap(total)(X), X.sum(1))
        opreg.batching(total)(lambda op: op.call(*op.inputs))
        assert_close(opreg.vmap(total)(X), X.sum(1))
        assert calls == [(3,)] * 4 + [(4, 3)]
        opreg.batching(total, replace=True)(lambda op: op.inputs[0])
        with pytest.raises(OpError, match=r"batching rule at .* gave float64\[4,3\] for a batch that must be"):
            opreg.vmap(total)(X)


def test_a_decomposition_batches_its_op_unless_that_would_lose_a_gradient():
    with opreg.registry_scope():
        opreg.register_op("RoundedSum", ["x: double"], ["y: double"])
        opreg.decomposition("RoundedSum")(lambda op: opreg.round(opreg.reduce_sum(op.inputs[0])))
        mapped = opreg.vmap(opreg.raw_ops.RoundedSum)
        assert_close(mapped(X), X.sum(1).round())
        assert loops_in(mapped, X) == 0
        opreg.gradient("RoundedSum")(lambda op, grad: grad * opreg.ones_like(op.inputs[0]))
        assert_close(opreg.grad(mapped)(X), np.ones_like(X))


SENTENCES = opreg.RaggedTensor.from_row_lengths(RANDOM.normal(size=(6, 3)), COUNTS)


def attend(words, x):
    return nn.softmax(opreg.matmul(words, words, transpose_b=True)) @ words


ROW_FUNCTIONS = {
    "sum": (lambda words, x: opreg.reduce_sum(opreg.tanh(words @ W) * x, 0), 0),
    "max": (lambda words, x: opreg.reduce_max(words[:, 0]), 0),
    "total": (lambda words, x: opreg.reduce_sum(words, keepdims=True), 0),
    "pool": (lambda words, x: opreg.reduce_sum(nn.softmax(opreg.reduce_sum(words * x, 1))[:, None] * words, 0), 0),
    "centre": (lambda words, x: words - opreg.reduce_mean(words, 0), 0),
    "running": (lambda words, x: opreg.cumsum(words) * opreg.cast(opreg.shape(words)[0], "float64"), 0),
    "look_up": (lambda words, x: opreg.gather(TABLE, opreg.argmax(words, 1)) * words, 0),
    "numpy": (lambda words, x: (words @ W[0]).sum() + opreg.constant(TABLE)[words.argmax(1) - 1].sum(0), 0),
    "reversed": (lambda words, x: words[::-1], 1),
    "attention": (attend, 1),
    "scores": (lambda words, x: opreg.matmul(words, words, transpose_b=True), 1),
    "positive": (lambda words, x: opreg.boolean_mask(words, words[:, 0] > 0), 1),
}


@pytest.mark.parametrize("name", ROW_FUNCTIONS)
def test_ragged_rows(name):
    fn, loops = ROW_FUNCTIONS[name]
    expected = [fn(SENTENCES[i], X[i]) for i in range(4)]
    for found in (opreg.vmap(fn)(SENTENCES, X), opreg.function(opreg.vmap(fn))(SENTENCES, X)):
        rows = found.to_list() if isinstance(found, opreg.RaggedTensor) else found
        for row, wanted in zip(rows, expected, strict=True):
            np.testing.assert_allclose(np.reshape(row, wanted.shape), wanted)
    assert loops_in(opreg.vmap(fn), SENTENCES, X) == loops
    each = [opreg.grad(lambda *args: opreg.square(fn(*args)))(SENTENCES[i], X[i]) for i in (0, 2, 3)]
    grad = opreg.grad(lambda *args: opreg.square(opreg.vmap(fn)(*args)))(SENTENCES, X)
    np.testing.assert_allclose(grad.flat_values, np.concatenate(list(map(opreg.convert_to_tensor, each))), atol=1e-12)


def test_ragged_tensors_with_one_partition_combine_without_a_loop():
    def fn(words):
        return opreg.vmap(opreg.multiply)(words, 2 * words)

    assert_close(fn(SENTENCES), 2 * SENTENCES * SENTENCES)
    assert loops_in(fn, SENTENCES) == 0


def test_deeper_ragged_tensors_and_ragged_results():
    pages = opreg.ragged.constant([[[1, 2], []], [], [[3], [4, 5, 6]]])
    assert opreg.vmap(opreg.vmap(opreg.reduce_sum))(pages).to_list() == [[3, 0], [], [3, 15]]
    assert opreg.vmap(lambda page: page + 1)(pages).to_list() == (pages + 1).to_list()
    assert opreg.vmap(lambda n: n * pages[0])(np.int32([1, 2])).to_list() == [[[1, 2], []], [[2, 4], []]]
    assert opreg.vmap(lambda n, rows: rows * n, (0, None))(np.int32([2]), pages).to_list() == [(pages * 2).to_list()]
