import pickle

import numpy as np
import pytest
from graphdef_text import const, dims, load, node, placeholder, text

import opreg
from opreg.errors import FormatError, InvalidArgumentError, NotFoundError, OpError

pytest.importorskip("google.protobuf")

X = np.arange(6, dtype="f").reshape(3, 2)
LOOKUP = [
    node("loss", "Sum", "rows", "axes"),
    node("rows", "GatherV2", "table", "ids:0", "axis", Tparams="DT_FLOAT", _class='list { s: "loc:@table" }'),
    const("axes", "DT_INT32", [2], "int_val: [0, 1]"),
    const("axis", "DT_INT32", [], ""),
    placeholder("table", -1, 2),
    placeholder("ids", -1, dtype="DT_INT32"),
]


def test_nodes_out_of_order_check_run_and_differentiate(tmp_path):
    graph = load(tmp_path, *LOOKUP)
    assert [tensor.name for tensor in graph.outputs] == ["loss"]
    assert opreg.check(graph) == []
    assert graph.tensor("rows:0").shape.as_list() == [None, 2]
    (grad,) = opreg.gradients(graph.tensor("loss"), [graph.tensor("table")])
    with graph:
        grad = opreg.convert_to_tensor(grad)
    loss, found = graph.run(["loss:0", grad], {"table:0": X, "ids": [2, 2, 0]})
    assert (loss, found.tolist()) == (19, [[1, 1], [0, 0], [2, 2]])


