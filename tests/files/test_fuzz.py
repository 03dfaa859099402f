"""Mutated input gives a result or an `OpError`, and nothing else. OPREG_FUZZ_SCALE multiplies the rounds."""

import contextlib
import io
import os
import random
import re
import zipfile

import numpy as np
import pytest

import opreg
from opreg.errors import OpError
from opreg.formats.feed_files import read_feed_file
from opreg.formats.json_values import from_json

SCALE = float(os.environ.get("OPREG_FUZZ_SCALE", "1"))
ODD = [*"()[]{},:=*?#'\"\\\n\t -+.%/<>_\0é\ufeff\udc80²٣", "//", "**", "...", "[]", "()", "None", "True", "null", "nan"]
ODD += ["0", "1", "-1", "-2", "64", "1e400", "1.5", "1j", "9" * 19, "9" * 40, str(2**63), str(-(2**63)), "b'a'", "''"]
ODD += ["string", "bool", "variant", "resource", "qint8", "unknown", "uint64", "int4", "lambda", "min", "\\ud800"]
SHAPES = ["[batch,?,3]", "(None, 2*n + 1, max(a, b)//4)", "[rows,(words),n % 8]", "-1, 3", "?"]
CONDITIONS = ["1 <= n <= 512 and m % 8 == 0", "not (n*m == 6 or min(n, m) > n//m)"]
ARGS = ["x: T  # A doc.", "xs: N * T", "x: Ref(float)", "bias: T?", "xs: Ts"]
ATTRS = [
    "a: {int32, int64, numbertype} = DT_INT64",
    "a: list(int) >= 2 = [1, -1]",
    "a: {'x', 'y\\n\\101'} = 'x'",
    "a: list(float) = [1e-3, inf]",
    "a: shape = { dim { size: 2 } dim { size: -1 } }",
    "a: list(shape) = [[1, ?], { unknown_rank: true }]",
    "a: tensor = { dtype: DT_INT32 tensor_shape { dim { size: 3 } } int_val: [1, 2] }",
    "a: func = { name: 'f' }",
]
GRAPHS = [
    """opreg = 1
seq: Dim(min=1, max=512)
ids: int64[batch,seq]
table = float32[3,2]([[1, 2], [3, 4], [nan, -inf]])
rows = GatherV2(table, ids, 0, batch_dims=0, name="look/up")
size = Shape(rows, out_type=int64)
flat = Reshape(rows, [-1, 2])
flat.set_shape([count,2])
left, t["right half"] = Split(1, flat, num_split=2, after=[size])
both = ConcatV2([left, t["right half"]], 0)
product = MatMul(both, table, transpose_b=True)
outputs = {"a": both, "b": [size]}
""",
    """opreg = 1
docs: int32[n,(words)]
picks: int64[None]
(splits,), values = RaggedGather([docs.row_splits], docs.flat_values, picks, OUTPUT_RAGGED_RANK=1)
picked = RaggedTensor(values, splits)
def body():
    item: unknown[...]
    outer = capture(picks)
    total = AddV2(item, outer)
    return total
y, _ = my.Loop[2](picks, body=body, words=string[2]([b"a", "b"]), like=Shape[n,3], **{"a b": complex(1, 2)})
outputs = picked, y
""",
]
FEEDS = ['{"x": [[1.5, "NaN"], [-3, 4e2]], "ids": [[1, 2], [], [3]], "words": ["a", "\\u00e9"], "on": [true]}']


def mutate_text(rng, seeds):
    tokens = re.findall(r"\w+|\W", rng.choice(seeds))
    for _ in range(rng.choice([1, 1, 1, 2, 4])):
        at = rng.randrange(len(tokens))
        if rng.random() < 0.5:  # A word for a word mostly keeps the syntax, and so gets further.
            words = [i for i, token in enumerate(tokens) if token.isalnum()] or [at]
            tokens[rng.choice(words)] = rng.choice([tokens[rng.choice(words)], rng.choice(ODD)])
        else:
            tokens[at : at + rng.randrange(3)] = [rng.choice([rng.choice(ODD), rng.choice(tokens), ""])]
    return "".join(tokens)


