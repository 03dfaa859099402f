"""What ONNX's ops become in a plan, how they fail, and what ONNX Runtime cannot be asked about."""

import math
import pickle
import re

import numpy as np
import pytest

import opreg

pytest.importorskip("onnx")

import onnx.parser
from onnx_models import model, node, value

X = np.arange(24, dtype="f").reshape(2, 3, 4)
TYPES = onnx.TensorProto
# As the first release wrote it.
OLD_GRAPH = """\
opreg = 1
x: float32[a,b,4]
i = int64[()](-1)
d, m = onnx.Dropout[13](x, num_outputs=2)                       # float32[a,b,4], unknown[a,b,4]
r = onnx.Relu[14](d)                                            # float32[a,b,4]
y = onnx.Gather[13](r, i, axis=1)                               # float32[a,4]; requires b >= 1
outputs = y
"""
needs_opset_29 = pytest.mark.skipif(onnx.defs.onnx_opset_version() < 29, reason="needs opset 29")


def parse(body, inputs="float[a,b,4] x", opset=18):
    """`name = [1,2]` and `name = 1` are constants."""
    body = re.sub(r"= (\[[-\d, ]*\])", r"= Constant<value_ints=\1>()", body)
    body = re.sub(r"(?<= )= (-?\d+)", r"= Constant<value_int=\1>()", body)
    proto = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}]> g ({inputs}) => (y) {{ {body} }}')
    return opreg.load(proto)


def steps(graph, feeds):
    return re.findall(r"^\S+: .*? = ([\w:]+)\(", opreg.explain(graph, "y", feeds), re.MULTILINE)


def call(op, *inputs, opset=None, **attrs):
    feeds = {f"x{position}": np.asarray(x) for position, x in enumerate(inputs)}
    values = [value(name, x.shape, x.dtype) for name, x in feeds.items()]
    proto = model([node(op, ",".join(feeds), **attrs)], values, opset=opset or onnx.defs.onnx_opset_version())
    return opreg.load(proto).run("y", feeds)


@pytest.mark.parametrize(
    "body, most",
    [
        ("s = Shape<end=2>(x) t = [2,-1] u = Concat<axis=0>(s, t) y = Reshape(x, u)", 1),
        ("t = [0,-1] y = Reshape(x, t)", 1),
        ("i = [1,0] y = Gather<axis=1>(x, i)", 1),
        ("i = -1 y = Gather<axis=1>(x, i)", 1),
        ("s = Shape(x) o = 1 z = 0 n = Gather(s, o) r = Range(z, n, o) y = Gather<axis=1>(x, r)", 2),
        ("n = Shape<end=1>(x) s = [1] y = Slice(x, s, n, s)", 1),
        ("s = Shape(x) t = [5] u = Concat<axis=0>(t, s) y = Expand(x, u)", 1),
        ("t = Transpose<perm=[0,2,1]>(x) p = MatMul(x, t) y = Softmax(p)", 3),
        ("i = Identity(x) d = Dropout(i) c = Cast<to=1>(d) y = Relu(c)", 1),
    ],
)
def test_everyday_ops_take_few_steps(body, most):
    found = steps(parse(body), {"x": X})
    assert 0 < len(found) <= most and not any("::" in step for step in found)


@pytest.mark.parametrize(
    "op, indices, more, message",
    [
        ("Gather", [[0, -3]], [], r"indices\[0,1\] = -3 is not in \[-2, 2\)"),
        ("Gather", 2, [], r"= 2 is not in \[-2, 2\)"),
        ("GatherElements", [[[0, 1, -5]]], [], r"indices\[0,0,2\] = -5 is not in \[-2, 2\)"),
        ("GatherND", [[1, -4]], [], r"indices\[0,1\] = -4 is not in \[-3, 3\)"),
        ("ScatterND", [[1, 2, 4]], [np.ones(1, "f")], r"indices\[0,2\] = 4 is not in \[-4, 4\)"),
        ("ScatterElements", [[[-3]]], [np.ones((1, 1, 1), "f")], r"= -3 is not in \[-2, 2\)"),
    ],
)
def test_a_bad_index_is_named_as_it_was_given(op, indices, more, message):
    with pytest.raises(opreg.errors.OutOfRangeError, match=f"(?s)onnx::{op} .*{message}"):
        call(op, X, indices, *more)


