"""One node at a time, against ONNX Runtime for values and against finite differences for gradients.

Every dim is symbolic. A node runs once with its integer inputs stored, which a plan expands, and once with them fed.
"""

import attrs
import numpy as np
import pytest

import opreg

pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")

import onnx
from onnx_models import model, node, run_in_onnxruntime, stored, value

RANDOM = np.random.default_rng(0)
BIG = 2**63 - 1


def floats(*shape):
    return RANDOM.normal(size=shape).astype("f")


def text(*items):
    return np.array(items, object)


@attrs.frozen
class Case:
    op: str
    opset: int
    inputs: list
    attrs: dict
    outputs: int

    def model(self, stores_integers, dtype=None):
        """The model and its feeds. With a `dtype`, that replaces float32."""
        names = ["" if x is None else f"x{position}" for position, x in enumerate(self.inputs)]
        arrays = {name: x for name, x in zip(names, self.inputs, strict=True) if name}
        if dtype:
            arrays = {name: x.astype(dtype) if x.dtype == "f" else x for name, x in arrays.items()}
        kept = {name: x for name, x in arrays.items() if stores_integers and name != "x0" and x.dtype.kind in "ib"}
        feeds = {name: x for name, x in arrays.items() if name not in kept}
        inputs = [value(name, x.shape if x.dtype == object else [None] * x.ndim, x.dtype) for name, x in feeds.items()]
        outputs = [f"y{position}" for position in range(self.outputs)]
        nodes = [node(self.op, ",".join(names), ",".join(outputs), **self.attrs)]
        return model(nodes, inputs, outputs, [stored(*item) for item in kept.items()], opset=self.opset), feeds


def case(op, opset, *inputs, outputs=1, **attrs):
    """Python floats become float32."""
    arrays = [x if x is None else np.asarray(x) for x in inputs]
    arrays = [y.astype("f") if y is not x and y.dtype == "d" else y for x, y in zip(inputs, arrays, strict=True)]
    return Case(op, opset, arrays, attrs, outputs)


X, M, V, SCALAR = floats(2, 3, 4), floats(3, 4), floats(4), floats()
POSITIVE, UNIT, NOTHING = np.abs(M) + 1.1, np.tanh(M), floats(2, 0, 3)
INTS, BYTES = np.array([[-7, 0, 2], [5, -3, 1]]), np.array([[200, 3, 0], [17, 255, 64]], "u1")
INDICES, TIES, HALVES = np.array([[-1, 0, 2], [1, -3, 1]]), np.array([[1, 3, 3, 0], [2, 2, 0, 0]], "i"), X.astype("e")
SPECIAL = np.array([np.nan, np.inf, -np.inf, -0.0, 1.5], "f")
LOGITS, LABELS, CLASS_WEIGHTS = floats(2, 4, 3), np.array([[0, 3, 1], [1, 1, 2]]), np.abs(floats(4))
ANYWHERE = "Abs Atan Asinh Cos Cosh Sin Sinh Tan Tanh Erf Exp Neg Relu Sigmoid Softplus Softsign Mish HardSwish Elu"
REDUCTIONS = "L1 L2 LogSumExp Max Mean Min Prod Sum SumSquare"
BOXES = np.concatenate([corners := floats(2, 9, 2), corners + floats(2, 9, 2) + 2], -1)
GRAMS = {"ngram_counts": [0, 2], "ngram_indexes": [3, 1, 0, 2], "min_gram_length": 1, "max_gram_length": 2}
POOLS = [{"pool_int64s": [5, 6, 5, 6, 5, 7]}, {"pool_int64s": [5, 7, 6, 7, 5, 5], "weights": [0.1, 0.2, 0.3, 0.4]}]

