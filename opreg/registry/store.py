"""What every kind of registration shares: where it came from, clashes, scopes, and stale caches."""

from __future__ import annotations

import sys
import weakref
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Generic, NamedTuple, TypeVar

from opreg.errors import AlreadyExistsError
from opreg.limits import MAX_CACHE_ENTRIES
from opreg.registry.plugins import load_plugins

T = TypeVar("T")
_GO_BETWEENS = ("opreg.registry.", "opreg.custom.")  # They register things for their callers.


class Origin(NamedTuple):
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
    def is_builtin(self) -> bool:
        return self.module.startswith("opreg.")

    def is_rerun_of(self, other: Origin) -> bool:
        """The same line again, a reloaded module, or another cell of a notebook."""
        return self.module == other.module and (self.run is not other.run or self[1:3] == other[1:3])

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class Entry(NamedTuple, Generic[T]):
    value: T
    origin: Origin
    definition: Hashable  # Equal for the same definition written twice.


class Cache(dict[Any, T]):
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

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.limit,)


_caches: set[weakref.ref[Cache[Any]]] = set()
_Undo = list[tuple[dict[Any, Any], Hashable, Any, Entry[Any]]]
_undo_log: ContextVar[_Undo | None] = ContextVar("opreg_registry_scope", default=None)


def _invalidate() -> None:
    for reference in _caches.copy():
        if (cache := reference()) is not None:
            cache.clear()


class Table(Generic[T]):
    """Registrations of one kind, by op name and then by key."""

    def __init__(self) -> None:
        self._by_op: dict[str, dict[Any, Entry[T]]] = {}

    def add(self, op: str, key: Hashable, entry: Entry[T], what: str, replace: bool) -> None:
        origin = entry.origin
        if not origin.is_builtin:
            load_plugins()
        entries = self._by_op.setdefault(op, {})
        old = entries.get(key)
        if old is not None and not replace and not origin.is_rerun_of(old.origin):
            is_repeated = origin.module == old.origin.module and entry.definition == old.definition
            if not is_repeated:
                raise AlreadyExistsError(
                    f"{what} is registered twice: at {old.origin} and at {origin}. Pass replace=True to replace it"
                )
        entries[key] = entry
        # What opreg registers late, such as ONNX ops, is part of opreg: it outlives scopes and changes no choice.
        if not origin.is_builtin:
            if (log := _undo_log.get()) is not None:
                log.append((entries, key, old, entry))
            _invalidate()

    def entries(self, op: str) -> dict[Any, Entry[T]]:
        return self._by_op.get(op) or {}

    def ops(self) -> list[str]:
        return [op for op, entries in list(self._by_op.items()) if entries]


def definition_of(function: Any) -> Hashable:
    name = getattr(function, "__qualname__", "<lambda>")
    return id(function) if name.endswith("<lambda>") else name


def _undo(log: _Undo, package: str | None = None) -> None:
    for entries, key, old, new in reversed(log):
        if package not in (None, new.origin.module.partition(".")[0]):
            continue
        if old is None:
            entries.pop(key, None)
        else:
            entries[key] = old
    _invalidate()


@contextmanager
def registry_scope() -> Iterator[None]:
    """Undoes, on leaving, every registration made inside."""
    load_plugins()
    log: _Undo = []
    token = _undo_log.set(log)
    try:
        yield
    finally:
        _undo_log.reset(token)
        _undo(log)


@contextmanager
def all_or_nothing(package: str) -> Iterator[None]:
    """Undoes what `package` registers inside if there is an error. Otherwise that outlives any enclosing scope."""
    log: _Undo = []
    token = _undo_log.set(log)
    try:
        yield
    except BaseException:
        _undo(log, package)
        raise
    finally:
        _undo_log.reset(token)
