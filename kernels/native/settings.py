"""Which instructions, how many threads and how much spare memory the C kernels use."""

from __future__ import annotations

import operator
import os
import sys
import warnings

from opreg.errors import DTypeError, InvalidArgumentError
from opreg.kernels.native import extension
from opreg.kernels.native.cpus import available_cpus
from opreg.registry.store import forget_choices

MAX_THREADS = 1024
DEFAULT_BUFFER_CACHE_MB = 256

_threads = 1
_instruction_set = ""


def set_num_threads(threads: int) -> None:
    """Sets the most threads that a C kernel uses, the caller's included. Results do not depend on it.

    It starts as `OPREG_NUM_THREADS`, or else the number of CPUs that affinity and container limits allow.
    """
    global _threads
    _threads = min(_whole_number("the number of threads", threads, least=1), MAX_THREADS)
    if extension.load_error is None:
        extension._native.set_num_threads(_threads)


def get_num_threads() -> int:
    """The most threads that a C kernel uses."""
    return _threads


def set_buffer_cache_limit(size: int) -> None:
    """Sets how many bytes of freed results the C kernels keep for reuse, and frees the excess. 0 turns reuse off.

    It starts as `OPREG_BUFFER_CACHE_MB` mebibytes, or else 256.
    """
    size = _whole_number("the buffer cache limit", size, least=0)
    if extension.load_error is None:
        extension._native.set_buffer_cache_limit(min(size, sys.maxsize))


def instruction_sets() -> list[str]:
    """Those that the fused loops can use on this machine, best first."""
    return list(extension._native.engines()) if extension.load_error is None else []


def set_instruction_set(name: str | None) -> None:
    """Has the C kernels use no more than "avx512", "avx2", "neon" or "baseline", or with None the best there is.

    It starts as `OPREG_INSTRUCTION_SET`. Plans that were made before are made again.
    """
    global _instruction_set
    usable = instruction_sets()
    if name is not None and name not in usable and not (name == "baseline" and usable):
        raise InvalidArgumentError(
            f"the instruction set must be one of {', '.join(usable) or 'none'} here, got {name!r}"
        )
    _instruction_set = "" if not usable else usable[0] if name is None else name if name in usable else usable[-1]
    if extension.load_error is None:
        extension._native.allow_avx2(name is None or name.startswith("avx"))
    forget_choices()


def get_instruction_set() -> str:
    """Empty where the fused loops were not built."""
    return _instruction_set


def panel_width() -> int:
    return extension._native.engines()[_instruction_set]


def _whole_number(what: str, value: int, least: int) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise DTypeError(f"{what} must be an int, got {value!r}") from None
    if number < least:
        raise InvalidArgumentError(f"{what} must be at least {least}, got {number}")
    return number


def _from_environment(name: str, least: int) -> int | None:
    """A bad value only warns, since it should not make `import opreg` fail."""
    text = os.environ.get(name, "").strip()
    try:
        return _whole_number(name, int(text), least) if text else None
    except ValueError:
        warnings.warn(f"ignoring {name}={text!r}: it must be a whole number, at least {least}", stacklevel=1)
        return None


set_num_threads(_from_environment("OPREG_NUM_THREADS", least=1) or available_cpus())
_megabytes = _from_environment("OPREG_BUFFER_CACHE_MB", least=0)
set_buffer_cache_limit((DEFAULT_BUFFER_CACHE_MB if _megabytes is None else _megabytes) << 20)
try:
    set_instruction_set(os.environ.get("OPREG_INSTRUCTION_SET", "").strip().lower() or None)
except InvalidArgumentError as _error:
    warnings.warn(f"ignoring OPREG_INSTRUCTION_SET: {_error}", stacklevel=1)
    set_instruction_set(None)
