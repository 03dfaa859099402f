"""Infer every shape, and report what fails and which sizes the inputs may have."""

from __future__ import annotations

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import attrs

from opreg.analysis.checking import Analysis, Finding, analyse
from opreg.analysis.coverage import coverage
from opreg.analysis.findings import worst_first
from opreg.analysis.gate import judge
from opreg.analysis.provenance import Chain, Tracer
from opreg.cli.baseline import Baseline, read_baseline
from opreg.cli.check_functions import FunctionReport, check_modules
from opreg.cli.github import annotation, finding_annotation
from opreg.cli.output import (
    BAD_USAGE,
    FAILED,
    OK,
    CommandError,
    describe,
    emit,
    emit_json,
    report_error,
)
from opreg.cli.settings import Demands, Settings, find_settings, shape_or_flag
from opreg.errors import OpError
from opreg.formats import load
from opreg.formats.detection import detect_format
from opreg.formats.json_values import Json
from opreg.formats.onnx import write_annotated
from opreg.graph.composite import leaves_of
from opreg.graph.graph import Graph
from opreg.graph.interface import Value, dims_of, named_inputs, named_outputs, spec_text
from opreg.printable import counted, listed, shortened, table, with_broadcasts_named
from opreg.schema.arrays import Array
from opreg.schema.dtypes import dtype_name
from opreg.shapes.dim import DimLike
from opreg.shapes.shape import Shape


def add_size_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--input", action="append", default=[], metavar="NAME=SHAPE", help="give an input's shape, as in ids=[1,seq]"
    )
    parser.add_argument(
        "--assume", action="append", default=[], metavar="EXPR", help="take a fact as given, as in 'seq <= 512'"
    )


def add_gate_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--gate", action="store_true", help="make an error of all that should keep a model from shipping"
    )
    parser.add_argument(
        "--accepts", action="append", default=[], metavar="EXPR", help="demand that these sizes work: '1 <= seq <= 512'"
    )


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files",
        nargs="*",
        metavar="FILE",
        help="ONNX, GraphDef, .opg or .opz; by default, gate those in pyproject.toml",
    )
    add_size_arguments(parser)
    add_gate_arguments(parser)
    parser.add_argument("--strict", action="store_true", help="fail on requirements and other warnings too")
    parser.add_argument(
        "--explain", action="append", default=[], metavar="TENSOR", help="say where its dims come from, or were lost"
    )
    parser.add_argument("-o", "--output", metavar="FILE", help="write a copy with the shapes: .onnx, .opg or .opz")
    parser.add_argument("--config", metavar="FILE", help="gate with [tool.opreg] from this TOML file")
    parser.add_argument("--baseline", metavar="FILE", help="let the findings in this file pass")
    parser.add_argument("--update-baseline", action="store_true", help="accept all that fails now, into the baseline")
    parser.add_argument("--github", action="store_true", help="print annotations for GitHub Actions")


def _input_options(options: list[str]) -> dict[str, str]:
    texts: dict[str, str] = {}
    for option in options:
        name, _, text = option.rpartition("=")
        if not (name := name.strip()) or name in texts:
            raise CommandError(f"--input takes NAME=SHAPE, once per input, as in 'ids=[batch,128]'; got {option!r}")
        texts[name] = text
    return texts


def given_shapes(options: list[str]) -> dict[str, Shape]:
    return {name: Shape(text) for name, text in _input_options(options).items()}


def given_inputs(options: list[str]) -> dict[str, Shape | bool]:
    """Shapes, and the values of pinned flags."""
    return {name: shape_or_flag(text) for name, text in _input_options(options).items()}


@attrs.frozen
class _Report:
    """Of one file. `findings` and `faults` lack those that the baseline has `accepted`."""

    path: str
    analysis: Analysis
    findings: list[Finding]
    faults: list[Finding]
    checked: int
    explained: dict[str, list[Chain]]
    accepted: Sequence[Finding] = ()
    stale: Sequence[str] = ()

    def failing(self, is_strict: bool) -> list[Finding]:
        return [finding for finding in self.findings if is_strict or finding.severity == "error"]

    def against(self, baseline: Baseline) -> _Report:
        def is_new(finding: Finding) -> bool:
            return not baseline.accepts(self.path, finding)

        return attrs.evolve(
            self,
            findings=list(filter(is_new, self.findings)),
            faults=list(filter(is_new, self.faults)),
            accepted=[finding for finding in self.findings if not is_new(finding)],
            stale=baseline.stale(self.path, [*self.findings, *self.faults]),
        )


