"""Reads dims, shapes and conditions from text. Python's parser finds the structure; nothing is executed."""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable
from typing import Any, TypeVar

from opreg.errors import FormatError
from opreg.isolation import with_warnings
from opreg.limits import MAX_INT_BITS, MAX_SHAPE_TEXT
from opreg.shapes.algebra import broadcast_size, dim_max, dim_min
from opreg.shapes.conditions import Truth, all_of, any_of, negate
from opreg.shapes.dim import Dim, DimLike, wildcard

T = TypeVar("T")
Names = Callable[[str], DimLike]

_ARITHMETIC: dict[type, Callable[[Any, Any], DimLike]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}
_COMPARISONS: dict[type, Callable[[Any, Any], Truth]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_FUNCTIONS = {"min": dim_min, "max": dim_max, "broadcast": broadcast_size}
_UNKNOWN_DIMS = ("?", "None", "none", "null", "-1")
_UNKNOWN_RANKS = ("?", "None", "<unknown>", "...", "[...]")
_QUOTED = re.compile(r"""(['"])([^'"]*)\1""")
_CROSSED = re.compile(r"\[?([0-9]+(?:x[0-9]+)+)\]?")  # `1x3x224`, in which Python would read `0x3` as 3.
_RAGGED = re.compile(r"\(\s*([^\W\d]\w*|\?)\s*\)")


def _parse(text: str, what: str, read: Callable[[ast.expr], T]) -> T:
    try:
        if len(text) > MAX_SHAPE_TEXT:
            raise ValueError(f"it is longer than {MAX_SHAPE_TEXT} characters")
        if "#" in text:  # Python would drop the rest, and read `n#1` and `n#2` as one size.
            raise ValueError("it cannot hold a #")
        tree = with_warnings("error", lambda: ast.parse(" ".join(text.split()), mode="eval"), SyntaxWarning)()
        return read(tree.body)
    except SyntaxError as error:
        cause = error.msg
    except (RecursionError, MemoryError):
        cause = "it nests too deeply"
    except (ValueError, ZeroDivisionError) as error:
        cause = str(error)
    raise FormatError(f"cannot read the {what} {text!r:.200}: {cause}")


def dim_from_tree(tree: ast.expr, names: Names = Dim.symbol) -> DimLike:
    """The dim that an `ast` expression stands for. Raises ValueError for anything else."""
    match tree:
        case ast.Constant(value=int() as value) if not isinstance(value, bool):
            result: DimLike = value
        case ast.Name(id=name):
            result = names(name)
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            result = -dim_from_tree(operand, names)
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _ARITHMETIC:
            result = _ARITHMETIC[type(op)](dim_from_tree(left, names), dim_from_tree(right, names))
        case ast.Call(func=ast.Name(id=name), args=[_, *_] as args, keywords=[]) if name in _FUNCTIONS:
            result = _FUNCTIONS[name](*(dim_from_tree(arg, names) for arg in args))
        case _:
            raise ValueError(f"{ast.unparse(tree):.80} is not made of integers, names, + - * // %, min and max")
    if isinstance(result, int) and result.bit_length() > MAX_INT_BITS:
        raise ValueError(f"a number has more than {MAX_INT_BITS} bits")
    return result


def _condition_from_tree(tree: ast.expr, names: Names) -> Truth:
    match tree:
        case ast.BoolOp(op=op, values=values):
            return (all_of if isinstance(op, ast.And) else any_of)(*(_condition_from_tree(v, names) for v in values))
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            return negate(_condition_from_tree(operand, names))
        case ast.Compare(left=left, ops=ops, comparators=others) if all(type(op) in _COMPARISONS for op in ops):
            dims = [dim_from_tree(side, names) for side in (left, *others)]
            return all_of(*(_COMPARISONS[type(op)](dims[i], dims[i + 1]) for i, op in enumerate(ops)))
    raise ValueError("expected a comparison, such as 'seq <= 512'")


def parse_dim(text: str, names: Names = Dim.symbol) -> DimLike:
    """Reads `past + seq`, `64` or `?`. `names` gives the dim for each name."""
    text = text.strip()
    if text in _UNKNOWN_DIMS:
        return wildcard()
    if text.isascii() and text.isdigit() and len(text) < 20:
        return int(text)

    def named(name: str) -> DimLike:
        if name in _UNKNOWN_DIMS:
            raise ValueError(f"{name} stands for an unknown dim, which cannot be part of an expression")
        return names(name)

    return _parse(text, "dim", lambda tree: dim_from_tree(tree, named))


def parse_condition(text: str, names: Names = Dim.symbol) -> Truth:
    """Reads `1 <= seq <= 512` or `n % 8 == 0 or n == 1`. A single `=` will do for `==`."""
    text = re.sub(r"(?<![<>=!])=(?![<>=])", "==", text)
    return _parse(text, "condition", lambda tree: _condition_from_tree(tree, names))


def parse_axis(text: str) -> DimLike:
    """One entry of a shape, where `(name)` is a ragged dim. It may be in quotes, as in a printed list."""
    if match := _QUOTED.fullmatch(text.strip()):
        text = match[2]
    if match := _RAGGED.fullmatch(text.strip()):
        return Dim.ragged(None if match[1] == "?" else match[1])
    return parse_dim(text)


def split_shape(text: str) -> list[str] | None:
    """The text of each dim, in square, round or no brackets; None for an unknown rank."""
    body = text.strip().strip("\ufeff")
    if body in _UNKNOWN_RANKS:
        return None
    if not body or len(body) > MAX_SHAPE_TEXT:
        raise FormatError(f"a shape has 1 to {MAX_SHAPE_TEXT} characters; write [] for a scalar")
    parts = split_commas(body, text)
    if match := _CROSSED.fullmatch(body):
        return match[1].split("x")
    if len(parts) == 1 and body[0] + body[-1] in ("[]", "()") and _is_balanced(body[1:-1]):
        parts = split_commas(body[1:-1], text)
    if not parts[-1].strip():
        parts.pop()
    if not all(part.strip() for part in parts):
        raise FormatError(f"cannot read the shape {text!r:.200}: a dim is missing before a comma")
    return parts


def _is_balanced(text: str) -> bool:
    depth = 0
    for character in text:
        depth += (character in "([") - (character in ")]")
        if depth < 0:
            return False
    return depth == 0


def split_commas(body: str, text: str) -> list[str]:
    if not _is_balanced(body):
        raise FormatError(f"cannot read the shape {text!r:.200}: its brackets do not match")
    parts, start, depth = [], 0, 0
    for position, character in enumerate(body):
        depth += (character in "([") - (character in ")]")
        if character == "," and depth == 0:
            parts.append(body[start:position])
            start = position + 1
    return [*parts, body[start:]]
