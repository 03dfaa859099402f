import numpy as np
import pytest

import opreg
from opreg import TensorSpec
from opreg.errors import FormatError, NotFoundError, ShapeError
from opreg.shapes.signature import Signature

ATTRS = ["times: int = 3", "sizes: list(int) = [4, 5]", "scale: float = 1"]


def infer(signature, shapes, **attrs):
    shapes = shapes.split(";")
    names = "abc"[: len(shapes)]
    count = len(Signature(signature).outputs)
    opreg.register_op(
        "Op", [f"{x}: int32" for x in names], [f"y{i}: int32" for i in range(count)], ATTRS, shape=signature
    )
    inputs = {name: TensorSpec(shape, "int32") for name, shape in zip(names, shapes, strict=True)}
    return ";".join(str(spec.shape) for spec in opreg.infer_op("Op", inputs, attrs))


@pytest.mark.parametrize(
    ("signature", "inputs", "outputs"),
    [
        ("[n,k],[k,m] -> [n,m]", "[batch,3];[3,out]", "[batch,out]"),
        ("[n,k],[k,m] -> [n,m]", "?;[3,4]", "[?,4]"),
        ("(n,k),(k,m)->(n,m)", "[2,3];[3,4]", "[2,4]"),
        ("[n],[n] -> [n]", "[d];[3]", "[3]"),
        ("[...,n,k],[...,k,m] -> [...,n,m]", "[b,1,2,3];[5,3,4]", "[b,5,2,4]"),
        ("[...,n],[n] -> [...]", "?;[3]", "?"),
        ("[...] -> [...],[]", "[b,2]", "[b,2];[]"),
        ("[n,...,m] -> [m,...,n]", "[a,b,c,d]", "[d,b,c,a]"),
        ("[n,*rest],[*picks] -> [*picks,*rest]", "[v,64];[b,s]", "[b,s,64]"),
        ("[n],[m] -> [n+m],[n*m],[min(n,m)]", "[2];[3]", "[5];[6];[2]"),
        ("[n] -> [(n+1)//2]", "[7]", "[4]"),
        ("[2*n] -> [n,2]", "[6]", "[3,2]"),
        ("[n+1] -> [n]", "[rows+1]", "[rows]"),
        ("[n*m],[n] -> [m]", "[12];[3]", "[4]"),
        ("[n*m],[n] -> [m]", "[0];[0]", "[?]"),
        ("[n] -> [n*times],[*sizes,n]", "[d]", "[3*d];[4,5,d]"),
        ("[?,3],? -> [3],?", "[7,3];[1]", "[3];?"),
        ("[n] -> [found<=n],[found+1],[?]", "[d]", "[found];[found + 1];[?]"),
        ("[n] -> [] if n >= 1", "[d]", "[]"),
    ],
)
def test_shapes(signature, inputs, outputs):
    assert infer(signature, inputs).replace(" ", "") == outputs.replace(" ", "")


@pytest.mark.parametrize(
    ("signature", "inputs", "attrs", "message"),
    [
        ("[n,k],[k,m] -> [n,m]", "[2,3];[4,5]", {}, r"b.shape\[0\] must be k \(k = 3 from a.shape\[1\]\), but is 4"),
        ("[n,k] -> []", "[2]", {}, r"a must have rank 2 to match \[n,k\]"),
        ("[...,k] -> []", "[]", {}, "rank at least 1"),
        ("[...],[...] -> [...]", "[2];[3]", {}, "must broadcast"),
        ("[*s],[*s] -> [*s]", "[1];[3]", {}, "must be equal"),
        ("[2*n] -> [n]", "[5]", {}, r"must be 2\*n, but is 5"),
        ("[n+1] -> [n]", "[0]", {}, "for some size n"),
        ("[n,3] -> [n]", "[2,4]", {}, "must be 3"),
        ("[times] -> []", "[4]", {}, "times = 3 from the attr"),
        ("[n] -> [n-2]", "[1]", {}, "must not be negative"),
        ("[n] -> [times]", "[1]", {"times": -1}, "must not be negative"),
        ("[n] -> [*sizes]", "[1]", {"sizes": [-1]}, "negative size"),
        ("[n] -> [n//times]", "[4]", {"times": 0}, "cannot be computed"),
        ("[n] -> [] if n >= 1", "[0]", {}, r"needs n >= 1 \(n = 0"),
    ],
)
def test_inputs_that_do_not_fit(signature, inputs, attrs, message):
    with pytest.raises(ShapeError, match=message):
        infer(signature, inputs, **attrs)