@pytest.mark.parametrize(
    "op, inputs, attrs, message",
    [
        ("Div", [[1], [0]], {}, "division by zero"),
        ("Range", [0, 3, 0], {}, "delta cannot be 0"),
        ("Cast", [np.array(["1", "x"], object)], {"to": TYPES.FLOAT}, r"input\[1\] = b'x' is not a number"),
        ("Cast", [np.array(["1e30"], object)], {"to": TYPES.INT64}, "is not a number of the dtype int64"),
        ("Pad", [X, [0] * 6], {"mode": "mirror"}, "mode must be one of"),
        ("ScatterND", [X, [[0]], X[:1]], {"reduction": "median"}, "reduction must be one of"),
        ("ReverseSequence", [X, [1, 3, 2]], {}, "sequence_lens must be between"),
        ("NegativeLogLikelihoodLoss", [X[0], [0, -1, 2]], {}, r"-1 is not in \[0, 4\)"),
        ("Dropout", [X, np.float32(1), True], {}, r"ratio must be in \[0, 1\)"),
        ("RegexFullMatch", [np.array(["a"], object)], {"pattern": "[[:alpha:]]"}, "only RE2"),
        ("StringNormalizer", [np.array(["a"], object)], {"case_change_action": "TITLE"}, "must be one of"),
    ],
)
def test_bad_input_names_the_op(op, inputs, attrs, message):
    with pytest.raises(opreg.errors.OpError, match=f"(?s)onnx::{op} .*{message}"):
        call(op, *inputs, **attrs)


def test_an_embeddings_gradient_is_sparse():
    graph = parse("y = Gather(table, ids)", "float[vocab,2] table, int64[batch,seq] ids")
    with graph:
        (grad,) = opreg.gradients(graph.tensor("y"), [graph.tensor("table")])
    assert isinstance(grad, opreg.IndexedSlices)
    assert graph.run(grad.indices, {"table": np.ones((5, 2), "f"), "ids": [[1, -1]]}).tolist() == [1, 4]


def test_a_gradient_holds_where_a_computed_size_of_0_copies():
    graph = parse("t = Shape(other) y = Reshape(x, t)", "float[a,b] x, float[c,d] other")
    with graph:
        (grad,) = opreg.gradients(graph.tensor("y") * graph.tensor("y"), [graph.tensor("x")])
    np.testing.assert_array_equal(graph.run(grad, {"x": X[0], "other": np.zeros((0, 4), "f")}), 2 * X[0])


def test_the_norm_of_zeros_has_a_gradient_of_zeros():
    graph = parse("y = ReduceL2(x)")
    with graph:
        (grad,) = opreg.gradients(graph.tensor("y"), [graph.tensor("x")])
    np.testing.assert_array_equal(graph.run(grad, {"x": 0 * X}), 0 * X)


@pytest.mark.parametrize("mode, has_effects", [("", False), (", r, no", False), (", r, yes", True), (", r, fed", True)])
def test_dropout_has_effects_only_if_it_may_train(mode, has_effects):
    constants = "no = Constant<value=bool {0}>() yes = Constant<value=bool {1}>() r = Constant<value_float=0.25>()"
    graph = parse(f"{constants} y = Dropout(x{mode})", "float[n] x, bool fed")
    assert graph.tensor("y").op.has_effects == has_effects


def test_dropout_in_training_scales_what_it_keeps():
    graph = parse("y, mask = Dropout<seed=1>(x, r, mode)", "float[n] x, float r, bool mode")
    with graph:
        (grad,) = opreg.gradients(graph.tensor("y"), [graph.tensor("x")])
    feeds = {"x": np.full(4000, 3, "f"), "r": np.float32(0.25)}
    y, mask, slope = graph.run(["y", "mask", grad], feeds | {"mode": True})
    assert mask.mean() == pytest.approx(0.75, abs=0.05)
    np.testing.assert_allclose([y, 3 * slope], [4 * mask] * 2)
    assert (graph.run("y", feeds | {"mode": False}) == 3).all()


@pytest.mark.parametrize(
    "op, inputs, attrs, dtype, mean, deviation",
    [
        ("RandomNormal", [], {"shape": [4000], "mean": 2.0, "scale": 3.0}, "f", 2, 3),
        ("RandomNormalLike", [np.zeros(4000, "e")], {}, "e", 0, 1),
        ("RandomUniform", [], {"shape": [4000], "low": 1.0, "high": 4.0, "dtype": TYPES.DOUBLE}, "d", 2.5, 0.75**0.5),
        ("RandomUniformLike", [np.zeros(4000, "i")], {"dtype": TYPES.FLOAT}, "f", 0.5, 12**-0.5),
        ("Bernoulli", [np.full(4000, 0.2)], {"dtype": TYPES.BOOL}, "?", 0.2, 0.4),
        ("Multinomial", [np.log([[0.8, 0.2]])], {"sample_size": 4000}, "i", 0.2, 0.4),
    ],
)
def test_random_ops_draw_from_their_distributions(op, inputs, attrs, dtype, mean, deviation):
    first, second = (call(op, *inputs, seed=0.0, **attrs) for _ in range(2))
    assert first.dtype == dtype and (first != second).any()
    assert [first.astype("d").mean(), first.astype("d").std()] == pytest.approx([mean, deviation], abs=deviation / 8)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("op", ["ReduceSum", "ReduceMean", "ReduceL1", "MatMul", "CumSum", "Einsum", "ScatterND"])
