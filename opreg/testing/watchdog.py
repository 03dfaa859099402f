"""Stops a kernel that never ends, as a loop that waits to converge does on NaN."""

from __future__ import annotations

import sys
import sysconfig
from collections.abc import Callable
from types import FrameType
from typing import Any, TypeVar

T = TypeVar("T")

# A compiler may rightly run millions of lines.
_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


class Endless(BaseException):
    """Not an `Exception`, so that the kernel's own handlers let it through."""


def within_lines(function: Callable[[], T], file: str, most: int) -> T:
    """Calls `function`, and raises `Endless` after `most` lines of `file` and of code that is not installed.

    Lines, unlike time, are the same on every run.
    """
    left = most

    def count(frame: FrameType, event: str, _: object) -> Any:
        nonlocal left
        left -= 1
        if left < 0:
            raise Endless
        return count

    def enter(frame: FrameType, event: str, _: object) -> Any:
        name = frame.f_code.co_filename
        return count if name == file or not name.startswith(_LIBRARIES) else None

    outer = sys.gettrace()
    try:
        sys.settrace(enter)
        return function()
    finally:
        sys.settrace(outer)
