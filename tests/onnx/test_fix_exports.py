"""`opreg fix` on what PyTorch's two exporters write, held to PyTorch at other sizes."""

import numpy as np
import pytest

from opreg.analysis import fix

pytestmark = pytest.mark.heavy


@pytest.fixture(scope="module")
def network():
    torch = pytest.importorskip("torch")
    pytest.importorskip("onnxscript")
    nn = torch.nn

    class Network(nn.Module):
        """Its 4 features, 4 heads and 4 states are as many as the steps that it is exported with."""

        def __init__(self):
            super().__init__()
            self.token = nn.Parameter(torch.randn(1, 1, 16))
            self.down, self.recurrent = nn.Conv1d(4, 4, 3, 2, 1), nn.LSTM(8, 8, bidirectional=True, batch_first=True)
            self.attention = nn.MultiheadAttention(16, 4)

        def forward(self, x):
            batch, steps, _ = x.shape
            up = nn.functional.interpolate(self.down(x.transpose(1, 2)), size=steps).transpose(1, 2)
            y, _ = self.recurrent(torch.cat([x, up], 2), (torch.zeros(2, batch, 8), torch.ones(2, batch, 8)))
            y = torch.cat([self.token.expand(batch, -1, -1), y], 1).transpose(0, 1)
            mask = torch.ones(steps + 1, steps + 1).triu(1) * -1e9
            return self.attention(y, y, y, attn_mask=mask)[0].transpose(0, 1)[:, 1:]

    torch.manual_seed(0)
    return Network().eval()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("batch", [1, 4])
@pytest.mark.parametrize("dynamo", [False, True])
def test_a_static_export_takes_other_sizes(network, dynamo, batch, tmp_path):
    torch, ort = pytest.importorskip("torch"), pytest.importorskip("onnxruntime")
    static, dynamic = str(tmp_path / "static.onnx"), str(tmp_path / "dynamic.onnx")
    torch.onnx.export(network, (torch.randn(batch, 4, 4),), static, input_names=["x"], dynamo=dynamo, verbose=False)
    fix(static, dynamic, {"x": "[batch,seq,4]"})
    for x in (torch.randn(3, 7, 4), torch.randn(1, 10, 4)):
        (y,) = ort.InferenceSession(dynamic).run(None, {"x": x.numpy()})
        np.testing.assert_allclose(y, network(x).detach().numpy(), atol=1e-5)
