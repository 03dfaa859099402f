"""`@opreg.shaped` on real and traced calls, and `opreg.check` of a function."""

import functools
import pickle
import textwrap
from typing import NamedTuple

import numpy as np
import pytest
from numpy.typing import NDArray

import opreg
from opreg.errors import FormatError, OpError, ShapeError


@opreg.shaped("[t,d],[s,d] -> [t,s]")
def scores(q, k, scale=1.0):
    """Dot products."""
    return q @ k.T * scale


def define(signature, parameters, body):
    """The function `f`, whose body starts at line 2 of mine.py."""
    namespace = {"np": np, "opreg": opreg, "NDArray": NDArray, "scores": scores, "__name__": "mine"}
    text = f"def f({parameters}):\n" + textwrap.indent(body.replace("; ", "\n"), "    ")
    exec(compile(text, "mine.py", "exec"), namespace)
    return opreg.shaped(signature)(namespace["f"])


SOFTMAX = "w = np.exp(s - s.max(-1, keepdims=True)); return w / w.sum(-1, keepdims=True) @ v"
CORRECT = [
    ("[t,d],[s,d] -> [t,s]", "q, k", "return np.exp(q @ k.T)"),
    ("[t,d],[s,d],[s,e] -> [t,e]", "q, k, v", f"s = q @ k.T / np.sqrt(q.shape[-1]); {SOFTMAX}"),
    ("[...,t,d],[...,s,d],[...,s,e] -> [...,t,e]", "q, k, v", f"s = q @ k.mT * q.shape[-1] ** -0.5; {SOFTMAX}"),
    ("[t,d] -> [t,t]", "x", "i = np.arange(x.shape[0], like=x); return np.where(i[None] <= i[:, None], x @ x.T, 0)"),
    ("[v,d],[b,t] -> [b,d]", "table, ids", "return table[ids].mean(1)"),
    ("[n,d],[n] -> [k,d]", "x, keep", "return x[keep]"),
    ("[n,d],[n] -> [k<=n,d]", "x, keep: NDArray[np.bool_]", "return x[~keep]"),
    ("[v,d],[b],[b] -> [b,d]", "table, ids, keep", "return np.where(~keep[:, None], 0, table[ids])"),
    ("[n] -> [n]", "x", "return x * np.ones(1)"),
    ("[b,d] -> [b,8,d//8] if d % 8 == 0", "x", "return x.reshape(x.shape[0], 8, -1)"),
    ("[b,h*d] -> [b,h,d]", "x, h", "return x.reshape(x.shape[0], h, x.shape[1] // h)"),
    ("[b,2*d] -> [b,d],[b,d]", "x", "return np.split(x, 2, -1)"),
    ("[b,d],[b] -> [b]", "x, y", "return (1 - (x.argmax(1) == y)) * x[:, 0] * (y > 0) / 2.5"),
    ("[n] -> [n-1]", "x", "return np.diff(x)"),
    ("[*a,d],[*a] -> []", "x, w", "return (x.sum(-1) * w).sum()"),
    ("[n] -> [n,n]", "x", "return x[:, None] - x[None, :]"),
    ("[n,?] -> [n]", "x, *, eps: float", "return x.sum(1) + eps"),
    ("[n] -> []", "x", "if x.shape[0] > 100:;     return x[:100].sum(); return x.sum()"),
    ("[n,d] -> [n,n]", "x", "return scores(x, x)"),
    ("[b,(words),d] -> [b,(words)]", "docs", "return opreg.reduce_sum(docs * 2, axis=2)"),
    ("[b,(words),d] -> [b,d]", "docs", "return opreg.reduce_sum(docs, axis=1)"),
]  # fmt: skip
# With the one finding: its severity, its rule, its line, and a part of its text.
MISTAKEN = [
    ("[t,d],[s,d] -> [t,s]", "q, k", "q = q * 2; return q @ k", "error equal-dims 3 d and s"),
    ("[t,d],[s,d] -> [t,d]", "q, k", "y = q + k; return y", "error equal-dims 2 t and s"),
    ("[t,d],[s,d] -> [t,d]", "q, k", "return k.reshape(q.shape)", "error equal-dims 2 t and s"),
    ("[b,t] -> [b,t]", "x", "return x / x.sum(1)", "error equal-dims 2 b and t"),
    ("[n],[m] -> [n]", "x, y", "assert x.shape == y.shape; return x", "error equal-dims 2 n and m"),
    ("[t,d],[s,e] -> [t,s]", "q, k", "return scores(q, k)", "error equal-dims 2 d and e"),
    ("[t,d],[s,d] -> [t,s]", "q, k", "return k @ q.T", "error output-shape 2 [s,t]"),
    ("[b,d] -> [b]", "x", "return x.sum(1, keepdims=True)", "error output-shape 2 rank 1"),
    ("[n] -> [n]", "x", "return x[1:]", "error output-shape 2 axis 0"),
    ("[n] -> [2*n]", "x", "return np.tile(x, 3)", "error output-shape 2 3*n"),
    ("[n],[m] -> [n],[m]", "x, y", "a = x * 2; b = x * 3; return a, b", "error output-shape 3 result 1"),
    ("[n] -> [n],[n]", "x", "return x * 2", "error output-shape 2 one value"),
    ("[n] -> [n]", "x", "x * 2", "error output-shape 1 None"),
    ("[b,3],[4] -> [b]", "x, w", "y = x; return y @ w", "error failing-node 3 3 and 4"),
    ("[b,d] -> [b]", "x", "return x.sum(2)", "error failing-node 2 axis 2"),
    ("[b,3] -> [b]", "x", "return x[:, [0, 3]].sum(1)", "error failing-node 2 3"),
    ("[b,d] -> [b]", "x", "return x.summ(1)", "error failing-node 2 AttributeError"),
    ("[v,3],[b] -> [b]", "table, ids", "x = table[ids]; return x @ x[0, :2]", "error failing-node 3 ids as int64"),
    ("[n] -> [n]", "x: NDArray[np.float32]", "return x[x]", "error failing-node 2 float32"),
    ("[t,d] -> [t,d]", "x", "return opreg.cond(x.any(), lambda: x + x.T[0], lambda: x)", "error equal-dims 2 t and d"),
    ("[n] -> []", "x", "if x.shape[0] > 100:;     return x.sum(1); return x.sum()", "error failing-node 3 n >= 101"),
    ("[...,d] -> [...]", "x", "return x.reshape(-1, x.shape[-1]).sum(1)", "error output-shape 2 stands for 2 dims"),
    ("[b,1],[b] -> []", "p, y", "gap = p - y; return (gap**2).mean()", "warning outer-broadcast 2 [b,b]"),
    ("[32,4],[32] -> []", "x, y", "return np.maximum(y, x[:, :1]).sum()", "warning outer-broadcast 2 [32,32]"),
    ("[b,d] -> [b,8,?]", "x", "return x.reshape(x.shape[0], 8, x.shape[1] // 8)", "warning requirement 2 d % 8"),
    ("[n] -> [n]", "x", "assert x.shape[0] % 2 == 0; return x", "warning requirement 2 n % 2 == 0"),
    ("[n] -> [100]", "x", "return x[:100]", "warning requirement 2 n >= 100"),
    ("[n] -> [n]", "x", "return x[x > 0]", "warning unchecked 2 only a run"),
    ("[n,n] -> [n]", "x", "return np.linalg.eigvalsh(x)", "warning unchecked 2 np.linalg.eigvalsh"),
    ("[n] -> [n]", "x", "if x.sum() > 0:;     return x; return -x", "warning unchecked 2 opreg.cond"),
    ("[n] -> [n]", "x", "return x if len(x) < 99 else x[0]", "warning unchecked 2 n == 16"),
    ("[t,t] -> [t,t]", "x", "return np.where(np.tril(np.ones(x.shape)), x, 0)", "warning unchecked 2 t == 12"),
    ("[t,t] -> [t,t]", "x", "return np.where(np.tri(x.shape[0]), x, 0)", "warning unchecked 2 t == 16"),
    ("[n] -> [n]", "x, config", "return x", "warning unchecked 1 config"),
]  # fmt: skip


