import inspect
import pickle

import numpy as np
import pytest

import opreg
from opreg import errors, raw_ops


@pytest.fixture(autouse=True)
def scope():
    with opreg.registry_scope():
        opreg.register_op("Scale", ["x: T", "bias: T?"], ["y: T"], ["T: {float, double, int64}", "by: int >= 1 = 2"])
        opreg.shape_fn("Scale")(lambda c: c.input("x"))
        yield


def add_kernel(result, **options):
    opreg.kernel("Scale", **options)(lambda x, bias: np.full_like(x, result))


def scale(dtype="float32"):
    return raw_ops.Scale(x=np.ones(1, dtype)).item()


def test_the_function_derives_from_the_declaration():
    @opreg.kernel("Scale")
    def kernel(x, bias, *, by):
        return x * by + (0 if bias is None else bias)

    assert str(inspect.signature(raw_ops.Scale)) == "(x, bias=None, *, T=None, by=2, name=None)"
    assert "by: int >= 1 = 2" in raw_ops.Scale.__doc__
    for _ in range(2):  # The second call takes the cached path.
        assert raw_ops.Scale([1, 2], by=3).dtype == np.int64
        result = raw_ops.Scale(np.ones(2), 1)
        assert result.dtype == np.float64 and result.tolist() == [3, 3]


@pytest.mark.parametrize(
    "arguments, error, message",
    [
        ({}, errors.InvalidArgumentError, "input x is missing"),
        ({"x": 1.0, "bye": 1}, TypeError, "did you mean 'by'"),
        ({"x": 1.0, "by": 0}, errors.InvalidArgumentError, "at least 1"),
        ({"x": 1.0, "by": 1.5}, errors.DTypeError, "kind int"),
        ({"x": np.ones(1, "f"), "bias": np.ones(1)}, errors.DTypeError, "bias must have the dtype of x"),
        ({"x": np.ones(1, "i8"), "bias": 0.5}, errors.DTypeError, "Python float"),
        ({"x": np.ones(1, "i4")}, errors.DTypeError, "one of float32, float64, int64"),
        ({"x": [[1.0], []]}, errors.InvalidArgumentError, "ragged.constant"),
    ],
)
def test_bad_calls(arguments, error, message):
    add_kernel(1)
    with pytest.raises(error, match=message) as caught:
        raw_ops.Scale(**arguments)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert str(copy) == str(caught.value) and copy.op == "Scale" and __file__ in copy.location


def test_kernel_choice():
    add_kernel(1)
    add_kernel(2, types={"T": ["float64"]}, priority=1)
    add_kernel(3, priority=-1, label="slow")
    add_kernel(4, device="Toy")
    assert (scale(), scale("float64")) == (1, 2)
    with opreg.use_kernels(label="slow"):
        assert scale("float64") == 3
    with opreg.use_kernels(device="Toy"):
        assert scale() == 4 and opreg.identity(7) == 7
    with opreg.use_kernels(label="sloww"), pytest.raises(errors.NotFoundError, match="did you mean 'slow'"):
        scale()
    assert "-> <lambda> (CPU, T in {float64}, priority 1)" in opreg.explain("Scale", x=np.ones(1))


def test_a_miss_lists_what_is_registered():
    add_kernel(1, types={"T": "float32"})
    with pytest.raises(errors.NotFoundError, match=r"(?s)Scale.*T=int64.*T in \{float32\}"):
        scale("int64")


def test_scopes_undo_and_invalidate():
    add_kernel(1)
    traced = opreg.function(lambda x: raw_ops.Scale(x))
    assert scale() == traced(np.ones(1)) == 1
    with opreg.registry_scope():
        add_kernel(2, priority=5)
        opreg.register_op("Fleeting")
        assert scale() == traced(np.ones(1)) == 2 and hasattr(raw_ops, "Fleeting")
    assert scale() == traced(np.ones(1)) == 1 and not hasattr(raw_ops, "Fleeting")


