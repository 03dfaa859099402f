"""A saved graph comes back with everything that it had."""

import gzip
from pathlib import Path

import numpy as np
import pytest
from op_samples import SAMPLES

import opreg
from opreg import raw_ops
from opreg.errors import FormatError
from opreg.formats.opg.syntax import FORMAT_VERSION
from opreg.graph.composite import leaves_of
from opreg.schema.dtypes import VARIANT

STORED = Path(__file__).parent / "stored"
NUMBERS = [
    "bool",
    "int8",
    "int16",
    "int32",
    "int64",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "float16",
    "float32",
    "float64",
    "complex64",
    "complex128",
]
NAMES = ["dense/MatMul", "a b", "class", "outputs", "opreg", "_", "_x", "t", "nan", "float32", "Shape", "Dim", "x:0"]
NAMES += ["1", "é", "ﬁ", "a\nb", "'\"\\", "# no comment", "?", "x[]", "\x1b[31m", "\u202e", "\udc80", "capture", "None"]


def plain(value):
    if isinstance(value, opreg.Graph):
        return summary(value)
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tolist() if value.dtype == object else value.tobytes()
    return list(map(plain, value)) if isinstance(value, list | tuple) else repr(value)


def summary(graph):
    """All that a graph holds, read without the writer."""
    nodes = [
        (
            (node.name, node.type, node.op_def.version, node.error and node.error.message),
            {name: plain(value) for name, value in node.attrs.items()},
            [tensor.name for tensor in node.flat_inputs],
            [before.name for before in node.control_inputs],
            [(tensor.name, str(tensor.spec), str(tensor.declared_shapes)) for tensor in node.flat_outputs],
            [str(requirement) for requirement in node.requirements],
        )
        for node in graph.nodes
    ]
    composites = {name: [part.name for part in leaves_of(value)] for name, value in graph.composites.items()}
    aliases = {name: graph.tensor(name).name for name in graph.tensor_names if graph.tensor(name).name != name}
    return nodes, [tensor.name for tensor in leaves_of(graph.outputs)], composites, aliases


@pytest.fixture(params=[".opg", ".opz"])
def round_trip(request, tmp_path):
    def save_and_load(graph):
        first, second = tmp_path / f"first{request.param}", tmp_path / f"second{request.param}"
        graph.save(first)
        loaded = opreg.load(first)
        assert summary(loaded) == summary(graph)
        loaded.save(second)
        assert second.read_bytes() == first.read_bytes()
        return loaded

    return save_and_load


@pytest.fixture
def g():
    with opreg.registry_scope(), opreg.Graph() as graph:
        yield graph


def test_every_op(g, round_trip):
    for op, samples in SAMPLES.items():
        for sample in [] if opreg.get_op(op).graph_attrs else samples:
            if all(getattr(value, "dtype", None) != VARIANT for value in leaves_of(sample)):
                getattr(raw_ops, op)(**sample)
    assert {node.type for node in round_trip(g).nodes} >= {"GatherV2", "RaggedGather"}


def test_names(g, round_trip):
    for name in NAMES:
        x = opreg.placeholder("float32", "[n]", name)
        g.outputs.append(opreg.identity(x + opreg.constant(1.0, name=f"{name}."), name=f"{name}!"))
    g.name_tensor(opreg.split(x, 2)[1], "second half")
    g.name_tensor(x, "alias")
    loaded = round_trip(g)
    assert [loaded.run(f"{name}!", {name: [2.0]}).tolist() for name in NAMES] == [[3.0]] * len(NAMES)


def test_symbols_bounds_and_requirements(g, round_trip):
    seq = opreg.Dim.symbol("seq", min=1, max=512)
    ids = opreg.placeholder("int64", ["batch", seq, None], "ids")
    mask = opreg.placeholder("int64", ["batch", seq + opreg.Dim.symbol("past"), ids.shape[2]], "mask")
    opreg.placeholder("float32", None, "anything"), opreg.placeholder("float32", [], "scalar")
    found = opreg.where(ids > 0)
    found.set_shape("[hits,3]")
    g.outputs = [opreg.reshape(mask, [-1, 8]), found]
    loaded = round_trip(g)
    assert [str(f.condition) for f in opreg.check(loaded)] == [str(f.condition) for f in opreg.check(g)] != []
    for ids_shape, mask_shape in [((1, 513, 8), (1, 513, 8)), ((1, 2, 8), (1, 2, 16))]:
        with pytest.raises(opreg.errors.ShapeError, match="is declared"):
            loaded.run(loaded.outputs, {"ids": np.ones(ids_shape, int), "mask": np.ones(mask_shape, int)})


