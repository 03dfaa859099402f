"""Random calls of ONNX's neural-network ops. Each generator gives `(op, opset, inputs, output count, attrs)`."""

import numpy as np

GENERATORS = []


class Draw:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.batch = self.pick(1, 2, 2, 3, 3, 3, 0)

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def int(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def ints(self, low, high, count):
        return self.rng.integers(low, high + 1, count).tolist()

    def floats(self, *shape):
        return np.asarray(self.rng.standard_normal(shape), "f")

    def between(self, low, high, *shape):
        return np.asarray(self.rng.uniform(low, high, shape), "f")

    def maybe(self, value):
        return self.pick(value, None)

    def window(self, rank, is_dilated=True, may_be_same=True):
        """The kernel, an image size that it fits, and the attrs."""
        kernel, auto_pad = self.ints(1, 4, rank), self.pick(None, None, None, "VALID", "SAME_UPPER", "SAME_LOWER")
        attrs = {"strides": self.maybe(self.ints(1, 3, rank)), "auto_pad": auto_pad if may_be_same else None}
        if attrs["auto_pad"] is None:  # ONNX Runtime refuses or misplaces SAME with dilations.
            attrs["pads"] = self.maybe([self.int(0, size - 1) for size in kernel * 2])
            attrs["dilations"] = self.maybe(self.ints(1, 2, rank)) if is_dilated else None
        dilations = attrs.get("dilations") or [1] * rank
        return kernel, [(k - 1) * d + self.int(1, 5) for k, d in zip(kernel, dilations, strict=True)], attrs


def generator(function):
    GENERATORS.append(function)
    return function


@generator
def conv(d):
    (kernel, space, attrs), (group, inner, outer) = d.window(d.int(1, 3)), d.ints(1, 3, 3)
    x, w = d.floats(d.batch, group * inner, *space), d.floats(group * outer, inner, *kernel)
    attrs |= {"group": group, "kernel_shape": d.maybe(kernel)}
    return "Conv", d.pick(9, 11, 22), [x, w, d.maybe(d.floats(group * outer))], 1, attrs


@generator
def conv_transpose(d):
    (kernel, _, attrs), (group, inner, outer) = d.window(rank := d.int(1, 3)), d.ints(1, 3, 3)
    x, w = d.floats(d.batch, group * inner, *d.ints(3, 5, rank)), d.floats(group * inner, outer, *kernel)
    strides, dilations = (attrs.get(name) or [1] * rank for name in ("strides", "dilations"))
    attrs |= {"group": group, "output_padding": d.maybe([d.int(0, stride - 1) for stride in strides])}
    if attrs.get("pads"):
        attrs["pads"] = [min(pad, 1) for pad in attrs["pads"]]
    elif d.pick(True, False):
        full = (np.array(x.shape[2:]) - 1) * strides + (np.array(kernel) - 1) * dilations + 1
        attrs["output_shape"] = [int(size) + d.int(-2, stride - 1) for size, stride in zip(full, strides, strict=True)]
    return "ConvTranspose", d.pick(9, 11, 22), [x, w, d.maybe(d.floats(group * outer))], 1, attrs


@generator
def deform_conv(d):
    (kernel, space, attrs), (group, moved) = d.window(2, may_be_same=False), d.ints(1, 2, 2)
    strides, dilations = (np.array(attrs[name] or [1, 1]) for name in ("strides", "dilations"))
    padded = np.reshape(attrs["pads"] or [0] * 4, (2, 2)).sum(0) + space
    places, taps = (padded - (np.array(kernel) - 1) * dilations - 1) // strides + 1, moved * np.prod(kernel)
    inputs = [d.floats(d.batch, 4, *space), d.floats(2, 4 // group, *kernel), d.floats(d.batch, 2 * taps, *places)]
    inputs += [d.maybe(d.floats(2)), d.maybe(d.floats(d.batch, taps, *places))]
    return "DeformConv", d.pick(19, 22), inputs, 1, attrs | {"group": group, "offset_group": moved}


@generator
def col2im(d):
    rank = d.int(2, 3)
    kernel, space, attrs = d.window(
        rank, is_dilated=rank == 2, may_be_same=False
    )  # ONNX Runtime errs with 3 dilations.
    strides, dilations = (np.array(attrs[name] or [1] * rank) for name in ("strides", "dilations"))
    padded = np.reshape(attrs["pads"] or [0] * 2 * rank, (2, rank)).sum(0) + space
    places = (padded - (np.array(kernel) - 1) * dilations - 1) // strides + 1
    x = d.floats(d.int(1, 2), 2 * np.prod(kernel), np.prod(places))
    return "Col2Im", 18, [x, np.array(space), np.array(kernel)], 1, attrs


def _pool(d, op, opset, first_ceil, first_dilated, outputs=1, **more):
    kernel, space, attrs = d.window(d.int(1, 3), opset >= first_dilated)
    if attrs["auto_pad"] and attrs["strides"]:  # ONNX Runtime pads by a negative amount, and then fails or shifts.
        attrs["strides"] = list(map(min, attrs["strides"], kernel))
    attrs |= {"kernel_shape": kernel, "ceil_mode": d.pick(0, 1) if opset >= first_ceil else None, **more}
    return op, opset, [d.floats(d.batch, d.int(1, 3), *space)], outputs, attrs


@generator
def max_pool(d):
    return _pool(d, "MaxPool", d.pick(9, 10, 12, 22), 10, 10, d.int(1, 2), storage_order=d.pick(0, 1))


@generator
def average_pool(d):
    return _pool(d, "AveragePool", d.pick(9, 11, 19, 22), 10, 19, count_include_pad=d.pick(None, 1))


@generator
def lp_pool(d):
    return _pool(d, "LpPool", d.pick(9, 18), 18, 18, p=d.pick(None, 1, 3))


@generator
def global_pool(d):
    op = d.pick("GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool")
    x = d.floats(d.batch, *d.ints(1, 4, d.int(2, 4)))
    return op, 18, [x], 1, {"p": d.pick(None, 1, 3) if "Lp" in op else None}


@generator
def max_unpool(d):
    x, attrs = d.floats(2, 2, 2, 3), {"kernel_shape": [2, 3], "strides": d.maybe([2, 2]), "pads": d.maybe([0, 1, 0, 0])}
    indices = np.reshape(d.ints(0, 47, x.size), x.shape)
    return "MaxUnpool", d.pick(9, 11, 22), [x, indices, d.maybe(np.array([2, 2, 5, 7]))], 1, attrs


@generator
def resize(d):
    opset, mode = d.pick(11, 13, 18, 19), d.pick("nearest", "linear", "cubic")
    transforms = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric", "tf_crop_and_resize", None]
    transform = d.pick(*transforms, {11: "tf_half_pixel_for_nn", 19: "half_pixel_symmetric"}.get(opset))
    attrs = {"mode": mode, "coordinate_transformation_mode": transform, "extrapolation_value": d.maybe(7.0)}
    if mode == "nearest":
        attrs["nearest_mode"] = d.pick(None, "round_prefer_ceil", "floor", "ceil")
    if mode == "cubic":
        attrs |= {"cubic_coeff_a": d.maybe(-0.5), "exclude_outside": d.maybe(1)}
    if opset >= 18:
        attrs |= {"axes": d.pick(None, [2, 3], [3, 2]), "antialias": None if mode == "nearest" else d.maybe(1)}
    x, lead = d.floats(d.int(1, 2), 2, *d.ints(3, 8, 2)), 0 if attrs.get("axes") else 2
    absent = np.zeros(0, "f") if opset == 11 else None
    roi = np.float32([*[0] * lead, *d.between(-0.1, 0.4, 2), *[1] * lead, *d.between(0.6, 1.1, 2)])
    inputs = [x, roi if transform == "tf_crop_and_resize" else absent]
    if d.pick(True, False):
        inputs.append(np.float32([1] * lead + [d.pick(0.4, 0.5, 0.7, 1.5, 2, 3, 2.3) for _ in range(2)]))
    else:
        sizes = [d.pick(1, 2, 9, 12, 13) for _ in range(2)]
        inputs += [absent, np.array([*x.shape[:lead], *sizes])]
        attrs["keep_aspect_ratio_policy"] = d.pick(None, "not_smaller") if attrs.get("axes") else None
    return "Resize", opset, inputs, 1, attrs


@generator
def old_resize(d):
    op, opset = d.pick(("Upsample", 9), ("Resize", 10))
    scales = [1, 1, *(d.pick(1, 1.5, 2, 3, 0.6 if op == "Resize" else 2.5) for _ in range(2))]
    return op, opset, [d.floats(d.batch, 2, 4, 5), np.float32(scales)], 1, {"mode": d.pick(None, "linear")}


@generator
def grid_sample(d):
    opset = d.pick(16, 20, 22)
    rank, prefix = 2 if opset == 16 else d.int(2, 3), "bi" if opset == 16 else ""
    attrs = {"mode": d.pick(None, "nearest", prefix + ("cubic" if rank == 2 else "linear"))}
    attrs |= {"padding_mode": d.pick(None, "border", "reflection"), "align_corners": d.maybe(1)}
    grid = 1.5 * d.floats(d.batch, *d.ints(1, 3, rank), rank)
    return "GridSample", opset, [d.floats(d.batch, 2, *d.ints(2, 5, rank)), grid], 1, attrs


@generator
def affine_grid(d):
    rank, batch = d.int(2, 3), d.int(1, 2)
    inputs = [d.floats(batch, rank, rank + 1), np.array([batch, 3, *d.ints(2, 4, rank)])]
    return "AffineGrid", 20, inputs, 1, {"align_corners": d.maybe(1)}


def _boxes(d, count):
    corners = d.between(-2, 6, count, 2)
    return np.concatenate([corners, corners + d.between(0, 8, count, 2)], 1)


@generator
def roi_align(d):
    opset, (height, width) = d.pick(10, 16), d.ints(1, 3, 2)
    attrs = {"mode": d.pick(None, "max"), "sampling_ratio": d.pick(None, 1, 2), "spatial_scale": d.maybe(0.7)}
    attrs["coordinate_transformation_mode"] = None if opset == 10 else d.maybe("output_half_pixel")
    inputs = [d.floats(2, 3, 6, 7), _boxes(d, d.batch), np.array(d.ints(0, 1, d.batch), "int64")]
    return "RoiAlign", opset, inputs, 1, attrs | {"output_height": height, "output_width": width}


@generator
def max_roi_pool(d):
    rois = np.concatenate([np.float32(d.ints(0, 1, 3))[:, None], _boxes(d, 3)], 1)
    attrs = {"pooled_shape": d.ints(1, 3, 2), "spatial_scale": d.maybe(0.7)}
    return "MaxRoiPool", 18, [d.floats(2, 3, 6, 7), rois], 1, attrs


@generator
def non_max_suppression(d):
    count = d.pick(0, 1, 9, 20)
    inputs = [np.abs(_boxes(d, d.batch * count)).reshape(d.batch, count, 4), d.floats(d.batch, 2, count).round(1)]
    inputs += [d.pick(None, np.array(3), np.array([2**62])), d.maybe(d.between(0, 0.6)), d.maybe(np.float32([0.1]))]
    return "NonMaxSuppression", d.pick(10, 11), inputs, 1, {"center_point_box": d.maybe(1)}


@generator
def center_crop_pad(d):
    axes = d.pick(None, [0, 1], [-1, 0])
    inputs = [d.floats(*d.ints(1, 6, 3)), np.array(d.ints(1, 7, len(axes or "abc")))]
    return "CenterCropPad", 18, inputs, 1, {"axes": axes}


@generator
def move_channels(d):
    block, opset = d.int(1, 3), d.pick(9, 13)
    if d.pick(True, False):
        return "SpaceToDepth", opset, [d.floats(d.batch, 2, 2 * block, 3 * block)], 1, {"blocksize": block}
    attrs = {"blocksize": block, "mode": d.maybe("CRD") if opset > 9 else None}
    return "DepthToSpace", opset, [d.floats(d.batch, 2 * block**2, 2, 3)], 1, attrs


@generator
def batch_normalization(d):
    opset, x = d.pick(9, 14, 15), d.floats(d.int(2, 3), 3, *d.ints(1, 3, d.int(0, 3)))
    is_training = opset > 9 and d.pick(True, False)
    attrs = {"epsilon": d.maybe(0.1), "momentum": d.maybe(0.7), "training_mode": 1 if is_training else None}
    return "BatchNormalization", opset, [x, *d.floats(3, 3), d.between(0.5, 2, 3)], 3 if is_training else 1, attrs


@generator
def channel_normalization(d):
    x, attrs = d.floats(d.int(1, 2), 6, *d.ints(2, 4, d.int(1, 3))), {"epsilon": d.maybe(0.1)}
    if d.pick(True, False):
        return "InstanceNormalization", d.pick(9, 22), [x, *d.floats(2, 6)], 1, attrs
    return "GroupNormalization", 21, [x, *d.floats(2, 6)], 1, attrs | {"num_groups": d.pick(1, 2, 3, 6)}


@generator
def layer_normalization(d):
    x, axis = d.floats(d.batch, *d.ints(3, 4, 2)), d.pick(None, 1, -2, 2)
    shape, attrs = d.pick(x.shape[axis or -1 :], x.shape[-1:]), {"axis": axis, "epsilon": d.maybe(0.1)}
    if d.pick(True, False):
        return "RMSNormalization", 23, [x, d.floats(*shape)], 1, attrs
    return "LayerNormalization", 17, [x, d.floats(*shape), d.maybe(d.floats(*shape))], d.int(1, 3), attrs


@generator
def other_normalization(d):
    x = d.floats(d.int(1, 2), *d.ints(3, 5, 3))
    return d.pick(
        ("LpNormalization", 9, [x], 1, {"p": d.maybe(1), "axis": d.pick(None, 0, 1)}),
        ("MeanVarianceNormalization", 13, [x], 1, {"axes": d.pick(None, [1, 2, 3], [2, 3])}),
        ("LRN", 13, [x], 1, {"size": d.pick(1, 3, 7), "alpha": 0.5, "beta": d.maybe(0.4), "bias": d.maybe(2.0)}),
    )


@generator
def attention(d):
    opset, (batch, groups, members), (queries, keys) = d.pick(23, 24), d.ints(1, 2, 3), d.ints(1, 4, 2)
    heads, past, is_flat = groups * members, d.pick(None, None, 0, 2), d.pick(True, False)
    inputs = [d.floats(batch, heads, queries, 4), d.floats(batch, groups, keys, 4), d.floats(batch, groups, keys, 3)]
    attrs = {"is_causal": d.maybe(1), "scale": d.maybe(0.3), "softcap": d.maybe(1.5)}
    if queries == 1 and past is not None:
        attrs["is_causal"] = None  # ONNX Runtime lets a lone query see all the new keys.
    if is_flat:
        inputs = [x.swapaxes(1, 2).reshape(batch, x.shape[2], -1) for x in inputs]
        attrs |= {"q_num_heads": heads, "kv_num_heads": groups}
    mask = d.floats(*d.pick([], [heads], [batch, 1], [1, heads]), queries, keys + (past or 0))
    inputs.append(d.pick(None, mask, mask < 0.5))
    if past is not None:
        inputs += [d.floats(batch, groups, past, 4), d.floats(batch, groups, past, 3)]
        return "Attention", opset, inputs, d.int(3, 4), attrs | {"qk_matmul_output_mode": d.pick(None, 1, 3)}
    lengths = [None, None, np.array(d.ints(1, keys, batch))] if opset > 23 and d.pick(True, False) else []
    return "Attention", opset, inputs + lengths, 1, attrs


@generator
def rotary_embedding(d):
    (batch, length), rotated, is_flat = d.ints(1, 3, 2), d.pick(None, 2, 4), d.pick(True, False)
    x = d.floats(batch, length, 12) if is_flat else d.floats(batch, 2, length, 6)
    positions = d.maybe(np.reshape(d.ints(0, 4, batch * length), (batch, length)))
    caches = d.floats(2, *((batch, length) if positions is None else (5,)), (rotated or 6) // 2)
    attrs = {"interleaved": d.maybe(1), "rotary_embedding_dim": rotated, "num_heads": 2 if is_flat else None}
    return "RotaryEmbedding", 23, [x, *caches, positions], 1, attrs
