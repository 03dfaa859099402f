"""Feeds and results in `.npy`, `.npz` and JSON. A ragged tensor is nested lists, or several entries of an `.npz`."""

from __future__ import annotations

import io
import os
import sys
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np

from opreg.errors import FormatError, InvalidArgumentError, OpError
from opreg.formats.atomic import atomic_write
from opreg.formats.detection import decode_text, refuse_lfs_pointer
from opreg.formats.json_values import Json, dump_json, parse_json, to_json
from opreg.formats.npy import Archive, read_npy
from opreg.graph.composite import Composite, leaves_of
from opreg.limits import MAX_TEXT_BYTES
from opreg.schema.arrays import Array
from opreg.schema.dtypes import STRING, VARIANT

RESULT_SUFFIXES = (".npy", ".npz", ".json")
_NPY, _ZIP = b"\x93NUMPY", b"PK"


def read_feed_file(path: str) -> Array | dict[str, Array] | Json:
    """An array for `.npy`, a dict of them for `.npz`, and Python data for JSON, told by content. `-` is stdin."""
    with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as file:
        head = file.read(len(_NPY))
        is_binary = head.startswith((_NPY, _ZIP))
        if not is_binary and os.fstat(file.fileno()).st_size > MAX_TEXT_BYTES:
            raise FormatError(f"{path} is larger than the limit of {MAX_TEXT_BYTES} bytes for JSON; use .npy")
        data = head + file.read(-1 if is_binary or os.path.isfile(path) else MAX_TEXT_BYTES)
    if not is_binary:
        refuse_lfs_pointer(data[:100], path)
        return parse_json(decode_text(data, path), path)
    try:
        if head == _NPY:
            return read_npy(data)
        archive = Archive(io.BytesIO(data))
        return {name.removesuffix(".npy"): read_npy(archive.read(name)) for name in archive.sizes}
    except OpError as error:
        raise FormatError(f"{path}: {error.message}") from None


def is_ragged(value: object) -> bool:
    """Asks the class, since a tensor would compute its splits."""
    return hasattr(type(value), "nested_row_splits")


def part_names(name: str, value: Composite) -> list[str]:
    count = len(leaves_of(value)) - 1
    if is_ragged(value):
        return [f"{name}.flat_values", *(f"{name}.row_splits_{level}" for level in range(count))]
    return [f"{name}.{position}" for position in range(count + 1)]


def join_parts(arrays: dict[str, Any], inputs: Mapping[str, Any]) -> dict[str, Any]:
    """`arrays`, with the entries that `write_results` makes of a ragged tensor joined for each such input."""
    arrays = dict(arrays)
    for name, target in inputs.items():
        if isinstance(target, Composite) and all(part in arrays for part in part_names(name, target)):
            values, *splits = (arrays.pop(part) for part in part_names(name, target))
            arrays[name] = type(target).from_nested_row_splits(values, splits)  # type: ignore[attr-defined]
    return arrays


def write_results(path: str, results: Mapping[str, Any]) -> None:
    """In the format that the name's suffix gives."""
    suffix = os.path.splitext(path)[1].lower()
    if suffix == ".json":
        with atomic_write(path) as file:
            file.write(dump_json({name: to_json(value) for name, value in results.items()}).encode())
        return
    arrays: dict[str, Array] = {}
    for name, value in results.items():
        names = part_names(name, value) if isinstance(value, Composite) else [name]
        parts = [value.flat_values, *value.nested_row_splits] if is_ragged(value) else leaves_of(value)
        arrays |= {part: _storable(part, array) for part, array in zip(names, parts, strict=True)}
    if suffix == ".npy" and len(arrays) != 1:
        raise InvalidArgumentError(f"an .npy file holds one array, but the results are {list(arrays)}; use .npz")
    with atomic_write(path) as file:
        if suffix == ".npy":
            np.save(file, next(iter(arrays.values())), allow_pickle=False)
            return
        with zipfile.ZipFile(file, "w") as archive:  # `np.savez` would take a result named `file` for its own.
            for name, array in arrays.items():
                with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as entry:
                    np.save(entry, array, allow_pickle=False)


def _storable(name: str, array: Array) -> Array:
    """The same values in a dtype that `np.load` reads without pickle or another package."""
    if array.dtype == VARIANT or (array.dtype == STRING and any(item.endswith(b"\0") for item in array.flat)):
        raise InvalidArgumentError(f"NumPy's files cannot hold the values of {name!r}; use .json")
    if array.dtype == STRING:
        return array.astype(bytes)
    return array if array.dtype.type.__module__ == "numpy" else array.astype(np.float32)
