"""Puts a model's constants into its file, or into a second one where they pass protobuf's limit."""

from __future__ import annotations

import os
from collections.abc import Sequence

import attrs
import numpy as np
import onnx
from onnx import numpy_helper

from opreg.formats.atomic import atomic_write
from opreg.formats.onnx.types import CODES
from opreg.schema.arrays import Array
from opreg.schema.dtypes import STRING, DType

MOST_BYTES_INSIDE = 2**31 - 2**24  # Protobuf's limit, less room for the tensors' names and shapes.
_LEAST_BYTES_OUTSIDE = 4096  # Shape inference reads the small ones.
_ALIGNMENT = 1 << 16  # Of a mapping, on every system.
_CHUNK = 1 << 24  # Elements that are copied at once.


@attrs.frozen(eq=False)
class Initializer:
    """`data` has the elements or, if its dtype is another, their bytes as ONNX packs them."""

    name: str
    dtype: DType
    shape: tuple[int, ...]
    data: Array

    def proto(self) -> onnx.TensorProto:
        if self.data.dtype == self.dtype:
            return numpy_helper.from_array(self.data, self.name)
        return self.header(raw_data=self.data.tobytes())

    def header(self, raw_data: bytes | None = None) -> onnx.TensorProto:
        return onnx.TensorProto(name=self.name, data_type=CODES[self.dtype], dims=self.shape, raw_data=raw_data)


def with_weights_inside(model: onnx.ModelProto, initializers: Sequence[Initializer]) -> onnx.ModelProto:
    for initializer in initializers:
        model.graph.initializer.append(initializer.proto())
    return model


def write_files(model: onnx.ModelProto, initializers: Sequence[Initializer], path: str) -> None:
    if model.ByteSize() + sum(initializer.data.nbytes for initializer in initializers) <= MOST_BYTES_INSIDE:
        with atomic_write(path) as file:
            file.write(with_weights_inside(model, initializers).SerializeToString())
        return
    data_path = path + ".data"
    # Neither file takes its place until both are written.
    with atomic_write(path) as file, atomic_write(data_path) as data_file:
        for initializer in initializers:
            if initializer.dtype == STRING or initializer.data.nbytes < _LEAST_BYTES_OUTSIDE:
                model.graph.initializer.append(initializer.proto())
                continue
            data_file.write(bytes(-data_file.tell() % _ALIGNMENT))
            start, elements = data_file.tell(), initializer.data
            flat = elements.reshape(-1) if elements.flags.c_contiguous else elements.flat
            for first in range(0, elements.size, _CHUNK):
                data_file.write(numpy_helper.from_array(np.asarray(flat[first : first + _CHUNK])).raw_data)
            proto = initializer.header()
            proto.data_location = onnx.TensorProto.EXTERNAL
            place = {"location": os.path.basename(data_path), "offset": start, "length": data_file.tell() - start}
            for key, value in place.items():
                proto.external_data.add(key=key, value=str(value))
            model.graph.initializer.append(proto)
        file.write(model.SerializeToString())
        file.flush()
