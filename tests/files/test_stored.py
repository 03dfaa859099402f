"""Files that the first release wrote keep opening, and give what they gave then. Never write them again."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import opreg

STORED = Path(__file__).parent / "stored"
onnx_files = pytest.mark.parametrize("name", ["onnx.opg", "onnx.opz", "onnx.pickle"])


def load(name):
    if name.startswith("onnx"):
        pytest.importorskip("onnx")
    return pickle.loads((STORED / name).read_bytes()) if name.endswith(".pickle") else opreg.load(STORED / name)


def errors(graph):
    return [str(finding) for finding in opreg.check(graph) if finding.severity == "error"]


@pytest.mark.parametrize("name", ["gradients.opz", "gradients.pickle"])
def test_gradient_helper_ops_still_run(name):
    graph = load(name)
    assert errors(graph) == []
    feeds = {"x": [[1, -2, 3], [4, 5, -6]], "ids": [1, 1], "flag": True, "b": [2], "docs": [[0, 1], [], [1]]}
    loss, dx, db = graph.run(graph.outputs, feeds)
    np.testing.assert_allclose([loss, *db], [276.90225, 5], rtol=1e-5)
    np.testing.assert_allclose(dx, [[29.061424, 25.457197, 23.507542], [21.539083, 31.426369, 23.732086]], rtol=1e-5)


@onnx_files
def test_onnx_ops_and_their_bodies_still_run(name):
    graph = load(name)
    assert (errors(graph), str(graph.tensor("y").shape)) == ([], "[n,2]")
    assert graph.run("y", {"x": [[1, 7]], "flag": True}).tolist() == [[32, 44]]
    assert graph.run("y", {"x": [[1, 7]], "flag": False, "bias": [0, 0]}).tolist() == [[-27, -1]]
    assert list(graph.weights) == ["bias", "w", "gain", "scales"]


@onnx_files
def test_an_unknown_op_still_has_its_attr_called_n(name):
    with opreg.registry_scope():
        opreg.shape_fn("acme::Widen")(lambda c: [opreg.TensorSpec([c.attr("N"), c.attr("N_")], "float32")])
        assert str(load(name).tensor("wide").shape) == "[7,7]"


def test_gradient_functions_still_load():
    slope, value_and_slopes = load("grad_functions.pickle")
    assert slope(2.0, 3.0) == 2 and value_and_slopes(2.0, 3.0) == (6, (3, 2))
