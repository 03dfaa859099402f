"""Ops that scale, encode and arrange features."""

from __future__ import annotations

from functools import partial

import numpy as np

from opreg import builtin_ops as raw
from opreg.formats.onnx.ml_tables import FLOAT32, encoding, floats, table
from opreg.graph import Node, Tensor
from opreg.ops.array_tools import as_dtype_of
from opreg.ops.costs import has_no_products
from opreg.ops.onnx import common
from opreg.ops.onnx.calling import onnx_op
from opreg.schema.arrays import Array

decomposes = partial(common.decomposes, domain="ai.onnx.ml")
has_no_products("CastMap DictVectorizer Find WalkForest ZipMap", prefix="ai.onnx.ml::")


def as_samples(x: Tensor) -> Tensor:
    """A vector is one sample."""
    return x[None] if x.ndim == 1 else x


def _positions(x: Tensor, keys: Array) -> tuple[Tensor, Array]:
    """Where each element is among the distinct keys, or past them; and the last place of each of those in `keys`."""
    distinct, from_end = np.unique(keys[::-1], return_index=True)
    return onnx_op("ai.onnx.ml::Find", x, distinct), len(keys) - 1 - from_end


@decomposes("Scaler")
def scaler(op: Node) -> Tensor:
    x = op.inputs[0]
    dtype = x.dtype if x.dtype.kind == "f" else FLOAT32
    offset, scale = (floats(op.attrs, name).astype(dtype) for name in ("offset", "scale"))
    return as_dtype_of((as_dtype_of(x, dtype) - offset) * scale, FLOAT32)


@decomposes("Imputer")
def imputer(op: Node) -> Tensor:
    x = op.inputs[0]
    missing = op.attr("replaced_value_float" if x.dtype.kind == "f" else "replaced_value_int64")
    is_missing = raw.IsNan(x) if np.isnan(missing) else raw.Equal(x, missing)
    return raw.SelectV2(is_missing, table(op.attrs, "imputed_value").astype(x.dtype), x)


@decomposes("Normalizer")
def normalizer(op: Node) -> Tensor:
    """A row whose norm is 0 stays as it is."""
    x, kind = as_dtype_of(op.inputs[0], FLOAT32), op.attr("norm")
    if kind == "MAX":
        norm = raw.Max(x, -1, keep_dims=True)
    else:
        norm = raw.Sum(raw.Abs(x) if kind == "L1" else raw.Square(x), -1, keep_dims=True)
    norm = raw.SelectV2(raw.Equal(norm, 0), 1, norm)
    return x / (raw.Sqrt(norm) if kind == "L2" else norm)


@decomposes("Binarizer")
def binarizer(op: Node) -> Tensor:
    x = op.inputs[0]
    return raw.Cast(as_dtype_of(x, np.dtype("float64")) > op.attr("threshold"), DstT=x.dtype)


@decomposes("LabelEncoder CategoryMapper")
def encoder(op: Node) -> Tensor:
    mapping = encoding(op.attrs, op.inputs[0].dtype)
    positions, places = _positions(op.inputs[0], mapping.keys)
    return raw.GatherV2(np.concatenate([mapping.values[places], mapping.default]), positions, 0)


@decomposes("OneHotEncoder")
def one_hot_encoder(op: Node) -> Tensor:
    categories = table(op.attrs, "cats")
    positions, places = _positions(as_dtype_of(op.inputs[0], categories.dtype), categories)
    if not op.attr("zeros"):
        positions = raw.Guard(positions, positions < len(places), message="X holds a category that is not listed")
    columns = raw.GatherV2(np.append(places, -1), positions, 0)
    return raw.OneHot(columns, len(categories), np.float32(1), np.float32(0))


@decomposes("ArrayFeatureExtractor")
def array_feature_extractor(op: Node) -> Tensor:
    x, indices = op.inputs
    return raw.GatherV2(as_samples(x), raw.Reshape(indices, [-1]), -1)


@decomposes("FeatureVectorizer")
def feature_vectorizer(op: Node) -> Tensor:
    def fitted(x: Tensor, width: int) -> Tensor:
        x = as_samples(as_dtype_of(x, FLOAT32))
        rows = raw.Reshape(x, [x.shape[0], x.shape[1:].num_elements()])[:, :width]
        return raw.Pad(rows, [[0, 0], [0, width - rows.shape[1]]])

    parts = list(map(fitted, op.inputs[0], op.attr("inputdimensions")))
    return raw.ConcatV2(parts, 1) if len(parts) > 1 else parts[0]
