"""Optional packages, imported on first use."""

from __future__ import annotations

import importlib
from typing import Any

from opreg.errors import MissingExtraError


def import_extra(module: str, extra: str | None = None) -> Any:
    """Imports `module`, or says how to install it: through opreg's `extra`, else by its own name."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        how = f'pip install ".[{extra}]" in opreg\'s folder' if extra else f"pip install {module.partition('.')[0]}"
        raise MissingExtraError(f"this needs {module}, which did not import ({error}). Run {how}") from error
