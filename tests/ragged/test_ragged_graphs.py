"""Ragged tensors in graphs: static shapes, feeds, files, traces and fusion."""

import pickle

import numpy as np
import pytest

import opreg
from opreg import RaggedTensor, errors
from opreg.ragged import constant

ROWS = [[1, 2], [], [3]]


def kinds(graph):
    return [node.type for node in graph.nodes if node.type not in ("Placeholder", "Const")]


@pytest.mark.parametrize(
    "function, shape",
    [
        (lambda x, ids, picks: x, "[batch,(words),64]"),
        (lambda x, ids, picks: x.flat_values, "[words_total,64]"),
        (lambda x, ids, picks: x.row_splits, "[batch + 1]"),
        (lambda x, ids, picks: x.value_rowids(), "[words_total]"),
        (lambda x, ids, picks: opreg.gather(np.ones((9, 5)), ids), "[batch,(words),5]"),
        (lambda x, ids, picks: opreg.gather(x, picks, name="some"), "[k,(some),64]"),
        (lambda x, ids, picks: opreg.gather(x, picks[None], name="some"), "[1,k,(some),64]"),
        (lambda x, ids, picks: opreg.gather(x, picks, axis=1), "[batch,k,64]"),
        (lambda x, ids, picks: opreg.gather(x, picks, axis=2), "[batch,(words),k]"),
        (lambda x, ids, picks: opreg.batch_gather(x, ids), "[batch,(words),64]"),
        (lambda x, ids, picks: x * opreg.cast(ids, "float32")[..., None], "[batch,(words),64]"),
        (lambda x, ids, picks: x - opreg.reduce_mean(x, 1, keepdims=True), "[batch,(words),64]"),
        (lambda x, ids, picks: opreg.nn.softmax(x, 1), "[batch,(words),64]"),
        (lambda x, ids, picks: opreg.reduce_max(x, 1), "[batch,64]"),
        (lambda x, ids, picks: opreg.reduce_max(x, 2), "[batch,(words)]"),
        (lambda x, ids, picks: opreg.concat([x, x], 0, name="both"), "[2*batch,(both),64]"),
        (lambda x, ids, picks: opreg.concat([x, x], 1, name="both"), "[batch,(both),64]"),
        (lambda x, ids, picks: opreg.concat([x, x], 2), "[batch,(words),128]"),
        (lambda x, ids, picks: opreg.stack([x, x], 1, name="both"), "[batch,2,(both),64]"),
        (lambda x, ids, picks: opreg.expand_dims(x, 1), "[batch,1,(words),64]"),
        (lambda x, ids, picks: x.to_tensor(shape=[None, 8, None]), "[batch,8,64]"),
        (lambda x, ids, picks: x.with_row_splits_dtype("int32"), "[batch,(words),64]"),
        (lambda x, ids, picks: RaggedTensor.from_row_splits(ids.values, x.row_splits), "[batch,(words)]"),
    ],
)
def test_static_shapes(function, shape):
    with opreg.Graph() as graph:
        x, ids = opreg.placeholder("float32", "[batch,(words),64]"), opreg.placeholder("int32", "[batch,(words)]")
        assert str(function(x, ids, opreg.placeholder("int64", "[k]")).shape) == shape
    assert opreg.check(graph) == []


def test_a_shared_partition_needs_no_check():
    with opreg.Graph() as graph:
        a = opreg.placeholder("int32", "[n,(words)]", "a")
        with opreg.name_scope("inner"):
            b = opreg.placeholder("int32", "[m,(words)]", "b")
        total = a * 2 + a.with_flat_values(b.flat_values) - b
    assert kinds(graph) == ["Mul", "AddV2", "Sub"]
    assert graph.run(total, {"a": ROWS, "inner/b": ROWS}).to_list() == [[2, 4], [], [6]]
    with pytest.raises(errors.InvalidArgumentError, match=r"words.*same row lengths"):
        graph.run(total, {a: ROWS, b: [[1], [2], [3]]})


@pytest.mark.parametrize(
    "combine",
    [
        lambda a, b: a + b,
        lambda a, b: opreg.ragged.map_flat_values(opreg.add, a, b),
        lambda a, b: opreg.stack([a, b], 2),
        lambda a, b: opreg.boolean_mask(a, b > 0),
    ],
)
def test_other_partitions_are_compared_even_if_only_values_are_fetched(combine):
    with opreg.Graph() as graph:
        a, b = opreg.placeholder("int32", "[n,(words)]"), opreg.placeholder("int32", "[n,(tags)]")
        total = opreg.reduce_sum(combine(a, b))
    assert graph.run(total, {a: ROWS, b: ROWS}) > 0
    with pytest.raises(errors.InvalidArgumentError, match="row 0 has lengths 2 and 1"):
        graph.run(total, {a: ROWS, b: [[1], [2], [3]]})