@pytest.mark.parametrize(("signature", "parameters", "body"), CORRECT)
def test_a_correct_function_has_no_findings(signature, parameters, body):
    assert list(map(str, opreg.check(define(signature, parameters, body)))) == []


@pytest.mark.parametrize(("signature", "parameters", "body", "expected"), MISTAKEN)
def test_a_mistake_is_found_once_at_its_line(signature, parameters, body, expected):
    severity, rule, line, text = expected.split(" ", 3)
    findings = opreg.check(define(signature, parameters, body))
    assert [(f.severity, f.rule, f.location) for f in findings] == [(severity, rule, f"mine.py:{line}")], findings
    assert text in str(findings[0])


def test_the_example_of_a_finding_does_fail():
    function = define("[t,d],[s,d] -> [t,d]", "q, k", "return q + k")
    (finding,) = opreg.check(function)
    with pytest.raises(ValueError, match="broadcast"):
        function(**{name: np.ones(shape) for name, shape in finding.example.items()})


def test_a_mistake_is_found_though_python_took_a_size():
    function = define("[t,s] -> [t,s]", "x", "t = x.shape[0]; return np.where(np.tril(np.ones((t, t))), x, 0)")
    assert [(f.severity, f.rule) for f in opreg.check(function)] == [("error", "equal-dims"), ("warning", "unchecked")]


