"""Shape rules of ONNX ops. Each row is a small graph; its shapes are then held to ONNX Runtime at many sizes."""

import itertools
import subprocess
import sys

import numpy as np
import pytest

import opreg
from opreg.runtime.planner import Planner
from opreg.runtime.request import Request
from opreg.shapes import evaluate

onnx = pytest.importorskip("onnx")

from onnx_models import onnxruntime_session  # noqa: E402

LAST, FIRST = 2**63 - 1, -(2**63)


def constants(**values):
    """Lines that define int64 vectors, int64 scalars and float scalars."""
    kinds = {list: "value_ints", int: "value_int", float: "value_float"}
    return "\n".join(f"{name} = Constant<{kinds[type(x)]}={x}>()" for name, x in values.items()) + "\n"


def model(inputs, body, opset=18, ir_version=10, outputs="float y"):
    text = f'<ir_version: {ir_version}, opset_import: ["" : {opset}, "my" : 1]> g ({inputs}) => ({outputs}) {{{body}}}'
    proto = onnx.parser.parse_model(text)
    proto.graph.output[0].ClearField("type")
    return proto


@pytest.fixture
def load(tmp_path):
    def load(*args, **kwargs):
        proto = args[0] if isinstance(args[0], onnx.ModelProto) else model(*args, **kwargs)
        onnx.save(proto, tmp_path / "model.onnx")
        return opreg.load(tmp_path / "model.onnx")

    return load


def sliced(start, end, step=1):
    return constants(s=[start], e=[end], a=[0], t=[step]) + "y = Slice(x, s, e, a, t)"


def sized(lines):
    """`y` is a vector of the size `k`, which `lines` compute from `n`, or from `f`, its float."""
    return f"n = Shape<end=1>(x) f = Cast<to=1>(n) {lines} i = Cast<to=7>(k) y = ConstantOfShape(i)"


def loop(body, outputs="y"):
    header = f"b (int64 i, bool c, float[?,?] v) => (bool c2, float[?,?] v2{', float[?] s' * (outputs != 'y')})"
    return f'm = Size(z) {outputs} = Loop<body={header} {{c2 = Identity(c) {body}}}>(m, "", x)'


def branch(then, otherwise):
    return f"y = If<then_branch=t () => (float[?] a) {{{then}}}, else_branch=e () => (float[?] b) {{{otherwise}}}>(c)"


def resized(scale):
    return f'r = Constant<value_floats=[1.0, {scale}]>() y = Resize(x, "", r)'


