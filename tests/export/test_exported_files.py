"""What a saved model declares, what it keeps of an imported one, and what is refused."""

import attrs
import numpy as np
import pytest

import opreg
from opreg import raw_ops
from opreg.errors import FormatError

onnx = pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")

from onnx_models import external, model, node, run_in_onnxruntime, stored, value  # noqa: E402

from opreg.formats.onnx.writing import storage  # noqa: E402

RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.normal(size=shape).astype("float32")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "saved.onnx"


def saved(graph, path):
    graph.save(path)
    onnx.checker.check_model(path, full_check=True)
    return onnx.load(path)


def declared(values):
    return {v.name: [dim.dim_param or dim.dim_value for dim in v.type.tensor_type.shape.dim] for v in values}


def test_inputs_and_outputs_have_their_names_and_dims(path):
    with opreg.Graph() as graph:
        ids = opreg.placeholder("int32", "[batch,(words)]", "ids")
        weights = opreg.placeholder("float32", "[batch,(words)]", "weights")
        extra = opreg.placeholder("float32", [None, 2], "extra")
        graph.outputs = {"sums": opreg.reduce_sum(weights, axis=1), "ids": ids + 1, "more": [extra, extra[1:]]}
    written = saved(graph, path).graph
    assert declared(written.input) == {
        "ids.flat_values": ["words_total"],
        "ids.row_splits_0": ["batch + 1"],
        "weights.flat_values": ["words_total"],
        "weights.row_splits_0": ["batch + 1"],
        "extra": ["extra_dim_0", 2],
    }
    assert declared(written.output) == {
        "sums": ["batch"],
        "ids.flat_values_output": ["words_total"],
        "ids.row_splits_0": ["batch + 1"],
        "more.0": ["extra_dim_0", 2],
        "more.1": ["more.1_dim_0", 2],
    }
    assert not [finding for finding in opreg.check(path) if finding.severity == "error"]


def test_a_traced_function_names_its_ragged_arguments_and_its_results(path):
    @attrs.frozen
    class Result:
        doubled: opreg.RaggedTensor
        count: np.ndarray

    def function(docs):
        return {"result": Result(docs * 2, docs.nrows()), "nothing": None}

    written = saved(opreg.function(function).get_graph(opreg.ragged.constant([[[1], []]])), path).graph
    assert list(declared(written.input)) == ["docs.flat_values", "docs.row_splits_0", "docs.row_splits_1"]
    parts = ["flat_values", "row_splits_0", "row_splits_1"]
    assert list(declared(written.output)) == [*(f"result.doubled.{part}" for part in parts), "result.count"]


def test_a_size_that_python_read_is_fixed(path):
    graph = opreg.function(lambda x: sum(x[i] for i in range(len(x)))).get_graph(floats(3, 2))
    assert declared(saved(graph, path).graph.input) == {"x": [3, "x_1"]}


def test_sizes_that_take_another_python_branch_are_refused(path):
    saved(opreg.function(lambda x: x * 2 if x.shape[0] > 2 else -x).get_graph(floats(3)), path)
    assert run_in_onnxruntime(path, {"x": np.ones(5, "float32")})[0].tolist() == [2] * 5
    with pytest.raises(Exception, match="the function was traced for x_0 >= 3"):
        run_in_onnxruntime(path, {"x": floats(2)})


@pytest.mark.parametrize("params", [np.arange(6).reshape(2, 3), opreg.ragged.constant([[1, 2, 3], [4]])])
def test_an_index_past_its_row_does_not_read_the_next_one(params, path):
    saved(opreg.function(lambda i: opreg.gather(params, i, batch_dims=1)).get_graph(np.array([[0], [0]])), path)
    with pytest.raises(Exception, match="out of data bounds"):
        run_in_onnxruntime(path, {"i": np.array([[3], [0]])})


def test_all_that_cannot_be_written_is_named_at_once(path):
    path.write_bytes(b"old")
    with opreg.registry_scope(), opreg.Graph() as graph:
        for name in ("First", "Second", "Unused"):
            opreg.register_op(name, ["x: float"], ["y: float"])
        x = opreg.placeholder("float32", "[n]", "x")
        raw_ops.Unused(x)
        inner = opreg.cond(x[0] > 0, lambda: raw_ops.Second(x), lambda: x)
        noise = opreg.random.stateless_uniform(opreg.shape(x), [1, 2])
        graph.outputs = [opreg.reduce_max(raw_ops.First(x)[..., 1:]), inner, noise, abs(raw_ops.Complex(x, x))]
        with pytest.raises(FormatError) as error:
            graph.save(path)
    ops = [line.split()[0] for line in str(error.value).splitlines()[1:]]
    assert sorted(ops) == ["Complex", "ComplexAbs", "First", "Second", "StatelessRandomUniform"]
    assert f"{__file__}:" in str(error.value)
    assert [(file.name, file.read_bytes()) for file in path.parent.iterdir()] == [(path.name, b"old")]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: opreg.placeholder("float32", None, "x") + 1, "the input 'x' has no known rank"),
        (lambda: opreg.transpose(opreg.zeros([2, 3]), opreg.placeholder("int32", [2], "perm")), "value of 'perm'"),
        (lambda: -opreg.squeeze(opreg.placeholder("float32", "[n,1]")), "tell the Squeeze .* which axes"),
        (lambda: None, "no outputs"),
    ],
)
def test_what_is_missing_is_said(build, message, path):
    with opreg.Graph() as graph:
        build()
    with pytest.raises(FormatError, match=message):
        graph.save(path)
    assert not list(path.parent.iterdir())


