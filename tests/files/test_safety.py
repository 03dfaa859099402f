"""A save never harms the old file, and a load neither runs code nor leaves the file."""

import io
import os
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import opreg
from opreg.errors import FormatError, InvalidArgumentError

ROOT = Path(opreg.__file__).parents[1]
KILLED_SAVE = """
import os, signal, sys, numpy, opreg
with opreg.Graph() as g:
    opreg.constant(numpy.arange(10000))
os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)
g.save(sys.argv[1])
"""


@pytest.fixture
def graph():
    with opreg.Graph() as g:
        g.outputs = [opreg.constant(np.arange(1000), name="c")]
    return g


@pytest.fixture(params=["old.opg", "old.opz"])
def old(request, tmp_path):
    (path := tmp_path / request.param).write_bytes(b"the old file")
    return path


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()])
@pytest.mark.parametrize("mode", [0o644, 0o444])
def test_a_failed_save_leaves_the_old_file_and_no_other(graph, old, failure, mode, monkeypatch):
    old.chmod(mode)

    def fail(_):
        raise failure

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(failure)):
        graph.save(old)
    assert [(path.name, path.read_bytes()) for path in old.parent.iterdir()] == [(old.name, b"the old file")]


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_killed_save_leaves_the_old_file(old):
    assert subprocess.run([sys.executable, "-c", KILLED_SAVE, old], cwd=ROOT).returncode == -signal.SIGKILL
    assert old.read_bytes() == b"the old file"


def test_a_graph_that_cannot_be_written_leaves_the_old_file(graph, old):
    with opreg.Graph():
        graph.outputs = [opreg.constant(1)]
    with pytest.raises(FormatError, match="not a tensor of this graph"):
        graph.save(old)
    with opreg.Graph() as graph:
        opreg.constant(np.zeros((), opreg.as_dtype("variant")))
    with pytest.raises(FormatError, match="Python objects cannot be saved"):
        graph.save(old)
    assert old.read_bytes() == b"the old file"


@pytest.mark.skipif(os.name != "posix", reason="needs links and modes")
def test_a_save_keeps_links_and_permissions(graph, old):
    old.chmod(0o600)
    (link := old.with_stem("link")).symlink_to(old)
    graph.save(link)
    assert link.is_symlink() and old.stat().st_mode & 0o777 == 0o600
    assert opreg.load(old).run("c").sum() == 499500


def test_a_save_names_what_is_wrong_with_the_path(graph, tmp_path):
    with pytest.raises(InvalidArgumentError, match=r"\.opg .* or \.opz"):
        graph.save(tmp_path / "graph.pb")
    with pytest.raises(FileNotFoundError, match=r"graph\.opg"):
        graph.save(tmp_path / "absent" / "graph.opg")


@pytest.mark.parametrize(
    "line",
    [
        "{call}",
        "import pathlib; {call}",
        "y = {call}",
        "y = Relu({call})",
        "y = Relu(x, name={call})",
        "y = Relu(x, **{call})",
        "y: float32[{call}]",
        "y: float32['[{call}]']",
        "y: {call}",
        "y = int32([{call}])",
        "y = Cast(x, DstT=f'{{{call}}}')",
        "y = x.__class__.__init__.__globals__",
        "@{call}\ndef body():\n  return",
        "def body(a={call}):\n  return",
        "outputs = [{call} for _ in [1]]",
    ],
)
def test_text_is_never_run(line, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("g.opg").write_text("opreg = 1\nx: float32[2]\n" + line.format(call='open("ran", "w").close()'))
    with pytest.raises(FormatError, match="line 3"):
        opreg.load("g.opg")
    assert not Path("ran").exists()


def npy(array):
    np.save(stream := io.BytesIO(), array, allow_pickle=True)
    return stream.getvalue()


def opz(path, constant, entries):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("graph.opg", f"opreg = 1\nc = {constant}\n")
        for name, data in entries.items():
            archive.writestr(name, data)
    return path


class TouchesWhenUnpickled:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_pickles_are_refused(tmp_path):
    data = npy(np.array([TouchesWhenUnpickled(tmp_path / "ran")]))
    with pytest.raises(FormatError, match="pickled objects"):
        opreg.load(opz(tmp_path / "g.opz", 'string[1](file="0.npy")', {"0.npy": data}))
    assert not (tmp_path / "ran").exists()


def test_entry_names_are_never_paths(tmp_path):
    (folder := tmp_path / "model").mkdir()
    np.save(outside := tmp_path / "outside.npy", np.int64([7]))
    for name in ["../outside.npy", outside.as_posix()]:
        constant = f"int64[1](file={name!r})"
        with pytest.raises(FormatError, match="has no entry"):
            opreg.load(opz(folder / "g.opz", constant, {}))
        assert opreg.load(opz(folder / "g.opz", constant, {name: npy(np.int64([1]))})).run("c") == [1]
        (folder / "g.opg").write_text(f"opreg = 1\nc = {constant}")
        with pytest.raises(FormatError, match=r"only an \.opz"):
            opreg.load(folder / "g.opg")
    assert np.load(outside) == [7]


@pytest.mark.parametrize(
    "data, cause",
    [
        (npy(np.int64([1, 2]))[:-1], "asks for 16 bytes, but 15 follow"),
        (npy(np.int32([1, 2])), "has the dtype int32, but int64 is declared"),
        (npy(np.int64([1, 2, 3])), r"\[3\] cannot fill the shape \[2\]"),
    ],
    ids=["short", "dtype", "shape"],
)
def test_a_constant_must_be_what_the_text_says(data, cause, tmp_path):
    with pytest.raises(FormatError, match=f"line 2: .*{cause}"):
        opreg.load(opz(tmp_path / "g.opz", 'int64[2](file="0.npy")', {"0.npy": data}))


def test_a_flipped_bit_in_a_constant_is_noticed(graph, tmp_path):
    graph.save(path := tmp_path / "g.opz")
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)
    with pytest.raises(FormatError, match="damaged"):
        opreg.load(path)
