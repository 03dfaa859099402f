import pickle

import numpy as np
import pytest

import opreg
from opreg.errors import FormatError, NotFoundError, OpError
from opreg.formats.onnx import unwrap, wrap, write_annotated

pytest.importorskip("onnx")

import onnx
from onnx_models import graph, load, model, node, run_in_onnxruntime, save, stored, value

X = np.arange(6, dtype="f").reshape(2, 3)
RELU = [node("Relu", "x")]


def shape_of(found, name="y"):
    return str(found.tensor(name).shape)


def function(name, inputs, nodes, **options):
    opsets = [onnx.helper.make_opsetid("", 18), onnx.helper.make_opsetid("my", 1)]
    return onnx.helper.make_function("my", name, inputs, ["out"], nodes, opsets, **options)


@pytest.mark.parametrize(
    "dims, expected",
    [
        (["batch_size", "seq"], "[batch_size,seq]"),
        (["past", "seq", "past + seq"], "[past,seq,past + seq]"),
        (["h", "h//2", "2*h"], "[h,h//2,2*h]"),
        ([-1, None, "", "?", "-1"], "[?,?,?,?,?]"),
        (["batch size", "batch-size", "class"], "[batch_size,batch_size_,class_]"),
        (["3", 0], "[3,0]"),
    ],
)
def test_dims_keep_their_names(tmp_path, dims, expected):
    assert shape_of(load(tmp_path, RELU, [value("x", dims)])) == expected


def test_an_expression_is_one_dim_with_its_sum(tmp_path):
    inputs = [value("a", ["past"]), value("b", ["seq"]), value("mask", ["past + seq"])]
    found = load(tmp_path, [node("Concat", "a,b", "c", axis=0), node("Mul", "c,mask")], inputs)
    assert opreg.check(found) == []
    assert found.run("y", {"a": X[0], "b": X[1], "mask": X.ravel()}).shape == (6,)
    with pytest.raises(opreg.errors.ShapeError, match="'mask' was fed"):
        found.run("y", {"a": X[0], "b": X[1], "mask": X[0]})


def test_minus_one_is_no_number(tmp_path):
    found = load(tmp_path, [node("Concat", "a,b", axis=0)], [value("a", [-1, 3]), value("b", [4, 3])])
    assert found.tensor("y").shape.as_list() == [None, 3]
    assert opreg.check(save(tmp_path, RELU, [value("x", [2, 3])], [value("y", [-1, 3])])) == []


def test_names_that_differ_only_after_a_hash_are_different_sizes(tmp_path):
    first, second = opreg.load(save(tmp_path, RELU, [value("x", ["n#1", "n#2"])], [value("y", None)])).tensor("y").shape
    assert first != second


@pytest.mark.parametrize("ir_version, expected", [(3, [3, 4]), (4, [None, None]), (10, [None, None])])
def test_an_initializer_that_is_an_input_is_a_default_from_ir_4(tmp_path, ir_version, expected):
    inputs, weights = [value("x", [12]), value("to", [2], "int64")], [stored("to", [3, 4])]
    found = load(tmp_path, [node("Reshape", "x,to")], inputs, weights=weights, ir_version=ir_version)
    assert found.tensor("y").shape.as_list() == expected
    assert found.run("y", {"x": np.zeros(12, "f")}).shape == (3, 4)
    if ir_version > 3:
        assert found.run("y", {"x": np.zeros(12, "f"), "to": [2, 6]}).shape == (2, 6)


@pytest.mark.parametrize("claim", [value("y", ["n", 4]), value("y", [1, 3]), value("y", ["n"]), value("y", None, "i")])
def test_stale_annotations_are_reported_and_not_trusted(tmp_path, claim):
    found = load(tmp_path, [*RELU, node("Neg", "y", "z")], [value("x", ["n", 3])], ["z"], hints=[claim])
    (finding,) = opreg.check(found)
    assert finding.severity == "warning" and "'y' is annotated" in finding.message
    assert str(found.tensor("z").spec) == "float32[n,3]"


def test_an_unknown_op_is_one_warning_until_it_has_a_shape_function(tmp_path):
    nodes = [node("my::Widen", "x", "a", by=2), node("my::Widen", "a", "b", by=3), node("Relu", "b")]
    path = save(tmp_path, nodes, [value("x", ["n", 3])], hints=[value("b", [1, 1])])
    (finding,) = opreg.check(path)
    assert finding.severity == "warning" and "my::Widen" in finding.message
    assert opreg.load(path).tensor("y").shape.rank is None
    with pytest.raises(NotFoundError, match="my::Widen"):
        opreg.load(path).run("y", {"x": X})
    with opreg.registry_scope():

        @opreg.shape_fn("my::Widen")
        def widen_shape(c):
            (x,) = c.input("inputs")
            return [opreg.TensorSpec([x[0], x[1] * c.attr("by")], "float32")]

        assert shape_of(opreg.load(path)) == "[n,18]"


