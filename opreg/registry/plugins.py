"""What the registry loads on its first use: opreg's own kernels and shape functions, then plug-in packages."""

from __future__ import annotations

import importlib
import pkgutil
import sys
import threading
import warnings
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from opreg.isolation import call_locked

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint


class Plugin(NamedTuple):
    name: str
    target: str
    error: str | None


_plugins: list[Plugin] = []
_lock = threading.RLock()
_waiting: list[EntryPoint] | None = None
_is_loading = _is_done = False


def import_families(folder: str) -> None:
    """Importing a module registers its contents. ONNX ops are registered when a model first needs them."""
    for module in pkgutil.iter_modules(importlib.import_module(f"opreg.{folder}").__path__):
        if module.name != "onnx" or folder == "ops":
            importlib.import_module(f"opreg.{folder}.{module.name}")


@cache
def _entry_points() -> list[EntryPoint]:
    from importlib.metadata import entry_points

    return sorted(entry_points(group="opreg.plugins"), key=lambda point: point.name)


def load_for(op: str) -> None:
    """Loads all that may attach to `op`. None of opreg's own families has a `domain::Op`, so a model may need none."""
    if not _is_done and ("::" not in op or _entry_points()):
        load_plugins()


def load_plugins() -> list[Plugin]:
    """The packages at the `opreg.plugins` entry point. Finding them would double the time of `import opreg`."""
    if _is_done:
        return _plugins
    for name, target, error in call_locked(_lock, _load_waiting):
        if error:
            warnings.warn(f"the opreg plug-in {name!r} ({target}) is broken: {error}", stacklevel=2)
    return _plugins


def _load_waiting() -> list[Plugin]:
    """The plug-ins that this call has loaded."""
    global _is_loading, _is_done, _waiting
    if _is_loading or _is_done:
        return []
    _is_loading, start = True, len(_plugins)
    try:
        if _waiting is None:
            import_families("shape_fns")
            import_families("kernels")
            _waiting = list(_entry_points())
        # A package that is itself making this first use, as it is imported, has its turn at a later one.
        for point in [point for point in _waiting if not _is_being_imported(_package_of(point))]:
            _plugins.append(Plugin(point.name, point.value, _load(point)))
            _waiting.remove(point)
        _is_done = not _waiting
    finally:
        _is_loading = False  # After Ctrl-C, the next use goes on.
    return _plugins[start:]


def _package_of(point: EntryPoint) -> str:
    return point.value.partition(":")[0].partition(".")[0].strip()


def _is_being_imported(package: str) -> bool:
    modules = [module for name, module in list(sys.modules.items()) if name.partition(".")[0] == package]
    return any(getattr(getattr(module, "__spec__", None), "_initializing", False) for module in modules)


def _load(point: EntryPoint) -> str | None:
    """What went wrong, if anything did."""
    from opreg.registry.store import all_or_nothing

    try:
        with all_or_nothing(_package_of(point)):
            if callable(loaded := point.load()):
                loaded()
    except (Exception, SystemExit) as error:
        return f"{type(error).__name__}: {error}"
    return None
