"""What `cond`, `while_loop`, `scan`, `map_fn` and `custom_gradient` promise beyond values and gradients."""

import pickle
import tracemalloc
from collections import namedtuple

import numpy as np
import pytest
from control_programs import floats, indexed, lookups, picking, rnn

import opreg
from opreg.errors import DTypeError, InvalidArgumentError, NotFoundError, OpError, ShapeError

both_ways = pytest.mark.parametrize("wrap", [lambda f: f, opreg.function], ids=["eager", "traced"])
Pair = namedtuple("Pair", "first second")
X = np.arange(6.0).reshape(3, 2)
DEEP = opreg.ragged.constant([[[1, 2], [3]], [], [[4], [], [5, 6]]])
ROWS = opreg.ragged.constant([[1, 2, 3], [], [4]])


def plain(nest):
    if isinstance(nest, dict):
        return {key: plain(item) for key, item in nest.items()}
    if isinstance(nest, list | tuple):
        return [plain(item) for item in nest]
    return nest if nest is None else nest.to_list() if isinstance(nest, opreg.RaggedTensor) else nest.tolist()


def counting(body, start, **options):
    return opreg.while_loop(lambda *_: True, body, start, maximum_iterations=2, **options)


@both_ways
@pytest.mark.parametrize(
    ("function", "argument", "expected"),
    [
        (lambda x: opreg.cond(x[0, :1] > 0, lambda: (1, None), lambda: [x[1, 1], None]), X, [3, None]),
        (lambda x: opreg.cond(x.shape[0] > 2, lambda: {"a": x[0], "b": 1}, lambda: {"b": 2, "a": x[1:]}), X,
         {"a": [0, 1], "b": 1}),
        (lambda x: counting(lambda p: Pair(p.second, p.first + 1), [Pair(x[0], x[1])])[0].second, X, [3, 4]),
        (lambda x: opreg.while_loop(lambda x: x < 9, lambda x: x * 2, [x], maximum_iterations=x - 3), np.array(3), [3]),
        (lambda x: counting(lambda x: opreg.concat([x, x], 0), [x[:1]], shape_invariants=[[None, 2]]), X,
         [[[0, 1]] * 4]),
        (lambda x: opreg.scan(lambda a, b: a - b, x[:, 1], reverse=True), X, [1, 2, 5]),
        (lambda x: opreg.scan(lambda a, e: (a[1], a[0] + e[0] * e[1]), (x[:, 0], x[:, 1]), (x[0, 0], x[0, 1])), X,
         [[1, 0, 7], [0, 7, 20]]),
        (lambda r: opreg.scan(lambda a, row: a + opreg.reduce_sum(row), r, 0), ROWS, [6, 6, 10]),
        (lambda r: opreg.scan(lambda a, row: opreg.concat([a, row], 0), r), DEEP,
         [[[1, 2], [3]], [[1, 2], [3]], [[1, 2], [3], [4], [], [5, 6]]]),
        (lambda r: opreg.map_fn(lambda row: row[::-1], r), ROWS, [[3, 2, 1], [], [4]]),
        (lambda r: opreg.map_fn(lambda row: row[:, :1], r), DEEP, [[[1], [3]], [], [[4], [], [5]]]),
        (lambda r: opreg.map_fn(opreg.reduce_sum, r, fn_output_signature=opreg.int32), DEEP, [6, 0, 15]),
        (lambda n: opreg.map_fn(opreg.range, n, fn_output_signature=opreg.RaggedTensorSpec([None], "int64")),
         np.array([2, 0, 1]), [[0, 1], [], [0]]),
        (lambda s: opreg.map_fn(lambda word: word + word, s), np.array([b"a\0", b""], object), [b"a\0a\0", b""]),
        (lambda x: opreg.shape(opreg.map_fn(lambda row: opreg.tile(row, [2]), x[:0])), X, [0, 4]),
        (lambda r: opreg.map_fn(lambda row: row + 1, r[:0]), DEEP, []),
    ],
)  # fmt: skip
def test_results(wrap, function, argument, expected):
    assert plain(wrap(function)(argument)) == expected


