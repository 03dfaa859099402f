"""Graphs in files: opreg's own `.opg` and `.opz`, ONNX, and TensorFlow's GraphDef. Readers are imported on use."""

from __future__ import annotations

import os

from opreg.graph import Graph

__all__ = ["format_graph", "load", "save"]


def load(path: str | os.PathLike[str]) -> Graph:
    """Reads an `.opg`, `.opz`, ONNX or GraphDef file, whose format is told by its content.

    A node that is unknown or fails its checks does not stop the load: `check` reports it, and running it raises.
    """
    from opreg.formats.detection import detect_format

    path = os.fspath(path)
    kind = detect_format(path)
    if kind == "onnx":
        from opreg.formats.onnx import load_onnx

        return load_onnx(path)
    if kind in ("graphdef", "graphdef-text"):
        from opreg.formats.graphdef import load_graphdef

        return load_graphdef(path, kind == "graphdef-text")
    from opreg.formats.opg.files import load_opg, load_opz

    return load_opz(path) if kind == "opz" else load_opg(path)


def save(graph: Graph, path: str | os.PathLike[str]) -> None:
    """Writes `graph` atomically, as `.opg` or `.opz` according to the name."""
    from opreg.formats.opg.files import save_graph

    save_graph(graph, os.fspath(path))


def format_graph(graph: Graph) -> str:
    """The text of an `.opg` file, with large constants left out."""
    from opreg.formats.opg import writer

    return writer.format_graph(graph)
