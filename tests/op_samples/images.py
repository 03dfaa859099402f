import numpy as np

PIXELS = np.arange(4.0)
BOXES, SCORES = np.float32([[0, 0, 2, 2], [0, 0, 2, 3], [4, 4, 3, 3]]), np.float32([0.5, 0.9, 0.1])
LIMITS = {"max_output_size": 5, "iou_threshold": 0.5, "score_threshold": 0.0}

IMAGE, VOLUME, FILTER = PIXELS.reshape(1, 2, 2, 1), PIXELS.reshape(1, 1, 2, 2, 1), np.reshape([1.0, -2.0], (2, 1, 1, 1))
ONE, FLOATS = np.ones(1), IMAGE.astype("f")
STEP = {"strides": [1, 1, 1, 1], "padding": "SAME"}
STEP_3D = {"strides": [1, 1, 1, 1, 1], "padding": "SAME"}
POOL, POOL_3D = {"ksize": [1, 2, 1, 1], **STEP}, {"ksize": [1, 1, 1, 2, 1], **STEP_3D}


def convolutions(op, suffix, x, w, attrs):
    return {
        op: [{"input": x, "filter": w, **attrs}],
        f"{op}BackpropInput{suffix}": [{"input_sizes": x.shape, "filter": w, "out_backprop": x, **attrs}],
        f"{op}BackpropFilter{suffix}": [{"input": x, "filter_sizes": w.shape, "out_backprop": x, **attrs}],
    }


SAMPLES = {
    **convolutions("Conv2D", "", IMAGE, FILTER, STEP),
    **convolutions("Conv3D", "V2", VOLUME, FILTER[None], STEP_3D),
    **convolutions("DepthwiseConv2dNative", "", IMAGE, FILTER, STEP),
    "Conv": [{"input": IMAGE, "filter": FILTER[:, 0], "strides": [1, 1, 1], "padding": "VALID", "batch_dims": 2}],
    "MaxPool": [{"input": IMAGE, **POOL}],
    "MaxPoolWithArgmax": [{"input": IMAGE, **POOL}],
    "MaxPool3D": [{"input": VOLUME, **POOL_3D}],
    "AvgPool": [{"value": IMAGE, **POOL}],
    "AvgPool3D": [{"input": VOLUME, **POOL_3D}],
    "MaxPoolGrad": [{"orig_input": IMAGE, "orig_output": IMAGE, "grad": IMAGE, **POOL}],
    "MaxPool3DGrad": [{"orig_input": VOLUME, "orig_output": VOLUME, "grad": VOLUME, **POOL_3D}],
    "AvgPoolGrad": [{"orig_input_shape": IMAGE.shape, "grad": IMAGE, **POOL}],
    "AvgPool3DGrad": [{"orig_input_shape": VOLUME.shape, "grad": VOLUME, **POOL_3D}],
    "FusedBatchNormV3": [{"x": IMAGE, "scale": ONE, "offset": ONE, "mean": ONE, "variance": ONE}],
    "LRN": [{"input": PIXELS.reshape(1, 1, 1, 4), "depth_radius": 1}],
    **{f"Resize{how}": [{"images": FLOATS, "size": [3, 1]}] for how in ("Bilinear", "Bicubic", "NearestNeighbor")},
    "ScaleAndTranslate": [{"images": FLOATS, "size": [3, 1], "scale": [1.4, 0.6], "translation": [0.1, 0.2]}],
    "DepthToSpace": [{"input": PIXELS.reshape(1, 1, 1, 4), "block_size": 2}],
    "SpaceToDepth": [{"input": PIXELS.reshape(1, 1, 2, 2), "block_size": 2, "data_format": "NCHW"}],
    "SpaceToBatchND": [{"input": PIXELS.reshape(1, 4), "block_shape": [3], "paddings": [[0, 2]]}],
    "BatchToSpaceND": [{"input": PIXELS.reshape(2, 2), "block_shape": [2], "crops": [[1, 0]]}],
    "BatchNonMaxSuppression": [{"boxes": BOXES[None], "scores": SCORES[None, None], **LIMITS}],
    "NonMaxSuppressionV3": [{"boxes": BOXES, "scores": SCORES, **LIMITS}],
}
