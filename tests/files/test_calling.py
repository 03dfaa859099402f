"""A model is a function: `call`, `weights` and `with_weights`, in every format."""

import pickle

import numpy as np
import pytest

import opreg
from opreg.errors import DTypeError, InvalidArgumentError, NotFoundError, ShapeError
from opreg.runtime.plan import Plan

X, W = np.arange(6, dtype="f").reshape(3, 2), np.array([[1, 2, 3], [4, 5, 6]], "f")
OPG = """x: float32[n,2]
w = float32[2,3]([[1, 2, 3], [4, 5, 6]])
product = MatMul(x, w)
y = Mul(product, 2.0)
outputs = y"""
ONNX = """<ir_version: 10, opset_import: ["": 18]>
g (float[n,2] x{also}) => (float[n,3] y) <float[2,3] w = {{1, 2, 3, 4, 5, 6}}> {{
    product = MatMul(x, w)
    [Constant_1] two = Constant<value_float = 2.0>()
    y = Mul(product, two)
}}"""
GRAPHDEF = """
node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } }
       attr { key: "shape" value { shape { dim { size: -1 } dim { size: 2 } } } } }
node { name: "w" op: "Const" attr { key: "dtype" value { type: DT_FLOAT } } attr { key: "value" value { tensor {
       dtype: DT_FLOAT tensor_shape { dim { size: 2 } dim { size: 3 } } float_val: [1, 2, 3, 4, 5, 6] } } } }
node { name: "product" op: "MatMul" input: "x" input: "w" }
node { name: "y" op: "AddV2" input: "product" input: "product" }"""


def from_text(folder, text):
    (folder / "model.opg").write_text(f"opreg = 1\n{text}")
    return opreg.load(folder / "model.opg")


def from_onnx(text):
    return opreg.load(pytest.importorskip("onnx.parser").parse_model(text))


@pytest.fixture(params=["opg", "onnx", "onnx with initializers as inputs", "graphdef"])
def model(request, tmp_path):
    """`y = 2 * x @ w`."""
    if request.param == "opg":
        return from_text(tmp_path, OPG)
    if request.param == "graphdef":
        pytest.importorskip("google.protobuf")
        (tmp_path / "model.pbtxt").write_text(GRAPHDEF)
        return opreg.load(tmp_path / "model.pbtxt")
    return from_onnx(ONNX.format(also="" if request.param == "onnx" else ", float[2,3] w"))


def call_now(model, inputs, weights=None):
    return model.call(inputs, weights)


def call_traced(model, inputs, weights=None):
    return opreg.function(model.call)(inputs, weights)


def call_on_constants(model, inputs, weights=None):
    with opreg.Graph() as g:
        outputs = model.call(inputs, weights)
    return g.run(outputs)


each_way = pytest.mark.parametrize("call", [call_now, call_traced, call_on_constants])


@each_way
def test_a_call_takes_other_weights_for_that_call_alone(model, call):
    assert [y.tolist() for y in call(model, {"x": X}, {"w": -W})] == [(-2 * X @ W).tolist()]
    assert [y.tolist() for y in call(model, {"x": X})] == [(2 * X @ W).tolist()]


def test_weights_are_named_read_only_and_survive_files(model, tmp_path):
    model.save(tmp_path / "copy.opz")
    for graph in model, opreg.load(tmp_path / "copy.opz"), pickle.loads(pickle.dumps(model)):
        assert {name: array.tolist() for name, array in graph.weights.items()} == {"w": W.tolist()}
        assert not graph.weights["w"].flags.writeable


def test_with_weights_makes_a_graph_of_its_own(model):
    tuned = -W
    other = model.with_weights({"w": tuned})
    tuned[:] = 0
    assert other.call({"x": X})[0].tolist() == (-2 * X @ W).tolist()
    assert (model.weights["w"].tolist(), other.weights["w"].tolist()) == (W.tolist(), (-W).tolist())
    assert [t.name for t in other.inputs] == [t.name for t in model.inputs]
    assert (other.header, str(other.tensor("y").spec)) == (model.header, str(model.tensor("y").spec))


def test_one_plan_serves_changing_weights(model, monkeypatch):
    model.call({"x": X}, {"w": W})
    monkeypatch.delattr(Plan, "__init__")
    for step in range(3):
        assert model.call({"x": X}, {"w": W * step})[0].tolist() == (2 * step * X @ W).tolist()


@each_way
@pytest.mark.parametrize(
    "inputs, weights, error, message",
    [
        ({"z": X}, None, NotFoundError, "no input 'z'; it has x"),
        ({"x": X, "product": X}, None, InvalidArgumentError, "'product' is not an input"),
        ({}, None, InvalidArgumentError, "needs a (feed|value) for 'x'"),
        (X, None, DTypeError, "a dict with the keys 'x'"),
        ({"x": X[0]}, None, ShapeError, "'x'"),
        ({"x": W}, None, ShapeError, "'x'"),
        ({"x": X.astype("d")}, None, DTypeError, "'x'.*expected float32, got float64"),
        ({"x": X}, {"ww": W}, NotFoundError, "no weight 'ww'; did you mean 'w'"),
        ({"x": X}, {"product": W}, NotFoundError, "'product' is not a weight"),
        ({"x": X}, {"w": W[:, :1]}, ShapeError, "'w'"),
        ({"x": X}, {"w": W.astype("d")}, DTypeError, "the weight 'w'.*expected float32"),
        ({"x": X}, [W], DTypeError, "a dict of names"),
    ],
)
def test_a_wrong_call_names_the_cause(tmp_path, call, inputs, weights, error, message):
    with pytest.raises(error, match=message):
        call(from_text(tmp_path, OPG), inputs, weights)


