"""Run a graph on feeds from .npy, .npz or JSON files."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from typing import Any

import numpy as np

from opreg.cli.check import tensor_json
from opreg.cli.output import FAILED, OK, CommandError, describe, emit, emit_json
from opreg.errors import OpError, did_you_mean
from opreg.formats import load
from opreg.formats.feed_files import RESULT_SUFFIXES, join_parts, read_feed_file, write_results
from opreg.formats.json_values import from_json, parse_json, to_json
from opreg.graph.composite import Composite, leaves_of
from opreg.graph.copying import ancestors
from opreg.graph.core_ops import PLACEHOLDER
from opreg.graph.graph import Graph
from opreg.graph.interface import named_inputs, named_outputs, spec_text
from opreg.printable import shortened


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="an ONNX, GraphDef, .opg or .opz file")
    parser.add_argument(
        "--feed", action="append", default=[], metavar="[NAME=]DATA",
        help="NAME=x.npy, NAME=x.json or NAME='[1, 2]'; or an .npz or JSON file (- for stdin) of inputs by name",
    )  # fmt: skip
    parser.add_argument(
        "--fetch", action="append", default=[], metavar="TENSOR", help="compute this, rather than the graph's outputs"
    )
    parser.add_argument("-o", "--output", metavar="FILE", help="write the results as .npy, .npz or .json")


def execute(args: argparse.Namespace) -> int:
    if args.output and not args.output.lower().endswith(RESULT_SUFFIXES):
        raise CommandError(f"results are written as {', '.join(RESULT_SUFFIXES)}, but the name is {args.output!r}")
    graph = load(args.file)
    fetches = {name: graph.tensor(name) for name in args.fetch} or named_outputs(graph)
    if not fetches:
        raise CommandError(f"{args.file} has no outputs; name a tensor with --fetch")
    feeds = _read_feeds(graph, args.feed)
    _check_fed(graph, fetches, feeds)
    try:
        with redirect_stdout(sys.stderr):  # What a kernel prints must not get into the results.
            results = graph.run(fetches, {name: _converted(graph, name, value) for name, value in feeds.items()})
    except (OpError, MemoryError) as error:
        raise CommandError(describe(error), FAILED) from None
    if args.output:
        write_results(args.output, results)
    if args.json:
        values = {} if args.output else {name: {"value": to_json(value)} for name, value in results.items()}
        emit_json({"outputs": [tensor_json(name, value) | values.get(name, {}) for name, value in results.items()]})
    else:
        emit(_as_text(results, shows_values=not args.output))
    return OK


def _check_fed(graph: Graph, fetches: dict[str, Any], feeds: dict[str, Any]) -> None:
    """A run would say the same, but of the parts of a ragged input, and without the shapes."""
    fed = {tensor.op for name in feeds for tensor in leaves_of(graph.tensor(name))}
    unfed = {node for node in ancestors(t.op for t in leaves_of(fetches)) if node.type == PLACEHOLDER} - fed
    inputs = named_inputs(graph).items()
    if missing := [f"{name} ({spec_text(value)})" for name, value in inputs if leaves_of(value)[0].op in unfed]:
        raise CommandError(f"this run needs a --feed for {', '.join(missing)}", FAILED)


def _converted(graph: Graph, name: str, value: Any) -> Any:
    return value if isinstance(value, np.ndarray | Composite) else from_json(value, graph.tensor(name), name)


def _read_feeds(graph: Graph, options: list[str]) -> dict[str, Any]:
    inputs, feeds = named_inputs(graph), {}
    known = {*inputs, *(name for tensor in graph.inputs for name in (tensor.name, f"{tensor.op.name}:0"))}
    for option in options:
        for name, value in _read_option(option, inputs, known).items():
            if name not in known:
                hint = did_you_mean(name, inputs) or f"; it has {', '.join(inputs) or 'none'}"
                raise CommandError(f"the graph has no input {name!r:.200}{hint}")
            if name in feeds:
                raise CommandError(f"{name!r} is fed twice")
            feeds[name] = value
    return feeds


def _read_option(option: str, inputs: dict[str, Any], known: set[str]) -> dict[str, Any]:
    # Names, paths and JSON may all hold a `=`, so the graph and the file system decide where the name ends.
    name = max((name for name in known if option.startswith(f"{name}=")), key=len, default=None)
    if name is None and "=" in option and not os.path.exists(option) and not option.lstrip().startswith("{"):
        return {option.partition("=")[0]: None}
    source = option if name is None else option[len(name) + 1 :]
    is_file = source == "-" or os.path.exists(source) or source.lower().endswith(RESULT_SUFFIXES)
    if is_file or (name is None and not source.lstrip().startswith(("{", "["))):
        data = read_feed_file(source)
    else:
        data = parse_json(source, f"--feed {name or ''}".rstrip() + " (which names no file)")
    if not isinstance(data, dict):
        if name is None and len(inputs) != 1:
            raise CommandError(f"say which input {source!r:.200} is for, as in --feed NAME={source:.200}")
        return {name or next(iter(inputs)): data}
    data = join_parts(data, inputs)
    if name is not None and name not in data and len(data) != 1:
        raise CommandError(f"{source:.200} has no entry {name!r}; it has {', '.join(data) or 'none'}")
    return data if name is None else {name: data[name] if name in data else next(iter(data.values()))}


def _as_text(results: dict[str, Any], shows_values: bool) -> Iterator[str]:
    for name, value in results.items():
        yield f"{name}: {spec_text(value)}"
        if shows_values:
            is_numeric = isinstance(value, np.ndarray) and value.dtype.names is None
            text = np.array2string(value, 116, separator=", ") if is_numeric else shortened(str(to_json(value)), 2000)
            yield from (f"  {line}".rstrip() for line in text.split("\n"))
