import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import opreg
from opreg.cli import main

FILES = {
    "clean.opg": "x: float32[n,2]\ny = Relu(x)\noutputs = y",
    "even.opg": "x: float32[n]\ny = Reshape(x, [-1, 2])\noutputs = y",
    "broken.opg": "x: float32[n,2]\nw: float32[3,1]\ny = MatMul(x, w)\noutputs = y",
    "ragged.opg": "docs: string[n,(words)]\nscale: float32[]\ntwice = AddV2(scale, scale)\noutputs = docs, twice",
    "custom.opg": "x: float32[n]\ny = Halve(x)\noutputs = y",
}
CUSTOM_OPS = """
import opreg
print("registering")
opreg.register_op("Halve", ["x: float"], ["y: float"])
opreg.shape_fn("Halve")(lambda c: c.input("x"))
@opreg.kernel("Halve")
def halve(x):
    print("halving")
    return x / {2: 2}[len(x)]
"""


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs a command, and gives its status and its output: parsed, under --json, and with stderr otherwise."""

    def run(*argv):
        argv = argv[0].split() + list(argv[1:])
        status, (out, err) = main(argv), capsys.readouterr()
        return status, json.loads(out, parse_constant=pytest.fail) if "--json" in argv else out + err

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    for name, text in FILES.items():
        Path(name).write_text(f"opreg = 1\n{text}\n")
    Path("halving.py").write_text(CUSTOM_OPS)
    with opreg.registry_scope():
        yield run
    sys.modules.pop("halving", None)


@pytest.mark.parametrize(
    "command, status, text",
    [
        ("check clean.opg --strict", 0, "clean.opg: 2 nodes, no errors"),
        ("check even.opg", 0, "n % 2 == 0  at Reshape 'y'"),
        ("check even.opg --strict", 1, "1 requirement"),
        ("check --strict even.opg --assume n%2==0 clean.opg", 0, "even.opg: 3 nodes, no errors\n"),
        ("check even.opg --input x=(8,)", 0, "y  float32[4,2]"),
        ("check even.opg --assume n=6", 0, "y  float32[3,2]"),
        ("check even.opg --input x=7", 1, "error: Reshape 'y'"),
        ("check clean.opg --input x=[4,3]", 1, "is declared [n,2]"),
        ("check broken.opg clean.opg", 1, "b.shape[0] = 3, from input 'w'"),
        ("check clean.opg --explain y", 0, "y.shape[0] = n, from"),
        ("check custom.opg --strict", 1, "the op Halve is unknown"),
        ("--import halving check custom.opg --strict", 0, "y  float32[n]"),
        ("check absent.opg broken.opg", 2, "broken.opg: 3 nodes, 1 error"),
        ("check absent.opg", 2, "absent.opg: No such file"),
        ("check .", 2, "not a regular file"),
        ("check halving.py", 2, "starts with `opreg = 1`"),
        ("check clean.opg --input xx=[1,2]", 2, "did you mean 'x'"),
        ("check clean.opg --input [1,2]", 2, "takes NAME=SHAPE"),
        ("check clean.opg --input x=[1,", 2, "brackets do not match"),
        ("check clean.opg --assume m>1", 2, "no size named 'm'"),
        ("check clean.opg --assume n>1 --assume n<1", 2, "contradict"),
        ("check clean.opg --explain z", 2, "no tensor 'z'"),
        ("check clean.opg even.opg -o out.opg", 2, "one file"),
        ("check clean.opg -o out.onnx", 0, "no errors"),
        ("check clean.opg -o absent/out.opg", 2, "No such file"),
        ("check clean.opg --import absent", 2, "No module named 'absent'"),
        ("check clean.opg --import absent.py", 2, "No such file"),
        ("check clean.opg --bogus", 2, "see `opreg check --help`"),
        ("check", 2, "required: FILE"),
        ("chek", 2, "did you mean 'check'"),
        ("", 2, "a command is missing"),
        ("run clean.opg --feed x=[[-1,2]]", 0, "y: float32[1,2]\n  [[0., 2.]]"),
        ("run clean.opg --feed x=[]", 0, "y: float32[0,2]"),
        ("run even.opg --feed x=[1,2,3] --fetch x", 0, "[1., 2., 3.]"),
        ("run even.opg --feed x=[1,2,3]", 1, "needs n % 2 == 0"),
        ("run clean.opg --feed x=[1,2]", 1, "is declared [n,2]"),
        ("run ragged.opg --feed scale=1", 1, "needs a --feed for docs (string[n,(words)])"),
        ('run ragged.opg --feed scale=1 --feed docs=[["a"],"b"]', 1, "the feed for 'docs'"),
        ("run custom.opg --feed x=[1,2]", 1, "not supported: Halve"),
        ("run custom.opg --feed x=[1,2] --import halving.py", 0, "[0.5, 1. ]"),
        ("run custom.opg --feed x=[1] --import halving.py", 1, "halving.py:9"),
        ("run clean.opg --feed xx=[1]", 2, "did you mean 'x'"),
        ("run clean.opg --feed x=absent.npy", 2, "absent.npy: No such file"),
        ("run clean.opg --feed x=[] --feed x=[]", 2, "fed twice"),
        ("run ragged.opg --feed [1]", 2, "say which input"),
        ("run clean.opg --feed x=[] -o out.txt", 2, ".npy, .npz, .json"),
        ("run ragged.opg --feed scale=1 --feed docs=[] -o out.npy", 2, "use .npz"),
        ("show even.opg --input x=[6]", 0, "# float32[3,2]"),
        ("show clean.opg -o out.gif", 2, ".svg"),
        ("show clean.opg -o out.dot --around z", 2, "no tensor 'z'"),
        ("show clean.opg -o out.dot --max-nodes 0", 2, "at least one node"),
        ("ops", 0, "RaggedGather "),
        ("ops gather_nd", 0, "GatherNd(params, indices"),
        ("ops *Segment?um", 0, "UnsortedSegmentSum"),
        ("ops Halve --import halving", 0, "halve (CPU, priority 0) at "),
        ("ops GatherV3", 2, "did you mean 'GatherV2'"),
        ("info", 0, f"{opreg.__version__} in "),
    ],
)
def test_status_and_output(cli, command, status, text):
    found, output = cli(command)
    assert text in output
    assert found == status == cli(command, "--json")[0]


def test_check_as_json(cli):
    status, report = cli("check even.opg broken.opg absent.opg --explain x --json")
    even, broken, absent = report["files"]
    assert (status, report["ok"], even["ok"], broken["ok"], absent["ok"]) == (2, False, True, False, False)
    assert even["outputs"] == [{"name": "y", "dtype": "float32", "shape": ["n//2", 2]}]
    assert even["requirements"] == [{"condition": "n % 2 == 0", "node": "y"}]
    assert even["explained"]["x"][0]["subject"] == "x.shape[0] = n"
    (error,) = broken["findings"]
    assert (error["severity"], error["node"], error["op"], error["location"]) == (
        "error",
        "y",
        "MatMul",
        "broken.opg:4",
    )
    assert [chain["steps"][0]["node"] for chain in error["chains"]] == ["x", "w"]


def test_one_fault_in_many_layers_prints_once(cli):
    Path("g.opg").write_text("opreg = 1\nx: float32[2,3]\n" + "".join(f"y{i} = MatMul(x, x)\n" for i in range(6)))
    output = cli("check g.opg")[1]
    assert output.count("error:") == 1 and "the same at 'y1', 'y2', 'y3', and 2 more" in output


def test_an_onnx_model_is_annotated_and_run(cli):
    onnx = pytest.importorskip("onnx")
    text = '<ir_version: 8, opset_import: ["": 17]> g (float[n,2] x) => (float[?,?] y) {t = Transpose(x) y = Relu(t)}'
    onnx.save(onnx.parser.parse_model(text), "model.onnx")
    assert cli("check model.onnx -o out.onnx")[0] == 0
    (hint,) = onnx.load("out.onnx").graph.value_info
    assert [dim.dim_param or dim.dim_value for dim in hint.type.tensor_type.shape.dim] == [2, "n"]
    assert cli("run out.onnx --feed x=[[1,-2]] --json")[1]["outputs"][0]["value"] == [[1], [0]]
    assert "onnx::MaxPool" in cli("ops onnx::*Pool")[1]
    assert "no op matches" in cli("ops GlobalMaxPool")[1]  # Though that op is now registered.


def test_feeds_and_results_in_each_format(cli):
    x = np.float32([[-1, 2], [np.inf, 4]])
    np.save("x.npy", np.asfortranarray(x.astype(">f4")))
    np.savez_compressed("feeds.npz", x=x)
    np.savez("unnamed.npz", x)
    Path("feeds.json").write_text('{"x": [[-1, 2], ["Infinity", 4]]}')
    Path("a=b.json").write_text("[[-1, 2], [Infinity, 4.0]]")
    for feed in [
        "x=x.npy",
        "x.npy",
        "feeds.npz",
        "x=feeds.npz",
        "x=unnamed.npz",
        "feeds.json",
        "x=a=b.json",
        "a=b.json",
    ]:
        assert cli("run clean.opg --json --feed", feed)[1]["outputs"][0]["value"] == [[0, 2], ["Infinity", 4]]
    for name in ["y.npy", "y.npz", "y.json"]:
        assert cli("run clean.opg --feed x.npy -o", name) == (0, "y: float32[2,2]\n")
    assert np.load("y.npy").tolist() == dict(np.load("y.npz"))["y"].tolist() == [[0, 2], [np.inf, 4]]
    assert json.loads(Path("y.json").read_text()) == {"y": [[0, 2], ["Infinity", 4]]}
    np.save("double.npy", np.ones((1, 2)))
    assert cli("run clean.opg --feed double.npy") == (
        1,
        "opreg: the feed for 'x': expected float32, got float64; cast it first\n",
    )


@pytest.mark.parametrize("name", ["out.npz", "out.json"])
def test_a_ragged_result_can_be_fed_again(cli, name):
    docs = [["é", ""], [], ["b"]]
    assert cli(f"run ragged.opg --fetch docs -o {name} --feed", f"docs={json.dumps(docs)}")[0] == 0
    outputs = cli(f"run ragged.opg --feed {name} --feed scale=1.5 --json")[1]["outputs"]
    assert [(output["name"], output["value"]) for output in outputs] == [("docs", docs), ("twice", 3)]


def test_a_string_that_npz_would_cut_is_refused(cli):
    status, output = cli("run ragged.opg --fetch docs -o out.npz --feed", 'docs=[["a\\u0000"]]')
    assert status == 2 and "use .json" in output and not Path("out.npz").exists()


def test_what_custom_ops_print_stays_out_of_json(cli):
    assert cli("run custom.opg --feed x=[2,4] --import halving --json")[1]["outputs"][0]["value"] == [1, 2]


def test_a_broken_module_is_named_with_its_line(cli):
    Path("wrong_ops.py").write_text("import opreg\nopreg.register_op('A', ['x: flaot'])")
    status, output = cli("info --import wrong_ops")
    assert status == 2 and "did you mean 'float'" in output and "wrong_ops.py:2" in output


def test_pictures(cli, monkeypatch):
    pytest.importorskip("graphviz")
    if shutil.which("dot"):
        assert cli("show broken.opg -o g.svg") == cli("show broken.opg -o g.png") == (0, "")
        assert "float32[n,2]" in Path("g.svg").read_text() and Path("g.png").read_bytes()[1:4] == b"PNG"
    monkeypatch.setenv("PATH", "")
    status, output = cli("show broken.opg -o other.svg")
    assert status == 2 and "`dot` program" in output and not Path("other.svg").exists()
    assert "shows 1 of 3 nodes" in cli("show broken.opg -o g.dot --max-nodes 1")[1]
    assert Path("g.dot").read_text().startswith("digraph")


def test_ops_and_info_as_json(cli):
    (op,) = cli("ops GatherV2 --json")[1]["ops"]
    assert [arg["name"] for arg in op["inputs"]] == ["params", "indices", "axis"]
    assert op["doc"] and op["gradient"] and any("reference" in kernel for kernel in op["kernels"])
    assert cli("ops Shape --json")[1]["ops"][0]["gradient"] == "not differentiable"
    assert cli("ops Selu --json")[1]["ops"][0]["gradient"] == "that of the decomposition"
    info = cli("info --json")[1]
    assert (info["threads"], info["native"]) == (opreg.get_num_threads(), "GatherV2" in info["native_ops"])


def test_info_names_what_is_missing_or_broken(cli, monkeypatch):
    plugin = opreg.registry.plugins.Plugin("acme", "acme_ops", "ImportError: no wheels")
    monkeypatch.setattr("opreg.cli.info.load_plugins", lambda: [plugin])
    monkeypatch.setattr("opreg.kernels.native.load_error", "no module _native")
    output = cli("info")[1]
    assert "acme (acme_ops) is broken: ImportError: no wheels" in output and "missing (no module _native)" in output


@pytest.mark.parametrize("command", ["check g.opg --explain y", "show g.opg", "run g.opg", "run g.opg --feed [[1]]"])
def test_names_cannot_act_on_the_terminal(cli, command):
    name = 't["\\x1b[2J\\r\\x9b\\u202e\\nforged"]'
    Path("g.opg").write_text(f"opreg = 1\n{name}: float32[1,1]\nz = {name}({name})\ny = AddV2({name}, [[1], [2.0]])")
    output = cli(command)[1]
    assert "\\x1b[2J" in output and all(line.isprintable() for line in output.split("\n"))
    assert not any(line.startswith("forged") for line in output.split("\n"))


def process(*argv, env=(), **options):
    env = os.environ | {"PYTHONPATH": str(Path(opreg.__file__).parents[1]), **dict(env)}
    return subprocess.run([sys.executable, "-m", "opreg", *argv], env=env, stderr=subprocess.PIPE, **options)


@pytest.mark.skipif(os.name != "posix", reason="needs EPIPE")
def test_a_closed_pipe_is_quiet(cli):
    reader, writer = os.pipe()
    os.close(reader)
    done = process("check", "clean.opg", stdout=writer)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_standard_input_and_a_terminal_without_unicode(cli):
    Path("g.opg").write_text("opreg = 1\né: int32[]\noutputs = é", "utf-8")
    done = process("run", "g.opg", "--feed", "-", input=b"7", stdout=subprocess.PIPE, env={"PYTHONIOENCODING": "ascii"})
    assert (done.returncode, done.stdout.split()) == (0, [b"\\xe9:", b"int32[]", b"7"])


def test_the_docs_show_what_check_prints(cli, monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[2])
    sessions = re.findall(
        r"```console\n\$ opreg (.*?)\n(.*?)```",
        "".join(Path("docs", page).read_text("utf-8") for page in ("checking.md", "gate.md")),
        re.DOTALL,
    )
    assert len(sessions) == 3
    for command, shown in sessions:
        assert shown.removeprefix("...\n").removesuffix("...\n") in cli(command)[1]


def test_a_file_that_fails_to_import_is_not_remembered(cli):
    Path("failing.py").write_text("1 / 0")
    for name in ("failing.py", "failing"):
        status, text = cli(f"check clean.opg --import {name}")
        assert status == 2 and "ZeroDivisionError" in text
