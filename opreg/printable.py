"""Text for people. What comes from a file is kept from acting on a terminal, a picture or a comment."""

from __future__ import annotations

from collections.abc import Sequence

_WIDEST_COLUMN = 56


def printable(text: str) -> str:
    """`text` with line breaks, control characters and invisible ones written as escapes."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def shortened(text: str, width: int) -> str:
    """`text` without its middle if it is longer than `width`."""
    head = (width - 3) // 3
    return text if len(text) <= width else f"{text[:head]}...{text[head + 3 - width :]}"


def table(rows: Sequence[Sequence[str]], indent: str = "  ") -> list[str]:
    """Aligned columns. One very wide cell does not push the others out."""
    rows = [list(map(printable, row)) for row in rows]
    columns = zip(*rows, strict=True)
    widths = [max((len(cell) for cell in column if len(cell) <= _WIDEST_COLUMN), default=0) for column in columns]
    return [(indent + "  ".join(map(str.ljust, row, widths))).rstrip() for row in rows]


def listed(items: Sequence[str], most: int = 3, separator: str = ", ") -> str:
    """The first few items, and how many more there are."""
    more = [f"and {len(items) - most} more"] if len(items) > most else []
    return separator.join([*items[:most], *more])


def counted(count: int, noun: str) -> str:
    return f"{count or 'no'} {noun}{'s' * (count != 1)}"
