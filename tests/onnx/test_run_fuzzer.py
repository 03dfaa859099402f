"""A short run of the differential fuzzer, and what its long runs found."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest

import opreg

pytest.importorskip("onnx")

import onnx.parser

# The places where ONNX Runtime departs from the spec, as docs/onnx-ops.md lists them.
DEPARTURES = re.compile("zero effective input extent|as large as the window|padding values must be non-negative")


@pytest.mark.skipif(sys.platform != "linux", reason="the fuzzer forks, and limits its memory")
def test_random_graphs_agree_with_onnx_runtime(shared, tmp_path):
    pytest.importorskip("onnxruntime")
    (log := tmp_path / "log").touch()
    command = [sys.executable, shared / "tools" / "fuzz_onnx.py", "--seed", "0", "--graphs", "20", "--log", log]
    output = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    assert json.loads(re.search("tried: (.*)", output)[1])["value_runs"] > 60
    failures = [json.loads(line) for line in log.read_text().splitlines()]
    assert [f for f in failures if not (f["kind"].endswith("_empty") or DEPARTURES.search(f["detail"]))] == []


def parse(body, inputs="float[n,m] x"):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 18]> g ({inputs}) => (y) {{ {body} }}')


ROUNDED = "s = Shape<end=1>(x) f = Cast<to=1>(s) c = Constant<value_floats=[0.1]>() a = Add(f, c) k = Cast<to=7>(a)"


@pytest.mark.parametrize(
    "body, inputs, expected",
    [
        (f"{ROUNDED} y = Gather(x, k)", "float[n,m] x", ["'a' is computed from sizes"]),
        (f"{ROUNDED} y, i = TopK(x, k)", "float[n,m] x", ["'a' is computed from sizes"]),
        (f"{ROUNDED} y = Mul(x, a)", "float[n,m] x", []),
        ("y = Gather(x, k)", "float[n,m] x, int64[1] k", []),
        (
            "t = ReduceSum<keepdims=0>(u) p = Cast<to=9>(t) v = If<then_branch = a () => (o) { o = Identity(u) },"
            " else_branch = b () => (o) { o = Identity(x) }>(p) s = Shape(v) k = Constant<value_int=1>()"
            " y = Gather(s, k)",
            "float[n,m] x, float[n] u",
            ["fails after one of the branches"],
        ),
        (
            "a = Constant<value_int=7>() b = Size(u) d = Size(v) k = Range(a, b, d) y = Gather(x, k)",
            "float[3] x, float[n] u, float[m] v",
            ["the axis has size 3"],
        ),
        ("s = Reshape(x, t) y = Softmax<axis=1>(s)", "float[n] x, int64[k] t", ["the rank of 's' is not known"]),
        ("s = Reshape(x, t) y = Relu(s)", "float[n] x, int64[k] t", []),
        ("s = Squeeze(x) y = Softmax<axis=1>(s)", "float[n,m] x", ["the rank is unknown from here on"]),
        ('p = Constant<value_ints=[1,-1]>() y = Pad<mode="reflect">(x, p)', "float[n] x", ["n >= 3"]),
        ("y = ConvTranspose<strides=[2], output_shape=[12]>(x, w)", "float[1,1,n] x, float[1,1,3] w", ["n >= 5"]),
        (
            "s = Shape<end=1>(x) t = Constant<value_ints=[-2]>() r = Mod(s, t) u = Constant<value_ints=[-1]>()"
            " v = Concat<axis=0>(r, u) y = Reshape(x, v)",
            "float[n,m] x",
            ["only one size may be -1"],
        ),
    ],
)
def test_a_check_says_what_may_fail(body, inputs, expected):
    messages = [finding.message for finding in opreg.check(parse(body, inputs))]
    assert len(messages) == len(expected) and all(map(str.__contains__, messages, expected))


def test_a_reduction_of_a_constant_to_a_scalar_runs():
    model = parse("s = Shape<end=1>(x) zeros = ConstantOfShape(s) y = ReduceMin<keepdims=0>(zeros)")
    assert opreg.load(model).run("y", {"x": np.ones((1, 1), "f")}) == 0


def test_a_gather_whose_sizes_have_two_forms_runs():
    model = parse(
        "a = Abs(x) s = Shape(x) t = Constant<value_ints=[-2]>() r = Mod<fmod=1>(s, t) z = Constant<value_ints=[0]>()"
        ' p = Concat<axis=0>(r, z) y = Pad<mode="reflect">(a, p)',
        "float[m] x",
    )
    assert opreg.load(model).run("y", {"x": np.float32([1, -2, 3, 4])}).tolist() == [1, 2, 3, 4]
    assert opreg.load(model).run("y", {"x": np.float32([1, -2, 3])}).tolist() == [2, 1, 2, 3]
