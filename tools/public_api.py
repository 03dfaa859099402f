"""Records what programs may call, so that a change which would break one of them fails a test."""

import argparse
import inspect
import json
import re
from pathlib import Path

import opreg
from opreg import cli

ROOT = Path(__file__).resolve().parents[1]
RECORD = ROOT / "tests" / "public_api.jsonl"
GENERATED = ("api.md", "ops.md")
# Programs are handed these, and do not make them.
HANDED_OUT = {"Cost", "Diff", "Dim", "Finding", "FuzzReport", "InferenceContext", "Node", "OpDef", "Report", "Tensor"}


def parameters(value):
    """As they are written in Python, with `=` after those that have a default."""
    try:
        found = inspect.signature(value).parameters.values()
    except (TypeError, ValueError):
        return []
    names = []
    for p in found:
        if p.kind is p.KEYWORD_ONLY and not any(name.startswith("*") for name in names):
            names.append("*")
        stars = {p.VAR_POSITIONAL: "*", p.VAR_KEYWORD: "**"}.get(p.kind, "")
        names.append(stars + p.name + "=" * (p.default is not p.empty))
    return names


def members(path, module):
    for name in module.__all__:
        value = getattr(module, name)
        yield f"{path}.{name}", value
        if inspect.ismodule(value) and value is not opreg.raw_ops:  # Ops have a history of their own.
            yield from members(f"{path}.{name}", value)


def is_made_by_programs(name, value):
    return name not in HANDED_OUT and not (inspect.isclass(value) and issubclass(value, Exception))


def flags():
    for name, command in cli._COMMANDS.items():
        parser = argparse.ArgumentParser(add_help=False)
        command.add_arguments(parser)
        yield from (f"opreg {name} {flag}" for action in parser._actions for flag in action.option_strings)


def surface():
    """Each name in an `__all__`, each method that the docs name, and each flag, with its parameters."""
    pages = "".join(page.read_text("utf-8") for page in (ROOT / "docs").glob("*.md") if page.name not in GENERATED)
    documented = set(re.findall(r"[.`]([a-z]\w*)", pages))
    found = {flag: [] for flag in flags()}
    for path, value in members("opreg", opreg):
        found[path] = parameters(value) if is_made_by_programs(path.rpartition(".")[2], value) else []
        if inspect.isclass(value) and not issubclass(value, Exception):
            found |= {f"{path}.{name}": parameters(getattr(value, name)) for name in documented & set(dir(value))}
    return dict(sorted(found.items()))


def accepts_calls_to(old, new):
    """Whether every call that fitted the parameters `old` fits `new`."""

    def positional(names):
        return [name.rstrip("=") for name in names[: next((i for i, n in enumerate(names) if n[0] == "*"), None)]]

    kept = all(name in new or f"{name}=" in new for name in old if name != "*")
    adds_no_demand = all(name in old or name.endswith("=") or name.startswith("*") for name in new)
    return kept and adds_no_demand and positional(new)[: len(positional(old))] == positional(old)


def recorded():
    """Each name with each list of parameters that it has had. Lines are only ever added."""
    return [tuple(json.loads(line)) for line in RECORD.read_text("utf-8").splitlines()]


def breaks(old, new):
    return [name for name, parameters in old if name not in new or not accepts_calls_to(parameters, new[name])]


def unrecorded():
    known = recorded()
    return [entry for entry in surface().items() if entry not in known]


def record():
    assert not (broken := breaks(recorded(), surface())), f"programs that use these would break: {broken}"
    lines = [f"{json.dumps(entry)}\n" for entry in unrecorded()]
    with RECORD.open("a", encoding="utf-8", newline="\n") as file:
        file.writelines(lines)
