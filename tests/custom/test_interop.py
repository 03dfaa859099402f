"""Ops written here, and used in PyTorch and JAX."""

import re
from pathlib import Path

import numpy as np
import pytest
from numpy.typing import NDArray

import opreg
from opreg.interop import to_jax, to_torch

Floats = NDArray[np.floating]
X, Y = np.random.default_rng(0).random((2, 4, 3))


@pytest.fixture(scope="module")
def ops():
    with opreg.registry_scope():

        @opreg.custom_op("[n,d],[m,d],[m] -> [n,m]")
        def rbf(x: Floats, y: Floats, bias: Floats | None = None, *, gamma: float = 1.0) -> Floats:
            return np.exp(-gamma * ((x[:, None] - y) ** 2).sum(-1)) + (0 if bias is None else bias)

        @rbf.gradient
        def _(grad, x, y, bias, *, gamma):
            pulls = (2 * gamma * grad * rbf(x, y, gamma=gamma))[:, :, None] * (x[:, None] - y)
            d_bias = None if bias is None else opreg.reduce_sum(grad, 0)
            return -opreg.reduce_sum(pulls, 1), opreg.reduce_sum(pulls, 0), d_bias

        @opreg.custom_op("[n] -> [m<=n],[m]")
        def large(x: Floats) -> tuple[Floats, NDArray[np.int64]]:
            return x[x > 0.5], np.flatnonzero(x > 0.5)

        large.gradient(lambda grad, _, x, *, output1: opreg.scatter_nd(output1[:, None], grad, opreg.shape(x, "int64")))

        @opreg.custom_op("[b,(w)] -> [b]")
        def row_sum(x: opreg.RaggedTensor) -> np.ndarray:
            return opreg.reduce_sum(x, axis=1)

        row_sum.gradient(lambda grad, x: opreg.gather(grad, x.value_rowids()))

        @opreg.custom_op("[n,d] -> [(n+1)//2,d]")
        def halve(xs: list[Floats]) -> Floats:
            return sum(xs)[::2]

        @halve.gradient(numpy=True)
        def _(grad, xs):
            spread = np.zeros_like(xs[0])
            spread[::2] = grad
            return [spread] * len(xs)

        yield {"rbf": rbf, "large": large, "row_sum": row_sum, "halve": halve}


CALLS = [
    ("rbf", [X, Y[:2]], {"gamma": 0.5}),
    ("rbf", [X, Y[:2], Y[0, :2]], {}),
    ("row_sum", [X[0], np.array([0, 2, 2, 3])], {}),
    ("halve", [[X, Y]], {}),
    ("Softplus", [X], {}),
    ("Unpack", [X], {"num": 3, "axis": 1}),
]


def nested(function, inputs):
    return [nested(function, x) if isinstance(x, list) else function(x) for x in inputs]


@pytest.mark.heavy
@pytest.mark.parametrize(("name", "inputs", "attrs"), [*CALLS, ("large", [X.ravel()], {})])
def test_pytorch_accepts_the_op(ops, name, inputs, attrs):
    torch = pytest.importorskip("torch")
    op, tensors = to_torch(name), nested(lambda x: torch.tensor(x, requires_grad=x.dtype.kind == "f"), inputs)
    torch.library.opcheck(op, tuple(tensors), attrs)
    if name not in ("halve", "large"):
        assert torch.autograd.gradgradcheck(lambda *xs: op(*xs, **attrs), tensors, fast_mode=True)


@pytest.mark.heavy
def test_one_compilation_serves_all_sizes(ops):
    torch = pytest.importorskip("torch")
    rbf, halve = to_torch(ops["rbf"]), to_torch(ops["halve"])

    def plain(x, y):
        return torch.exp(-0.5 * ((x[:, None] - y) ** 2).sum(-1))[::2].mul(2).sin().sum()

    def mine(x, y):
        return halve([rbf(x, y, gamma=0.5)] * 2).sin().sum()

    compiled = torch.compile(mine, backend="aot_eager", fullgraph=True, dynamic=True)
    for rows in (5, 8):
        x, y = torch.rand(rows, 3, requires_grad=True), torch.rand(2, 3)
        with torch.compiler.set_stance("default" if rows == 5 else "fail_on_recompile"):
            results = [(value := f(x, y), *torch.autograd.grad(value, x)) for f in (compiled, plain)]
        torch.testing.assert_close(*results)


@pytest.mark.heavy
@pytest.mark.parametrize(("name", "inputs", "attrs"), CALLS)
def test_jax_gets_the_values_and_gradients(ops, name, inputs, attrs):
    jax = pytest.importorskip("jax")
    first, *rest = nested(lambda x: x.astype("f4") if x.dtype.kind == "f" else x, inputs)

    def loss(op):
        return lambda x: sum(y**2 for y in op(x, *rest, **attrs)) if name == "Unpack" else op(x, *rest, **attrs) ** 2

    value, grad = opreg.value_and_grad(loss(getattr(opreg.raw_ops, name)))(first)
    found = jax.jit(jax.value_and_grad(lambda x: loss(to_jax(name))(x).sum()))(first)
    np.testing.assert_allclose(found[0], value.sum(), rtol=1e-5)
    np.testing.assert_allclose(found[1], grad, rtol=1e-5)


@pytest.mark.heavy
def test_jax_composes_vmap_with_gradients_of_second_order(ops):
    jax = pytest.importorskip("jax")

    def plain(x, y):
        return jax.numpy.exp(-((x[:, None] - y) ** 2).sum(-1))

    def curvatures(rbf):
        slope = jax.grad(lambda x: rbf(x, Y).sum())
        return jax.vmap(jax.grad(lambda x: (slope(x) ** 2).sum()))(np.stack([X, Y]))

    np.testing.assert_allclose(curvatures(to_jax(ops["rbf"])), curvatures(plain), rtol=1e-3, atol=1e-5)
    assert jax.jit(lambda x: to_jax("Sum")(x, [1]))(X).shape == (4,)
    with pytest.raises(opreg.errors.ShapeError, match="JAX needs every size"):
        to_jax(ops["large"])(X[0])


@pytest.mark.heavy
def test_the_manual_runs():
    pytest.importorskip("torch")
    pytest.importorskip("jax")
    page = (Path(__file__).parents[2] / "docs" / "interop.md").read_text("utf-8")
    with opreg.registry_scope():
        exec(
            "".join(re.findall(r"^```py\w*\n(.*?)^```", page, re.DOTALL | re.MULTILINE)), names := {"__name__": "page"}
        )
    assert names["x"].grad.shape == (2, 5)


@pytest.mark.parametrize("convert", [to_torch, to_jax])
@pytest.mark.parametrize(
    ("op", "message"), [("RandomUniform", "stateful"), (np.sin, "expected an op"), ("Sofplus", "Softplus")]
)
def test_what_cannot_be_converted(convert, op, message):
    with pytest.raises(opreg.errors.OpError, match=message):
        convert(op)
