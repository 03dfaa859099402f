"""Each way to install the last commit, in a new environment outside the checkout. `make test-installs` runs these."""

import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
OLDEST_NUMPY = next(d for d in PROJECT["dependencies"] if d.startswith("numpy")).replace(">=", "==")
OLDEST_PYTHON = PROJECT["requires-python"].removeprefix(">=")
EXAMPLE = "\n".join(re.findall(r"^```python\n(.*?)^```", (ROOT / "README.md").read_text(), re.DOTALL | re.MULTILINE))
INHERITED = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "MAKEFLAGS", "VENV", "PYTHON")}


def run(*command, cwd, **env):
    done = subprocess.run(command, cwd=cwd, env=INHERITED | env, capture_output=True, text=True)
    assert done.returncode == 0, f"{command}\n{done.stdout[-5000:]}\n{done.stderr[-5000:]}"
    return done.stdout


def new_environment(folder, *requirements, python=sys.executable):
    run(python, "-m", "venv", "env", cwd=folder)
    run(folder / "env/bin/pip", "install", "-q", *requirements, cwd=folder)
    return folder / "env/bin"


def has_c_kernels(programs):
    return json.loads(run(programs / "opreg", "info", "--json", cwd=programs))["native"]


def newest_python():
    return os.environ.get("NEWEST_PYTHON") or pytest.skip("set NEWEST_PYTHON to an interpreter")


@pytest.fixture
def clone(tmp_path):
    run("git", "clone", "-q", ROOT, "opreg", cwd=tmp_path)
    return tmp_path / "opreg"


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run("git", "clone", "-q", ROOT, "source", cwd=folder)
    run(new_environment(folder, "build") / "python", "-m", "build", "-o", ".", "source", cwd=folder)
    return {"wheel": next(folder.glob("*.whl")), "sdist": next(folder.glob("*.tar.gz"))}


@pytest.mark.parametrize("way", ["wheel", "sdist", "git", "wheel on the oldest NumPy", "wheel on the newest Python"])
def test_the_readme_runs_on_the_c_kernels(way, dist, tmp_path):
    source = dist.get(way.split()[0], f"git+{ROOT.as_uri()}")
    python = newest_python() if "Python" in way else sys.executable
    programs = new_environment(tmp_path, source, *[OLDEST_NUMPY] * ("NumPy" in way), python=python)
    assert has_c_kernels(programs)
    run(programs / "python", "-c", EXAMPLE, cwd=tmp_path)
    installed = next(tmp_path.glob("env/lib/*/site-packages"))
    assert (installed / "opreg/py.typed").exists() and not (installed / "ops").exists()


def test_editors_complete_names(dist, tmp_path):
    program = """if True:
        import jedi
        for line in ("opreg.gather_n", "opreg.raw_ops.RaggedGat", "opreg.ragged.const", "opreg.testing.check_o"):
            print(jedi.Script("import opreg\\n" + line).complete()[0].name)
    """
    names = run(new_environment(tmp_path, dist["wheel"], "jedi") / "python", "-c", program, cwd=tmp_path).split()
    assert names == ["gather_nd", "RaggedGather", "constant", "check_op"]


def test_the_tests_pass_without_a_compiler(clone):
    run("make", "demo", "test", cwd=clone, CC="false")
    assert not has_c_kernels(clone / ".venv/bin")


def test_the_tests_pass_on_the_oldest_python_and_numpy(clone):
    if not sys.version.startswith(f"{OLDEST_PYTHON}."):
        pytest.skip(f"run this with Python {OLDEST_PYTHON}")
    (clone / "oldest.txt").write_text(OLDEST_NUMPY)
    run("make", "test", f"PYTHON={sys.executable}", cwd=clone, PIP_CONSTRAINT=str(clone / "oldest.txt"))
    assert has_c_kernels(clone / ".venv/bin")
    assert f"{OLDEST_NUMPY}.0" in run(".venv/bin/pip", "freeze", cwd=clone)


def test_the_tests_pass_on_the_newest_python(clone):
    run("make", "test", f"PYTHON={newest_python()}", cwd=clone)
    assert has_c_kernels(clone / ".venv/bin")