def test_other_forms_of_function():
    class Layer:
        weights = np.ones((4, 2), "float32")

        @opreg.shaped("[b,4] -> [b,3]")
        def __call__(self, x):
            return x @ self.weights

    def rules(*args, **kwargs):
        return [finding.rule for finding in opreg.check(*args, **kwargs)]

    assert rules(Layer()) == rules(Layer().__call__) == ["output-shape"]
    assert rules(Layer.__call__) == ["unchecked"]
    assert rules(opreg.function(scores)) == rules(functools.partial(scores, scale=2.0)) == []
    assert rules(lambda x, y: x + y, {"x": "[n]", "y": "[m]"}) == ["equal-dims"]
    assert rules(lambda x, y: x + y, {"x": "[n]", "y": "[m]"}, assume=["n == m"]) == []
    assert rules(opreg.function(lambda x: x.sum(1), [opreg.TensorSpec("[n]", "int32")])) == ["failing-node"]
    with pytest.raises(TypeError, match="shaped"):
        opreg.check(lambda x: x)


def test_a_real_call_checks_its_arguments_every_time():
    q, k = np.ones((2, 3)), np.ones((4, 3))
    for _ in range(2):
        assert scores(q, k).shape == scores(q, k=k, scale=2).shape == (2, 4)
        with pytest.raises(ShapeError, match=r"scores: k.shape\[1\] must be d \(d = 3 from q.shape\[1\]\), but is 4"):
            scores(q, k.T)
        with pytest.raises(ShapeError, match=r"q must have rank 2.*\n.*test_contracts.py"):
            scores(q[0], k)
    assert (scores.__name__, scores.__doc__, pickle.loads(pickle.dumps(scores))) == ("scores", "Dot products.", scores)


@pytest.mark.parametrize(
    ("signature", "parameters", "body", "good", "bad"),
    [
        ("[n] -> [n]", "x", "return x[x > 0]", [[1, 2]], [[1, 0]]),
        ("[n] -> [k],[k]", "x", "return x[x > 0], x[x > 1]", [[0, 2]], [[1, 2]]),
        ("[n] -> [k<=n]", "x", "return np.repeat(x, x)", [[1, 0]], [[2, 1]]),
        ("[n] -> [n] if n % 2 == 0", "x", "return x", [[1, 2]], [[1, 2, 3]]),
        ("[2*n] -> [n]", "x", "return x[::2]", [[1, 2]], [[1, 2, 3]]),
        ("[n],[n] -> []", "x, y", "return (x + y).sum()", [[1, 2], [3, 4]], [[1, 2], [3]]),
        ("[...,n],[...,n] -> []", "x, y", "return x.sum() + y.sum()", [[[1], [2]], [3]], [[[1], [2]], [3, 4]]),
        ("[...,n],[...,n] -> []", "x, y", "return x.sum() + y.sum()", [[[1], [2]], [[3]]], [[[1], [2]], [[3]] * 3]),
        ("[n],[n] -> [n]", "x, unused", "return x * 2", [[1, 2], [3, 4]], [[1, 2], [3]]),
        ("[n] -> [k]", "x, k=2", "return x[:k]", [[1, 2, 3]], [[1]]),
    ],
)
@pytest.mark.parametrize("mode", ["eager", "function", "graph"])
def test_a_contract_holds_however_the_function_runs(signature, parameters, body, good, bad, mode):
    function = define(signature, parameters, body)
    specs = [opreg.TensorSpec([None] * np.ndim(x), "int64") for x in good]
    call = function if mode == "eager" else opreg.function(function, specs if mode == "graph" else None)
    for _ in range(2):
        np.testing.assert_array_equal(call(*map(np.array, good)), function.__wrapped__(*map(np.array, good)))
        with pytest.raises(OpError):
            call(*map(np.array, bad))


def test_a_real_call_takes_ragged_tensors():
    double = opreg.shaped("[b,(words)],[b] -> [b,(words)]")(lambda docs, weights: docs * 2)
    docs = opreg.ragged.constant([[1], [2, 3]])
    for call in (double, opreg.function(double)):
        assert call(docs, np.ones(2)).to_list() == [[2], [4, 6]]
        with pytest.raises(ShapeError):
            call(docs, np.ones(3))


def test_a_contract_lets_gradients_and_named_tuples_through():
    class Pair(NamedTuple):
        kept: object
        total: object

    pair = opreg.shaped("[n],[n] -> [n],[]")(lambda x, y: Pair(x[x > 0], (x * y).sum()))
    assert opreg.grad(lambda x, y: pair(x, y).total)(np.ones(2), np.array([3.0, 4])).tolist() == [3, 4]


@pytest.mark.parametrize("signature", ["[n],[n] -> [n]", "[n] -> [m+1]", "[n]", "[n] -> [...]"])
def test_a_signature_that_cannot_fit_is_refused_at_once(signature):
    with pytest.raises(FormatError):
        opreg.shaped(signature)(lambda x: x)
