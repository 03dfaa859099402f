"""What a training loop needs of `grad` and `function`, and segment softmax."""

import dataclasses
import pickle
import warnings

import attrs
import numpy as np
import pytest

import opreg

X = np.float32([[1, 2], [3, 4], [5, 6]])


@dataclasses.dataclass
class Layer:
    w: np.ndarray
    scale: float = 2.0
    power: int = 2
    rate: float = dataclasses.field(default=0.5, metadata={"static": True})


@attrs.frozen
class Model:
    _layers: list = attrs.field(validator=attrs.validators.instance_of(list))
    table: np.ndarray = attrs.field(converter=np.asarray)
    activation: object = opreg.identity

    def loss(self, ids):
        x = opreg.gather(self.table, ids)
        for layer in self._layers:
            x = self.activation(x * layer.w**layer.power * layer.scale * (1 if layer.rate > 0 else 0))
        return opreg.reduce_sum(x)


def with_aux(x):
    return opreg.reduce_sum(x * x), {"twice": 2 * x, "note": "kept"}


def test_has_aux():
    (value, aux), grad = pickle.loads(pickle.dumps(opreg.value_and_grad(with_aux, has_aux=True)))(X[0])
    assert (value, aux["twice"].tolist(), aux["note"], grad.tolist()) == (5, [2, 4], "kept", [2, 4])
    grads, aux = opreg.vmap(opreg.grad(lambda x: (x * x, -x), has_aux=True))(X)
    assert (grads.tolist(), aux.tolist()) == ((2 * X).tolist(), (-X).tolist())
    with pytest.raises(TypeError, match="pass has_aux=True"):
        opreg.grad(with_aux)(X)
    with pytest.raises(TypeError, match=r"a pair \(value, aux\), got a Tensor"):
        opreg.grad(opreg.square, has_aux=True)(X)


def test_records_get_gradients_of_their_own_kind():
    grads = opreg.grad(Model.loss)(Model([Layer(np.float32([1, 3]))], X), np.int32([0]))
    (layer,) = grads._layers
    assert (layer.w.tolist(), layer.scale, layer.power, layer.rate) == ([4, 24], 19, 2, 0.5)
    assert isinstance(grads.table, opreg.IndexedSlices)
    assert grads.activation is opreg.identity
    assert opreg.grad(lambda p: p.w * p.scale)(Layer(3.0)).w == 2
    assert opreg.grad(lambda p: p["w"] * 2)({"w": 1.0, "bias": None}) == {"w": 2, "bias": None}


def test_a_records_arrays_are_fed_and_its_settings_traced():
    traced, model = opreg.function(Model.loss), Model([Layer(np.float32([1, 1]))], X.copy())
    assert traced(model, np.int32([0])) == 6
    model.table[0] = 0
    assert (traced(model, np.int32([0, 1])), traced.trace_count) == (14, 1)
    model._layers[0].scale = 1.0
    assert (traced(model, np.int32([0, 1])), traced.trace_count) == (7, 2)


def test_records_pass_through_signatures_loops_and_vmap():
    double = opreg.function(lambda p: dataclasses.replace(p, w=2 * p.w), [Layer(opreg.TensorSpec([None]))])
    assert double(Layer(X[0])).w.tolist() == [2, 4]
    repeat = opreg.function(lambda p: opreg.while_loop(lambda p: p.w[0] < 5, lambda p: [Layer(2 * p.w)], [p])[0])
    assert repeat(Layer(X[0])).w.tolist() == [8, 16]
    found = opreg.vmap(lambda p: Layer(opreg.reduce_sum(p.w)), [Layer(w=1)])(Layer(X))
    assert (found.w.tolist(), found.scale) == ([9, 12], 2)


