"""Draw a graph, with shapes on the edges and findings in red; or, without -o, print it as text."""

from __future__ import annotations

import argparse
import os

from opreg.analysis.checking import analyse
from opreg.analysis.drawing import MAX_DRAWN_NODES, choose_nodes, drawable_nodes, picture, render
from opreg.analysis.gate import judged
from opreg.cli.check import add_gate_arguments, add_size_arguments, finding_json, given_inputs, tensor_json
from opreg.cli.output import OK, CommandError, emit, emit_json
from opreg.formats import load
from opreg.formats.atomic import atomic_write

_KINDS = ("svg", "png", "pdf", "dot")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="an ONNX, GraphDef, .opg or .opz file")
    parser.add_argument("-o", "--output", metavar="FILE", help="write a picture: .svg, .png, .pdf or .dot")
    parser.add_argument(
        "--around", metavar="NODE", help="the centre of a partial picture; by default the first finding"
    )
    parser.add_argument(
        "--max-nodes", type=int, metavar="N", help=f"draw only part of a larger graph (default {MAX_DRAWN_NODES})"
    )
    add_size_arguments(parser)
    add_gate_arguments(parser)


def execute(args: argparse.Namespace) -> int:
    kind = os.path.splitext(args.output or "")[1][1:].lower()
    if args.output and kind not in _KINDS:
        raise CommandError(f"a picture is written as .{', .'.join(_KINDS)}, but the name is {args.output!r}")
    is_partial = bool(args.output or args.around or args.max_nodes is not None)
    if is_partial and not (args.output or args.json):
        raise CommandError("--around and --max-nodes choose the part of a picture; add -o graph.svg")
    analysis = judged(analyse(load(args.file), given_inputs(args.input), args.assume), args.gate, args.accepts)
    most = MAX_DRAWN_NODES if args.max_nodes is None else args.max_nodes
    nodes = choose_nodes(analysis, args.around, most) if is_partial else analysis.graph.nodes
    if args.output:
        digraph = picture(analysis, nodes)
        data = digraph.source.encode() if kind == "dot" else render(digraph, kind)
        with atomic_write(args.output) as file:
            file.write(data)
    if args.json:
        described = [
            {
                "name": node.name,
                "op": node.type,
                "inputs": [tensor.name for tensor in node.flat_inputs],
                "outputs": [tensor_json(tensor.name, tensor) for tensor in node.flat_outputs],
            }
            for node in nodes
        ]
        emit_json({"output": args.output, "nodes": described, "findings": list(map(finding_json, analysis.findings))})
    elif not args.output:
        emit(str(analysis.graph).split("\n"))
    elif len(nodes) < (total := len(drawable_nodes(analysis))):
        emit([f"{args.output} shows {len(nodes)} of {total} nodes; choose others with --around and --max-nodes"])
    return OK
