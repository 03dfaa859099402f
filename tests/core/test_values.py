"""Symbolic values: what inference claims of sizes that are computed, and what plans settle ahead of a run."""

import numpy as np
import pytest

import opreg
from opreg.runtime.planner import Planner
from opreg.runtime.request import Request
from opreg.shapes import Dim, evaluate

SIZES = [0, 1, 2, 3, 7, 200, 1291, 46_341, 65_536, 1_000_003]


def wide(x):
    return opreg.cast(x, "int64")


def narrow(x):
    return opreg.cast(x, "int32")


def graph_of(compute, dtype="int32"):
    """`y` has `compute(n)` rows, and no memory."""
    with opreg.Graph() as graph:
        x = opreg.placeholder("bool", "[n]", "x")
        count = compute(opreg.size(x, out_type=dtype))
        y = opreg.raw_ops.Fill(opreg.stack([count, 0]), False)
    return graph, count, y


def run(graph, fetch, size, **options):
    return graph.run(fetch, {"x": np.zeros(size, bool)}, **options)


WRAPPING = {
    "hash": lambda n: (n * 1103515245 + 12345) % 1000,
    "cancelled": lambda n: n * 1_000_000 % 1000,
    "square": lambda n: n * n,
    "square halved": lambda n: n * n // 2,
    "cube": lambda n: opreg.abs(n**3) % 11,
    "product": lambda n: opreg.reduce_prod(opreg.stack([n, n, n])) % 7,
    "greatest": lambda n: opreg.reduce_max(opreg.stack([n * 40_000, 5])),
    "compared": lambda n: opreg.where(n * 40_000 >= 0, 1, 2),
    "widened": lambda n: wide(n * n) - wide(n) * wide(n),
    "narrowed": lambda n: narrow(wide(n) * 2**32 + 3),
    "narrowed and divided": lambda n: narrow(wide(n) * 40_000) // 40_000,
    "int64 hash": lambda n: wide(n) * 6364136223846793005 % 10,
    "int64 power": lambda n: wide(n) ** 4 % 10,
    "through float32": lambda n: narrow(opreg.cast(n * 31, "float32") * 0.5),
}


@pytest.mark.parametrize("name", WRAPPING)
def test_no_claim_is_contradicted_by_wrap_around(name):
    graph, count, y = graph_of(WRAPPING[name])
    claim = y.shape[0]
    for size in SIZES:
        expected = int(WRAPPING[name](opreg.constant(size)))
        assert run(graph, count, size) == run(graph, count, size, rewrite=False) == expected
        is_stated = isinstance(claim, int) or claim.is_named
        if is_stated and all(r.condition.holds({"n": size}) for r in graph.requirements if r.is_assumption):
            assert evaluate(claim, {"n": size}) == expected


@pytest.mark.parametrize(
    "compute",
    [lambda d: wide(d * 3) - wide(d) * 3, lambda d: wide(narrow(wide(d) * 4)) - wide(d) * 4, lambda d: d * 3 % 3],
)
def test_data_may_wrap_around(compute):
    with opreg.Graph() as graph:
        result = compute(d := opreg.placeholder("int32", []))
    assert opreg.get_static_value(result) is None
    assert graph.run(result, {d: 2**30}) == compute(opreg.constant(2**30)) != 0


def test_a_count_from_data_may_wrap_around():
    with opreg.Graph() as graph:
        x = opreg.placeholder("bool", "[n]", "x")
        result = opreg.size(opreg.where(~x)) * 1500 % 1500
    assert run(graph, result, 1_500_000) == opreg.constant(1_500_000) * 1500 % 1500 != 0


@pytest.mark.parametrize(
    "compute, expected",
    [
        (lambda n: n * 768 // 64, "12*n"),
        (lambda n: opreg.where(n < 4, 4, n), "max(n, 4)"),
        (lambda n: opreg.where((n > 2) & (n > 5), n, 5), "max(n, 5)"),
        (lambda n: n + narrow(n >= 0), "n + 1"),
        (lambda n: opreg.nn.relu(n - 3), "max(n - 3, 0)"),
        (lambda n: wide(n) ** 2, "n*n"),
    ],
)
def test_ordinary_arithmetic_is_followed_without_assumptions(compute, expected):
    graph, _, y = graph_of(compute)
    assert (str(y.shape[0]), graph.requirements) == (expected, [])


def test_the_count_of_a_tensor_is_taken_to_fit():
    with opreg.Graph() as graph:
        x = opreg.placeholder("float32", "[b,s,4096]")
        y = opreg.reshape(x, [opreg.size(x) // 64, 64])
    assert (str(y.shape), opreg.check(graph)) == ("[64*b*s,64]", [])


def test_a_size_that_may_overflow_is_an_assumption():
    (finding,) = opreg.check(graph_of(lambda n: n * 40_000)[0])
    assert "assume n <= 53687" in finding.message


def test_a_shape_function_reads_no_symbolic_floats_or_bools():
    seen = []
    with opreg.registry_scope():
        opreg.register_op("Peek", inputs=["a: float32", "b: bool"], outputs=["y: float32"])
        opreg.kernel("Peek")(lambda a, b: a)
        opreg.shape_fn("Peek")(lambda c: seen.extend([c.value("a"), c.value("b")]) or c.input("a"))
        peek = opreg.function(lambda x: opreg.raw_ops.Peek(opreg.cast(opreg.size(x), "float32"), opreg.size(x) > 9))
        assert peek(np.ones(5)) == 5
    assert all(value is None or not value.dtype.hasobject for value in seen)


def planned_dims(graph, fetch, size):
    request = Request([fetch], [], graph.inputs)
    plan, _ = Planner(request).plan_for(((size,),))
    return str(plan.graph.outputs[0].shape)


@pytest.mark.parametrize(
    "compute, expected",
    [
        (lambda x: opreg.zeros([512], "bool")[: opreg.size(x)], {9: "[n]", 511: "[n]", 600: "[512]"}),
        (lambda x: x[3:], {9: "[n - 3]", 2: "[0]"}),
        (lambda x: x[1:] & x[: opreg.size(x) // 2], {2: "[n - 1]", 3: "[n - 1]"}),
        (lambda x: opreg.zeros([narrow(opreg.cast(opreg.size(x), "float32") * 0.5)]), {9: "[n//2]"}),
    ],
)
def test_a_plan_decides_by_its_sizes_and_serves_only_those_that_agree(compute, expected):
    with opreg.Graph() as graph:
        y = compute(opreg.placeholder("bool", "[n]", "x"))
    assert {size: planned_dims(graph, y, size) for size in expected} == expected
    for size in expected:
        assert run(graph, y, size).shape == compute(np.zeros(size, bool)).shape


def test_dims_outside_a_plan_stay_general():
    with opreg.Graph():
        x = opreg.placeholder("bool", "[n]")
        assert x[3:].shape[0] == opreg.shapes.dim_max(Dim.symbol("n") - 3, 0)