def test_a_rerun_replaces_and_another_module_clashes():
    def run(module, file, result, extra=""):
        source = f"import opreg\n\n@opreg.kernel('Scale'{extra})\ndef k(x, bias): return x * {result}"
        exec(compile(source, file, "exec"), {"__name__": module})

    run("__main__", "cell-1", 1)
    run("__main__", "cell-2", 2)
    assert scale() == 2
    with pytest.raises(errors.AlreadyExistsError, match=r"cell-2:3 and at other\.py:3.*replace=True"):
        run("other", "other.py", 3)
    run("other", "other.py", 3, ", replace=True")
    assert scale() == 3


@pytest.mark.parametrize(
    "kernel, message",
    [
        (lambda x: x, "has 2 inputs"),
        (lambda x, bias, by: x, "keyword-only"),
        (lambda x, bias, *, bye: x, "did you mean 'by'"),
        (lambda bias, x: x, "out of order"),
    ],
)
def test_a_kernel_must_fit_the_schema(kernel, message):
    with pytest.raises(errors.InvalidArgumentError, match=message):
        opreg.kernel("Scale")(kernel)


@pytest.mark.parametrize("kernel", [lambda x, bias: x.astype("f8"), lambda x, bias: x[1:], lambda x, bias: None])
def test_a_wrong_result_names_the_kernel(kernel):
    opreg.kernel("Scale")(kernel)
    for call in (raw_ops.Scale, opreg.function(lambda x: raw_ops.Scale(x) + 1)):
        with pytest.raises(errors.KernelError, match=r"test_registry\.py"):
            call(np.ones(2, "f"))


def test_versions():
    opreg.register_op("Scale", ["x: T"], ["y: T"], ["T: type"], version=7)
    opreg.shape_fn("Scale", since=7)(lambda c: [7])
    x = {"x": opreg.TensorSpec("[n]", "float32")}
    assert [str(opreg.infer_op("Scale", x, version=v)[0].shape) for v in (6, 7, None)] == ["[n]", "[7]", "[7]"]


@pytest.mark.parametrize(
    "part, spec, column, message",
    [
        ("inputs", "x T", 3, "expected ':'"),
        ("inputs", "x: flaot", 4, "did you mean 'float'"),
        ("inputs", "x: N * float", 4, "N: int"),
        ("attrs", "a: {int32, int65}", 12, "not a dtype"),
        ("attrs", "a: int >= 2 = 1", 15, "at least 2"),
        ("attrs", "a: float >= 2", 10, "minimum"),
    ],
)
def test_a_bad_spec_points_at_the_column(part, spec, column, message):
    with pytest.raises(errors.FormatError, match=f"{message}.*column {column}\n"):
        opreg.OpDef.parse("Bad", **{part: [spec]})


def test_docs_come_from_specs_and_from_onnx():
    pytest.importorskip("onnx")
    op = opreg.OpDef.parse("G", ["DATA: float  # Mine.", "I: int32"], ["y: float"], inherit_onnx="Gather")
    assert op.arg_doc(op.inputs[0]) == "Mine." and "indices" in op.arg_doc(op.inputs[1]) and "axis" in op.doc


@pytest.mark.parametrize(
    "value, dtype",
    [(1, "int32"), (2**40, "int64"), ([1, 2.5], "float32"), (True, "bool"), ("é", "O"), (np.ones(1, ">f8"), "float64")],
)
def test_free_dtypes(value, dtype):
    assert opreg.identity(value).dtype == opreg.identity(value).dtype == np.dtype(dtype)


def test_python_ints_never_wrap():
    for value in (1, 1, 127):
        assert raw_ops.AddV2(np.zeros(1, "i1"), value).tolist() == [value]
    with pytest.raises(errors.InvalidArgumentError, match="300"):
        raw_ops.AddV2(np.zeros(1, "i1"), 300)
