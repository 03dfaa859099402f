import re
import runpy
from pathlib import Path


def test_the_demo_learns(capsys):
    runpy.run_path(str(Path(__file__).resolve().parents[1] / "examples" / "topic_classifier.py"), run_name="__main__")
    output = capsys.readouterr().out
    accuracy, baseline = map(float, re.findall(r"([\d.]+)%", output[output.index("Held-out") :]))
    assert accuracy > 2 * baseline
    shown = output[output.index("  predicted") :].split("\n\n")[0].splitlines()[1:]
    assert len(shown) == 6 and all(len(line.split()) >= 10 for line in shown)
    assert "float32[picked,topics]" in output and "MatMul 'logits'" in output and "RaggedGather" in output