def test_gradients_reach_inputs_and_weights(model):
    dx, dw = opreg.grad(lambda x, weights: model.call({"x": x}, weights)[0], argnums=(0, 1))(X, model.weights)
    assert (dx.tolist(), dw["w"].tolist()) == ([[12, 30]] * 3, [[12] * 3, [18] * 3])


def test_gradients_reach_a_weight_that_a_body_captures(tmp_path):
    text = """x: float32[n]
    flag: bool[]
    w = float32([2, 3])
    def scaled():
        a = Mul(x, w)
        return a
    def kept():
        b = Identity(x)
        return b
    y = If(flag, [], Tout=[float32], then_branch=scaled, else_branch=kept)"""
    model, x = from_text(tmp_path, text), np.array([5, 7], "f")
    slope = opreg.grad(lambda weights, flag: model.call({"x": x, "flag": flag}, weights)[0])
    assert [slope(model.weights, np.array(flag))["w"].tolist() for flag in (True, False)] == [[5, 7], [0, 0]]
    assert model.with_weights({"w": [1, -1]}).call({"x": x, "flag": True})[0].tolist() == [5, -7]


def test_two_calls_in_one_graph_keep_their_sizes_apart(tmp_path):
    model = from_text(tmp_path, "x: float32[n]\ny = Neg(x)\ny.set_shape([n])")
    with opreg.Graph() as g:
        first, second = (model.call({"x": opreg.placeholder("float32", [n], name=n)})[0] for n in "nm")
    assert (str(first.shape), str(second.shape)) == ("[n]", "[m]")
    assert [y.tolist() for y in g.run([first, second], {"n": [1], "m": [2, 3]})] == [[-1], [-2, -3]]


@each_way
@pytest.mark.parametrize(
    "declarations, good, bad",
    [
        ("a: float32[n]\nb: float32[n]", (3, 3), (1, 3)),
        ("a: float32[2*n]\nb: float32[n]", (2, 1), (1, 1)),
        ("n: Dim(min=2, max=3)\na: float32[n]\nb: float32[m]", (3, 1), (4, 1)),
        ("a: float32[n]\nb: float32[m]\nb.set_shape([n])", (3, 3), (3, 1)),
    ],
)
def test_a_call_enforces_the_names_that_a_user_declared(tmp_path, call, declarations, good, bad):
    model = from_text(tmp_path, f"{declarations}\ny = AddV2(a, b)")
    assert call(model, {"a": np.ones(good[0], "f"), "b": np.ones(good[1], "f")})[0].tolist() == [2] * good[0]
    with pytest.raises(ShapeError):
        call(model, {"a": np.ones(bad[0], "f"), "b": np.ones(bad[1], "f")})


@each_way
def test_ragged_inputs_and_outputs_pass_whole(tmp_path, call):
    text = "docs: float32[batch,(words)]\nflat = Neg(docs.flat_values)\noutputs = RaggedTensor(flat, docs.row_splits)"
    (result,) = call(from_text(tmp_path, text), {"docs": opreg.ragged.constant([[1.0, 2.0], [], [3.0]])})
    assert result.to_list() == [[-1, -2], [], [-3]]


def test_a_constant_that_decides_a_shape_keeps_its_value_in_a_trace():
    model = from_onnx("""<ir_version: 10, opset_import: ["": 18]>
        g (float[1,1,2] x) => (float[1,1,?] y) <float[3] scales = {1, 1, 2}> { y = Resize(x, , scales) }""")
    x = np.ones((1, 1, 2), "f")
    traced = opreg.function(lambda weights: model.call({"x": x}, weights)[0])
    assert str(traced.get_graph(model.weights).outputs[0].shape) == "[1,1,4]"
    assert traced(model.weights).shape == (1, 1, 4)
    wider = {"scales": np.array([1, 1, 3], "f")}
    with pytest.raises(InvalidArgumentError, match="only with_weights changes it"):
        traced(wider)
    assert model.call({"x": x}, wider)[0].shape == model.with_weights(wider).call({"x": x})[0].shape == (1, 1, 6)


def test_load_replaces_the_declared_shapes(model, tmp_path):
    model.save(path := tmp_path / "copy.opg")
    narrowed = opreg.load(path, inputs={"x": "[3,?]"})
    assert (str(narrowed.tensor("y").shape), list(narrowed.weights)) == ("[3,3]", ["w"])
    assert narrowed.call({"x": X})[0].tolist() == (2 * X @ W).tolist()
    with pytest.raises(ShapeError, match="'x' was fed"):
        narrowed.call({"x": X[:2]})
    narrowed.save(path)
    assert str(opreg.load(path, inputs={"x": "[batch,2]"}).tensor("y").shape) == "[batch,3]"
