"""Writes inferred shapes and dtypes into a copy of a model."""

from __future__ import annotations

import filecmp
import os
import shutil
from collections.abc import Collection, Iterator
from pathlib import Path

import onnx
from google.protobuf.message import Message

from opreg.errors import AlreadyExistsError, FormatError
from opreg.formats.atomic import atomic_write
from opreg.formats.onnx.model_file import read_model
from opreg.formats.onnx.tensors import external_path, is_external
from opreg.formats.onnx.types import CODES, TypeReader
from opreg.graph import Graph
from opreg.shapes.atoms import Symbol
from opreg.shapes.dim import Dim
from opreg.shapes.spec import TensorSpec


def annotate_file(path: Path, graph: Graph, out_path: Path, invented: Collection[Symbol]) -> None:
    model = read_model(path)
    proto, tensors = model.graph, graph.tensor_names
    texts = dim_spellings(proto)
    for value in (*proto.input, *proto.output):
        if value.name in tensors:
            _write_type(value, tensors[value.name].spec, texts, invented)
    outputs = {value.name for value in proto.output}
    old = {value.name: onnx.ValueInfoProto.FromString(value.SerializeToString()) for value in proto.value_info}
    del proto.value_info[:]
    for name in (name for node in proto.node for name in node.output if name in tensors and name not in outputs):
        value = old.get(name) or onnx.ValueInfoProto(name=name)
        _write_type(value, tensors[name].spec, texts, invented)
        if value.HasField("type"):
            proto.value_info.append(value)
    write_model(model, path, out_path)


def write_model(model: onnx.ModelProto, path: Path, out_path: Path) -> None:
    """Writes a changed copy of the model at `path`. External data stays external."""
    _bring_external_data(model, path, out_path)
    with atomic_write(out_path) as file:
        file.write(model.SerializeToString())


def dim_spellings(proto: onnx.GraphProto) -> dict[str, str]:
    """The model's own spelling of each dim of its inputs, by opreg's."""
    reader = TypeReader(proto.input)
    return {
        str(dim): written.dim_param
        for value in proto.input
        for dim, written in zip(reader.spec(value).shape.dims or (), value.type.tensor_type.shape.dim, strict=False)
        if isinstance(dim, Dim) and dim.is_named
    }


def _write_type(
    value: onnx.ValueInfoProto, spec: TensorSpec, texts: dict[str, str], invented: Collection[Symbol]
) -> None:
    """What inference does not know stays as the file has it, down to whole shapes."""
    if spec.dtype not in CODES or value.type.WhichOneof("value") not in (None, "tensor_type"):
        return
    tensor = value.type.tensor_type
    tensor.elem_type = CODES[spec.dtype]
    if spec.shape.dims is not None:
        claimed = onnx.TensorShapeProto.FromString(tensor.shape.SerializeToString()).dim
        tensor.shape.Clear()
        tensor.shape.SetInParent()
        for axis, dim in enumerate(spec.shape):
            written = tensor.shape.dim.add()
            if isinstance(dim, int) and dim < 2**63:
                written.dim_value = dim
            elif isinstance(dim, Dim) and not dim.symbols.isdisjoint(invented):
                if len(claimed) == len(spec.shape):
                    written.CopyFrom(claimed[axis])
            elif isinstance(dim, Dim) and dim.is_named:
                written.dim_param = texts.get(str(dim), str(dim))


def _stored_tensors(message: Message) -> Iterator[onnx.TensorProto]:
    for field, content in message.ListFields():
        if field.message_type is not None and field.message_type.name != "ValueInfoProto":
            for item in [content] if hasattr(content, "ListFields") else content:
                yield from [item] if isinstance(item, onnx.TensorProto) else _stored_tensors(item)


def _bring_external_data(model: onnx.ModelProto, path: Path, out_path: Path) -> None:
    """A model finds its data only inside its own folder, so a copy in another folder needs a copy of the data."""
    entries = [entry for tensor in _stored_tensors(model) if is_external(tensor) for entry in tensor.external_data]
    out_folder, locations = out_path.parent.resolve(), {}
    for entry in (entry for entry in entries if entry.key == "location" and isinstance(entry.value, str)):
        if entry.value not in locations:
            locations[entry.value] = _place(path, entry.value, out_folder, out_path)
        entry.value = locations[entry.value]


def _place(path: Path, location: str, out_folder: Path, out_path: Path) -> str:
    try:
        source = external_path(path, location)
    except FormatError:
        return location  # It did not resolve before, either.
    if source == out_path.resolve():
        raise AlreadyExistsError(f"{out_path} holds the model's weights; choose another name")
    if source.is_relative_to(out_folder):
        return source.relative_to(out_folder).as_posix()
    # Named after the output, so that a model cannot choose which file is written.
    relative = Path(os.path.normpath(location)).as_posix().replace("%", "%25").replace("/", "%2F")
    target = out_folder / f"{out_path.name}.{relative}"
    if target.is_symlink() or (target.exists() and not filecmp.cmp(source, target)):
        raise AlreadyExistsError(f"{target} is in the way of the model's external data")
    if not target.exists():
        with source.open("rb") as data, atomic_write(target) as file:
            shutil.copyfileobj(data, file)
    return target.name
