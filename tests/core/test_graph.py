import pickle
import weakref

import numpy as np
import pytest

import opreg
from opreg import errors, raw_ops


@pytest.fixture
def g():
    with opreg.registry_scope(), opreg.Graph() as graph:
        yield graph


def ones(*shape):
    return np.ones(shape, "f")


def demand(name, condition):
    opreg.register_op(name, ["x: T"], ["y: T"], ["T: type"])
    opreg.kernel(name)(lambda x: x)
    opreg.shape_fn(name)(lambda c: (c.require(condition(c.input("x")[0])), c.input("x"))[1])
    return getattr(raw_ops, name)


def test_the_example_of_the_design(g):
    table = opreg.placeholder("float32", "[vocab,64]", name="table")
    ids = opreg.placeholder("int64", "[batch,seq]", name="ids")
    flat = opreg.reshape(opreg.gather(table, ids), [-1, 64])
    (d_table,) = opreg.gradients(opreg.reduce_sum(flat), [table])
    assert str(flat.shape) == "[batch*seq,64]" and str(d_table.shape) == "[vocab,64]"
    result = g.run({"flat": flat, "grad": (d_table,)}, {table: ones(10, 64), "ids": [[1, 2, 1]]})
    assert result["flat"].shape == (3, 64) and result["grad"][0].indices.tolist() == [1, 2, 1]


def test_a_mistake_is_caught_where_it_is_made(g):
    x = opreg.placeholder("float32", "[n,3]")
    with pytest.raises(errors.ShapeError, match=r"(?s)float32\[n,3\].*test_graph\.py"):
        x + ones(4)


@pytest.mark.parametrize(
    "feeds, error, message",
    [
        ({"a": ones(2), "b": ones(2)}, errors.ShapeError, "n = 2 from a"),
        ({"a": ones(2, 1), "b": ones(3)}, errors.ShapeError, r"declared \[n\]"),
        ({"a": np.ones(2), "b": ones(3)}, errors.DTypeError, "'a'.*float64"),
        ({"a": ones(2)}, errors.InvalidArgumentError, "needs a feed for 'b'"),
        ({"a": ones(2), "b": ones(3), "sum": ones(2)}, errors.InvalidArgumentError, "only placeholders"),
        ({"aa": ones(2)}, errors.NotFoundError, "did you mean 'a'"),
    ],
)
def test_feeds_are_matched(g, feeds, error, message):
    opreg.add(opreg.placeholder("float32", "[n]", "a"), opreg.placeholder("float32", "[n + 1]", "b")[1:], name="sum")
    with pytest.raises(error, match=message):
        g.run("sum", feeds)


def test_two_question_marks_are_two_sizes(g):
    shape = opreg.Shape.parse("[?]")
    a, b = opreg.placeholder("float32", shape), opreg.placeholder("float32", shape)
    assert g.run(opreg.shape(a * b), {a: ones(1), b: ones(3)}).tolist() == [3]


def test_a_requirement_binds_only_runs_that_include_its_node(g):
    x = opreg.placeholder("float32", "[n]")
    short, long = demand("Short", lambda n: n <= 4)(x), demand("Long", lambda n: n >= 8)(x)
    assert g.run(short, {x: ones(2)}).shape == (2,) and g.run(long, {x: ones(9)}).shape == (9,)
    with pytest.raises(errors.ShapeError, match=r"Short.*n <= 4.*n = 5"):
        g.run(opreg.shape(short), {x: ones(5)})
    with pytest.raises(errors.ShapeError, match=r"'Long'.*'Short'"):
        g.run([short, long], {x: ones(2)})
    (error,) = [finding for finding in opreg.check(g) if finding.severity == "error"]
    assert error.node == "Long" and "'Short'" in error.message


