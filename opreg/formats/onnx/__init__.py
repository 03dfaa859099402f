"""ONNX models. The onnx package is imported on first use."""

from __future__ import annotations

import os
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

from opreg.extras import import_extra
from opreg.graph import Graph
from opreg.schema.variants import unwrap, wrap
from opreg.shapes.atoms import Symbol

if TYPE_CHECKING:
    import onnx

__all__ = ["load_onnx", "save_onnx", "to_onnx", "unwrap", "wrap", "write_annotated"]


def load_onnx(path: str | os.PathLike[str] | onnx.ModelProto) -> Graph:
    """The model's graph. External weights are mapped rather than read, and may be missing."""
    import_extra("onnx", "onnx")
    from opreg.formats.onnx.importer import import_file, import_proto

    return import_file(Path(path)) if isinstance(path, str | os.PathLike) else import_proto(path)


def save_onnx(graph: Graph, path: str) -> None:
    """Writes the graph as a standard model. Weights that are too large for one file go to `path + ".data"`."""
    import_extra("onnx", "onnx")
    from opreg.formats.onnx.writing import models, storage

    storage.write_files(*models.build_model(graph), path)


def to_onnx(graph: Graph) -> onnx.ModelProto:
    """What `save_onnx` writes, with all weights inside. A `FormatError` names the ops that cannot be written."""
    import_extra("onnx", "onnx")
    from opreg.formats.onnx.writing import models, storage

    return storage.with_weights_inside(*models.build_model(graph))


def write_annotated(
    path: str | os.PathLike[str],
    inferred_graph: Graph,
    out_path: str | os.PathLike[str],
    invented: Collection[Symbol] = (),
) -> None:
    """Copies the model at `path` to `out_path`, with the shapes and dtypes of `inferred_graph` written into it.

    Dims with an `invented` symbol stay as the file has them.
    """
    import_extra("onnx", "onnx")
    from opreg.formats.onnx.annotating import annotate_file

    annotate_file(Path(path), inferred_graph, Path(out_path), invented)