IMAGE, VECTOR, MATRIX = "float[1,1,N] x", "float[N] x", "float[N,M] x"
W = "w = Constant<value=float[1,1,3] {1,2,3}>()"
IS_LONG = constants(three=3) + "n = Size(x) c = Greater(n, three) "
SHAPES = [
    # Broadcasting, reshaping and slicing at their edges.
    ("float[N,3] x, float[4,3] z", "y = Add(x, z)", "[4,3]"),
    ("float[N] x, float[M] z", "y = Add(x, z)", "[max(M, N)*min(M, N, 1)]"),
    ("float[2,3,4] x", constants(s=[0, -1]) + "y = Reshape(x, s)", "[2,12]"),
    ("float[N,3,4] x", constants(s=[0, -1]) + "y = Reshape(x, s)", "[N,12]"),
    (MATRIX, constants(s=[-1, 2]) + "y = Reshape(x, s)", "[(M*N)//2,2]"),
    ("float[5] x", sliced(-1, FIRST, -1), "[5]"),
    (VECTOR, sliced(-1, FIRST, -1), "[N]"),
    (VECTOR, sliced(1, LAST, 2), "[N//2]"),
    (VECTOR, sliced(0, -1), "[max(N - 1, 0)]"),
    (VECTOR, sliced(-4, FIRST, -1), None),
    (
        VECTOR,
        constants(z=[0], k=[3], e=[LAST]) + "a = Slice(x, k, e) b = Slice(x, z, k) y = Concat<axis=0>(a, b)",
        "[N]",
    ),
    (VECTOR, "y, b, c = Split<num_outputs=3>(x)", "[(N + 2)//3]"),
    (MATRIX, constants(p=[1, -1], a=[-1]) + 'y = Pad(x, p, "", a)', "[N,M]"),
    ("float[N,1] x", "y = Squeeze(x)", "?"),
    (MATRIX, 'y = Einsum<equation="ij,kj->ki">(x, x)', "[N,N]"),
    # Windows.
    ("float[1,1,7] x", "y = MaxPool<kernel_shape=[2], strides=[2], pads=[1,1], ceil_mode=1>(x)", "[1,1,4]"),
    (IMAGE, "y = MaxPool<kernel_shape=[2], strides=[2], pads=[1,1], ceil_mode=1>(x)", "[1,1,N//2 + 1]"),
    (IMAGE, "y = MaxPool<kernel_shape=[3], strides=[2], ceil_mode=1>(x)", "[1,1,N//2]"),
    (IMAGE, "y = MaxPool<kernel_shape=[1], strides=[3], ceil_mode=1>(x)", "[1,1,(N + 2)//3]"),
    (IMAGE, 'y = AveragePool<kernel_shape=[3], strides=[2], auto_pad="SAME_UPPER">(x)', "[1,1,(N + 1)//2]"),
    (IMAGE, W + "y = Conv<strides=[2], dilations=[2], pads=[1,0]>(x, w)", "[1,1,N//2 - 1]"),
    (IMAGE, W + "y = ConvTranspose<strides=[2], pads=[1,1], output_padding=[1]>(x, w)", "[1,1,2*N]"),
    # Sizes computed in integers and in floats.
    (VECTOR, sized(constants(a=5, b=2) + "d = Sub(n, a) q = Div(d, b) k = Add(q, b)"), None),
    (VECTOR, sized(constants(w=4) + "r = Mod(n, w) d = Sub(w, r) p = Mod(d, w) k = Add(n, p)"), "[4*((N + 3)//4)]"),
    (VECTOR, sized(constants(a=4) + "c = Less(n, a) k = Where(c, a, n)"), "[max(N, 4)]"),
    (VECTOR, sized(constants(a=4, b=9) + "c = Equal(n, a) k = Where(c, b, n)"), None),
    (VECTOR, sized(constants(w=7.0) + "q = Div(f, w) u = Ceil(q) k = Mul(u, w)"), "[7*((N + 6)//7)]"),
    (VECTOR, sized(constants(w=0.5) + "q = Mul(f, w) k = Round(q)"), None),
    (VECTOR, sized(constants(w=7.0) + "q = Div(f, w) k = Mul(q, w)"), "[constantofshape_n]"),
    (VECTOR, sized(constants(w=2.5) + "v = Concat<axis=0>(f, f) m = ReduceMin(v) k = Max(m, w)"), None),
    (VECTOR, constants(a=0.5, d=2.0) + "n = Size(x) f = Cast<to=1>(n) y = Range(a, f, d)", "[(N + 1)//2]"),
    (MATRIX, resized(0.7), "[N,(7*M)//10]"),
    (MATRIX, resized(0.6), "[N,(3*M)//5]"),
    (MATRIX, resized(1.5), "[N,(3*M)//2]"),
    # Sizes that depend on data.
    (VECTOR, "n = Shape(x) o = ConstantOfShape<value=int64[1] {1}>(n) y = NonZero(o)", "[1,N]"),
    (MATRIX, "y = NonZero(x)", "[2,nonzero_n]"),
    (
        MATRIX,
        "m = Cast<to=9>(x) t = Transpose(m) a = NonZero(m) b = NonZero(t) y = Concat<axis=0>(a, b)",
        "[4,nonzero_n]",
    ),
    # Bodies and sequences.
    (VECTOR, IS_LONG + branch(constants(s=[0], k=[3]) + "a = Slice(x, s, k)", "b = Neg(x)"), "[min(N, 3)]"),
    (VECTOR, IS_LONG + branch("a = Concat<axis=0>(x, x)", "b = Neg(x)"), None),
    (MATRIX + ", float[T] z", loop("v2 = Neg(v)"), "[N,M]"),
    (MATRIX + ", float[T] z", loop("v2 = Concat<axis=0>(v, x)"), "[N*T + N,M]"),
    (MATRIX + ", float[T] z", loop("v2 = Concat<axis=0>(v, v)"), "[loop_n,M]"),
    (MATRIX + ", float[T] z", loop("v2 = Transpose(v)"), "[loop_n,loop_n_1]"),
    (MATRIX + ", float[T] z", loop("v2 = Neg(v) s = Gather(v, i)", "u, y"), "[T,M]"),
    (VECTOR, constants(k=3, p=-1) + "s = SplitToSequence(x, k) y = SequenceAt(s, p)", None),
    (MATRIX, "s = SplitToSequence<keepdims=0>(x) y = ConcatFromSequence<axis=1, new_axis=1>(s)", "[M,N]"),
    (
        MATRIX + ", float[T] z",
        "m = Size(z) e = SequenceEmpty() s = Loop<body=b (int64 i, bool c, seq(float[?,?]) v) => (bool d, "
        'seq(float[?,?]) w) {d = Identity(c) w = SequenceInsert(v, x)}>(m, "", e) y = ConcatFromSequence<axis=0>(s)',
        "[N*T,M]",
    ),
]


