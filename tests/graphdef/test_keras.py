"""Frozen Keras CNNs load, check, run and differentiate."""

import numpy as np
import pytest

import opreg

pytestmark = pytest.mark.heavy


def plain(layers, x):
    x = layers.MaxPooling2D()(layers.Conv2D(4, 3, activation="relu")(layers.Resizing(14, 14)(x)))
    x = layers.AveragePooling2D(2, padding="same")(layers.Conv2D(6, 2, dilation_rate=2, groups=2)(x))
    return layers.Dense(3, activation="softmax")(layers.Flatten()(x))


def residual(layers, x):
    x = layers.Conv2D(4, 3, strides=2)(layers.ZeroPadding2D()(x))
    branch = layers.ReLU()(layers.BatchNormalization()(layers.Conv2D(4, 3, padding="same", use_bias=False)(x)))
    return layers.GlobalAveragePooling2D()(layers.MaxPooling2D(3, 2, "same")(x + layers.Conv2D(4, 1)(branch)))


def mobile(layers, x):
    x = layers.ReLU(6.0)(layers.DepthwiseConv2D(3, 2, "same", depth_multiplier=2)(x))
    x = layers.SeparableConv2D(5, 3, padding="same", dilation_rate=2, activation="silu")(x)
    gate = layers.Conv2D(5, 1, activation="hard_sigmoid")(layers.GlobalAveragePooling2D(keepdims=True)(x))
    return layers.Activation("hard_silu")(x * gate)


def unet(layers, x):
    high = layers.Conv2D(3, 3, padding="same", activation="elu")(x)
    low = layers.Conv2D(4, 3, padding="same")(layers.MaxPooling2D()(high))
    ups = [layers.UpSampling2D(interpolation=how)(low) for how in ("nearest", "bilinear")]
    return layers.Conv2D(2, 1)(layers.Concatenate()([high, layers.Conv2DTranspose(3, 3, 2, "same")(low), *ups]))


def sequence(layers, x):
    x = layers.MaxPooling1D()(layers.Conv1D(4, 3, padding="causal", dilation_rate=2, activation="tanh")(x))
    return layers.Conv1DTranspose(2, 3, 2)(layers.LayerNormalization()(layers.SeparableConv1D(3, 2)(x)))


def volume(layers, x):
    return layers.Conv3DTranspose(2, 2, 2)(
        layers.AveragePooling3D(2)(layers.MaxPooling3D(2, 1)(layers.Conv3D(3, 2)(x)))
    )


@pytest.mark.parametrize(
    ("build", "rank"), [(plain, 2), (residual, 2), (mobile, 2), (unet, 2), (sequence, 1), (volume, 3)]
)
def test_a_frozen_model_agrees(tmp_path, build, rank):
    tf, keras = pytest.importorskip("tensorflow"), pytest.importorskip("keras")
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    rng, shape = np.random.default_rng(0), [None] * (rank + 1) + [3]
    model = keras.Model(start := keras.Input(shape[1:]), build(keras.layers, start))
    model.set_weights([rng.uniform(-0.5, 0.5, w.shape) + ("variance" in w.name) for w in model.weights])
    frozen = convert_variables_to_constants_v2(tf.function(model).get_concrete_function(tf.TensorSpec(shape)))
    graph = opreg.load(tf.io.write_graph(frozen.graph, str(tmp_path), "frozen.pb", as_text=False))
    assert [finding for finding in opreg.check(graph) if finding.condition is None] == []
    x = tf.constant(rng.standard_normal([2, *[8] * rank, 3]).astype("f"))
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = model(x)
    seed = rng.standard_normal(y.shape).astype("f")
    (source,), result = graph.inputs, graph.tensor(frozen.outputs[0].name)
    assert (result.ndim, result.shape[-1]) == (y.ndim, y.shape[-1])
    actual = graph.run([result, *opreg.gradients(result, source, seed)], {source: x.numpy()})
    for ours, theirs in zip(actual, [y, tape.gradient(y, x, tf.constant(seed))], strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-4)
