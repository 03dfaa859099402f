"""Each way to install the last commit, in a new environment outside the checkout. `make test-installs` runs these."""

import json
import os
import re
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from packaging.version import Version

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
USERS_EXTRAS = re.findall(r"\w+", EXTRAS["all"][0].removeprefix("opreg"))
DECLARED = [*PROJECT["dependencies"], *(requirement for extra in USERS_EXTRAS for requirement in EXTRAS[extra])]
OLDEST = {found[1]: found[2] for text in DECLARED if (found := re.match(r"([\w-]+)>=([\d.]+)", text))}
OLDEST_PYTHON = PROJECT["requires-python"].removeprefix(">=")
EXAMPLE = "\n".join(re.findall(r"^```python\n(.*?)^```", (ROOT / "README.md").read_text(), re.DOTALL | re.MULTILINE))
INHERITED = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "MAKEFLAGS", "VENV", "PYTHON")}


def run(*command, cwd, **env):
    done = subprocess.run(command, cwd=cwd, env=INHERITED | env, capture_output=True, text=True)
    assert done.returncode == 0, f"{command}\n{done.stderr[-2000:]}\n{done.stdout[-10000:]}"
    return done.stdout


def new_environment(folder, *requirements, python=sys.executable):
    run(python, "-m", "venv", "env", cwd=folder)
    run(folder / "env/bin/pip", "install", "-q", "--no-compile", *requirements, cwd=folder)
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
def wheel(tmp_path_factory):
    """`build` makes the sdist first, and the wheel from that, so this tests both."""
    folder = tmp_path_factory.mktemp("dist")
    run("git", "clone", "-q", ROOT, "source", cwd=folder)
    run(new_environment(folder, "build") / "python", "-m", "build", "-o", ".", "source", cwd=folder)
    return next(folder.glob("*.whl"))


@pytest.fixture
def oldest(tmp_path):
    """A file of constraints that pins each dependency, and each package of an extra, to its declared minimum."""
    (path := tmp_path / "oldest.txt").write_text("".join(f"{name}=={version}\n" for name, version in OLDEST.items()))
    return path


@pytest.mark.parametrize("way", ["wheel", "git", "wheel on the oldest dependencies", "wheel on the newest Python"])
def test_the_readme_runs_on_the_c_kernels(way, wheel, oldest, tmp_path):
    source = f"git+{ROOT.as_uri()}" if way == "git" else wheel
    constraints = ["--constraint", oldest] if "oldest" in way else []
    python = newest_python() if "Python" in way else sys.executable
    programs = new_environment(tmp_path, source, *constraints, python=python)
    assert has_c_kernels(programs)
    run(programs / "python", "-c", EXAMPLE, cwd=tmp_path)
    installed = next(tmp_path.glob("env/lib/*/site-packages"))
    assert (installed / "opreg/py.typed").exists() and not (installed / "ops").exists()


def test_editors_complete_names(wheel, tmp_path):
    program = """if True:
        import jedi
        for line in ("opreg.gather_n", "opreg.raw_ops.RaggedGat", "opreg.ragged.const", "opreg.testing.check_o"):
            print(jedi.Script("import opreg\\n" + line).complete()[0].name)
    """
    names = run(new_environment(tmp_path, wheel, "jedi") / "python", "-c", program, cwd=tmp_path).split()
    assert names == ["gather_nd", "RaggedGather", "constant", "check_op"]


def test_the_tests_pass_on_the_oldest_versions_without_a_compiler(clone, wheel, oldest):
    """One run serves both, since the NumPy kernels are what an old NumPy could break."""
    if not sys.version.startswith(f"{OLDEST_PYTHON}."):
        pytest.skip(f"run this with Python {OLDEST_PYTHON}")
    programs = clone / ".venv/bin"
    run("make", ".venv/.with-test", f"PYTHON={sys.executable}", cwd=clone, CC="false", PIP_CONSTRAINT=str(oldest))
    # The old protobuf holds ONNX Runtime back, which the tests compare with, and which runs without it.
    run(programs / "pip", "install", "-q", "--no-deps", "--upgrade", "onnxruntime", cwd=clone)
    run("make", "demo", "test", cwd=clone, CC="false", PIP_CONSTRAINT=str(oldest))
    assert not has_c_kernels(programs)
    listed = json.loads(run(programs / "pip", "list", "--format=json", cwd=clone))
    installed = {package["name"].lower().replace("_", "-"): Version(package["version"]) for package in listed}
    assert {name: installed[name] for name in OLDEST} == {name: Version(text) for name, text in OLDEST.items()}

    # The wheel's C kernels were built against the newest NumPy.
    with zipfile.ZipFile(wheel) as archive:
        for name in archive.namelist():
            if name.endswith(".so"):
                (clone / name.removeprefix("opreg/")).write_bytes(archive.read(name))
    assert has_c_kernels(programs)
    run(programs / "pytest", "-q", "-n", "auto", "-m", "not heavy", "tests/native", cwd=clone)


def test_the_tests_pass_on_the_newest_python(clone):
    run("make", "test", f"PYTHON={newest_python()}", cwd=clone)
    assert has_c_kernels(clone / ".venv/bin")