@pytest.mark.parametrize("inputs, body, expected", SHAPES, ids=range(len(SHAPES)))
def test_shape(load, inputs, body, expected):
    graph = load(proto := model(inputs, body))
    shape = graph.tensor("y").shape
    assert [finding for finding in opreg.check(graph) if finding.severity == "error"] == []
    assert str(shape) == expected or (expected is None and {s.name for s in shape.symbols} == {"N"})

    session, runs = onnxruntime_session(proto, is_optimised=False), 0
    names = sorted({symbol.name for tensor in graph.inputs for symbol in tensor.shape.symbols})
    for values in itertools.product([*range(11), 45, 90] if len(names) < 3 else [0, 1, 3], repeat=len(names)):
        sizes = dict(zip(names, values, strict=True))
        if "Einsum" in body and 0 in values:
            continue  # ONNX Runtime divides by zero, and dies.
        feeds = {t.name: np.ones([evaluate(dim, sizes) for dim in t.shape], "f") for t in graph.inputs}
        try:
            (actual,) = session.run(None, feeds)
        except Exception:  # Its errors have no narrower base class.
            continue
        bound = [r for r in graph.requirements if all(symbol.name in sizes for symbol in r.condition.symbols)]
        if not (broken := [r for r in bound if not r.condition.holds(sizes)]):
            runs += 1
            for dim, size in zip(shape, actual.shape, strict=True) if shape else ():
                is_bound = all(symbol.name in sizes for symbol in getattr(dim, "symbols", ()))
                assert not is_bound or evaluate(dim, sizes) == size, sizes
        assert all(r.is_assumption for r in broken) or not actual.size, (sizes, broken)
    assert runs


TABLE = "s = Shape(x) t = Concat<axis=0>(s, s) " + constants(two=[2, 2]) + "m = Reshape(t, two) "
MOVES = [
    TABLE + "y = Transpose(m)",
    TABLE + "y = Flatten<axis=0>(m)",
    TABLE + constants(a=[0, -1]) + "u = Unsqueeze(m, a) y = Squeeze(u)",
    TABLE + constants(k=[3, 1, 2]) + "y = Expand(m, k)",
    TABLE + constants(k=[1, 2]) + "y = Tile(m, k)",
    TABLE + constants(b=[-9], e=[FIRST], a=[1], d=[-1]) + "y = Slice(m, b, e, a, d)",
    TABLE + constants(b=[2], e=[0], a=[0], d=[-1]) + "y = Slice(t, b, e, a, d)",
    TABLE + constants(k=[1, 2, 1]) + "a, y, b = Split(t, k)",
    TABLE + "i = Constant<value=int64[1,2] {-1,0}>() y = GatherElements<axis=1>(m, i)",
    TABLE + "i = Constant<value=int64[2,2] {1,-1,0,0}>() y = GatherND(m, i)",
    TABLE + "i = Constant<value=int64[2,1] {1,0}>() y = GatherND<batch_dims=1>(m, i)",
    TABLE + constants(p=[1, 0, 0, 2]) + "n = Size(x) y = Pad(m, p, n)",
    constants(k=[4, 5], p=[2, 1]) + "y = Pad(k, p)",
]


