import runpy
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


def test_the_recurrent_net_learns(capsys):
    assert runpy.run_path(str(EXAMPLES / "recurrent_net.py"))["main"]() > 0.98
    assert "after 1 trace" in capsys.readouterr().out


def test_greedy_decoding_agrees_with_python(capsys):
    assert runpy.run_path(str(EXAMPLES / "greedy_decoding.py"))["main"]() == [True] * 3
    assert "1 trace;" in capsys.readouterr().out
