import numpy as np
import pytest

import opreg
from opreg import errors, raw_ops
from opreg.transforms import known_value

X, BIAS = np.array([[-1.0, 0.5, 2.0], [0.25, -3.0, 1.0]], "f"), np.array([0.5, -1.0, 2.0], "f")


@pytest.fixture(autouse=True)
def scope():
    with opreg.registry_scope():
        opreg.register_op("BiasTanh", ["x: T", "bias: T"], ["y: T"], ["T: {float, double}", "gain: float = 1"])

        @opreg.decomposition("BiasTanh")
        def bias_tanh(op):
            x, bias = op.inputs
            return opreg.tanh(x + bias) * op.attr("gain")

        yield


def define(name, inputs, function, outputs=("y: float",), **options):
    opreg.register_op(name, inputs, outputs, **options)
    opreg.decomposition(name)(function)
    return getattr(raw_ops, name)


def test_a_declaration_and_a_decomposition_are_a_whole_op():
    report = opreg.testing.check_op("BiasTanh", x=X, bias=BIAS, gain=2.0)
    assert report.gradient_order == 2 and not report.imprecise
    np.testing.assert_allclose(raw_ops.BiasTanh(X, BIAS, gain=2), 2 * np.tanh(X + BIAS), 1e-6)


@pytest.mark.parametrize("rewrite", [True, False])
def test_a_graph_keeps_the_op_and_runs_its_parts(rewrite):
    with opreg.Graph() as g:
        x = opreg.placeholder("float32", "[n,3]")
        y = raw_ops.BiasTanh(x, BIAS)
    assert (y.op.type, str(y.shape)) == ("BiasTanh", "[n,3]")
    np.testing.assert_allclose(g.run(y, {x: X}, rewrite=rewrite), np.tanh(X + BIAS), 1e-6)
    assert "= BiasTanh(" not in opreg.explain(g, y)


def test_errors_name_the_op_that_was_written():
    lookup = define("Lookup", ["table: float", "ids: int32"], lambda op: opreg.gather(*op.inputs) * 2.0)
    with pytest.raises(errors.ShapeError, match=r"^BiasTanh.*broadcast"):
        raw_ops.BiasTanh(X, BIAS[:2])
    with opreg.Graph(), pytest.raises(errors.ShapeError, match=r"^BiasTanh 'mine'"):
        raw_ops.BiasTanh(X, BIAS[:2], name="mine")
    for call in (lookup, opreg.function(lookup)):
        with pytest.raises(errors.OutOfRangeError, match=r"^Lookup.* = 7 is not in"):
            call(X, np.array([7], "int32"))


def test_a_known_result_does_not_excuse_its_parts():
    count = define("Count", ["x: float", "ids: int32"], lambda op: opreg.size(opreg.gather(*op.inputs)), ["n: int32"])
    assert opreg.function(count)(BIAS, np.array([2, 2], "int32")) == 2
    with pytest.raises(errors.OutOfRangeError, match=r"^Count.* = 7 is not in"):
        opreg.function(count)(BIAS, np.array([2, 7], "int32"))


def test_requirements_are_inherited():
    with opreg.Graph() as g:
        raw_ops.BiasTanh(opreg.placeholder("float32", "[n]"), BIAS, name="mine")
    assert [(r.node, str(r)) for r in g.requirements] == [("mine", "n == 1 or n == 3")]


def test_what_only_a_run_can_tell_is_read_then():
    def first_rows(op):
        x, count = op.inputs
        return opreg.stack([x[i] for i in range(int(known_value(count)))]) * (2.0 if x.shape[1] > 2 else 3.0)

    head = define("Head", ["x: float", "count: int32"], first_rows)
    with opreg.Graph() as g:
        x, count = opreg.placeholder("float32"), opreg.placeholder("int32", [])
        y = head(x, count)
    for data, rows, factor in ((X, 1, 2), (X, 2, 2), (X.T, 2, 3), (X, 1, 2)):
        assert g.run(y, {x: data, count: rows}).tolist() == head(data, rows).tolist() == (data[:rows] * factor).tolist()


def test_a_branch_on_a_size_holds_for_every_size():
    op = define("Sized", ["x: float"], lambda op: op.inputs[0] * (2.0 if op.inputs[0].shape[0] == 3 else 1.0))
    traced = opreg.function(op)
    assert [traced(np.ones(n, "f"))[0] for n in (2, 3, 4, 3)] == [1, 2, 1, 2]


def test_rules_of_its_own_win_and_are_held_to_it():
    opreg.kernel("BiasTanh")(lambda x, bias: np.tanh(x - bias))
    np.testing.assert_allclose(raw_ops.BiasTanh(X, BIAS), np.tanh(X - BIAS))
    with pytest.raises(AssertionError, match="disagrees with the reference, bias_tanh"):
        opreg.testing.check_op("BiasTanh", x=X, bias=BIAS)


def test_effects_come_from_the_parts():
    def positive(op):
        opreg.debugging.assert_positive(op.inputs[0])
        return op.inputs[0]

    noisy = define("Noisy", ["x: float"], lambda op: op.inputs[0] + opreg.random.uniform([3]))
    guarded = define("Positive", ["x: float"], positive)
    assert opreg.function(lambda x: noisy(x) - noisy(x))(BIAS).any()
    with pytest.raises(errors.InvalidArgumentError, match=r"^Positive"):
        opreg.function(lambda x: [guarded(x), x + 1][1])(BIAS)
    with pytest.raises(errors.NotFoundError, match="stateful"):
        opreg.grad(noisy)(BIAS)


def test_one_input_given_twice_gets_both_gradients():
    slope = opreg.grad(lambda x: raw_ops.BiasTanh(x, x))(BIAS)
    np.testing.assert_allclose(slope, 2 / np.cosh(2 * BIAS) ** 2, 1e-4)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda op: opreg.cast(op.inputs[0], "int32"), "gave int32.* for y, which must be float32"),
        (lambda op: None, "gave nothing for y"),
        (lambda op: raw_ops.Bad(op.inputs[0]), "leads back to Bad"),
    ],
)
def test_a_broken_decomposition_is_named(function, message):
    with pytest.raises(errors.KernelError, match=message):
        define("Bad", ["x: float"], function)(BIAS)


def test_it_serves_an_unknown_onnx_op(tmp_path):
    onnx = pytest.importorskip("onnx")
    text = '<ir_version: 10, opset_import: ["": 18, "acme": 1]> g (float[n,3] x, float[3] b) => (float[] y)'
    onnx.save(onnx.parser.parse_model(text + "{ y = acme.Shift<by=2.0>(x, b) }"), tmp_path / "m.onnx")

    @opreg.decomposition("acme::Shift")
    def shift(op):
        x, bias = op.inputs
        return x + bias * op.attr("by")

    g = opreg.load(tmp_path / "m.onnx")
    assert str(g.tensor("y").spec) == "float32[n,3]" and opreg.check(g) == []
    y, slope = g.run(["y", opreg.gradients(g.outputs, g.inputs)[1]], {"x": X, "b": BIAS})
    assert y.tolist() == (X + 2 * BIAS).tolist() and slope.tolist() == [4, 4, 4]


def test_the_parts_of_a_decomposition_that_gave_up_are_not_run():
    traced = opreg.function(lambda rows: opreg.raw_ops.MatrixDiagV3([1, 2], 0, rows, 2, 7))
    assert traced(np.array(3, "int32")).tolist() == [[1, 7], [7, 2], [7, 7]]
