"""Small architectures that Transformers lacks, written the way exported models usually are."""

from typing import Any

import onnx
import torch
from onnx.reference import ReferenceEvaluator
from onnxscript import opset18
from torch import Tensor, nn
from torch.nn import functional

NMS_LIMIT, NMS_OVERLAP = 20, 0.3


@torch.library.custom_op("exports::nms", mutates_args=())
def nms(boxes: Tensor, scores: Tensor, limit: Tensor, overlap: Tensor) -> Tensor:
    """ONNX's NonMaxSuppression, which torch lacks: rows of (image, class, box)."""
    feed = {"boxes": boxes, "scores": scores, "limit": limit, "overlap": overlap}
    evaluator = ReferenceEvaluator(onnx.helper.make_node("NonMaxSuppression", list(feed), ["kept"]))
    (kept,) = evaluator.run(None, {name: value.detach().numpy() for name, value in feed.items()})
    return torch.from_numpy(kept)


@nms.register_fake
def nms_shape(boxes: Tensor, scores: Tensor, limit: Tensor, overlap: Tensor) -> Tensor:
    return limit.new_empty((torch.library.get_ctx().new_dynamic_size(), 3))


def nms_to_onnx(boxes: Any, scores: Any, limit: Any, overlap: Any) -> Any:
    return opset18.NonMaxSuppression(boxes, scores, limit, overlap)


torch.onnx.register_custom_op_symbolic("exports::nms", lambda g, *inputs: g.op("NonMaxSuppression", *inputs), 11)
DYNAMO_TRANSLATIONS = {torch.ops.exports.nms.default: nms_to_onnx}


