"""Tensors stored in a model or beside it. Nothing is allocated that the file does not itself hold."""

from __future__ import annotations

import math
import mmap
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from opreg.errors import FormatError, OpError
from opreg.formats.detection import refuse_lfs_pointer
from opreg.formats.onnx.schemas import STORED_TENSOR
from opreg.formats.onnx.types import CODES, check_rank, dtype_of
from opreg.graph import Graph, Tensor
from opreg.limits import MAX_VALUE_SIZE
from opreg.registry import get_op
from opreg.schema.arrays import Array
from opreg.schema.dtypes import STRING, DType, bit_width

_COPIED_BYTES = 4096  # Less than a page is not worth a mapping.
# Before Python 3.13 each mapping holds a file descriptor, and a process may have as few as 1024.
_MAP_OPTIONS: dict[str, Any] = {"trackfd": False} if sys.version_info >= (3, 13) and sys.platform != "win32" else {}
_MAX_MAPPED_FILES = 30_000 if _MAP_OPTIONS else 768


def _shape(dims: Sequence[int], name: str) -> tuple[int, ...]:
    check_rank(len(dims), name)
    if any(size < 0 for size in dims) or math.prod(size or 1 for size in dims) >= 2**59:
        raise FormatError(f"the tensor {name!r} has the impossible shape {list(dims)}")
    return tuple(dims)


def _read_only(array: Array) -> Array:
    array.flags.writeable = False
    return array


def inline_array(proto: onnx.TensorProto) -> Array:
    """The elements of a `TensorProto` that holds them itself."""
    dtype, shape = dtype_of(proto.data_type), _shape(proto.dims, proto.name)
    try:
        if dtype == STRING:
            flat = np.empty(len(proto.string_data), object)
            flat[:] = list(proto.string_data)
            return _read_only(flat.reshape(shape))
        if bit_width(dtype) < 8 and math.prod(shape) > 4 * max(len(proto.raw_data), len(proto.int32_data)):
            raise ValueError("there is too little")
        return _read_only(numpy_helper.to_array(proto))
    except (ValueError, TypeError, OverflowError) as error:
        raise FormatError(f"the data of the tensor {proto.name!r} does not fit {list(shape)}: {error}") from None


def unpack(data: Array, dtype: DType, shape: Sequence[Any]) -> Array:
    """The tensor whose `raw_data` is `data`."""
    if bit_width(dtype) >= 8 and sys.byteorder == "little":
        return data.view(dtype).reshape(shape)
    return inline_array(onnx.TensorProto(data_type=CODES[dtype], dims=shape, raw_data=data.tobytes()))


def is_external(proto: onnx.TensorProto) -> bool:
    return bool(proto.data_location == onnx.TensorProto.EXTERNAL)


def external_path(model: Path, location: str) -> Path:
    """The file that `location` names, which must lie in the model's folder once all links are followed.

    If the model is itself a link, as in Hugging Face's cache, a link may also lead to where the model really lies.
    """
    try:
        written, outside = Path(os.path.normpath(location)), f"its data, {location!r}, lies outside the model's folder"
        if written.anchor or ".." in written.parts:  # First, since Windows logs in to the host of a path it resolves.
            raise FormatError(outside)
        path = (model.parent / location).resolve()
        if not (path.is_relative_to(model.parent.resolve()) or path.parent == model.resolve().parent):
            raise FormatError(outside)
        if not path.is_file():
            raise FormatError(f"its data file {location!r} is missing")
    except OpError:
        raise
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise FormatError(f"its data file {location!r} cannot be found: {error}") from None
    return path


