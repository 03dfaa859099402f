"""Rewrites the files that derive from the registry: the two references, the stub of `raw_ops`, the histories."""

import inspect
import re
from pathlib import Path

import numpy as np

import opreg
from opreg.formats.onnx.writing.lowering import find_form
from opreg.ops.export.shaping import LOST_CHECKS
from opreg.registry.ops import OPS
from opreg.registry.rules import DECOMPOSITIONS, GRADIENT_RULES, find_rule
from opreg.runtime.op_functions import op_signature, python_name
from opreg.schema.dtypes import dtype_name
from opreg.shapes import Shape
from tools import public_api
from tools.api_reference import api_reference, as_markdown

ROOT = Path(__file__).resolve().parents[1]
HISTORY = ROOT / "tests" / "op_history.jsonl"
ATTR_TYPES = {
    "int": "int",
    "float": "float",
    "bool": "bool",
    "string": "str",
    "type": "DTypeLike",
    "shape": "ShapeLike",
    "tensor": "TensorLike",
    "func": "Graph",
}
FOLDER_TITLES = {
    "array": "Arrays: shapes, slices, gathers and sorting",
    "control": "Control flow and checks",
    "math": "Arithmetic, reductions, linear algebra and random numbers",
    "nn": "Neural networks",
    "ragged": "Ragged tensors",
}

REFERENCE_HEAD = """\
# Op reference

`make generate` writes this page from the registry. Call an op as `opreg.raw_ops.<Op>(...)`; attrs that the inputs
determine, such as `T`, need not be given. `opreg ops NAME` also shows an op's kernels, and covers the `onnx::` ops.
[Custom ops](custom-ops.md) explains the notation. Every op can be [exported to ONNX](export.md), apart from those that
say otherwise here, and from calls on complex numbers.
"""
STUB_HEAD = """\
# Written by `make generate`, so that editors and type checkers know `opreg.raw_ops`.

from collections.abc import Callable, Sequence
from typing import Any as _Any  # `Any` is an op.
from typing import NamedTuple

from opreg.graph import Dense, DTypeLike, Graph, Node, TensorLike
from opreg.shapes import ShapeLike

def __getattr__(name: str) -> Callable[..., _Any]: ...
"""


def family_of(op_def, declared_in):
    """Its folder. What computes it tells best, since one file's helper may declare another's ops."""
    rule = find_rule(DECOMPOSITIONS, op_def)
    origins = [kernel.origin for kernel in opreg.list_kernels(op_def.name) if kernel.label == "reference"]
    module = origins[0].module if origins else rule.origin.module if rule else declared_in
    _, top, folder, *_ = module.split(".")
    return folder if top in ("ops", "kernels") else "array"  # The core declares Const and Placeholder.


def built_in_ops():
    """By name, with the module that declares each. Other domains' ops are registered only when a model needs them."""
    entries = {name: OPS.entries(name)[opreg.get_op(name).version] for name in opreg.list_ops() if "::" not in name}
    return {name: entry.origin.module for name, entry in entries.items() if entry.origin.is_default}


def own_doc(op_def):
    """Without what it would inherit from ONNX, which varies with the installed package."""
    return inspect.cleandoc(op_def._doc) or f"As ONNX's {op_def.inherit_onnx}."


def default_text(parameter):
    value = parameter.default
    if value is parameter.empty:
        return ""
    if isinstance(value, Shape):
        return f"={str(value)!r}"
    if isinstance(value, np.dtype):
        return f"={dtype_name(value)!r}"
    return "=..." if isinstance(value, np.ndarray) else f"={value!r}"


def call_text(op_def):
    parameters = list(op_signature(op_def).parameters.values())
    inputs = [p.name + default_text(p) for p in parameters[: len(op_def.inputs)]]
    given = [
        p
        for p, attr in zip(parameters[len(inputs) :], op_def.attrs, strict=False)
        if attr.name not in op_def.inferred_attrs
    ]
    attrs = [p.name + default_text(p) for p in given]
    outputs = ", ".join(arg.name for arg in op_def.outputs) or "()"
    return f"{op_def.name}({', '.join(inputs + ['*'] * bool(attrs) + attrs)}) -> {outputs}"


def gradient_text(op_def):
    rule = find_rule(GRADIENT_RULES, op_def)
    if rule is None and find_rule(DECOMPOSITIONS, op_def):
        return "Its gradient is that of the ops that define it"
    if rule is None or rule.value.function is None:
        return "Not differentiable"
    only_refuses = getattr(rule.value.function, "__annotations__", {}).get("return") == "NoReturn"
    return "Asking for its gradient is an error" if only_refuses else "Differentiable"


