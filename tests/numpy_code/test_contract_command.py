"""`opreg check --import`, on modules with contracts."""

import json

from opreg.cli import main

MODULE = """\
import opreg

@opreg.shaped("[n] -> []")
def total(x):
    print("noise")
    return x.sum()

class Losses:
    @staticmethod
    @opreg.shaped("[b,1],[b] -> []")
    def squared(p, y):
        return ((p - y) ** 2).mean()
"""
WRONG = '@opreg.function\n@opreg.shaped("[n],[m] -> [n]")\ndef add(x, y):\n    return x + y\n'


def test_the_command_checks_a_whole_module(tmp_path, capsys, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "doubtful_model.py").write_text(MODULE)
    (tmp_path / "wrong_model.py").write_text(f"from doubtful_model import *\n{WRONG}")
    (tmp_path / "plain_model.py").write_text("def f(x): return x")

    assert main(["check", "--import", "doubtful_model"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert (lines[0], lines[-1]) == (
        "doubtful_model.total: no errors",
        "doubtful_model.Losses.squared: no errors, 1 warning",
    )
    assert main(["check", "--import", "doubtful_model", "--strict"]) == 1
    capsys.readouterr()

    assert main(["check", "--import", "wrong_model.py", "--json"]) == 1
    (report,) = json.loads(capsys.readouterr().out)["functions"]
    assert report["function"] == "wrong_model.add"
    assert report["findings"][0]["location"].endswith("wrong_model.py:5")

    assert main(["check", "--import", "plain_model"]) == 2
    assert "shaped" in capsys.readouterr().err