def test_check_reports_causes_and_takes_inputs_and_assumptions(g):
    x, w = opreg.placeholder("float32", "[n,k]", "x"), opreg.placeholder("float32", "[n]", "w")
    y = opreg.matmul(x, ones(3, 5), name="dense")
    opreg.tanh(y) + w[:, None]
    demand("Even", lambda n: n % 2 == 0)(w)

    def found(**options):
        return [(finding.severity, finding.node) for finding in opreg.check(g, **options)]

    assert [str(finding.condition) for finding in opreg.check(g)] == ["k == 3", "n % 2 == 0"]
    assert found(inputs={"x": "[3,4]"}) == [("error", "dense"), ("error", "Even")]
    assert found(inputs={"x": [2, 3], "w": [4]}) == [("error", "w")]
    assert found(assume=["k == 3", "n % 2 == 0"]) == []
    assert found(assume=["k >= 4", "n == 2"]) == [("error", "dense")]
    with pytest.raises(errors.NotFoundError, match="no size named 'm'"):
        found(assume=["m >= 1"])


def test_what_only_empty_inputs_survive_is_an_error(g):
    x = opreg.placeholder("float32", "[n]")
    raw_ops.AddN([x, opreg.concat([x, x], 0)])
    assert [finding.severity for finding in opreg.check(g)] == ["error"]
    assert g.run("AddN", {x: ones(0)}).shape == (0,)


def test_set_shape_names_and_is_checked(g):
    x = opreg.placeholder("float32", None)
    y = opreg.tanh(x)
    y.set_shape("[rows,3]")
    flat = opreg.reshape(y, [y.shape[0] * 3])
    assert str(flat.shape) == "[3*rows]" and g.run(flat, {x: ones(2, 3)}).shape == (6,)
    for shape in ((3, 2), (6,)):
        with pytest.raises(errors.ShapeError):
            g.run(y, {x: ones(*shape)})


