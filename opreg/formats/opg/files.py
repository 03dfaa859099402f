"""`.opg` files, which are text, and `.opz` files, which are a zip of that text and `.npy` constants."""

from __future__ import annotations

import base64
import io
import os
import zipfile

from opreg.errors import FormatError, InvalidArgumentError, OpError, ResourceExhaustedError
from opreg.formats.atomic import atomic_write
from opreg.formats.detection import decode_text, read_text
from opreg.formats.npy import Archive, write_constant
from opreg.formats.opg.reader import parse_graph
from opreg.formats.opg.syntax import split_statements
from opreg.formats.opg.writer import Store, format_graph
from opreg.graph.graph import Graph
from opreg.limits import MAX_NODES, MAX_TEXT_BYTES, MAX_UNZIPPED_BYTES
from opreg.schema.arrays import Array

_TEXT_ENTRY = "graph.opg"


def load_opg(path: str) -> Graph:
    return parse_graph(read_text(path), path)


def load_opz(path: str) -> Graph:
    with open(path, "rb") as file:
        try:
            archive = Archive(file)
            if _TEXT_ENTRY not in archive.sizes:
                is_torch = any(name.endswith("data.pkl") for name in archive.sizes)
                advice = "; export the model to ONNX" if is_torch else ""
                raise FormatError(f"this zip file has no {_TEXT_ENTRY}{advice}")
            if archive.sizes[_TEXT_ENTRY] > MAX_TEXT_BYTES:
                raise FormatError(f"its text is larger than the limit of {MAX_TEXT_BYTES} bytes")
            text = decode_text(archive.read(_TEXT_ENTRY), _TEXT_ENTRY)
        except OpError as error:
            raise FormatError(f"{path}: {error.message}") from None
        except MemoryError:
            raise ResourceExhaustedError(f"{path} does not fit in memory") from None
        return parse_graph(text, path, archive)


def save_graph(graph: Graph, path: str) -> None:
    suffix = os.path.splitext(path)[1].lower()
    if suffix not in (".opg", ".opz"):
        raise InvalidArgumentError(
            f"a graph is saved as .opg (text) or .opz (zip), or as .onnx, but the name is {path!r}"
        )
    if suffix == ".opg":
        text = _loadable_text(graph, _as_base64)
        with atomic_write(path) as file:
            file.write(text)
        return
    arrays: list[Array] = []

    def as_entry(array: Array) -> str:
        arrays.append(array)
        return f'file="{len(arrays) - 1}.npy"'

    text = _loadable_text(graph, as_entry)
    if sum(array.nbytes for array in arrays) + len(text) > MAX_UNZIPPED_BYTES:
        raise FormatError(f"the constants are larger than the limit of {MAX_UNZIPPED_BYTES} bytes")
    # A bare ZipInfo has a fixed date, so that one graph always gives the same bytes.
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_TEXT_ENTRY), text)
        for number, array in enumerate(arrays):
            with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w", force_zip64=True) as entry:
                write_constant(entry, array)


def _as_base64(array: Array) -> str:
    if array.nbytes > MAX_TEXT_BYTES:
        raise _too_large()
    write_constant(stream := io.BytesIO(), array)
    return f'base64="{base64.b64encode(stream.getbuffer()).decode()}"'


def _too_large() -> FormatError:
    return FormatError(f"the text would be larger than the limit of {MAX_TEXT_BYTES} bytes; save the graph as .opz")


def _loadable_text(graph: Graph, store: Store) -> bytes:
    """Refuses now what loading would refuse later."""
    text = format_graph(graph, store)
    if len(data := text.encode()) > MAX_TEXT_BYTES:
        raise _too_large()
    if sum(1 for _ in split_statements(text)) > MAX_NODES:
        raise FormatError(f"the graph needs more than the limit of {MAX_NODES} statements")
    return data
