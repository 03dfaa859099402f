"""Inputs in any memory layout, and through any array protocol, give the result that a plain array gives."""

import array
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from op_samples import SAMPLES

import opreg
from opreg import RaggedTensor, raw_ops


def read_only(x, _):
    x = x.copy()
    x.flags.writeable = False
    return x


def mapped(x, folder):
    path = folder / f"{len(list(folder.iterdir()))}.npy"
    np.save(path, x)
    return np.load(path, mmap_mode="r")


def unaligned(x, _):
    moved = np.zeros(x.nbytes + 1, "uint8")[1:].view(x.dtype).reshape(x.shape)
    moved[...] = x
    return moved


def offering(x, *names):
    """An object with only these methods of `x`. They stand on its class, where older NumPy looks for them."""
    methods = {name: lambda _, *args, name=name, **kwargs: getattr(x, name)(*args, **kwargs) for name in names}
    return type("Foreign", (), methods)()


LAYOUTS = {
    "read-only": read_only,
    "memory-mapped": mapped,
    "big-endian": lambda x, _: x.astype(x.dtype.newbyteorder(">")),
    "unaligned": unaligned,
    "strided": lambda x, _: np.stack([x, x], -1)[..., 0],
    "reversed": lambda x, _: np.flip(np.flip(x).copy()),
    "Fortran": lambda x, _: x.copy("F"),
    "buffer": lambda x, _: memoryview(x.copy()),
    "__array__": lambda x, _: offering(x, "__array__"),
    "DLPack": lambda x, _: offering(x.copy(), "__dlpack__", "__dlpack_device__"),
}


def pipeline(table, ids, splits, picks):
    bags = opreg.gather(RaggedTensor.from_row_splits(ids, splits), picks)
    pooled = opreg.reduce_sum(opreg.gather(table, bags), axis=1)
    return pooled + opreg.gather_nd(table, opreg.expand_dims(picks, 1)), bags.to_tensor()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_eager_calls_functions_and_feeds(layout, tmp_path):
    plain = np.arange(15.0).reshape(5, 3), np.array([4, 0, 0, 2], "int32"), np.array([0, 3, 3, 4]), np.array([2, 0, 1])
    with opreg.Graph() as graph:
        fetches = pipeline(*(opreg.placeholder(x.dtype, [None] * x.ndim) for x in plain))

    def run_graph(*inputs):
        return graph.run(fetches, dict(zip(graph.inputs, inputs, strict=True)))

    inputs = [LAYOUTS[layout](x, tmp_path) for x in plain]
    for call in (pipeline, opreg.function(pipeline), run_graph):
        for _ in range(2):  # The second call takes the cached path.
            pooled, padded = call(*inputs)
            assert pooled.tolist() == [[12, 14, 16], [12, 16, 20], [3, 4, 5]]
            assert padded.tolist() == [[2, 0, 0], [4, 0, 0], [0, 0, 0]]


@pytest.mark.parametrize("layout", ["big-endian", "unaligned"])
def test_every_op(layout):
    def convert(value):
        if isinstance(value, list) and any(isinstance(item, np.ndarray) for item in value):
            return list(map(convert, value))
        is_numeric = isinstance(value, np.ndarray) and value.dtype.kind in "iufc"
        return LAYOUTS[layout](value, None) if is_numeric else value

    for op, samples in SAMPLES.items():
        if not opreg.get_op(op).stateful and op != "Placeholder":
            call, sample = getattr(raw_ops, op), samples[0]
            np.testing.assert_equal(call(**{k: convert(v) for k, v in sample.items()}), call(**sample), err_msg=op)


@pytest.mark.parametrize("layout", ["read-only", "memory-mapped", "unaligned", "strided", "buffer", "DLPack"])
def test_no_copy(layout, tmp_path):
    x = LAYOUTS[layout](np.arange(4), tmp_path)
    assert np.shares_memory(opreg.convert_to_tensor(x), opreg.convert_to_tensor(x))
    assert opreg.gather(array.array("d", [1, 2]), [1]).tolist() == [2]


MINIBATCH = """
import resource, sys
import numpy as np
import opreg

rows, row_length, folder = 2**20, 2**11, sys.argv[1]
with open(f"{folder}/tokens", "wb") as file:  # A sparse file of 8 GiB: only its last token is written.
    file.seek(4 * rows * row_length)
    file.write(np.int32(7).tobytes())
np.save(f"{folder}/splits.npy", np.append(np.arange(rows + 1) * row_length, rows * row_length + 1))
opreg.gather(opreg.ragged.constant([[1]]), [0])
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))

tokens, splits = np.memmap(f"{folder}/tokens", "int32", "r"), np.load(f"{folder}/splits.npy", mmap_mode="r")
corpus, picks = opreg.RaggedTensor.from_row_splits(tokens, splits), np.array([rows, 5, rows // 2])
with opreg.Graph() as graph:
    batch = opreg.gather(opreg.placeholder("int32", "[rows,(tokens)]", "corpus"), picks)
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
for label in ("native", "reference"):
    with opreg.use_kernels(label=label):
        results = [opreg.gather(corpus, picks), opreg.function(opreg.gather)(corpus, picks)]
        for result in [*results, graph.run(batch, {"corpus": corpus})]:
            assert result.to_list() == [[7], [0] * row_length, [0] * row_length]
        assert opreg.gather(tokens, [2**31, 0]).tolist() == [7, 0]
        assert opreg.gather(tokens[1:].reshape(rows, -1)[:, ::-2], [rows - 1])[0, 0] == 7
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
def test_a_minibatch_from_a_mapped_corpus_larger_than_memory(tmp_path):
    command = [sys.executable, "-c", MINIBATCH, tmp_path]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    assert int(done.stdout) < 64 * 1024, "kilobytes of the corpus were read"
