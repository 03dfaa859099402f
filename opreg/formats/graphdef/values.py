"""The values of attrs: dtypes, shapes and tensors. Nothing is allocated that the file does not itself hold."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from attrs import frozen

from opreg.errors import DTypeError, FormatError, OpError
from opreg.formats.graphdef.messages import DATA_TYPES, REF_OFFSET
from opreg.formats.opg.values import read_dtype
from opreg.limits import MAX_RANK, MAX_VALUE_SIZE
from opreg.schema.arrays import Array
from opreg.schema.dtypes import STRING, DType
from opreg.shapes import Shape

# The field that lists a dtype's elements, and how to read it. The other dtypes are in `int_val`.
_FIELDS = {
    "float32": ("float_val", "f4"),
    "float64": ("double_val", "f8"),
    "complex64": ("scomplex_val", "f4"),
    "complex128": ("dcomplex_val", "f8"),
    "float16": ("half_val", "u2"),
    "bfloat16": ("half_val", "u2"),
    "bool": ("bool_val", "?"),
    "int64": ("int64_val", "i8"),
    "uint32": ("uint32_val", "u4"),
    "uint64": ("uint64_val", "u8"),
}


@frozen
class FunctionName:
    name: str


@dataclass(eq=False)
class PaddedTensor:
    """A tensor whose last listed element fills far more of it than the file holds."""

    head: Array
    shape: tuple[int, ...]


def attr_value(proto: Any) -> Any:
    """An attr that cannot be read has its error for a value, since the node may not need it."""
    kind = proto.WhichOneof("value")
    try:
        if kind == "list":
            return [_item(field.name, item) for field, items in proto.list.ListFields() for item in items]
        return None if kind is None else _item(kind, getattr(proto, kind))
    except OpError as error:
        return error.with_traceback(None)


def _item(kind: str, value: Any) -> Any:
    match kind:
        case "s":
            return value.decode("utf-8", "surrogateescape")
        case "type":
            return dtype_of(value)
        case "shape":
            return _shape(value)
        case "tensor":
            return _tensor(value)
        case "func":
            return FunctionName(value.name)
        case "placeholder":
            raise FormatError(f"it stands for the attr {value!r} of a generic function")
    return value


def dtype_of(code: int) -> DType | None:
    """None for a resource: a variable travels through the graph as its value, of whatever dtype."""
    plain = code - REF_OFFSET if code > REF_OFFSET else code
    if not 0 < plain < len(DATA_TYPES):
        raise DTypeError(f"{code} is not the code of a dtype")
    name = DATA_TYPES[plain]
    if name.startswith("q"):
        raise DTypeError(f"the quantized dtype {name} is not supported")
    return None if name == "resource" else read_dtype(name)


def _shape(proto: Any) -> Shape:
    if len(proto.dim) > MAX_RANK:
        raise FormatError(f"the rank {len(proto.dim)} is above the limit of {MAX_RANK}")
    sizes = [dim.size for dim in proto.dim]
    if any(size < -1 for size in sizes):
        raise FormatError(f"the shape {sizes} is impossible")
    return Shape(None if proto.unknown_rank else [None if size == -1 else size for size in sizes])


def _tensor(proto: Any) -> Array | PaddedTensor:
    """Elements that are not listed repeat the last one, or are zero if none is."""
    dtype, declared = dtype_of(proto.dtype), _shape(proto.tensor_shape)
    shape: Any = declared.dims
    if dtype is None or (dtype.hasobject and dtype != STRING):
        raise DTypeError("constants of the dtypes resource and variant are not supported")
    if not declared.is_fully_defined() or math.prod(size or 1 for size in shape) >= 2**59:
        raise FormatError(f"a tensor cannot have the shape {declared}")
    count, content = math.prod(shape), proto.tensor_content
    try:
        flat = _from_content(content, dtype, count) if content else _from_list(proto, dtype)
    except (ValueError, OverflowError) as error:
        raise FormatError(f"the data does not fit the shape {declared}: {error}") from None
    if flat.size > max(count, 1) or (content and flat.size != count):
        raise FormatError(f"the data has {flat.size} elements, which does not fit the shape {declared}")
    if flat.size == 0:
        flat = np.full(1, b"", object) if dtype == STRING else np.zeros(1, dtype)
    if flat.size == 1:
        flat.flags.writeable = False
        return np.broadcast_to(flat.reshape(()), shape)
    if 0 < count - flat.size <= MAX_VALUE_SIZE:
        flat = np.concatenate([flat, flat[-1:].repeat(count - flat.size)])
    flat.flags.writeable = False
    return flat.reshape(shape) if flat.size == count else PaddedTensor(flat, shape)


def _from_list(proto: Any, dtype: DType) -> Array:
    if dtype == STRING:
        return np.array(list(proto.string_val), object)
    if dtype.name in _FIELDS:
        field, stored = _FIELDS[dtype.name]
        return np.fromiter(getattr(proto, field), stored).view(dtype).copy()
    if dtype.name.startswith("float"):
        return np.frombuffer(proto.float8_val, np.uint8).view(dtype)
    return np.fromiter(proto.int_val, np.int32).astype(dtype)


def _from_content(content: bytes, dtype: DType, count: int) -> Array:
    if dtype == STRING:
        return _strings(content, count)
    if dtype.kind == "b":
        return np.frombuffer(content, np.uint8).astype(bool)
    if dtype.isbuiltin != 1:  # bfloat16 and its kin have no byte order.
        return np.frombuffer(content, f"<u{dtype.itemsize}").astype(f"u{dtype.itemsize}", copy=False).view(dtype)
    return np.frombuffer(content, dtype.newbyteorder("<")).astype(dtype, copy=False)


def _strings(content: bytes, count: int) -> Array:
    """All the lengths come first, as varints, and then all the bytes."""
    lengths: list[int] = []
    position = length = shift = 0
    while len(lengths) < count and position < len(content) and shift < 64:
        length, shift = length | (content[position] & 0x7F) << shift, shift + 7
        if content[position] < 0x80:
            lengths.append(length)
            length = shift = 0
        position += 1
    if len(lengths) != count or position + sum(lengths) != len(content):
        raise ValueError("the lengths of its strings do not add up")
    return np.array([content[position : (position := position + length)] for length in lengths], object)