# These have gradients.
SMOOTH = [
    *(case(op, 18, M) for op in ANYWHERE.split()),
    *(case(op, 18, POSITIVE) for op in ("Acosh", "Log", "Reciprocal", "Sqrt")),
    *(case(op, 18, UNIT) for op in ("Acos", "Asin", "Atanh")),
    *(case(op, 18, M, alpha=0.6) for op in ("Celu", "Elu", "HardSigmoid", "LeakyRelu", "Selu", "ThresholdedRelu")),
    *(case(op, 7, X, V) for op in ("Add", "Sub", "Mul", "Div", "PRelu")),
    *(case(op, 8, X, V, M) for op in ("Max", "Min", "Mean", "Sum")),
    *(case("Gelu", 20, M, approximate=how) for how in ("none", "tanh")),
    *(case(op, 18, SCALAR) for op in ("Softsign", "Elu", "Mish")),
    case("Swish", 24, M, alpha=0.5),
    case("Shrink", 9, M, bias=0.2, lambd=0.6),
    case("Pow", 7, POSITIVE, V),
    case("Pow", 15, M, [1, 2, 3, -1]),
    case("Mod", 13, M, V, fmod=1),
    case("Clip", 7, M, min=-0.5),
    case("Clip", 13, M, -0.5, 0.7),
    case("Clip", 13, M, None, 0.7),
    case("Clip", 13, M, 0.7, -0.5),
    case("Where", 9, M > 0, X, V),
    case("Identity", 7, X),
    case("Dropout", 7, X),
    case("Dropout", 13, X, None, False, outputs=2),
    case("CastLike", 15, M, V),
    *(case(op, opset, X) for op in ("Softmax", "LogSoftmax") for opset in (7, 13)),
    *(case(op, opset, X, axis=0) for op in ("Softmax", "LogSoftmax") for opset in (11, 13)),
    *(case("MatMul", 13, *pair) for pair in [(M, M.T), (X, M.T), (X, V), (V, X.mT), (V, V), (X[:, None], X.mT)]),
    case("Gemm", 7, M, M, V, transA=1, alpha=2.0, beta=0.5),
    case("Gemm", 13, M, M, transB=1),
    case("Einsum", 12, X, M, equation="bij, kj -> bki"),
    case("Einsum", 12, X, V, equation="...j,j"),
    case("Einsum", 12, M[:, :3], equation="ii"),
    case("Einsum", 12, M, M[:1], equation="ij,ij->i"),
    case("Det", 11, floats(2, 3, 3)),
    *(case(f"Reduce{op}", 7, X, axes=[0, 2], keepdims=0) for op in REDUCTIONS.split()),
    *(case(f"Reduce{op}", 18, X, [-2]) for op in REDUCTIONS.split()),
    *(case(f"Reduce{op}", 18, M, noop_with_empty_axes=1) for op in ("L2", "Sum", "SumSquare", "LogSumExp")),
    case("ReduceLogSum", 18, POSITIVE),
    case("ReduceMax", 18, SCALAR),
    *(case("LpNormalization", 7, X, axis=1, p=p) for p in (1, 2)),
    case("CumSum", 14, X, [-2], exclusive=1, reverse=1),
    case("CumProd", 26, M, 1, reverse=1),
    case("NegativeLogLikelihoodLoss", 13, LOGITS, LABELS, CLASS_WEIGHTS, ignore_index=1),
    case("NegativeLogLikelihoodLoss", 13, LOGITS, LABELS, reduction="none"),
    case("SoftmaxCrossEntropyLoss", 13, LOGITS, np.where(LABELS == 1, -100, LABELS), outputs=2, ignore_index=-100),
    case("SoftmaxCrossEntropyLoss", 13, LOGITS[..., 0], LABELS[:, 0], CLASS_WEIGHTS, reduction="sum"),
    *(case("Reshape", 14, X, sizes) for sizes in ([0, -1], [4, 0, 2], [-1])),
    *(case("Flatten", 13, X, axis=axis) for axis in (0, -1, 3)),
    case("Squeeze", 7, X[:1, :, :1], axes=[2]),
    case("Squeeze", 13, X[:1, :, :1], [0, -1]),
    case("Unsqueeze", 7, M, axes=[3, 0]),
    case("Unsqueeze", 13, M, [-1, 1]),
    case("Transpose", 7, X),
    case("Transpose", 13, X, perm=[1, 2, 0]),
    case("Expand", 8, M[:, :1], [2, 1, 5]),
    case("Tile", 13, M, [2, 3]),
    case("Concat", 7, X, X[:, :1], axis=1),
    case("Concat", 13, M, axis=-1),
    case("Split", 7, X, outputs=2, axis=2, split=[1, 3]),
    case("Split", 13, X, outputs=2),
    case("Split", 13, X, [0, 3], outputs=2, axis=-2),
    case("Split", 18, X, outputs=2, axis=1, num_outputs=2),
    case("Slice", 7, X, starts=[1, -3], ends=[BIG, -1]),
    case("Slice", 13, X, [-1, 0], [-BIG, 3], [2, -2], [-2, 2]),
    case("Slice", 13, X, [1, -2], [2, 9]),
    case("Slice", 13, X, [-9], [-BIG], [1], [-1]),
    case("Slice", 10, X, *np.array([[1], [9], [2]], "i")),
    case("Pad", 7, M, pads=[1, 0, 0, 2], value=2.5),
    *(case("Pad", 19, M, [2, -1, 0, 2], mode=mode) for mode in ("constant", "edge", "reflect", "wrap")),
    case("Pad", 18, X, [1, 2], [1.5], [-1]),
    case("CenterCropPad", 18, X, [6, 1], axes=[1, -1]),
    case("Trilu", 14, X, -1),
    case("Trilu", 14, M, [1], upper=0),
    case("ReverseSequence", 10, X, [2, 1, 2]),
    case("ReverseSequence", 10, X, [3, 2], batch_axis=0, time_axis=1),
    *(case("Gather", 13, X, indices, axis=1) for indices in (INDICES, -1, 2, np.array([2, 0], "i"))),
    *(case("GatherElements", 13, M, INDICES, axis=axis) for axis in (0, -1)),
    case("GatherND", 11, X, [[1, -1], [-2, 0]]),
    case("GatherND", 13, X, [[[-1]], [[2]]], batch_dims=1),
    case("Scatter", 9, M, [[1, 0, 2]], floats(1, 3)),
    *(case("ScatterElements", 18, M, INDICES, floats(2, 3), axis=1, reduction=how) for how in ("add", "mul", "min")),
    case("ScatterND", 11, X, [[1, -1], [0, 0]], floats(2, 4)),
    *(case("ScatterND", 18, X, [[1, -1], [1, 2]], floats(2, 4), reduction=how) for how in ("add", "mul", "max")),
    case("TensorScatter", 24, X, floats(2, 2, 4), [1, 0]),
    case("TensorScatter", 24, X, floats(2, 2, 4), [2, 4], mode="circular"),
    case("OneHot", 11, [[0, -1], [5, 2]], 3, [0.5, 2.0], axis=-2),
    case("Compress", 11, X, [True, False, True], axis=-1),
    case("Compress", 9, M, [False, True]),
    case("TopK", 7, X, outputs=2, k=2),
    case("TopK", 11, X, [2], outputs=2, axis=1, largest=0),
    case("Unique", 11, M, sorted=0, axis=1),
    case("DFT", 17, floats(2, 5, 2)),
    case("DFT", 17, floats(2, 3, 6, 1), 4, axis=2, onesided=1),
    case("DFT", 20, floats(2, 5, 3, 2), 8, 1, inverse=1),
    *(case("DFT", 20, floats(2, 4, 2), length, inverse=1, onesided=1) for length in (6, 7)),
    case("STFT", 17, floats(2, 20, 1), 3, floats(8)),
    case("STFT", 17, floats(1, 20, 2), 5, None, 6, onesided=0),
]
OTHERS = [
    *(case(op, 13, np.array([-2.5, -0.5, 0, 0.5, 1.5], "f")) for op in ("Ceil", "Floor", "Round", "Sign")),
    *(case(op, 16, INTS, [2, 0, 1]) for op in ("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual")),
    *(case(op, 7, M > 0, V > 0) for op in ("And", "Or", "Xor")),
    *(case(f"Bitwise{op}", 18, INTS, [6, -2, 3]) for op in ("And", "Or", "Xor")),
    *(case("BitShift", 11, BYTES, np.array([0, 3, 8], "u1"), direction=way) for way in ("LEFT", "RIGHT")),
    *(case("IsInf", 10, SPECIAL, **{f"detect_{sign}": 0}) for sign in ("positive", "negative")),
    *(case("Mod", 13, INTS, [2, -2, 3], fmod=fmod) for fmod in (0, 1)),
    *(case(op, 18, HALVES) for op in ("Softmax", "Sigmoid", "ReduceL2", "ReduceMean", "ReduceLogSumExp")),
    *(case(f"Reduce{op}", 18, INTS.astype("i"), [1]) for op in ("L1", "L2", "Max", "Mean", "Prod", "SumSquare")),
    *(case(f"Reduce{op}", 18, NOTHING, [1]) for op in ("L2", "LogSumExp", "Max", "Min", "Prod", "Sum")),
    *(case(f"Reduce{op}", 20, M > 0, [0]) for op in ("Max", "Min")),
    *(case(op, 13, TIES, axis=1, select_last_index=last) for op in ("ArgMax", "ArgMin") for last in (0, 1)),
    *(case("Hardmax", opset, X.round(), axis=1) for opset in (7, 13)),
    *(case(op, 13, NOTHING, axis=1) for op in ("Hardmax", "Softmax", "LogSoftmax")),
    *(case("Cast", 13, M * 3, to=to) for to in (3, 6, 8, 9, 10)),
    *(case("Cast", 13, x, to=8) for x in (INTS, M > 0, SPECIAL, np.array([1e20, 1e-7, 1 / 3]))),
    *(case("Cast", 13, text("-1.5", "2e3", "+INF", "-inf", "NaN"), to=to) for to in (1, 10, 11)),
    *(case("Cast", 13, text("100.5", "0", "-3", "9007199254740993"), to=to) for to in (3, 7, 9)),
    *(case("Range", 11, *bounds) for bounds in [(1, 9, 3), (5, 1, 1), (5, -2, -2), (1, 3, -1), (0.0, 0.9, 0.3)]),
    *(case("Unique", 11, x, outputs=4, sorted=s) for x in (TIES.astype("i8"), text("b", "a", "b")) for s in (0, 1)),
    *(case(window, 17, 7, periodic=p) for window in ("HannWindow", "HammingWindow", "BlackmanWindow") for p in (0, 1)),
    *(case("TfIdfVectorizer", 9, [[5, 6, 5, 7], [7, 5, 5, 6]], mode=mode, max_skip_count=1, **GRAMS, **more)
      for mode in ("TF", "IDF", "TFIDF") for more in POOLS),
    case("TfIdfVectorizer", 9, text(*"abab"), mode="TF", max_skip_count=0, pool_strings=list("ababba"), **GRAMS),
    case("Not", 7, M > 0),
    case("BitwiseNot", 18, BYTES),
    case("IsNaN", 9, SPECIAL),
    case("Sign", 13, BYTES),
    case("Div", 14, INTS, [2, -2, 3]),
    case("Pow", 15, [1, -1, -1, 2, 3], [-2, -3, -4, -1, 3]),
    case("Pow", 15, [4, 10], [0.5, 2.0]),
    case("Shrink", 9, INTS, bias=1.5, lambd=1.0),
    case("Clip", 13, INTS, -2, 3),
    case("Clip", 7, HALVES, max=0.5),
    case("MatMul", 13, INTS, INTS.T),
    case("MatMul", 13, NOTHING.mT, NOTHING),
    case("Gemm", 13, M, M, np.full(3, np.nan, "f"), transB=1, beta=0.0),
    case("BitCast", 26, M, to=6),
    case("Shape", 15, X, start=-2, end=9),
    case("Size", 7, X),
    case("Squeeze", 13, X[:1, :, :1]),
    case("Reshape", 14, NOTHING, [0, 5], allowzero=1),
    case("Expand", 13, text("a", "b"), [2, 1]),
    case("Pad", 18, INTS, [1, -4, 0, 3]),
    case("Gather", 13, text("a", "b"), [[-1], [0]]),
    case("Gather", 13, M, np.zeros((0, 2), "i8")),
    case("ScatterElements", 18, M > 0, INDICES, INTS > 0, reduction="add"),
    case("ScatterND", 18, SPECIAL[1:], [[2]], [-9.0], reduction="max"),
    case("ConstantOfShape", 9, [2, 0]),
    case("ConstantOfShape", 9, np.zeros(0, "i8"), value=stored("", [7])),
    case("Range", 11, *np.array([[9], [2], [-3]], "i2")),
    case("EyeLike", 9, M, k=-1, dtype=7),
    case("OneHot", 9, [0.0, 2.9, -1.0], [3.0], [0.0, 1.0]),
    case("NonZero", 9, INTS),
    case("NonZero", 13, NOTHING),
    case("TopK", 11, TIES, [3], outputs=2),
    case("TopK", 11, TIES, [3], outputs=2, largest=0),
    case("TopK", 11, [1.0, np.nan, 3.0], [1], outputs=2, largest=0),
    case("TopK", 11, NOTHING, [0], outputs=2, axis=1),
    case("Unique", 11, np.array([[2, 1], [1, 5], [2, 1], [1, 2]]), outputs=4, axis=0),
    case("MelWeightMatrix", 17, 8, 32, 8000, 50.0, 3800.0),
    case("NonMaxSuppression", 11, BOXES, floats(2, 3, 9), [4], [0.3], [-0.5]),
    case("NonMaxSuppression", 11, np.abs(BOXES), floats(2, 3, 9), [9], [0.1], center_point_box=1),
    case("NonMaxSuppression", 10, BOXES, floats(2, 3, 9)),
    case("Equal", 19, text("a", "b"), text("b")),
    case("StringConcat", 20, text("a", "é"), text(["x"], [""])),
    case("StringSplit", 20, text("a,b,,c", "", ","), outputs=2, delimiter=",", maxsplit=2),
    case("StringSplit", 20, text([" a  b c ", "  "]), outputs=2, maxsplit=1),
    case("RegexFullMatch", 20, text("ab1", "é1", "AB12", "a\n"), pattern=r"\w+\d{1,2}"),
    case("StringNormalizer", 10, text("The", "ßé", "a b"), stopwords=["the", "a"], case_change_action="UPPER",
         locale="C.UTF-8"),
    case("StringNormalizer", 10, text(["The"]), stopwords=["The"], is_case_sensitive=1, locale="C.UTF-8"),
]  # fmt: skip


