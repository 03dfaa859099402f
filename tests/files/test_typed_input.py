"""Files, feeds and shapes as people save and type them give the clean result, or the line and the cause."""

import json

import numpy as np
import pytest

import opreg
from opreg.errors import FormatError, OpError
from opreg.formats.feed_files import read_feed_file
from opreg.formats.json_values import from_json, to_json

CLEAN = """opreg = 1
x: float32[batch,None,3]
größe: int32[()]
y = Cast(x, DstT=float64, name="a  b")
outputs = y, größe
"""
SAVED = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big-endian": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "blank lines and indents": lambda text: ("\n \n" + text.replace("\n", " \t\n\n\t ")).encode(),
    "tabs": lambda text: text.replace(", ", ",\t").replace(": ", ":\t").encode(),
    "no last newline": lambda text: text.rstrip().encode(),
}


@pytest.fixture
def as_file(tmp_path):
    def write(data):
        (tmp_path / "f").write_bytes(data if isinstance(data, bytes) else data.encode())
        return str(tmp_path / "f")

    return write


@pytest.mark.parametrize("how", SAVED)
def test_files_as_saved(as_file, how):
    expected, feeds = str(opreg.load(as_file(CLEAN))), {"größe": [[1, 2], []], "s": "é"}
    assert str(opreg.load(as_file(SAVED[how](CLEAN)))) == expected
    assert read_feed_file(as_file(SAVED[how](json.dumps(feeds, indent=1, ensure_ascii=False) + "\n"))) == feeds


@pytest.mark.parametrize(
    "clean, typed",
    [
        ("None", "?"),
        ("None", "-1"),
        ("[batch,None,3]", "(batch, None, 3)"),
        ("[batch,None,3]", " [ batch ,\n  None , 3, ]"),
        ("[batch,None,3]", '["[batch,?,3]"]'),
        ("[()]", "[]"),
        ("[()]", "()"),
        ("float32", "DT_FLOAT"),
        ("float32", "float"),
        ("float32", "Float32"),
        ("float64", "DT_DOUBLE"),
        ("float64", '"float64"'),
        ("opreg = 1", "# A comment; it's first.\nopreg=1  # Another."),
        ("x: ", "x :\xa0"),
        ("\ny =", "; y ="),
        ("y, größe", "[y, größe]"),
        ("Cast(x", "Cast(x=x"),
    ],
)
def test_opg_as_typed(as_file, clean, typed):
    expected = str(opreg.load(as_file(CLEAN)))
    assert str(opreg.load(as_file(CLEAN.replace(clean, typed)))) == expected


@pytest.mark.parametrize(
    "clean, typed, message",
    [
        ("float32", "flaot32", "line 2: .*did you mean 'float32'"),
        ("None,3]", "None,3", "line 2: .*never closed"),
        ("None,3", "None 3", "line 2: invalid syntax"),
        (",3", ",-3", "line 2: a dim cannot be negative"),
        (",3", ",3.0", "line 2: 3.0 is not made of integers"),
        ("Cast(x", "Cast(xx", "line 4: 'xx' is not defined above this line; did you mean 'x'"),
        ('"a  b"', "“a”", "line 4: invalid character '“'"),
        ("y =", "x =", "line 4: 'x' is defined twice"),
        ("y =", "y, z =", "line 4: Cast gives 1 tensors here, but the line names 2"),
        ("Cast(x", "Cast(Relu(x)", "line 4: .*needs a line of its own"),
        ("opreg = 1\n", "", "line 1: .*starts with `opreg = 1`"),
    ],
)
def test_a_slip_is_named_with_its_line(as_file, clean, typed, message):
    with pytest.raises(FormatError, match=message):
        opreg.load(as_file(CLEAN.replace(clean, typed).replace("\n", "\r\n")))


@pytest.mark.parametrize(
    "data, message",
    [
        (CLEAN.encode("cp1252"), "line 3: the text is not UTF-8"),
        (CLEAN.encode("utf-16-le"), "must be UTF-8, or have a BOM"),
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"\x1f\x8b\x08", "gzip"),
    ],
    ids=["cp1252", "utf-16", "empty", "lfs", "gzip"],
)
def test_what_is_no_graph_is_named(as_file, data, message):
    with pytest.raises(FormatError, match=message):
        opreg.load(as_file(data))


