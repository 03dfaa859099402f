"""Tensors as JSON: nested lists, with NaN, the infinities and complex numbers as strings."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from opreg.errors import DTypeError, FormatError, InvalidArgumentError, ShapeError
from opreg.graph.composite import Composite
from opreg.graph.interface import Value
from opreg.isolation import quietly
from opreg.limits import MAX_RANK
from opreg.printable import printable
from opreg.schema.arrays import as_array
from opreg.schema.dtypes import STRING, DType, dtype_name
from opreg.schema.variants import unwrap

Json: TypeAlias = "bool | int | float | str | Sequence[Json] | Mapping[str, Json] | None"

_SPECIAL = {"NaN": math.nan, "Infinity": math.inf, "-Infinity": -math.inf}
_SPELLING = {repr(number): word for word, number in _SPECIAL.items()}
# What needs no conversion, by the kind of dtype.
_PLAIN_TYPES: dict[str | None, set[type]] = {
    None: {bool, int, float}, "b": {bool}, "i": {int}, "f": {int, float}, "c": {int, float},
}  # fmt: skip
_NOT_UTF8 = re.compile("[\udc80-\udcff]")
_HINTS = {
    "'": "JSON needs double quotes",
    "(": "JSON needs square brackets",
    "T": "write true",
    "F": "write false",
    "]": "JSON allows no comma before a closing bracket",
    "}": "JSON allows no comma before a closing bracket",
    "`": "remove the Markdown fence",
    **dict.fromkeys("/#", "JSON has no comments"),
}


def parse_json(text: str, source: str) -> Json:
    if stray := _NOT_UTF8.search(text):
        line = text.count("\n", 0, stray.start()) + 1
        raise FormatError(f"{source}, line {line}: the text is not UTF-8; save it in that encoding")
    if not text.strip():
        raise FormatError(f"{source} is empty")
    try:
        value: Json = json.loads(text, object_pairs_hook=_without_repeats)
        return value
    except json.JSONDecodeError as error:
        near = printable(text[error.pos : error.pos + 20].partition("\n")[0].rstrip())
        cause = _HINTS.get(near[:1]) or error.msg.removesuffix(" at")
        where = f"{source}, line {error.lineno}, column {error.colno}"
        raise FormatError(f"{where}: {cause}, at {f'`{near}`' if near else 'the end'}") from None
    except RecursionError:
        raise FormatError(f"{source}: the lists nest deeper than the limit of {MAX_RANK}") from None
    except ValueError as error:
        raise FormatError(f"{source}: {str(error).partition(';')[0]}") from None


def _without_repeats(pairs: list[tuple[str, Json]]) -> dict[str, Json]:
    found: dict[str, Json] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the name {key!r:.100} is given twice")
        found[key] = value
    return found


def from_json(value: Json, target: Value, name: str) -> object:
    """A feed for the input `target`, from parsed JSON. A wrong element is named by its position."""
    rows = _typed(value, getattr(target, "dtype", None), name, 0)
    if isinstance(target, Composite):
        return rows
    _check_rows(rows, name)
    array, dims = as_array(rows, target.dtype), target.shape.dims or ()
    if array.size == 0 and array.ndim < len(dims):  # `[]` cannot show the sizes that follow its 0.
        return array.reshape(array.shape + tuple(d if isinstance(d, int) else 0 for d in dims[array.ndim :]))
    return array


def _typed(value: Json, dtype: DType | None, where: str, depth: int) -> object:
    kind = None if dtype is None else "f" if "float" in dtype.name else "i" if "int" in dtype.name else dtype.kind
    plain = _PLAIN_TYPES.get(kind, set())
    if type(value) in plain:
        return _in_range([value], dtype, where)[0]
    if isinstance(value, list):
        if depth >= MAX_RANK:
            raise FormatError(f"the lists of {where.partition('[')[0]} nest deeper than the limit of {MAX_RANK}")
        if plain.issuperset(map(type, value)):
            return _in_range(value, dtype, where)
        return [_typed(item, dtype, f"{where}[{position}]", depth + 1) for position, item in enumerate(value)]
    try:
        if isinstance(value, str) and (dtype is None or dtype == STRING):
            return value.encode("utf-8", "surrogateescape")
        if isinstance(value, str) and kind in ("f", "c"):
            return _SPECIAL[value] if kind == "f" else complex(value)
    except (KeyError, ValueError):
        pass
    if isinstance(value, float) and kind == "i" and value.is_integer() and abs(value) < 2**53:
        return int(value)  # JSON has one kind of number, and some writers print 3 as 3.0.
    raise DTypeError(f"{where} is {json.dumps(value):.60}, but the input takes {dtype_name(dtype)}")


def _in_range(numbers: list[Any], dtype: DType | None, where: str) -> list[Any]:
    """A float that is too large for its dtype would turn into an infinity unnoticed."""
    if dtype is not None and dtype.kind == "f" and dtype.itemsize < 8:
        largest = max((abs(number) for number in numbers if abs(number) < math.inf), default=0)
        if largest > 1e300 or np.isinf(quietly(dtype.type)(largest)):
            raise InvalidArgumentError(f"in {where}, {largest!s:.60} does not fit in {dtype_name(dtype)}")
    return numbers


def _check_rows(value: Any, name: str) -> None:
    level = [(name, value)]
    while level:
        sizes = [f"has length {len(row)}" if isinstance(row, list) else "is not a list" for _, row in level]
        for (where, _), size in zip(level, sizes, strict=True):
            if size != sizes[0]:
                raise ShapeError(f"{where} {size}, but {level[0][0]} {sizes[0]}, and the input is not ragged")
        if not any(isinstance(row, list) and list in map(type, row) for _, row in level):
            return
        level = [(f"{where}[{position}]", item) for where, row in level for position, item in enumerate(row)]


def to_json(value: Any) -> Any:
    if isinstance(value, Composite):
        return to_json(value.to_list() if hasattr(value, "to_list") else value._to_tensor())
    if isinstance(value, np.ndarray | np.generic):
        content = unwrap(value)
        if content is not value:
            return to_json(content)
        is_plain = value.dtype.kind in "biu" or (value.dtype.kind == "f" and np.isfinite(value).all())
        return value.tolist() if is_plain else to_json(value.tolist())
    if isinstance(value, list | tuple):
        return list(map(to_json, value))
    if isinstance(value, dict):
        return {str(to_json(key)): to_json(item) for key, item in value.items()}
    if isinstance(value, bytes):
        return value.decode("utf-8", "surrogateescape")
    if isinstance(value, complex):
        return str(value).strip("()")
    return _SPELLING.get(repr(value), value) if isinstance(value, float) else value


def dump_json(value: Json) -> str:
    return json.dumps(value, allow_nan=False) + "\n"