@pytest.mark.parametrize(
    "build, message",
    [
        (lambda: constant(ROWS) + constant([[1], [2], [3]]), "row 0 has lengths 2 and 1"),
        (lambda: opreg.placeholder("int32", "[2,(a)]") + opreg.placeholder("int32", "[3,(b)]"), "2 and 3"),
        (lambda: opreg.placeholder("int32", "[n,(a),2]") + opreg.placeholder("int32", "[n,(a),3]"), "2.*3"),
        (lambda: constant(ROWS) + opreg.placeholder("int32", "[3,2]"), "row 1 has lengths 0 and 2"),
        (lambda: [opreg.placeholder("int32", shape) for shape in ("[2,(a)]", "[3,(a)]")], r"\(a\) has 2 rows"),
        (lambda: RaggedTensor.from_row_splits([1, 2], [0, 3]), r"row_splits\[1\] = 3"),
        (lambda: opreg.placeholder("int32", "[(a),2]"), "first dim"),
        (lambda: opreg.ragged.placeholder("int32", "[n,2]"), "needs a ragged dim"),
    ],
)
def test_static_errors(build, message):
    with opreg.Graph(), pytest.raises(errors.InvalidArgumentError, match=message):
        build()


def test_splits_are_checked_when_the_graph_runs():
    with opreg.Graph() as graph:
        x = RaggedTensor.from_row_splits(opreg.placeholder("int32", None, "v"), opreg.placeholder("int64", None, "s"))
        doubled = x * 2
    assert graph.run(doubled, {"v": [1, 2, 3], "s": [0, 2, 2, 3]}).to_list() == [[2, 4], [], [6]]
    with pytest.raises(errors.InvalidArgumentError, match=r"row_splits\[2\] = 1"):
        graph.run(doubled, {"v": [1, 2, 3], "s": [0, 2, 1, 3]})


@pytest.mark.parametrize("shape", ["[n,(a),2]", "[n,(a),(b)]", "[n,k,(b)]", "[?,(?),?]", "[2,1,(b)]"])
@pytest.mark.parametrize("splits_dtype", ["int32", "int64"])
def test_any_layout_can_be_fed(shape, splits_dtype):
    rows = [[[1, 2]], [[3, 4]]]
    with opreg.Graph() as graph:
        x = opreg.ragged.placeholder("int32", shape, row_splits_dtype=splits_dtype)
        y = x + 0
    for value in (rows, np.int32(rows), constant(rows), constant(rows, ragged_rank=1, row_splits_dtype="int32")):
        found = graph.run(y, {x: value})
        assert (found.to_list(), found.row_splits.dtype) == (rows, splits_dtype)


def test_feeds_with_no_rows_and_bad_feeds():
    with opreg.Graph() as graph:
        x = opreg.ragged.placeholder("int32", 1, [2], "x")
        y = opreg.reduce_sum(x, 1)
    assert graph.run(y, {"x": []}).shape == (0, 2) and graph.run(y, {"x": [[]]}).tolist() == [[0, 0]]
    for value, message in [
        ([[[1, 2], [3]]], "axis 2 is not ragged"),
        ([[[1, 2, 3]]], r"\[1,3\]"),
        (constant(ROWS), "was fed the shape"),
        (constant([[[0.5, 1]]]), "expected int32"),
    ]:
        with pytest.raises(errors.OpError, match=message):
            graph.run(y, {x: value})


@pytest.mark.parametrize("suffix", [".opg", ".opz", ".pickle"])
@pytest.mark.parametrize("shape", ["[n,k,(words)]", "[?,?,(?)]"])
def test_round_trip(suffix, shape, tmp_path):
    with opreg.Graph() as graph:
        x, picks = opreg.placeholder("int32", shape, "x"), opreg.placeholder("int64", "[m]", "picks")
        picked = opreg.gather(x, picks, name="picked")
        graph.outputs = [picked, x[:, :, :1] + np.int32([[[7]]]), constant(ROWS)]
    path = tmp_path / f"graph{suffix}"
    if suffix != ".pickle":
        graph.save(path)
    loaded = pickle.loads(pickle.dumps(graph)) if suffix == ".pickle" else opreg.load(path)
    assert str(loaded) == str(graph) and not opreg.check(loaded)
    assert [str(y.shape) for y in loaded.outputs] == [str(y.shape) for y in graph.outputs]
    found = loaded.run([*loaded.outputs, "picked"], {"x": [ROWS], "picks": [0, 0]})
    assert [y.to_list() for y in found] == [[ROWS] * 2, [[[8], [], [10]]], ROWS, [ROWS] * 2]