@pytest.mark.parametrize("body", MOVES, ids=range(len(MOVES)))
def test_sizes_are_followed_through_ops_that_move_them(load, body):
    value = load(proto := model(MATRIX, body)).tensor("y").spec.value
    (actual,) = onnxruntime_session(proto).run(None, {"x": np.ones((3, 7), "f")})
    assert value.shape == actual.shape
    assert [evaluate(dim, {"N": 3, "M": 7}) for dim in value.flat] == actual.ravel().tolist()


def test_a_check_loads_neither_kernels_nor_decompositions(tmp_path):
    onnx.save(model(MATRIX, MOVES[0]), tmp_path / "model.onnx")
    program = "import sys, opreg; opreg.check(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program, tmp_path / "model.onnx"], text=True).split()
    assert "opreg.shape_fns.onnx" in loaded
    assert {"opreg.kernels.onnx", "opreg.kernels.families", "opreg.ops.onnx.decompositions"}.isdisjoint(loaded)


def test_a_backward_slice_to_the_largest_end_is_empty(load):
    assert load("float[5] x", sliced(-1, LAST, -1)).tensor("y").shape.as_list() == [0]


def test_broadcasting_teaches_nothing_about_its_inputs(load):
    graph = load("float[N,3] x, float[4,3] z", "s = Add(x, z) y = Relu(x)")
    assert [str(graph.tensor(name).shape) for name in "xys"] == ["[N,3]", "[N,3]", "[4,3]"]


def test_a_requirement_refines_only_what_follows_its_node(load):
    lines = W + constants(s=[0], e=[2], a=[2]) + "c = Conv(x, w) p = Concat<axis=2>(x, c) q = Shape(p) r = Shape(x)"
    lines += "u = ConstantOfShape(r) v = Add(x, u) y = Slice(x, s, e, a) long = Conv<pads=[0,2]>(c, w) "
    graph = load(IMAGE, lines + "z = Slice(p, s, e, a)")
    assert [str(graph.tensor(name).shape) for name in "yz"] == ["[1,1,min(N, 2)]", "[1,1,2]"]


@pytest.mark.parametrize("ir_version, expected", [(3, [3, 4]), (4, [None, None])])
def test_an_initializer_that_is_an_input_is_only_a_default(load, ir_version, expected):
    proto = model("float[12] x, int64[2] s", "y = Reshape(x, s)", opset=9, ir_version=ir_version)
    proto.graph.initializer.append(onnx.numpy_helper.from_array(np.array([3, 4], np.int64), "s"))
    assert load(proto).tensor("y").shape.as_list() == expected


def test_minus_one_in_a_declared_shape_is_unknown(load):
    proto = model("float[-1,3] x, float[4,3] z", "y = Concat<axis=0>(x, z)")
    assert load(proto).tensor("y").shape.as_list() == [None, 3]
    proto = model("float[2,3] x", "y = Relu(x)")
    proto.graph.output[0].CopyFrom(onnx.helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, [-1, 3]))
    assert opreg.check(load(proto)) == []


POOL = "MaxPool<kernel_shape=[2], strides=[2]>"
UP = "r = Constant<value_floats=[1.0, 1.0, 2.0]>()"
UNET = f'{UP} a = {POOL}(x) b = {POOL}(a) c = Resize(b, "", r) d = Concat<axis=1>(a, c) e = Resize(d, "", r) '
UNET += "y = Concat<axis=1>(x, e)"


