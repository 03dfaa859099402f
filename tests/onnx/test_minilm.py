import runpy
from pathlib import Path

import numpy as np
import pytest

import opreg


@pytest.mark.heavy
def test_minilm_agrees_with_onnxruntime_explains_itself_and_learns(capsys, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    pytest.importorskip("huggingface_hub")
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "minilm.py"))
    tuned = example["main"]()
    lines = capsys.readouterr().out.splitlines()
    assert any("sequence_length <= 512" in line for line in lines)
    ranking = lines[next(number for number, line in enumerate(lines) if line.startswith("What makes")) + 1 :]
    assert [line.split()[1] for line in ranking[:3]] == ["python", "snake", "slow"]

    firsts, seconds, targets = zip(*example["PAIRS"], strict=True)
    left, right = tuned.inputs(firsts), tuned.inputs(seconds)
    (expected,) = onnxruntime.InferenceSession(tuned.path).run(None, left)
    np.testing.assert_allclose(opreg.load(tuned.path).call(left)[0], expected, atol=1e-5)

    tuned.model.save(tmp_path / "tuned.opz")
    tuned.model = opreg.load(tmp_path / "tuned.opz")
    np.testing.assert_allclose(tuned.similarities({}, left, right), targets, atol=0.15)