@pytest.mark.parametrize(
    ("signature", "message"),
    [
        ("[n]", "needs one ->"),
        ("n -> n", "in brackets"),
        ("[n -> [n]", "brackets do not match"),
        ("[n],[m] -> [n]", "2 input shapes, but the inputs of Op are x"),
        ("[n] -> [n],[n]", "2 output shapes"),
        ("[n] -> [n/2]", "not made of integers"),
        ("[rows] -> [row+1]", "did you mean 'rows'"),
        ("[n] -> [scale]", "scale is no dim"),
        ("[n] -> [...]", r"no input has \.\.\."),
        ("[...,*s] -> []", "only one"),
        ("[n<=3] -> []", "if n <= 8"),
        ("[n] -> [n<=3]", "not a new dim"),
        ("[n] -> [-2]", "negative"),
        ("[n] -> [n] if m > 1", "m is no dim"),
    ],
)
def test_a_bad_signature_registers_nothing(signature, message):
    with pytest.raises(FormatError, match=message):
        opreg.register_op("Op", ["x: float"], ["y: float"], ATTRS, shape=signature)
    with pytest.raises(NotFoundError):
        opreg.get_op("Op")


def test_values_of_inputs_give_sizes():
    opreg.register_op("Op", ["k: int32", "sizes: int32"], ["y: float"], shape="[],[?] -> [k,*sizes]")
    assert opreg.infer_op("Op", {"k": 2, "sizes": [3, 4]})[0].shape == [2, 3, 4]
    opreg.kernel("Op")(lambda k, sizes: np.zeros((k, *sizes), "f"))
    opreg.testing.check_op("Op", k=2, sizes=[3, 4])


def test_lists_and_absent_inputs():
    specs = ["xs: N * float", "bias: float?"], ["ys: N * float"], ["N: int"]
    opreg.register_op("Op", *specs, shape="[?,d],[d] -> [d]")
    opreg.kernel("Op")(lambda xs, bias: [x.sum(0) + (0 if bias is None else bias) for x in xs])
    xs = [np.ones((2, 3), "f"), np.ones((4, 3), "f")]
    opreg.testing.check_op("Op", xs=xs)
    opreg.testing.check_op("Op", xs=xs, bias=np.ones(3, "f"))
    with pytest.raises(ShapeError, match=r"xs\[1\].shape\[1\] must be d"):
        opreg.raw_ops.Op([xs[0], xs[1].T])


def test_what_is_not_proven_is_checked_in_the_run():
    opreg.register_op("Op", ["a: float", "b: float"], ["y: float"], shape="[n],[n] -> [n]")
    opreg.kernel("Op")(np.add)
    with opreg.Graph() as g:
        a, b = opreg.placeholder("float32", "[p]"), opreg.placeholder("float32", "[q]")
        y = opreg.raw_ops.Op(a, b)
    assert g.run(y, {a: [1], b: [2]}).tolist() == [3]
    with pytest.raises(ShapeError, match="p = 1, q = 2"):
        g.run(y, {a: [1], b: [2, 3]})


def test_each_version_keeps_its_signature():
    opreg.register_op("Op", ["x: float"], ["y: float"], shape="[n] -> [n]")
    opreg.register_op("Op", ["x: float"], ["y: float"], shape="[n] -> [2*n]", version=2)
    x = {"x": TensorSpec([3], "float32")}
    assert [opreg.infer_op("Op", x, version=v)[0].shape for v in (1, 2)] == [[3], [6]]
