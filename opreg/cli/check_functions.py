"""`opreg check --import MODULE`: checks each `shaped` function that the modules define."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import redirect_stdout
from types import ModuleType
from typing import Any

import attrs

from opreg.analysis.findings import UNCHECKED, Finding
from opreg.analysis.functions import check_function
from opreg.cli.github import annotation
from opreg.custom.shaped import contract_of
from opreg.printable import counted
from opreg.runtime.function import Function


def _members(owner: ModuleType | type, module: str) -> Iterator[tuple[str, Callable[..., Any]]]:
    """What `module` or one of its submodules defines, with the methods of its classes."""
    for name, raw in list(vars(owner).items()):
        value = getattr(owner, name) if isinstance(raw, staticmethod | classmethod) else raw
        is_function = inspect.isroutine(value) or isinstance(value, Function)
        home = getattr(value, "__module__", None) if is_function or inspect.isclass(value) else None
        if not f"{home}.".startswith(f"{module}."):
            continue
        if is_function and contract_of(value) is not None:
            yield name, value
        elif inspect.isclass(value) and (
            inspect.ismodule(owner) or value.__qualname__.startswith(f"{owner.__name__}.")
        ):
            yield from ((f"{name}.{inner}", method) for inner, method in _members(value, module))


def _shaped_functions(modules: Sequence[ModuleType]) -> dict[str, Callable[..., Any]]:
    names: dict[Callable[..., Any], str] = {}
    for module in modules:
        for name, function in _members(module, module.__name__):
            names.setdefault(function, f"{module.__name__}.{name}")
    return {name: function for function, name in names.items()}


def _summary(findings: Sequence[Finding]) -> str:
    errors = sum(finding.severity == "error" for finding in findings)
    is_partial = any(finding.rule == UNCHECKED for finding in findings)
    counts = [counted(errors, "error")] if errors or not is_partial else ["not checked in full"]
    if len(findings) > errors:
        counts.append(counted(len(findings) - errors, "warning"))
    return ", ".join(counts)


def _annotation(name: str, finding: Finding) -> str:
    file, _, line = (finding.location or "").rpartition(":")
    return annotation(finding.severity, str(finding), file=file, line=line, title=name)


@attrs.frozen
class FunctionReport:
    name: str
    findings: list[Finding]
    is_ok: bool

    def lines(self, as_annotations: bool) -> list[str]:
        if as_annotations:
            return [_annotation(self.name, finding) for finding in self.findings]
        lines = [line for finding in self.findings for line in str(finding).split("\n")]
        return [*lines, f"{self.name}: {_summary(self.findings)}"]


def check_modules(modules: Sequence[ModuleType], is_strict: bool, is_gated: bool) -> Iterator[FunctionReport]:
    for name, function in _shaped_functions(modules).items():
        with redirect_stdout(sys.stderr):  # What a function prints must not get into the results.
            findings = check_function(function, {}, ())
        failing = [f for f in findings if is_strict or f.severity == "error" or (is_gated and f.rule == UNCHECKED)]
        yield FunctionReport(name, findings, not failing)
