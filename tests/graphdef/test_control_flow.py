import pickle

import numpy as np
import pytest
from graphdef_text import LOWERED_BRANCH, LOWERED_LOOP, const, func, function, load, node, placeholder, types

import opreg
from opreg import raw_ops
from opreg.errors import FormatError, InvalidArgumentError, NotFoundError, OpError
from opreg.transforms import trace_body

pytest.importorskip("google.protobuf")

X = np.arange(6, dtype="f").reshape(3, 2)
INPUTS = [placeholder("x", -1, 2), placeholder("p", dtype="DT_BOOL")]
SAME = function("same", ["a"], [], ["a"])
ZERO = const("zero", "DT_INT32", [], "")
TWICE = function("twice", ["a"], [ZERO, node("j", "ConcatV2", "a", "a", "zero:output:0")], ["j:output:0"])


def branch(then, otherwise, *inputs):
    return node("y", "If", "p", *inputs, then_branch=func(then), else_branch=func(otherwise), Tout=types("DT_FLOAT"))


def copies(graph, folder):
    graph.save(folder / "copy.opg")
    return graph, opreg.load(folder / "copy.opg"), pickle.loads(pickle.dumps(graph))


def test_calls_are_written_out_under_their_own_names(tmp_path):
    nodes = [const("k", "DT_INT32", [], "int_val: 1"), node("top", "TopKV2", "a", "k:output:0")]
    graph = load(
        tmp_path,
        *INPUTS,
        function("best", ["a"], nodes, ["top:indices:0", "top:values:0"]),
        node("call", "StatefulPartitionedCall", "x", f=func("best")),
        node("call/top", "Neg", "call:1"),
        node("direct", "best", "x"),
    )
    for copy in copies(graph, tmp_path):
        found = copy.run(["call:0", "call:1", "call/top", "direct:1"], {"x": X})
        assert [x.ravel().tolist() for x in found] == [[1, 1, 1], [1, 3, 5], [-1, -3, -5], [1, 3, 5]]


@pytest.mark.parametrize("call", [node("y", "PartitionedCall", "x", f=func("f")), branch("f", "same", "x")])
def test_an_unsupported_effect_is_never_skipped(tmp_path, call):
    graph = load(tmp_path, *INPUTS, SAME, function("f", ["a"], [node("set", "Store", "a")], ["a"], ["set"]), call)
    assert ["Store" in finding.message for finding in opreg.check(graph)] == [True]
    with pytest.raises(NotFoundError, match="Store"):
        graph.run("y", {"x": X, "p": True})


def test_a_branch_keeps_what_both_sides_share_and_has_a_gradient(tmp_path):
    graph = load(tmp_path, *INPUTS, SAME, TWICE, branch("twice", "same", "x"))
    assert opreg.check(graph, {"x": "[3,2]"}) == []
    assert graph.tensor("y").shape.as_list() == [None, 2]
    (grad,) = opreg.gradients(graph.tensor("y"), [graph.tensor("x")])
    for p, times in ((True, 2), (False, 1)):
        y, found = graph.run(["y", grad], {"x": X, "p": p})
        assert (y.tolist(), found.tolist()) == (X.tolist() * times, [[times] * 2] * 3)


def test_the_gradient_of_a_random_branch_sees_the_same_draw(tmp_path):
    nodes = [node("s", "Shape", "a"), node("r", "RandomUniform", "s:output:0", dtype="DT_FLOAT")]
    noisy = function("noisy", ["a"], [*nodes, node("m", "Mul", "a", "r:output:0")], ["m:z:0"])
    graph = load(tmp_path, *INPUTS, SAME, noisy, branch("noisy", "same", "x"))
    (grad,) = opreg.gradients(graph.tensor("y"), [graph.tensor("x")])
    for p in (True, False):
        y, found = graph.run(["y", grad], {"x": X, "p": p})
        np.testing.assert_array_equal(found * X, y)


