"""Input and weight gradients of CNNs that PyTorch exports, against autograd."""

import warnings

import numpy as np
import pytest

import opreg

pytestmark = pytest.mark.heavy


def networks(torch):
    nn, functional = torch.nn, torch.nn.functional

    class Classifier(nn.Module):
        def __init__(self):
            super().__init__()
            # A batch norm right after a convolution would be folded into its weights by the exporters.
            self.stem = nn.Sequential(nn.Conv2d(3, 4, 3, 2, 1), nn.ReLU(), nn.BatchNorm2d(4), nn.MaxPool2d(3, 2, 1))
            self.branch = nn.Sequential(nn.Conv2d(4, 8, 3, 1, 2, 2, groups=4), nn.Hardswish(), nn.Conv2d(8, 4, 1))
            self.pools = nn.Sequential(nn.AvgPool2d(3, 2, 1, ceil_mode=True), nn.AdaptiveAvgPool2d(1), nn.Flatten())
            self.head = nn.Linear(4, 4)

        def forward(self, x):
            x = self.stem(x)
            return self.head(self.pools(x + self.branch(x)))

    class UNet(nn.Module):
        def __init__(self):
            super().__init__()
            self.down = nn.Sequential(nn.Conv2d(3, 4, 2, 2), nn.InstanceNorm2d(4, affine=True), nn.SiLU())
            self.up = nn.ConvTranspose2d(4, 4, 3, 2, 1, 1, groups=2)
            self.flow = nn.Conv2d(13, 2, 1)

        def forward(self, x):
            low = self.down(x)
            ups = [
                self.up(low),
                functional.pixel_shuffle(low, 2),
                functional.interpolate(low, scale_factor=2),
                functional.interpolate(low, x.shape[2:], mode="bilinear"),
            ]
            return functional.grid_sample(x, self.flow(torch.cat(ups, 1)).permute(0, 2, 3, 1), align_corners=False)

    return {"classifier": Classifier, "unet": UNet}


@pytest.mark.parametrize("dynamo", [False, True])
@pytest.mark.parametrize("name", ["classifier", "unet"])
def test_gradients_agree_with_autograd(tmp_path, name, dynamo):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    network, path = networks(torch)[name]().eval(), tmp_path / "model.onnx"
    with torch.no_grad():
        for weight in network.parameters():  # Equal weights would be merged into one.
            weight.add_(0.1 * torch.randn_like(weight))
    axes = {0: "batch", 2: "height", 3: "width"}
    sizes = {"dynamic_shapes": [axes]} if dynamo else {"dynamic_axes": {"x": axes}}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(network, (torch.randn(2, 3, 16, 20),), path, input_names=["x"], dynamo=dynamo, **sizes)

    x = torch.randn(3, 3, 14, 18, requires_grad=True)
    seed = torch.randn_like(y := network(x))
    y.backward(seed)
    model, parameters = opreg.load(path), dict(network.named_parameters())
    weights = {name: model.weights[name] for name in parameters}

    def loss(x, weights):
        return opreg.reduce_sum(model.call({"x": x}, weights=weights)[0] * seed.numpy())

    d_x, d_weights = opreg.grad(loss, argnums=(0, 1))(x.detach().numpy(), weights)
    np.testing.assert_allclose(d_x, x.grad, rtol=1e-3, atol=1e-4)
    for name, weight in parameters.items():
        np.testing.assert_allclose(d_weights[name], weight.grad, rtol=1e-3, atol=1e-3, err_msg=name)
    # In the model's own graph, every size is symbolic.
    (slope,) = opreg.gradients(model.outputs, model.inputs, [seed.numpy()])
    np.testing.assert_allclose(model.run(slope, {"x": x.detach().numpy()}), x.grad, rtol=1e-3, atol=1e-4)
