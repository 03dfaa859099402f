"""Compare two versions of a model, and fail if the new one breaks a caller of the old."""

from __future__ import annotations

import argparse
from collections.abc import Iterator, Mapping

import attrs

from opreg.analysis.costs import Cost
from opreg.analysis.costs.report import sizes_text
from opreg.analysis.diffs import Diff, diff
from opreg.cli.check import add_size_arguments, given_inputs
from opreg.cli.cost import add_at_argument, figure_texts, figures_json, files_and_sizes
from opreg.cli.output import FAILED, OK, CommandError, emit, emit_json
from opreg.errors import ShapeError
from opreg.formats import load
from opreg.printable import counted, table

_MOST_ALIKE = 5  # A decoder's caches all change together.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "opreg diff OLD NEW [options]"
    parser.add_argument("files", nargs="*", metavar="OLD NEW", help="ONNX, GraphDef, .opg or .opz files")
    add_at_argument(parser)
    add_size_arguments(parser)


def execute(args: argparse.Namespace) -> int:
    files, sizes = files_and_sizes(args)
    if len(files) != 2:
        raise CommandError(f"diff takes two files, OLD and NEW, got {len(files)}\nsee `opreg diff --help`")
    found = diff(load(files[0]), load(files[1]), given_inputs(args.input), args.assume)
    old, new = _costs_at(found, sizes)
    if args.json:
        costs = {"old": figures_json(old), "new": new and figures_json(new)}
        changes = list(map(attrs.asdict, found.changes))
        emit_json({"ok": not found.is_breaking, "old": files[0], "new": files[1], "changes": changes, "costs": costs})
    else:
        emit([*_change_lines(found), *_cost_lines(old, new), f"{files[0]} -> {files[1]}: {_summary(found)}"])
    return FAILED if found.is_breaking else OK


def _costs_at(found: Diff, sizes: Mapping[str, int]) -> tuple[Cost, Cost | None]:
    """None for a new model that refuses the sizes."""
    old, new = found.old_cost, found.new_cost
    if not sizes:
        return old, new
    old = old.at(**{name: size for name, size in sizes.items() if name in old.names or name not in new.names})
    try:
        return old, new.at(**{name: size for name, size in {**old.sizes, **sizes}.items() if name in new.names})
    except ShapeError:
        return old, None


def _change_lines(found: Diff) -> Iterator[str]:
    groups: dict[tuple[str, str], list[str]] = {}
    for change in found.changes:
        groups.setdefault((change.effect, change.kind), []).append(str(change))
    for (effect, kind), texts in groups.items():
        yield from (line for text in texts[:_MOST_ALIKE] for line in text.split("\n"))
        if len(texts) > _MOST_ALIKE:
            yield f"{effect}: and {counted(len(texts) - _MOST_ALIKE, f'more {kind}')}, which --json lists"


def _cost_lines(old: Cost, new: Cost | None) -> Iterator[str]:
    at = f" at {sizes_text(old.sizes)}" if old.sizes else ""
    if new is None:
        yield f"costs{at}: the new model refuses these sizes"
        return
    if old.failures or new.failures:
        yield "costs: not compared, since a model fails"
        return
    before, after = figures_json(old), figures_json(new)
    rows = []
    for key, (label, was), (_, now) in zip(before, figure_texts(old), figure_texts(new), strict=True):
        a, b = before[key], after[key]
        if was != now:
            growth = f", {b / a - 1:+.1%}" if isinstance(a, int) and isinstance(b, int) and a else ""
            rows += [(label, "was", was), ("", "is", now + growth)]
    yield f"costs{at}" if rows else f"costs{at}: the same"
    yield from table(rows)
    if uncounted := dict.fromkeys(gap.op for gap in (*old.uncounted, *new.uncounted)):
        yield f"  not counted: {', '.join(uncounted)}"


def _summary(found: Diff) -> str:
    effects = [change.effect for change in found.changes]
    if "breaking" in effects:
        return counted(effects.count("breaking"), "breaking change")
    return (
        "no breaking change was found, but not all could be compared" if "unknown" in effects else "no breaking changes"
    )