def test_get_graph_takes_specs_among_other_arguments():
    def fn(x, power, params, *, rows):
        return x**power @ params["w"], opreg.reduce_sum(rows, 1)

    spec, rows = opreg.TensorSpec("[b,2]"), opreg.RaggedTensorSpec([None, None], "int32")
    graph = opreg.function(fn).get_graph(spec, 2, {"w": opreg.TensorSpec([2, 7])}, rows=rows)
    assert [str(y.spec) for y in graph.outputs] == ["float32[b,7]", "int32[?]"]
    assert [x.name for x in graph.inputs][:2] == ["x", "params"]
    assert str(opreg.function(opreg.matmul).get_graph(spec, X.T).outputs[0].shape) == "[b,b_1]"
    declared = opreg.function(lambda x: x, [opreg.TensorSpec([None, 2])])
    assert str(declared.get_graph(spec).outputs[0].shape) == "[b,2]"
    with pytest.raises(ValueError, match="does not fit the input signature"):
        declared.get_graph(opreg.TensorSpec([3]))


def scale(x, factor):
    return x * factor


@pytest.mark.parametrize(
    ("traced", "arguments", "cause"),
    [
        (opreg.function(scale), lambda i: (np.ones(i), float(i)), "scale keeps .* 'factor' is a Python value"),
        (opreg.grad(scale), lambda i: (np.ones(i), i), "scale keeps .* 'factor' is a Python value"),
        (opreg.function(lambda x, n: x * len(n)), lambda i: (np.ones(i), np.ones(i)), "'n' changes a size"),
        (opreg.function(lambda xs: xs[0]), lambda i: ([X] * i,), "'xs' changes its structure"),
    ],
)
def test_retracing_is_told_once(traced, arguments, cause):
    with pytest.warns(UserWarning, match=cause) as caught:
        for i in range(1, 12):
            traced(*arguments(i))
    assert [warning.filename for warning in caught] == [__file__]


def test_new_sizes_and_a_flag_are_not_retracing():
    traced = opreg.function(lambda x, flag: -x if flag else x)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert [len(traced(np.ones(i), i % 2 == 0)) for i in range(12)] == list(range(12))


@pytest.mark.parametrize("ids", [[0, 0, 2, 2, 2], [4, 1, 4, 1, 0], [3, -1, 3, -2, 0], [-1] * 5, []])
@pytest.mark.parametrize("count", [None, 7])
def test_segment_softmax(ids, count):
    ids = np.int32(ids)
    scores = (np.float64([1000, 3, 999, -2, -1000])[:, None] * [1, 0.001])[: len(ids)]
    weights = np.arange(scores.size, dtype="float64").reshape(scores.shape)
    expected, expected_grad = np.zeros_like(scores), np.zeros_like(scores)
    for segment in set(ids[ids >= 0]):
        rows = ids == segment
        expected[rows] = p = opreg.nn.softmax(scores[rows], 0)
        expected_grad[rows] = p * (weights[rows] - (p * weights[rows]).sum(0))
    np.testing.assert_allclose(opreg.math.segment_softmax(scores, ids, count), expected)
    grad = opreg.grad(lambda s, ids: opreg.math.segment_softmax(s, ids, count) * weights)(scores, ids)
    np.testing.assert_allclose(grad, expected_grad, atol=1e-12)


def test_segment_softmax_checks_its_ids():
    with pytest.raises(IndexError, match="2"):
        opreg.math.segment_softmax([1.0, 2.0], [0, 2], 2)


@dataclasses.dataclass(eq=False)
class Gate:
    limits: np.ndarray

    def apply(self, x):
        return x * 2 if self.limits[0] > 0 else x


def test_a_record_that_hashes_is_a_setting_where_python_reads_its_arrays():
    high, low, x, apply = Gate(np.ones(1)), Gate(np.zeros(1)), np.ones(2), opreg.function(Gate.apply)
    assert len(apply.get_graph(high, x).inputs) == 1
    assert [apply(gate, x)[0] for gate in (high, low, high)] == [2, 1, 2] and apply.trace_count == 2
    assert opreg.function(lambda x: apply(high, x))(x)[0] == 2
    assert opreg.grad(lambda x, gate: gate.apply(x))(x, gate=high)[0] == 2


def test_a_record_that_hashes_is_otherwise_data():
    gate, scale = Gate(np.ones(1)), opreg.function(lambda gate, x, reads: x * (float(x[0]) if reads else gate.limits))
    with pytest.raises(opreg.errors.NotTraceableError):
        scale(gate, np.ones(1), True)
    assert scale(gate, np.ones(1), False) == 1
    gate.limits += 1
    assert scale(gate, np.ones(1), False) == 2
