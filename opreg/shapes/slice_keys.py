"""The masks of a StridedSlice, read as the entries of a key such as `[..., None, 2, 1:]`."""

from __future__ import annotations

from collections.abc import Callable

import attrs

_KINDS = ("ellipsis", "new_axis", "shrink_axis")  # Where an entry is in several masks, the first counts.


@attrs.frozen
class KeyEntry:
    """It takes the sliced tensor's axes from `axis` up to `next_axis`. `kind` is a mask's name, or "range"."""

    kind: str
    axis: int
    next_axis: int
    has_begin: bool
    has_end: bool


def read_key(attr: Callable[[str], int], count: int, rank: int) -> list[KeyEntry]:
    """`attr` gives a mask by its name. If the key has too many indices, its last entry ends beyond `rank`."""

    def has(mask: str, position: int) -> bool:
        return bool(attr(f"{mask}_mask") >> position & 1)

    kinds = [next((kind for kind in _KINDS if has(kind, position)), "range") for position in range(count)]
    spare = max(rank - kinds.count("shrink_axis") - kinds.count("range"), 0)
    entries, axis = [], 0
    for position, kind in enumerate(kinds):
        next_axis = axis + {"ellipsis": spare, "new_axis": 0}.get(kind, 1)
        entries.append(KeyEntry(kind, axis, next_axis, not has("begin", position), not has("end", position)))
        axis = next_axis
    return entries