@pytest.mark.parametrize(
    "inputs, body, expected",
    [
        (IMAGE, W + "a = Conv(x, w) y = Conv(a, w)", ["N >= 5"]),
        (IMAGE, UNET, ["N >= 4", "N % 4 == 0"]),
        (
            "float[N] x, float[64,8] z",
            constants(a=0, d=1) + "n = Size(x) r = Range(a, n, d) y = Gather(z, r)",
            ["N <= 64"],
        ),
        ("float[8,2] x, float[T] z", loop("v2 = Neg(v) s = Gather(v, i)", "u, y"), ["T <= 8"]),
        (
            VECTOR,
            IS_LONG + branch("a, r = Split<num_outputs=2>(x)", constants(s=[3]) + "b = Reshape(x, s)"),
            ["N >= 3"],
        ),
    ],
)
def test_requirements_are_simplified(load, inputs, body, expected):
    findings = opreg.check(load(inputs, body))
    assert [str(finding.condition) for finding in findings if finding.condition is not None] == expected
    assert {finding.severity for finding in findings} == {"warning"}


@pytest.mark.parametrize(
    "inputs, body, message",
    [
        ("float[1,2,N] x", W + "y = Conv(x, w)", "2 channels"),
        ("float[N,4] x", constants(i=4) + "y = Gather<axis=1>(x, i)", r"4, which must be in [-4, 4)"),
        (VECTOR, "n = Size(x) z = Sub(n, n) y = Mod(n, z)", "division by zero"),
        ("float[N,4] x, float[5] g", "y = LayerNormalization(x, g)", "must broadcast"),
        ("float[S,N,3] x, float[1,8,4] w, float[1,8,2] r", "y = LSTM<hidden_size=2>(x, w, r)", "[1,8,3]"),
        ("float[N] x, float[4] a, float[M,6] b", "s = Add(x, a) t = Concat<axis=0>(x, x) y = MatMul(b, t)", "N == 3"),
        ("float[2,3] x, float[4] z", loop("v2 = MatMul(v, v)"), "in the body"),
    ],
)
def test_what_no_input_survives_is_one_error(load, inputs, body, message):
    (error,) = (finding for finding in opreg.check(load(inputs, body)) if finding.severity == "error")
    assert message in error.message


@pytest.mark.parametrize(
    "inputs, body, expected",
    [
        ("float[2,40] x", constants(s=8, n=16) + 'y = STFT(x, s, "", n)', "[2,4,9,2]"),
        ("float[2,3] x, float[0,5] z", "y = Concat<axis=0>(x, z)", "[2,3]"),
        ("float[2,N] x, float[0,0] z", "y = Concat<axis=0>(x, z)", "[2,N]"),
        ("float[1,1,1] x", f"y = {POOL}(x)", "[1,1,1]"),
    ],
)
def test_what_only_the_spec_forbids_is_a_warning(load, inputs, body, expected):
    graph = load(inputs, body)
    assert [finding.severity for finding in opreg.check(graph)] == ["warning"]
    assert str(graph.tensor("y").shape) == expected


def test_an_empty_input_of_concat_need_not_fit(load):
    graph = load("float[4,M] x", constants(s=[0, 1], e=[0, LAST]) + "z = Slice(x, s, e) y = Concat<axis=0>(x, z)")
    assert [finding.condition for finding in opreg.check(graph)] == [None]
    assert graph.run("y", {"x": np.ones((4, 5), "f")}).shape == (4, 5)


def test_a_reflecting_pad_of_nothing_passes(load):
    lines = constants(p=[0, 0]) + 'e = Constant<value=float[0]{}>() r = Pad<mode="reflect">(e, p) '
    assert opreg.check(load(VECTOR, lines + "y = Concat<axis=0>(r, x)")) == []


POSITIONS = constants(z=0, o=1, two=2) + "s = Shape<end=1>(x) n = Squeeze(s) r = Range(z, n, o) "


