"""Writes the reference of the Python API, from the signatures and docstrings of the public names."""

import inspect
import re

import numpy as np

import opreg
from tools import public_api

HEAD = """\
# Python API

`make generate` writes this page from the docstrings. It has every public name; the [op reference](ops.md) has
`opreg.raw_ops`. Functions on tensors take arrays, lists and numbers too, and the [ragged](ragged.md) ones that can.
Editors show the [types](typing.md).
"""
TENSOR_MODULES = (
    "opreg.ops.array",
    "opreg.ops.math",
    "opreg.ops.nn",
    "opreg.ops.ragged",
    "opreg.ops.control.debugging",
)


def as_markdown(text):
    """Keeps `*`, `<` and the like outside code from being read as markup."""
    parts = text.split("`")
    return "`".join(part if i % 2 else re.sub(r"([*<\[])", r"\\\1", part) for i, part in enumerate(parts))


def is_described(value):
    """Otherwise it is a constant, such as a dtype."""
    return callable(value) or inspect.ismodule(value) or isinstance(value, property)


def docstring(value):
    """Only its own, since one that it inherits from Python differs between versions."""
    return inspect.cleandoc(value.__doc__ or "")


def default_text(value):
    if isinstance(value, np.dtype):
        return f"opreg.{value.name}"
    is_plain = value is None or isinstance(value, bool | int | float | str | bytes | tuple)
    return repr(value) if is_plain else "..."


def call_text(name, value):
    if isinstance(value, property) or (inspect.isclass(value) and not public_api.is_made_by_programs(name, value)):
        return name
    parameters = inspect.signature(value).parameters
    words = [word for word in public_api.parameters(value) if word not in ("self", "cls")]
    words = [word + default_text(parameters[word[:-1]].default) if word.endswith("=") else word for word in words]
    return f"{name}({', '.join(words)})"


def members_of(path, cls, surface):
    for name in sorted(dir(cls)):
        member = inspect.getattr_static(cls, name)
        function = member.fget if isinstance(member, property) else getattr(cls, name)
        if f"{path}.{name}" in surface and str(getattr(function, "__module__", "")).startswith("opreg."):
            yield name, getattr(cls, name)


def entry(paths, value, surface):
    first, *aliases = paths
    lines = [f"### {first}", ""]
    if (call := call_text(first.rpartition(".")[2], value)).endswith(")"):
        lines += [f"`{call}`", ""]
    lines += [as_markdown(docstring(value)), ""]
    if aliases:
        lines += [f"Also {', '.join(f'`{alias}`' for alias in aliases)}.", ""]
    members = list(members_of(first, value, surface)) if inspect.isclass(value) else []
    for name, member in members:
        text = as_markdown(" ".join(docstring(member).split()))
        lines.append(f"- `{call_text(name, member)}`{': ' * bool(text)}{text}")
    return "\n".join(lines + [""] * bool(members))


def section_of(path, value):
    namespace = path.rpartition(".")[0]
    if namespace != "opreg":
        return namespace
    is_on_tensors = inspect.isfunction(value) and value.__module__.startswith(TENSOR_MODULES)
    return "opreg: functions on tensors" if is_on_tensors else "opreg"


def api_reference():
    surface, found = public_api.surface(), sorted(public_api.members("opreg", opreg), key=lambda m: m[0].count("."))
    paths, constants = {}, {}
    for path, value in found:
        if not is_described(value):
            constants.setdefault(section_of(path, value), []).append(f"`{path}`")
        elif not inspect.ismodule(value):
            paths.setdefault(id(value), (value, []))[1].append(path)
    namespaces = {path: value for path, value in found if inspect.ismodule(value) and value is not opreg.raw_ops}
    sections = {title: [] for title in ("opreg", "opreg: functions on tensors", *sorted(namespaces))}
    for title, module in namespaces.items():
        sections[title].append(as_markdown(docstring(module)) + "\n")
    for title, names in constants.items():
        sections[title].append(f"Constants: {', '.join(names)}.\n")
    for value, names in sorted(paths.values(), key=lambda item: item[1][0].lower() + item[1][0]):
        sections[section_of(names[0], value)].append(entry(names, value, surface))
    index = " · ".join(f"[{title}](#{re.sub('[.:]', '', title).replace(' ', '-')})" for title in sections)
    return "\n".join([HEAD, index, "", *(f"## {title}\n\n" + "\n".join(texts) for title, texts in sections.items())])