def name_of(case):
    return f"{case.op}-{case.opset}"


def installed(cases):
    """Those of the opsets that the installed onnx package knows."""
    return [case for case in cases if case.opset <= onnx.defs.onnx_opset_version()]


def assert_close(actual, expected):
    if expected.dtype == object:
        expected = opreg.constant(expected)
    if expected.dtype.kind != "f":
        np.testing.assert_array_equal(actual, expected, strict=True)
    else:
        tolerance = 2e-3 if expected.dtype == "e" else 1e-5
        np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance, strict=True)


@pytest.mark.parametrize("case", installed(SMOOTH + OTHERS), ids=name_of)
def test_values_agree_with_onnx_runtime(tmp_path, case):
    fed, with_stored = case.model(stores_integers=False), case.model(stores_integers=True)
    onnx.save(fed[0], tmp_path / "model.onnx")
    expected = run_in_onnxruntime(tmp_path / "model.onnx", fed[1])
    for proto, feeds in [fed] if with_stored[0] == fed[0] else [fed, with_stored]:
        for pair in zip(opreg.load(proto).call(feeds), expected, strict=True):
            assert_close(*pair)


@pytest.mark.parametrize("case", installed(SMOOTH), ids=name_of)
def test_gradients_agree_with_finite_differences(case):
    proto, feeds = case.model(stores_integers=True, dtype=None if case.op == "Celu" else "d")
    assert_gradients_are_right(opreg.load(proto), feeds)