@pytest.mark.parametrize("dtype", [*NUMBERS, "bfloat16", "float8_e4m3fn"])
def test_any_bits_of_every_dtype(g, round_trip, dtype):
    if dtype not in NUMBERS:
        pytest.importorskip("ml_dtypes")
    rng, dtype = np.random.default_rng(0), np.dtype(dtype)
    for shape in [(), (1,), (0,), (2, 0, 3), (1, 1), (3, 2), (40, 3)] + [()] * 20:
        bits = rng.integers(0, 2 if dtype.kind == "b" else 256, int(np.prod(shape)) * dtype.itemsize, np.uint8)
        opreg.constant(bits.view(dtype).reshape(shape))
    opreg.constant(np.asfortranarray(bits.view(dtype).repeat(120).reshape(40, 3)))
    round_trip(g)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "complex64"])
def test_odd_floats(g, round_trip, dtype):
    info = np.finfo(dtype)
    odd = np.array([0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan, info.max, info.smallest_subnormal, 0.1], dtype)
    for value in [odd, -odd, *odd, *-odd]:
        opreg.constant(value)
    round_trip(g)


def test_strings(g, round_trip):
    words = [b"k\0", b"", b"\0\0", b"\xff\xfe", b"'\"\\\n", "é?[]#".encode(), b"it's"]
    for value in [
        words,
        words * 20,
        b"x" * 1000,
        np.empty((0, 2), object),
        np.broadcast_to(np.array(words, object), (9, 7)),
    ]:
        opreg.constant(value)
    assert round_trip(g).run("Const").tolist() == words


def test_a_fill_stays_small(g, tmp_path):
    g.outputs = [opreg.constant(1.5, shape=[10**6, 10**6], name="c")]
    g.save(tmp_path / "fill.opg")
    assert (tmp_path / "fill.opg").stat().st_size < 100
    assert opreg.load(tmp_path / "fill.opg").tensor("c").shape == [10**6, 10**6]


def test_attrs_of_every_kind(g, round_trip):
    values = {
        "i: int": -(2**63),
        "f: float": float("-inf"),
        "zero: float = 0.0": -0.0,
        "s: string": "a'\"\n\udcff",
        "b: bool": True,
        "dt: type": "float16",
        "sh: shape": "[2,?]",
        "any_rank: shape": "?",
        "ten: tensor": np.arange(100.0),
        "none: list(int)": [],
        "types: list(type)": ["int32", "string"],
        "shapes: list(shape)": [[], [3]],
        "after: int": 1,
        "error: string": "an attr",
    }
    opreg.register_op("Decorated", ["x: float", "bias: float?"], ["y: float"], list(values))
    attrs = {spec.partition(":")[0]: value for spec, value in values.items()}
    raw_ops.Decorated(opreg.placeholder("float32", [2]), **attrs)
    round_trip(g)


def test_control_inputs_and_nodes_without_outputs(g, round_trip):
    calls = []
    opreg.register_op("Note", ["x: int32"], [], stateful=True)
    opreg.kernel("Note")(lambda x: calls.append(int(x)))
    x = opreg.placeholder("int32", [], "x")
    raw_ops.Note(x + 1, name="note")
    with opreg.control_dependencies([g.node("note")]):
        opreg.identity(x, name="y")
    assert round_trip(g).run("y", {"x": 4}) == 4
    assert calls == [5]


def test_nested_bodies_with_captures(g, round_trip):
    opreg.register_op("Call", ["x: T"], ["y: T"], ["T: type", "body: func"])
    opreg.kernel("Call")(lambda x, *, body: body(x)[0])
    opreg.shape_fn("Call")(lambda c: c.infer_body(c.attr("body"), [opreg.TensorSpec(c.input("x"), c.dtype("x"))])[0])
    x, tail = opreg.placeholder("int64", "[n]", "x"), opreg.placeholder("int64", "[m]", "tail")
    with opreg.Graph(g) as outer:
        middle = opreg.placeholder("int64", [None], "x")
        with opreg.Graph(outer) as inner:
            inner.outputs = [opreg.concat([opreg.placeholder("int64", [None], "x"), middle, tail], 0)]
        outer.outputs = [raw_ops.Call(middle * 2, body=inner)]
    g.outputs = [raw_ops.Call(x, body=outer), raw_ops.Call(tail, body=outer)]
    loaded = round_trip(g)
    assert [y.tolist() for y in loaded.run(loaded.outputs, {"x": [1], "tail": [9]})] == [[2, 1, 9], [18, 9, 9]]


