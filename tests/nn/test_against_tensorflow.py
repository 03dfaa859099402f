"""`opreg.nn`, `opreg.image` and the raw ops of CNNs against TensorFlow's: values, and gradients of the float inputs."""

import functools

import numpy as np
import pytest

import opreg

pytestmark = pytest.mark.heavy
RNG = np.random.default_rng(0)


def floats(*shape):
    return RNG.standard_normal(shape).astype("f")


LINE, IMAGE, VOLUME = floats(2, 7, 4), floats(2, 7, 6, 4), floats(2, 4, 5, 3, 2)
PADS, STEP = [[0, 0], [1, 0], [1, 1], [0, 0]], {"strides": [1, 2, 2, 1], "padding": "SAME"}
STEP_3D = {"strides": [1, 2, 1, 2, 1], "padding": "SAME"}
POOL, POOL_3D = {"ksize": [1, 3, 2, 1], **STEP}, {"ksize": [1, 2, 3, 2, 1], **STEP_3D}
SMALL, SMALL_3D = floats(2, 4, 3, 4), floats(2, 2, 5, 2, 2)
MOMENTS = dict(zip(["scale", "offset", "mean", "variance"], np.abs(floats(4, 4)), strict=True))
CORNERS = [{}, {"align_corners": True}, {"half_pixel_centers": True}]


def backprops(op, suffix, x, w, grad, attrs):
    yield f"raw_ops.{op}", {"input": x, "filter": w, **attrs}
    yield f"raw_ops.{op}BackpropInput{suffix}", {"input_sizes": x.shape, "filter": w, "out_backprop": grad, **attrs}
    yield f"raw_ops.{op}BackpropFilter{suffix}", {"input": x, "filter_sizes": w.shape, "out_backprop": grad, **attrs}


