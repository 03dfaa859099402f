"""ONNX Runtime's ops, the quantised ops and `ai.onnx.ml`, against ONNX Runtime. `OPREG_FUZZ_SCALE` adds seeds."""

import os

import numpy as np
import pytest

import opreg
from opreg.errors import NotFoundError, OpError

pytest.importorskip("onnx")
from onnx import defs
from onnx_models import model, node, stored, value
from runtime_cases import MAKERS
from runtime_cases.harness import FORMS, Case, assert_agrees, in_opreg, make_case

from opreg.domains import runtime_op_names
from opreg.ops.onnx.calling import onnx_op

SCALE = int(os.environ.get("OPREG_FUZZ_SCALE", "1"))


@pytest.mark.parametrize(
    "seeds", [pytest.param(range(3), id="few"), pytest.param(range(3, 14 * SCALE), id="more", marks=pytest.mark.heavy)]
)
@pytest.mark.parametrize("name", MAKERS)
def test_agrees_with_onnxruntime(name, seeds):
    pytest.importorskip("onnxruntime")
    for seed in seeds:
        assert_agrees(make_case(name, seed), FORMS[seed % len(FORMS)])


def test_every_op_has_random_cases():
    drawn = {make_case(name, seed).op.rpartition("::")[2] for name in MAKERS for seed in range(14)}
    classical = {schema.name for schema in defs.get_all_schemas() if schema.domain == "ai.onnx.ml"}
    ops = classical | {name.rpartition("::")[2] for name in runtime_op_names()}
    assert ops - drawn == {"CastMap", "DictVectorizer", "ZipMap"}  # Those on maps have tests of their own.


def float_feeds(case):
    return [name for name, x in case.feeds.items() if x.dtype == "float32"]


@pytest.mark.parametrize(
    "name",
    [
        *("gelu", "fused_mat_mul", "skip_layer_normalization", "attention", "multi_head_attention"),
        *("rotary_embedding", "group_query_attention", "linear_regressor"),
    ],
)
def test_gradients_match_differences(name):
    case = next(case for seed in range(20) if float_feeds(case := make_case(name, seed)))
    graph, feeds, rng = opreg.load(case.model("symbolic")), case.feeds, np.random.default_rng(0)
    names, y = float_feeds(case), graph.outputs[0]
    weights = rng.standard_normal(graph.run(y, feeds).shape).astype("float32")
    gradients = opreg.gradients(y, [graph.tensor(name) for name in names], [weights])
    for name, gradient in zip(names, gradients, strict=True):
        step = 0.004 * rng.standard_normal(feeds[name].shape).astype("float32")
        above, below = (graph.run(y, feeds | {name: feeds[name] + sign * step}) for sign in (1, -1))
        slope = 0 if gradient is None else np.sum(graph.run(opreg.convert_to_tensor(gradient), feeds) * step)
        assert slope == pytest.approx(np.sum((above - below) * weights) / 2, rel=0.02, abs=1e-4), name


QUANTISED = [stored("scale", np.float32(0.1)), stored("w", np.ones((2, 2), "uint8"))]
ROUND_TRIP = [node("QuantizeLinear", "x,scale", "q"), node("DequantizeLinear", "q,scale", "rounded")]


def gradient_of(*nodes):
    graph = opreg.load(model(nodes, [value("x", ["n", 2])], weights=QUANTISED))
    return graph, opreg.gradients(graph.outputs, graph.inputs)[0]


@pytest.mark.parametrize(
    "nodes",
    [
        [*ROUND_TRIP, node("Add", "x,rounded")],
        [ROUND_TRIP[0], node("MatMulInteger", "q,w", "sums"), node("Cast", "sums", to=1)],
        [node("DynamicQuantizeLinear", "x", "q,step,zero"), node("DequantizeLinear", "q,step,zero")],
        [node("com.microsoft::DynamicQuantizeMatMul", "x,w,scale")],
        [node("QuantizeLinear", "x,scale")],
    ],
)
def test_a_quantised_op_says_that_it_has_no_gradient(nodes):
    with pytest.raises(NotFoundError, match=r"Quantize\w+ has no gradient, since it is quantised"):
        gradient_of(*nodes)


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        ([node("DequantizeLinear", "w,scale", "weights"), node("MatMul", "x,weights")], 0.2),
        ([ROUND_TRIP[0], node("Shape", "q", "sizes"), node("Reshape", "x,sizes")], 1),
    ],
)
def test_a_gradient_passes_beside_a_quantised_op(nodes, expected):
    graph, gradient = gradient_of(*nodes)
    np.testing.assert_allclose(graph.run(gradient, {"x": np.ones((3, 2), "f")}), np.full((3, 2), expected), rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "primitive"),
    [
        *((name, "IntegerMatMul") for name in ("mat_mul_integer", "q_linear_mat_mul", "q_gemm", "q_attention")),
        ("integer_products_to_float", "IntegerMatMul"),
        ("q_linear_conv", "IntegerMatMul"),
        ("mat_mul_n_bits", "BlockQuantizedMatMul"),
    ],
)
def test_quantised_products_reach_their_primitive(name, primitive):
    def refuse(*operands):
        raise opreg.errors.KernelError(f"reached with weights of {operands[1].dtype}")

    with opreg.registry_scope(), pytest.raises(OpError, match=r"reached with weights of u?int8"):
        opreg.kernel(primitive)(refuse)
        in_opreg(make_case(name, 1))


