"""What the registry loads on its first use: opreg's own kernels and shape functions, then plug-in packages."""

from __future__ import annotations

import importlib
import pkgutil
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


def import_families(folder: str) -> None:
    """Importing a module registers its contents. ONNX ops are registered when a model first needs them."""
    for module in pkgutil.iter_modules(importlib.import_module(f"opreg.{folder}").__path__):
        if module.name != "onnx" or folder == "ops":
            importlib.import_module(f"opreg.{folder}.{module.name}")


def load_plugins() -> list[Plugin]:
    """The packages at the `opreg.plugins` entry point. Finding them would double the time of `import opreg`."""
    global _is_started, _is_done
    if not _is_done:
        with _lock:
            if not _is_started:
                _is_started = True
                try:
                    import_families("shape_fns")
                    import_families("kernels")
                    _load_entry_points()
                    _is_done = True
                finally:
                    _is_started = _is_done  # After Ctrl-C, the next use starts again.
    return _plugins


def _load_entry_points() -> None:
    from importlib.metadata import entry_points

    _plugins.clear()
    for point in entry_points(group="opreg.plugins"):
        failure = None
        try:
            if callable(loaded := point.load()):
                loaded()
        except Exception as error:
            failure = f"{type(error).__name__}: {error}"
            warnings.warn(f"the opreg plug-in {point.name!r} ({point.value}) is broken: {failure}", stacklevel=2)
        _plugins.append(Plugin(point.name, point.value, failure))
