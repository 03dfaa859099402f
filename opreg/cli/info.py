"""Print the version, the threads, the plug-ins, and whether the C kernels loaded."""

from __future__ import annotations

import argparse
import os
import platform
import shutil
from importlib import metadata
from typing import Any

import attrs
import numpy as np

import opreg
from opreg.cli.output import OK, emit, emit_json
from opreg.kernels import native
from opreg.kernels.native import settings
from opreg.printable import table
from opreg.registry import list_kernels, list_ops
from opreg.registry.plugins import load_plugins
from opreg.version import __version__

_EXTRAS = {"onnx": "onnx", "graphdef": "protobuf", "arrow": "pyarrow", "show": "graphviz"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It has only the common ones."""


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def execute(args: argparse.Namespace) -> int:
    ops = list_ops()
    facts: dict[str, Any] = {
        "version": __version__,
        "path": os.path.dirname(opreg.__file__),
        "python": platform.python_version(),
        "numpy": np.__version__,
        "platform": f"{platform.system()} {platform.machine()}",
        "threads": native.get_num_threads(),
        "instruction_set": settings.get_instruction_set() or None,
        "native": native.load_error is None,
        "native_error": native.load_error,
        "native_ops": [op for op in ops if any(kernel.is_native for kernel in list_kernels(op))],
        "ops": len(ops),
        "extras": {extra: _version(package) for extra, package in _EXTRAS.items()},
        "dot": shutil.which("dot"),
        "plugins": [attrs.asdict(plugin) for plugin in load_plugins()],
    }
    if args.json:
        emit_json(facts)
    else:
        emit(table(_rows(facts), indent=""))
    return OK


def _rows(facts: dict[str, Any]) -> list[tuple[str, str]]:
    missing = f"missing ({facts['native_error']}); the NumPy kernels run instead. Install again with a C compiler"
    rows = [
        ("opreg", f"{facts['version']} in {facts['path']}"),
        ("Python", f"{facts['python']} with NumPy {facts['numpy']} on {facts['platform']}"),
        ("C kernels", f"loaded, for {len(facts['native_ops'])} ops" if facts["native"] else missing),
        ("instructions", facts["instruction_set"] or "no fused loops"),
        ("threads", str(facts["threads"])),
        ("ops", f"{facts['ops']}, apart from ONNX's, which are registered on use"),
    ]
    for extra, version in facts["extras"].items():
        state = f"{_EXTRAS[extra]} {version}" if version else "not installed"
        if extra == "show" and not facts["dot"]:
            state += ", but no dot program"
        rows.append((f"extra {extra}", state))
    for plugin in facts["plugins"]:
        state = f" is broken: {plugin['error']}" if plugin["error"] else ""
        rows.append(("plug-in", f"{plugin['name']} ({plugin['target']}){state}"))
    if not facts["plugins"]:
        rows.append(("plug-ins", "none"))
    return rows
