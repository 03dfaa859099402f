"""List ops, or show one op's signature, doc, kernels and gradient."""

from __future__ import annotations

import argparse
import fnmatch
import inspect
from collections.abc import Iterator
from typing import Any

from opreg.cli.output import OK, CommandError, emit, emit_json
from opreg.domains import runtime_op_names
from opreg.errors import did_you_mean
from opreg.extras import import_extra
from opreg.printable import shortened, table
from opreg.registry.kernels import list_kernels
from opreg.registry.ops import find_op, get_op, list_ops, versions_of
from opreg.registry.rules import DECOMPOSITIONS, GRADIENT_RULES, SHAPE_RULES, find_rule
from opreg.registry.store import Entry
from opreg.schema.op_def import OpDef


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "pattern", nargs="?", default="", metavar="PATTERN", help="a name, part of one, or a glob such as 'onnx::*Pool'"
    )


def _is_builtin(name: str) -> bool:
    return all(entry.origin.is_default for entry in versions_of(name).values())


def _known_names(pattern: str) -> list[str]:
    # Which of opreg's `domain::` ops are registered depends on what the process has loaded before.
    names = {name for name in list_ops() if not ("::" in name and _is_builtin(name))}
    if "onnx" in pattern.lower() or "microsoft" in pattern.lower():
        import_extra("onnx", "onnx")
        from opreg.formats.onnx.schemas import declared_names

        names.update(declared_names(), (name for name in runtime_op_names() if find_op(name)))
    return sorted(names)


def _matches(pattern: str, names: list[str]) -> list[str]:
    if pattern in names:
        return [pattern]
    wanted = pattern.lower() if any(c in pattern for c in "*?[") else f"*{pattern.lower()}*"
    # Without underscores, so that `gather_nd` finds GatherNd.
    return [name for name in names if fnmatch.fnmatchcase(name.lower().replace("_", ""), wanted.replace("_", ""))]


def execute(args: argparse.Namespace) -> int:
    names = _known_names(args.pattern)
    if not (found := _matches(args.pattern, names)):
        raise CommandError(f"no op matches {args.pattern!r}{did_you_mean(args.pattern, names)}")
    ops = [_facts(get_op(name)) for name in found]
    if args.json:
        emit_json({"ops": ops})
    elif len(ops) == 1:
        emit(_details(ops[0]))
    else:
        emit(table([(op["name"], _summary(op["doc"])) for op in ops], indent=""))
    return OK


def _summary(doc: str) -> str:
    sentence = " ".join(doc.split("\n\n")[0].split()).split(". ")[0].removesuffix(".")
    return sentence if len(sentence) <= 88 else f"{sentence[:85]}..."


def _rule(entry: Entry[Any] | None) -> str | None:
    if entry is None:
        return None
    if (function := getattr(entry.value, "function", entry.value)) is None:
        return "not differentiable"
    name = getattr(function, "__name__", type(function).__name__)
    return f"{name} in {entry.origin.module}" if entry.origin.is_default else f"{name} at {entry.origin}"


def _facts(op: OpDef) -> dict[str, Any]:
    inputs, outputs = (
        [{"name": arg.name, "spec": str(arg), "doc": op.arg_doc(arg)} for arg in args]
        for args in (op.inputs, op.outputs)
    )
    attrs = [{"name": a.name, "spec": str(a), "doc": a.doc, "inferred": a.name in op.inferred_attrs} for a in op.attrs]
    decomposition = _rule(find_rule(DECOMPOSITIONS, op))
    inherited = "that of the decomposition" if decomposition else None
    return {
        "name": op.name,
        "signature": str(op),
        "versions": sorted(versions_of(op.name)),
        "stateful": op.stateful,
        "doc": inspect.cleandoc(op.doc),
        "inputs": inputs,
        "outputs": outputs,
        "attrs": attrs,
        "shape_fn": _rule(find_rule(SHAPE_RULES, op)) or inherited,
        "kernels": [str(kernel) for kernel in list_kernels(op.name) if kernel.version in (None, op.version)],
        "decomposition": decomposition,
        "gradient": _rule(find_rule(GRADIENT_RULES, op)) or inherited,
    }


def _short_doc(item: dict[str, Any]) -> str:
    return " ".join(item["doc"].split()) or ("(inferred)" if item.get("inferred") else "")


def _details(op: dict[str, Any]) -> Iterator[str]:
    inputs, outputs = ([arg["name"] for arg in op[part]] for part in ("inputs", "outputs"))
    attrs = [attr["name"] for attr in op["attrs"] if not attr["inferred"]]
    parameters = [*inputs, "*", *attrs] if attrs else inputs
    yield f"{op['name']}({', '.join(parameters)}) -> {', '.join(outputs) or '()'}"
    yield from ["", *(f"  {line}".rstrip() for line in op["doc"].splitlines()), ""] if op["doc"] else [""]
    for part in ("inputs", "outputs", "attrs"):
        if rows := [(shortened(item["spec"], 200), _short_doc(item)) for item in op[part]]:
            yield from [part, *table(rows)]
    yield from ["kernels", *(f"  {kernel}" for kernel in op["kernels"] or ["none"])]
    rows = [("shape function", op["shape_fn"] or "none"), ("gradient", op["gradient"] or "none")]
    if op["decomposition"]:
        rows.append(("decomposition", op["decomposition"]))
    if op["stateful"]:
        rows.append(("stateful", "yes"))
    if op["versions"] != [1]:
        rows.append(("versions", ", ".join(map(str, op["versions"]))))
    yield from table(rows, indent="")
