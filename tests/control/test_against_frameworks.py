"""Gradients through imported loops, held to TensorFlow's and PyTorch's own."""

import warnings

import numpy as np
import pytest

import opreg

pytestmark = pytest.mark.heavy
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(3, 5, 4)).astype("f")


def tensorflow_cases(tf):
    w = tf.constant(RANDOM.normal(size=(4, 4)).astype("f") / 2)

    def with_an_array(x):
        def step(i, total, written):
            total = tf.cond(i % 2 == 0, lambda: tf.tanh(total @ w + x[:, i]), lambda: total * x[:, i])
            return i + 1, total, written.write(i, total)

        written = tf.TensorArray(tf.float32, 0, dynamic_size=True)
        return tf.while_loop(lambda i, *_: i < 4, step, (0, x[:, 0], written))[2].stack()

    yield lambda x: tf.map_fn(lambda rows: tf.map_fn(lambda row: tf.sin(row) * x[0, 0], rows @ w), x)
    yield lambda x: tf.scan(lambda a, rows: tf.tanh(a @ w + rows), x, reverse=True)
    yield with_an_array
    layers = tf.keras.layers
    for layer in (layers.SimpleRNN(3), layers.GRU(3, return_sequences=True), layers.Bidirectional(layers.LSTM(3))):
        layer(X)
        yield layer


def test_tensorflow_loops(tmp_path):
    tf = pytest.importorskip("tensorflow")
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    for number, function in enumerate(tensorflow_cases(tf)):
        traced = tf.function(function, autograph=False).get_concrete_function(tf.TensorSpec([None, None, 4]))
        frozen = convert_variables_to_constants_v2(traced, lower_control_flow=number % 2 == 1)
        graph = opreg.load(tf.io.write_graph(frozen.graph, str(tmp_path), "graph", as_text=False))
        with tf.GradientTape() as tape:
            tape.watch(x := tf.constant(X))
            y = function(x)
        weights = RANDOM.normal(size=y.shape).astype("f")
        source, result = graph.tensor(frozen.inputs[0].name), graph.tensor(frozen.outputs[0].name)
        (grad,) = opreg.gradients([result], [source], [weights])
        found = graph.run([result, grad], {source: X})
        for actual, expected in zip(found, [y, tape.gradient(y, x, tf.constant(weights))], strict=True):
            np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5, err_msg=str(number))


@pytest.mark.parametrize("dynamo", [False, True])
@pytest.mark.parametrize("kind", ["LSTM", "GRU", "RNN"])
def test_pytorch_recurrent_nets(tmp_path, kind, dynamo):
    torch = pytest.importorskip("torch")
    pytest.importorskip("onnxscript")

    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = getattr(torch.nn, kind)(4, 3, bidirectional=True, batch_first=True)

        def forward(self, x):
            every, last = self.layers(x)
            return every.sin() + (last[1] if kind == "LSTM" else last).sum()

    torch.manual_seed(0)
    net, x = Net().eval(), torch.tensor(X, requires_grad=True)
    # Unfolded, the file has the parameters as PyTorch lays them out.
    options = {"optimize": False} if dynamo else {"do_constant_folding": False, "dynamic_axes": {"x": [0, 1]}}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(net, (x.detach(),), tmp_path / "net.onnx", input_names=["x"], dynamo=dynamo, **options)
    net(x).sum().backward()
    model = opreg.load(tmp_path / "net.onnx")
    weights = {name: model.weights[name] for name, _ in net.named_parameters()}
    found_x, found = opreg.grad(lambda x, weights: model.call({"x": x}, weights=weights)[0], (0, 1))(X, weights)
    np.testing.assert_allclose(found_x, x.grad, rtol=1e-4, atol=1e-5)
    for name, parameter in net.named_parameters():
        np.testing.assert_allclose(found[name], parameter.grad, rtol=1e-4, atol=1e-5, err_msg=name)