class UNet(nn.Module):
    """Two levels: one comes back up by interpolation, one by ConvTranspose and padding."""

    def __init__(self) -> None:
        super().__init__()
        self.top = nn.Sequential(nn.Conv2d(3, 4, 3, padding=1, padding_mode="reflect"), nn.InstanceNorm2d(4))
        self.middle = nn.Sequential(nn.MaxPool2d(2), nn.Conv2d(4, 6, 3, padding=1), nn.GroupNorm(2, 6), nn.SiLU())
        self.bottom = nn.Sequential(nn.AvgPool2d(2, ceil_mode=True), nn.Conv2d(6, 8, 3, padding=2, dilation=2))
        self.merge = nn.Conv2d(14, 6, 3, padding=1)
        self.up = nn.ConvTranspose2d(6, 4, 2, stride=2)
        self.head = nn.Sequential(nn.Conv2d(8, 8, 1), nn.PixelShuffle(2), nn.Upsample(scale_factor=0.75))

    def forward(self, image: Tensor) -> Tensor:
        top = self.top(image)
        middle = self.middle(top)
        x = functional.interpolate(self.bottom(middle), size=middle.shape[2:], mode="bilinear")
        x = self.up(self.merge(torch.cat([middle, x], 1)))
        rows, columns = top.shape[2] - x.shape[2], top.shape[3] - x.shape[3]
        x = functional.pad(x, [columns // 2, columns - columns // 2, rows // 2, rows - rows // 2])
        return self.head(torch.cat([top, x], 1))


class Detector(nn.Module):
    """A feature pyramid with anchors, then TopK, non-maximum suppression and a score threshold."""

    def __init__(self, classes: int = 5) -> None:
        super().__init__()
        self.fine = nn.Sequential(nn.Conv2d(3, 8, 7, 4, 3), nn.ReLU(), nn.MaxPool2d(3, 2, 1))
        self.coarse = nn.Conv2d(8, 8, 3, 2, 1)
        self.anchor_sizes = nn.Buffer(torch.tensor([[2.0, 2.0], [3.0, 1.5], [1.5, 3.0]]))
        self.fields = 4 + classes
        self.head = nn.Conv2d(8, len(self.anchor_sizes) * self.fields, 3, padding=1)

    def decode(self, features: Tensor, stride: int) -> tuple[Tensor, Tensor]:
        batch, _, height, width = features.shape
        ys, xs = torch.meshgrid(torch.arange(height), torch.arange(width), indexing="ij")
        centres = torch.stack([xs, ys], -1).reshape(-1, 1, 2).float().repeat(1, 3, 1).reshape(-1, 2)
        anchor_sizes = self.anchor_sizes.repeat(height * width, 1)
        x = self.head(features).view(batch, -1, self.fields, height, width)
        x = x.permute(0, 3, 4, 1, 2).reshape(batch, -1, self.fields)
        centres, radii = centres + x[..., :2], anchor_sizes * x[..., 2:4].exp()
        return torch.cat([centres - radii, centres + radii], -1) * stride, x[..., 4:]

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        fine = self.fine(image)
        coarse = self.coarse(fine)
        fine = fine + functional.interpolate(coarse, size=fine.shape[2:])
        boxes, logits = (
            torch.cat(levels, 1) for levels in zip(self.decode(fine, 8), self.decode(coarse, 16), strict=True)
        )
        best = logits.amax(-1).topk(50).indices.unsqueeze(-1)
        boxes = boxes.gather(1, best.expand(-1, -1, 4))
        scores = logits.gather(1, best.expand(-1, -1, logits.shape[-1])).sigmoid().transpose(1, 2)
        kept = nms(boxes, scores, torch.tensor([NMS_LIMIT]), torch.tensor([NMS_OVERLAP]))
        images, labels, indices = kept[:, 0], kept[:, 1], kept[:, 2]
        scores = scores[images, labels, indices]
        confident = scores > 0.5
        return boxes[images, indices][confident], scores[confident], labels[confident]


class SpeechRecogniser(nn.Module):
    """A spectrogram, strided convolutions and a bidirectional GRU."""

    def __init__(self) -> None:
        super().__init__()
        self.window = nn.Buffer(torch.hann_window(32))
        self.convolutions = nn.Sequential(
            nn.Conv2d(1, 4, (5, 3), 2, (2, 0)), nn.Hardtanh(0, 20), nn.Conv2d(4, 4, 3, (2, 1), 1)
        )
        self.gru = nn.GRU(20, 6, bidirectional=True)
        self.head = nn.Linear(12, 11)

    def forward(self, audio: Tensor) -> Tensor:
        spectrum = torch.stft(audio, 32, 10, window=self.window, return_complex=False)
        x = self.convolutions(spectrum.square().sum(-1).log1p().unsqueeze(1))
        x = self.recur(x.flatten(1, 2).permute(2, 0, 1))
        return self.head(x.transpose(0, 1)).log_softmax(-1)

    def recur(self, x: Tensor) -> Tensor:
        if not torch.compiler.is_exporting():
            return self.gru(x)[0]
        # torch.export fails on nn.GRU with a dynamic length, so name the ONNX op. Its gates come in another order.
        w, r, w_bias, r_bias = (
            torch.stack(pair).unflatten(1, (3, -1))[:, [1, 0, 2]].flatten(1, 2)
            for pair in zip(*self.gru.all_weights, strict=True)
        )
        hidden = self.gru.hidden_size
        states = torch.onnx.ops.symbolic(
            "GRU",
            (x, w, r, torch.cat([w_bias, r_bias], 1)),
            {"hidden_size": hidden, "direction": "bidirectional", "linear_before_reset": 1},
            dtype=x.dtype,
            shape=(x.shape[0], 2, x.shape[1], hidden),
        )
        return states.transpose(1, 2).flatten(2)


class MixtureOfExperts(nn.Module):
    """Each token goes to its best two experts, so each expert's batch depends on the values."""

    def __init__(self, width: int = 16, experts: int = 4) -> None:
        super().__init__()
        self.router = nn.Linear(width, experts, bias=False)
        self.experts = nn.ModuleList(
            nn.Sequential(nn.Linear(width, 24), nn.GLU(), nn.Linear(12, width)) for _ in range(experts)
        )

    def forward(self, states: Tensor) -> tuple[Tensor, Tensor]:
        tokens = states.flatten(0, 1)
        probabilities = self.router(tokens).softmax(-1)
        weights, chosen = probabilities.topk(2)
        routes = functional.one_hot(chosen, len(self.experts)).permute(2, 1, 0)
        mixed = torch.zeros_like(tokens)
        for index, expert in enumerate(self.experts):
            rank, token = torch.where(routes[index])
            update = expert(tokens[token]) * weights[token, rank, None]
            mixed = mixed.scatter_add(0, token[:, None].expand_as(update), update)
        load = torch.einsum("ekt,te->e", routes.float(), probabilities)
        return mixed.view_as(states), load


class MobileNet(nn.Module):
    """An inverted residual block with squeeze-and-excitation, between strided convolutions."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 8, 3, 2, 1), nn.BatchNorm2d(8), nn.Hardswish())
        self.expand = nn.Sequential(nn.Conv2d(8, 16, 1), nn.ReLU6(), nn.Conv2d(16, 16, 5, padding=2, groups=16))
        self.excite = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(16, 16, 1), nn.Hardsigmoid())
        self.project = nn.Conv2d(16, 8, 1)
        self.reduce = nn.Sequential(nn.ZeroPad2d((0, 1, 0, 1)), nn.Conv2d(8, 12, 3, 2, groups=4), nn.ReLU6())
        self.head = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(12, 7, bias=False))

    def forward(self, image: Tensor) -> Tensor:
        x = self.stem(image)
        wide = self.expand(x)
        return self.head(self.reduce(x + self.project(wide * self.excite(wide))))
