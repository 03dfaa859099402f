"""What mypy makes of a user's program, and of each public function."""

import inspect
import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import opreg
from tools.public_api import members

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(__file__).with_name("program.py")


def test_the_program_runs():
    with opreg.registry_scope():
        runpy.run_path(str(PROGRAM))["main"]()


@pytest.fixture(scope="module")
def mypy(tmp_path_factory):
    """Checks a file against the package as it is installed, since mypy cannot follow the source tree's layout."""
    pytest.importorskip("mypy")
    folder, sources_only = tmp_path_factory.mktemp("typed"), shutil.ignore_patterns("__pycache__", "csrc", "*.so")
    shutil.copytree(ROOT / "opreg", folder / "site" / "opreg", ignore=sources_only)
    for name in ("ops", "shape_fns", "kernels"):
        shutil.copytree(ROOT / name, folder / "site" / "opreg" / name, ignore=sources_only)

    def check(text):
        (folder / "user.py").write_text(text, "utf-8")
        command = [sys.executable, "-m", "mypy", "--strict", "user.py"]
        env = os.environ | {"PYTHONPATH": str(folder / "site")}
        return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True).stdout

    return check


@pytest.mark.heavy
def test_the_program_passes(mypy):
    assert mypy(PROGRAM.read_text("utf-8")) == "Success: no issues found in 1 source file\n"


@pytest.mark.heavy
def test_no_function_on_tensors_gives_any(mypy):
    families = tuple(f"opreg.ops.{family}." for family in ("array", "math", "ragged"))
    found = members("opreg", opreg)
    paths = [path for path, value in found if inspect.isfunction(value) and value.__module__.startswith(families)]
    output = mypy("\n".join(["import opreg", *(f"reveal_type({path})" for path in paths)]))
    types = re.findall('Revealed type is "(.*)"', output)
    assert len(paths) > 200
    assert [path for path, text in zip(paths, types, strict=True) if re.search(r"(^|-> )Any\b", text)] == []
