"""The recorded corpus, and fresh exports, against the shapes and failures that ONNX Runtime saw."""

import gzip
import importlib
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import opreg

pytest.importorskip("onnx")
pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="the scorers fork")
ROOT = Path(__file__).resolve().parents[2]
# The scorers start cold for each graph, to time it. Warm, they give the same scores several times sooner.
WARM_START = """
import runpy, sys, opreg
opreg.infer_op("Identity", {"input": [1]}), opreg.infer_op("onnx::Relu", {"X": [1.0]})
import opreg.analysis.checking, opreg.formats.onnx.importer
sys.path.insert(0, sys.argv.pop(1))
runpy.run_module(sys.argv.pop(1), run_name="__main__")
"""


def score(shared, tool, *options):
    command = [sys.executable, "-c", WARM_START, str(shared / "tools"), tool, "--json", *map(str, options)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    """`OPREG_EXPORTS` names a corpus that `benchmarks.onnx_exports` has already written."""
    if folder := os.environ.get("OPREG_EXPORTS"):
        return Path(folder)
    for module in ("torch", "transformers", "onnxscript", "onnxruntime"):
        pytest.importorskip(module)
    folder = tmp_path_factory.mktemp("exports")
    subprocess.run([sys.executable, "-m", "benchmarks.onnx_exports", folder], cwd=ROOT, check=True)
    return folder


@pytest.fixture(params=["stored", *(pytest.param(name, marks=pytest.mark.heavy) for name in ("hub", "exports"))])
def corpus(request, shared):
    """A folder, and whether to download the models that it only names."""
    if request.param == "hub":
        pytest.importorskip("huggingface_hub")
    return request.getfixturevalue("exports") if request.param == "exports" else shared / "onnx", request.param == "hub"


def options(corpus):
    return ["--corpus", corpus[0], *(["--models", "minilm", "piper"] if corpus[1] else ["--no-hub"])]


def test_dims_are_resolved(shared, corpus):
    summary = score(shared, "score_shapes", *options(corpus), "--min-resolved", 99.5, "--max-wrong", 0)
    assert all(model["resolved"] >= 0.95 * model["dynamic"] for model in summary["models"])


def test_faults_are_caught(shared, corpus):
    least = 0 if corpus[1] else 95  # The published models have no faults planted.
    summary = score(shared, "score_faults", *options(corpus), "--min-caught", least, "--max-false-alarms", 0)
    assert max(model["clean_warnings"] for model in summary["models"]) <= 4


@pytest.mark.heavy
def test_faults_fail_the_gate(shared, monkeypatch):
    """As `score_faults.py --gate` counts them, without a process for each."""
    monkeypatch.syspath_prepend(shared / "tools")
    scorer, planter = map(importlib.import_module, ("score_shapes", "score_faults"))
    truths = scorer.read_truths(shared / "onnx", None, False)
    models = {truth["name"]: scorer.load_model(shared / "onnx", truth) for truth in truths}

    def fails(model):
        return any(finding.severity == "error" for finding in opreg.check(model, gate=True))

    assert [name for name, model in models.items() if fails(model)] == []
    faults = json.loads((shared / "onnx" / "faults.json").read_text())
    assert sum(fails(planter.plant(models[fault["model"]], fault)) for fault in faults) >= 57


@pytest.mark.heavy
def test_the_gate_agrees_with_onnx_runtime_on_fresh_exports():
    for module in ("torch", "transformers", "onnxscript", "onnxruntime"):
        pytest.importorskip(module)
    names = ["flattened", "patches", "resized_table", "swapped_sides", "len_of_batch", "chunks"]
    subprocess.run([sys.executable, "-m", "benchmarks.onnx_exports.gating", *names], cwd=ROOT, check=True)


def test_requirements_hold_at_every_recorded_binding(shared, corpus, monkeypatch):
    monkeypatch.syspath_prepend(shared / "tools")
    scorer, checked = importlib.import_module("score_shapes"), 0
    for path in sorted(corpus[0].glob("*.truth.json.gz")):
        truth = json.loads(gzip.decompress(path.read_bytes()))
        if ("skeleton" in truth["source"]) == corpus[1]:
            continue
        with scorer.saved(scorer.load_model(corpus[0], truth)) as file:
            graph = opreg.load(file)
        claims = {name: (0, list(map(str, graph.tensor(name).shape))) for name in truth["tensors"]}
        for sizes in scorer.bind_fresh(truth, claims)[0]:
            bound = [r for r in graph.requirements if all(symbol.name in sizes for symbol in r.condition.symbols)]
            assert [r for r in bound if not r.condition.holds(sizes)] == [], (truth["name"], sizes)
            checked += len(bound)
        if truth["name"] == "minilm":
            assert [str(finding.condition) for finding in opreg.check(graph)] == ["sequence_length <= 512"]
    assert checked > 20
