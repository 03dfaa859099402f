"""Keeps text from a file from acting on a terminal, a picture or a comment."""

from __future__ import annotations


def printable(text: str) -> str:
    """`text` with line breaks, control characters and invisible ones written as escapes."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def shortened(text: str, width: int) -> str:
    """`text` without its middle if it is longer than `width`."""
    head = (width - 3) // 3
    return text if len(text) <= width else f"{text[:head]}...{text[head + 3 - width :]}"