def test_ragged_inputs_and_outputs(g, round_trip):
    words = opreg.placeholder("int32", "[batch,(words)]", "words")
    weights = opreg.placeholder("int32", "[batch,(words)]", "weights")
    nested = opreg.placeholder("float32", "[docs,(?),(?),2]", "nested")
    g.outputs = [words.with_flat_values(words.flat_values * weights.flat_values), opreg.gather(nested, [1, 0])]
    loaded = round_trip(g)
    assert [str(y.shape) for y in loaded.outputs] == [str(y.shape) for y in g.outputs]
    feeds = {"words": [[1, 2], []], "weights": [[3, 4], []], "nested": [[[[1, 2]], []], []]}
    assert [y.to_list() for y in loaded.run(loaded.outputs, feeds)] == [[[3, 8], []], [[], [[[1, 2]], []]]]
    with pytest.raises(opreg.errors.InvalidArgumentError):
        loaded.run(loaded.outputs, feeds | {"weights": [[3], [4]]})


def test_gradients_and_nests_of_outputs(g, round_trip):
    table = opreg.placeholder("float32", "[vocab,2]", "table")
    loss = opreg.reduce_sum(opreg.gather(table, [1, 1]))
    g.outputs = {"loss": loss, "grads": opreg.gradients(loss, [table])}
    loaded = round_trip(g)
    assert loaded.outputs["loss"].name == loss.name
    (grad,) = loaded.run(loaded.outputs, {"table": np.ones((2, 2), "f")})["grads"]
    assert isinstance(grad, opreg.IndexedSlices)
    assert (grad.indices.tolist(), grad.values.tolist()) == ([1, 1], [[1, 1], [1, 1]])


def test_unknown_and_failing_nodes(round_trip, tmp_path):
    text = (
        "opreg = 1\nx: float32[2,3]\na, b = my.Thing(x, mode='fast')\ny = MatMul(x, x)\nz = Relu(x, x)\noutputs = a, y"
    )
    (tmp_path / "broken.opg").write_text(text)
    findings = opreg.check(round_trip(opreg.load(tmp_path / "broken.opg")))
    assert [(f.severity, f.node) for f in findings] == [("warning", "a"), ("error", "y"), ("error", "z")]


@pytest.mark.parametrize("name", ["control_flow", "lstm", "bert"])
def test_imported_onnx_models(round_trip, tmp_path, shared, name):
    pytest.importorskip("onnx")
    (tmp_path / "model").write_bytes(gzip.decompress((shared / "onnx" / f"{name}.onnx.gz").read_bytes()))
    round_trip(opreg.load(tmp_path / "model"))


def test_imported_graphdefs(round_trip, shared):
    pytest.importorskip("google.protobuf")
    for path in sorted((shared / "conformance" / "graphs").glob("*.pb")):
        round_trip(opreg.load(path))


@pytest.mark.parametrize("suffix", [".opg", ".opz"])
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_the_stored_file_of_each_version_still_runs(version, suffix):
    graph = opreg.load(STORED / f"version{version}{suffix}")
    assert [str(f.condition) for f in opreg.check(graph)] == ["n % 2 == 0"]
    bags, pairs, word = graph.run(graph.outputs, {"ids": [[0, 19], []], "x": [1, 2, 3, 4]})
    assert (bags.tolist(), pairs.tolist(), word.item()) == ([[38, 40], [0, 0]], [[1, 2], [3, 4]], b"k\0")


def test_a_newer_version_says_so(tmp_path):
    (tmp_path / "new.opg").write_text(f"opreg = {FORMAT_VERSION + 1}\nsyntax of ((( the future")
    with pytest.raises(FormatError, match=f"format version {FORMAT_VERSION + 1}, which is newer.*upgrade opreg"):
        opreg.load(tmp_path / "new.opg")
