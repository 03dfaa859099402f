"""ONNX's neural-network ops on random calls: values against ONNX Runtime, and gradients against finite differences.

As a script, it tries as many seeds as its argument says, and lists the failures.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from onnx_nn_calls import GENERATORS, Draw

import opreg

pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")

from onnx_models import node, run_in_onnxruntime, save, stored, value

HAS_FLOAT_SETTINGS = ("Resize", "Upsample")
HAS_NO_FLOAT64 = ("NonMaxSuppression", "RotaryEmbedding")


def build(folder, call, is_symbolic, dtype="float32"):
    """The model's path and its feeds. A symbolic model stores its settings, and leaves the other sizes open."""
    op, opset, inputs, count, attrs = call
    names = ["" if x is None else f"x{position}" for position, x in enumerate(inputs)]
    feeds, values, weights = {}, [], []
    for position, (name, x) in enumerate(zip(names, inputs, strict=True)):
        if x is None:
            continue
        is_setting = (position > 0 and op in HAS_FLOAT_SETTINGS) or x.dtype.kind != "f"
        if is_symbolic and is_setting:
            weights.append(stored(name, x))
        else:
            feeds[name] = np.array(x, x.dtype if is_setting else dtype)
            shape = [f"{name}_{axis}" for axis in range(x.ndim)] if is_symbolic else x.shape
            values.append(value(name, shape, feeds[name].dtype))
    outputs, attrs = [f"y{i}" for i in range(count)], {name: x for name, x in attrs.items() if x is not None}
    nodes = [node(op, ",".join(names).rstrip(","), ",".join(outputs), **attrs)]
    return save(folder, nodes, values, outputs, weights, opset=opset), feeds


def check_values(folder, generator, seed):
    call = generator(Draw(seed))
    path, feeds = build(folder, call, is_symbolic=seed % 2)
    graph = opreg.load(path)
    for actual, expected in zip(graph.run(graph.outputs, feeds), run_in_onnxruntime(path, feeds), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4, strict=True, err_msg=str(call[4]))


def check_gradients(folder, generator, seed):
    """Along one random direction, with every size symbolic."""
    call, rng = generator(Draw(seed)), np.random.default_rng(seed)
    if call[0] in HAS_NO_FLOAT64:
        return
    path, feeds = build(folder, call, is_symbolic=True, dtype="float64")
    graph = opreg.load(path)
    y, xs = graph.outputs[0], list(map(graph.tensor, feeds))
    weights = rng.standard_normal(graph.run(y, feeds).shape)
    pairs = zip(xs, opreg.gradients(y, xs, weights), strict=True)
    slopes = graph.run([x * 0 if grad is None else opreg.convert_to_tensor(grad) for x, grad in pairs], feeds)
    steps = {name: 1e-7 * rng.standard_normal(x.shape) for name, x in feeds.items()}
    if call[0] == "MaxRoiPool":
        steps["x1"] *= 0  # Its regions are whole numbers.
    up, down = (graph.run(y, {name: x + sign * steps[name] for name, x in feeds.items()}) for sign in (1, -1))
    predicted = sum((slope * step).sum() for slope, step in zip(slopes, steps.values(), strict=True))
    np.testing.assert_allclose(
        predicted, ((up - down) * weights).sum() / 2, rtol=1e-4, atol=1e-12, err_msg=str(call[4])
    )


@pytest.mark.parametrize("generator", GENERATORS)
def test_values_agree_with_onnx_runtime(tmp_path, generator):
    for seed in range(3):
        check_values(tmp_path, generator, seed)


LINE = np.arange(24, dtype="f")
EDGES = {
    "a window over the end": ("MaxPool", 18, [LINE[None, None, :2]], 2, {"kernel_shape": [3], "strides": [2]}),
    **{
        f"a mean over the end in {opset}": ("AveragePool", opset, [LINE[None, None, 1:3]], 1, attrs)
        for opset in (11, 19)
        for attrs in [{"kernel_shape": [4], "strides": [3], "pads": [1, 0], "count_include_pad": 1}]
    },
    "a scale that keeps the size": ("Resize", 18, [LINE[None, :3], None, np.float32([1, 1.1])], 1, {"mode": "linear"}),
    "nearly a tie": ("Resize", 18, [LINE, None, np.float32([0.3])], 1, {"nearest_mode": "round_prefer_ceil"}),
    "scales as an attr": ("Upsample", 7, [LINE.reshape(1, 1, 4, 6)], 1, {"scales": [1.0, 1.0, 2.0, 1.5]}),
    "not spatial": (
        "BatchNormalization",
        7,
        [LINE.reshape(4, 3, 2), *LINE.reshape(4, 3, 2)],
        1,
        {"spatial": 0},
    ),
    "old training": ("BatchNormalization", 9, [LINE.reshape(4, 6), *LINE.reshape(4, 6)], 5, {}),
}


@pytest.mark.parametrize("edge", EDGES)
def test_edges_agree_with_onnx_runtime(tmp_path, edge):
    check_values(tmp_path, lambda _: EDGES[edge], seed=0)


@pytest.mark.parametrize(
    ("op", "inputs"),
    [
        ("GlobalAveragePool", [np.full((1, 1, 3000), 300)]),
        ("GlobalLpPool", [np.full((1, 1, 4), 150)]),
        ("LayerNormalization", [np.tile([300, -300], 1500), np.full(3000, 300)]),
    ],
)
def test_float16_is_computed_in_float32(tmp_path, op, inputs):
    path, feeds = build(tmp_path, (op, 18, list(map(np.float16, inputs)), 1, {}), False, "float16")
    np.testing.assert_array_equal(opreg.load(path).run("y0", feeds).flat[0], np.float16(300), strict=True)


@pytest.mark.heavy
@pytest.mark.parametrize("generator", GENERATORS)
def test_more_values_and_gradients(tmp_path, generator):
    for seed in range(3, 9):
        check_values(tmp_path, generator, seed)
    check_gradients(tmp_path, generator, 0)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for generator in [g for g in GENERATORS if g.__name__ in sys.argv[2:] or not sys.argv[2:]]:
            for seed in range(int(sys.argv[1])):
                for check in (check_values, check_gradients)[: 1 if seed % 4 else 2]:
                    try:
                        check(Path(folder), generator, seed)
                    except Exception as error:
                        print(check.__name__, generator.__name__, seed, " ".join(repr(error).split())[:600])
