"""Programs and files from when opreg did not know ONNX Runtime's ops."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import opreg
from opreg.cli import main

pytest.importorskip("onnx")
from onnx_models import model, node, stored, value

STORED = Path(__file__).parents[1] / "files" / "stored"
X = np.linspace(-2, 2, 32, dtype="float32").reshape(2, 16)


def fused_model():
    """What `stored/runtime.*` were saved from."""
    weights = {"gain": np.linspace(1, 2, 16, dtype="f"), "scales": np.full(4, 0.25, "f"), "step": np.float32(0.25)}
    weights |= {"packed": np.arange(32, dtype="uint8").reshape(4, 1, 8) * 7, "zero": np.uint8(128)}
    nodes = [
        node("com.microsoft::BiasGelu", "x,gain", "active"),
        node("com.microsoft::SkipLayerNormalization", "active,x,gain,,gain", "normed,,,sum", epsilon=0.5),
        node("SimplifiedLayerNormalization", "sum,gain", "rms", axis=-1, stash_type=1),
        node("com.microsoft::MatMulNBits", "rms,packed,scales", "product", K=16, N=4, bits=4, block_size=16),
        node("com.microsoft::QuantizeLinear", "normed,step,zero", "q"),
        node("com.microsoft::QLinearConcat", "step,zero,q,step,zero,q,step,zero", "joined", axis=0),
    ]
    proto = model(nodes, [value("x", ["n", 16])], ["product", "joined"], [stored(*item) for item in weights.items()])
    proto.opset_import.add(domain="com.microsoft", version=1)
    return proto


def results(graph):
    return graph.run(graph.outputs, {"x": X})


def assert_runs_as_built_in(graph, expected):
    for found, wanted in zip(results(graph), expected, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-6)


@pytest.fixture(scope="module")
def expected():
    return results(opreg.load(fused_model()))


@pytest.mark.parametrize("name", ["runtime.opg", "runtime.opz"])
def test_a_released_file_checks_and_runs(name, expected):
    graph = opreg.load(STORED / name)
    assert opreg.check(graph) == []
    assert [str(y.shape) for y in graph.outputs] == ["[n,4]", "[2*n,16]"]
    assert_runs_as_built_in(graph, expected)


@pytest.mark.parametrize("source", ["model", "released file", "new file"])
def test_a_programs_shape_functions_are_called_as_they_were_and_the_ops_still_run(source, expected, tmp_path):
    opreg.load(fused_model()).save(tmp_path / "new.opg")
    seen = []

    def bias_gelu_shape(c):
        x, bias = c.input("inputs")
        return [opreg.TensorSpec(c.broadcast(x, bias), c.dtype("inputs")[0])]

    def skip_shape(c):
        seen.append((c.input("inputs")[3], c.attr("epsilon"), c.attr("num_outputs")))
        return [
            opreg.TensorSpec(shape, "float32") for shape in (c.input("inputs")[0], None, None, c.input("inputs")[0])
        ]

    def product_shape(c):
        return [opreg.TensorSpec(c.input("inputs")[0][:-1] + [c.attr("N_")], "float32")]

    with opreg.registry_scope():
        opreg.shape_fn("com.microsoft::BiasGelu")(bias_gelu_shape)
        opreg.shape_fn("com.microsoft::SkipLayerNormalization")(skip_shape)
        opreg.shape_fn("com.microsoft::MatMulNBits")(product_shape)
        opreg.shape_fn("onnx::SimplifiedLayerNormalization")(
            lambda c: [opreg.TensorSpec(c.input("inputs")[0], "float32")]
        )
        opreg.shape_fn("com.microsoft::QLinearConcat")(lambda c: [opreg.TensorSpec([None, 16], "uint8")])
        files = {"released file": STORED / "runtime.opg", "new file": tmp_path / "new.opg"}
        graph = opreg.load(files.get(source) or fused_model())
        assert seen[0] == (None, 0.5, 4)
        assert str(graph.outputs[0].shape) == "[n,4]"
        assert_runs_as_built_in(graph, expected)
        assert graph.run(opreg.gradients(graph.tensor("rms"), graph.inputs)[0], {"x": X}).any()
        with pytest.raises(opreg.errors.NotFoundError, match="quantised"):
            opreg.gradients(graph.outputs[0], graph.inputs)


def declare_by_custom_op():
    @opreg.custom_op(name="com.microsoft::BiasGelu", shape="[n,k],[k] -> [n,k]")
    def bias_gelu(x, bias):
        return x - bias


def add_a_kernel():
    opreg.kernel("com.microsoft::BiasGelu")(lambda inputs: [inputs[0] - inputs[1]])


@pytest.mark.parametrize("register", [declare_by_custom_op, add_a_kernel])
def test_a_programs_own_op_wins_while_it_is_registered(register, expected):
    with opreg.registry_scope():
        register()
        np.testing.assert_allclose(opreg.load(fused_model()).run("active", {"x": X}), X - np.linspace(1, 2, 16), 1e-6)
    assert_runs_as_built_in(opreg.load(fused_model()), expected)


def test_a_programs_gradient_wins():
    with opreg.registry_scope():
        opreg.gradient("com.microsoft::BiasGelu")(lambda op, grads: [[grads[0] + grads[0], None]])
        graph = opreg.load(fused_model())
        assert (graph.run(opreg.gradients(graph.tensor("active"), graph.inputs)[0], {"x": X}) == 2).all()


def test_the_ops_are_listed(capsys):
    assert main(["ops", "microsoft"]) == 0
    assert "com.microsoft::GroupQueryAttention" in capsys.readouterr().out


def test_a_program_may_declare_one_without_onnx():
    program = """
import sys
sys.modules["onnx"] = None
import opreg
negated = opreg.custom_op(name="com.microsoft::Gelu", shape="[n] -> [n]")(lambda x: -x)
assert negated([1.0]).tolist() == [-1] and opreg.get_op("com.microsoft::Gelu").inputs[0].name == "x"
"""
    subprocess.run([sys.executable, "-c", program], check=True)
