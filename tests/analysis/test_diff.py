import json

import numpy as np
import pytest

import opreg
from opreg.analysis import diff
from opreg.cli import main

PLAIN = "x: float32[n,4]; y = Relu(x)"


def write(path, text):
    ending = "" if "outputs" in text else "\noutputs = y"
    path.write_text("opreg = 1\n" + text.replace("; ", "\n") + ending + "\n")
    return path


def compare(folder, old, new, **options):
    return diff(write(folder / "old.opg", old), write(folder / "new.opg", new), **options)


def outcome(graph, shapes):
    try:
        return [y.shape for y in graph.call({name: np.ones(shape, np.float32) for name, shape in shapes.items()})]
    except opreg.errors.OpError:
        return None


@pytest.mark.parametrize(
    "old, new, text",
    [
        (PLAIN, "x: float32[1,4]; y = Relu(x)", "it needs n == 1"),
        (PLAIN, "x: float32[n,5]; y = Relu(x)", "was float32[n,4], and is float32[n,5]"),
        (PLAIN, "x: float32[m,4]; r = Reshape(x, [-1, 8]); y = Reshape(r, [-1, 4])", "now requires n % 2 == 0"),
        (PLAIN, "x: float32[n,4]; y = Reshape(x, [2, 4])", "now requires n == 2"),
        (PLAIN, "x: float32[n,4]; y = Reshape(x, [1, -1])", "the output 'y' was float32[n,4], and is float32[1,4*n]"),
        (PLAIN, "x: float32[n,4]; y = MatMul(x, [[1.0]])", "MatMul 'y' now fails"),
        ("x: float32[a,b]; y = Relu(x)", "x: float32[n,n]; y = Relu(x)", "it needs a == b"),
        ("x: float32[a,b]; y = Relu(x)", "x: float32[a,b]; y = Transpose(x, [1, 0])", "is float32[b,a]"),
        ("x: float32[?,4]; y = Relu(x)", "x: float32[?,4]; y = Reshape(x, [2, 4])", "now requires x.shape[0] == 2"),
        ("x: float32[n]; y = Relu(x)", "x: float32[n]; y = StridedSlice(x, [0], [9000], [1])", "9000 in place of 9001"),
    ],
)
def test_a_break_comes_with_an_input_that_shows_it(tmp_path, old, new, text):
    first = compare(tmp_path, old, new).changes[0]
    assert first.effect == "breaking" and text in first.message
    before, after = (outcome(opreg.load(tmp_path / name), first.example) for name in ("old.opg", "new.opg"))
    assert before is not None and after != before


@pytest.mark.parametrize(
    "new, text",
    [
        ("z: float32[n,4]; y = Relu(z)", "the input 'x', float32[n,4], is gone"),
        ("x: float32[n,4]; z: float32[]; y = Mul(x, z)", "the input 'z', float32[], is new and must be fed"),
        ("x: float64[n,4]; y = Relu(x)", "the input 'x' was float32[n,4], and is float64[n,4]"),
        ("x: float32[n]; y = Relu(x)", "the input 'x' was float32[n,4], and is float32[n]"),
        ("x: float32[n,4]; y = IsNan(x)", "the output 'y' was float32[n,4], and is bool[n,4]"),
        ("x: float32[n,4]; z = Relu(x); outputs = z", "the output 'y', float32[n,4], is gone"),
    ],
)
def test_declarations_that_break(tmp_path, new, text):
    found = compare(tmp_path, PLAIN, new)
    assert found.is_breaking and found.changes[0].message == text


@pytest.mark.parametrize(
    "old, new, effects",
    [
        (PLAIN, "x: float32[n,4]; y = Tanh(x)", set()),
        (PLAIN, "x: float32[rows,columns]; y = Relu(x)", {"changed"}),
        ("x: float32[2,4]; y = Relu(x)", PLAIN, {"changed"}),
        (PLAIN, PLAIN + "; z = Exp(x); outputs = y, z", {"changed"}),
        (
            "x: float32[n]; y = Reshape(x, [-1, 4])",
            "x: float32[n]; r = Reshape(x, [-1, 2]); y = Reshape(r, [-1, 4])",
            set(),
        ),
        (PLAIN, "x: float32[n,4]; y = Unheard(x)", {"changed", "unknown"}),
    ],
)
def test_what_breaks_nobody(tmp_path, old, new, effects):
    assert {change.effect for change in compare(tmp_path, old, new).changes} == effects


