"""TensorFlow's GraphDef, binary or text. The protobuf package is imported on first use, and TensorFlow never."""

from __future__ import annotations

import os
from pathlib import Path

from opreg.extras import import_extra
from opreg.graph import Graph

__all__ = ["load_graphdef"]


def load_graphdef(path: str | os.PathLike[str], is_text: bool) -> Graph:
    """The graph, whose `outputs` are the tensors that no node reads."""
    import_extra("google.protobuf", "graphdef")
    from opreg.formats.graphdef.importer import import_graph
    from opreg.formats.graphdef.messages import read_graphdef

    return import_graph(read_graphdef(Path(path), is_text))
