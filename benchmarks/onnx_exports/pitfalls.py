"""Small models written the ways that people write them: some export soundly, and some bake a size in."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from .architectures import Architecture, Dims, sizes


class Net(nn.Module):
    def __init__(self, function: Callable[..., Tensor], **parts: nn.Module) -> None:
        super().__init__()
        self.function, self.parts = function, nn.ModuleDict(parts)

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.function(*inputs, **self.parts)


def on_images(function: Callable[..., Tensor], **parts: nn.Module) -> Architecture:
    inputs: dict[str, Dims] = {"image": ("batch", 3, "height", "width")}
    bindings = sizes(batch=(3, 2, 1), height=(16, 40, 24), width=(16, 32, 56))
    return Architecture(lambda: Net(function, **parts), inputs, bindings)


def on_states(function: Callable[..., Tensor], **parts: nn.Module) -> Architecture:
    inputs: dict[str, Dims] = {"states": ("batch", "seq", 8)}
    return Architecture(lambda: Net(function, **parts), inputs, sizes(batch=(3, 2, 1), seq=(12, 20, 8)))


def stem() -> nn.Module:
    return nn.Conv2d(3, 4, 4, stride=4)


def patches(x: Tensor, conv: nn.Module, table: nn.Embedding) -> Tensor:
    return conv(x).flatten(2).transpose(1, 2) + table.weight


def resized_table(x: Tensor, conv: nn.Module, table: nn.Embedding) -> Tensor:
    features = conv(x)
    return features + functional.interpolate(table.weight.T.reshape(1, 4, 4, 4), features.shape[2:], mode="bilinear")


def shuffle(x: Tensor, conv: nn.Module) -> Tensor:
    batch, _, height, width = (features := conv(x)).shape
    return features.view(batch, 2, 2, height, width).transpose(1, 2).reshape(batch, 4, height, width)


def swapped_sides(x: Tensor, conv: nn.Module) -> Tensor:
    batch, channels, height, width = (features := conv(x)).shape
    return features + features.flatten(2).view(batch, channels, width, height)


def causal(x: Tensor, length: int) -> Tensor:
    return (x @ x.transpose(1, 2)).masked_fill(torch.ones(length, length).triu(1).bool(), -1e9).softmax(-1) @ x


def unrolled(x: Tensor, cell: nn.GRUCell) -> Tensor:
    state = None
    for step in x.unbind(1):
        state = cell(step, state)
    return state


def chunks(x: Tensor) -> Tensor:
    padded = functional.pad(x, (0, 0, 0, (5 - x.shape[1] % 5) % 5))
    return padded.reshape(x.shape[0], -1, 5, 8).softmax(2).flatten(1, 2)[:, : x.shape[1]] + x


PITFALLS = {
    "flattened": on_images(lambda x, conv, head: head(conv(x).flatten(1)), conv=stem(), head=nn.Linear(64, 2)),
    "pooled": on_images(lambda x, conv, head: head(conv(x).mean((2, 3))), conv=stem(), head=nn.Linear(4, 2)),
    "patches": on_images(patches, conv=stem(), table=nn.Embedding(16, 4)),
    "resized_table": on_images(resized_table, conv=stem(), table=nn.Embedding(16, 4)),
    "shuffle": on_images(shuffle, conv=stem()),
    "swapped_sides": on_images(swapped_sides, conv=stem()),
    "fixed_upsampling": on_images(lambda x, conv: functional.interpolate(conv(x), (16, 16))[:, :3] + x, conv=stem()),
    "pixel_shuffle": on_images(lambda x: functional.pixel_shuffle(functional.pixel_unshuffle(x, 8), 8) + x),
    "group_norm": on_images(lambda x, conv, norm: norm(conv(x)), conv=stem(), norm=nn.GroupNorm(2, 4)),
    "len_of_batch": on_states(lambda x, head: head(x.mean(1).view(len(x), -1)), head=nn.Linear(8, 2)),
    "causal": on_states(lambda x: causal(x, x.shape[1])),
    "causal_by_int": on_states(lambda x: causal(x, int(x.shape[1]))),
    "unrolled": on_states(unrolled, cell=nn.GRUCell(8, 4)),
    "gru": on_states(lambda x, gru: gru(x)[0][:, -1], gru=nn.GRU(8, 4, batch_first=True)),
    "fixed_state": on_states(lambda x, gru: gru(x, torch.ones(1, 3, 4))[0], gru=nn.GRU(8, 4, batch_first=True)),
    "chunks": on_states(chunks),
    "squeezed": on_states(lambda x, head: head(x.mean(1, keepdim=True).squeeze(1)), head=nn.Linear(8, 2)),
}