def test_dims_convert_to_tensors(g):
    splits, x = opreg.placeholder("int64", "[rows + 1]"), opreg.placeholder("float32", "[a,b]")
    rows, (a, b) = splits.shape[0] - 1, x.shape
    fetches = [opreg.convert_to_tensor([rows, (a * b + 1) // 2, opreg.shapes.dim_min(a, rows)]), x / b]
    sizes, scaled = g.run(fetches, {splits: [0, 1, 2], x: ones(3, 4)})
    assert sizes.tolist() == [2, 6, 2] and scaled[0, 0] == 0.25


def test_results_share_no_memory(g):
    source = ones(2, 2)
    constant, x = opreg.constant(source), opreg.placeholder("float32", "[2,2]")
    source[:] = 7
    fetches, feed = [constant, constant[0], opreg.identity(x), opreg.reshape(x, [4]), x + x, x + x], ones(2, 2)
    for _ in range(2):
        results = g.run(fetches, {x: feed})
        for result, expected in zip(results, [1, 1, 1, 1, 2, 2], strict=True):
            assert (result == expected).all()
            result[...] = -1


def test_values_are_freed_after_their_last_use(g):
    made, alive = [], []

    def step(x):
        alive.append(sum(reference() is not None for reference in made))
        made.append(weakref.ref(result := x + 1))
        return result

    opreg.register_op("Step", ["x: float"], ["y: float"])
    opreg.kernel("Step")(step)
    y = opreg.constant(ones(3))
    for _ in range(6):
        y = raw_ops.Step(y)
    assert g.run(y).tolist() == [7] * 3 and max(alive) == 1


def test_in_place_only_where_nothing_else_looks(g):
    x = opreg.placeholder("float64", "[n]")  # Which is not fused.
    doubled = x + x
    fetches = [opreg.reshape(doubled, [-1, 1]), -(-doubled * x)]
    assert opreg.explain(g, fetches).count("in place") == 2
    view, result = g.run(fetches, {x: (feed := np.full(2, 3.0))})
    assert (feed.tolist(), view.tolist(), result.tolist()) == ([3, 3], [[6], [6]], [18, 18])


def test_rewrites_keep_errors_stateful_ops_and_users_kernels(g):
    x, i = opreg.placeholder("float32", "[n]"), opreg.placeholder("int32", "[k]")
    with pytest.raises(errors.OutOfRangeError):
        g.run(opreg.shape(opreg.gather(x, i)), {x: ones(2), i: [5]})
    counter = iter(range(100))
    opreg.register_op("Tick", ["x: int32"], ["y: int32"], stateful=True)
    opreg.kernel("Tick")(lambda x: np.int32(next(counter)))
    ticks = [raw_ops.Tick(0), raw_ops.Tick(0)]
    assert g.run(ticks) + g.run(ticks) == [0, 1, 2, 3]
    product = opreg.constant(2) * 3 + 1
    assert g.run(product) == 7
    opreg.kernel("Mul", types={"T": "int32"})(lambda x, y: x - y)
    assert g.run(product) == 0


def test_a_constant_index_out_of_range_is_found_without_data(g):
    y = opreg.gather(opreg.placeholder("float32", "[3]", "x"), [0, 3], name="pick")
    assert [(finding.severity, finding.node) for finding in opreg.check(g)] == [("error", "pick")]
    with pytest.raises(errors.OutOfRangeError, match=r"indices\[1\] = 3 is not in \[0, 3\)"):
        g.run(y, {"x": ones(3)})


def test_a_deep_graph_runs_differentiates_and_pickles(g):
    y = x = opreg.placeholder("float64", "[]", "x")
    for _ in range(1501):
        y = -y
    (grad,) = opreg.gradients(y, [x])
    copy, fetches = pickle.loads(pickle.dumps((g, [y, grad])))
    assert copy.run(fetches, {"x": 2.0}) == [-2, -1]


def test_a_pickle_names_a_missing_op():
    with opreg.registry_scope(), opreg.Graph() as graph:
        demand("Rare", lambda n: True)(opreg.placeholder("float32", "[n]"))
        data = pickle.dumps(graph)
    with pytest.raises(errors.NotFoundError, match="'Rare'"):
        pickle.loads(data)


def test_names_and_scopes(g):
    with opreg.name_scope("layer"):
        first, second = opreg.identity(1, name="h"), opreg.identity(2, name="h")
    assert (first.name, second.name) == ("layer/h", "layer/h_1") and g.tensor("layer/h_1:0") is second
    with opreg.Graph(), pytest.raises(errors.InvalidArgumentError, match="another graph"):
        first + 1


def test_equality_is_elementwise_and_tensors_stay_keys(g):
    a, b = opreg.constant([1, 2]), opreg.constant([1, 3])
    assert [b, a].index(a) == 1
    assert [r.tolist() for r in g.run([a == b, (a != b) | (a == 1)])] == [[True, False], [True, True]]


def test_a_body_captures_and_keeps_its_symbols_inside(g):
    opreg.register_op("Twice", ["x: T"], ["y: T"], ["T: type", "body: func"])
    opreg.kernel("Twice")(lambda x, *, body: body(*body(x))[0])
    opreg.shape_fn("Twice")(
        lambda c: c.infer_body(
            c.attr("body"), c.infer_body(c.attr("body"), [opreg.TensorSpec(c.input("x"), c.dtype("x"))])
        )[0]
    )
    x, tail = opreg.placeholder("int64", "[n]", "x"), opreg.placeholder("int64", "[m]", "tail")
    results = []
    for build in (lambda v: opreg.concat([v, tail], 0), lambda v: opreg.where(v > 0)[:, 0]):
        with opreg.Graph(g) as body:
            body.outputs = [build(opreg.placeholder("int64", [None]))]
        results.append(raw_ops.Twice(x, body=body))
    assert [str(result.shape) for result in results] == ["[2*m + n]", "[?]"]
    copy, results = pickle.loads(pickle.dumps((g, results)))
    assert [r.tolist() for r in copy.run(results, {"x": [4, 0, 5], "tail": [9]})] == [[4, 0, 5, 9, 9], [1]]


def test_repeated_calls_share_no_spec_requirement_or_fresh_symbol(g):
    x, y = opreg.placeholder("float32", "[n]"), opreg.placeholder("float32", "[m]")
    first, second = x + y, x + y
    assert [r.node for r in g.requirements] == [first.op.name, second.op.name]
    first.set_shape([3])
    assert second.shape != first.shape and (x + y).shape == second.shape
    assert opreg.where(x > 0).shape[0] is not opreg.where(x > 0).shape[0]
    sizes = [opreg.placeholder("int32", [1]) for _ in range(2)]
    assert not opreg.fill(sizes[0], 1).shape.is_provably_equal(opreg.fill(sizes[1], 1).shape)
