import inspect
import pickle
from typing import Literal, NamedTuple, TypeVar

import numpy as np
import pytest
from numpy.typing import ArrayLike, DTypeLike, NDArray

import opreg
from opreg.errors import AlreadyExistsError, DTypeError, InvalidArgumentError, KernelError
from opreg.testing import check_op

Floats = NDArray[np.floating]
Index = TypeVar("Index", np.int32, np.int64)
rng = np.random.default_rng(0)


class Uniques(NamedTuple):
    values: np.ndarray
    counts: NDArray[np.int64]


def bare(x, y): ...
def plain(x: np.ndarray, bias: np.ndarray | None = None) -> np.ndarray: ...
def fixed(x: NDArray[np.float32], ids: "int64") -> NDArray[np.bool_]: ...  # noqa: F821
def families(x: Floats, ids: NDArray[Index], y: "Floats") -> tuple[NDArray[Index], Floats]: ...
def union(xs: list[NDArray[np.float32 | np.float64]]): ...
def loose(x: ArrayLike, y: ArrayLike | None, *, as_type: DTypeLike = "int8") -> tuple[float, int]: ...
def named(x) -> Uniques: ...
def retyping(x, *, dtype: np.dtype = np.float32): ...
def attrs(T, *, k: int, eps=1e-3, on=True, mode: Literal["a", "b'"] = "a", axes=(0, 1), cap: float | None = None): ...


@pytest.mark.parametrize(
    ("function", "declaration"),
    [
        (bare, "(x: T, y: T; T: type) -> (output: T)"),
        (plain, "(x: T, bias: T?; T: type) -> (output: T)"),
        (fixed, "(x: float, ids: int64) -> (output: bool)"),
        (
            families,
            "(x: T, ids: Index, y: T; T: {half, float, double}, Index: {int32, int64}) -> (output0: Index, output1: T)",
        ),
        (union, "(xs: N * T; T: {float, double}, N: int) -> (output: T)"),
        (loose, "(x: T, y: T?; T: type, as_type: type = int8) -> (output0: T, output1: int64)"),
        (named, "(x: T; T: type) -> (values: T, counts: int64)"),
        (retyping, "(x: T; T: type, dtype: type = float) -> (output: dtype)"),
        (
            attrs,
            "(T: T1; T1: type, k: int, eps: float = 0.001, on: bool = True, mode: {'a', \"b'\"} = 'a', "
            "axes: list(int) = [0, 1], cap: float?) -> (output: T1)",
        ),
    ],
)
def test_declarations(function, declaration):
    assert str(opreg.custom_op(function).op_def) == function.__name__ + declaration


def scalar_input(x, alpha: float): ...
def default_input(x, alpha=2.0): ...
def variadic(*xs): ...
def odd_attr(x, *, table: dict): ...
def no_source(*, n: int): ...
def unresolved(x: "Missing"): ...  # noqa: F821


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (scalar_input, r"put a \* before it"),
        (default_input, r"put a \* before it"),
        (variadic, "take a list"),
        (odd_attr, "the attr table must be annotated as int"),
        (no_source, "no input gives output its dtype"),
        (unresolved, "annotation of x: name 'Missing'"),
    ],
)
def test_functions_that_cannot_be_declared(function, message):
    with pytest.raises(InvalidArgumentError, match=f"{function.__name__}: .*{message}"):
        opreg.custom_op(function)
    assert function.__name__ not in opreg.list_ops()


def test_it_runs_eagerly_in_graphs_and_in_functions():
    @opreg.custom_op("[n,...] -> [n*times,...]")
    def repeat_rows(x: np.ndarray, *, times: int = 2) -> np.ndarray:
        """Each row several times."""
        return np.repeat(x, times, axis=0)

    assert repeat_rows([1, 2]).tolist() == opreg.raw_ops.repeat_rows(x=[1, 2]).tolist() == [1, 1, 2, 2]
    with opreg.Graph() as g:
        x = opreg.placeholder("int32", "[batch,1]")
        y = repeat_rows(x, times=3, name="y")
    assert y.shape == "[3*batch,1]" and y.op.location.startswith(__file__)
    assert g.run("y", {x: [[7]]}).tolist() == [[7]] * 3
    assert opreg.function(repeat_rows)(np.array([5]), times=1).tolist() == [5]
    assert repeat_rows.op_def.doc == repeat_rows.__doc__ == "Each row several times."
    assert list(inspect.signature(repeat_rows).parameters) == ["x", "times"]
    assert check_op(repeat_rows, x=np.ones((2, 3))).imprecise == []


def test_data_dependent_dims():
    @opreg.custom_op("[n] -> [m<=n],[m]", name="Uniques")
    def uniques(x: np.ndarray) -> Uniques:
        return Uniques(*np.unique(x, return_counts=True))

    assert uniques([3, 1, 3]).counts.tolist() == [1, 2]
    with opreg.Graph():
        values, counts = opreg.raw_ops.Uniques(opreg.placeholder("int32", "[n]"))
    assert values.shape == counts.shape and str(values.shape) == "[m]"
    check_op("Uniques", x=[3, 1, 3])


