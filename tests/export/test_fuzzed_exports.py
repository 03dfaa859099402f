import numpy as np
import pytest
from op_samples import SAMPLES

import opreg
from opreg.testing import fuzz

pytest.importorskip("onnxruntime")


@pytest.mark.parametrize("graphs", [8, pytest.param(50, marks=pytest.mark.heavy)])
def test_exports_of_random_graphs_agree_with_their_runs(graphs):
    assert fuzz(SAMPLES, graphs, exports=True).runs["exported"] >= graphs / 2


def test_a_wrong_export_is_found():
    with opreg.registry_scope():
        opreg.register_op("Planted", ["x: double"], ["y: double"])
        opreg.shape_fn("Planted")(lambda c: c.input("x"))
        opreg.kernel("Planted")(lambda x: x * 2)
        opreg.decomposition("Planted")(lambda op: op.inputs[0] * 3)
        with pytest.raises(AssertionError, match="export differs"):
            fuzz({"Planted": [{"x": np.array([1.0, 2.0])}]}, graphs=20, exports=True)
