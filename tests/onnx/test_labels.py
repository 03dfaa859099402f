"""What an exporter claims of a model's inputs: the labels of their dims, and initializers listed among them."""

import json
import pickle
import re

import numpy as np
import pytest

import opreg
from opreg.cli import main
from opreg.errors import FormatError, ShapeError

pytest.importorskip("onnx")

import onnx.parser

DECODER = """(float[batch,seq] new, float[batch,past] cache, float[batch,"past + 1"] mask) => (float[?,?] y) {
    both = Concat<axis = 1>(cache, new)
    y = Mul(both, mask) }"""
PROMPT = {"new": [[3, 4, 5]], "cache": [[1, 2]], "mask": [[0, 1, 1, 1, 1]]}
OLD = """(float[n,6] x, float[3] w, int64[2] to) => (float[?,?] y) <float[3] w = {1, 2, 3}, int64[2] to = {-1, 3}> {
    rows = Reshape(x, to)
    y = Mul(rows, w) }"""


def parse(text):
    """The parser of older onnx packages reads no label in quotes, so a name stands in for it."""
    quoted = re.findall(r'"(.*?)"', text)
    text = re.sub(r'".*?"', "quoted", text)
    proto = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 18]> model {text}')
    for dim in (dim for value in proto.graph.input for dim in value.type.tensor_type.shape.dim):
        if dim.dim_param == "quoted":
            dim.dim_param = quoted.pop(0)
    return proto


def ones(**shapes):
    return {name: np.ones(shape, "f") for name, shape in shapes.items()}


def copied(graph, folder, how):
    if how == "pickle":
        return pickle.loads(pickle.dumps(graph))
    graph.save(folder / how)
    return opreg.load(folder / how)


@pytest.mark.parametrize("how", ["pickle", "copy.opg", "copy.opz"])
def test_a_wrong_label_stops_no_run_of_a_model_or_its_copies(tmp_path, how):
    proto = parse(DECODER)
    proto.metadata_props.add(key="licence", value='a "b"\n')
    model = opreg.load(proto)
    copy = copied(model, tmp_path, how)
    assert model.run("y", PROMPT).tolist() == copy.run("y", PROMPT).tolist() == [[0, 2, 3, 4, 5]]
    assert copy.header == model.header
    assert (copy.header.inputs["mask"], copy.header.outputs) == (("batch", "past + 1"), {"y": (None, None)})
    assert (copy.header.opsets, copy.header.metadata) == ({"": 18}, {"licence": 'a "b"\n'})


@pytest.mark.parametrize("label", ["n", '"n + 1"', '"2*n"', '"3"'])
@pytest.mark.parametrize("is_traced", [False, True])
def test_results_rest_on_no_label(label, is_traced):
    text = f"""(float[n] a, float[{label}] b) => (int64[1] size, float[?] sum) {{
        size = Shape(b)
        sum = Add(a, b) }}"""
    call = opreg.load(parse(text)).call
    size, total = (opreg.function(call) if is_traced else call)(ones(a=1, b=5))
    assert (size.tolist(), total.tolist()) == ([5], [2] * 5)


@pytest.mark.parametrize(
    "shapes, message",
    [
        ({"a": (1, 3), "b": 2}, r"'a' was fed the shape \[1,3\]"),
        ({"a": (1, 1), "b": 2}, r"'a' was fed the shape \[1,1\]"),
        ({"a": (1, 2), "b": (1, 2)}, r"'b' was fed the shape \[1,2\]"),
        ({"a": (1, 2), "b": 3}, r"Add 'y': .*; also, 'b' was fed the shape \[3\], but is declared \[n\]"),
    ],
)
def test_ranks_fixed_sizes_and_the_ops_own_demands_still_hold(shapes, message):
    model = opreg.load(parse("(float[n,2] a, float[n] b) => (float[?,?] y) { y = Add(a, b) }"))
    with pytest.raises(ShapeError, match=message):
        model.run("y", ones(**shapes))


def test_nodes_that_were_built_on_the_labels_keep_them():
    model = opreg.load(parse("(float[n] a, float[n] b) => (float[?] y) { y = Add(a, b) }"))
    like_b = opreg.fill([model.tensor("b").shape[0]], model.tensor("a")[0])
    assert model.run(like_b, ones(a=3, b=3)).shape == (3,)
    for run in (lambda feeds: model.run(like_b, feeds)), opreg.function(model.call):
        model.outputs = [like_b]
        with pytest.raises(ShapeError):
            run(ones(a=1, b=3))


def test_a_label_does_not_bind_a_stored_default():
    model = opreg.load(parse("(float[n] x, float[n] bias) => (float[?] y) <float[1] bias = {2}> { y = Add(x, bias) }"))
    assert model.run("y", ones(x=3)).tolist() == [3, 3, 3]