def execute(args: argparse.Namespace) -> int:
    if args.json and args.github:
        raise CommandError("--json and --github are two forms of the output; choose one")
    functions = [] if args.files else list(check_modules(args.modules, args.strict, args.gate))
    args.gate |= not args.files or args.config is not None
    settings = find_settings(args.config) if args.gate else None
    if not args.files and settings is None and not functions:
        raise CommandError(
            "required: FILE, or models under [tool.opreg] in pyproject.toml, "
            "or --import of a module with @opreg.shaped functions\nsee `opreg check --help`"
        )
    files: list[str] = settings.files() if settings and not args.files else args.files
    if not files and (args.input or args.assume or args.accepts or args.explain or args.output or args.baseline):
        raise CommandError(
            "a function is checked by its signature alone; only a file takes sizes, outputs or a baseline"
        )
    if args.output and len(files) > 1:
        raise CommandError("-o takes the shapes of one file, but several are given")
    given = Demands(given_inputs(args.input), tuple(args.assume), tuple(args.accepts))
    baseline, status, described = _baseline(args, settings), OK, []
    for function in functions:
        status = max(status, OK if function.is_ok else FAILED)
        emit([] if args.json else function.lines(as_annotations=args.github))
    for number, path in enumerate(files):
        try:
            report = _check(path, settings.demands(path) | given if settings else given, args)
        except (OpError, OSError) as error:
            message = describe(error)
            message = message if path in message else f"{path}: {message}"
            report_error(message)
            if args.github:
                emit([annotation("error", message)])
            described.append({"file": path, "ok": False, "error": message})
            status = BAD_USAGE
            continue
        if baseline is not None and args.update_baseline:
            baseline = baseline.updated({path: report.failing(args.strict)})
        report = report if baseline is None else report.against(baseline)
        is_ok = not report.failing(args.strict)
        status = max(status, OK if is_ok else FAILED)
        if args.json:
            described.append({"file": path, "ok": is_ok, **_as_json(report)})
        elif args.github:
            emit(_as_annotations(report, args.strict, args.gate))
        else:
            if number:
                emit([""])
            emit(_as_text(report, args.gate))
    if baseline is not None and args.update_baseline:
        baseline.save()
    for message in baseline.missing_files() if baseline else ():
        report_error(message)
    if args.json:
        checked = {"functions": list(map(_function_json, functions))} if functions else {}
        emit_json({"ok": status == OK, "files": described, **checked})
    return status


def _baseline(args: argparse.Namespace, settings: Settings | None) -> Baseline | None:
    path = Path(args.baseline) if args.baseline else None if settings is None else settings.baseline
    if path is None and args.update_baseline:
        raise CommandError("--update-baseline needs --baseline FILE, or a baseline under [tool.opreg]")
    return None if path is None else read_baseline(path, may_be_new=args.update_baseline)


def _check(path: str, demands: Demands, args: argparse.Namespace) -> _Report:
    if args.output and any(isinstance(value, bool) for value in demands.inputs.values()):
        raise CommandError("-o cannot be used with a pinned flag: the copy's shapes would be wrong for its other value")
    analysis = analyse(load(path), demands.inputs, demands.assume)
    verdict = judge(analysis, args.gate, demands.accepts)
    explained = {name: _explain(analysis.graph, name) for name in args.explain}
    if args.output:
        _write(path, analysis.general, args.output)
    return _Report(path, analysis, verdict.findings, verdict.faults, verdict.checked, explained)


def _explain(graph: Graph, name: str) -> list[Chain]:
    return [chain for tensor in leaves_of(graph.tensor(name)) for chain in Tracer().shape(tensor)]


def _write(path: str, graph: Graph, out_path: str) -> None:
    if not out_path.lower().endswith((".opg", ".opz")) and detect_format(path) == "onnx":
        write_annotated(path, graph, out_path, coverage(graph.nodes).invented)
    else:
        graph.save(out_path)


def _is_requirement(finding: Finding) -> bool:
    return finding.severity == "warning" and finding.condition is not None


def _inputs(analysis: Analysis) -> dict[str, Value]:
    initializers = set(analysis.initializers)
    return {name: value for name, value in named_inputs(analysis.graph).items() if name not in initializers}


def _as_text(report: _Report, is_gated: bool) -> Iterator[str]:
    analysis, graph, findings = report.analysis, report.analysis.graph, report.findings
    inputs, outputs = _inputs(analysis), named_outputs(graph)
    rows = table([(name, spec_text(value)) for name, value in (*inputs.items(), *outputs.items())])
    if inputs or analysis.initializers:
        yield from ["inputs", *rows[: len(inputs)]]
    if names := analysis.initializers:
        yield f"  {counted(len(names), 'initializer')} may be fed too: {listed([shortened(n, 40) for n in names])}"
    if outputs:
        yield from ["outputs", *rows[len(inputs) :]]
    yield from _grouped(worst_first([finding for finding in findings if finding.severity == "error"]))
    for fault in _unreported(report, is_gated):
        yield f"the gate would fail: {fault.message} [{fault.rule}]"
    if requirements := list(filter(_is_requirement, findings)):
        yield "requirements"
    rows = table([(str(f.condition), f"at {f.op} {shortened(f.node or '', 200)!r}") for f in requirements])
    for row, finding in zip(rows, requirements, strict=True):
        reason = finding.message.removeprefix(with_broadcasts_named(f"requires {finding.condition}")).removeprefix(": ")
        yield row
        if reason:
            yield f"    {reason}"
    yield from _grouped([f for f in findings if f.severity == "warning" and not _is_requirement(f)])
    yield from (f"warning: {message}" for message in report.stale)
    for name, chains in report.explained.items():
        yield f"{name} is {spec_text(graph.tensor(name))}"
        yield from (f"  {line}" for chain in chains for line in chain.lines())
    yield from _summary(report, is_gated)


