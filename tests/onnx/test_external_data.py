import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import opreg
from opreg.errors import NotFoundError
from opreg.formats.onnx import write_annotated

pytest.importorskip("onnx")

import onnx
from onnx_models import external, node, save, value

WEIGHTS = np.arange(6000, dtype="f").reshape(2000, 3)
needs_links = pytest.mark.skipif(sys.platform == "win32", reason="links need privileges")


def lookup(folder, location, shape=WEIGHTS.shape, **fields):
    folder.mkdir(exist_ok=True)
    weights = [external("w", shape, location, **fields)]
    return save(folder, [node("Gather", "w,ids")], [value("ids", ["n"], "int64")], weights=weights)


def second_row(path):
    return opreg.load(path).run("y", {"ids": [1]}).tolist()


def assert_checks_but_cannot_run(path, cause):
    assert (str(opreg.load(path).tensor("y").spec), opreg.check(path)) == ("float32[n,3]", [])
    with pytest.raises(NotFoundError, match=cause):
        second_row(path)


@pytest.mark.parametrize("rows, offset", [(2000, 0), (1999, 12), (2, 12)])
def test_weights_are_read(tmp_path, rows, offset):
    (tmp_path / "data").mkdir()
    WEIGHTS.tofile(tmp_path / "data" / "w.bin")
    assert second_row(lookup(tmp_path, "data/w.bin", (rows, 3), offset=offset)) == [WEIGHTS[1 + offset // 12].tolist()]


def test_missing_weights_stop_only_a_run(tmp_path):
    assert_checks_but_cannot_run(lookup(tmp_path, "w.bin"), r"'w\.bin' is missing")


def test_a_location_that_is_not_utf8_counts_as_missing(tmp_path):
    path = lookup(tmp_path, "w.bin")
    path.write_bytes(path.read_bytes().replace(b"w.bin", b"w.b\xffn"))
    write_annotated(path, opreg.load(path), path)
    assert_checks_but_cannot_run(path, "cannot be found")


@pytest.mark.parametrize("fields", [{"offset": 4}, {"offset": -4}, {"offset": "x"}, {"length": 8}])
def test_a_range_outside_the_file_is_not_read(tmp_path, fields):
    WEIGHTS.tofile(tmp_path / "w.bin")
    assert_checks_but_cannot_run(lookup(tmp_path, "w.bin", **fields), "cannot be read")


@needs_links
@pytest.mark.parametrize("location", ["../w.bin", "sub/../../w.bin", "{outer}/w.bin", "link.bin", "up/w.bin"])
def test_nothing_outside_the_folder_is_read_or_copied(tmp_path, location):
    WEIGHTS.tofile(tmp_path / "w.bin")
    path = lookup(folder := tmp_path / "model", location.format(outer=tmp_path))
    (folder / "sub").mkdir()
    (folder / "link.bin").symlink_to(tmp_path / "w.bin")
    (folder / "up").symlink_to(tmp_path)
    assert_checks_but_cannot_run(path, "outside the model's folder")
    write_annotated(path, opreg.load(path), folder / "sub" / "out.onnx")
    assert os.listdir(folder / "sub") == ["out.onnx"]


def test_an_absolute_location_is_refused_before_the_system_sees_it(tmp_path, monkeypatch):
    from opreg.formats.onnx.tensors import external_path

    monkeypatch.delattr(Path, "resolve")
    with pytest.raises(opreg.errors.FormatError, match="outside the model's folder"):
        external_path(tmp_path / "model.onnx", str(tmp_path / "w.bin"))


@needs_links
def test_a_linked_model_finds_weights_linked_to_the_same_store(tmp_path):
    real = lookup(blobs := tmp_path / "blobs", "w.bin")
    WEIGHTS.tofile(blobs / "1f3a")
    (snapshot := tmp_path / "snapshot").mkdir()
    (snapshot / "model.onnx").symlink_to(real)
    (snapshot / "w.bin").symlink_to(blobs / "1f3a")
    assert second_row(snapshot / "model.onnx") == [[3, 4, 5]]


def test_annotating_into_another_folder_brings_the_weights(tmp_path):
    path = lookup(tmp_path / "a", "w.bin")
    WEIGHTS.tofile(tmp_path / "a" / "w.bin")
    (tmp_path / "b").mkdir()
    write_annotated(path, opreg.load(path), out := tmp_path / "b" / "out.onnx")
    onnx.checker.check_model(out)
    assert second_row(out) == [[3, 4, 5]]
    with pytest.raises(opreg.errors.AlreadyExistsError, match="holds the model's weights"):
        write_annotated(path, opreg.load(path), tmp_path / "a" / "w.bin")


@pytest.mark.skipif(sys.platform != "linux", reason="needs a sparse file and /proc")
def test_two_gigabytes_of_weights_check_in_200_megabytes(tmp_path):
    side, count = 4096, 32
    with open(tmp_path / "w.bin", "wb") as file:
        file.truncate(count * 4 * side**2)
    weights = [external(f"w{i}", (side, side), "w.bin", offset=i * 4 * side**2) for i in range(count)]
    nodes = [node("Transpose", f"w{i}", f"t{i}") for i in range(count)]
    nodes += [node("MatMul", f"x{i},t{i}", f"x{i + 1}") for i in range(count)]
    path = save(tmp_path, nodes, [value("x0", ["n", side])], [f"x{count}"], weights)
    script = "import sys, opreg; assert opreg.check(sys.argv[1]) == []; print(open('/proc/self/status').read())"
    env = os.environ | {"PYTHONPATH": str(Path(opreg.__file__).parents[1])}
    status = subprocess.run([sys.executable, "-c", script, path], env=env, capture_output=True, text=True, check=True)
    assert int(status.stdout.partition("VmHWM:")[2].split()[0]) < 200_000


@pytest.mark.parametrize("rows", [2, 2000])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_git_lfs_pointer_is_not_taken_for_weights(tmp_path, rows, newline):
    lines = ["version https://git-lfs.github.com/spec/v1", f"oid sha256:{'0' * 64}", f"size {12 * rows}", ""]
    (tmp_path / "w.bin").write_bytes(newline.join(lines).encode())
    assert_checks_but_cannot_run(lookup(tmp_path, "w.bin", (rows, 3)), r"'w\.bin' is a Git LFS pointer.*git lfs pull")
    with pytest.raises(opreg.errors.FormatError, match="is a Git LFS pointer"):
        opreg.load(tmp_path / "w.bin")