@pytest.mark.parametrize(
    "inputs, shape, warnings",
    [
        ({"new": "[1,3]", "cache": "[1,2]", "mask": "[1,5]"}, "[1,5]", []),
        ({"mask": "[batch,past + seq]"}, "[batch,past + seq]", []),
        ({"new": "[1,3]", "mask": "[1,5]"}, "[1,5]", ["requires past == 2"]),
        ({"new": "[1,3]", "cache": "[4,2]", "mask": "[1,5]"}, None, None),
    ],
)
def test_a_given_shape_outranks_the_labels(inputs, shape, warnings):
    findings = opreg.check(parse(DECODER), inputs)
    if shape is None:  # The label `batch` is no obstacle, but Concat is.
        assert [(finding.severity, finding.node) for finding in findings] == [("error", "both")]
        return
    assert [finding.message.partition(":")[0] for finding in findings] == warnings
    model = opreg.load(parse(DECODER), inputs)
    assert (str(model.tensor("y").shape), model.run("y", PROMPT).tolist()) == (shape, [[0, 2, 3, 4, 5]])


def test_a_formula_that_contradicts_the_given_shapes_is_a_warning():
    findings = opreg.check(parse(DECODER), {"new": "[1,3]", "cache": "[1,2]"})
    assert {finding.severity for finding in findings} == {"warning"}
    assert "'mask' as [batch,past + 1]" in findings[0].message


def test_given_shapes_are_enforced_and_reach_inputs_with_the_same_label():
    model = opreg.load(parse("(float[n] a, float[n] b) => (float[?] y) { y = Add(a, b) }"), {"a": [3]})
    assert (str(model.tensor("b").shape), model.run("y", ones(a=3, b=1)).shape) == ("[3]", (3,))
    with pytest.raises(ShapeError, match="'a' was fed"):
        model.run("y", ones(a=1, b=3))


def test_check_holds_a_given_shape_to_the_fixed_sizes():
    (finding,) = opreg.check(parse("(float[n,2] x) => (float[?,?] y) { y = Neg(x) }"), {"x": "[1,3]"})
    assert (finding.severity, finding.node) == ("error", "x")


@pytest.mark.parametrize("fields", ["1", "colour=1", 'inputs={"x": [1]}', 'opsets={"": "18"}', "**{}"])
def test_a_damaged_header_is_refused(tmp_path, fields):
    (tmp_path / "model.opg").write_text(f"opreg = 1\nx: float32[n]\nonnx: Header({fields})")
    with pytest.raises(FormatError, match=r"line 3: .*header"):
        opreg.load(tmp_path / "model.opg")


def test_initializers_among_the_inputs_take_one_line(tmp_path, capsys):
    onnx.save(parse(OLD), path := tmp_path / "old.onnx")
    assert main(["check", str(path)]) == 0
    assert capsys.readouterr().out.splitlines()[:-2] == [
        "inputs",
        "  x  float32[n,6]",
        "  2 initializers may be fed too: w, to",
        "outputs",
        "  y  float32[2*n,3]",
        "warning: the shapes assume that no initializer is fed, though the file lists 2 as inputs",
    ]
    main(["check", str(path), "--json", "--input", "to=[2]"])
    (report,) = json.loads(capsys.readouterr().out)["files"]
    assert ([x["name"] for x in report["inputs"]], report["initializers"]) == (["x", "to"], ["w"])
    assert report["outputs"][0]["shape"][0] != "2*n"


def test_initializers_that_decide_no_shape_are_no_finding():
    assert opreg.check(parse("(float[n,1] x, float[1] w) => (float[?,?] y) <float[1] w = {2}> { y = Mul(x, w) }")) == []


@pytest.mark.parametrize("name", ["copy.onnx", "copy.opz"])
def test_a_written_copy_assumes_nothing_of_initializers(tmp_path, name):
    onnx.save(parse(OLD), path := tmp_path / "old.onnx")
    main(["check", str(path), "-o", str(tmp_path / name)])
    copy = opreg.load(tmp_path / name)
    assert "2*n" not in str(copy.annotations.get("y"))
    assert copy.run("y", ones(x=(1, 6))).shape == (2, 3)
    assert copy.run("y", {**ones(x=(1, 6)), "to": [6, 1]}).shape == (6, 3)


def test_a_plan_takes_initializers_that_are_not_fed_as_constants():
    plan = opreg.explain(opreg.load(parse(OLD)), "y", ones(x=(4, 6)))
    assert "float32[2*n,3]" in plan
    assert "CheckShape" not in plan and "checks shapes" not in plan
