"""Text for people. What comes from a file is kept from acting on a terminal, a picture or a comment."""

from __future__ import annotations

from collections.abc import Sequence

_WIDEST_COLUMN = 56


def printable(text: str) -> str:
    """`text` with line breaks, control characters and invisible ones written as escapes."""
    text = with_broadcasts_named(text)
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def with_broadcasts_named(text: str) -> str:
    """`max(a, b)*min(a, b, 1)` as `broadcast(a, b)`. A dim prints as the former, so that Python can evaluate it."""
    if ")*min(" not in text:
        return text
    start = text.find("max(")
    while start >= 0:
        sizes = _bracketed(text, start + len("max"))
        formula = f"max({sizes})*min({sizes}, 1)"
        if text.startswith(formula, start):
            before, after = text[:start], text[start + len(formula) :]
            if before.endswith("(") and after.startswith(")") and not before[-2:-1].isalnum():
                before, after = before[:-1], after[1:]
            text, start = f"{before}broadcast({sizes}){after}", len(before)
        start = text.find("max(", start + 1)
    return text


def _bracketed(text: str, opening: int) -> str:
    depth = 0
    for position in range(opening, len(text)):
        depth += (text[position] == "(") - (text[position] == ")")
        if not depth:
            return text[opening + 1 : position]
    return ""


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


def first_few(items: Sequence[str], most: int) -> list[str]:
    """The first items, and `...` if there are more."""
    return [*items[:most], "..."] if len(items) > most else list(items)


def listed(items: Sequence[str], most: int = 3, separator: str = ", ") -> str:
    """The first few items, and how many more there are."""
    more = [f"and {len(items) - most} more"] if len(items) > most else []
    return separator.join([*items[:most], *more])


def counted(count: int, noun: str) -> str:
    return f"{count or 'no'} {noun}{'s' * (count != 1)}"
