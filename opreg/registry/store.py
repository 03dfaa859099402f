"""What every kind of registration shares: where it came from, clashes, scopes, and stale caches."""

from __future__ import annotations

import sys
import weakref
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Generic, TypeAlias, TypeVar

import attrs

from opreg.errors import AlreadyExistsError
from opreg.limits import MAX_CACHE_ENTRIES
from opreg.registry.first_release import is_reserved

T = TypeVar("T")
_GO_BETWEENS = ("opreg.registry.", "opreg.transforms.", "opreg.custom.")  # They register things for their callers.
_default_packages: tuple[str, ...] = ()


def add_default_package(package: str) -> None:
    global _default_packages
    _default_packages += (f"{package}.",)


@attrs.frozen
class Origin:
    """The line that made a registration. `run` tells one execution of its module from the next."""

    module: str
    file: str
    line: int
    run: object

    @classmethod
    def of_caller(cls) -> Origin:
        frame = sys._getframe(1)
        while frame.f_back and frame.f_globals.get("__name__", "").startswith(_GO_BETWEENS):
            frame = frame.f_back
        names, file = frame.f_globals, frame.f_code.co_filename
        return cls(names.get("__name__") or file, file, frame.f_lineno, names.get("__spec__") or frame.f_code)

    @property
    def is_default(self) -> bool:
        """Whether it is part of a domain, which may load at any time. That decides only which registration wins."""
        return f"{self.module}.".startswith(_default_packages)

    def is_rerun_of(self, other: Origin) -> bool:
        """The same line again, a reloaded module, or another cell of a notebook."""
        is_same_line = (self.file, self.line) == (other.file, other.line)
        return self.module == other.module and (self.run is not other.run or is_same_line)

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@attrs.frozen(slots=False)
class Entry(Generic[T]):
    value: T
    origin: Origin
    definition: Hashable  # Equal for the same definition written twice.


class Cache(dict[Hashable, T]):
    """A bounded dict that empties whenever the registry changes."""

    def __init__(self, limit: int = MAX_CACHE_ENTRIES) -> None:
        self.limit = limit
        self.on_clear: list[Callable[[], object]] = []
        # A callback written in Python would swallow a Ctrl-C that lands in it.
        _caches.add(weakref.ref(self, _caches.discard))

    __hash__ = object.__hash__  # type: ignore[assignment]

    def clear(self) -> None:
        super().clear()
        while self.on_clear:
            self.on_clear.pop()()

    def put(self, key: Hashable, value: T) -> T:
        if len(self) >= self.limit:
            super().clear()  # One atomic step, so readers need no lock.
        self[key] = value
        return value

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.limit,)


_caches: set[weakref.ref[Cache[Any]]] = set()
Entries: TypeAlias = dict[Any, Entry[T]]  # By a version, or by whatever tells two kernels or rewrites apart.
_Undo: TypeAlias = list[tuple[Entries[Any], Hashable, Entry[Any] | None, Entry[Any]]]
_undo_log: ContextVar[_Undo | None] = ContextVar("opreg_registry_scope", default=None)


def forget_choices() -> None:
    """Empties every `Cache`, and so drops every plan."""
    for reference in _caches.copy():
        if (cache := reference()) is not None:
            cache.clear()


class Table(Generic[T]):
    """Registrations of one kind, by op name and then by key.

    What a program registers lies over what domains do. So a domain may load late, or gain a rule in a later release,
    without changing any choice that was made; and it outlives scopes.
    """

    def __init__(self, is_for_runs: bool = False) -> None:
        self.is_for_runs = is_for_runs  # A check of shapes does without it.
        self.defaults: dict[str, Entries[T]] = {}
        self.overrides: dict[str, Entries[T]] = {}

    def add(self, op: str, key: Hashable, entry: Entry[T], what: str, replace: bool) -> None:
        is_default = entry.origin.is_default
        entries = (self.defaults if is_default else self.overrides).setdefault(op, {})
        rival = old = entries.get(key)
        if rival is None and is_reserved(op):
            rival = self.defaults.get(op, {}).get(key)
        if rival is not None and not replace and _clashes(rival, entry):
            raise AlreadyExistsError(
                f"{what} is registered twice: at {rival.origin} and at {entry.origin}. Pass replace=True to replace it"
            )
        entries[key] = entry
        if not is_default:
            if (log := _undo_log.get()) is not None:
                log.append((entries, key, old, entry))
            forget_choices()

    def entries(self, op: str) -> Entries[T]:
        return self.defaults.get(op, {}) | self.overrides.get(op, {})

    def ops(self) -> list[str]:
        return [op for op in self.defaults | self.overrides if self.defaults.get(op) or self.overrides.get(op)]


def _clashes(old: Entry[T], new: Entry[T]) -> bool:
    is_repeated = new.origin.module == old.origin.module and new.definition == old.definition
    return not is_repeated and not new.origin.is_rerun_of(old.origin)


def definition_of(function: object) -> Hashable:
    name = getattr(function, "__qualname__", "<lambda>")
    return id(function) if name.endswith("<lambda>") else name


@contextmanager
def undoing(package: str | None = None) -> Iterator[None]:
    """Undoes what is registered inside. Given a `package`, it undoes only that one's, and only after an error."""
    log: _Undo = []
    token = _undo_log.set(log)
    is_kept = False
    try:
        yield
        is_kept = package is not None
    finally:
        _undo_log.reset(token)
        if not is_kept:
            _undo(log, package)


def _undo(log: _Undo, package: str | None) -> None:
    for entries, key, old, new in reversed(log):
        if package not in (None, new.origin.module.partition(".")[0]):
            continue
        if old is None:
            entries.pop(key, None)
        else:
            entries[key] = old
    forget_choices()
