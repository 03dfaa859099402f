"""What is refused, what operators still mean, the array API, and einops."""

import operator
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import opreg
from opreg.errors import DTypeError, OpError
from opreg.ops.numpy.protocols import FUNCTIONS

X = np.arange(24, dtype="float32").reshape(2, 3, 4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("np.linalg.svd(x)", r"np\.linalg\.svd does not work.*custom_op"),
        ("np.nextafter(x, 1)", r"np\.nextafter does not work"),
        ("np.add.at(x, [0], 1)", r"np\.add\.at.*tensor_scatter_nd_add"),
        ("np.exp(x, out=X)", r"np\.exp: out= is not supported"),
        ("x.sum(0, None, X)", r"np\.sum: out= is not supported"),
        ("operator.iadd(X, x)", r"out=.*a = a \+ x"),
        ("np.exp(x, where=x > 0)", r"where= is not supported.*np\.where"),
        ("np.unique(x, axis=0)", r"np\.unique: axis= is not supported.*return_counts"),
        ("np.pad(x, 1, 'mean')", r"mode='mean' is not supported.*edge"),
        ("x.item()", r"no \.item; return the tensor"),
        ("operator.setitem(x, 0, 1)", r"cannot be changed in place.*np\.where"),
        ("np.array([x, x])", r"np\.stack"),
        ("X[x > 0]", r"opreg\.constant\(array\)"),
    ],
)
def test_what_does_not_trace_is_named(text, message):
    with pytest.raises(TypeError, match=message) as caught:
        opreg.function(eval(f"lambda x: {text}"))(X)
    assert isinstance(caught.value, OpError)


@pytest.mark.parametrize(
    "text", ["x.sum(3)", "x.mean((0, -3))", "x.transpose(0, 1)", "np.stack([x, x[0]])", "x[0, 0, 0, [0]]"]
)
def test_a_mistake_is_reported_at_the_users_line(text):
    with pytest.raises(ValueError, match=r"at mine\.py:1"):
        opreg.function(eval(compile(f"lambda x: {text}", "mine.py", "eval")))(X)


def test_operators_never_widen_whichever_side_the_array_is_on():
    wide = np.ones(4)
    for apply in (lambda x: wide + x, lambda x: x + wide, lambda x: wide < x, lambda x: wide @ x.mT):
        with pytest.raises(DTypeError):
            opreg.function(apply)(X)
    assert opreg.function(lambda x: np.add(wide, x))(X).dtype == np.float64
    assert opreg.function(lambda x: operator.mul(np.float64(2), x))(X).dtype == np.float32
    assert opreg.function(lambda x: np.float64(0.1) < x)(np.float32([0.1])).tolist() == [False]
    assert opreg.function(lambda x: np.int8([1]) / x)(np.int8([2])).dtype == np.float32


def test_a_mask_beside_numbers_counts_as_zeros_and_ones():
    def masked(x):
        return x * (x > 0) + np.array([True, False]) * x - (x < 0)

    x = np.array([-2, 3], np.float32)
    np.testing.assert_array_equal(opreg.function(masked)(x), masked(x), strict=True)


def test_a_python_int_beyond_the_dtype_compares_but_does_not_add():
    assert opreg.function(lambda x: np.less(x, 300))(np.uint8([200])).tolist() == [True]
    with pytest.raises(OpError, match="300"):
        opreg.function(lambda x: np.add(x, 300))(np.uint8([200]))


def test_tensors_lead_to_their_graph_from_outside():
    with opreg.Graph() as graph:
        x = opreg.placeholder("float32", "[b,3,4]")
    np.testing.assert_array_equal(graph.run(np.tanh(x[[-1]].mean(1)) + 1, {x: X}), np.tanh(X[[-1]].mean(1)) + 1)


def test_arithmetic_on_sizes_stays_symbolic():
    flatten = opreg.function(lambda x: x.reshape(np.int64(2) * x.shape[0], np.prod(x.shape[1:]) // 2))
    assert [flatten(x).shape for x in (X, X[:1, :2])] == [(4, 6), (2, 4)]
    assert flatten.trace_count == 1


def test_a_shape_is_still_a_static_argument():
    assert opreg.function(lambda x, shape: x.reshape(shape.as_list()))(X, opreg.Shape([6, 4])).shape == (6, 4)


def test_code_for_the_array_api_serves_arrays_and_tensors():
    def causal_softmax(x):
        xp = x.__array_namespace__()
        steps = xp.arange(x.shape[-1], device=x.device)
        scores = xp.where(steps <= xp.arange(x.shape[-2])[:, None], x, xp.finfo(x.dtype).min)
        weights = xp.exp(scores - xp.max(scores, axis=-1, keepdims=True)) + xp.zeros(x.shape, dtype=xp.float32)
        return xp.astype(weights / xp.linalg.vector_norm(weights, axis=-1, keepdims=True, ord=1), xp.float64)

    traced = opreg.function(causal_softmax)
    for x in (X, X.T):
        np.testing.assert_allclose(traced(x), causal_softmax(x), rtol=1e-6, strict=True)
    assert traced.trace_count == 1


@pytest.mark.parametrize(
    "text",
    [
        "einops.rearrange(x, 'b n (h d) -> (b h) n d', h=2)",
        "einops.rearrange([x, x], 'k b ... -> b (k ...)')",
        "einops.reduce(x, 'b n (d 2) -> d b', 'mean')",
        "einops.reduce(x > 5, 'b n d -> b 1', 'any')",
        "einops.repeat(x, 'b n d -> b (n r) k d', r=2, k=x.shape[0])",
        "einops.einsum(x, x, 'b n d, b m d -> b n m')",
        "einops.unpack(*einops.pack([x, x[:, 0]], 'b * d'), 'b * d')[0]",
        "x * einops.parse_shape(x, 'b _ _')['b']",
    ],
)
def test_einops_traces_once_for_all_sizes(text):
    function = eval(f"lambda x: {text}", {"einops": pytest.importorskip("einops")})
    traced = opreg.function(function)
    for x in (X, np.arange(90, dtype="float32").reshape(3, 5, 6)):
        np.testing.assert_array_equal(traced(x), function(x), strict=True)
    assert traced.trace_count == 1


def test_einops_through_the_array_api():
    rearrange = pytest.importorskip("einops.array_api").rearrange
    for function in (lambda x: rearrange(x, "b n d -> n (b d)"), lambda y: rearrange(y, "b n d -> n (b d)")):
        np.testing.assert_array_equal(opreg.function(function)(X), function(X))


def test_the_implementation_loads_on_first_use():
    program = """
import sys, numpy as np, opreg
opreg.function(lambda x: np.ones(2) * x[1:])(np.ones(3))
print([name for name in sys.modules if "opreg.ops.numpy" in name or "einops" in name])
"""
    output = subprocess.run(
        [sys.executable, "-c", program], cwd=Path(__file__).parents[2], capture_output=True, text=True
    )
    assert output.stdout == "[]\n"


def test_the_docs_list_only_what_traces():
    page = (Path(__file__).parents[2] / "docs" / "numpy.md").read_text("utf-8")
    methods, _, *rows = page.partition("## What traces")[2].partition("\n\nAny other")[0].splitlines()[4:]

    def listed(row):
        return {name for group in row.split("|")[2].split("`")[1::2] for name in group.split()} - {"like="}

    assert listed(methods) <= set(dir(opreg.Tensor))
    assert len(rows) > 10
    assert set().union(*map(listed, rows)) <= {name.rpartition(".")[2] for name in FUNCTIONS}
