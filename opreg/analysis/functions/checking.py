"""Chooses the dtypes and ranks to trace a function at, and gathers the findings of its traces."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import attrs

from opreg.analysis.findings import UNCHECKED, Finding
from opreg.analysis.functions.arguments import Subject, subject_of
from opreg.analysis.functions.exploring import Exploration, Explorer, Run
from opreg.analysis.functions.judging import Judge
from opreg.errors import DTypeError, NotTraceableError, OpError
from opreg.graph import core_ops
from opreg.printable import listed
from opreg.schema.dtypes import DType
from opreg.shapes.forcing import untraced

_RUN_LENGTHS = (1, 2, 0)  # How many dims a `...` is tried with.
_MOST_GUESSES = 60


@untraced
def check_function(function: Callable[..., Any], inputs: Mapping[str, object], assume: Sequence[str]) -> list[Finding]:
    subject = subject_of(function, inputs)
    if subject.missing:
        message = f"the function was not checked, since nothing gives a value for {listed(subject.missing)}"
        remedy = "use a default, a bound method, functools.partial or inputs="
        return [Finding("warning", None, f"{message}; {remedy}", location=subject.location, rule=UNCHECKED)]
    lengths = _RUN_LENGTHS if subject.has_runs else _RUN_LENGTHS[:1]
    first = Explorer(subject, {name: x.dtypes[0] for name, x in subject.arrays.items()}, lengths[0], assume)
    attempt = _with_fitting_dtypes(first)
    findings = list(attempt.findings)
    for length in lengths[1:]:
        more = _Attempt.of(attrs.evolve(attempt.explorer, run_length=length)).findings
        findings += [_noted(finding, f"where ... stands for {length} dims") for finding in more]
    # One mistake shows in every trace that reaches it.
    distinct: dict[tuple[object, ...], Finding] = {}
    for finding in findings:
        distinct.setdefault((finding.severity, finding.rule, finding.location, finding.op), finding)
    return sorted(distinct.values(), key=lambda finding: finding.severity != "error")


def _noted(finding: Finding, note: str) -> Finding:
    return finding._replace(message=f"{finding.message}\n  {note}")


@attrs.frozen
class _Attempt:
    """`stuck_at` counts the ops that were traced before a dtype was refused; it is None if none was."""

    explorer: Explorer
    findings: Sequence[Finding]
    stuck_at: int | None

    @classmethod
    def of(cls, explorer: Explorer) -> _Attempt:
        exploration = explorer.explore()
        stuck = [run for runs in exploration.branches for run in runs if _is_about_dtypes(run.error)]
        counts = [sum(node.type not in (core_ops.CONST, core_ops.CAST) for node in run.graph.nodes) for run in stuck]
        return cls(explorer, list(_findings(explorer.subject, exploration)), min(counts, default=None))

    @property
    def has_errors(self) -> bool:
        return any(finding.severity == "error" for finding in self.findings)


def _is_about_dtypes(error: Exception | None) -> bool:
    return isinstance(error, DTypeError) and not isinstance(error, NotTraceableError)


def _other_dtypes(explorer: Explorer) -> Iterator[dict[str, DType]]:
    """One array changed at a time, and then all that share a dtype together."""
    arrays, now = explorer.subject.arrays, dict(explorer.dtypes)
    changes = [(name, dtype) for name, x in arrays.items() for dtype in x.dtypes]
    yield from (now | {name: dtype} for name, dtype in changes)
    for name, dtype in changes:
        yield now | {other: dtype for other, x in arrays.items() if now[other] == now[name] and dtype in x.dtypes}


def _with_fitting_dtypes(first: Explorer) -> _Attempt:
    """A contract has no dtypes. So an array that is refused as floats is tried as integers, as bools, and so on."""
    attempts = [_Attempt.of(first)]
    pending, tried = list(attempts), [dict(first.dtypes)]
    while pending and len(tried) < _MOST_GUESSES:
        if (current := pending.pop(0)).stuck_at is None:
            continue
        for dtypes in _other_dtypes(current.explorer):
            if dtypes in tried:
                continue
            tried.append(dtypes)
            attempt = _Attempt.of(attrs.evolve(first, dtypes=dtypes))
            if not attempt.has_errors:
                return attempt
            if attempt.stuck_at is None or attempt.stuck_at > current.stuck_at:
                attempts.append(attempt)
                pending.append(attempt)
    best = max(attempts, key=lambda attempt: (attempt.stuck_at is None, attempt.stuck_at or 0))
    if attempts[0].stuck_at is None or all(len(x.dtypes) == 1 for x in first.subject.arrays.values()):
        return best
    guesses = listed([f"{name} as {dtype}" for name, dtype in best.explorer.dtypes.items()])
    note = f"traced with {guesses}; an annotation such as NDArray[np.int64] sets a dtype"
    return attrs.evolve(best, findings=[_noted(f, note) if f.severity == "error" else f for f in best.findings])


def _findings(subject: Subject, exploration: Exploration) -> Iterator[Finding]:
    can_return = any(runs[0].error is None for runs in exploration.branches)
    for runs in exploration.branches:
        error = runs[0].error
        if can_return and runs[0].branch and error is not None and not isinstance(error, OpError):
            yield Judge(subject, runs[0]).refusal()
        else:
            yield from _branch_findings(subject, runs)
    if exploration.untaken is not False:
        message = "the function branches on sizes in more ways than were traced, so it was checked only in part"
        yield Finding("warning", None, message, location=subject.location, rule=UNCHECKED)


def _where(run: Run) -> str:
    return " and ".join(map(str, run.conditions))


def _branch_findings(subject: Subject, runs: Sequence[Run]) -> Iterator[Finding]:
    by_run = [Judge(subject, run).findings() for run in runs]
    failing = [{finding.location for finding in found if finding.severity == "error"} for found in by_run]
    for run, found in zip(runs, by_run, strict=True):
        for finding in found:
            if not all(finding.location in locations for locations in failing):  # Other sizes work.
                finding = finding._replace(severity="warning")
            yield _noted(finding, f"where {_where(run)}") if run.conditions else finding
    if runs[0].pins:
        message = (
            f"Python takes the value of a size here, so the function was checked only where "
            f"{', and where '.join(map(_where, runs))}\n"
            "  NumPy's constructors keep sizes symbolic if given a tensor, as in np.arange(n, like=x)"
        )
        yield Finding("warning", None, message, location=runs[0].pins[0].location, rule=UNCHECKED)
