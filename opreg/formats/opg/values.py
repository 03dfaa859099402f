"""Reads the values in `.opg` text: dtypes, shapes, arrays and literals. Nothing is executed."""

from __future__ import annotations

import ast
import base64
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from opreg.errors import FormatError, did_you_mean
from opreg.extras import import_extra
from opreg.formats.npy import Archive, read_constant
from opreg.formats.opg.syntax import excerpt, name_in
from opreg.limits import MAX_SHAPE_TEXT
from opreg.schema.arrays import Array, as_array, frozen
from opreg.schema.dtypes import SPEC_NAMES, DType, as_dtype, display_name, find_spec_name
from opreg.shapes.dim import Dim, DimLike
from opreg.shapes.parsing import Names, dim_from_tree
from opreg.shapes.shape import Shape

UNKNOWN_DTYPE = "unknown"
_FLOATS = {"nan": math.nan, "inf": math.inf}


def read_dtype(word: str) -> DType | None:
    if word == UNKNOWN_DTYPE:
        return None
    if (name := find_spec_name(word) or find_spec_name(word.lower())) is None:
        raise FormatError(f"{word!r:.80} is not a dtype{did_you_mean(word, map(display_name, SPEC_NAMES))}")
    if display_name(name) not in np.sctypeDict and ("float" in name or name[-2:] in ("t2", "t4")):
        import_extra("ml_dtypes")  # It teaches NumPy bfloat16 and its kin.
    return as_dtype(name)


def read_literal(tree: ast.expr, other: Callable[[ast.expr], Any] | None = None) -> Any:
    """Numbers, strings, and lists, tuples and dicts of them. Any other part is left to `other`."""
    match tree:
        case ast.Constant(value=value) if value is not ...:
            return value
        case ast.List(elts=items) | ast.Tuple(elts=items):
            values = [read_literal(item, other) for item in items]
            return values if isinstance(tree, ast.List) else tuple(values)
        case ast.Dict(keys=keys, values=items) if all(isinstance(key, ast.Constant) for key in keys):
            return {read_literal(k): read_literal(v, other) for k, v in zip(keys, items, strict=True) if k}
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
            number = _number(operand)
            return -number if isinstance(sign, ast.USub) else number
        case ast.Call(func=ast.Name(id="complex"), args=[real, imaginary], keywords=[]):
            return complex(_number(real), _number(imaginary))
    if other is not None and (value := other(tree)) is not None:
        return value
    if isinstance(tree, ast.Name) and tree.id in _FLOATS:
        return _FLOATS[tree.id]
    hint = did_you_mean(tree.id, ["True", "False", "None", *_FLOATS]) if isinstance(tree, ast.Name) else ""
    raise FormatError(f"cannot read {excerpt(tree)} as a value{hint}")


def _number(tree: ast.expr) -> complex:
    number: complex = read_literal(tree)
    if type(number) not in (int, float, complex):
        raise FormatError(f"{excerpt(tree)} is not a number")
    return number


class _Unquote(ast.NodeTransformer):
    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        return node if (name := name_in(node)) is None else ast.Name(name, ast.Load())


def read_shape(tree: ast.expr, names: Names, code: str) -> Shape:
    """From what stands between a shape's brackets. `code` is the statement, where `(w)` still has its brackets."""
    match tree:
        case ast.Constant(value=str(text)):
            return Shape(text)
        case ast.Constant(value=value) | ast.List(elts=[ast.Constant(value=value)]) if value is ...:
            return Shape(None)
    if len(code) > MAX_SHAPE_TEXT and len(ast.unparse(tree)) > MAX_SHAPE_TEXT:
        raise FormatError(f"the shape is longer than {MAX_SHAPE_TEXT} characters")
    dims: list[DimLike | None] = []
    for axis, item in enumerate(tree.elts if isinstance(tree, ast.Tuple | ast.List) else [tree]):
        is_unknown = isinstance(item, ast.Constant) and item.value is None
        if axis and (is_unknown or name_in(item)) and _is_bracketed(item, code):
            dims.append(Dim.ragged(name_in(item)))
        else:
            dims.append(None if is_unknown else dim_from_tree(_Unquote().visit(item), names))
    return Shape(dims)


def _is_bracketed(tree: ast.expr, code: str) -> bool:
    """Whether a name that follows a comma has an opening bracket in between."""
    lines = code.encode().split(b"\n", tree.lineno)
    return b"".join([*lines[: tree.lineno - 1], lines[tree.lineno - 1][: tree.col_offset]]).rstrip().endswith(b"(")


def split_spec(tree: ast.expr) -> tuple[str, ast.expr | None] | None:
    """The word and the dims of `float32[n,3]`, `float32(n, 3)` or `float32`."""
    match tree:
        case ast.Name(id=word):
            return word, None
        case ast.Subscript(value=ast.Name(id=word), slice=dims):
            return word, dims
        case ast.Call(func=ast.Name(id=word), args=args, keywords=[]):
            return word, args[0] if len(args) == 1 else ast.Tuple(args, ast.Load())
    return None


class ArrayReader:
    """Reads `int32[2]([1, 2])`, `float32[9,9](base64="...")` and, from an archive, `float32[9,9](file="0.npy")`."""

    def __init__(self, archive: Archive | None) -> None:
        self._archive = archive
        self._entries: dict[str, bytes] = {}

    def read(self, tree: ast.expr) -> Array | None:
        """None if `tree` is not an array at all. The data is broadcast to the shape, so a fill takes no memory."""
        if not isinstance(tree, ast.Call) or (spec := split_spec(tree.func)) is None or not find_spec_name(spec[0]):
            return None
        dtype = read_dtype(spec[0])
        shape: Any = None if spec[1] is None else read_shape(spec[1], Dim.symbol, "")
        if dtype is None or (shape is not None and not shape.is_fully_defined()):
            raise FormatError(f"the shape of a constant must be made of numbers, got {shape}")
        sizes = None if shape is None else shape.dims
        match tree.args, tree.keywords:
            case [ast.Constant(value=value)], [] if value is ...:
                raise FormatError("this constant was left out when the graph was printed; write files with Graph.save")
            case [data], []:
                array = _from_literal(read_literal(data), dtype, sizes)
            case [], [ast.keyword(arg="base64", value=ast.Constant(value=str(text)))]:
                array = read_constant(base64.b64decode(text, validate=True), dtype, sizes)
            case [], [ast.keyword(arg="file", value=ast.Constant(value=str(name)))]:
                array = read_constant(self._entry(name), dtype, sizes)
            case _:
                raise FormatError(f"a constant is written as in int32[2]([1, 2]), got {excerpt(tree)}")
        array = frozen(array)
        if sizes is None or sizes == array.shape:
            return array
        try:
            return np.broadcast_to(array, sizes)
        except ValueError:
            raise FormatError(f"data of shape {Shape(array.shape)} cannot fill the shape {shape}") from None

    def _entry(self, name: str) -> bytes:
        if self._archive is None:
            raise FormatError("only an .opz file can keep a constant in a file")
        if name not in self._entries:
            self._entries[name] = self._archive.read(name)
        return self._entries[name]


def _from_literal(value: object, dtype: DType, sizes: tuple[int, ...] | None) -> Array:
    if value == []:
        return np.empty(sizes if sizes and 0 in sizes else 0, dtype)
    return as_array(value, dtype)