def assert_gradients_are_right(graph, feeds):
    """Compares the slope of a random weighting of the outputs, along a random direction."""
    random = np.random.default_rng(1)
    xs, ys = ([t for t in tensors if t.dtype.kind == "f"] for tensors in (graph.inputs, graph.outputs))
    weights = [random.normal(size=y.shape).astype(y.dtype) for y in graph.run(ys, feeds)]
    direction = {x.name: random.normal(size=feeds[x.name].shape).astype(x.dtype) for x in xs}
    step, tolerance = (1e-6, 1e-5) if xs[0].dtype == "d" else (1e-3, 1e-2)

    def loss(distance):
        moved = {name: np.asarray(feeds[name] + distance * change) for name, change in direction.items()}
        return sum(np.sum(y * weight) for y, weight in zip(graph.run(ys, feeds | moved), weights, strict=True))

    with graph:
        pairs = zip(xs, opreg.gradients(ys, xs, weights), strict=True)
        grads = {x.name: opreg.convert_to_tensor(grad) for x, grad in pairs if grad is not None}
    slope = sum(np.sum(grad * direction[name]) for name, grad in graph.run(grads, feeds).items())
    assert slope == pytest.approx((loss(step) - loss(-step)) / (2 * step), rel=tolerance)


SIZE_OPS = {"Reshape", "Expand", "Tile", "Split", "Slice", "Pad", "Gather", "TopK", "Trilu", "CenterCropPad"}
# A fourth input holds axes, which must be constants.
FED_SIZES = [case for case in SMOOTH if case.op in SIZE_OPS and 1 < len(case.inputs) < 4]


@pytest.mark.parametrize("case", FED_SIZES, ids=name_of)
def test_gradients_need_no_sizes_before_a_run(case):
    proto, feeds = case.model(stores_integers=False, dtype="d")
    for declared in proto.graph.input[1:]:
        declared.CopyFrom(value(declared.name, feeds[declared.name].shape, feeds[declared.name].dtype))
    assert_gradients_are_right(opreg.load(proto), feeds)
