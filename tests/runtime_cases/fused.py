import attrs
import numpy as np

import opreg
from runtime_cases.harness import Case, maker


def window(d, rank, dilates=True):
    """Attrs, and spatial sizes that they fit."""
    kernel, padding = d.sizes(rank, 1, 3), d.pick("NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
    found = {"kernel_shape": kernel, "auto_pad": padding, "strides": d.maybe([d.size(1, k) for k in kernel])}
    if padding == "NOTSET":
        found["pads"] = d.maybe([d.size(0, k - 1) for k in kernel * 2])
    if dilates and not padding.startswith("SAME"):
        found["dilations"] = d.maybe(d.sizes(rank, 1, 2))
    return found, d.sizes(rank, 5, 7)


@maker
def gelu(d):
    op, x = d.in_turn("Gelu", "BiasGelu", "FastGelu", "QuickGelu"), 2 * d.floats(*d.sizes(d.size(1, 3)))
    bias = {"BiasGelu": [d.floats(x.shape[-1])], "FastGelu": [d.maybe(d.floats(x.shape[-1]))]}.get(op, [])
    return Case(op, [x, *bias], {"alpha": d.maybe(0.7)} if op == "QuickGelu" else {})


@maker
def gemm_fast_gelu(d):
    x, w, bias = d.floats(2, d.size(), 3), d.floats(3, 4), d.maybe(d.floats(4))
    return Case("GemmFastGelu", [x, w, bias], twin=Case("FastGelu", [x @ w, bias]))


@maker
def bias_split_gelu(d):
    x, bias = d.floats(2, d.size(), 6), d.floats(6)
    x[..., :3] = 1 - bias[:3]
    return Case("BiasSplitGelu", [x, bias], twin=Case("BiasGelu", [x[..., 3:].copy(), bias[3:]]))


@maker
def bias_add(d):
    inputs = [d.floats(2, 3, 4), d.floats(4), d.floats(2, 3, 4)]
    return Case("BiasAdd", inputs, twin=Case("onnx::Sum", inputs, version=21))


@maker
def fused_mat_mul(d):
    op, (rows, inner, columns) = d.pick("FusedMatMul", "FusedMatMul", "TransposeMatMul"), d.sizes(3)
    batch, found, operands = d.sizes(d.size(0, 2)), {"alpha": d.maybe(0.3)}, []
    turns_batch = bool(batch) and op == "FusedMatMul" and d.pick(False, True)
    for name, matrix in (("A", [rows, inner]), ("B", [inner, columns])):
        x = d.floats(*(batch + matrix if turns_batch else d.pick(batch + matrix, matrix, [inner])))
        found[f"trans{name}"] = d.size(0, 1)
        x = x.swapaxes(-1, -2) if found[f"trans{name}"] and x.ndim > 1 else x
        if turns_batch and d.pick(False, True):
            found[f"transBatch{name}"], x = 1, np.moveaxis(x, -2, 0)
        operands.append(x.copy())
    if found["transA"] and operands[0].ndim > operands[1].ndim == 1:  # ONNX Runtime would not transpose A.
        operands[1] = operands[1][:, None] if not found["transB"] else operands[1][None]
    return Case(op, operands, found)


@maker
def fused_gemm(d):
    (m, k, n), (flips_a, flips_b) = d.sizes(3), d.sizes(2, 0, 1)
    activation = d.pick(
        *("Relu", "Sigmoid", "Tanh", "Softplus", "Softsign", "LeakyRelu", "Elu", "ThresholdedRelu"),
        *("HardSigmoid", "ScaledTanh", "ParametricSoftplus", "Selu"),
    )
    found = {
        "transA": flips_a,
        "transB": flips_b,
        "alpha": d.maybe(0.5),
        "beta": d.maybe(2.0),
        "activation": activation,
    }
    found |= {"activation_alpha": 0.3, "activation_beta": 0.6, "activation_gamma": 1.4}
    c = d.maybe(d.floats(*d.pick([n], [m, 1], [m, n], [])))
    return Case("FusedGemm", [d.floats(*[m, k][:: 1 - 2 * flips_a]), d.floats(*[k, n][:: 1 - 2 * flips_b]), c], found)


@maker
def fused_conv(d):
    (found, space), (groups, channels, filters) = window(d, d.size(1, 3)), d.sizes(3, 1, 2)
    activation, parameters = d.pick(
        *((name, None) for name in ("Relu", "Tanh", "Sigmoid", None)),
        *(("LeakyRelu", [0.1]), ("Clip", [-0.5, 1.0]), ("HardSigmoid", [0.3, 0.4])),
    )
    found |= {"group": groups, "activation": activation, "activation_params": parameters}
    x, w = d.floats(2, groups * channels, *space), d.floats(groups * filters, channels, *found["kernel_shape"])
    case = Case("FusedConv", [x, w, d.maybe(d.floats(len(w)))], found, weights=(1, 2))
    if d.pick(False, True):
        shape = opreg.load(case.model()).outputs[0].shape
        return attrs.evolve(case, inputs=[*case.inputs, d.floats(*shape)])
    return case


@maker
def small_ops(d):
    return d.in_turn(
        Case("CDist", [d.floats(d.size(), 3), d.floats(d.size(), 3)], {"metric": d.pick("sqeuclidean", "euclidean")}),
        Case("Inverse", [d.floats(2, 3, 3) + 4 * np.eye(3, dtype="float32")]),
        Case("Trilu", [d.floats(*d.sizes(3)), d.maybe(d.ints(-2, 2, dtype="int64"))], {"upper": d.size(0, 1)}),
    )


@maker
def simplified_layer_normalization(d):
    x = d.floats(*d.sizes(3), dtype=d.pick("float32", "float16", "float64"))
    axis = d.pick(-1, 1, -3)
    found = {"axis": axis, "epsilon": d.maybe(0.1)}
    inputs = [x, d.floats(*x.shape[axis:], dtype=x.dtype)]
    return Case("onnx::SimplifiedLayerNormalization", inputs, found, d.size(1, 2), version=21)


@maker
def skip_layer_normalization(d):
    dtype, shape = d.pick("float32", "float16"), [*d.sizes(d.size(1, 2)), d.size(3, 6)]
    op, count = d.pick(("SkipLayerNormalization", 2), ("SkipSimplifiedLayerNormalization", 1))
    shapes = [shape, d.pick(shape, shape[-2:], [1, *shape[1:]] if len(shape) == 3 else shape), shape[-1:]]
    inputs = [d.floats(*sizes, dtype=dtype) for sizes in shapes]
    inputs += [d.maybe(d.floats(shape[-1], dtype=dtype)) for _ in range(count)]
    return Case(op, inputs, {"epsilon": d.maybe(0.1)}, d.pick(1, 4))


@maker
def embed_layer_normalization(d):
    (batch, length), hidden, has_segments = d.sizes(2), d.size(3, 6), d.pick(False, True)
    words, segments = d.ints(0, 6, batch, length), d.ints(0, 1, batch, length) if has_segments else None
    shapes = [(7, hidden), (5, hidden), (2, hidden) if has_segments else None, (hidden,), (hidden,)]
    mask = d.maybe((np.arange(length) < d.ints(0, length, batch, 1)).astype("int32"))
    if d.pick(False, True):
        tables = [shape and d.floats(*shape) for shape in shapes]
        inputs = [words, segments, *tables, mask, d.maybe(d.ints(0, 4, d.pick(1, batch), length))]
        return Case("EmbedLayerNormalization", inputs, {"epsilon": d.maybe(0.1)}, d.size(2, 3), weights=(2, 3, 4, 5, 6))
    dtype = d.pick("uint8", "int8")
    tables, scales = [shape and d.bytes(dtype, *shape) for shape in shapes], [shape and d.scales() for shape in shapes]
    inputs = [words, segments, *tables, mask, *scales, *(shape and d.bytes(dtype) for shape in shapes)]
    return Case("QEmbedLayerNormalization", inputs, {"epsilon": d.maybe(0.1)}, 2, weights=(2, 3, 4, 5, 6))
