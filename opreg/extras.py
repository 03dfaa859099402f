"""Optional packages, imported on first use."""

from __future__ import annotations

import importlib
from typing import Any

from opreg.errors import MissingExtraError


def import_extra(module: str, extra: str | None = None, package: str | None = None) -> Any:
    """Imports `module`, or says how to install it: through opreg's `extra`, else as `package` or itself."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = package or module.partition(".")[0]
        how = f'pip install ".[{extra}]" in opreg\'s folder' if extra else f"pip install {package}"
        raise MissingExtraError(f"this needs {module}, which did not import ({error}). Run {how}") from error