def test_sums_of_narrow_floats_do_not_stall(op, dtype):
    ones = np.ones((3072, 2), dtype)
    inputs = {"MatMul": [ones.T, ones], "CumSum": [ones, 0], "Einsum": [ones]}.get(op, [ones, [0]])
    if op == "ScatterND":
        inputs = [np.zeros((1, 2), dtype), np.zeros((3072, 1), "i8"), ones]
    attrs = {"Einsum": {"equation": "ij->j"}, "ScatterND": {"reduction": "add"}}.get(op, {})
    if op == "Einsum" and dtype == "bfloat16" and onnx.defs.onnx_opset_version() < 28:
        pytest.skip("needs opset 28")
    result = call(op, *inputs, **attrs)
    assert result.dtype == dtype and result.ravel()[-1] == (1 if op == "ReduceMean" else 3072)


@pytest.mark.parametrize(
    "to, attrs, expected",
    [
        (TYPES.FLOAT8E4M3FN, {}, [448, -448, 448, 2.5]),
        (TYPES.FLOAT8E4M3FN, {"saturate": 0}, [math.nan, math.nan, math.nan, 2.5]),
        (TYPES.FLOAT8E5M2, {}, [57344, -57344, 57344, 2.5]),
        (TYPES.FLOAT8E4M3FNUZ, {}, [240, -240, math.nan, 2.5]),
        (TYPES.BFLOAT16, {}, [999424, -999424, math.inf, 2.40625]),
    ],
)
def test_casts_to_narrow_floats_saturate_as_the_spec_says(to, attrs, expected):
    narrow = call("Cast", np.array([1e6, -1e6, np.inf, 2.4], "f"), to=to, opset=21, **attrs)
    np.testing.assert_array_equal(call("Cast", narrow, to=TYPES.DOUBLE), expected)


def test_a_cast_of_an_unpickled_array_is_exact():
    x = pickle.loads(pickle.dumps(np.array([2**32 - 1], "u4")))
    assert call("Cast", x, to=TYPES.INT64).tolist() == [2**32 - 1]


@pytest.mark.parametrize(
    "op, inputs, attrs, expected",
    [
        ("Pad", [[1, 2, 3], [5, 0]], {"mode": "reflect"}, [2, 1, 2, 3, 2, 1, 2, 3]),
        ("Slice", [[1, 2, 3], [-1], [2**63 - 1], [0], [-1]], {}, []),
        ("ReduceMax", [[1, math.nan, 3]], {}, [math.nan]),
        ("ReduceMean", [np.zeros(0, "f")], {}, [math.nan]),
        ("Clip", [[-math.inf, math.inf], 0.0], {}, [0, math.inf]),
        ("Gather", [np.array([["a", "b"]], object), [0]], {}, [[b"a", b"b"]]),
    ],
)
def test_the_spec_wins_where_onnx_runtime_departs_from_it(op, inputs, attrs, expected):
    np.testing.assert_array_equal(call(op, *inputs, **attrs), expected)


@needs_opset_29
@pytest.mark.parametrize(
    "codes, attrs, words",
    [
        (list(range(8)), {"bits": 3}, [136, 198, 250]),
        ([0, 1, 2, 0, 1, 1, 2], {"radix": 3, "group_size": 5}, [102, 7]),
    ],
)
def test_codes_are_packed_as_in_the_specs_examples(codes, attrs, words):
    assert call("Pack", np.array(codes, "u1"), **attrs).tolist() == words
    assert call("Unpack", np.array(words, "u1"), len(codes), **attrs).tolist() == codes


@needs_opset_29
def test_each_row_is_multiplied_by_the_matrices_that_it_chose():
    rows, matrices, bias, choices = X[0], X.mT, X[:, 0, :3], np.array([[1, 0], [1, 1], [0, 1]])
    expected = np.einsum("mk,mskn->msn", rows, matrices[choices]) + bias[choices]
    np.testing.assert_array_equal(call("GroupedMatMul", rows, matrices, choices, bias), expected)


@pytest.mark.parametrize("exclusive", [False, True])
@pytest.mark.parametrize("reverse", [False, True])
def test_running_sums_of_logarithms_do_not_overflow(exclusive, reverse):
    x, flags = np.array([0.5, -np.inf, 2.0, 1.0]), {"exclusive": exclusive, "reverse": reverse}
    with np.errstate(divide="ignore"):
        expected = np.log(opreg.cumsum(np.exp(x), **flags))
    np.testing.assert_allclose(opreg.raw_ops.CumulativeLogsumexp(x + 1000, 0, **flags), expected + 1000)
    opreg.testing.check_op("CumulativeLogsumexp", x=X[0, 0] / 3, axis=0, **flags)


def test_a_stored_graph_with_onnx_ops_runs(tmp_path):
    (tmp_path / "old.opg").write_text(OLD_GRAPH)
    graph = opreg.load(tmp_path / "old.opg")
    np.testing.assert_array_equal(graph.run("y", {"x": X - 20}), np.maximum(X - 20, 0)[:, -1])
