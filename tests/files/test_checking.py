"""What `check` says of an error's sizes, and of requirements."""

import itertools
import pickle
import random

import numpy as np
import pytest

import opreg
from opreg.analysis.provenance import Tracer
from opreg.analysis.solving import is_impossible, simplified
from opreg.shapes.parsing import parse_condition
from opreg.shapes.requirements import Requirement


@pytest.fixture
def load(tmp_path):
    def write_and_load(text):
        (tmp_path / "g.opg").write_text("opreg = 1\n" + text.replace("; ", "\n"))
        return opreg.load(tmp_path / "g.opg")

    with opreg.registry_scope():
        yield write_and_load


def errors(graph, **options):
    return [finding for finding in opreg.check(graph, **options) if finding.severity == "error"]


def paths(chains):
    return {chain.subject: " ".join(step.node for step in chain.steps) for chain in chains}


@pytest.mark.parametrize(
    "text, expected",
    [
        (  # Only the sizes that clash, each along its own axis.
            "x: float32[n,4]; w: float32[4,3]; v: float32[3,5]; h = MatMul(x, w); t = Transpose(v, [1, 0]); "
            "y = MatMul(h, t)",
            {"a.shape[1] = 3": "h w", "b.shape[0] = 5": "t v"},
        ),
        (  # Of two clashes, the first.
            "a: float32[2,3]; b: float32[4,5]; y = AddV2(a, b)",
            {"x.shape[0] = 2": "a", "y.shape[0] = 4": "b"},
        ),
        (  # Of two checks that fail, the one that the message is about.
            "a: float32[4,n,16]; b: float32[8,8,n]; y = BatchMatMulV2(a, b)",
            {"x.shape[2] = 16": "a", "y.shape[1] = 8": "b"},
        ),
        (  # Through the values of small tensors. The batch is on both sides, and innocent.
            "x: float32[n,6]; z: float32[n,7]; s = Shape(z); y = Reshape(x, s)",
            {"tensor.shape[1] = 6": "x", "shape[1] = 7": "s z"},
        ),
        (  # The batch cancels in the -1.
            "x: float32[n,6]; b: float32[4]; s = Shape(x); k = Slice(s, [0], [1]); to = ConcatV2([k, [-1, 2]], 0); "
            "r = Reshape(x, to); t = Transpose(r, [0, 2, 1]); y = AddV2(t, b)",
            {"x.shape[2] = 3": "t r x", "y.shape[0] = 4": "b"},
        ),
        (
            "x: float32[n,3]; e = ExpandDims(x, 0); r = Relu(e); y = MatMul(r, x)",
            {"the rank of a is 3": "r e"},
        ),
        (  # A clash with another node's requirement.
            "x: float32[2,n]; u: float32[3,1]; v: float32[4,1]; first = MatMul(x, u); r = Relu(x); y = MatMul(r, v)",
            {"a.shape[1] = n": "r x", "b.shape[0] = 4": "v"},
        ),
        ("a: float32[2]; b: int32[2]; y = AddV2(a, b)", {}),
    ],
)
def test_an_error_traces_the_sizes_that_clash(load, text, expected):
    (error,) = errors(load(text))
    assert (error.node, paths(error.chains)) == ("y", expected)
    assert pickle.loads(pickle.dumps(error)).chains == error.chains


def test_how_an_error_prints(load, tmp_path):
    (error,) = errors(load("x: float32[n,4]; b: float32[9]; c = ConcatV2([x, x], 1); r = Relu(c); y = AddV2(r, b)"))
    assert str(error).splitlines() == [
        "error: AddV2 'y': shapes [n,8] and [9] must broadcast",
        "  x: float32[n,8]   y: float32[9]",
        f"  at {tmp_path / 'g.opg'}:6",
        "  x.shape[1] = 8, from",
        "    Relu      axis 1 of [n,8]  r",
        "    ConcatV2  axis 1 of [n,8]  c",
        "      made from values[0].shape[1] = 4, values[1].shape[1] = 4",
        "    input     axis 1 of [n,4]  x",
        "  y.shape[0] = 9, from input 'b'",
    ]


def test_a_long_chain_prints_short(load):
    steps = "".join(f"x{i + 1} = Transpose(x{i}, [1, 0]); " for i in range(100))
    (error,) = errors(load(f"x0: float32[2,3]; b: float32[4]; {steps}y = AddV2(x100, b)"))
    assert len(error.chains[0].steps) == 101
    assert len(error.chains[0].lines()) == 8 and "  ... 95 more nodes" in error.chains[0].lines()


