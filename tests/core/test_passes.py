"""Each pass alone: what it leaves to run, and that the results stay."""

import numpy as np
import pytest

import opreg
from opreg import errors, raw_ops
from opreg.passes import choose_layouts, fold, fuse, lower, merge, precompute, rewrite
from opreg.runtime.planner import Planner
from opreg.runtime.request import Request

RANDOM = np.random.default_rng(0)
X, LARGE = RANDOM.random((2, 3), "f"), RANDOM.random((3, 200), "f")
IDS = np.array([1, 0, 1])


def plan(function, args, *passes):
    """The ops that are left after the passes, and the function that runs them."""
    graph = opreg.function(function).get_graph(*args)
    planner = Planner(Request(graph.outputs, [], graph.inputs, passes=passes, is_single=True))
    nodes = planner.plan_for(tuple(x.shape for x in args))[0].graph.nodes
    return [node.type for node in nodes if node.flat_inputs], lambda *arrays: planner.run(arrays)


def channels_first(x):
    return opreg.transpose(x, [0, 2, 1])


@pytest.mark.parametrize(
    ("run_pass", "function", "args", "left"),
    [
        (fold, lambda x: x * (opreg.constant(2.0) + 1.0), [X], ["Mul"]),
        (fold, lambda x: opreg.reshape(x, [opreg.size(x)]), [X], ["Reshape"]),
        (merge, lambda x: opreg.exp(x) + opreg.exp(x), [X], ["Exp", "AddV2"]),
        (merge, lambda x: opreg.exp(x) + opreg.exp(x * 1.0), [X], ["Exp", "Mul", "Exp", "AddV2"]),
        (rewrite, lambda x: opreg.exp(opreg.transpose(opreg.transpose(x, [1, 0]), [1, 0])), [X], ["Exp"]),
        (lower, raw_ops.L2Loss, [X], ["Square", "Sum", "RealDiv"]),
        (precompute, lambda x: x @ opreg.exp(LARGE), [X], ["MatMul"]),
        (precompute, lambda x: x[0, 0] * opreg.tile(LARGE, [400, 1]), [X], ["StridedSlice", "Tile", "Mul"]),
        (choose_layouts, lambda x: -opreg.exp(channels_first(x)), [X[None]], ["Exp", "Neg", "Transpose"]),
    ],
)
def test_a_pass_alone(run_pass, function, args, left):
    ops, run = plan(function, args, run_pass)
    assert ops == left
    np.testing.assert_allclose(run(*args), function(*args), rtol=1e-6)


def test_fuse_alone():
    pytest.importorskip("opreg.kernels.native._native")
    ops, run = plan(lambda x: opreg.tanh(x * x + x), [X], fuse)
    assert ops == ["Fused"]
    np.testing.assert_allclose(run(X), np.tanh(X * X + X), rtol=1e-6)


def test_draws_are_neither_merged_nor_precomputed():
    ops, run = plan(lambda x: opreg.random.uniform([300]) - opreg.random.uniform([300]), [X], merge)
    assert ops.count("RandomUniform") == 2 and run(X).any()
    _, run = plan(lambda x: opreg.random.uniform([300]), [X], fold, precompute)
    assert (run(X) != run(X)).any()


def test_a_node_that_only_a_folded_value_reads_keeps_its_error():
    ops, run = plan(lambda x, ids: opreg.shape(opreg.gather(x, ids)), [X, IDS], fold)
    assert ops == ["GatherV2"] and run(X, IDS).tolist() == [3, 3]
    with pytest.raises(errors.OutOfRangeError):
        run(X, IDS + 1)


def test_a_gather_with_several_readers_runs_once():
    def pooled(x, ids):
        rows = opreg.gather(x, opreg.RaggedTensor.from_row_lengths(ids, [2, 1]))
        return opreg.reduce_sum(rows, 1) + opreg.reduce_max(rows, 1) + opreg.reduce_mean(rows, 1)

    ops, run = plan(pooled, [X, IDS], fold, rewrite)
    assert [op for op in ops if "Gather" in op] == ["GatherV2"]
    np.testing.assert_allclose(run(X, IDS), pooled(X, IDS))


def test_all_that_a_rule_builds_is_rewritten_in_turn():
    def twice_transposed(op):
        return opreg.exp(opreg.transpose(opreg.transpose(op.inputs[0], [1, 0]), [1, 0]))

    with opreg.registry_scope():
        opreg.register_op("MyExp", ["x: float"], ["y: float"], shape="[...] -> [...]")
        opreg.rewrite("MyExp")(twice_transposed)
        assert plan(raw_ops.MyExp, [X], rewrite)[0] == ["Exp"]


def test_rules_that_undo_each_other_stop():
    with opreg.registry_scope():
        opreg.rewrite("Mul")(lambda op: op.inputs[1] * op.inputs[0])
        ops, run = plan(lambda x, y: x * y, [X, X], rewrite)
        assert ops == ["Mul"] and (run(X, X) == X * X).all()


@pytest.mark.parametrize(("rewrites", "expected"), [(True, -1), (False, 1)])
def test_a_body_gets_the_passes_of_its_plan(rewrites, expected):
    with opreg.registry_scope(), opreg.Graph() as g:
        opreg.rewrite("Abs")(lambda op: op.inputs[0])  # Wrong, so that its firing shows.
        x = opreg.placeholder("float32", [])
        y = opreg.cond(x < 0, lambda: opreg.abs(x), lambda: x)
        assert g.run(y, {x: -1}, rewrite=rewrites) == expected