CALLS = [
    ("nn.conv1d", {"input": LINE, "filters": floats(3, 4, 2), "stride": 2, "padding": "SAME"}),
    ("nn.conv2d", {"input": IMAGE, "filters": floats(3, 2, 4, 5), "strides": [2, 1], "padding": PADS}),
    ("nn.conv2d", {"input": floats(3, *IMAGE.shape), "filters": floats(3, 2, 4, 1), **STEP}),
    ("nn.conv3d", {"input": VOLUME, "filters": floats(2, 2, 3, 2, 3), **STEP_3D}),
    ("nn.convolution", {"input": IMAGE, "filters": floats(3, 2, 4, 2), "dilations": [2, 3], "padding": "SAME"}),
    ("nn.depthwise_conv2d", {"input": IMAGE, "filter": floats(3, 2, 4, 2), **STEP}),
    (
        "nn.separable_conv2d",
        {"input": IMAGE, "depthwise_filter": floats(3, 3, 4, 2), "pointwise_filter": floats(1, 1, 8, 3), **STEP},
    ),
    ("nn.conv1d_transpose", {"input": LINE, "filters": floats(3, 2, 4), "output_shape": [2, 13, 2], "strides": 2}),
    ("nn.conv2d_transpose", {"input": SMALL, "filters": floats(3, 3, 2, 4), "output_shape": [2, 8, 5, 2], **STEP}),
    (
        "nn.conv3d_transpose",
        {"input": SMALL_3D, "filters": floats(2, 2, 3, 2, 2), "output_shape": VOLUME.shape, **STEP_3D},
    ),
    *(
        (f"nn.{kind}_pool{suffix}", {"input": x, "ksize": 3, "strides": 2, "padding": padding})
        for kind, padding in (("max", "VALID"), ("avg", "SAME"))
        for suffix, x in (("", IMAGE), ("1d", LINE), ("2d", IMAGE), ("3d", VOLUME))
    ),
    ("nn.pool", {"input": IMAGE, "window_shape": [2, 2], "pooling_type": "MAX", "dilations": [2, 1]}),
    *(("nn.max_pool_with_argmax", {"input": IMAGE, "include_batch_in_index": x, **POOL}) for x in (False, True)),
    ("nn.local_response_normalization", {"input": IMAGE, "depth_radius": 1, "alpha": 0.3, "beta": 0.7}),
    ("nn.depth_to_space", {"input": floats(1, 2, 3, 8), "block_size": 2}),
    ("nn.space_to_depth", {"input": floats(1, 2, 4, 3), "block_size": 2}),
    *(
        ("image.resize", {"images": IMAGE, "size": [3, 11], "method": method, "antialias": antialias})
        for method in ("nearest", "bilinear", "bicubic", "lanczos3")
        for antialias in (False, True)
    ),
    ("image.resize", {"images": np.uint8(IMAGE[0] ** 2), "size": [10, 20], "preserve_aspect_ratio": True}),
    ("image.non_max_suppression", {"boxes": floats(30, 4), "scores": floats(30), "max_output_size": 25}),
    *backprops("Conv2D", "", IMAGE, floats(3, 2, 4, 4), SMALL, STEP),
    *backprops("Conv3D", "V2", VOLUME, floats(2, 2, 3, 2, 2), SMALL_3D, STEP_3D),
    *backprops("DepthwiseConv2dNative", "", IMAGE[..., :2], floats(3, 2, 2, 2), SMALL, STEP),
    ("raw_ops.Conv", {"input": IMAGE, "filter": floats(3, 2, 4, 6), **STEP}),
    ("raw_ops.MaxPool", {"input": IMAGE, **POOL, "padding": "EXPLICIT", "explicit_paddings": np.ravel(PADS).tolist()}),
    ("raw_ops.MaxPoolGrad", {"orig_input": IMAGE, "orig_output": SMALL, "grad": SMALL, **POOL}),
    ("raw_ops.AvgPoolGrad", {"orig_input_shape": IMAGE.shape, "grad": SMALL, **POOL}),
    ("raw_ops.AvgPool3DGrad", {"orig_input_shape": VOLUME.shape, "grad": SMALL_3D, **POOL_3D}),
    ("raw_ops.FusedBatchNormV3", {"x": IMAGE, **MOMENTS, "is_training": False}),
    ("raw_ops.FusedBatchNormV3", {"x": IMAGE, **MOMENTS, "exponential_avg_factor": 0.3}),
    ("raw_ops.FusedBatchNormV3", {"x": floats(2, 4, 3, 2, 2), **MOMENTS, "data_format": "NCDHW"}),
    *(
        (f"raw_ops.Resize{how}", {"images": IMAGE, "size": [10, 4], **corners})
        for how in ("Bilinear", "Bicubic", "NearestNeighbor")
        for corners in CORNERS
    ),
    ("raw_ops.ScaleAndTranslate", {"images": IMAGE, "size": [5, 9], "scale": [0.6, 1.2], "translation": [1.0, -0.4]}),
    ("raw_ops.SpaceToBatchND", {"input": IMAGE, "block_shape": [2, 3], "paddings": [[0, 1], [2, 1]]}),
    ("raw_ops.BatchToSpaceND", {"input": floats(12, 2, 3, 2), "block_shape": [2, 3], "crops": [[0, 1], [2, 1]]}),
]
NO_GRADIENT = ("image.non_max_suppression", "raw_ops.Conv", "raw_ops.MaxPoolGrad")  # In TensorFlow.


@pytest.mark.parametrize(("name", "arguments"), CALLS, ids=[name for name, _ in CALLS])
def test_call_agrees(name, arguments):
    tf = pytest.importorskip("tensorflow")
    ours, theirs = (functools.reduce(getattr, name.split("."), library) for library in (opreg, tf))
    inputs = {key: x for key, x in arguments.items() if getattr(x, "dtype", None) == "float32" and key not in MOMENTS}
    watched = {key: tf.constant(x) for key, x in inputs.items()}
    with tf.GradientTape() as tape:
        tape.watch(watched)
        expected = tf.nest.flatten(theirs(**arguments | watched))[:3]
    for actual, wanted in zip(tf.nest.flatten(ours(**arguments)), expected, strict=False):
        np.testing.assert_allclose(actual, wanted, rtol=1e-4, atol=1e-4, strict=True)
    if name in NO_GRADIENT or not inputs:
        return
    seed = floats(*expected[0].shape)
    slopes = opreg.grad(lambda inputs: tf.nest.flatten(ours(**arguments | inputs))[0] * seed)(inputs)
    for key, wanted in tape.gradient(expected[0], watched, tf.constant(seed)).items():
        np.testing.assert_allclose(opreg.convert_to_tensor(slopes[key]), wanted, rtol=1e-3, atol=1e-3, err_msg=key)