def test_assumptions_narrow_the_callers(tmp_path):
    new = "x: float32[n,4]; y = Reshape(x, [2, 4])"
    assert not compare(tmp_path, PLAIN, new, assume=["n == 2"]).is_breaking
    assert not compare(tmp_path, PLAIN, new, inputs={"x": "[2,4]"}).is_breaking


def branching(second, by_flag):
    with opreg.Graph() as g:
        x = opreg.placeholder("float32", "[n]", name="x")
        choice = opreg.placeholder("bool", [], name="flag") if by_flag else opreg.reduce_sum(x) > 0
        g.outputs = [opreg.cond(choice, lambda: opreg.reduce_sum(x), lambda: opreg.reduce_sum(second(x)))]
    return g


@pytest.mark.parametrize("by_flag", [True, False])
def test_a_break_in_one_branch(by_flag):
    old, new = branching(opreg.exp, by_flag), branching(lambda x: opreg.reshape(x, [-1, 3]), by_flag)
    (change,) = diff(old, new).changes
    assert change.effect == "breaking" and change.example["x"][0] % 3
    assert change.message.startswith("with flag=false") == by_flag
    assert not diff(new, old).changes and not diff(new, new).changes


def test_a_pinned_flag_leaves_the_other_branch_out():
    old, new = branching(opreg.exp, True), branching(lambda x: opreg.reshape(x, [-1, 3]) @ np.eye(3, dtype="f"), True)
    taken, other = (diff(old, new, inputs={"flag": value}) for value in (True, False))
    assert (taken.is_breaking, taken.new_cost.macs) == (False, 0)
    assert other.is_breaking and other.new_cost.at(n=6).macs == 18 and other.new_cost.is_exact


def test_ragged_inputs():
    def pooling(shape):
        with opreg.Graph() as g:
            g.outputs = {"y": opreg.reduce_sum(opreg.placeholder("float32", shape, name="x"), axis=1)}
        return g

    old = pooling("[b,(w)]")
    verdicts = [diff(old, pooling(shape)).is_breaking for shape in ("[n,(v)]", "[3,(w)]", "[b,w]")]
    assert verdicts == [False, True, True]


def test_an_output_that_is_now_misdeclared():
    pytest.importorskip("onnx")
    from onnx_models import model, node, value

    right, wrong = (model([node("Relu", "x")], [value("x", ["n", 4])], [value("y", ["n", k])]) for k in (4, 5))
    assert diff(right, wrong).changes[0].message == "the output 'y' is now declared float32[n,5], but is float32[n,4]"
    assert not diff(wrong, right).changes and not diff(wrong, wrong).changes


def test_a_decoder_with_fewer_positions(tmp_path):
    pytest.importorskip("onnx")
    from benchmarks.costs import decoder

    long, short = (decoder(str(tmp_path / f"{n}.onnx"), 1, 32, 4, n, has_weights=False) for n in (64, 48))
    example = diff(long, short).changes[0].example
    assert 48 < example["input_ids"][1] + example["past_0"][2] <= 64
    assert not diff(short, long).changes


@pytest.mark.parametrize(
    "options, status, text",
    [
        ("a.opg a.opg", 0, "costs: the same\na.opg -> a.opg: no breaking changes"),
        ("a.opg b.opg", 1, "it shows at x=["),
        ("b.opg a.opg --at n=2", 0, "costs at n=2"),
        ("a.opg b.opg --at n=3", 1, "the new model refuses these sizes"),
        ("a.opg c.opg", 0, "but not all could be compared"),
        ("a.opg b.opg --at m=3", 2, "no size named 'm'"),
        ("a.opg", 2, "diff takes two files"),
        ("a.opg missing.opg", 2, "missing.opg: No such file"),
    ],
)
def test_command(tmp_path, monkeypatch, capsys, options, status, text):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "a.opg", PLAIN)
    write(tmp_path / "b.opg", "x: float32[n,4]; y = Reshape(x, [2, 4])")
    write(tmp_path / "c.opg", "x: float32[n,4]; y = Unheard(x)")
    assert main(["diff", *options.split()]) == status
    assert text in "".join(capsys.readouterr())
    assert main(["diff", "--json", *options.split()]) == status
    assert json.loads(capsys.readouterr().out).get("ok", False) == (status == 0)