@both_ways
@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda x: opreg.cond(x > 0, lambda: 1, lambda: 2), ShapeError, "scalar|elements|Reshape"),
        (lambda x: opreg.cond(True, 1, 2), DTypeError, "true_fn must be a function"),
        (lambda x: counting(lambda a, b: [a], [x, x]), InvalidArgumentError, "must agree in structure"),
        (lambda x: counting(lambda a: a > 0, [x]), DTypeError, "must agree in dtype, got float64 and bool"),
        (lambda x: counting(lambda a: a[1:], [x], shape_invariants=[[3, 2]]), ShapeError, "3"),
        (lambda x: counting(lambda a: a, x), DTypeError, "list or a tuple"),
        (lambda x: opreg.scan(lambda a, row: a + row, x, x[0, 0]), ShapeError, "must keep its shape"),
        (lambda x: opreg.scan(lambda a, row: a + row, x[:0]), InvalidArgumentError, "needs an initializer"),
        (lambda x: opreg.map_fn(lambda pair: pair[0], (x, x[1:])), ShapeError, "length"),
        (lambda x: opreg.map_fn(lambda row: opreg.range(row[0]), x), ShapeError, "one shape"),
        (lambda x: opreg.map_fn(lambda row: row, x, dtype="int32"), DTypeError, "must return int32"),
        (lambda x: opreg.map_fn(lambda row: row, x[0, 0]), ShapeError, "first axis"),
    ],
)
def test_mistakes(wrap, function, error, message):
    with pytest.raises(error, match=message):
        wrap(function)(X)


def test_shapes():
    with opreg.Graph():
        xs, flag = opreg.placeholder("float32", "[t,batch,4]"), opreg.placeholder("bool", [])
        words = opreg.placeholder("float32", "[n,(words),4]")
        h = opreg.zeros([xs.shape[1], 4])
        results = [
            rnn(xs, np.eye(4, dtype="f"), h),
            counting(lambda cache: opreg.concat([cache, h[None]], 0), [xs])[0],
            opreg.while_loop(lambda _: flag, lambda cache: opreg.concat([cache, h[None]], 0), [xs])[0],
            opreg.cond(flag, lambda: xs, lambda: xs[1:]),
            opreg.cond(xs.shape[0] > 8, lambda: xs[:8], lambda: xs),
            opreg.map_fn(lambda row: row * 2, words).flat_values,
        ]
    assert [str(y.shape) for y in results] == [
        "[t,batch,4]", "[t + 2,batch,4]", "[loop_n + t,batch,4]", "[if_n,batch,4]", "[min(t, 8),batch,4]",
        "[words_total,4]",
    ]  # fmt: skip


def test_a_long_chain_of_branches_costs_a_loop_no_precision():
    def pick(x, depth):
        return opreg.cond(x[0] > depth, lambda: x * depth, lambda: pick(x, depth - 1)) if depth else x

    with opreg.Graph():
        xs = opreg.placeholder("float32", "[t,4]")
        assert str(opreg.scan(lambda a, x: pick(a + x, 7), xs, opreg.zeros([4])).shape) == "[t,4]"


def test_a_size_named_in_a_body_is_not_taken_for_an_outer_one():
    def f(x):
        outer = opreg.unique(x)[0]
        return opreg.cond(x[0] > 0, lambda: opreg.unique(x[:2])[0].shape.is_provably_equal(outer.shape), lambda: False)

    assert not opreg.function(f)(np.array([1, 2, 3]))


def test_only_the_chosen_branch_runs():
    def f(x, i):
        opreg.cond(i < 0, lambda: opreg.Assert(False, [i]), lambda: None)
        return opreg.cond(i < 3, lambda: x[i], lambda: -x[0])

    assert opreg.function(f)(X, np.array(7)).tolist() == [0, -1]
    with pytest.raises(InvalidArgumentError, match="assertion failed"):
        opreg.function(f)(X, np.array(-1))


@pytest.mark.parametrize("program", [rnn, indexed])
def test_one_trace_serves_all_lengths_and_stacks_its_tape(program):
    traced = opreg.function(opreg.grad(program, 1))
    for steps in (3, 1, 8):
        traced(floats(steps, 2, 4) if program is rnn else floats(2, steps, 4), floats(4, 4), floats(2, 4))
    assert traced.trace_count == 1
    graph = traced.get_graph(floats(2, 2, 4), floats(4, 4), floats(2, 4))
    assert next(node for node in graph.nodes if node.bodies).attr("joined") == []


