"""What the reader and the writer of `.opg` text share: statements, and how names are spelled."""

from __future__ import annotations

import ast
import keyword
import re
import unicodedata
from collections.abc import Iterator

import attrs

from opreg.errors import FormatError
from opreg.isolation import with_warnings
from opreg.limits import MAX_STATEMENT_TEXT

FORMAT_VERSION = 1
QUOTE = "t"  # `t["dense/MatMul"]` spells a name that Python would not take.
OUTPUTS = "outputs"
CAPTURE = "capture"
HEADER = "Header"
RESERVED_NAMES = ("opreg", OUTPUTS)
NODE_KEYWORDS = ("name", "after", "error")

_TOKEN = re.compile(
    r"""(?P<string>"[^"\\\n]*+(?:\\.[^"\\\n]*+)*+"|'[^'\\\n]*+(?:\\.[^'\\\n]*+)*+')
      | (?P<comment>\#[^\n]*+) | (?P<stray>["'][^\n]*+)
      | (?P<scalar>(?<=\w)\[[ \t]*+\]) | (?P<unknown>\?) | (?P<blank>[^\S\n \t]|[\ufeff\u200b\x1a])
      | (?P<open>[(\[{]) | (?P<close>[)\]}]) | (?P<continued>\\\n) | (?P<end>\n)""",
    re.VERBOSE,
)
# Shapes are printed with `?` and `[]`, so people type those too, although they are not Python.
_REPLACEMENTS = {"comment": "", "scalar": "[()]", "unknown": "None", "blank": " "}


@attrs.frozen
class Statement:
    line: int
    code: str


class LineError(FormatError):
    """A fault on a known line."""

    def __init__(self, message: str, line: int = 0) -> None:
        super().__init__(message)
        self.line = line


def split_statements(text: str) -> Iterator[Statement]:
    """The statements, without comments or indentation. Parsing them one by one keeps memory small."""
    text = text.replace("\r\n", "\n").replace("\r", "\n") + "\n"
    pieces: list[str] = []
    first = line = 1
    depth = size = position = 0
    for token in _TOKEN.finditer(text):
        kind = token.lastgroup or ""
        size += token.start() - position + 1
        if size > MAX_STATEMENT_TEXT:
            cause = "; is a bracket left open?" if line > first else ""
            raise LineError(f"the statement is longer than {MAX_STATEMENT_TEXT} characters{cause}", first)
        pieces += text[position : token.start()], _REPLACEMENTS.get(kind, token[0])
        position = token.end()
        depth += (kind == "open") - (kind == "close")
        line += kind in ("end", "continued")
        if kind == "end" and (depth <= 0 or position == len(text)):
            if code := "".join(pieces).strip():
                yield Statement(first, code)
            pieces, first, depth, size = [], line, 0, 0
    if code := "".join(pieces).strip():
        yield Statement(first, code)


def parse_statement(statement: Statement) -> list[ast.stmt]:
    code = f"{statement.code} pass" if statement.code.endswith(":") and statement.code[:3] == "def" else statement.code
    try:
        return with_warnings("ignore", lambda: ast.parse(code))().body
    except SyntaxError as error:
        raise LineError(error.msg.partition(" (detected at")[0], statement.line + (error.lineno or 1) - 1) from None
    except UnicodeEncodeError:
        raise LineError("the text is not UTF-8; save the file in that encoding", statement.line) from None
    except ValueError as error:
        raise LineError(str(error), statement.line) from None


def is_plain(name: str) -> bool:
    """Whether Python reads `name` as an identifier, and leaves it as it is."""
    return name.isidentifier() and not keyword.iskeyword(name) and unicodedata.is_normalized("NFKC", name)


def quote(text: str | bytes) -> str:
    """A Python literal, in double quotes where those need no escapes."""
    literal = repr(text)
    return literal if '"' in literal else literal.replace("'", '"')


def spell(name: str, force: bool = False) -> str:
    return name if is_plain(name) and not force else f"{QUOTE}[{quote(name)}]"


def name_in(tree: ast.AST) -> str | None:
    """The inverse of `spell`; None for any other expression."""
    match tree:
        case ast.Name(id=name):
            return name
        case ast.Subscript(value=ast.Name(id=prefix), slice=ast.Constant(value=str(name))) if prefix == QUOTE:
            return name
    return None


def excerpt(tree: ast.AST) -> str:
    return f"`{ast.unparse(tree):.80}`"
