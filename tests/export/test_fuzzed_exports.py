import numpy as np
import pytest
from op_samples import SAMPLES

import opreg
from opreg.registry.rules import ONNX_FORMS, attach
from opreg.testing import fuzz

pytest.importorskip("onnxruntime")


@pytest.mark.parametrize("graphs", [4, pytest.param(25, marks=pytest.mark.heavy)])
def test_exports_of_random_graphs_agree_with_their_runs(graphs):
    assert fuzz(SAMPLES, graphs, exports=True).runs["exported"] >= graphs / 2


def test_a_wrong_export_is_found():
    with opreg.registry_scope():
        opreg.register_op("Planted", ["x: double"], ["y: double"])
        opreg.shape_fn("Planted")(lambda c: c.input("x"))
        opreg.kernel("Planted")(lambda x: x * 2)
        attach(ONNX_FORMS, "the ONNX form", "Planted", 0, lambda op: op.inputs[0] * 3, np.multiply, False)
        with pytest.raises(AssertionError, match="export differs"):
            fuzz({"Planted": [{"x": np.array([1.0, 2.0])}]}, graphs=20, exports=True)