@pytest.mark.parametrize(
    "text",
    [
        "[n,?,3]",
        "(n, None, 3)",
        "n,-1,3",
        " [ n ,\t? , 3 , ]\r\n",
        "\ufeff[n,null,3]",
        "[n,\xa0?,03]",
        "['n', None, 3]",
    ],
)
def test_shapes_as_typed(text):
    assert str(opreg.Shape.parse(text)) == "[n,?,3]"


@pytest.mark.parametrize(
    "text", ["[n 3]", "[n,,3]", "[n,3", "[n;3]", "[1.5]", "[n/2]", "1x3x", "[-2]", "[n#1]", "[null*1]", ""]
)
def test_shapes_that_are_unclear_are_refused(text):
    with pytest.raises(OpError):
        opreg.Shape.parse(text)


@pytest.mark.parametrize("data, message", [("1.5", "got a Python float"), ("[7, 8]", "8 does not fit in int4")])
def test_a_narrow_integer_is_not_rounded_or_wrapped(as_file, data, message):
    pytest.importorskip("ml_dtypes")
    with pytest.raises(FormatError, match=message):
        opreg.load(as_file(f"opreg = 1\nc = int4({data})"))


def test_sizes_joined_by_x():
    assert [str(opreg.Shape(text)) for text in ("1x3x224", "0x3")] == ["[1,3,224]", "[0,3]"]


def feed(path, dtype):
    with opreg.Graph():
        return from_json(read_feed_file(path), opreg.placeholder(dtype), "x")


@pytest.mark.parametrize(
    "text, dtype, message",
    [
        ("[1,\n 2,]", "int32", r"line 2, column \d: .*comma"),
        ("{'x': 1}", "int32", "line 1, column 2: JSON needs double quotes"),
        ("[1, // one\n2]", "int32", "no comments"),
        ("[True]", "bool", "write true"),
        ("[1, 2", "int32", "at the end"),
        ('{"x": 1, "x": 2}', "int32", "'x' is given twice"),
        ("[[1, 2], [3, null]]", "float32", r"x\[1\]\[1\] is null, but the input takes float32"),
        ("[1, true]", "int32", r"x\[1\] is true"),
        ("[1, 2.5]", "int32", r"x\[1\] is 2.5"),
        ('["1"]', "int32", r'x\[0\] is "1"'),
        ('["a", 1]', "string", r"x\[1\] is 1"),
        ("[1, 300]", "uint8", "300 does not fit in uint8"),
        ("[1, 9999999999999999999]", "int32", "9999999999999999999 does not fit"),
        ("[1e39]", "float32", "1e.39 does not fit in float32"),
        ("[[1, 2], [3]]", "int32", r"x\[1\] has length 1, but x\[0\] has length 2"),
    ],
)
def test_a_bad_feed_is_named_with_its_place(as_file, text, dtype, message):
    with pytest.raises(OpError, match=message):
        feed(as_file(text), dtype)


def test_json_that_is_not_utf8_is_refused(as_file):
    with pytest.raises(FormatError, match=r"line 2.*not UTF-8"):
        read_feed_file(as_file('[\n"é"]'.encode("cp1252")))


@pytest.mark.parametrize(
    "array",
    [
        np.float32([0.1, -0.0, np.inf, -np.inf, np.nan]),
        np.uint64([0, 2**64 - 1]),
        np.complex64([1 - 2j, complex(np.inf, 0)]),
        np.array([b"\xff\0", "é".encode(), b"NaN"], object),
        np.array(True),
    ],
    ids=lambda array: str(array.dtype),
)
def test_json_keeps_every_value(as_file, array):
    found = feed(as_file(json.dumps(to_json(array), allow_nan=False)), array.dtype)
    assert (found.dtype, repr(found.tolist())) == (array.dtype, repr(array.tolist()))
