"""Tokens of a spec string, with errors that point at the column."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TypeVar

from opreg.errors import FormatError
from opreg.limits import MAX_NESTING

T = TypeVar("T")

_TOKEN = re.compile(
    r"""\s*(\#.*|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[-+]?\.?\d[\d.]*(?:[eE][-+]?\d+)?|[-+]?\w+|>=|\S)""", re.DOTALL
)
_INTEGER = re.compile(r"[-+]?[0-9]{1,20}")


class Scanner:
    """Reads `text` token by token. A trailing `# comment` becomes `doc`."""

    def __init__(self, text: str) -> None:
        self.text, self.position, self.depth = text, 0, 0
        self.tokens: list[str] = _TOKEN.findall(text.rstrip())
        comment = self.tokens.pop() if self.tokens and self.tokens[-1].startswith("#") else ""
        self.doc = comment[1:].strip()
        self.spec = text.rstrip().removesuffix(comment).strip()

    def peek(self) -> str:
        return self.tokens[self.position] if self.position < len(self.tokens) else ""

    def accept(self, token: str) -> bool:
        found = self.peek() == token
        self.position += found
        return found

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.unexpected(repr(token) if token else "the end")

    def word(self, what: str) -> str:
        if not (self.peek().isidentifier() and self.peek().isascii()):
            raise self.unexpected(what)
        return self.advance()

    def integer(self) -> int:
        if not _INTEGER.fullmatch(self.peek()):
            raise self.unexpected("an integer")
        return int(self.advance())

    def number(self) -> float:
        try:
            value = float(self.peek())
        except ValueError:
            raise self.unexpected("a number") from None
        self.advance()
        return value

    def at_string(self) -> bool:
        return len(self.peek()) > 1 and self.peek()[0] in "'\""

    def string(self) -> str:
        if not self.at_string():
            raise self.unexpected("a quoted string")
        raw = self.advance()[1:-1].encode("utf-8", "replace")
        return re.sub(rb"\\([0-7]{1,3}|x[0-9a-fA-F]{1,2}|.)", _unescape, raw).decode("utf-8", "surrogateescape")

    def items(self, opener: str, closer: str, read: Callable[[], T], separator: str | None = ",") -> list[T]:
        """The items between brackets."""
        self.expect(opener)
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise self.error(f"brackets nest deeper than {MAX_NESTING}")
        found = []
        while not self.accept(closer):
            found.append(read())
            if separator and self.peek() != closer:
                self.expect(separator)
        self.depth -= 1
        return found

    def advance(self) -> str:
        token = self.peek()
        self.position += 1
        return token

    def unexpected(self, wanted: str) -> FormatError:
        return self.error(f"expected {wanted}, found {repr(self.peek()) if self.peek() else 'the end'}")

    def error(self, message: str, position: int | None = None) -> FormatError:
        position = self.position if position is None else position
        starts = [match.start(1) for match in _TOKEN.finditer(self.text.rstrip())]
        column = starts[position] if position < len(starts) else len(self.text)
        return FormatError(f"{message}, at column {column + 1}\n  {self.text}\n  {' ' * column}^")


def _unescape(match: re.Match[bytes]) -> bytes:
    code = match[1]
    if code[:1] in b"01234567":
        return bytes([int(code, 8) % 256])
    if len(code) > 1:
        return bytes([int(code[1:], 16)])
    return {b"n": b"\n", b"t": b"\t", b"r": b"\r"}.get(code, code)