@pytest.mark.parametrize(
    "encoding, newline", [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")]
)
def test_text_as_people_save_it(tmp_path, encoding, newline):
    (path := tmp_path / "graph.txt").write_text("# A lookup.\n" + text(*LOOKUP), encoding, newline=newline)
    assert opreg.load(path).run("loss", {"table": X, "ids": [1]}) == 5


def test_a_misspelt_field_names_its_line(tmp_path):
    (path := tmp_path / "graph.pbtxt").write_text(placeholder("x") + 'node { name: "y" op: "Neg" inputs: "x" }')
    with pytest.raises(FormatError, match=r'graph.pbtxt:2:\d+.*"inputs"'):
        opreg.load(path)


def test_bytes_that_are_not_utf8(tmp_path):
    (path := tmp_path / "graph.pbtxt").write_text(const("c", "DT_STRING", [], 'string_val: "é"'), "latin-1")
    assert opreg.load(path).run("c") == b"\xe9"
    path.write_text('node { namé: "y" }', "latin-1")
    with pytest.raises(FormatError, match=r"pbtxt:1:"):
        opreg.load(path)


def test_debug_fields_in_text_are_skipped(tmp_path):
    extra = "experimental_type { type_id: TFT_PRODUCT args { type_id: TFT_ARRAY } }"
    (path := tmp_path / "graph.pbtxt").write_text(
        placeholder("x") + f'node {{ name: "y" op: "Neg" input: "x" {extra} }}'
    )
    assert opreg.load(path).run("y", {"x": 2}) == -2


@pytest.mark.parametrize(
    "dtype, sizes, data, expected",
    [
        ("DT_FLOAT", [2], r'tensor_content: "\0\0\200?\0\0\0\300"', np.array([1, -2], "f")),
        ("DT_FLOAT", [2, 2], "float_val: 1.5", np.full((2, 2), 1.5, "f")),
        ("DT_FLOAT", [2, 2], "float_val: [1, 2]", np.array([[1, 2], [2, 2]], "f")),
        ("DT_FLOAT", [2, 500], "float_val: [1, 2]", np.array([1] + [2] * 999, "f").reshape(2, 500)),
        ("DT_FLOAT", [2], "", np.zeros(2, "f")),
        ("DT_FLOAT", [0, 3], "", np.zeros((0, 3), "f")),
        ("DT_DOUBLE", [], "double_val: 0.1", np.array(0.1)),
        ("DT_HALF", [2], "half_val: [48128, 15360]", np.array([-1, 1], "e")),
        ("DT_INT8", [2], "int_val: [-1, 7]", np.array([-1, 7], "i1")),
        ("DT_UINT16", [], "int_val: 65535", np.array(65535, "u2")),
        ("DT_UINT32", [], "uint32_val: 4294967295", np.array(2**32 - 1, "u4")),
        ("DT_UINT64", [], f"uint64_val: {2**64 - 1}", np.array(2**64 - 1, "u8")),
        ("DT_INT64", [], f"int64_val: {-(2**63)}", np.array(-(2**63))),
        ("DT_BOOL", [3], "bool_val: [false, true]", np.array([False, True, True])),
        ("DT_BOOL", [2], r'tensor_content: "\2\0"', np.array([True, False])),
        ("DT_COMPLEX64", [2], "scomplex_val: [1, 2]", np.array([1 + 2j] * 2, "c8")),
        ("DT_COMPLEX128", [], "dcomplex_val: [1, 2]", np.array(1 + 2j)),
        ("DT_STRING", [3], r'string_val: ["a\0", ""]', np.array([b"a\0", b"", b""], object)),
        ("DT_STRING", [2], r'tensor_content: "\1\2abc"', np.array([b"a", b"bc"], object)),
        ("DT_STRING", [1], "", np.array([b""], object)),
    ],
)
def test_tensor_encodings(tmp_path, dtype, sizes, data, expected):
    np.testing.assert_array_equal(load(tmp_path, const("c", dtype, sizes, data)).run("c"), expected, strict=True)


@pytest.mark.parametrize(
    "dtype, data",
    [
        ("DT_BFLOAT16", "half_val: 49024"),
        ("DT_BFLOAT16", r'tensor_content: "\200\277"'),
        ("DT_FLOAT8_E5M2", r'float8_val: "\274"'),
        ("DT_INT4", "int_val: -1"),
    ],
)
def test_dtypes_that_numpy_lacks(tmp_path, dtype, data):
    pytest.importorskip("ml_dtypes")
    value = load(tmp_path, const("c", dtype, [1], data)).run("c")
    assert (value.dtype.name, value.astype("f").tolist()) == (dtype[3:].lower(), [-1])


@pytest.mark.parametrize(
    "bad, cause",
    [
        (const("y", "DT_FLOAT", [2], "float_val: [1, 2, 3]"), "3 elements"),
        (const("y", "DT_FLOAT", [2], 'tensor_content: "abc"'), "does not fit"),
        (const("y", "DT_STRING", [2], r'tensor_content: "\5\1a"'), "do not add up"),
        (const("y", "DT_FLOAT", [-1], ""), "cannot have the shape"),
        (const("y", "DT_QINT8", [], ""), "qint8"),
        (placeholder("y", *[1] * 65), "limit of 64"),
        (node("y", "Neg", "nowhere"), "nothing computes its input 'nowhere'"),
        (node("y", "Neg", "x", "^nowhere"), "nothing computes its input 'nowhere'"),
        (node("y", "Neg", "x:1"), "output 1 of 'x'"),
        (node("y", "Neg", "x", "x"), "takes 1 inputs, got 2"),
        (node("y", "Neg", "x", T="DT_DOUBLE"), "float64"),
        (node("y", "Neg", "x", rounding=True), "no attr 'rounding'"),
        (node("y", "MatMul", "x", "x"), "2"),
    ],
)
def test_a_bad_node_is_reported_and_the_rest_runs(tmp_path, bad, cause):
    graph = load(tmp_path, placeholder("x", 3, 2), bad, node("good", "Abs", "x"))
    (finding,) = opreg.check(graph)
    assert (finding.severity, finding.node) == ("error", "y") and cause in finding.message
    np.testing.assert_array_equal(graph.run("good", {"x": -X}), X)
    with pytest.raises(OpError, match=cause):
        graph.run("y", {"x": X})


@pytest.mark.parametrize(
    "parts, cause",
    [
        ([node("a", "Neg", "b"), node("b", "Neg", "a")], "cycle, through 'a', 'b'"),
        ([placeholder("x"), placeholder("x")], "two nodes are named 'x'"),
        ([node("a", "")], "has no op"),
    ],
)
def test_a_broken_graph_is_refused(tmp_path, parts, cause):
    with pytest.raises(FormatError, match=cause):
        load(tmp_path, *parts)


@pytest.mark.parametrize("data", ["", "float_val: 1", "float_val: [1, 2]"])
def test_a_terabyte_constant_allocates_nothing(tmp_path, data):
    graph = load(tmp_path, const("c", "DT_FLOAT", [2**20, 2**20], data), node("y", "Neg", "c"))
    assert opreg.check(graph) == []
    assert graph.tensor("y").shape.as_list() == [2**20, 2**20]


def test_one_message_lists_all_unsupported_ops(tmp_path):
    parts = [node("a", "Zeta", "x", N=3), node("b", "Alpha", "a:2"), node("c", "Alpha", "b"), node("y", "Neg", "c")]
    graph = load(tmp_path, placeholder("x", 3, 2), *parts, node("good", "Neg", "x"))
    (finding,) = opreg.check(graph)
    assert finding.severity == "warning" and "Alpha, Zeta" in finding.message
    assert graph.run("good", {"x": X}).shape == (3, 2)
    graph.save(tmp_path / "copy.opg")
    for copy in (graph, opreg.load(tmp_path / "copy.opg"), pickle.loads(pickle.dumps(graph))):
        with pytest.raises(NotFoundError, match="not supported: Alpha, Zeta"):
            copy.run("y", {"x": X})


def test_a_registered_op_is_used(tmp_path):
    with opreg.registry_scope():
        opreg.register_op("Scale", ["x: T"], ["y: T"], ["T: type", "by: float"])
        opreg.kernel("Scale")(lambda x, *, by: x * by)
        assert load(tmp_path, placeholder("x"), node("y", "Scale", "x", by=2.5)).run("y", {"x": 2}) == 5


def test_control_inputs_run_first(tmp_path):
    graph = load(
        tmp_path,
        placeholder("ok", dtype="DT_BOOL"),
        node("assert", "Assert", "ok", "ok"),
        node("group", "NoOp", "^assert"),
        const("y", "DT_INT32", [], "int_val: 7", "^group"),
    )
    assert graph.run("y", {"ok": True}) == 7
    with pytest.raises(InvalidArgumentError, match="assertion failed"):
        graph.run("y", {"ok": False})


def test_placeholder_with_default(tmp_path):
    default = node("x", "PlaceholderWithDefault", "c", dtype="DT_INT32", shape=f"shape {{ {dims(-1)} }}")
    graph = load(tmp_path, const("c", "DT_INT32", [2], "int_val: 4"), default, node("y", "Size", "x"))
    assert (graph.run("y"), graph.run("y", {"x": [1, 2, 3]})) == (2, 3)


@pytest.mark.parametrize("producer, rank", [(21, None), (22, 0)])
def test_old_placeholders_wrote_an_unknown_shape_as_a_scalar(tmp_path, producer, rank):
    assert load(tmp_path, placeholder("x"), producer=producer).tensor("x").shape.rank == rank


@pytest.mark.parametrize(
    "call, expected",
    [
        (node("y", "Concat", "one", "x", "x", N=2), np.concatenate([X, X], 1)),
        (node("y", "BatchMatMul", "x", "x", adj_y=True), X @ X.T),
        (node("y", "BatchMatMulV3", "x", "x", adj_x=True, Ta="DT_FLOAT", Tb="DT_FLOAT", Tout="DT_FLOAT"), X.T @ X),
        (node("y", "TopK", "x", k=1), X[:, 1:]),
        (node("y", "Snapshot", "x", T="DT_FLOAT_REF"), X),
        (node("y", "AccumulateNV2", "x", "x", N=2, shape="shape { }"), 2 * X),
        (node("y", "ResourceGather", "x", "one", dtype="DT_FLOAT", validate_indices=True), X[1]),
    ],
)
def test_aliases(tmp_path, call, expected):
    graph = load(tmp_path, placeholder("x", 3, 2), const("one", "DT_INT32", [], "int_val: 1"), call)
    np.testing.assert_array_equal(graph.run("y", {"x": X}), expected, strict=True)


@pytest.mark.parametrize(
    "variable",
    [
        node("w", "VarHandleOp", dtype="DT_FLOAT", shape=f"shape {{ {dims(3, 2)} }}"),
        placeholder("w", dtype="DT_RESOURCE"),
    ],
)
def test_variables_are_fed(tmp_path, variable):
    read = node("read", "ReadVariableOp", "w", dtype="DT_FLOAT")
    graph = load(tmp_path, variable, read, node("y", "Square", "read"))
    (grad,) = opreg.gradients(graph.tensor("y"), graph.inputs)
    np.testing.assert_array_equal(graph.run(grad, {"w": X.tolist()}), 2 * X, strict=True)


def test_a_custom_gradient_is_not_silently_replaced(tmp_path):
    both = node("y", "IdentityN", "x", "x", _gradient_op_type='s: "CustomGradient-7"')
    graph = load(tmp_path, placeholder("x", 3, 2), both)
    np.testing.assert_array_equal(graph.run("y:1", {"x": X}), X)
    with pytest.raises(NotFoundError, match="CustomGradient-7"):
        opreg.gradients(graph.tensor("y:0"), graph.inputs)


def test_silu_keeps_its_gradient(tmp_path):
    parts = [node("gate", "Sigmoid", "x"), node("product", "Mul", "x", "gate")]
    marked = node("y", "IdentityN", "product", "x", _gradient_op_type='s: "CustomGradient-7"')
    graph = load(tmp_path, placeholder("x", 1), *parts, marked)
    assert graph.run(opreg.gradients(graph.tensor("y:0"), graph.inputs)[0], {"x": [0]}).tolist() == [0.5]


def test_stateless_draws_as_tensorflow_writes_them(tmp_path):
    numbers = {"low": 4, "high": 9, "algorithm": 3}
    parts = [const(name, "DT_INT32", [], f"int_val: {number}") for name, number in numbers.items()]
    parts += [const("shape", "DT_INT32", [1], "int_val: 8"), const("seed", "DT_INT32", [2], "int_val: [1, 2]")]
    old = node("old", "StatelessRandomUniformInt", "shape", "seed", "low", "high", dtype="DT_INT32")
    inputs = "shape", "key", "key:1", "algorithm", "low", "high"
    new = node("new", "StatelessRandomUniformIntV2", *inputs, dtype="DT_INT32", Tshape="DT_INT32")
    graph = load(tmp_path, *parts, node("key", "StatelessRandomGetKeyCounter", "seed"), old, new)
    expected = opreg.random.stateless_uniform([8], [1, 2], 4, 9, "int32").tolist()
    assert [draw.tolist() for draw in graph.run(["old", "new"])] == [expected] * 2


def test_a_band_of_diagonals(tmp_path):
    parts = [const("k", "DT_INT32", [2], "int_val: [-1, 1]"), const("fill", "DT_FLOAT", [], "float_val: 9")]
    parts += [placeholder("x", -1, -1), const("auto", "DT_INT32", [], "int_val: -1")]
    parts += [node("band", "MatrixDiagPartV3", "x", "k", "fill"), node("old", "MatrixDiagPartV2", "x", "k", "fill")]
    graph = load(tmp_path, *parts, node("back", "MatrixDiagV3", "band", "k", "auto", "auto", "fill"))
    band, old, back = graph.run(["band", "old", "back"], {"x": np.arange(9.0).reshape(3, 3).tolist()})
    assert (band.tolist(), old[0].tolist()) == ([[9, 1, 5], [0, 4, 8], [3, 7, 9]], [1, 5, 9])
    assert back.tolist() == [[0, 1, 9], [3, 4, 5], [9, 7, 8]]


def test_a_saved_model_says_what_to_do(tmp_path):
    (tmp_path / "saved_model.pb").write_bytes(b"\x08\x01\x12\x82\x01\x0a\x80\x01" + bytes(128))
    for path in (tmp_path, tmp_path / "saved_model.pb"):
        with pytest.raises(FormatError, match=r"SavedModel.*convert_variables_to_constants_v2"):
            opreg.load(path)