def test_it_is_held_to_its_declaration_as_a_users_op():
    @opreg.custom_op("[n] -> [n]")
    def short(x: Floats):
        return x[1:]

    with pytest.raises(KernelError, match=r"short .* at .*test_custom_op.py:\d+ returned float32\[1\]"):
        short([1.0, 2.0])
    with pytest.raises(DTypeError, match="T must be one of"):
        short(np.arange(2))


def test_a_name_in_use_is_a_clash_unless_replaced():
    with pytest.raises(AlreadyExistsError, match="test_custom_op"):
        opreg.custom_op("[n] -> [n]", name="Relu")(retyping)
    assert opreg.nn.relu([[-1.0]]).tolist() == [[0]]


def test_running_the_definition_again_replaces_it():
    for shape, factor in (("[n] -> [n]", 1), ("[n] -> [2*n]", 2)):

        @opreg.custom_op(shape)
        def tiled(x):
            return np.tile(x, factor)  # noqa: B023

        assert tiled([1]).tolist() == [1] * factor


def test_the_name_may_come_first_and_the_decorators_take_the_function():
    double = opreg.custom_op("Double", shape="[n] -> [n]")(lambda x: 2 * x)
    opreg.gradient(double)(lambda op, grad: 2 * grad)
    opreg.kernel(double, priority=1)(lambda x: x + x)
    report = check_op("Double", x=rng.random(2))
    assert (report.gradient_order, len(report.kernels)) == (2, 2)
    with pytest.raises(DTypeError, match="expected the name of an op"):
        opreg.kernel(bare)


def test_inputs_of_two_dtypes_are_told_to_be_annotated():
    with pytest.raises(DTypeError, match="Annotate indices"):
        opreg.custom_op(bare)(np.ones(2), np.arange(2))


def test_it_pickles_by_name(monkeypatch):
    op = opreg.custom_op(bare)
    monkeypatch.setattr(inspect.getmodule(op.__wrapped__), "bare", op)
    assert pickle.loads(pickle.dumps(op)) is op


@pytest.mark.parametrize("numpy", [False, True])
def test_gradients_are_summed_over_broadcast_batches(numpy):
    @opreg.custom_op("[...,n],[...,n] -> [...]")
    def dot(a: Floats, b: Floats, *, scale: float = 2.0):
        return scale * (a * b).sum(-1)

    @dot.gradient(numpy=numpy)
    def dot_grad(grad, a, b, *, scale):
        return scale * grad[..., None] * b, scale * grad[..., None] * a

    report = check_op(dot, a=rng.random((2, 1, 3)), b=rng.random((4, 3)))
    assert report.gradient_order == (1 if numpy else 2)


@pytest.mark.parametrize("numpy", [False, True])
def test_gradients_with_outputs_lists_integers_and_absent_inputs(numpy):
    @opreg.custom_op("[n],[],[n] -> [n],[]")
    def grow(
        xs: list[Floats], power: NDArray[np.int32], bias: Floats | None = None
    ) -> tuple[Floats, NDArray[np.int32]]:
        return np.exp(sum(xs) + (0 if bias is None else bias)), power

    @grow.gradient(numpy=numpy)
    def grow_grad(grad, _, xs, power, bias, *, output0):
        return [grad * output0] * len(xs), None, grad * output0

    xs = [rng.random(3), rng.random(3)]
    assert check_op(grow, xs=xs, power=2).gradient_order
    assert check_op(grow, xs=xs, power=2, bias=rng.random(3)).gradient_order


def test_a_wrong_numpy_gradient_is_caught():
    square = opreg.custom_op("[...] -> [...]", name="Sq")(lambda x: x * x)
    square.gradient(numpy=True)(lambda grad, x: grad * x)
    with pytest.raises(AssertionError, match="finite differences"):
        check_op(square, x=rng.random(3))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x, grad: 0, "x out of order"),
        (lambda grad: 0, r"It takes \(grad, x, "),
        (lambda grad, x, dtype: 0, "dtype must be keyword-only"),
        (lambda grad, x, *, outptu: 0, "did you mean 'output'"),
    ],
)
def test_gradients_that_do_not_fit(function, message):
    with pytest.raises(InvalidArgumentError, match=message):
        opreg.custom_op(retyping).gradient(function)


def test_parentheses_around_a_dim_of_an_array_only_group_it():
    @opreg.custom_op("[b,(w)] -> [(w)]")
    def column_sums(x: np.ndarray) -> np.ndarray:
        return x.sum(0)

    with opreg.Graph():
        assert str(column_sums(opreg.placeholder("float32", "[n,3]")).shape) == "[3]"
