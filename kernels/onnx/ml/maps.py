"""Looking up keys, and the ops that take or give maps."""

from __future__ import annotations

import numpy as np

from opreg.errors import DTypeError, InvalidArgumentError
from opreg.formats.onnx.ml_tables import CAST_MAP_DTYPES
from opreg.kernels.common import reference, zeros
from opreg.schema.arrays import Array, as_array
from opreg.schema.dtypes import STRING
from opreg.schema.variants import unwrap, wrap


@reference("ai.onnx.ml::Find", fresh=True)
def find(x: Array, keys: Array) -> Array:
    if x.dtype == STRING:
        places = {key: place for place, key in enumerate(keys.tolist())}
        return np.array([places.get(item, len(keys)) for item in x.flat], np.int64).reshape(x.shape)
    first, past = (np.searchsorted(keys, x, side) for side in ("left", "right"))
    return np.where(first < past, first, len(keys)).astype(np.int64, copy=False)


@reference("ai.onnx.ml::ZipMap")
def zip_map(X: Array, *, classlabels_int64s: list[int] | None, classlabels_strings: list[str] | None) -> Array:
    labels = classlabels_int64s or classlabels_strings or ()
    return wrap([dict(zip(labels, row, strict=True)) for row in np.atleast_2d(X).tolist()])


def _entries(variant: Array) -> tuple[list[int | str], Array]:
    """The keys and values of a map. Python's floats stand for float32."""
    if not isinstance(entries := unwrap(variant), dict):
        raise DTypeError(f"X must hold a map, got {type(entries).__name__}")
    keys = [key.decode("utf-8", "surrogateescape") if isinstance(key, bytes) else key for key in entries]
    values = list(entries.values())
    are_integers = bool(values) and all(type(value) is int for value in values)
    return keys, as_array(values, np.dtype("int64") if are_integers else None)


@reference("ai.onnx.ml::DictVectorizer")
def dict_vectorizer(X: Array, *, int64_vocabulary: list[int] | None, string_vocabulary: list[str] | None) -> Array:
    keys, values = _entries(X)
    places = {key: place for place, key in enumerate(keys)}
    row = [places.get(word, len(keys)) for word in int64_vocabulary or string_vocabulary or ()]
    return np.concatenate([values, zeros([1], values.dtype)])[row][None]


@reference("ai.onnx.ml::CastMap")
def cast_map(X: Array, *, cast_to: str, map_form: str, max_map: int) -> Array:
    keys, values = _entries(X)
    dtype, places = CAST_MAP_DTYPES[cast_to], np.array(keys, np.int64)
    if dtype == STRING and values.dtype != STRING:
        values = as_array([f"{value:f}" for value in values.tolist()], STRING)
    elif dtype != STRING and values.dtype == STRING:
        values = np.array([float(text) for text in values])
    if map_form == "DENSE":
        return np.atleast_2d(values.take(np.argsort(places)).astype(dtype))
    if places.min(initial=0) < 0:
        raise InvalidArgumentError(f"the keys of a sparse map cannot be negative, got {places.min()}")
    row = np.full(max_map, b"0" if dtype == STRING else 0, dtype)
    row[places[places < max_map]] = values[places < max_map]
    return np.atleast_2d(row)