def test_a_random_loop_refuses_a_gradient(tmp_path):
    nodes = [node("s", "Shape", "a"), node("r", "RandomUniform", "s:output:0", dtype="DT_FLOAT")]
    noisy = function("noisy", ["a"], [*nodes, node("m", "Mul", "a", "r:output:0")], ["m:z:0"])
    never = function("no", ["a"], [const("t", "DT_BOOL", [], "")], ["t"])
    graph = load(tmp_path, *INPUTS, noisy, never, node("y", "While", "x", cond=func("no"), body=func("noisy")))
    with pytest.raises(NotFoundError, match=r"While has no gradient, since .* stateful"):
        opreg.gradients(graph.tensor("y"), [graph.tensor("x")])


def test_an_assertion_in_a_branch_runs_only_there(tmp_path):
    fails = function("fails", ["a"], [const("no", "DT_BOOL", [], ""), node("assert", "Assert", "no", "a")], ["a"])
    graph = load(tmp_path, *INPUTS, SAME, fails, branch("same", "fails", "x"))
    assert graph.run("y", {"x": X, "p": True}).shape == (3, 2)
    with pytest.raises(InvalidArgumentError, match="assertion failed"):
        graph.run("y", {"x": X, "p": False})


def test_a_loop_forgets_the_dims_that_grow(tmp_path):
    nodes = [node("n", "Size", "a"), const("most", "DT_INT32", [], "int_val: 20"), node("t", "Less", "n", "most")]
    loop = node("y", "While", "x", cond=func("small"), body=func("twice"), parallel_iterations=10)
    graph = load(tmp_path, placeholder("x", 3, 2), TWICE, function("small", ["a"], nodes, ["t"]), loop)
    for copy in copies(graph, tmp_path):
        assert copy.tensor("y").shape.as_list() == [None, 2]
        assert copy.run("y", {"x": X}).shape == (12, 2)
    assert graph.run(opreg.gradients(graph.tensor("y"), graph.inputs), {"x": X})[0].tolist() == [[4, 4]] * 3


def test_a_change_reaches_other_loop_variables_in_later_rounds(tmp_path):
    body = function("shift", ["a", "b", "c"], [], ["b", "c", "c"])
    test = function("no", ["a", "b", "c"], [const("t", "DT_BOOL", [], "")], ["t"])
    inputs = [placeholder("u", 1, 5), placeholder("v", 2, 5)]
    graph = load(tmp_path, *inputs, body, test, node("y", "While", "u", "u", "v", cond=func("no"), body=func("shift")))
    assert [tensor.shape.as_list() for tensor in graph.outputs] == [[None, 5], [None, 5], [2, 5]]


def test_deeply_nested_loops_are_not_inferred_exponentially_often(tmp_path):
    names = ["twice", *(f"f{level}" for level in range(25))]
    loops = [node("b", "While", "a", cond=func("no"), body=func(inner)) for inner in names[:-1]]
    nest = [function(name, ["a"], [loop], ["b"]) for name, loop in zip(names[1:], loops, strict=True)]
    never = function("no", ["a"], [const("t", "DT_BOOL", [], "")], ["t"])
    graph = load(tmp_path, *INPUTS, TWICE, never, *nest, node("y", names[-1], "x"))
    assert (opreg.check(graph), graph.run("y", {"x": X}).shape) == ([], (3, 2))


@pytest.mark.parametrize("order", [1, -1])
def test_lowered_branches_and_loops_are_raised(tmp_path, order):
    for graph in copies(load(tmp_path, *LOWERED_BRANCH[::order]), tmp_path):
        assert (opreg.check(graph), graph.tensor("y").shape.as_list()) == ([], [None, 2])
        assert [graph.run("y", {"x": X, "p": p})[2, 1] for p in (True, False)] == [15, -5]
    for graph in copies(load(tmp_path, *LOWERED_LOOP[::order]), tmp_path):
        assert (opreg.check(graph), graph.tensor("v_out").shape.as_list()) == ([], [None, 2])
        assert [graph.run("v_out", {"x": X, "n": n})[2, 1] for n in (0, 3)] == [5, 40]


