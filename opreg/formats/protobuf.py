"""What the two protobuf formats, ONNX and GraphDef, share."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path
from typing import TypeVar

from google.protobuf.message import DecodeError, Message

from opreg.errors import FormatError
from opreg.limits import MAX_NESTING, MAX_NODES
from opreg.printable import listed

M = TypeVar("M", bound=Message)

MAX_MESSAGE_BYTES = 2**31 - 1  # Protobuf's own limit.


@contextmanager
def open_message(path: Path) -> Iterator[tuple[BufferedReader, int]]:
    """The open file, and its size."""
    try:
        with path.open("rb") as file:
            if (size := os.fstat(file.fileno()).st_size) > MAX_MESSAGE_BYTES:
                raise FormatError(f"the file has {size} bytes, above protobuf's limit of {MAX_MESSAGE_BYTES}")
            yield file, size
    except OSError as error:
        raise FormatError(f"cannot read {path}: {error.strerror}") from error


def read_bytes(path: Path) -> bytes:
    with open_message(path) as (file, size):
        return file.read(size)


def parse_binary(message: M, data: bytes, what: str) -> M:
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
                raise FormatError(f"the graph has a cycle, through {listed(list(map(describe, cycle)), 8)}")
            else:
                path[source] = iter(sources[source])
    return order
