"""Count multiply-adds and memory, as formulas in the model's sizes."""

from __future__ import annotations

import argparse
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import attrs

from opreg.analysis.costs import Cost, cost
from opreg.analysis.costs.formulas import ceiling
from opreg.analysis.costs.report import sizes_text
from opreg.analysis.costs.units import parse_bytes, rounded
from opreg.cli.check import add_size_arguments, given_inputs
from opreg.cli.output import BAD_USAGE, FAILED, OK, CommandError, describe, emit, emit_json, report_error
from opreg.errors import OpError
from opreg.formats import load
from opreg.printable import counted, listed, shortened, table
from opreg.shapes import DimLike
from opreg.shapes.dim import symbols_of

if TYPE_CHECKING:
    from opreg.analysis.costs.counting import Gap, NodeCost

_SIZE = re.compile(r"([^\W\d][\w.]*)\s*=\s*([^\s,=]*)")
_MOST_NODES = 10


def add_at_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--at", nargs="+", action="extend", default=[], metavar="NAME=SIZE", help="put in sizes, as in batch=8 seq=128"
    )


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", metavar="FILE", help="an ONNX, GraphDef, .opg or .opz file")
    add_at_argument(parser)
    parser.add_argument("--fit", metavar="BYTES", help="the memory for parameters and activations, as in 2GB")
    parser.add_argument("--solve", metavar="NAME", help="find the largest value of this size that fits")
    add_size_arguments(parser)


def files_and_sizes(args: argparse.Namespace) -> tuple[list[str], dict[str, int]]:
    """`--at` takes every word that follows it, so a file may be among those."""
    files = list(args.files)
    sizes: dict[str, int] = {}
    for word in args.at:
        if "=" not in word and not word.isidentifier() and not word.isdecimal():
            files.append(word)
            continue
        pairs = _SIZE.findall(word)
        if _SIZE.sub("", word).strip(", \t") or not all(size.isdecimal() and len(size) < 20 for _, size in pairs):
            raise CommandError(f"--at takes NAME=SIZE with a whole number, as in batch=8; got {word!r}")
        for name, size in pairs:
            if sizes.setdefault(name, int(size)) != int(size):
                raise CommandError(f"--at gives {name} twice: as {sizes[name]} and as {size}")
    return files, sizes


def execute(args: argparse.Namespace) -> int:
    files, sizes = files_and_sizes(args)
    if not files:
        raise CommandError("a file is missing\nsee `opreg cost --help`")
    if args.solve and args.fit is None:
        raise CommandError("--solve needs the memory to fit in, as in --fit 2GB")
    if args.solve in sizes:
        raise CommandError(f"--solve looks for {args.solve}, so --at cannot give it")
    shapes, budget = given_inputs(args.input), None if args.fit is None else parse_bytes(args.fit)
    status, reports = OK, []
    for number, path in enumerate(files):
        try:
            general = cost(load(path), shapes, args.assume)
            found, fit = _fitted(general.at(**sizes) if sizes else general, budget, args.solve)
        except (OpError, OSError) as error:
            message = describe(error)
            report_error(message if path in message else f"{path}: {message}")
            reports.append({"file": path, "ok": False, "error": message})
            status = BAD_USAGE
            continue
        is_ok = not found.failures and (fit is None or fit.fits)
        status = max(status, OK if is_ok else FAILED)
        if args.json:
            details = {"formulas": figures_json(general), "fit": fit and attrs.asdict(fit)}
            reports.append({"file": path, "ok": is_ok, **_as_json(found), **details})
        else:
            emit([*[""] * bool(number), *_as_text(path, found), *([_fit_text(fit)] if fit else [])])
    if args.json:
        emit_json({"ok": status == OK, "files": reports})
    return status


@attrs.frozen
class _Fit:
    """With a size to `solve` for, `needed` is for its `largest` value."""

    bytes: int
    fits: bool
    needed: int | None
    solve: str | None
    largest: int | None


def _fitted(found: Cost, budget: int | None, name: str | None) -> tuple[Cost, _Fit | None]:
    if budget is None:
        return found, None
    largest = None if name is None else found.solve(name, budget)
    if name is not None and largest is None:
        return found, _Fit(budget, False, None, name, None)
    if name is not None and largest is not None:
        found = found.at(**{name: largest})
    needed = found.total_bytes()
    return found, _Fit(budget, needed <= budget, needed, name, largest)