def test_irregular_control_flow_loads_as_unsupported(tmp_path):
    graph = load(tmp_path, *(part.replace("LoopCond", "Identity") for part in LOWERED_LOOP))
    with pytest.raises(NotFoundError, match="Enter, Exit, Merge, Switch"):
        graph.run("v_out", {"x": X, "n": 1})


def test_recursion_and_exploding_calls_are_refused(tmp_path):
    with pytest.raises(FormatError, match="nest deeper"):
        load(tmp_path, *INPUTS, function("f", ["a"], [node("b", "f", "a")], ["b"]), node("y", "f", "x"))
    chain = [function(f"f{i}", ["a"], [node(n, f"f{i + 1}", "a") for n in "bcd"], ["b"]) for i in range(20)]
    with pytest.raises(FormatError, match="more nodes than the limit"):
        load(tmp_path, *INPUTS, *chain, node("y", "f0", "x"))


def test_tensor_lists_are_values():
    empty = raw_ops.TensorListReserve([-1], 2, element_dtype="float32")
    one = raw_ops.TensorListSetItem(empty, 1, X[2])
    assert raw_ops.TensorListStack(one, -1, element_dtype="float32").tolist() == [[0, 0], [4, 5]]
    assert raw_ops.TensorListStack(empty, [1], element_dtype="float32").tolist() == [[0], [0]]
    rows = raw_ops.TensorListFromTensor(X, -1)
    assert raw_ops.TensorListGetItem(rows, 1, -1, element_dtype="float32").tolist() == [2, 3]
    for bad in (
        lambda: raw_ops.TensorListGetItem(rows, -1, -1, element_dtype="float32"),
        lambda: raw_ops.TensorListGetItem(rows, 0, -1, element_dtype="int32"),
        lambda: raw_ops.TensorListGetItem(rows, 0, [3], element_dtype="float32"),
        lambda: raw_ops.TensorListSetItem(rows, 3, X[0]),
        lambda: raw_ops.TensorListStack(empty, -1, element_dtype="float32"),
    ):
        with pytest.raises(OpError):
            bad()


def test_gradients_flow_through_the_lists_of_a_loop():
    """As `tf.map_fn` writes it: one list is read, and another is filled."""

    def body(i, source, target):
        row = raw_ops.TensorListGetItem(source, 2 - i, [2], element_dtype="float32")
        first = raw_ops.TensorListGetItem(source, 0, [2], element_dtype="float32")
        return i + 1, source, raw_ops.TensorListSetItem(target, i, row * row * first)

    def cubic(x):
        state = [opreg.constant(0), raw_ops.TensorListFromTensor(x, [2])]
        state.append(raw_ops.TensorListReserve([2], 3, element_dtype="float32"))
        specs = [tensor.spec for tensor in state]
        *_, target = raw_ops.While(state, cond=trace_body(lambda i, *_: [i < 3], specs), body=trace_body(body, specs))
        return raw_ops.TensorListStack(target, [2], element_dtype="float32")

    for transform in (lambda f: f, opreg.grad, lambda f: opreg.grad(opreg.grad(f))):
        expected = transform(lambda x: x[::-1] * x[::-1] * x[0])(X + 1)
        np.testing.assert_allclose(transform(opreg.function(cubic))(X + 1), expected)


def test_helper_ops():
    assert [x.tolist() for x in raw_ops.ListDiff([4, 1, 4, 7], [1, 9])] == [[4, 4, 7], [0, 2, 3]]
    assert [x.tolist() for x in raw_ops.ConcatOffset(-1, [[2, 3], [2, 5], [2, 1]])] == [[0, 0], [0, 3], [0, 8]]
    assert raw_ops.DenseBincount([[1, 1, 4], [0, 2, 2]], 3, np.zeros(0)).tolist() == [[0, 2, 0], [1, 0, 2]]
    assert raw_ops.DenseBincount([1, 1, 0], 2, [2.0, 3.0, 4.0]).tolist() == [4, 5]