@pytest.mark.parametrize("name", ["N", "num_outputs"])
@pytest.mark.parametrize("rule", ["kernel", "decomposition"])
def test_the_attrs_of_an_unknown_op_may_have_any_name(tmp_path, name, rule):
    path = save(tmp_path, [node("my::Scale", "x", **{name: 7})], [value("x", [2, 3])])
    opreg.load(path).save(tmp_path / "saved.opg")
    (tmp_path / "typed.opg").write_text(f"opreg = 1\nx: float32[2,3]\ny = my.Scale(x, {name}=7)")
    with opreg.registry_scope():
        if rule == "kernel":
            opreg.shape_fn("my::Scale")(lambda c: [opreg.TensorSpec([2, c.attr(name) - 4], "float32")])
            opreg.kernel("my::Scale")(lambda inputs, *, N, num_outputs: [inputs[0] * N * num_outputs])
        else:
            opreg.decomposition("my::Scale")(lambda op: op.inputs[0] * op.attr(name))
        graphs = [opreg.load(tmp_path / file) for file in ("model.onnx", "saved.opg", "typed.opg")]
        for found in [*graphs, pickle.loads(pickle.dumps(graphs[0]))]:
            assert found.run("y", {"x": X}).tolist() == (7 * X).tolist()


def test_a_declared_custom_op_runs(tmp_path):
    with opreg.registry_scope():
        opreg.register_op("my::Scale", ["x: T"], ["y: T"], ["T: type", "by: float"])
        opreg.kernel("my::Scale")(lambda x, *, by: x * by)
        assert load(tmp_path, [node("my::Scale", "x", by=2.0)], [value("x")]).run("y", {"x": X})[1, 2] == 10


def test_an_unknown_op_in_a_body_is_reported(tmp_path):
    body = graph([node("my::Odd", "x", "z")], outputs=["z"])
    nodes = [node("If", "p", then_branch=body, else_branch=body)]
    findings = opreg.check(save(tmp_path, nodes, [value("x"), value("p", [], bool)]))
    assert ["my::Odd" in finding.message for finding in findings] == [True]


@pytest.mark.parametrize(
    "bad, cause",
    [
        (node("MatMul", "x,x"), "3"),
        (node("Relu", "nowhere"), "nothing computes its input 'nowhere'"),
        (node("Relu", "x,x"), "at most 1"),
        (node("Relu", "x", "y,more"), "lists 2 outputs"),
        (node("Softmax", "x", axis=1.5), "axis"),
        (node("Gelu", "x"), "new in opset 20"),
    ],
)
def test_a_bad_node_is_reported_and_the_rest_runs(tmp_path, bad, cause):
    found = load(tmp_path, [node("Neg", "y", "echo"), bad, node("Abs", "x", "good")], [value("x", [2, 3])])
    (finding,) = opreg.check(found)
    assert (finding.severity, finding.node) == ("error", "y") and cause in finding.message
    assert found.run("good", {"x": -X}).tolist() == X.tolist()
    with pytest.raises(OpError, match=cause):
        found.run("y", {"x": X})


def joining_model():
    join = node("Concat", "a,a", "out")
    join.attribute.append(onnx.AttributeProto(name="axis", type=onnx.AttributeProto.INT, ref_attr_name="along"))
    functions = [
        function("Twice", ["a"], [join], attribute_protos=[onnx.helper.make_attribute("along", 0)]),
        function("Both", ["a"], [node("my::Twice", "a", "b"), node("my::Twice", "b", "out", along=1)]),
    ]
    return model([node("my::Both", "x")], [value("x", ["n", 3])], functions=functions)


def looping_model():
    rounds = [value("i", [], "int64"), value("go", [], bool), value("v", ["n", 3])]
    body = graph([node("Add", "v,x", "w"), node("Identity", "go", "on")], rounds, [value("on", [], bool), value("w")])
    nodes = [node("Loop", "count,,x", "sum", body=body), node("Concat", "sum,/w:0", axis=0)]
    weights = [stored("count", 2), stored("/w:0", np.ones((300, 3), "f"))]
    return model(nodes, [value("x", ["n", 3])], [value("y", [None, None])], weights)


def test_local_functions_are_written_out(tmp_path):
    onnx.save(joining_model(), path := tmp_path / "model.onnx")
    found = opreg.load(path)
    assert (shape_of(found), opreg.check(found)) == ("[2*n,6]", [])
    assert found.run("y", {"x": X}).tolist() == np.tile(X, (2, 2)).tolist()


@pytest.mark.parametrize("make", [joining_model, looping_model])
@pytest.mark.parametrize("name", ["copy.opg", "copy.opz", None])
def test_imported_graphs_save_and_pickle(tmp_path, make, name):
    onnx.save(make(), path := tmp_path / "model.onnx")
    original = opreg.load(path)
    if name:
        original.save(tmp_path / name)
    copy = opreg.load(tmp_path / name) if name else pickle.loads(pickle.dumps(original))
    assert (shape_of(copy), opreg.check(copy)) == (shape_of(original), [])
    np.testing.assert_array_equal(copy.run("y", {"x": X}), original.run("y", {"x": X}), strict=True)