def test_a_file_can_declare_a_ragged_input(tmp_path):
    path = tmp_path / "sum.opg"
    path.write_text('opreg = 1\nx: int32[n,(words)]\ny = RaggedReduce(x.values, x.row_splits, reduction="sum")\n')
    assert opreg.load(path).run("y", {"x": ROWS}).tolist() == [3, 0, 3]


def test_new_sizes_do_not_trace_again():
    centre = opreg.function(lambda x, y: x - y * opreg.reduce_max(x, -1, keepdims=True))
    for rows in ([[1, 2], [5]], [[4], [1, 1, 0], [], [2]], [[3]], [[], []]):
        x = constant(rows, "int32")
        assert centre(x, opreg.ones_like(x)).to_list() == [[v - max(row) for v in row] for row in rows]
    assert centre.trace_count == 1
    # One row stretches to all, which is another trace.
    assert centre(constant([[1, 2], [3, 3]]), constant([[1, 0]])).to_list() == [[-1, 2], [0, 3]]


def test_an_input_signature_can_be_ragged():
    total = opreg.function(lambda x, y: opreg.reduce_sum(x * y, 1), [opreg.TensorSpec("[n,(words)]", "int32")] * 2)
    assert total(ROWS, constant(ROWS)).tolist() == [5, 0, 9]


def test_tensorflows_ragged_spec():
    assert str(opreg.RaggedTensorSpec([None, 2, None, 3], "int32", ragged_rank=2)) == "int32[?,2,(?),3]"
    count = opreg.function(lambda x: opreg.shape(x)[0], [opreg.RaggedTensorSpec([None, None], "int32")])
    assert count(ROWS) == 3


def test_a_graph_can_use_eager_ragged_tensors():
    rows = constant(ROWS)
    with opreg.Graph() as graph:
        picks = opreg.placeholder("int32", "[k]")
        inside = opreg.gather(rows, picks) + rows[2, 0]
    outside = opreg.reduce_sum(inside[:, :1] * picks[:, None], 1)
    assert graph.run(outside, {picks: [2, 0]}).tolist() == [12, 0]


@pytest.mark.parametrize(
    "pool, op",
    [
        (lambda rows: opreg.reduce_sum(rows, 1), "GatherReduce"),
        (lambda rows: opreg.reduce_mean(rows, -2, name="pooled"), "GatherReduce"),
        (lambda rows: opreg.reduce_max(rows, 1), "GatherReduce"),
        (lambda rows: opreg.math.unsorted_segment_sum(rows.values, rows.value_rowids(), rows.nrows()), "GatherReduce"),
        (lambda rows: opreg.math.segment_sum(rows.values, np.array([0, 0, 2])), "SparseSegmentSum"),
        (lambda rows: opreg.math.segment_mean(rows.values, np.array([0, 0, 2])), "SparseSegmentMean"),
    ],
)
def test_an_embedding_bag_never_builds_its_rows(pool, op):
    table, ids = np.arange(8.0).reshape(4, 2), constant(ROWS)
    bag = opreg.function(lambda table, ids: pool(opreg.gather(table, ids)))
    plan = str(opreg.explain(bag, table, ids))
    assert f"= {op}(" in plan and "= GatherV2(" not in plan
    np.testing.assert_array_equal(bag(table, ids), pool(opreg.gather(table, ids)))
    with pytest.raises(errors.OutOfRangeError, match=r"\[2\] = 3 is not in \[0, 3\)"):
        bag(table[:3], ids)


def test_nor_does_its_gradient():
    with opreg.Graph() as graph:
        table, ids = opreg.placeholder("float64", "[v,d]"), opreg.placeholder("int32", "[n,(words)]")
        loss = opreg.reduce_sum(opreg.reduce_mean(opreg.gather(table, ids), 1) ** 2)
        step = [loss, *opreg.gradients(loss, [table])]
    assert "GatherV2(Placeholder" not in str(opreg.explain(graph, step))
