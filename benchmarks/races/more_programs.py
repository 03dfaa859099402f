"""Programs that opreg was not tuned on first, to show whether its speed is general. They read as programs.py does."""

from typing import Any

import numpy as np
from numpy.random import Generator
from programs import Program, floats, weights


def lstm(rng: Generator, scale: float) -> Program:
    """Sixteen steps, with the four gates cut from one product."""
    batch, width = int(64 * scale), 128

    def loss(lib: Any, p: Any, h: Any, c: Any, *steps: Any) -> Any:
        for x in steps:
            gates = x @ p["wx"] + h @ p["wh"] + p["b"]
            i, f, g, o = (gates[:, n * width : (n + 1) * width] for n in range(4))
            c = lib.sigmoid(f) * c + lib.sigmoid(i) * lib.tanh(g)
            h = lib.sigmoid(o) * lib.tanh(c)
        return lib.mean(h * h)

    params = weights(rng, wx=(width, 4 * width), wh=(width, 4 * width), b=(4 * width,))
    return Program(loss, params, tuple(floats(rng, 18, batch, width)))


def gated_mlp(rng: Generator, scale: float) -> Program:
    """Three residual SwiGLU blocks."""
    rows, width = int(1024 * scale), 192

    def loss(lib: Any, p: Any, x: Any) -> Any:
        for i in range(3):
            h = lib.layer_norm(x, p[f"scale{i}"], p[f"shift{i}"])
            gate = h @ p[f"gate{i}"]
            x = x + (gate * lib.sigmoid(gate) * (h @ p[f"up{i}"])) @ p[f"down{i}"]
        return lib.mean(x * x)

    block = {"scale": (width,), "shift": (width,), "gate": (width, 512), "up": (width, 512), "down": (512, width)}
    params = weights(rng, **{f"{name}{i}": shape for i in range(3) for name, shape in block.items()})
    return Program(loss, params, (floats(rng, rows, width),))


def edge_network(rng: Generator, scale: float) -> Program:
    """Two rounds of messages that an MLP makes from both ends of each edge. The edges are in no order."""
    nodes, width = int(8000 * scale), 32

    def loss(lib: Any, p: Any, x: Any, source: Any, target: Any) -> Any:
        for i in range(2):
            ends = lib.concat([lib.gather(x, source), lib.gather(x, target)], 1)
            messages = lib.relu(ends @ p[f"edge{i}"] + p[f"bias{i}"])
            x = lib.tanh(x @ p[f"own{i}"] + lib.segment_sum(messages, target, nodes) * 0.1)
        return lib.mean(x * x)

    layer = {"edge": (2 * width, width), "bias": (width,), "own": (width, width)}
    params = weights(rng, **{f"{name}{i}": shape for i in range(2) for name, shape in layer.items()})
    return Program(loss, params, (floats(rng, nodes, width), *rng.integers(nodes, size=(2, 10 * nodes))))


def gated_graph(rng: Generator, scale: float) -> Program:
    """Two graph layers whose edges have a gate for each feature."""
    nodes, width = int(10_000 * scale), 48

    def loss(lib: Any, p: Any, x: Any, source: Any, target: Any) -> Any:
        for i in range(2):
            gate = lib.sigmoid(lib.gather(x @ p[f"from{i}"], source) + lib.gather(x @ p[f"to{i}"], target))
            total = lib.segment_sum(gate * lib.gather(x @ p[f"value{i}"], source), target, nodes)
            x = x + lib.relu(total / (lib.segment_sum(gate, target, nodes) + 1e-3))
        return lib.mean(x * x)

    params = weights(rng, **{f"{name}{i}": (width, width) for i in range(2) for name in ("from", "to", "value")})
    source, target = rng.integers(nodes, size=(2, 8 * nodes))
    return Program(loss, params, (floats(rng, nodes, width), source, np.sort(target)))


ALL = {maker.__name__: maker for maker in (lstm, gated_mlp, edge_network, gated_graph)}
