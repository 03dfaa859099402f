"""ONNX's types as dtypes and shapes, and back."""

from __future__ import annotations

import keyword
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress

import onnx
from onnx import helper

from opreg.errors import FormatError, OpError
from opreg.limits import MAX_RANK
from opreg.schema.dtypes import VARIANT, DType
from opreg.shapes.dim import Dim, DimLike, wildcard
from opreg.shapes.parsing import parse_dim
from opreg.shapes.shape import Shape
from opreg.shapes.spec import TensorSpec

DTYPES: dict[int, DType] = {code: helper.tensor_dtype_to_np_dtype(code) for code in helper.get_all_tensor_dtypes()}
CODES = {dtype: code for code, dtype in DTYPES.items()}
_TYPE_STRINGS = {f"tensor({onnx.TensorProto.DataType.Name(code).lower()})": dtype for code, dtype in DTYPES.items()}
_HYPHENATED = re.compile(r"\w+(-[^\W\d]\w*)+")
_NAMELESS = ("", "?", "*", "None", "none", "null", "unknown", "dynamic")


def dtype_of_type_string(text: str) -> DType:
    """Reads a schema's `tensor(float)`. Whatever is no tensor is a `variant`."""
    return _TYPE_STRINGS.get(text, VARIANT)


def dtype_of(code: int) -> DType:
    if code not in DTYPES:
        raise FormatError(f"{code} is not a data type that onnx {onnx.__version__} knows")
    return DTYPES[code]


def check_rank(rank: int, name: str) -> None:
    if rank > MAX_RANK:
        raise FormatError(f"{name!r} has rank {rank}, above the limit of {MAX_RANK}")


class TypeReader:
    """Reads the types of one model, where equal texts are equal dims and different texts are different symbols."""

    def __init__(self, inputs: Iterable[onnx.ValueInfoProto]) -> None:
        self._input_texts = {dim.dim_param for value in inputs for dim in value.type.tensor_type.shape.dim}
        self._taken = set(self._input_texts)
        self._dims: dict[str, DimLike | None] = {}

    def spec(self, value: onnx.ValueInfoProto) -> TensorSpec:
        """What a `ValueInfoProto` declares."""
        kind = value.type.WhichOneof("value")
        if kind not in ("tensor_type", "sparse_tensor_type"):
            return TensorSpec(None, kind and VARIANT)
        tensor = getattr(value.type, kind)
        dtype = dtype_of(tensor.elem_type) if tensor.elem_type else None
        if not tensor.HasField("shape"):
            return TensorSpec(None, dtype)
        check_rank(len(tensor.shape.dim), value.name)
        return TensorSpec.of(Shape.of(tuple(map(self._dim, tensor.shape.dim))), dtype)

    def _dim(self, proto: onnx.TensorShapeProto.Dimension) -> DimLike:
        text = proto.dim_param
        if text not in self._dims:
            self._dims[text] = self._read(text)
        dim = proto.dim_value if proto.HasField("dim_value") else self._dims[text]
        return wildcard() if dim is None or (isinstance(dim, int) and dim < 0) else dim

    def _read(self, text: str | bytes) -> DimLike | None:
        if isinstance(text, bytes) or text.strip() in _NAMELESS:  # Protobuf gives bytes for what is not UTF-8.
            return None
        # `batch-size` is one name, unless `batch` and `size` are dims themselves.
        if not _HYPHENATED.fullmatch(text) or self._input_texts.issuperset(text.split("-")):
            with suppress(OpError):
                return parse_dim(text)
        name = re.sub(r"\W+", "_", unicodedata.normalize("NFKC", text[:200])).strip("_")
        name = name if name.isidentifier() else "dim_" + re.sub(r"\W", "_", name, flags=re.ASCII)
        while name in self._taken or keyword.iskeyword(name):
            name += "_"
        self._taken.add(name)
        return Dim.symbol(name)