def old_model(opset=11, **options):
    nodes = [
        node("Gemm", "x,w,b", "h", transB=1, name="dense"),
        node("Unsqueeze", "h", "wide", axes=[2]),
        node("Softmax", "wide"),
    ]
    weights = [stored("w", floats(4, 3)), stored("b", floats(4))]
    inputs = [value("x", ["batch-size", 3]), *options.pop("inputs", [])]
    proto = model(nodes, inputs, [value("y", ["batch-size", 4, 1])], weights, opset=opset, **options)
    onnx.helper.set_model_props(proto, {"labels": "a,b,c,d"})
    return proto


@pytest.mark.parametrize("options", [{}, {"inputs": [value("b", [4])]}, {"inputs": [value("b", [4])], "ir_version": 3}])
def test_tuned_weights_go_into_the_same_nodes(options, path):
    original, x, tuned = old_model(**options), floats(5, 3), {"b": floats(4)}
    written = saved(opreg.load(original).with_weights(tuned), path)
    assert [(n.op_type, n.input, n.output, n.attribute) for n in written.graph.node] == [
        (n.op_type, n.input, n.output, n.attribute) for n in original.graph.node
    ]
    assert (written.opset_import[0].version, written.metadata_props) == (11, original.metadata_props)
    assert (written.graph.input[0], written.graph.output) == (original.graph.input[0], original.graph.output)
    np.testing.assert_array_equal(opreg.load(path).weights["b"], tuned["b"])
    expected = opreg.load(original).call({"x": x}, weights=tuned)
    np.testing.assert_allclose(run_in_onnxruntime(path, {"x": x}), expected, rtol=1e-5)


def test_a_new_head_brings_old_nodes_to_a_new_opset(path):
    body, head = opreg.load(old_model()), floats(4, 2)
    function = opreg.function(lambda x: opreg.tanh(body.call({"x": x})[0][..., 0] @ head))
    written = saved(function.get_graph(floats(2, 3)), path)
    assert written.opset_import[0].version == 21 and "Gemm" in {n.op_type for n in written.graph.node}
    x = floats(7, 3)
    np.testing.assert_allclose(run_in_onnxruntime(path, {"x": x})[0], function(x), rtol=1e-5)


def test_onnx_runtimes_own_ops_become_standard_ones(path):
    proto = model([node("com.microsoft::BiasGelu", "x,b")], [value("x", ["n", 3])], weights=[stored("b", floats(3))])
    proto.opset_import.add(domain="com.microsoft", version=1)
    graph, x = opreg.load(proto), floats(4, 3)
    assert [entry.domain for entry in saved(graph, path).opset_import] == [""]
    np.testing.assert_allclose(run_in_onnxruntime(path, {"x": x}), graph.call({"x": x}), rtol=1e-5, atol=1e-6)


def test_weights_that_are_missing_are_named(tmp_path, path):
    onnx.save(model([node("Add", "x,w")], [value("x", [2])], weights=[external("w", [2], "gone.bin")]), tmp_path / "a")
    with pytest.raises(FormatError, match=r"'w'.*gone\.bin"):
        opreg.load(tmp_path / "a").save(path)


def test_large_weights_go_beside_the_model_which_can_be_saved_over(path, monkeypatch):
    monkeypatch.setattr(storage, "MOST_BYTES_INSIDE", 10_000)
    first, second, x = floats(40, 50), floats(60, 50).T, floats(2, 40)
    with opreg.Graph() as graph:
        hidden = opreg.placeholder("float32", "[n,40]", "x") @ opreg.constant(first, name="first")
        graph.outputs = [hidden @ opreg.constant(second, name="second")]
    saved(graph, path)
    assert sorted(file.name for file in path.parent.iterdir()) == ["saved.onnx", "saved.onnx.data"]
    assert path.stat().st_size < 1000
    saved(opreg.load(path).with_weights({"first": 2 * first}), path)
    np.testing.assert_allclose(run_in_onnxruntime(path, {"x": x})[0], x @ (2 * first) @ second, atol=1e-3)


def test_a_weight_that_is_used_many_times_is_stored_once(path):
    weights = floats(30, 30)
    graph = opreg.function(lambda x: opreg.scan(lambda h, _: h @ weights, x, x[0] @ weights @ weights)).get_graph(
        floats(4, 2, 30)
    )
    assert [list(tensor.dims) for tensor in saved(graph, path).graph.initializer].count([30, 30]) == 1


def test_one_graph_always_gives_the_same_bytes(tmp_path):
    for name in ("a.onnx", "b.ONNX"):
        opreg.function(lambda x: opreg.sort(x, axis=1)).get_graph(opreg.ragged.constant([[2.0, 1.0]])).save(
            tmp_path / name
        )
    assert (tmp_path / "a.onnx").read_bytes() == (tmp_path / "b.ONNX").read_bytes()