def mutate_bytes(rng, data):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 8])):
        at, odd = rng.randrange(len(data)), rng.choice([b"\0", b"\xff", b"\xff" * 4, b"9", b"-", rng.randbytes(1)])
        data[at : at + (len(odd) if rng.random() < 0.9 else rng.randrange(50))] = odd
    return bytes(data)


def fuzz(rounds, make, read):
    accepted, rounds = 0, round(rounds * SCALE)
    for seed in range(rounds):
        case = make(random.Random(seed))
        try:
            read(case)
            accepted += 1
        except OpError as error:
            assert str(error)
        except Exception as error:
            error.add_note(f"seed {seed}: {case!r}")
            raise
    assert 0 < accepted < rounds


@pytest.fixture
def as_file(tmp_path):
    def write(data):
        (tmp_path / "case").write_bytes(data if isinstance(data, bytes) else data.encode("utf-8", "surrogateescape"))
        return str(tmp_path / "case")

    return write


def zipped(entries, method=zipfile.ZIP_STORED):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", method) as archive:
        for name, data in entries.items():
            archive.writestr(zipfile.ZipInfo(name), data, method)
    return stream.getvalue()


def npy(array):
    np.save(stream := io.BytesIO(), array)
    return stream.getvalue()


def test_shapes():
    def read(text):
        shape = opreg.Shape.parse(text)
        assert str(opreg.Shape.parse(str(shape))) == str(shape)

    fuzz(2000, lambda rng: mutate_text(rng, SHAPES), read)


def test_conditions():
    with opreg.Graph() as g:
        opreg.reshape(opreg.placeholder("float32", "[n,m]"), [-1, 4])
    fuzz(200, lambda rng: mutate_text(rng, CONDITIONS), lambda text: opreg.check(g, assume=[text]))


def test_spec_strings():
    known = ["T: type", "N: int", "Ts: list(type)"]
    fuzz(1000, lambda rng: mutate_text(rng, ARGS), lambda text: opreg.OpDef.parse("Op", [text], attrs=known))
    fuzz(3000, lambda rng: mutate_text(rng, ATTRS), lambda text: opreg.OpDef.parse("Op", attrs=[text]))


def test_opg(as_file, tmp_path):
    def read(text):
        graph = opreg.load(as_file(text))
        findings = opreg.check(graph)
        assert all(map(str, findings)) and str(graph)
        graph.save(tmp_path / "again.opg")
        try:
            again = opreg.check(tmp_path / "again.opg")
        except OpError as error:
            raise AssertionError("what was saved does not load") from error
        assert [finding[:2] for finding in again] == [finding[:2] for finding in findings]

    for text in GRAPHS:
        read(text)
    fuzz(300, lambda rng: mutate_text(rng, GRAPHS), read)


def test_opz(as_file):
    text = b'opreg = 1\na = float32[2,3](file="0.npy")\nb = string[1](file="1.npy")'
    entries = {"graph.opg": text, "0.npy": npy(np.ones((2, 3), "f")), "1.npy": npy(np.uint8([1, *[0] * 7, 65]))}

    def make(rng):
        if rng.random() < 0.5:
            return mutate_bytes(rng, zipped(entries, rng.choice([zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])))
        name = rng.choice(list(entries))  # With a checksum that fits, so that the entry gets read.
        return zipped(entries | {name: mutate_bytes(rng, entries[name])})

    fuzz(400, make, lambda data: str(opreg.load(as_file(data))))


def test_feeds(as_file):
    declared = {"x": ("float32", "[n,2]"), "ids": ("int32", "[m,(k)]"), "words": ("string", "?"), "on": ("bool", "?")}
    with opreg.Graph() as g:
        inputs = {name: opreg.placeholder(*spec, name=name) for name, spec in declared.items()}

    def read(data):
        found = read_feed_file(as_file(data))
        for name, value in (found if isinstance(found, dict) else {"x": found}).items():
            with contextlib.suppress(OpError):
                target = inputs.get(name, inputs["x"])
                g.run(target, {target: value if isinstance(value, np.ndarray) else from_json(value, target, name)})

    fuzz(400, lambda rng: mutate_text(rng, FEEDS), read)
    array = npy(np.ones((3, 2), "f"))
    fuzz(200, lambda rng: mutate_bytes(rng, rng.choice([array, zipped({"x.npy": array})])), read)
