"""In a traced function a dim acts as its size, whoever asks: the trace is specialised, or the call raises."""

import base64
import collections
import dataclasses
import functools
import pickle
import zlib

import numpy as np
import pytest

import opreg
from opreg.errors import NotKnownError
from opreg.shapes import Dim, Shape, TensorSpec, dim_max, parse_condition

SHAPES = [(3, 3), (2, 3), (1, 4), (3, 3), (4, 4), (3, 0)]
QUESTIONS = {
    "in a set": lambda s: s[0] in {1, 3},
    "a key": lambda s: {3: "a", 2: "b"}.get(s[0]),
    "a set of dims": lambda s: len({s[0], s[1], 3}),
    "counted": lambda s: max(collections.Counter(s).values()),
    "a shape in a set": lambda s: s in {(3, 3), (1, 4)},
    "a shape as a key": lambda s: {s: 1}.get((2, 3)),
    "a tuple as a key": lambda s: {(3, 4): 1}.get((s[0], s[1] + 1)),
    "tuples": lambda s: (s[0], 3) == (s[1], s[0]),
    "a list's index": lambda s: [4, 3, 2, 1].index(s[0]),
    "returned": lambda s: [s[0] == s[1], s[0] != 3, {"wide": s[1] > s[0]}],
    "shapes": lambda s: (s == (3, 3), s != (2, 3), s[:1] == s[1:]),
    "a float": lambda s: (s[0] == 3.0, s[0] != 2.0),
    "comparisons compared": lambda s: (s[0] == 3) == (s[1] == 3),
    "a comparison and a bool": lambda s: (s[0] > 2) == True,  # noqa: E712
    "a comparison as a key": lambda s: {True: "square", False: "oblong"}[s[0] == s[1]],
    "by NumPy": lambda s: (bool(np.array_equal(list(s), [3, 3])), bool((np.array([2, 3]) == s[0]).any())),
    "cached": lambda s: functools.cache(lambda size: size == 3)(s[0]),
    "specs": lambda s: TensorSpec(s, "float32") == TensorSpec([3, 3], "float32"),
    "a spec as a key": lambda s: TensorSpec(s, "float32") in {TensorSpec([2, 3], "float32")},
    "in a module named like ours": eval("lambda s: 1 if s[0] == 3 else 0", {"__name__": "opreg.plugin"}),
}


@pytest.mark.parametrize("name", QUESTIONS)
def test_a_trace_answers_as_python_does(name):
    ask = QUESTIONS[name]
    traced = opreg.function(lambda x: ask(x.shape))
    assert [traced(np.zeros(shape)) for shape in SHAPES] == [ask(shape) for shape in SHAPES]


@pytest.mark.parametrize("name", QUESTIONS)
def test_sizes_that_come_from_data_raise(name):
    traced = opreg.function(lambda x: QUESTIONS[name](opreg.zeros([x[0], x[1]]).shape))
    with pytest.raises(NotKnownError):
        traced(np.array([3, 3]))


def test_a_comparison_that_escapes_its_trace_raises():
    box = dataclasses.make_dataclass("Box", ["value"])(None)
    opreg.function(lambda x: setattr(box, "value", x.shape[0] == 3))(np.zeros(3))
    with pytest.raises(NotKnownError):
        bool(box.value)


def test_outside_a_trace_forms_are_compared():
    n, m = Dim.symbol("n"), Dim.symbol("m")
    assert opreg.shapes.equal(n, np.int64(3)) == opreg.shapes.equal(np.int32(3), n) == parse_condition("n == 3")
    assert n != m and n != 3 and n + m == m + n
    assert len({n, m, n + 0, 3}) == len({Shape([n]), Shape("[n]"), Shape([m]), Shape([3])}) == 3
    assert len({n > 3, n >= 4, m > 3}) == 2


def test_reasoning_about_dims_does_not_specialise_the_trace(tmp_path):
    with opreg.Graph() as other:
        y = opreg.concat([opreg.placeholder("float64", "[a,2]", "p"), opreg.placeholder("float64", "[3,b]", "q")], 0)
        other.outputs = [y]
    traces = []

    @opreg.function
    def reason(x):
        n, m = x.shape
        traces.append(opreg.shapes.prove(opreg.shapes.any_of(dim_max(n, m) >= n, (n + m) % 4 == 1)))
        other.save(tmp_path / "other.opg")
        assert [str(finding.condition) for finding in opreg.check(tmp_path / "other.opg")] == ["b == 2"]
        assert other.run(y, {"p": np.ones((5, 2)), "q": np.ones((3, 2))}).shape == (8, 2)
        assert str(opreg.infer_op("Neg", {"x": TensorSpec("[k]", "float32")})[0].shape) == "[k]"
        return opreg.reduce_sum(x[1:] * x[:-1])

    assert [reason(np.ones(shape)) for shape in [(3, 3), (5, 2), (4, 7)]] == [6, 8, 21]
    assert traces == [True]


def test_what_the_first_release_pickled_still_loads():
    dim, condition = pickle.loads(RELEASED)
    assert dim == Shape("[max(n, 3)//2 + m]")[0]
    assert condition == parse_condition("n % 4 == 0 or m > n")
    assert str(dim - Dim.symbol("m")) == "max(n, 3)//2"


RELEASED = zlib.decompress(
    base64.b85decode(
        "c-nPP%}T^D5N@}vT4Y7`;w#ikSMU)$2rc%oFHq8MFkzdtG%e^s)Wa5p+#H|K7w`duI{k6&q9!Cv=9}-!H}hn_y_-hA^l4s{^ww956jb?Z"
        "E<n3+EeoD*G77Jt7kdSy%7p@bEXan&>Ru#yhDDw>k>_w()D?ur_2b8&9z_+bU<;wy0JF5)vr>``oY`^-Y{urEwgkEBLI;H;u)}{OwzyXi"
        "S`D6E!7q4*u=xkv^sqkL>nF|SnpZrR*wj%_%e0Hp-T5;_59slLtGM&~qMd@2l>&yj8!8f7PO7YKZs>n8wmSFN$<K52WjE8&48DTTwrzLT"
        "?6O85p%EHgqHZ8z7vmS~67}3s9(99uLS$EyhQF!Jc>7;gqr1E"
    )
)
