"""The one loader: domains, which load when one of their ops is first asked for, and plug-in packages."""

from __future__ import annotations

import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, TypeAlias

import attrs

from opreg.isolation import call_locked
from opreg.registry.store import add_default_package, undoing

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint


@attrs.frozen
class Plugin:
    name: str
    target: str
    error: str | None


_lock = threading.RLock()
Loader: TypeAlias = Callable[[str], object]
# By a domain or an op, and by whether it is for runs.
_loaders: dict[tuple[str, bool], Loader | None] = {}
_loaded: set[tuple[str, bool]] = set()
_loading: set[tuple[str, bool]] = set()
_plugins: list[Plugin] = []
_waiting: list[EntryPoint] | None = None
_is_loading_plugins = _has_all_plugins = False


def add_domain(domain: str, load: Loader, *, package: str, load_runs: Loader | None = None) -> None:
    """Has `load(name)` called once for each op `domain::X` that is asked for, to register it and its rules.

    `load_runs` may register all but the declaration and the shape function, so that a check need not wait for that.
    What the modules of `package` register are defaults: they outlive a `registry_scope`, and a program's own rules win
    over them. opreg's own ops are the domain "".
    """
    add_default_package(package)
    _loaders[domain, False], _loaders[domain, True] = load, load_runs
    _loaded.clear()


def load_for(op: str, runs: bool = False) -> None:
    """Loads the op's declaration and shape function, and for `runs` all else that may attach to it."""
    if (op, runs) not in _loaded:
        call_locked(_lock, _load_op, op, runs)
    # None of opreg's own families has a `domain::Op`, so a model that is only checked may need none of them.
    if not _has_all_plugins and ("::" not in op or _entry_points()):
        load_plugins()


def _load_op(op: str, runs: bool) -> None:
    if runs:
        _load_op(op, False)
    if (op, runs) in _loaded or (op, runs) in _loading:
        return
    try:
        _loading.add((op, runs))
        if load := _loaders.get((op.rpartition("::")[0], runs)):
            load(op)
        _loaded.add((op, runs))
    finally:
        _loading.discard((op, runs))  # After Ctrl-C, the next use goes on.


@cache
def _entry_points() -> list[EntryPoint]:
    from importlib.metadata import entry_points  # It would add half to the time of `import opreg`.

    return sorted(entry_points(group="opreg.plugins"), key=lambda point: point.name)


def load_plugins() -> list[Plugin]:
    """Loads opreg's own families, and then the packages at the `opreg.plugins` entry point."""
    if _has_all_plugins:
        return _plugins
    for plugin in call_locked(_lock, _load_waiting):
        if plugin.error:
            warnings.warn(
                f"the opreg plug-in {plugin.name!r} ({plugin.target}) is broken: {plugin.error}", stacklevel=2
            )
    return _plugins


def _load_waiting() -> list[Plugin]:
    """The plug-ins that this call has loaded."""
    global _is_loading_plugins, _has_all_plugins, _waiting
    if _is_loading_plugins or _has_all_plugins:
        return []
    start = len(_plugins)
    try:
        _is_loading_plugins = True
        if _waiting is None:
            _load_op("", True)
            _waiting = list(_entry_points())
        # A package that is itself making this first use, as it is imported, has its turn at a later one.
        for point in [point for point in _waiting if not _is_being_imported(_package_of(point))]:
            _plugins.append(Plugin(point.name, point.value, _load(point)))
            _waiting.remove(point)
        _has_all_plugins = not _waiting
    finally:
        _is_loading_plugins = False
    return _plugins[start:]


def _package_of(point: EntryPoint) -> str:
    return point.value.partition(":")[0].partition(".")[0].strip()


def _is_being_imported(package: str) -> bool:
    modules = [module for name, module in list(sys.modules.items()) if name.partition(".")[0] == package]
    return any(getattr(getattr(module, "__spec__", None), "_initializing", False) for module in modules)


def _load(point: EntryPoint) -> str | None:
    """What went wrong, if anything did."""
    try:
        with undoing(_package_of(point)):
            if callable(loaded := point.load()):
                loaded()
    except (Exception, SystemExit) as error:
        return f"{type(error).__name__}: {error}"
    return None


@contextmanager
def registry_scope() -> Iterator[None]:
    """Undoes, on leaving, every registration made inside."""
    load_plugins()
    with undoing():
        yield
