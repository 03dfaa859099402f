import subprocess
import sys
from pathlib import Path

PROGRAM = """
import sys, numpy as np, opreg
opreg.register_op("Mine", ["x: float"], ["y: float"], inherit_onnx="Abs")
opreg.kernel("Mine")(lambda x: abs(x))
opreg.function(lambda x: opreg.raw_ops.Mine(opreg.gather(x, [0])))(np.ones(2, "f"))
for name in opreg.list_ops():
    getattr(opreg.raw_ops, name)
late = {"onnx", "google", "pyarrow", "graphviz", "opreg.formats", "opreg.testing", "opreg.cli"}
print(sorted(late & set(sys.modules)))
print("Absolute" in opreg.raw_ops.Mine.__doc__ and callable(opreg.formats.onnx.wrap))
"""


def test_extras_are_imported_only_when_they_are_needed():
    root = Path(__file__).parents[2]
    output = subprocess.run([sys.executable, "-c", PROGRAM], cwd=root, capture_output=True, text=True, check=True)
    assert output.stdout.split() == ["[]", "True"]


def test_a_new_process_lists_the_ops_that_it_has_not_used():
    program = "import opreg; print({'Selu', 'Conv2D'} <= set(opreg.list_ops()))"
    root = Path(__file__).parents[2]
    assert subprocess.check_output([sys.executable, "-c", program], cwd=root, text=True).strip() == "True"
