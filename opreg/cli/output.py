"""What the commands share: exit statuses, errors, and printing that text from a file cannot act on."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterable

from opreg.errors import OpError
from opreg.printable import printable

OK, FAILED, BAD_USAGE = 0, 1, 2
_COLOURS = {"error": "\x1b[1;31m", "warning": "\x1b[1;33m"}


class CommandError(Exception):
    """Ends a command with a message and an exit status."""

    def __init__(self, message: str, status: int = BAD_USAGE) -> None:
        super().__init__(message)
        self.status = status


def describe(error: BaseException) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, OpError):
        return str(error)
    return "out of memory" if isinstance(error, MemoryError) else f"{type(error).__name__}: {error}"


def emit(lines: Iterable[str]) -> None:
    is_coloured = sys.stdout is not None and sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    if sys.platform == "win32":  # Its old console prints the codes as they are.
        is_coloured = is_coloured and bool(os.environ.get("WT_SESSION") or os.environ.get("TERM"))
    for line in map(printable, lines):
        word, colon, rest = line.partition(":")
        print(f"{_COLOURS[word]}{word}\x1b[0m{colon}{rest}" if is_coloured and word in _COLOURS else line)


def emit_json(value: object) -> None:
    print(json.dumps(value, allow_nan=False))


def report_error(message: str) -> None:
    print("opreg:", "\n  ".join(printable(line.strip()) for line in message.split("\n")), file=sys.stderr)
