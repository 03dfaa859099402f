"""TensorFlow's spec-string grammar, plus `# docs`, `?` for what is optional, and the dtype `any`."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np

from opreg.errors import DTypeError, OpError, did_you_mean
from opreg.limits import MAX_CACHE_ENTRIES, MAX_VALUE_SIZE
from opreg.schema.arguments import ArgDef, AttrDef
from opreg.schema.arrays import Array, as_array
from opreg.schema.attr_values import check_constraints
from opreg.schema.dtypes import SPEC_NAMES, TYPE_CLASSES, as_dtype, find_spec_name
from opreg.schema.scanner import Scanner

_KINDS = ("string", "int", "float", "bool", "type", "shape", "tensor", "func")
_BOOLS = {"true": True, "false": False, "True": True, "False": False}


@lru_cache(MAX_CACHE_ENTRIES)
def parse_arg(text: str, kinds: tuple[tuple[str, str], ...]) -> ArgDef:
    """`name: [Ref(] [N *] type [)] [?]`, where the type is a dtype, an attr or `any`. `kinds` has each attr's kind."""
    s, attr_kinds = Scanner(text), dict(kinds)
    name = s.word("a name")
    s.expect(":")
    is_ref = s.accept("Ref")
    if is_ref:
        s.expect("(")
    number_attr, word = None, s.word("a dtype or a type attr")
    if s.peek() == "*":
        if attr_kinds.get(word) != "int":
            raise s.error(f"{word!r} counts tensors, so declare it in attrs as '{word}: int'", s.position - 1)
        s.advance()
        number_attr, word = word, s.word("a dtype or a type attr")
    kind = attr_kinds.get(word)
    type_attr = word if kind == "type" else None
    type_list_attr = word if kind == "list(type)" and not number_attr else None
    dtype_name = None if kind else find_spec_name(word)
    if not (type_attr or type_list_attr or dtype_name or word == "any"):
        hint = did_you_mean(word, {*attr_kinds, *SPEC_NAMES} - {word}) or f"; add '{word}: type' to attrs"
        raise s.error(f"{word!r} is neither a dtype nor a type attr{hint}", s.position - 1)
    if is_ref:
        s.expect(")")
    is_optional = not (number_attr or type_list_attr) and s.accept("?")
    s.expect("")
    return ArgDef(name, dtype_name, type_attr, number_attr, type_list_attr, is_ref, is_optional, s.doc)


@lru_cache(MAX_CACHE_ENTRIES)
def parse_attr(text: str) -> AttrDef:
    """`name: kind [>= minimum] [= default | ?]`."""
    s = Scanner(text)
    name = s.word("a name")
    s.expect(":")
    is_list = s.accept("list")
    if is_list:
        s.expect("(")
    item_kind, allowed = _read_kind(s)
    if is_list:
        s.expect(")")
    minimum = None
    if s.peek() == ">=":
        if not is_list and item_kind != "int":
            raise s.error("only an int or a list can have a minimum")
        s.advance()
        minimum = s.integer()
    attr = AttrDef(name, f"list({item_kind})" if is_list else item_kind, minimum, allowed, doc=s.doc, spec=s.spec)
    if s.accept("?"):
        attr = attr._replace(has_default=True)
    elif s.accept("="):
        start = s.position
        default = s.items("[", "]", lambda: _read_value(s, item_kind)) if is_list else _read_value(s, item_kind)
        attr = attr._replace(has_default=True, default=default)
        try:
            check_constraints(attr, default)
        except OpError as error:
            raise s.error(f"bad default: {error}", start) from None
    s.expect("")
    return attr


def _read_kind(s: Scanner) -> tuple[str, tuple[str, ...] | None]:
    if s.peek() != "{":
        word = s.word("an attr kind")
        if word in TYPE_CLASSES:
            return "type", TYPE_CLASSES[word]
        if word not in _KINDS:
            hint = did_you_mean(word, [*_KINDS, *TYPE_CLASSES]) or f"; use one of {', '.join(_KINDS)}"
            raise s.error(f"{word!r} is not an attr kind{hint}", s.position - 1)
        return word, None
    first = s.tokens[s.position + 1 : s.position + 2]
    if first == ["}"]:
        raise s.error("the set of allowed values is empty")
    if first and first[0][0] in "'\"":
        return "string", tuple(s.items("{", "}", s.string))
    groups = s.items("{", "}", lambda: TYPE_CLASSES[s.advance()] if s.peek() in TYPE_CLASSES else (_read_type(s),))
    return "type", tuple(dict.fromkeys(name for group in groups for name in group))


def _read_type(s: Scanner) -> str:
    word = s.word("a dtype")
    if (name := find_spec_name(word)) is None:
        raise s.error(f"{word!r} is not a dtype{did_you_mean(word, SPEC_NAMES)}", s.position - 1)
    return name


def _read_value(s: Scanner, kind: str) -> object:
    if kind == "int":
        return s.integer()
    if kind == "float":
        return s.number()
    if kind == "string":
        return s.string()
    if kind == "bool":
        if s.peek() not in _BOOLS:
            raise s.unexpected("true or false")
        return _BOOLS[s.advance()]
    if kind == "type":
        name = _read_type(s)
        try:
            return as_dtype(name)
        except DTypeError:
            return name  # NumPy lacks it, which matters only to a call that relies on this default.
    if kind == "shape" and s.peek() == "[":
        return s.items("[", "]", lambda: -1 if s.accept("?") else s.integer())
    start, message = s.position, _read_message(s)
    try:
        return message["name"][0] if kind == "func" else (_shape_from if kind == "shape" else _tensor_from)(message)
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError):
        raise s.error(f"this is not a {kind} in protobuf text form", start) from None


def _read_message(s: Scanner) -> dict[str, list[Any]]:
    """A message in protobuf's text form, as TensorFlow writes shape and tensor defaults."""
    fields: dict[str, list[Any]] = {}

    def read_scalar() -> str | bool | int | float:
        token = s.peek()
        if s.at_string():
            return s.string()
        if token in _BOOLS:
            return _BOOLS[s.advance()]
        if token.startswith("DT_"):
            return _read_type(s)
        return s.integer() if token.lstrip("+-").isdigit() else s.number()

    def read_field() -> None:
        values = fields.setdefault(s.word("a field name"), [])
        s.accept(":")
        if s.peek() == "[":
            values += s.items("[", "]", read_scalar)
        else:
            values.append(_read_message(s) if s.peek() == "{" else read_scalar())
        s.accept(",")

    s.items("{", "}", read_field, separator=None)
    return fields


def _shape_from(message: dict[str, list[Any]]) -> str | list[int]:
    if message.keys() - {"dim", "unknown_rank"}:
        raise ValueError
    if message.get("unknown_rank") == [True]:
        return "?"
    return [int(dim.get("size", [0])[0]) for dim in message.get("dim", [])]


def _tensor_from(message: dict[str, list[Any]]) -> Array:
    dtype, shape = as_dtype(message["dtype"][0]), _shape_from(message.get("tensor_shape", [{}])[0])
    if isinstance(shape, str):
        raise ValueError
    values = next((values for name, values in message.items() if name.endswith("_val")), None)
    flat = np.zeros(1, dtype) if values is None else as_array(values, dtype)
    if len(flat) == 1:
        return np.broadcast_to(flat[0:1].reshape(()), shape)
    size = np.broadcast_to(0, shape).size
    if size > max(len(flat), MAX_VALUE_SIZE):
        raise ValueError
    return np.pad(flat, (0, size - len(flat)), "edge").reshape(shape)  # The last value repeats.
