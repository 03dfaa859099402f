"""What a check raises when it finds something."""

from __future__ import annotations


class Fault(Exception):
    """`kind` tells whether two cases show the same fault. A doubt is reported, but fails nothing."""

    def __init__(self, kind: str, problem: str, fix: str = "", *, is_doubt: bool = False) -> None:
        super().__init__(problem)
        self.kind, self.problem, self.fix, self.is_doubt = kind, problem, fix, is_doubt


def describe_error(error: BaseException) -> str:
    lines = str(error).splitlines()
    return f"{type(error).__name__}: {lines[0] if lines else ''}"
