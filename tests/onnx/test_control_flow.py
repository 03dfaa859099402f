"""If, Loop, Scan, the recurrent ops and sequences: their shapes, their values beside ONNX Runtime's, and gradients."""

import numpy as np
import pytest

import opreg
from opreg.formats.onnx import unwrap, wrap
from opreg.graph.body_inference import inferred_bodies
from opreg.graph.copying import reinfer
from opreg.shapes.symbols import SymbolTable

onnx = pytest.importorskip("onnx")

from onnx_models import onnxruntime_session  # noqa: E402

RANDOM = np.random.default_rng(0)
NUMBERS = "<int64 zero={0}, int64 one={1}, int64 three={3}, int64 back={-1}, int64[1] first={0}, int64[1] second={1}>"


def floats(*shape):
    return RANDOM.normal(size=shape).astype("f")


def model(inputs, nodes, opset=18, outputs="y"):
    header = f'<ir_version: 10, opset_import: ["" : {opset}]> g ({inputs}) => ({outputs}) {NUMBERS}'
    return onnx.parser.parse_model(f"{header} {{{nodes}}}")


def branches(then, otherwise, cond="c", output="y"):
    return f"{output} = If<then_branch=t () => (a) {{{then}}}, else_branch=e () => (b) {{{otherwise}}}>({cond})"


def loop(body, rounds="three", output="y", again="d = Identity(c)", counter="int64 i"):
    return f'{output} = Loop<body=b ({counter}, bool c, v) => (d, w) {{{again} {body}}}>({rounds}, "", x)'


def is_size(axis, size="one"):
    return f"s = Shape(x) n = Gather(s, {axis}) c = Equal(n, {size}) "


SQUEEZED = is_size("one") + branches("a = Squeeze(x, second)", "b = Identity(x)", output="flat")
CROP = "p = Constant<value_ints=[-2, 0]>() w = Pad(v, p)"
HALVE = "w = MaxPool<kernel_shape=[2], strides=[2]>(v)"
EITHER = branches("a = MatMul(x, u)", "b = MatMul(x, v)")


@pytest.mark.parametrize(
    ("inputs", "nodes", "shape", "conditions"),
    [
        ("float[N,C,2] x, float[2,3] w", SQUEEZED + " r = Relu(flat) y = Gemm(r, w)", "[N,3]", ["C == 1"]),
        ("float[N,C,2] x", SQUEEZED + " r = Add(flat, flat) y = Flatten(r)", "[N,2*C]", []),
        ("float[N,C,2] x", SQUEEZED + " y = Relu(flat)", "?", []),
        ("float[N,4] x, bool c, float[4,1] u, float[2,5] v", EITHER, "[N,1]", [None]),
        ("float[N,K] x, bool c, float[4,1] u, float[4,1] v", EITHER, "[N,1]", ["K == 4"]),
        ("float[N,K] x, bool c, float[4,1] u, float[2,1] v", EITHER, "[N,1]", []),
        # The first branch needs 4 columns, and is taken only for 3.
        ("float[N,K] x, float[4,1] u, float[K,5] v", is_size("one", "three") + EITHER, "[N,5]", [None, "K != 3"]),
        ("float[N] x", loop(CROP), "[N - 6]", ["N >= 6"]),
        ("float[N] x, float[T] z", "m = Size(z) " + loop(CROP, "m"), "[N - 2*T]", ["T == 0 or N >= 2*T"]),
        ("float[1,1,N] x", loop(HALVE), "[1,1,N//8]", ["N >= 8"]),
        ("float[N] x", loop("f = Cast<to=1>(i) w = Concat<axis=0>(v, f)", counter="int64[1] i"), "[N + 3]", []),
        ("float[N] x", loop("w = Transpose<perm=[1,0]>(v)", "zero"), "[N]", []),
    ],
)
def test_shapes_and_requirements(inputs, nodes, shape, conditions):
    graph = opreg.load(model(inputs, nodes))
    assert str(graph.tensor("y").shape) == shape
    assert [str(finding.condition) for finding in opreg.check(graph)] == list(map(str, conditions))


@pytest.mark.parametrize(
    ("inputs", "nodes"),
    [
        ("float[N,3] x, bool c, float[4,1] u, float[2,5] v", EITHER),
        ("float[2,3] x, float[3,4] u", loop("w = MatMul(v, u)")),  # The second round fails.
        ("float[5] x", loop(CROP)),
    ],
)
def test_a_node_that_no_run_survives_is_an_error(inputs, nodes):
    (finding,) = opreg.check(model(inputs, nodes))
    assert finding.severity == "error" and "in the body" in finding.message


