"""Graphs in files: opreg's own `.opg` and `.opz`, ONNX, and TensorFlow's GraphDef.

Each format's reader and writer are imported on use, which keeps `import opreg` quick.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, TypeAlias

from opreg.errors import DTypeError
from opreg.formats.detection import detect_format
from opreg.formats.graphdef import load_graphdef
from opreg.formats.onnx import load_onnx, save_onnx
from opreg.graph import Graph
from opreg.graph.variations import with_inputs
from opreg.shapes.forcing import untraced
from opreg.shapes.shape import ShapeLike

if TYPE_CHECKING:
    from onnx import ModelProto

    Source: TypeAlias = str | os.PathLike[str] | ModelProto

__all__ = ["format_graph", "load", "save"]


@untraced
def load(path: Source, inputs: Mapping[str, ShapeLike] | None = None) -> Graph:
    """Reads an `.opg`, `.opz`, ONNX or GraphDef file, whose format is told by its content, or an `onnx.ModelProto`.

    `inputs` gives shapes by name, in place of those that the file declares.
    A node that is unknown or fails its checks does not stop the load: `check` reports it, and running it raises.
    """
    graph = _read(path)
    return with_inputs(graph, inputs) if inputs else graph


def _read(source: Source) -> Graph:
    if not isinstance(source, str | bytes | os.PathLike):
        if not isinstance(source, getattr(sys.modules.get("onnx"), "ModelProto", ())):
            raise DTypeError(f"expected a path or an onnx.ModelProto, got a {type(source).__name__}")
        return load_onnx(source)
    path = os.fsdecode(source)
    kind = detect_format(path)
    if kind == "onnx":
        return load_onnx(path)
    if kind in ("graphdef", "graphdef-text"):
        return load_graphdef(path, kind == "graphdef-text")
    from opreg.formats.opg.files import load_opg, load_opz

    return load_opz(path) if kind == "opz" else load_opg(path)


@untraced
def save(graph: Graph, path: str | os.PathLike[str]) -> None:
    """Writes `graph` atomically, as `.opg`, `.opz` or `.onnx` according to the name."""
    from opreg.formats.opg.files import save_graph

    path = os.fsdecode(path)
    (save_onnx if path.lower().endswith(".onnx") else save_graph)(graph, path)


@untraced
def format_graph(graph: Graph) -> str:
    """The text of an `.opg` file, with large constants left out."""
    from opreg.formats.opg import writer

    return writer.format_graph(graph)
