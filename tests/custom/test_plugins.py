"""Plug-ins, each found by a fresh interpreter through installed metadata."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import opreg

EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "plugin"
DECLARE = 'import opreg\nopreg.register_op("{}", ["x: T"], ["y: T"], ["T: type"])\n'


def python(site, *arguments):
    path = os.pathsep.join([str(site), str(Path(opreg.__file__).parents[1])])
    done = subprocess.run(
        [sys.executable, *arguments], env=os.environ | {"PYTHONPATH": path}, capture_output=True, text=True, cwd=site
    )
    assert done.returncode == 0, done.stderr
    return done


def fake_install(site, points, files):
    files["fakes-1.dist-info/METADATA"] = "Name: fakes\nVersion: 1\n"
    files["fakes-1.dist-info/entry_points.txt"] = "\n".join(["[opreg.plugins]", *points])
    for name, text in files.items():
        (site / name).parent.mkdir(exist_ok=True)
        (site / name).write_text(text)


def test_the_example_installs_and_passes_its_checks(tmp_path):
    pytest.importorskip("pip", reason="pip installs the example")
    source, site = shutil.copytree(EXAMPLE, tmp_path / "source"), tmp_path / "site"
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir", "--disable-pip-version-check"]
    # Not with the source tree on the path, where `kernels` would hide a plug-in of setuptools that has this name.
    command = [sys.executable, "-I", "-m", "pip", "install", *offline, "--target", site, source]
    subprocess.run(command, cwd=tmp_path, check=True)
    shutil.rmtree(source / "opreg_windows")
    # The script never imports the package: the entry point brings the ops.
    done = python(site, source / "check_ops.py")
    assert "Frame passed" in done.stdout and "OverlapAdd passed" in done.stdout
    assert done.stdout.count("gradients to order 2") == 3 and "0 failures" in done.stdout


def test_the_examples_kernel_is_treated_as_a_built_in_one():
    x = np.linspace(-2, 2, 1 << 16, dtype="f4").reshape(64, -1)
    with opreg.registry_scope():
        saturate = runpy.run_path(str(EXAMPLE / "opreg_windows" / "__init__.py"))["saturate"]

        def limiter(x):
            return opreg.tanh(saturate(opreg.exp(x * 2 + 1)) * 3 - 1)

        plan = opreg.explain(limiter, x)
        assert re.search(r"= Saturate\(.*in place", plan)
        if "Fused" in opreg.explain(lambda x: opreg.exp(x * 2 + 1), x):  # Only with the C kernels.
            assert re.findall(r"= (\w+)\(", plan) == ["Fused", "Saturate", "Fused"]
        signal = np.exp(x * 2 + 1)
        np.testing.assert_allclose(opreg.function(limiter)(x), np.tanh(3 * signal / np.hypot(1, signal) - 1), atol=1e-5)
        assert not any(kernel.checked for kernel in opreg.list_kernels("Saturate"))


def test_broken_plugins_are_named_and_leave_nothing_behind(tmp_path):
    half = DECLARE.format("Half") + 'import good\nopreg.kernel("Neg")(lambda x: x)\nraise RuntimeError("no licence")'
    fake_install(
        tmp_path,
        ["a-half = half", "absent = no_such_module", "exits = exits", "good = good:register", "typo = good:regster"],
        {
            "half.py": half,
            "exits.py": "raise SystemExit(3)",
            "good.py": DECLARE.format("Good") + "def register():\n    opreg.kernel('Good')(lambda x: x + 1)",
        },
    )
    script = "import opreg; print(opreg.negative(1), opreg.raw_ops.Good(1), 'Half' in opreg.list_ops())"
    done = python(tmp_path, "-c", script)
    assert done.stdout.split() == ["-1", "2", "False"]
    for report in (
        "'a-half' (half) is broken: RuntimeError: no licence",
        "'absent' (no_such_module) is broken: ModuleNotFoundError",
        "'exits' (exits) is broken: SystemExit",
        "'typo' (good:regster) is broken: AttributeError",
    ):
        assert done.stderr.count(report) == 1
    assert "'good'" not in done.stderr.replace("module 'good'", "")


def test_a_plugin_may_be_imported_before_the_registry_is_used(tmp_path):
    fake_install(
        tmp_path,
        ["early = early.kernels"],
        {
            "early/__init__.py": "",
            "early/ops.py": DECLARE.format("Early") + "STEP = 5",
            "early/kernels.py": "from early.ops import STEP, opreg\nopreg.kernel('Early')(lambda x: x + STEP)",
        },
    )
    done = python(tmp_path, "-c", "import early.ops, opreg; print(opreg.raw_ops.Early(1))")
    assert (done.stdout.strip(), done.stderr) == ("6", "")
