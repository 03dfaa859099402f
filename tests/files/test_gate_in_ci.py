"""`opreg check` as a repository uses it: settings, a baseline, annotations, the hook, and the summary."""

import json
import re
import shlex
from pathlib import Path

import pytest

from opreg.analysis.findings import RULES
from opreg.cli import main

ROOT = Path(__file__).resolve().parents[2]
MODELS = {
    "even.opg": "x: float32[n]\ny = Reshape(x, [-1, 2])\noutputs = y",
    "pinned.opg": "x: float32[n]\ny = Reshape(x, [2, 2])\noutputs = y",
}
SETTINGS = """
[tool.opreg]
baseline = "accepted.json"
[tool.opreg.models."models/*.opg"]
[tool.opreg.models."models/even.opg"]
accepts = ["n % 4 == 0"]
"""


def write(name, text):
    Path("models", name).write_text(f"opreg = 1\n{text}\n")


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    def run(line=""):
        status, (out, err) = main(["check", *shlex.split(line)]), capsys.readouterr()
        return status, json.loads(out) if "--json" in line else out + err

    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GITHUB_WORKSPACE", raising=False)
    for folder in ("models", ".git"):
        Path(folder).mkdir()
    for name, text in MODELS.items():
        write(name, text)
    return run


@pytest.mark.parametrize(
    ("line", "status", "ending"),
    [
        ("models/even.opg", 0, "no errors, 1 requirement\n  all nodes checked; the gate would pass\n"),
        ("models/even.opg --gate", 0, "the gate passes\n"),
        ("models/pinned.opg", 0, "3 nodes, 1 requirement\n  all nodes checked; the gate would fail: pinned-dim\n"),
        ("models/pinned.opg --gate", 1, "3 nodes, 1 error\n  all nodes checked; the gate fails: pinned-dim\n"),
        ("models/even.opg --gate --accepts 'n <= 8'", 1, "the gate fails: refused-size\n"),
    ],
)
def test_the_summary_gives_the_verdict(check, line, status, ending):
    found, output = check(line)
    assert found == status and output.endswith(ending)


def test_nothing_is_claimed_past_an_unknown_op(check):
    onnx = pytest.importorskip("onnx")
    text = """<ir_version: 8, opset_import: ["": 17, "acme": 1]> g (float[n,3] x, float[3,2] w) => (float[rows,2] y) {
        z = acme.Blur(x) \n sizes = Shape<start=0, end=2>(z) \n found = NonZero(z) \n t = Transpose(found)
        f = Cast<to=1>(t) \n top = TopK<axis=0>(f, k) \n y = MatMul(top, w) }""".replace("top = ", "top, at = ")
    onnx.save(onnx.parser.parse_model(text.replace("y) {", "y) <int64[1] k={5}> {")), "m.onnx")
    status, output = check("m.onnx -o annotated.onnx")
    assert status == 0 and "no errors" not in output and "requirement" not in output
    assert re.search(r"only \d of 10 nodes checked; the gate would fail: unchecked\n$", output)
    graph = onnx.load("annotated.onnx").graph
    assert {d.dim_param for value in graph.value_info for d in value.type.tensor_type.shape.dim} == {""}


def test_a_flag_is_pinned_on_the_command_line_or_in_the_settings(check):
    onnx = pytest.importorskip("onnx")
    text = """<ir_version: 8, opset_import: ["": 17]> g (float[n,k] x, bool[1] wide, float[4,4] w) => (float[n,k] y) {
        y = If(wide) <then_branch = t () => (a) { a = MatMul(x, w) }, else_branch = e () => (b) { b = Relu(x) }> }"""
    onnx.save(onnx.parser.parse_model(text), "m.onnx")
    assert [check(f"m.onnx --gate {more}")[0] for more in ("", "--input wide=True", "--input wide=false")] == [1, 1, 0]
    assert check("m.onnx --input wide=false -o copy.onnx")[0] == 2 and not Path("copy.onnx").exists()
    Path("pyproject.toml").write_text('[tool.opreg.models."m.onnx"]\ninputs = {wide = false, x = ["batch", 7]}')
    status, report = check("--json")
    assert status == 0 and report["files"][0]["outputs"][0]["shape"] == ["batch", 7]