def test_annotations_round_trip(tmp_path):
    pytest.importorskip("onnxruntime")
    onnx.save(looping_model(), path := tmp_path / "model.onnx")
    write_annotated(path, opreg.load(path), out := tmp_path / "annotated.onnx")
    onnx.checker.check_model(out, full_check=True)
    proto = onnx.load(out).graph
    written = [
        [d.dim_param or d.dim_value for d in v.type.tensor_type.shape.dim] for v in (*proto.value_info, *proto.output)
    ]
    assert written == [["n", 3], ["n + 300", 3]]
    assert opreg.check(out) == []
    np.testing.assert_array_equal(run_in_onnxruntime(out, {"x": X})[0], opreg.load(out).run("y", {"x": X}))
    write_annotated(out, opreg.load(out), again := tmp_path / "again.onnx")
    assert again.read_bytes() == out.read_bytes()


def test_annotating_replaces_what_is_stale(tmp_path):
    path = save(tmp_path, [*RELU, node("Neg", "y", "z")], [value("x", ["n"])], ["z"], hints=[value("y", [7], "i")])
    write_annotated(path, opreg.load(path), path)
    assert opreg.check(path) == []


@pytest.mark.skipif(onnx.defs.onnx_opset_version() < 29, reason="needs opset 29")
@pytest.mark.parametrize(
    "dims, flips, expected", [([5], 1, "[7]"), (["n", 3, 5], 0, "[n,3,7]"), (["n", 5, 3], 1, "[n,3,7]")]
)
def test_an_op_follows_the_models_opset(tmp_path, dims, flips, expected):
    nodes, inputs = [node("Gemm", "a,b", transA=flips)], [value("a", dims), value("b", [5, 7])]
    assert shape_of(load(tmp_path, nodes, inputs, opset=29)) == expected
    assert opreg.check(save(tmp_path, nodes, inputs, opset=13)) != []


def test_sequences_are_fed_and_fetched_wrapped(tmp_path):
    items = onnx.helper.make_tensor_sequence_value_info("items", onnx.TensorProto.FLOAT, None)
    found = load(tmp_path, [node("SequenceInsert", "items,x")], [items, value("x")])
    assert [x.tolist() for x in unwrap(found.run("y", {"items": wrap([X[0]]), "x": X[1]}))] == X.tolist()


def nested_branches(depth):
    inner = graph([node("Relu", "x", "y0")], outputs=["y0"])
    for level in range(1, depth):
        other = graph([node("Neg", "x", "z")], outputs=["z"])
        inner = graph([node("If", "p", f"y{level}", then_branch=inner, else_branch=other)], outputs=[f"y{level}"])
    return [node("If", "p", then_branch=inner, else_branch=graph([], outputs=["x"]))]


def exploding_functions():
    calls = [[node(f"my::F{i + 1}", "a", name) for name in ("b", "c", "out")] for i in range(20)]
    return [function(f"F{i}", ["a"], nodes) for i, nodes in enumerate(calls)]


@pytest.mark.parametrize(
    "nodes, options, cause",
    [
        ([node("Neg", "y", "z"), node("Neg", "z")], {}, "cycle"),
        (RELU * 2, {}, "two tensors are named 'y'"),
        ([], {}, "nothing computes the output 'y'"),
        (RELU, {"opset": 1000}, "upgrade onnx"),
        (RELU, {"opset": 1}, "version_converter"),
        (RELU, {"weights": [onnx.TensorProto(name="w", dims=[1] * 65, data_type=1)]}, "limit of 64"),
        (RELU, {"weights": [onnx.TensorProto(name="w", dims=[2**20] * 2, data_type=1)]}, "does not fit"),
        ([node("my::F0", "x")], {"functions": [function("F0", ["a"], [node("my::F0", "a", "out")])]}, "nest deeper"),
        ([node("my::F0", "x")], {"functions": exploding_functions()}, "more nodes than the limit"),
    ],
)
def test_a_broken_model_is_refused(tmp_path, nodes, options, cause):
    with pytest.raises(FormatError, match=cause):
        load(tmp_path, nodes, [value("x", [2])], **options)


def test_deep_branches_load(tmp_path):
    found = load(tmp_path, nested_branches(25), [value("x", ["n"]), value("p", [], bool)])
    assert (shape_of(found), opreg.check(found)) == ("[n]", [])


def test_a_file_that_is_cut_short_is_refused(tmp_path):
    path = save(tmp_path, RELU, [value("x", [2])])
    path.write_bytes(path.read_bytes()[:20])
    with pytest.raises(FormatError, match="cut short"):
        opreg.load(path)


def test_checking_a_terabyte_allocates_nothing(tmp_path):
    nodes = [node("ConstantOfShape", "size", "big"), node("Expand", "x,size", "wide"), node("Add", "big,wide")]
    found = load(tmp_path, nodes, [value("x", [1])], weights=[stored("size", [2**20, 2**20])])
    assert (found.tensor("y").shape.as_list(), opreg.check(found)) == ([2**20, 2**20], [])
