"""What the two protobuf formats, ONNX and GraphDef, share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from opreg.errors import FormatError
from opreg.limits import MAX_NESTING, MAX_NODES

MAX_MESSAGE_BYTES = 2**31 - 1  # Protobuf's own limit.


def read_bytes(path: Path) -> bytes:
    try:
        if (size := path.stat().st_size) > MAX_MESSAGE_BYTES:
            raise FormatError(f"the file has {size} bytes, above protobuf's limit of {MAX_MESSAGE_BYTES}")
        return path.read_bytes()
    except OSError as error:
        raise FormatError(f"cannot read {path}: {error.strerror}") from error


def parse_binary(message: Any, data: bytes, what: str) -> Any:
    from google.protobuf.message import DecodeError

    try:
        message.ParseFromString(data)
    except (DecodeError, UnicodeDecodeError) as error:
        raise FormatError(f"this is not {what}, or it is cut short or nests too deeply ({error})") from None
    return message


def check_nesting(depth: int) -> None:
    if depth > MAX_NESTING:
        raise FormatError(f"bodies and function calls nest deeper than the limit of {MAX_NESTING}")


def check_node_count(count: int) -> None:
    if count > MAX_NODES:
        raise FormatError(f"the model has more nodes than the limit of {MAX_NODES}")


def dependency_order(sources: Sequence[Iterable[int]], describe: Callable[[int], str]) -> list[int]:
    """The nodes' positions, each after its `sources` and otherwise as in the file. A cycle is an error."""
    order: list[int] = []
    is_done = [False] * len(sources)
    for root in range(len(sources)):
        path = {} if is_done[root] else {root: iter(sources[root])}
        while path:
            node = next(reversed(path))
            source = next((source for source in path[node] if not is_done[source]), None)
            if source is None:
                path.popitem()
                is_done[node] = True
                order.append(node)
            elif source in path:
                cycle = list(path)[list(path).index(source) :]
                names = ", ".join([*map(describe, cycle[:8]), *["..."] * (len(cycle) > 8)])
                raise FormatError(f"the graph has a cycle, through {names}")
            else:
                path[source] = iter(sources[source])
    return order
