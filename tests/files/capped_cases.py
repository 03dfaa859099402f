"""Input past each limit. Run as a script, it tries each case in a child process under caps, and prints the outcomes."""

import io
import json
import os
import resource
import struct
import sys
import zipfile
from pathlib import Path

import numpy as np

import opreg
from opreg import limits
from opreg.formats.feed_files import read_feed_file
from opreg.formats.json_values import from_json

SPARE_BYTES, CPU_SECONDS = 300 << 20, 30
TERA = "[1000000,1000000]"


def load(*lines):
    Path("g.opg").write_text("\n".join(["opreg = 1", *lines]))
    return opreg.load("g.opg")


def check(*lines):
    graph = load(*lines)
    findings = opreg.check(graph)
    return f"{graph.tensor('y').spec} {[finding.message for finding in findings]} {len(str(graph)) < 10**6}"


def sparse_file(name, start):
    with open(name, "wb") as file:
        file.write(start)
        file.truncate(limits.MAX_TEXT_BYTES + 1)
    return name


def zipped(entries, claims=None, padding=0):
    """`claims` replaces the sizes in the zip's directory."""
    with zipfile.ZipFile("g.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("padding", bytes(padding), zipfile.ZIP_STORED)
        for name, data in entries.items():
            archive.writestr(name, data)
        for name, size in (claims or {}).items():
            archive.getinfo(name).file_size = size
    return "g.zip"


def terabyte_header():
    header = {"descr": "|u1", "fortran_order": False, "shape": (10**12,)}
    np.lib.format.write_array_header_1_0(stream := io.BytesIO(), header)
    return stream.getvalue()


def feed(data):
    Path("feed").write_bytes(data)
    with opreg.Graph():
        return from_json(read_feed_file("feed"), opreg.placeholder("float32"), "x")


def unzipped_past_the_absolute_limit():
    with open("g.zip", "wb") as file:  # A hole in front makes the file large enough for the ratio.
        file.seek(limits.MAX_UNZIPPED_BYTES // limits.MAX_UNZIP_RATIO * 2)
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr("graph.opg", "opreg = 1")
            archive.getinfo("graph.opg").file_size = limits.MAX_UNZIPPED_BYTES + 1
        file.seek(0)
        file.write(b"PK\x03\x04")
    return opreg.load("g.zip")


def chain(first, step, count):
    return first, *(step.format(new=f"x{i + 1}", old=f"x{i}") for i in range(count)), f"y = Identity(x{count})"


def spec(attr):
    return opreg.OpDef.parse("Op", attrs=[attr]).attrs[0].default.shape


USES_ENTRY = 'opreg = 1\nc = uint8[1000000000000](file="0.npy")'
SQUARE = ["s = Shape(x, out_type=int64)", "x0 = Sum(s, 0)"]
# Each case, and a pattern for its result or its error.
CASES = {
    "text size": (lambda: opreg.load(sparse_file("g.opg", b"opreg = 1\n" + b" " * 2**16)), "the limit for text"),
    "text size in a zip": (
        lambda: opreg.load(zipped({"graph.opg": "opreg = 1"}, {"graph.opg": limits.MAX_TEXT_BYTES + 1}, 3 << 20)),
        "its text is larger than the limit",
    ),
    "unzip ratio": (
        lambda: opreg.load(zipped({"graph.opg": USES_ENTRY, "0.npy": ""}, {"0.npy": limits.MAX_UNZIPPED_AT_ANY_RATIO})),
        f"would unzip to .* is {limits.MAX_UNZIPPED_AT_ANY_RATIO}",
    ),
    "unzipped size": (unzipped_past_the_absolute_limit, f"would unzip to .* is {limits.MAX_UNZIPPED_BYTES}"),
    "understated entry": (lambda: opreg.load(zipped({"graph.opg": bytes(1 << 24)}, {"graph.opg": 9})), "is damaged"),
    "npy header in a zip": (
        lambda: opreg.load(zipped({"graph.opg": USES_ENTRY, "0.npy": terabyte_header()})),
        "asks for 1000000000000 bytes, but 0 follow",
    ),
    "npy header": (lambda: feed(terabyte_header()), "asks for 1000000000000 bytes"),
    "npy header length": (lambda: feed(b"\x93NUMPY\x02\x00" + struct.pack("<I", 2**32 - 1)), "cannot read the .npy"),
    "npz ratio": (lambda: read_feed_file(zipped({"x.npy": ""}, {"x.npy": 10**12})), "would unzip to"),
    "json size": (lambda: read_feed_file(sparse_file("x.json", b"[")), "larger than the limit"),
    "json nesting": (lambda: feed(b"[" * 10**6), "nest deeper than the limit"),
    "json rank": (lambda: feed(b"[" * 65 + b"]" * 65), "nest deeper than the limit of 64"),
    "json number": (lambda: feed(b"9" * 10**6), "FormatError: feed: .*limit"),
    "statements": (lambda: load("x\n" * (limits.MAX_NODES + 1)), "more than 1000000 statements"),
    "statement size": (lambda: load(f"c = int32([{'1,' * limits.MAX_STATEMENT_TEXT}])"), "statement is longer than"),
    "brackets": (lambda: load(f"c = int32({'[' * 10**4}{']' * 10**4})"), "line 2: too many nested"),
    "operators": (lambda: load(f"x: float32[{'-' * 10**5}1]"), "line 2: .*(nests too deeply|too complex)"),
    "bodies": (lambda: load(*["def body():"] * 100), "line 34: bodies nest deeper than 32"),
    "rank": (lambda: load(f"x: float32[{'1,' * 65}]"), "rank 65 is above the limit of 64"),
    "inferred rank": (lambda: check(*chain("x0: float32[1]", "{new} = ExpandDims({old}, 0)", 70)), "limit of 64"),
    "rank from a value": (lambda: check("s: int64[1000000000]", "y = Fill(s, 1.0)"), r"^float32\[\.\.\.\]"),
    "list length": (lambda: check("x: float32[n]", f"y = Split(0, x, num_split={10**12})"), "more than 100000 tensors"),
    "shape text": (lambda: opreg.Shape("[" + "1+" * 10**6 + "1]"), "1 to 100000 characters"),
    "shape text in a file": (lambda: load(f"x: float32[max({'n,' * 10**5})]"), "longer than 100000 characters"),
    "shape nesting": (lambda: opreg.Shape("[" + "n+" * 40000 + "1]"), "nests too deeply"),
    "condition text": (lambda: opreg.check(load("x: int32[n]"), assume="n > 1 and " * 10**5), "longer than 100000"),
    "number in a dim": (lambda: opreg.Shape(f"[{'*'.join(['99999999999'] * 300)}]"), "more than 128 bits"),
    "dim size": (lambda: opreg.Shape("[" + "*".join(f"(a{i}+b{i})" for i in range(200)) + "]"), r"^\[\?\]$"),
    "dim size by inference": (
        lambda: check("x: float32[a,b,c]", *chain("\n".join(SQUARE), "{new} = Mul({old}, {old})", 60)),
        r"^int64\[\] \[\] True",
    ),
    "dim number by inference": (
        lambda: check(*chain("x0: float32[n]", "{new} = Tile({old}, [1000000000])", 100)),
        r"^float32\[\?\]",
    ),
    "spec nesting": (lambda: spec("t: tensor = " + "{ a " * 10**4), "nest deeper than 32"),
    "spec fill": (
        lambda: spec("t: tensor = { dtype: DT_FLOAT tensor_shape { dim { size: 1000000000000 } } float_val: 1 }"),
        "1000000000000,",
    ),
    "spec padding": (
        lambda: spec("t: tensor = { dtype: DT_FLOAT tensor_shape { dim { size: 1000000000000 } } float_val: [1, 2] }"),
        "not a tensor",
    ),
    "doubling constant": (
        lambda: check(*chain("x0 = int64([1, 2])", "{new} = ConcatV2([{old}, {old}], 0)", 39)),
        rf"^int64\[{2**40}\] \[\] True",
    ),
    "doubling string": (
        lambda: check(*chain("x0 = string('ab')", "{new} = Add({old}, {old})", 40)),
        r"^string\[\] \[\] True",
    ),
    "terabyte constant": (lambda: check(f"c = float32{TERA}(1.0)", "y = MatMul(c, c)"), r"1000000,1000000\] \[\] True"),
    "terabyte strings": (lambda: check(f"c = string{TERA}('a')", "y = Identity(c)"), r"1000000,1000000\] \[\] True"),
    "terabyte fill": (lambda: check(f"y = Fill({TERA}, 1.0)"), r"1000000,1000000\] \[\] True"),
    "terabyte range": (lambda: check(f"y = Range(int64(0), int64({10**12}), int64(1))"), rf"{10**12}\] \[\] True"),
    "terabyte indices": (
        lambda: check("x: float32[5]", f"i = int64{TERA}(1)", "y = GatherV2(x, i, 0)"),
        r"1000000,1000000\] \[\] True",
    ),
    "terabyte as a shape": (lambda: check("x: float32[5]", f"s = int64[{10**12}](1)", "y = Reshape(x, s)"), "True$"),
    "terabyte run": (lambda: load(f"y = Fill({TERA}, 1.0)").run("y"), "^ResourceExhaustedError"),
}


def outcome(case):
    pages = int(Path("/proc/self/statm").read_text().split()[0])
    resource.setrlimit(resource.RLIMIT_AS, (pages * resource.getpagesize() + SPARE_BYTES,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS,) * 2)
    try:
        return str(case())
    except opreg.errors.OpError as error:
        return f"{type(error).__name__}: {error}"


if __name__ == "__main__":
    opreg.list_ops()
    for name in sys.argv[1:] or CASES:
        if (child := os.fork()) == 0:
            print(json.dumps([name, outcome(CASES[name][0])[:2000]]), flush=True)
            os._exit(0)
        os.waitpid(child, 0)
