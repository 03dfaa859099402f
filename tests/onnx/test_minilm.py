import runpy
from pathlib import Path

import pytest


@pytest.mark.heavy
def test_minilm_agrees_with_onnxruntime(capsys):
    pytest.importorskip("onnxruntime")
    pytest.importorskip("huggingface_hub")
    difference, similarities = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "minilm.py"))["main"]()
    assert difference < 1e-4
    assert similarities[0, 1] > 0.6 > 0.2 > similarities[0, 2]
    assert "sequence_length <= 512" in capsys.readouterr().out