def test_custom_ops_are_traced_too(load):
    opreg.register_op("Flip", ["x: float"], ["y: float"])
    opreg.shape_fn("Flip")(lambda c: [2 * c.input("x")[1], c.input("x")[0]])
    graph = load("x: float32[a,b]; y = Flip(x)")
    assert [chain.steps[-1].what for chain in Tracer().shape(graph.tensor("y"))] == [
        "axis 1 of [a,b]",
        "axis 0 of [a,b]",
    ]


@pytest.mark.parametrize(
    "text, node, note",
    [
        ("x: float32[n]; z = my.Op(x); y = Relu(z)", "z", "lost here: the op is unknown"),
        ("x: float32[2,3]; z = MatMul(x, x); y = Relu(z)", "z", "lost here: this node fails"),
        ("x: float32[...]; y = Relu(x)", "x", "it is not declared"),
        ("x: float32[?]; y = Relu(x)", "x", "it has no name"),
        ("x: bool[n]; z = Where(x); y = Abs(z)", "z", "it depends on the data, with where_n <= n"),
        ("s: int32[1]; t = Mul(s, s); y = Fill(t, 1.0)", "s", "its value is known only when it is fed"),
        ("s: int32[k]; y = Fill(s, 1.0)", "y", "lost here: the value of dims is not known"),
    ],
)
def test_where_a_dim_was_lost(load, text, node, note):
    last = Tracer().shape(load(text).tensor("y"))[0].steps[-1]
    assert (last.node, last.note) == (node, note)


def test_an_echo_is_left_out_but_another_fault_is_not(load):
    start = "x: float32[n,6]; s = Shape(x); to = Mul(s, [1, 2]); wrong = Reshape(x, to); b: float32[6]; "
    assert [e.node for e in errors(load(start + "echo = AddV2(wrong, b); other = MatMul(b, b)"))] == ["wrong", "other"]


def test_requirements_are_simplified_and_not_repeated(load):
    text = "x: float32[n]; a = Reshape(x, [-1, 2]); b = Reshape(x, [-1, 2]); "
    graph = load(text + "c = Slice(x, [0], [4]); d = Slice(x, [0], [8])")
    assert [(f.node, str(f.condition)) for f in opreg.check(graph)] == [("a", "n % 2 == 0"), ("d", "n >= 8")]
    assert [f.node for f in opreg.check(graph, assume=["n >= 10"])] == ["a"]
    assert opreg.check(graph, inputs={"x": "[10]"}) == []


def test_a_fault_that_no_value_of_a_size_survives_is_an_error(load):
    text = "x: float32[n]; k: float32[5]; a = AddV2(x, k); c: float32[20]; s = Shape(x); to = ConcatV2([s, [-1]], 0); "
    graph = load(text + "r = Reshape(c, to); w: float32[10,1]; y = MatMul(r, w)")
    (error,) = errors(graph)
    assert error.node == "y" and "node 'a' needs n == 1 or n == 5" in error.message


def test_an_input_that_is_assumed_empty_may_be(load):
    graph = load("x: float32[n,6]; s = Shape(x); to = Mul(s, [1, 2]); y = Reshape(x, to)")
    assert "only empty inputs" in errors(graph)[0].message
    assert opreg.check(graph, assume="n == 0") == []
    assert graph.run("y", {"x": np.ones((0, 6), "f")}).shape == (0, 12)


def test_refutation_and_simplification_agree_with_brute_force():
    rng, refuted = random.Random(0), 0
    forms = ["{a} == {i} or {a} == {j}", "{a} <= {i}", "{a} + {b} == {j}", "{a}*{b} >= {i}", "12//({a} + 1) == {i}"]
    forms += ["{a} == {b} or {a} == 1", "{a} % 2 == 0", "{a} != {j}"]
    points = [{"n": n, "m": m} for n, m in itertools.product(range(14), repeat=2)]
    for _ in range(150):
        texts = []
        for form in rng.choices(forms, k=4):
            a, b = rng.sample("nm", 2)
            texts.append(form.format(a=a, b=b, i=rng.randrange(6), j=rng.randrange(6)))
        requirements = [Requirement(c) for c in map(parse_condition, texts) if not isinstance(c, bool)]
        allowed = [p for p in points if all(r.condition.holds(p) for r in requirements)]
        if is_impossible([r.condition for r in requirements]):
            refuted += 1
            assert all(0 in point.values() for point in allowed), texts
        else:
            kept = simplified((), requirements)
            assert [p for p in points if all(r.condition.holds(p) for r in kept)] == allowed, texts
    assert refuted > 20