def test_a_baseline_lets_only_old_findings_pass(check, monkeypatch):
    Path("pyproject.toml").write_text(SETTINGS)
    assert check() == (
        2,
        f"opreg: the baseline {Path.cwd() / 'accepted.json'} does not exist; write it with --update-baseline\n",
    )
    assert check("--update-baseline")[0] == 0
    monkeypatch.chdir("models")
    status, output = check()
    assert status == 0 and "pinned.opg: 3 nodes, 1 accepted finding\n" in output and "stale" not in output
    monkeypatch.chdir("..")

    write("pinned.opg", "x: float32[n]\nrenamed = Reshape(x, [2, 2])\noutputs = renamed")
    assert check()[0] == 0
    write("pinned.opg", "x: float32[n]\ny = Reshape(x, [2, 3])\noutputs = y")
    status, output = check()
    assert status == 1 and "no longer has the pinned-dim finding 'n == 4'" in output

    Path("models/pinned.opg").unlink()
    status, output = check()
    assert status == 0 and "is stale: there is no file models/pinned.opg" in output
    check("--update-baseline")
    assert json.loads(Path("accepted.json").read_text())["files"] == {}


def test_the_settings_apply_to_named_files_under_the_gate(check):
    Path("pyproject.toml").write_bytes(
        '[tool.opreg.models."models/even.opg"]\r\naccepts = "n <= 4"\r\n'.encode("utf-8-sig")
    )
    (entry,) = re.findall("entry: opreg check (.*)", (ROOT / ".pre-commit-hooks.yaml").read_text())
    assert [check(line)[0] for line in ("", "models/even.opg", f"{entry} ./models/even.opg")] == [1, 0, 1]
    Path("pyproject.toml").rename("other.toml")
    assert [check(line)[0] for line in ("", "--config other.toml")] == [2, 1]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("[tool.opreg", "pyproject.toml: Expected ']'"),
        ("[tool.opreg]", "lists no models"),
        ("[tool.opreg]\nmodles = []", "no setting 'modles'; did you mean 'models'?"),
        ("[tool.opreg]\nmodels = 3", "models must be a table"),
        ("[tool.opreg]\nmodels = ['gone.onnx']", "no file matches the model 'gone.onnx'"),
        ("[tool.opreg]\nbaseline = true", "baseline must be a file's name"),
        ("[tool.opreg.models.even.opg]", "A model's path goes in quotes"),
        ("[tool.opreg.models.'models/even.opg']\naccept = 'n > 1'", "did you mean 'accepts'?"),
        ("[tool.opreg.models.'models/even.opg']\naccepts = [8]", "must be a string or a list of strings"),
        ("[tool.opreg.models.'models/even.opg']\naccepts = '1..8'", "pyproject.toml: cannot read the condition '1..8'"),
        (
            "[tool.opreg.models.'models/even.opg']\naccepts = 'm < 8'",
            "even.opg: the graph has no size named 'm'; it has n",
        ),
        (
            "[tool.opreg.models.'models/even.opg']\ninputs = {x = 3}",
            "the input 'x' of 'models/even.opg' must be a shape",
        ),
    ],
)
def test_bad_settings_name_their_cause(check, settings, message):
    Path("pyproject.toml").write_text(settings)
    status, output = check()
    assert status == 2 and message in output


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("<<<<<<< HEAD", "is not JSON"),
        ('{"name": "my-package"}', "is not a baseline"),
        ('{"opreg_baseline": 2}', "has version 2"),
        ('{"opreg_baseline": 1, "files": {"m": [{"rule": "pined-dim"}]}}', "did you mean 'pinned-dim'?"),
        ('{"opreg_baseline": 1, "files": {"m": [3]}}', 'has a "rule" and a "subject"'),
    ],
)
def test_a_bad_baseline_is_named_and_left_alone(check, content, message):
    Path("b.json").write_text(content)
    status, output = check("models/pinned.opg --gate --baseline b.json --update-baseline")
    assert status == 2 and message in output and Path("b.json").read_text() == content


def test_annotations_are_one_line_each(check):
    write("a,b%.opg", MODELS["pinned.opg"])
    status, output = check("models/a,b%.opg models/even.opg --gate --github")
    (annotation,) = [line for line in output.splitlines() if line.strip().startswith("::")]
    assert status == 1 and annotation.startswith("::error file=models/a%2Cb%25.opg,line=3,title=opreg pinned-dim::")
    assert "only 4 works" in annotation and "%0A  it fails at x=[2]" in annotation


def test_each_rule_has_an_entry_in_the_docs():
    assert re.findall("^### (.*)", (ROOT / "docs/gate.md").read_text("utf-8"), re.MULTILINE) == list(RULES)