def test_the_inferred_bodies_lead_to_the_node_at_fault():
    graph = opreg.load(model("float[N,K] x, bool c, float[4,1] u, float[2,K,5] w", branches(
        "a = MatMul(x, u)", "b = Concat<axis=0>(x, w)"
    )))  # fmt: skip
    node = graph.tensor("y").op
    working, dead = inferred_bodies(node)
    assert (working.condition, working.failure) == (None, None)
    assert (dead.body, dead.failure.node.type) == (node.attr("else_branch"), "onnx::Concat")
    assert [str(x.shape) for x in dead.failure.node.flat_inputs] == ["[N,K]", "[2,K,5]"]
    assert node.warnings == (dead.failure.warning,)
    assert [str(requirement) for requirement in working.graph.requirements] == ["K == 4"]
    pinned = reinfer(graph, {graph.tensor("c"): opreg.TensorSpec.of_array(np.array(False))}, SymbolTable())
    (taken,) = inferred_bodies(pinned.tensor("y").op)
    assert taken.condition is True and pinned.tensor("y").op.error is not None


def scan(attrs, inputs="h, x, z", body="n = Add(a, p) o = Mul(n, q) k = Tanh(o)"):
    header = "b (float[2] a, float[2] p, float[2] q) => (k, o)"
    return f"u, y = Scan<num_scan_inputs=2, {attrs}, body={header} {{{body}}}>({inputs})"


COLLECTING = """u, y = Loop<body=b (int64 i, bool c, float[?] v) => (bool d, float[?] w, float[2] o) {
    r = Gather(x, i) t = Mul(r, r) w = Concat<axis=0>(v, t) o = Add(r, h) d = Less(i, one) }>(m, go, h)"""
APPENDING = """e = SequenceEmpty() rows = SplitToSequence<keepdims=0>(x)
    s = Loop<body=b (int64 i, bool c, seq(float[?]) v) => (bool d, seq(float[?]) w) {
        d = Identity(c) r = SequenceAt(rows, i) t = Mul(r, h) w = SequenceInsert(v, t) }>(three, "", e)
    y = ConcatFromSequence<axis=-1, new_axis=1>(s)"""
EDITING = """s = SplitToSequence<axis=1>(x, one) c = SequenceConstruct(x, x) n = SequenceLength(s)
    k = SequenceAt(c, back) a = SequenceInsert(s, k, n) b = SequenceInsert(a, x, back) e = SequenceErase(b, zero)
    f = SequenceErase(e) y = ConcatFromSequence<axis=1>(f)"""
MAPPING = """parts = Constant<value_ints=[1, 0, 2]>() s = SplitToSequence(x, parts)
    t = SequenceMap<body=b (float[?,2] a, float[2] k) => (float[?,2] o) { p = Mul(a, k) o = Mul(p, h) }>(s, h)
    y = ConcatFromSequence<axis=0>(t)"""
ROWS = {"x": floats(3, 2), "h": floats(2)}
STEPS = {"h": floats(2), "x": floats(3, 2), "z": floats(2, 3)}
SAMPLES = {"h": floats(2, 2), "x": floats(2, 3, 2), "z": floats(2, 3, 2)}
RECURRENT = {"x": floats(3, 2, 2), "n": np.array([1, 3], "i"), "h": floats(2, 2, 2)}
WEIGHTS = {
    op: {"w": floats(2, 2 * gates, 2), "r": floats(2, 2 * gates, 2), "b": floats(2, 4 * gates)}
    for op, gates in (("RNN", 1), ("GRU", 3), ("LSTM", 4))
}
BOTH = 'hidden_size=2, direction="bidirectional"'