def test_the_integer_product_is_exact_past_the_precision_of_floats():
    a, b = np.full((1, 30_001), 255, "uint8"), np.full((30_001, 1), -128, "int8")
    assert opreg.raw_ops.IntegerMatMul(a, b, np.uint8(0), np.int8(127)).tolist() == [[-255 * 255 * 30_001]]


def test_zero_points_and_scales_may_differ_by_row():
    """The spec allows it, and ONNX Runtime does not."""
    a, b, zeros = np.array([[3, 4], [5, 7]], "uint8"), np.eye(2, dtype="uint8"), np.array([1, 5], "uint8")
    inputs = [a, np.array([1, 2], "f"), zeros, b, np.ones((), "f"), zeros[0] * 0, np.ones((), "f"), zeros[0] * 0]
    assert in_opreg(Case("onnx::QLinearMatMul", list(map(np.asarray, inputs)), version=10))[0].tolist() == [
        [2, 3],
        [0, 4],
    ]


def test_quantisation_saturates():
    x = np.array([5e9, np.inf, -5e9, 2.5, -np.inf], "f")
    (y,) = in_opreg(Case("onnx::QuantizeLinear", [x, np.ones((), "f"), np.ones((), "int8")], version=13))
    assert y.tolist() == [127, 127, -128, 3, -128]


@pytest.mark.parametrize(
    ("name", "attr"),
    [("attention", {"do_rotary": 1}), ("mat_mul_n_bits", {"weight_prepacked": 1}), ("gelu", {"novelty": 1})],
)
def test_what_is_not_implemented_is_refused_by_name(name, attr):
    case = make_case(name, 0)
    case.attributes.update(attr)
    with pytest.raises(OpError, match=next(iter(attr))):
        in_opreg(case)


@pytest.mark.parametrize(
    ("seqlens", "total", "cause"),
    [([3], 3, "seqlens_k must be in"), ([-1], 3, "seqlens_k must be in"), ([0], 4, "no room for the new tokens")],
)
def test_lengths_that_do_not_fit_the_cache_are_refused(seqlens, total, cause):
    new, past = np.ones((1, 2, 8), "f"), np.ones((1, 1, 6, 8), "f")
    inputs = [new, new, new, past, past, np.array(seqlens, "int32"), np.array(total, "int32")]
    with pytest.raises(OpError, match=cause):
        in_opreg(Case("GroupQueryAttention", inputs, {"num_heads": 1, "kv_num_heads": 1}))


@pytest.mark.parametrize("axis", [None, 0, 1])
@pytest.mark.parametrize("op", ["Gather", "MatMul"])
def test_a_dequantised_table_is_not_expanded(op, axis):
    rng, count = np.random.default_rng(0), () if axis is None else (30,)
    weights = {"w": rng.integers(-128, 128, (30, 30), "int8"), "step": np.float32(0.1)}
    weights |= {"scale": rng.random(count, "float32"), "zero": rng.integers(-9, 9, count, "int8")}
    x = np.array([[3, -1], [0, 3]]) if op == "Gather" else rng.integers(0, 256, (2, 30), "uint8")
    nodes = [node("DequantizeLinear", "w,scale,zero", "table", axis=axis or 0)]
    nodes += [node(op, "table,x")] if op == "Gather" else [node("DequantizeLinear", "x,step", "a"), node(op, "a,table")]
    graph = opreg.load(model(nodes, [value("x", ["n", None], x.dtype)], weights=[stored(*i) for i in weights.items()]))
    expected, sizes = graph.run("y", {"x": x}, rewrite=False), []

    def cast(x, *, DstT):
        sizes.append(x.size)
        return x.astype(DstT)

    with opreg.registry_scope():
        opreg.kernel("Cast")(cast)
        np.testing.assert_allclose(graph.run("y", {"x": x}), expected, rtol=1e-4, atol=1e-2)
    assert (30 * 30 in sizes) == (op == "MatMul" and axis == 0)  # There the scale differs within a sum.


def test_a_decomposition_into_quantised_ops_has_no_gradient():
    with opreg.registry_scope():
        opreg.register_op("my::Rounded", ["x: float"], ["y: float"], pure=True)

        @opreg.decomposition("my::Rounded")
        def rounded(op):
            return onnx_op("DequantizeLinear", onnx_op("QuantizeLinear", op.inputs[0], np.float32(1)), np.float32(1))

        with pytest.raises(NotFoundError, match="it is quantised"):
            gradient_of(node("my::Rounded", "x"))
