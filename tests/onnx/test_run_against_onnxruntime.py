"""Single nodes over grids of attrs, where the onnx package's own test cases are sparse."""

import itertools

import numpy as np
import pytest

import opreg

pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")

from onnx_models import node, run_in_onnxruntime, save, value

RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.normal(size=shape).astype("f")


def grid(**choices):
    combinations = (dict(zip(choices, values, strict=True)) for values in itertools.product(*choices.values()))
    return [{name: choice for name, choice in attrs.items() if choice is not None} for attrs in combinations]


IMAGE, SMALL = floats(2, 4, 7, 9), floats(1, 2, 3, 5)
WINDOWS = grid(kernel_shape=[[3, 2]], strides=[None, [2, 3]], pads=[None, [1, 0, 2, 1]], dilations=[None, [2, 1]])
SAME = grid(kernel_shape=[[4, 3]], strides=[None, [2, 3]], auto_pad=["SAME_UPPER", "SAME_LOWER", "VALID"])
POOLS = [attrs | {"ceil_mode": mode} for attrs in WINDOWS for mode in (0, 1)] + SAME
MODES = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]
SCALES = np.array([1, 1, 2.5, 0.6], "f")
BYTES = RANDOM.integers(0, 255, (2, 3, 4), "u1")


def recurrent(op, gates, *more, **choices):
    for direction, count in (("forward", 1), ("reverse", 1), ("bidirectional", 2)):
        weights = [floats(count, gates * 2, 5), floats(count, gates * 2, 2), floats(count, gates * 4)]
        rest = [np.array([4, 0, 2], "i"), floats(count, 3, 2), *(floats(count, *shape) for shape in more)]
        names = [None, ["HardSigmoid", "Softsign", "Tanh"][: max(gates - 1, 1)] * count]
        attrs = grid(hidden_size=[2], direction=[direction], clip=[None, 0.7], activations=names, **choices)
        yield op, 14, [floats(4, 3, 5), *weights, *rest], 3 if more else 2, attrs
    yield op, 9, [floats(4, 3, 5), *(w[:1] for w in weights[:2])], 1, grid(hidden_size=[2])


# The op, its opset, its inputs, the number of its outputs, and each set of attrs.
CASES = [
    ("MaxPool", 22, [IMAGE.round()], 2, [attrs | {"storage_order": order} for attrs in POOLS for order in (0, 1)]),
    ("MaxPool", 12, [BYTES], 1, grid(kernel_shape=[[3]], pads=[[1, 1]])),
    ("AveragePool", 19, [IMAGE], 1, [attrs | {"count_include_pad": n} for attrs in POOLS for n in (0, 1)]),
    ("LpPool", 18, [IMAGE], 1, [attrs | {"p": 3} for attrs in POOLS]),
    ("GlobalMaxPool", 18, [floats(2, 3, 5)], 1, [{}]),
    ("GlobalAveragePool", 18, [floats(2, 3, 5)], 1, [{}]),
    ("Conv", 18, [IMAGE, floats(6, 2, 3, 2), floats(6)], 1, [attrs | {"group": 2} for attrs in WINDOWS]),
    ("Conv", 9, [IMAGE, floats(3, 4, 4, 3)], 1, SAME),
    ("ConvTranspose", 18, [SMALL, floats(2, 3, 3, 2), floats(3)], 1, WINDOWS),
    ("ConvTranspose", 18, [SMALL, floats(2, 3, 3, 2), floats(6)], 1, [attrs | {"group": 2} for attrs in WINDOWS]),
    ("ConvTranspose", 18, [SMALL, floats(2, 3, 4, 3)], 1, SAME),
    (
        "ConvTranspose",
        18,
        [SMALL, floats(2, 3, 3, 3)],
        1,
        grid(strides=[[2, 2]], output_padding=[[1, 0]], output_shape=[None, [6, 10]]),
    ),
    (
        "Resize",
        18,
        [SMALL, None, SCALES],
        1,
        grid(mode=["nearest", "linear", "cubic"], coordinate_transformation_mode=MODES),
    ),
    (
        "Resize",
        13,
        [SMALL, None, None, np.array([1, 2, 1, 8])],
        1,
        grid(mode=["nearest", "linear"], coordinate_transformation_mode=MODES),
    ),
    ("Resize", 10, [SMALL, SCALES], 1, grid(mode=["nearest", "linear"])),
    ("Upsample", 9, [SMALL, np.array([1, 1, 2, 3], "f")], 1, grid(mode=["nearest", "linear"])),
    ("LRN", 13, [IMAGE], 1, grid(size=[3, 5], alpha=[0.5])),
    *(
        ("BatchNormalization", opset, [IMAGE, *np.abs(floats(4, 4))], 1, grid(momentum=[None, 0.8]))
        for opset in (9, 14, 15)
    ),
    ("InstanceNormalization", 9, [IMAGE, *floats(2, 4)], 1, [{}]),
    ("LayerNormalization", 17, [IMAGE, floats(7, 9)], 3, grid(axis=[2, -2])),
    ("Softplus", 13, [IMAGE * 100], 1, [{}]),
    (
        "Gemm",
        9,
        [floats(3, 3), floats(3, 3), floats(3)],
        1,
        grid(transA=[0, 1], transB=[0, 1], alpha=[2.0], beta=[0.5]),
    ),
    ("DequantizeLinear", 10, [BYTES, floats(), BYTES[0, 0, 0, ...]], 1, [{}]),
    ("DequantizeLinear", 13, [BYTES, floats(3), BYTES[0, :, 0]], 1, [{}]),
    ("QuantizeLinear", 13, [IMAGE, np.abs(floats(4)) / 50, BYTES[0, 0]], 1, [{}]),
    ("STFT", 17, [floats(2, 40), np.array(4), floats(16), np.array(16)], 1, grid(onesided=[0, 1])),
    *recurrent("RNN", 1),
    *recurrent("GRU", 3, linear_before_reset=[0, 1]),
    *recurrent("LSTM", 4, (3, 2), (6,), input_forget=[0, 1]),
]


@pytest.mark.parametrize("op, opset, inputs, count, settings", CASES, ids=[f"{case[0]}-{case[1]}" for case in CASES])
def test_results_agree(tmp_path, op, opset, inputs, count, settings):
    names = ["" if x is None else f"x{position}" for position, x in enumerate(inputs)]
    feeds = {name: np.array(x) for name, x in zip(names, inputs, strict=True) if name}
    values, outputs = [value(name, x.shape, x.dtype) for name, x in feeds.items()], [f"y{i}" for i in range(count)]
    for attrs in settings:
        path = save(tmp_path, [node(op, ",".join(names), ",".join(outputs), **attrs)], values, outputs, opset=opset)
        for actual, expected in zip(opreg.load(path).run(outputs, feeds), run_in_onnxruntime(path, feeds), strict=True):
            np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4, strict=True, err_msg=str(attrs))
