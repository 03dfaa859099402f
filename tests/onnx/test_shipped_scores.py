"""Fused, quantised and converted models as they are shipped, against what ONNX Runtime gives."""

import os
import subprocess
import sys

import pytest

pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")


@pytest.mark.heavy
@pytest.mark.skipif(not hasattr(os, "fork"), reason="the scorers fork")
@pytest.mark.parametrize("command", ["score_shapes.py --min-resolved 99.5 --max-wrong 0", "score_shipped.py"])
def test_score(shared, command):
    tool, *options = command.split()
    arguments = [sys.executable, shared / "tools" / tool, "--corpus", shared / "shipped", *options]
    done = subprocess.run(arguments, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
