"""One model through several features: checked, costed, exported, gated, served and loaded again."""

import operator

import numpy as np
import pytest

import opreg
from opreg import errors
from opreg.cli import main

onnxruntime = pytest.importorskip("onnxruntime")

RANDOM = np.random.default_rng(0)
SHAPES = {"table": (7, 4), "into": (4, 2, 3), "out": (2, 3, 4)}
PARAMS = {name: RANDOM.normal(size=shape).astype("float32") for name, shape in SHAPES.items()}
SENTENCES = opreg.TensorSpec("[batch,(words)]", "int32")


def attend(params, ids, layout="bijh"):
    x = opreg.einsum("bid,dhk->bihk", opreg.gather(params["table"], ids), params["into"])
    weights = opreg.nn.softmax(opreg.einsum(f"bihk,bjhk->{layout}", x, x) / np.sqrt(3), layout.index("j"))
    return opreg.einsum("bihk,hkd->bid", opreg.einsum(f"{layout},bjhk->bihk", weights, x), params["out"])


def attend_to_one(ids):
    x = np.einsum("id,dhk->hik", PARAMS["table"][ids], PARAMS["into"])
    weights = opreg.nn.softmax(x @ x.swapaxes(1, 2) / np.float32(np.sqrt(3)))
    return np.einsum("hik,hkd->id", weights @ x, PARAMS["out"])


@pytest.mark.parametrize("layout", ["bijh", "bhij"])
def test_attention_with_heads_over_unpadded_sentences(layout, tmp_path):
    assert opreg.check(attend, inputs={"params": PARAMS, "ids": SENTENCES}) == []
    graph = opreg.function(lambda ids: attend(PARAMS, ids, layout)).get_graph(SENTENCES)
    if layout == "bijh":  # The two projections.
        assert str(opreg.analysis.cost(graph).macs) == "48*words_total"
    graph.save(path := tmp_path / "attention.onnx")
    assert main(["check", str(path), "--gate"]) == 0
    feeds = {"ids.flat_values": np.int32([1, 6, 2, 3]), "ids.row_splits_0": np.int64([0, 3, 3, 4])}
    found, _ = onnxruntime.InferenceSession(path).run(None, feeds)
    np.testing.assert_allclose(found, np.concatenate([attend_to_one([1, 6, 2]), attend_to_one([3])]), atol=1e-4)


def test_check_traces_the_arrays_of_a_nest():
    def score(params, ids):
        return params["table"][ids] @ params["out"]

    (finding,) = opreg.check(score, inputs={"params": PARAMS, "ids": opreg.TensorSpec("[b]", "int64")})
    assert (finding.severity, finding.rule) == ("error", "failing-node") and "4 and 3" in finding.message


def test_an_export_keeps_its_weights_named_and_tied_and_gains_none(tmp_path):
    def model(ids):
        table = opreg.constant(PARAMS["table"], name="table")
        states = opreg.scan(lambda h, x: (1 - h) * 0.5 + (1 - x) * 0.25, table[ids], table[0])
        return states @ table.T

    opreg.function(model).get_graph(opreg.TensorSpec("[t]", "int64")).save(tmp_path / "tied.onnx")
    assert list(opreg.load(tmp_path / "tied.onnx").weights) == ["table"]


def test_a_loop_over_nothing_takes_a_function_that_works_only_on_arrays():
    table, nothing = PARAMS["table"], np.zeros(0, "int64")
    assert opreg.scan(lambda h, word: h + table[word], nothing, table[0]).shape == (0, 4)
    rows = opreg.ragged.constant([[1], [2, 3]])[:0]
    assert opreg.map_fn(lambda row: table[row, 0], rows).to_list() == []


@pytest.mark.parametrize("function", [np.sqrt, np.log, np.arange])
def test_numpy_on_a_size_that_a_spec_leaves_open_says_so(function):
    with pytest.raises(errors.NotKnownError, match="a number in"):
        opreg.function(lambda x: x * function(x.shape[0])).get_graph(opreg.TensorSpec("[d]", "float32"))


def test_the_gradient_of_a_loop_that_fills_a_buffer(tmp_path):
    def loss(x):
        def body(i, buffer):
            return i + 1, opreg.tensor_scatter_nd_update(buffer, [[i]], [x[i] * 2])

        return opreg.while_loop(lambda i, _: i < x.shape[0], body, (0, np.zeros_like(x)))[1] ** 2

    graph = opreg.function(opreg.grad(loss)).get_graph(opreg.TensorSpec("[n,4]", "float32"))
    (loop,) = (node for node in graph.nodes if node.type == "Loop")
    assert not any(str(kept.shape).endswith(",n,4]") for kept in loop.flat_outputs)  # No copy of it for each round.
    graph.save(path := tmp_path / "buffer.onnx")
    session = onnxruntime.InferenceSession(path)
    for x in (PARAMS["table"], PARAMS["table"][:0]):
        np.testing.assert_allclose(session.run(None, {session.get_inputs()[0].name: x})[0], 8 * x, strict=True)
        np.testing.assert_allclose(opreg.grad(loss)(x), 8 * x, strict=True)


def test_tiled_rows_pass_the_gate(tmp_path):
    opreg.function(lambda ids: opreg.tile(ids, [2, 2])).get_graph(SENTENCES).save(path := tmp_path / "tiled.onnx")
    assert main(["check", str(path), "--gate"]) == 0


def test_a_mapped_function_is_not_held_to_the_contract_of_one_example():
    total = opreg.shaped("[d] -> []")(lambda x: x.sum())
    assert opreg.check(opreg.vmap(total), inputs={"x": "[n,4]"}) == []
    (finding,) = opreg.check(opreg.vmap(total), inputs={"x": "[n,4,2]"})
    assert "must have rank 1" in finding.message


def test_a_decomposition_that_gives_a_ragged_tensor_is_told_what_to_give():
    with opreg.registry_scope():
        opreg.register_op("DoubledRows", ["values: float", "splits: int64"], ["doubled: float"])
        opreg.decomposition("DoubledRows")(lambda op: opreg.RaggedTensor.from_row_splits(*op.inputs) * 2)
        with pytest.raises(errors.KernelError, match="must give its flat_values"):
            opreg.raw_ops.DoubledRows([1.0], [0, 1])


@pytest.mark.parametrize("compare", [operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne])
def test_a_loop_counter_compares_with_int64(compare):
    def count(limits):
        def body(i, hits):
            return i + 1, hits + compare(limits, i) + 2 * compare(i, limits).astype("int64")

        return opreg.while_loop(lambda i, _: i < 3, body, (0, np.zeros_like(limits)))[1]

    limits = np.int64([0, 2, 2**32 + 1])
    assert opreg.function(count)(limits).tolist() == count(limits).tolist()
