"""Amounts as people write them."""

from __future__ import annotations

import re
from decimal import Decimal

from opreg.errors import InvalidArgumentError

_PREFIXES = "kMGTPE"
_AMOUNT = re.compile(r"\s*(\d+\.?\d*|\.\d+)\s*(?:([kmgtpe])(i)?)?b?\s*", re.IGNORECASE)


def parse_bytes(text: str) -> int:
    """`2GB` is 2e9 bytes, and `2GiB` is 2**31."""
    if (match := _AMOUNT.fullmatch(text)) is None:
        raise InvalidArgumentError(f"{text!r:.100} is not an amount of memory; write one like 2GB, 1.5GiB or 500MB")
    number, prefix, is_binary = match.groups()
    power = _PREFIXES.lower().index(prefix.lower()) + 1 if prefix else 0
    return int(Decimal(number) * (1024 if is_binary else 1000) ** power)


def rounded(count: int, unit: str = "") -> str:
    """Three digits and a decimal prefix, as in `1.07 GB`."""
    digits = Decimal(f"{Decimal(count):.2e}")
    power = min(digits.adjusted() // 3, len(_PREFIXES)) if count else 0
    if not power:
        return f"{count} {unit}".rstrip()
    return f"{digits.scaleb(-3 * power):f} {_PREFIXES[power - 1]}{unit}"
