"""Make the batch or length that an export baked in dynamic, or fix dynamic sizes."""

from __future__ import annotations

import argparse
from collections.abc import Iterator

import attrs

from opreg.analysis.fixing import Fix, FixError, fix
from opreg.cli.check import given_shapes
from opreg.cli.output import FAILED, OK, emit, emit_json, report_error
from opreg.printable import counted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="an ONNX model, which is left as it is")
    parser.add_argument(
        "--input", action="append", default=[], metavar="NAME=SHAPE", help="a shape to take, as in ids=[batch,128]"
    )
    parser.add_argument("--batch", metavar="DIM", help="the dim whose samples are independent; '' if there is none")
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help="where to write the result")


def execute(args: argparse.Namespace) -> int:
    try:
        result = fix(args.file, args.output, given_shapes(args.input), batch=args.batch)
    except FixError as error:
        report_error(f"cannot fix {args.file}, so nothing was written\n{error}")
        if args.json:
            emit_json({"ok": False, "file": args.file, "node": error.node, "op": error.op, "reason": error.message})
        return FAILED
    if args.json:
        emit_json({"ok": True, "file": args.file, "output": args.output, **attrs.asdict(result)})
    else:
        emit(_as_text(args.output, result))
    return OK


def _as_text(output: str, result: Fix) -> Iterator[str]:
    for title, items in (("edits", result.edits), ("the result", result.checks)):
        if items:
            yield from [title, *(f"  {item}" for item in items)]
    yield from (f"warning: {doubt}" for doubt in result.doubts)
    yield f"wrote {output}: {counted(len(result.edits), 'edit')}"