def test_what_a_body_only_reads_in_part_costs_its_gradient_no_more():
    table = np.ones((100_000, 8))
    gradient = opreg.grad(lookups)
    gradient(table, table[0])
    tracemalloc.start()
    found = gradient(table, table[0])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < table.nbytes / 20 and sorted(found.indices.tolist()) == [1, 3, 3, 3]
    for program, others in ((indexed, [floats(3, 3), floats(2, 3)]), (picking, [floats(2, 3)])):
        graph = opreg.function(opreg.grad(program)).get_graph(floats(2, 5, 3), *others)
        inner = {inner.type for node in graph.nodes if node.bodies for inner in graph.with_inner_nodes(node)}
        assert not inner & {"StridedSliceGrad", "GatherV2Gradient", "ScatterNd"}


def test_a_gradient_sees_the_draws_that_its_value_saw():
    def noisy(xs):
        def each(x):
            return opreg.cond(x[0] > 0, lambda: opreg.map_fn(lambda y: opreg.nn.dropout(y, 0.5), x[None])[0], lambda: x)

        return counting(lambda y: opreg.nn.dropout(y, 0.2), [opreg.map_fn(each, xs)])[0]

    xs = floats(6, 40)
    value, grad = opreg.value_and_grad(noisy)(xs)
    np.testing.assert_allclose(grad * xs, value)
    assert len({row.tobytes() for row in grad}) == 6


def test_an_op_without_a_gradient_matters_only_on_the_way_to_what_is_asked_for():
    def f(x, w):
        return opreg.scan(lambda a, row: a * row + opreg.raw_ops.PreventGradient(w), x, x[0])

    assert opreg.grad(f)(X, X[1]).shape == X.shape
    with pytest.raises(NotFoundError, match="PreventGradient"):
        opreg.grad(f, 1)(X, X[1])
    assert not opreg.grad(lambda x: opreg.map_fn(opreg.square, x, back_prop=False))(X).any()


@opreg.custom_gradient
def clipped(x, limit):
    return x * 1, lambda grad: (opreg.clip_by_value(grad, -limit, limit), None)


@opreg.custom_gradient
def exp(x):
    return opreg.stop_gradient(opreg.exp(x)), lambda grad: grad * exp(x)


def test_a_custom_gradient_survives_loops_and_files(tmp_path):
    assert clipped(X, 2.0).tolist() == X.tolist()
    with opreg.Graph() as graph:
        x = opreg.placeholder("float64", "[n,2]", "x")
        graph.outputs = [opreg.map_fn(lambda row: clipped(limit=2.0, x=row) * row, x)]
    graph.save(tmp_path / "graph.opg")
    for copy in (graph, opreg.load(tmp_path / "graph.opg"), pickle.loads(pickle.dumps(graph))):
        (grad,) = opreg.gradients(copy.outputs, copy.inputs)
        np.testing.assert_array_equal(copy.run(grad, {"x": X}), X + np.minimum(X, 2))


def test_a_gradient_function_may_call_its_own_function():
    function = exp
    for _ in range(4):
        function = opreg.grad(function)
        np.testing.assert_allclose(function(X), np.exp(X))
    with pytest.raises(NotFoundError, match="more than 4 deep"):
        opreg.grad(function)(X)


def test_what_a_custom_function_closes_over_gets_its_ordinary_gradient():
    def f(w):
        return opreg.custom_gradient(lambda x: (x * w, lambda grad: grad * 100))(w * 2)

    np.testing.assert_array_equal(opreg.grad(f)(X), 2 * X + 200)


def test_a_custom_gradient_takes_ragged_tensors():
    twice = opreg.custom_gradient(lambda rows: ({"y": rows + 1, "n": rows.nrows()}, lambda grad, _: grad * rows))
    assert opreg.grad(lambda rows: twice(rows)["y"])(opreg.cast(ROWS, "float32")).to_list() == ROWS.to_list()


@pytest.mark.parametrize("grad_fn", [lambda grad: (grad, grad), lambda grad: grad[0], lambda grad: 1 / 0])
def test_a_broken_gradient_function_fails_the_gradient_alone(grad_fn):
    function = opreg.custom_gradient(lambda x: (x + 1, grad_fn))
    assert opreg.function(function)(X).shape == X.shape
    with pytest.raises(OpError, match="custom gradient cannot be used"):
        opreg.grad(function)(X)
