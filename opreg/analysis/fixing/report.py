"""What `fix` gives back, and what it raises."""

from __future__ import annotations

import attrs

from opreg.errors import InvalidArgumentError
from opreg.graph.node import Node


@attrs.frozen
class Edit:
    """One change. `node` and `op` are None for the declared shape of an input or an output."""

    node: str | None
    op: str | None
    what: str
    before: str
    after: str

    def __str__(self) -> str:
        where = "" if self.node is None else f"{self.op} {self.node!r}: "
        return f"{where}{self.what} {self.before} -> {self.after}"


@attrs.frozen
class Fix:
    """`checks` says what the written model passed. `doubts` says what neither shapes nor those checks could settle."""

    edits: tuple[Edit, ...]
    checks: tuple[str, ...]
    doubts: tuple[str, ...]


class FixError(InvalidArgumentError):
    """The model cannot be given the shapes. `node` names the node in the way, if one is."""

    progress = 0  # How many nodes the attempt got past.


def stuck_at(node: Node, message: str) -> FixError:
    error = FixError(message)
    error.op, error.node, error.progress = node.type, node.name, node.index
    return error
