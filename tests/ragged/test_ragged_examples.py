import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


@pytest.mark.parametrize(
    "name, lines",
    [
        ("span_overlap", ["gives [sentences,(tokens),(pairs)]", "['New', 'York', 'Oslo.']", "It rained. -> []"]),
        # For "notable" the weights are 45*30, 50*20, and 45*90*3/349 for not+a+ble.
        ("best_tokenisations", ["notable: not+able 57%, no+table 42%", "a: a 100%", "xyz: no tokenisation"]),
    ],
)
def test_example(name, lines, capsys):
    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    output = capsys.readouterr().out
    assert all(line in output for line in lines), output
