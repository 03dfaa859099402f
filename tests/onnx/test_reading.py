"""How a model's tensors get from its file, or from a proto, into arrays."""

import tracemalloc

import numpy as np
import pytest

import opreg
from opreg.errors import DTypeError, FormatError, NotFoundError

pytest.importorskip("onnx")

import onnx
from onnx_models import external, graph, model, node, save, stored, value

LARGE = np.arange(1 << 18, dtype="f").reshape(-1, 4)


def holding(tensor, where):
    """A model whose output is the tensor `w`."""
    if where == "initializer":
        return model([node("Identity", "w")], weights=[tensor])
    if where == "constant":
        return model([node("Constant", "", "w", value=tensor), node("Identity", "w")])
    body = graph([node("Identity", "w", "z")], outputs=["z"], weights=[tensor])
    other = graph([node("Identity", "none", "z")], outputs=["z"])
    weights = [stored("p", True), stored("none", np.zeros(0, "f"))]
    return model([node("If", "p", then_branch=body, else_branch=other)], weights=weights)


@pytest.mark.parametrize("where", ["initializer", "constant", "body"])
def test_a_large_tensor_is_held_once_and_outlives_its_file(tmp_path, where):
    onnx.save(holding(stored("w", LARGE), where), path := tmp_path / "model.onnx")
    opreg.load(path)  # Imports and declarations take memory too.
    tracemalloc.start()
    found = opreg.load(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert LARGE.nbytes <= peak < 1.25 * LARGE.nbytes
    path.write_bytes(bytes(path.stat().st_size))
    np.testing.assert_array_equal(found.run("y"), LARGE, strict=True)


@pytest.mark.parametrize("code", ["BOOL", "FLOAT16", "INT64", "BFLOAT16", "INT4", "COMPLEX64"])
def test_large_tensors_of_each_kind_read_as_in_a_proto(tmp_path, code):
    dtype = onnx.helper.tensor_dtype_to_np_dtype(getattr(onnx.TensorProto, code))
    array = (np.arange(50_001) % 7).astype("f").astype(dtype)
    onnx.save(proto := model([], outputs=["w"], weights=[stored("w", array)]), path := tmp_path / "model.onnx")
    for source in path, proto:
        found = opreg.load(source).run("w")
        assert (found.dtype, found.tobytes()) == (dtype, array.tobytes())


def test_large_data_of_the_wrong_size_is_refused(tmp_path):
    tensor = stored("w", LARGE)
    tensor.dims[1] = 5
    with pytest.raises(FormatError, match="'w' does not fit"):
        opreg.load(save(tmp_path, [node("Identity", "w")], weights=[tensor]))


@pytest.mark.parametrize("kept", [30, 1 << 19, -40])
def test_a_large_file_that_is_cut_short_is_refused(tmp_path, kept):
    path = save(tmp_path, [node("Identity", "w")], weights=[stored("w", LARGE)])
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(FormatError, match="cut short"):
        opreg.load(path)


def test_a_proto_is_checked_and_left_alone():
    proto = model([node("MatMul", "x,w")], [value("x", ["n", 3])], weights=[stored("w", np.ones((2, 2), "f"))])
    before, found = proto.SerializeToString(), opreg.load(proto)
    assert [(finding.severity, finding.node) for finding in opreg.check(proto)] == [("error", "y")]
    assert proto.SerializeToString() == before
    proto.Clear()
    assert found.weights["w"].tolist() == [[1, 1], [1, 1]]
    with pytest.raises(FormatError, match="no graph"):
        opreg.load(proto)
    with pytest.raises(DTypeError, match=r"a path or an onnx\.ModelProto, got a GraphProto"):
        opreg.load(proto.graph)


def test_weights_that_a_proto_lacks_can_be_given():
    found = opreg.load(model([node("Neg", "w")], weights=[external("w", [2], "w.bin")]))
    for use in (lambda: found.call({})), (lambda: found.weights):
        with pytest.raises(NotFoundError, match="load the model by its path"):
            use()
    given = {"w": np.array([1, 2], "f")}
    assert found.call({}, given)[0].tolist() == found.with_weights(given).call({})[0].tolist() == [-1, -2]
