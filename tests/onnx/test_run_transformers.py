"""Gradients through exported transformers, against PyTorch's autograd, at other sizes than those of the export."""

import io
import warnings

import numpy as np
import pytest

import opreg

pytestmark = pytest.mark.heavy
WIDTH, HEADS, VOCAB = 16, 2, 11


def encoder(torch):
    class Encoder(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.words, self.places = torch.nn.Embedding(VOCAB, WIDTH), torch.nn.Embedding(32, WIDTH)
            self.qkv, self.out = torch.nn.Linear(WIDTH, 3 * WIDTH), torch.nn.Linear(WIDTH, WIDTH)
            self.up, self.down = torch.nn.Linear(WIDTH, 24), torch.nn.Linear(24, WIDTH)
            self.first_norm, self.second_norm = torch.nn.LayerNorm(WIDTH), torch.nn.LayerNorm(WIDTH)

        def forward(self, ids, extra):
            batch, length = ids.shape
            is_word = ids != 0
            x = self.words(ids) + self.places(torch.arange(length)) + extra
            q, k, v = self.qkv(x).view(batch, length, 3, HEADS, -1).permute(2, 0, 3, 1, 4)
            mixed = torch.nn.functional.scaled_dot_product_attention(q, k, v, is_word[:, None, None])
            x = self.first_norm(x + self.out(mixed.transpose(1, 2).reshape(batch, length, WIDTH)))
            x = self.second_norm(x + self.down(torch.nn.functional.gelu(self.up(x))))
            pooled = (x * is_word[..., None]).sum(1) / is_word.sum(1, keepdim=True).clamp(min=1)
            return torch.nn.functional.normalize(pooled + x[:, -1])

    return Encoder()


def decoder(torch):
    def rotated(x):
        angles = torch.arange(x.shape[2])[:, None] * 100.0 ** -torch.linspace(0, 1, WIDTH // HEADS // 2)
        angles = torch.cat([angles, angles], -1)
        first, second = x.chunk(2, -1)
        return x * angles.cos() + torch.cat([-second, first], -1) * angles.sin()

    class Decoder(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.words, self.scale = torch.nn.Embedding(VOCAB, WIDTH), torch.nn.Parameter(torch.ones(WIDTH))
            self.query, self.key_value = torch.nn.Linear(WIDTH, WIDTH), torch.nn.Linear(WIDTH, 2 * WIDTH // HEADS)
            self.gate_up, self.down = torch.nn.Linear(WIDTH, 40, bias=False), torch.nn.Linear(20, WIDTH, bias=False)
            self.head = torch.nn.Linear(WIDTH, VOCAB, bias=False)

        def forward(self, ids, extra):
            batch, length = ids.shape
            x = self.words(ids) + extra
            normed = self.scale * x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6)
            q = self.query(normed).view(batch, length, HEADS, -1).transpose(1, 2)
            k, v = self.key_value(normed)[:, None].expand(-1, HEADS, -1, -1).split(WIDTH // HEADS, -1)
            scores = rotated(q) @ rotated(k).transpose(2, 3) / 8**0.5
            scores = scores.masked_fill(torch.ones(length, length).triu(1) > 0, -torch.inf)
            x = x + (scores.softmax(-1) @ v).transpose(1, 2).flatten(2)
            gate, up = self.gate_up(x).chunk(2, -1)
            return self.head(x + self.down(torch.nn.functional.silu(gate) * up)).log_softmax(-1)

    return Decoder()


def sample(torch, batch, length):
    ids = torch.randint(0, VOCAB, (batch, length))
    ids[:, 0] = 1
    return {"ids": ids, "extra": torch.randn(batch, length, WIDTH)}


def export(torch, module, exporter):
    onnx = pytest.importorskip("onnx")
    inputs = sample(torch, 2, 5)
    axes = {name: {0: "batch", 1: "length"} for name in inputs}
    with warnings.catch_warnings(action="ignore"):
        if exporter == "dynamo":
            options = {"dynamo": True, "dynamic_shapes": axes, "verbose": False}
            return torch.onnx.export(module, tuple(inputs.values()), input_names=list(inputs), **options).model_proto
        options = {"dynamo": False, "dynamic_axes": axes, "opset_version": 14}
        torch.onnx.export(module, tuple(inputs.values()), file := io.BytesIO(), input_names=list(inputs), **options)
    return onnx.load_from_string(file.getvalue())


@pytest.mark.parametrize("exporter", ["legacy", "dynamo"])
@pytest.mark.parametrize("build", [encoder, decoder])
def test_gradients_agree_with_autograd(build, exporter):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    module = build(torch).eval()
    for parameter in module.parameters():  # No two may be equal, or an exporter would keep just one.
        torch.nn.init.normal_(parameter, std=0.3)
    model = opreg.load(export(torch, module, exporter))

    inputs = sample(torch, 3, 7)
    output = module(inputs["ids"], inputs["extra"].requires_grad_())
    seed = torch.randn(output.shape)
    output.backward(seed)

    with opreg.Graph() as graph:
        ids = opreg.placeholder("int64", "[batch,length]", name="ids")
        extra = opreg.placeholder("float32", f"[batch,length,{WIDTH}]", name="extra")
        weights = {name: opreg.identity(array) for name, array in model.weights.items()}
        (result,) = model.call({"ids": ids, "extra": extra}, weights)
        grads = opreg.gradients(result, [extra, *weights.values()], seed.numpy())
        named = zip(["extra", *weights], grads, strict=True)
        dense = {name: opreg.convert_to_tensor(grad) for name, grad in named if grad is not None}
    found = graph.run(dense, {name: x.detach().numpy() for name, x in inputs.items()})

    np.testing.assert_allclose(found["extra"], inputs["extra"].grad, rtol=1e-3, atol=1e-4)
    for parameter in module.parameters():
        # Exporters rename the matrices that they transpose.
        array, expected = parameter.detach().numpy(), parameter.grad.numpy()
        (actual,) = [
            turn(found[name])
            for name, stored in model.weights.items()
            for turn in (np.asarray, np.transpose)[: array.ndim]
            if np.array_equal(turn(stored), array)
        ]
        np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-4)
