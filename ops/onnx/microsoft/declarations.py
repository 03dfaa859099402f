"""The table of ONNX Runtime's ops. Each is declared when it is first asked for."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from opreg.registry import declare_op

FLOATS = "{half, bfloat16, float, double}"
WINDOW = ["auto_pad: string = 'NOTSET'", "kernel_shape: list(int)?", "pads: list(int)?", "strides: list(int)?"]
DECLARATIONS: dict[str, Callable[[], object]] = {}


def add(op: str, doc: str, inputs: list[str], outputs: list[str], attrs: list[str]) -> None:
    name = op if "::" in op else f"com.microsoft::{op}"
    if any("?" in spec.partition("#")[0] for spec in outputs):
        attrs = [*attrs, "num_outputs: int >= 0 = 1  # How many outputs the node lists."]
    DECLARATIONS[name] = partial(declare_op, name, inputs, outputs, attrs, doc=doc)