def _fit_text(fit: _Fit) -> str:
    budget = rounded(fit.bytes, "B")
    if fit.needed is None:
        return f"no {fit.solve} fits in {budget}"
    needs = f"it needs {rounded(fit.needed, 'B')}"
    if fit.solve is not None:
        return f"the largest {fit.solve} that the model takes in {budget} is {fit.largest}: {needs}"
    return f"{'it fits' if fit.fits else 'it does not fit'} in {budget}: {needs}"


def _figure_text(figure: DimLike, unit: str = "") -> str:
    if not isinstance(figure, int):
        return f"{figure} bytes" if unit else str(figure)
    return rounded(figure, unit) + f" ({figure:,})" * (figure >= 1000)


def figure_texts(found: Cost) -> list[tuple[str, str]]:
    """The peak is the largest of many sums, so while sizes are open it reads best as one that covers them all."""
    macs_bound = "at least " if found.uncounted else "" if found.is_exact else "at most "
    peak_bound = "at least " if found.unsized else "at most " if len(found.peaks) > 1 else ""
    peak = found.peak_bytes if found.unsized else ceiling([peak.bytes for peak in found.peaks])
    return [
        ("multiply-adds", macs_bound + _figure_text(found.macs)),
        ("parameters", _figure_text(found.parameter_bytes, "B")),
        ("peak activations", peak_bound + _figure_text(peak, "B")),
    ]


def _as_text(path: str, found: Cost) -> Iterator[str]:
    yield f"{path} at {sizes_text(found.sizes)}" if found.sizes else path
    *lines, peak = table(figure_texts(found))
    is_located = len(found.peaks) == 1 and found.peaks[0].node
    yield from [*lines, f"{peak}, at {shortened(found.peaks[0].node, 100)!r}" if is_located else peak]
    used = {symbol.name for figure in (found.macs, found.peak_bytes) for symbol in symbols_of(figure)}
    yield from (f"  {name} is {meaning}" for name, meaning in found.names.items() if meaning and name in used)
    if costliest := _costliest(found)[:_MOST_NODES]:
        yield "costliest nodes"
        yield from table([_node_row(node, int(found.macs)) for node in costliest])
    yield from (f"error: {gap.op} {gap.node!r}: {gap.reason.splitlines()[0]}" for gap in found.failures[:1])
    yield from _gap_lines("not counted", found.uncounted)
    yield from _gap_lines("not in the peak", found.unsized)


def _costliest(found: Cost) -> list[NodeCost]:
    if not isinstance(found.macs, int) or not all(isinstance(node.macs, int) for node in found.nodes):
        return []
    return sorted((node for node in found.nodes if node.macs), key=lambda node: -int(node.macs))


def _node_row(node: NodeCost, whole: int) -> tuple[str, ...]:
    return f"{int(node.macs) / whole:6.1%}", rounded(int(node.macs)), node.op, repr(shortened(node.node, 100))


def _gap_lines(title: str, gaps: Sequence[Gap]) -> Iterator[str]:
    by_op: dict[str, list[Gap]] = {}
    for gap in gaps:
        by_op.setdefault(gap.op, []).append(gap)
    if by_op:
        yield title
    for op, alike in by_op.items():
        yield f"  {op}, in {counted(len(alike), 'node')}: {listed([repr(shortened(gap.node, 60)) for gap in alike])}"
        yield f"    {alike[0].reason.splitlines()[0]}"


def _figure_json(figure: DimLike) -> int | str:
    return figure if isinstance(figure, int) else str(figure)


def figures_json(found: Cost) -> dict[str, int | str]:
    figures = {"macs": found.macs, "parameter_bytes": found.parameter_bytes, "peak_bytes": found.peak_bytes}
    return {name: _figure_json(figure) for name, figure in figures.items()}


def _as_json(found: Cost) -> dict[str, Any]:
    nodes = _costliest(found) or found.nodes
    return {
        **figures_json(found),
        "is_exact": found.is_exact,
        "sizes": dict(found.sizes),
        "nodes": [{"node": node.node, "op": node.op, "macs": _figure_json(node.macs)} for node in nodes],
        "uncounted": list(map(attrs.asdict, found.uncounted)),
        "failures": list(map(attrs.asdict, found.failures)),
        "unsized": list(map(attrs.asdict, found.unsized)),
    }
