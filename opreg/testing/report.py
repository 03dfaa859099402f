"""What `check_op` gives back."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass
class Report:
    """What `check_op` checked, and what it noticed short of a fault.

    `imprecise` lists the output dims that inference leaves unknown although the input shapes appear to fix them.
    `doubts` lists trouble beyond what the op clearly promises, such as a crash at another rank.
    `rules` names those of batching, cost and export that were checked, and `unchecked` says what could not be.
    """

    op: str
    cases: int = 0
    erasures: int = 0
    kernels: list[str] = field(default_factory=list)
    gradient_order: int = 0
    imprecise: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    rules: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        gradient = f"gradients to order {self.gradient_order}" if self.gradient_order else "no gradient"
        lines = [
            f"{self.op} passed: {self.cases} cases, {self.erasures} erasures, {', '.join([gradient, *self.rules])}"
        ]
        notes = {
            "kernel": self.kernels,
            "left unknown": self.imprecise,
            "doubt": self.doubts,
            "not checked": self.unchecked,
        }
        for title, items in notes.items():
            lines += [f"  {title}: {item}" for item in items]
        return "\n".join(lines)