@pytest.mark.parametrize(
    "body, message",
    [
        ("s = Squeeze(x) y = Transpose<perm=[1,0]>(s)", "where N is 1"),
        (constants(s=[0, -1]) + "y = Reshape(x, s)", "assume N >= 1"),
        ("y = ArgMax(x)", "requires N >= 1"),
        (constants(p=[2, 0, -1, 0]) + 'y = Pad<mode="reflect">(x, p)', "requires N >= 4"),
        (POSITIONS + "i = Sub(n, r) y = Gather<axis=1>(x, i)", "requires N <= 7"),
        (POSITIONS + "i = Mul(r, two) y = Gather<axis=1>(x, i)", "requires N <= 4"),
        (POSITIONS + "i = Neg(r) y = Gather<axis=1>(x, i)", "requires N <= 9"),
    ],
)
def test_a_size_at_which_onnx_runtime_fails_gets_a_finding(load, body, message):
    assert message in opreg.check(load("float[N,8] x", body))[0].message


@pytest.mark.parametrize(
    "body, expected",
    [
        (constants(k=[512], z=[0]) + "t = ConstantOfShape(k) n = Shape(x) y = Slice(t, z, n)", ["[N]", "[512]"]),
        (sized(constants(w=0.7) + "k = Mul(f, w)"), ["[(7*N)//10]"] * 2),
        (constants(two=[2], ten=[10]) + "n = Shape(x) d = Sub(n, ten) k = Div(d, two) y = Slice(x, k, n)", None),
        (
            constants(k=9) + "n = Size(x) c = Greater(n, k) " + branch("a = Neg(x)", "b = Concat<axis=0>(x, x)"),
            ["[2*N]", "[N]"],
        ),
        (constants(s=[0], e=[-8]) + "t = Slice(x, s, e) y = Squeeze(t)", ["[]", "[N - 8]"]),
    ],
)
def test_a_plan_leaves_no_dim_to_the_run(load, body, expected):
    graph = load(VECTOR, body)
    planner = Planner(Request([graph.tensor("y")], [], graph.inputs))
    plans = [planner.plan_for(((size,),))[0].graph for size in (9, 600)]
    assert [node.type for plan in plans for node in plan.nodes if plan.needs_check(node)] == []
    assert expected in (None, [str(plan.outputs[0].shape) for plan in plans])


CHAINS = {
    "Conv({}, w)": "[1,1,N - 120]",
    "MaxPool<kernel_shape=[2]>({})": "[1,1,N - 60]",
    "Slice({}, one, back, axis)": "[1,1,max(N - 120, 0)]",
    "Slice({}, one, far, axis)": "[1,1,max(min(N - 60, 940), 0)]",
}


@pytest.mark.parametrize("node", CHAINS)
def test_a_long_chain_leaves_a_short_dim_and_one_bound(load, node):
    lines = W + constants(one=[1], back=[-1], far=[1000], axis=[2]) + "x0 = Identity(x) "
    lines += " ".join(f"x{i + 1} = {node.format(f'x{i}')}" for i in range(60))
    graph = load(IMAGE, lines + " y = Identity(x60)")
    assert str(graph.tensor("y").shape) == CHAINS[node]
    assert len(opreg.check(graph)) == ("Slice" not in node)


@pytest.mark.parametrize("scale", [0.1, 0.3, 1 / 3, 0.35, 0.6, 0.7, 0.9, 1.1, 1.2, 1.3, 1.7, 2.3, 0.123456])
def test_a_scaled_size_is_what_float32_gives_or_is_not_claimed(load, scale):
    dim = load(MATRIX, resized(scale)).tensor("y").shape[1]
    sizes = [*range(300), *range(99_900, 100_000)]
    expected = (np.array(sizes, np.float32) * np.float32(scale)).astype(int).tolist()
    assert str(dim) == "resize_n" or [evaluate(dim, {"M": size}) for size in sizes] == expected