def export_text(op_def):
    """None for an op that `save("model.onnx")` writes in full."""
    if op_def.name in LOST_CHECKS.split() or not op_def.outputs:
        return "Left out of an ONNX export"
    is_written = not op_def.inputs or find_form(op_def) or find_rule(DECOMPOSITIONS, op_def)
    return None if is_written else "Cannot be exported to ONNX"


def reference_entry(op_def):
    lines = [f"### {op_def.name}", "", f"`{call_text(op_def)}`", "", as_markdown(own_doc(op_def)), ""]
    for title, items in (("Inputs", op_def.inputs), ("Outputs", op_def.outputs), ("Attrs", op_def.attrs)):
        if any(item.doc for item in items):
            lines += [f"- {title}:", *(f"  - `{item}` {as_markdown(item.doc)}".rstrip() for item in items)]
        elif items:
            lines.append(f"- {title}: {', '.join(f'`{item}`' for item in items)}")
    facts = [gradient_text(op_def)]
    if op_def.elementwise:
        facts.append("Elementwise")
    if op_def.stateful:
        facts.append("Stateful")
    if text := export_text(op_def):
        facts.append(text)
    if op_def.inherit_onnx:
        facts.append(f"ONNX: `{op_def.inherit_onnx}`")
    return "\n".join([*lines, f"- {'. '.join(facts)}.", ""])


def reference():
    folders = {}
    for name, module in built_in_ops().items():
        folder = family_of(opreg.get_op(name), module)
        folders.setdefault(FOLDER_TITLES.get(folder, folder.capitalize()), []).append(name)
    index, sections = ["| Family | Ops |", "|---|---|"], []
    for title, names in sorted(folders.items()):
        index.append(f"| {title} | {', '.join(f'[{name}](#{name.lower()})' for name in names)} |")
        sections += [f"## {title}\n", *(reference_entry(opreg.get_op(name)) for name in names)]
    return "\n".join([REFERENCE_HEAD, *index, "", *sections])


def stub_parameters(op_def):
    types = {python_name(arg.name): "Sequence[TensorLike]" if arg.is_list else "TensorLike" for arg in op_def.inputs}
    for attr in op_def.attrs:
        item = ATTR_TYPES.get(attr.item_kind, "_Any")
        types[python_name(attr.name)] = f"Sequence[{item}]" if attr.is_list else item
    optional = {python_name(arg.name) for arg in op_def.inputs if arg.is_optional}
    parts = []
    for parameter in op_signature(op_def).parameters.values():
        kind = types.get(parameter.name, "str")
        if (parameter.default is None or parameter.name in optional) and kind not in ("DTypeLike", "ShapeLike"):
            kind += " | None"
        parts.append(f"{parameter.name}: {kind}{default_text(parameter).replace('=', ' = ', 1)}")
    parts.insert(len(op_def.inputs), "*")
    return ", ".join(parts)


def output_type(arg):
    return "list[Dense]" if arg.is_list else "Dense"


def stub_entry(op_def):
    lines = []
    if len(op_def.outputs) > 1:
        result = f"_{op_def.name}Outputs"
        lines.append(f"class {result}(NamedTuple):")
        for arg in op_def.outputs:
            # A field may hide one of a tuple's two methods.
            comment = "  # type: ignore[assignment]" if hasattr(tuple, arg.name) else ""
            lines.append(f"    {arg.name}: {output_type(arg)}{comment}")
        lines.append("")
    else:
        result = output_type(op_def.outputs[0]) if op_def.outputs else "Node | None"
    doc = own_doc(op_def).replace("\\", "\\\\").replace('"', '\\"')
    doc = re.sub(r"\n(?=.)", "\n    ", doc)
    return "\n".join([*lines, f"def {op_def.name}({stub_parameters(op_def)}) -> {result}:", f'    """{doc}"""', ""])


def stub():
    return "\n".join([STUB_HEAD, *(stub_entry(opreg.get_op(name)) for name in built_in_ops())])


FILES = {"docs/ops.md": reference, "docs/api.md": api_reference, "opreg/raw_ops.pyi": stub}

if __name__ == "__main__":
    for path, render in FILES.items():
        (ROOT / path).write_text(render(), "utf-8", newline="\n")
    try:
        opreg.testing.check_compatibility(HISTORY, built_in_ops(), update=True)
        public_api.record()
    except AssertionError as error:
        raise SystemExit(error) from None
