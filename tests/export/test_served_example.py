import runpy
from pathlib import Path

import pytest

pytest.importorskip("onnxruntime")


def test_attention_over_unpadded_sentences_is_trained_exported_and_served():
    example = runpy.run_path(str(Path(__file__).resolve().parents[2] / "examples" / "served_attention.py"))
    accuracy, distance = example["main"]()
    assert accuracy > 0.97 and distance < 1e-3
