"""Infer every shape, and report what fails and which sizes the inputs may have."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from typing import Any

import attrs

from opreg.analysis.checking import Analysis, Finding, analyse
from opreg.analysis.gate import judge
from opreg.analysis.provenance import Chain, Tracer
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


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="an ONNX, GraphDef, .opg or .opz file")
    add_size_arguments(parser)
    parser.add_argument("--gate", action="store_true", help="fail on all that should keep the model from shipping")
    parser.add_argument(
        "--accepts",
        action="append",
        default=[],
        metavar="EXPR",
        help="demand that these sizes work, as in '1 <= seq <= 512'",
    )
    parser.add_argument("--strict", action="store_true", help="fail on requirements and other warnings too")
    parser.add_argument(
        "--explain", action="append", default=[], metavar="TENSOR", help="say where its dims come from, or were lost"
    )
    parser.add_argument("-o", "--output", metavar="FILE", help="write a copy with the shapes: .onnx, .opg or .opz")


def given_shapes(options: list[str]) -> dict[str, Shape]:
    shapes: dict[str, Shape] = {}
    for option in options:
        name, _, text = option.rpartition("=")
        if not (name := name.strip()) or name in shapes:
            raise CommandError(f"--input takes NAME=SHAPE, once per input, as in 'ids=[batch,128]'; got {option!r}")
        shapes[name] = Shape(text)
    return shapes


def execute(args: argparse.Namespace) -> int:
    if args.output and len(args.files) > 1:
        raise CommandError("-o takes the shapes of one file, but several are given")
    shapes, status, reports = given_shapes(args.input), OK, []
    for number, path in enumerate(args.files):
        try:
            analysis = analyse(load(path), shapes, args.assume)
            analysis = attrs.evolve(analysis, findings=judge(analysis, args.gate, args.accepts).findings)
            explained = {name: _explain(analysis.graph, name) for name in args.explain}
            if args.output:
                _write(path, analysis.general, args.output)
        except (OpError, OSError) as error:
            message = describe(error)
            report_error(message if path in message else f"{path}: {message}")
            reports.append({"file": path, "ok": False, "error": message})
            status = BAD_USAGE
            continue
        is_ok = not any(args.strict or finding.severity == "error" for finding in analysis.findings)
        status = max(status, OK if is_ok else FAILED)
        if args.json:
            reports.append({"file": path, "ok": is_ok, **_as_json(analysis, explained)})
        else:
            if number:
                emit([""])
            emit(_as_text(path, analysis, explained))
    if args.json:
        emit_json({"ok": status == OK, "files": reports})
    return status


def _explain(graph: Graph, name: str) -> list[Chain]:
    return [chain for tensor in leaves_of(graph.tensor(name)) for chain in Tracer().shape(tensor)]


def _write(path: str, graph: Graph, out_path: str) -> None:
    if not out_path.lower().endswith((".opg", ".opz")) and detect_format(path) == "onnx":
        write_annotated(path, graph, out_path)
    else:
        graph.save(out_path)


def _is_requirement(finding: Finding) -> bool:
    return finding.severity == "warning" and finding.condition is not None


def _inputs(analysis: Analysis) -> dict[str, Value]:
    initializers = set(analysis.initializers)
    return {name: value for name, value in named_inputs(analysis.graph).items() if name not in initializers}


def _as_text(path: str, analysis: Analysis, explained: dict[str, list[Chain]]) -> Iterator[str]:
    graph, findings = analysis.graph, analysis.findings
    inputs, outputs = _inputs(analysis), named_outputs(graph)
    rows = table([(name, spec_text(value)) for name, value in (*inputs.items(), *outputs.items())])
    if inputs or analysis.initializers:
        yield from ["inputs", *rows[: len(inputs)]]
    if names := analysis.initializers:
        yield f"  {counted(len(names), 'initializer')} may be fed too: {listed([shortened(n, 40) for n in names])}"
    if outputs:
        yield from ["outputs", *rows[len(inputs) :]]
    requirements = list(filter(_is_requirement, findings))
    if requirements:
        yield "requirements"
    rows = table([(str(f.condition), f"at {f.op} {shortened(f.node or '', 200)!r}") for f in requirements])
    for row, finding in zip(rows, requirements, strict=True):
        reason = finding.message.removeprefix(with_broadcasts_named(f"requires {finding.condition}")).removeprefix(": ")
        yield row
        if reason:
            yield f"    {reason}"
    warnings = [finding for finding in findings if finding.severity == "warning" and not _is_requirement(finding)]
    errors = [finding for finding in findings if finding.severity == "error"]
    alike: dict[tuple[str, str | None, str], list[Finding]] = {}  # One fault often shows in every layer.
    for finding in warnings + errors:
        alike.setdefault((finding.severity, finding.op, finding.message), []).append(finding)
    for first, *others in alike.values():
        yield from str(first).split("\n")
        if others:
            yield f"  the same at {listed([repr(other.node) for other in others])}"
    for name, chains in explained.items():
        yield f"{name} is {spec_text(graph.tensor(name))}"
        yield from (f"  {line}" for chain in chains for line in chain.lines())
    counts = [counted(len(errors), "error")]
    counts += [
        counted(len(group), noun) for group, noun in ((requirements, "requirement"), (warnings, "warning")) if group
    ]
    yield f"{path}: {counted(len(graph.nodes), 'node')}, {', '.join(counts)}"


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


def _chain_json(chain: Chain) -> dict[str, Any]:
    steps = [{"node": step.node, "op": step.op, "what": step.what, "note": step.note} for step in chain.steps]
    return {"subject": chain.subject, "steps": steps}


def _as_json(analysis: Analysis, explained: dict[str, list[Chain]]) -> dict[str, Any]:
    graph, findings = analysis.graph, analysis.findings
    return {
        "nodes": len(graph.nodes),
        "inputs": [tensor_json(*item) for item in _inputs(analysis).items()],
        "initializers": list(analysis.initializers),
        "outputs": [tensor_json(*item) for item in named_outputs(graph).items()],
        "requirements": [{"condition": str(f.condition), "node": f.node} for f in findings if _is_requirement(f)],
        "findings": list(map(finding_json, findings)),
        "explained": {name: list(map(_chain_json, chains)) for name, chains in explained.items()},
    }