# The nodes, the opset and the feeds.
RUNS = {
    **{f"If {flag}": (branches("a = Mul(x, h)", "b = Tanh(x)"), 18, ROWS | {"c": np.array([flag])})
       for flag in (True, False)},
    "If on sizes": (SQUEEZED + " y = Mul(flat, flat)", 18, {"x": floats(3, 1, 2)}),
    **{f"Loop {m} {go}": (COLLECTING + " l = Sin(u)", 18, ROWS | {"m": np.array([m]), "go": np.array(go)})
       for m, go in ((5, True), (1, True), (5, False))},
    "Loop that grows": (loop("t = Sin(v) w = Concat<axis=1>(t, v)"), 18, {"x": floats(3, 2)}),
    "Scan": (scan("scan_input_axes=[0, -1], scan_input_directions=[1, 0], scan_output_axes=[1]"), 18, STEPS),
    "Scan backwards": (scan("scan_input_axes=[0, 1], scan_output_directions=[1]"), 9, STEPS),
    "Scan of opset 8": (scan("directions=[1, 0]", "n, h, x, z", "s = Add(a, p) o = Mul(s, q) k = Tanh(o)"), 8,
                        SAMPLES | {"n": np.array([3, 2])}),
    "appending": (APPENDING, 18, ROWS),
    "editing": (EDITING, 18, {"x": floats(3, 2)}),
    "unbind": ("s = SplitToSequence<keepdims=0>(x, one) y = SequenceAt(s, one)", 18, {"x": floats(3, 2)}),
    "SequenceMap": (MAPPING, 18, ROWS),
    "Optional": ("o = Optional(x) g = OptionalGetElement(o) y = Mul(g, h)", 18, ROWS),
    "RNN": (f'y = RNN<{BOTH}, activations=["Elu", "ScaledTanh"], activation_alpha=[0.5, 2.0], activation_beta=[0.7]>'
            "(x, w, r, b, n, h)", 14, RECURRENT | WEIGHTS["RNN"]),
    "GRU": (f"u, y = GRU<{BOTH}, linear_before_reset=1>(x, w, r, b, n, h)", 14, RECURRENT | WEIGHTS["GRU"]),
    "LSTM": (f"u, v, y = LSTM<{BOTH}>(x, w, r, b, n, h, h, p)", 14, RECURRENT | WEIGHTS["LSTM"] | {"p": floats(2, 6)}),
}  # fmt: skip


def declared(feeds):
    kinds = {"float32": "float", "int32": "int32", "int64": "int64", "bool": "bool"}
    return ", ".join(f"{kinds[x.dtype.name]}{list(x.shape) if x.ndim else ''} {name}" for name, x in feeds.items())


@pytest.mark.parametrize("name", RUNS)
def test_values_and_gradients_agree_with_onnx_runtime(name):
    nodes, opset, feeds = RUNS[name]
    proto = model(declared(feeds), nodes, opset)
    session = onnxruntime_session(proto)
    graph, (expected,) = opreg.load(proto), session.run(None, feeds)
    weights = floats(*expected.shape)
    directions = {name: floats(*x.shape) / 200 for name, x in feeds.items() if x.dtype == np.float32}
    grads = opreg.gradients(graph.outputs, [graph.tensor(name) for name in directions], [weights])
    y, grads = graph.run(["y", [opreg.convert_to_tensor(0.0 if grad is None else grad) for grad in grads]], feeds)
    np.testing.assert_allclose(y, expected, atol=1e-5, strict=True)
    ahead, behind = (
        session.run(None, feeds | {k: feeds[k] + s * d for k, d in directions.items()})[0] for s in (1, -1)
    )
    slope = sum(np.sum(grad * d) for grad, d in zip(grads, directions.values(), strict=True))
    np.testing.assert_allclose(slope, np.sum((ahead - behind) * weights) / 2, rtol=0.01, atol=1e-5)


def test_a_batch_first_layout_only_moves_axes():
    feeds = RECURRENT | WEIGHTS["GRU"]
    moved = feeds | {name: feeds[name].swapaxes(0, 1) for name in "xh"}
    (y, last), (y_first, last_first) = (
        opreg.load(model(declared(given), f"y, u = GRU<{BOTH}, layout={layout}>(x, w, r, b, n, h)")).run(
            ["y", "u"], given
        )
        for layout, given in enumerate([feeds, moved])
    )
    np.testing.assert_allclose(y_first, y.transpose(2, 0, 1, 3), atol=1e-6, strict=True)
    np.testing.assert_allclose(last_first, last.swapaxes(0, 1), atol=1e-6, strict=True)


def test_a_branch_gives_what_a_fed_sequence_holds():
    graph = opreg.load(model("seq(float[?]) s, bool c", branches("a = SequenceAt(s, zero)", "b = SequenceAt(s, back)")))
    items = [floats(2), floats(3)]
    found = graph.run("y", {"s": wrap(items), "c": False})
    assert found.tolist() == items[1].tolist() and not np.shares_memory(found, items[1])
    with pytest.raises(opreg.errors.OutOfRangeError, match="position 0 must lie in a sequence of 0"):
        graph.run("y", {"s": wrap([]), "c": True})


def test_sequences_of_other_lengths_are_not_mapped():
    graph = opreg.load(
        model(
            "seq(float[?]) s, seq(float[?]) t",
            "y = SequenceMap<body=b (float[?] p, float[?] q) => (o) {o = Add(p, q)}>(s, t)",
        )
    )
    one, two = wrap([floats(2)]), wrap([floats(2), floats(2)])
    assert len(unwrap(graph.run("y", {"s": two, "t": two}))) == 2
    with pytest.raises(opreg.errors.InvalidArgumentError, match="one length"):
        graph.run("y", {"s": one, "t": two})