class TensorReader:
    """Reads the tensors of the model at `path`. `payloads` has the `raw_data` that was set aside, by its stand-in."""

    def __init__(self, path: Path | None, payloads: Mapping[bytes, Array]) -> None:
        self._path, self._payloads = path, payloads
        self._files: dict[str, tuple[Path, int] | str] = {}  # Each location's file and size, or what is wrong with it.
        self._maps: dict[Path, Array] = {}

    def array(self, proto: onnx.TensorProto) -> Array:
        if not is_external(proto):
            return self._inline(proto)
        dtype, shape = dtype_of(proto.data_type), _shape(proto.dims, proto.name)
        return unpack(self._external_bytes(proto, dtype, shape), dtype, shape)

    def add(self, graph: Graph, proto: onnx.TensorProto, name: str) -> Tensor:
        """A Const, unless the data is external and either packed or unreadable."""
        if not is_external(proto):
            return graph.add_constant(self._inline(proto), name, None)
        dtype, shape = dtype_of(proto.data_type), _shape(proto.dims, proto.name)
        try:
            data = self._external_bytes(proto, dtype, shape)
        except FormatError as error:
            return _add_stored(graph, None, dtype, shape, name, error.message)
        if bit_width(dtype) < 8 and data.size > _COPIED_BYTES:
            return _add_stored(graph, graph.add_constant(data, f"{name}/packed", None), dtype, shape, name)
        return graph.add_constant(unpack(data, dtype, shape), name, None)

    def add_sparse(self, graph: Graph, proto: onnx.SparseTensorProto, name: str) -> Tensor:
        """The dense form: a Const if it is small, and otherwise a ScatterNd, so that only a run allocates it."""
        dtype, shape = dtype_of(proto.values.data_type), _shape(proto.dims, name)
        try:
            values, indices = self.array(proto.values), self.array(proto.indices)
        except FormatError as error:
            if not (is_external(proto.values) or is_external(proto.indices)):
                raise
            return _add_stored(graph, None, dtype, shape, name, error.message)
        try:
            flat = indices if indices.ndim == 1 else np.ravel_multi_index(tuple(indices.T), shape)
            positions = np.stack(np.unravel_index(flat, shape), -1)
            if values.shape != flat.shape or values.ndim != 1:
                raise ValueError("their number differs from that of the values")
        except (ValueError, TypeError) as error:
            raise FormatError(f"the sparse tensor {name!r} has bad indices: {error}") from None
        if math.prod(shape) <= MAX_VALUE_SIZE:
            dense = np.full(shape, b"", object) if dtype == STRING else np.zeros(shape, dtype)
            dense[tuple(positions.T)] = values
            return graph.add_constant(_read_only(dense), name, None)
        parts = {"indices": positions.astype(np.int64), "values": values, "shape": np.array(shape, np.int64)}
        inputs = [graph.add_constant(_read_only(part), f"{name}/{role}", None) for role, part in parts.items()]
        return graph.add_node(get_op("ScatterNd"), inputs, {}, name, location=None).flat_outputs[0]

    def _inline(self, proto: onnx.TensorProto) -> Array:
        data = self._payloads.get(proto.raw_data) if self._payloads else None
        if data is None or proto.data_type == onnx.TensorProto.STRING:
            return inline_array(proto)
        dtype, shape = dtype_of(proto.data_type), _shape(proto.dims, proto.name)
        if bit_width(dtype) >= 8 and data.size != math.prod(shape) * dtype.itemsize:
            raise FormatError(f"the data of the tensor {proto.name!r} does not fit {list(shape)}: {data.size} bytes")
        return unpack(data, dtype, shape)

    def _external_file(self, location: str) -> tuple[Path, int]:
        if location not in self._files:
            try:
                self._files[location] = self._examine(location)
            except FormatError as error:
                self._files[location] = error.message
        if isinstance(found := self._files[location], str):
            raise FormatError(found)
        return found

    def _examine(self, location: str) -> tuple[Path, int]:
        if self._path is None:
            raise FormatError(f"its data is in the file {location!r}, so load the model by its path, not as a proto")
        path = external_path(self._path, location)
        try:
            with path.open("rb") as file:
                refuse_lfs_pointer(file.read(100), f"its data file {location!r}")
                return path, file.seek(0, os.SEEK_END)
        except OSError as error:
            raise FormatError(f"its data file {location!r} cannot be read: {error}") from None

    def _external_bytes(self, proto: onnx.TensorProto, dtype: DType, shape: tuple[int, ...]) -> Array:
        fields = {entry.key: entry.value for entry in proto.external_data}
        location, size = fields.get("location", ""), (math.prod(shape) * bit_width(dtype) + 7) // 8
        path, file_size = self._external_file(location)
        try:
            start, length = int(fields.get("offset") or 0), int(fields.get("length") or size)
            if dtype == STRING or start < 0 or length != size or start + size > file_size:
                raise ValueError(f"it does not hold {size} bytes of numbers at offset {start}")
            if size <= _COPIED_BYTES:
                with path.open("rb") as file:
                    file.seek(start)
                    return np.frombuffer(file.read(size), np.uint8)
            return self._mapped(path)[start : start + size]
        except (OSError, ValueError) as error:
            raise FormatError(f"its data file {location!r} cannot be read: {error}") from None

    def _mapped(self, path: Path) -> Array:
        if path not in self._maps:
            if len(self._maps) >= _MAX_MAPPED_FILES:
                raise ValueError(f"the weights lie in more than {_MAX_MAPPED_FILES} files; save them into one")
            with path.open("rb") as file:
                mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ, **_MAP_OPTIONS)
            self._maps[path] = np.frombuffer(mapping, np.uint8)
        return self._maps[path]


def _add_stored(
    graph: Graph, data: Tensor | None, dtype: DType, shape: Sequence[int], name: str, problem: str = ""
) -> Tensor:
    attrs = {"dtype": dtype, "shape": shape, "problem": problem}
    return graph.add_node(get_op(STORED_TENSOR), [data], attrs, name, location=None).flat_outputs[0]