def _grouped(findings: Sequence[Finding]) -> Iterator[str]:
    alike: dict[tuple[str | None, str], list[Finding]] = {}  # One fault often shows in every layer.
    for finding in findings:
        alike.setdefault((finding.op, finding.message), []).append(finding)
    for first, *others in alike.values():
        yield from str(first).split("\n")
        if others:
            yield f"  the same at {listed([repr(other.node) for other in others])}"


def _unreported(report: _Report, is_gated: bool) -> list[Finding]:
    """The faults that only the gate makes errors of."""
    reported = {(finding.rule, finding.subject) for finding in report.findings if finding.severity == "error"}
    return [] if is_gated else [fault for fault in report.faults if (fault.rule, fault.subject) not in reported]


def _summary(report: _Report, is_gated: bool) -> tuple[str, str]:
    """It says "no errors" only of a model that was checked in full, and that would pass the gate."""
    total, findings = len(report.analysis.graph.nodes), report.findings
    errors, requirements = sum(f.severity == "error" for f in findings), sum(map(_is_requirement, findings))
    counts = [counted(total, "node")]
    if errors or not (report.faults or report.accepted or report.checked < total):
        counts.append(counted(errors, "error"))
    warnings, accepted = len(findings) - errors - requirements, len(report.accepted)
    others = {"requirement": requirements, "warning": warnings, "accepted finding": accepted}
    counts += [counted(number, noun) for noun, number in others.items() if number]
    checked = "all nodes checked" if report.checked == total else f"only {report.checked} of {total} nodes checked"
    if report.faults:
        outcome = f"{'fails' if is_gated else 'would fail'}: {', '.join(_rules(report))}"
    else:
        outcome = "passes" if is_gated else "would pass"
    return f"{report.path}: {', '.join(counts)}", f"  {checked}; the gate {outcome}"


def _rules(report: _Report) -> list[str]:
    return list(dict.fromkeys(fault.rule for fault in report.faults))


def _as_annotations(report: _Report, is_strict: bool, is_gated: bool) -> Iterator[str]:
    """Nothing else of the file's text is printed, since the runner would obey a name that looks like a command."""
    yield from (finding_annotation("error", report.path, finding) for finding in report.failing(is_strict))
    yield from (finding_annotation("warning", report.path, fault) for fault in _unreported(report, is_gated))
    yield from (annotation("warning", message, title="opreg baseline") for message in report.stale)
    counts, verdict = _summary(report, is_gated)
    yield from [f"checked {counts}", verdict]


def tensor_json(name: str, value: Value | Array) -> dict[str, Json]:
    """A dim is a number, an expression, or null if it has no name; so is the shape, if the rank is unknown."""
    dims, dtype = dims_of(value), getattr(value, "dtype", None)
    shape = None if dims is None else list(map(_dim_json, dims))
    return {"name": name, "dtype": None if dtype is None else dtype_name(dtype), "shape": shape}


def _dim_json(dim: DimLike | None) -> int | str | None:
    if dim is None or isinstance(dim, int):
        return dim
    return None if str(dim) == "?" else str(dim)


def finding_json(finding: Finding) -> dict[str, Any]:
    condition = None if finding.condition is None else str(finding.condition)
    return finding._asdict() | {"condition": condition, "chains": list(map(_chain_json, finding.chains))}


def _function_json(report: FunctionReport) -> dict[str, Any]:
    return {"function": report.name, "ok": report.is_ok, "findings": list(map(finding_json, report.findings))}


def _chain_json(chain: Chain) -> dict[str, Any]:
    steps = [
        {
            "node": step.node,
            "op": step.op,
            "what": with_broadcasts_named(step.what),
            "note": with_broadcasts_named(step.note),
            "within": step.within,
        }
        for step in chain.steps
    ]
    return {"subject": with_broadcasts_named(chain.subject), "steps": steps}


def _as_json(report: _Report) -> dict[str, Any]:
    analysis, graph, findings = report.analysis, report.analysis.graph, report.findings
    return {
        "nodes": len(graph.nodes),
        "checked": report.checked,
        "gate": {"ok": not report.faults, "rules": _rules(report)},
        "inputs": [tensor_json(*item) for item in _inputs(analysis).items()],
        "initializers": list(analysis.initializers),
        "outputs": [tensor_json(*item) for item in named_outputs(graph).items()],
        "requirements": [{"condition": str(f.condition), "node": f.node} for f in findings if _is_requirement(f)],
        "findings": list(map(finding_json, findings)),
        "accepted": list(map(finding_json, report.accepted)),
        "stale": list(report.stale),
        "explained": {name: list(map(_chain_json, chains)) for name, chains in report.explained.items()},
    }
