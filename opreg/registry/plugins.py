"""Packages that add ops through the `opreg.plugins` entry point."""

from __future__ import annotations

import threading
import warnings
from typing import NamedTuple


class Plugin(NamedTuple):
    name: str
    target: str
    error: str | None


_plugins: list[Plugin] = []
_lock = threading.RLock()
_is_started = _is_done = False


def load_plugins() -> list[Plugin]:
    """Loads them on the registry's first use, since finding them would double the time of `import opreg`."""
    global _is_started, _is_done
    if not _is_done:
        with _lock:
            if not _is_started:
                _is_started = True
                try:
                    _load_all()
                finally:
                    _is_done = True
    return _plugins


def _load_all() -> None:
    from importlib.metadata import entry_points

    for point in entry_points(group="opreg.plugins"):
        failure = None
        try:
            if callable(loaded := point.load()):
                loaded()
        except Exception as error:
            failure = f"{type(error).__name__}: {error}"
            warnings.warn(f"the opreg plug-in {point.name!r} ({point.value}) is broken: {failure}", stacklevel=2)
        _plugins.append(Plugin(point.name, point.value, failure))
