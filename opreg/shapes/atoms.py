"""The factors of a dim's terms: symbols, and the operations that a polynomial cannot express.

Equal atoms are the same object, so comparing and hashing them costs nothing.
"""

from __future__ import annotations

import itertools
import math
import os
import threading
import weakref
from typing import TYPE_CHECKING, Any, TypeVar

from opreg.isolation import call_locked

if TYPE_CHECKING:  # Atoms and forms contain each other, but only forms call the other's code.
    from opreg.shapes.forms import FormLike

INF = math.inf
A = TypeVar("A", bound="Atom")

# What a symbol stands for.
INPUT = "input"  # A size that the caller chooses.
DATA = "data"  # A number that depends on data.
WILDCARD = "wildcard"  # A `?` as written, which becomes a symbol of its own at each use.
RAGGED = "ragged"  # Row lengths; the name is that of the partition.

# Swept as it grows. A WeakValueDictionary cleans up in a Python callback, which swallows a Ctrl-C that lands in it.
_interned: dict[str, weakref.ref[Any]] = {}
_sweep_at = _SWEEP_SLACK = 32
_lock = threading.RLock()
_serial = itertools.count()


def _renew_lock() -> None:
    global _lock
    _lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)


class Atom:
    """`key` identifies and orders atoms; `low` and `high` bound the value; `size` counts the expression's parts."""

    __slots__ = ("__weakref__", "high", "key", "low", "size")
    key: str
    low: float
    high: float
    size: int

    @property
    def symbols(self) -> frozenset[Symbol]:
        raise NotImplementedError


class Symbol(Atom):
    """An unknown integer. Without a `name` it prints as `?`, or as `label` in conditions."""

    __slots__ = ("label", "limit", "name", "role")

    def __init__(
        self, name: str | None, role: str, low: float, high: float, limit: FormLike | None, label: str | None
    ) -> None:
        self.name, self.role, self.low, self.high, self.limit, self.label = name, role, low, high, limit, label
        self.size = 1
        self.key = f"{name} {role}{low}:{high}:{_short(limit)}" if name else f"?{next(_serial):012}"

    @property
    def symbols(self) -> frozenset[Symbol]:
        return frozenset((self,))

    def __reduce__(self) -> tuple[Any, ...]:
        return make_symbol, (self.name, self.role, self.low, self.high, self.limit, self.label)


class Call(Atom):
    """`function` is `//`, `%`, `min`, `max` or `broadcast`."""

    __slots__ = ("_symbols", "args", "function")

    def __init__(self, function: str, args: tuple[FormLike, ...], low: float, high: float) -> None:
        self.function, self.args, self.low, self.high = function, args, low, high
        dims = [arg for arg in args if not isinstance(arg, int)]
        self.size = 1 + len(args) - len(dims) + sum(dim.size for dim in dims)
        self.key = f"~{function}({','.join(map(key_of, args))})"
        self._symbols = frozenset(symbol for dim in dims for symbol in dim.symbols)

    @property
    def symbols(self) -> frozenset[Symbol]:
        return self._symbols

    def __reduce__(self) -> tuple[Any, ...]:
        return make_call, (self.function, self.args, self.low, self.high)


def key_of(dim: FormLike) -> str:
    """Orders dims: symbols first, numbers last."""
    return f"~~{dim}" if isinstance(dim, int) else dim.key


def _short(limit: FormLike | None) -> str:
    if limit is None:
        return ""
    # The symbol holds its limit, and so these atoms, for as long as the key is in use: their ids are not reused.
    return str(limit if isinstance(limit, int) else [([*map(id, monomial)], k) for monomial, k in limit.terms])


def _intern(atom: A) -> A:
    return call_locked(_lock, _find_or_add, atom)


def _find_or_add(atom: A) -> A:
    global _sweep_at
    found: A | None = known() if (known := _interned.get(atom.key)) else None
    if found is not None:
        return found
    if len(_interned) >= _sweep_at:
        for key in [key for key, reference in _interned.copy().items() if reference() is None]:
            del _interned[key]
        _sweep_at = 2 * len(_interned) + _SWEEP_SLACK
    _interned[atom.key] = weakref.ref(atom)
    return atom


def make_symbol(
    name: str | None,
    role: str = INPUT,
    low: float = 0,
    high: float = INF,
    limit: FormLike | None = None,
    label: str | None = None,
) -> Symbol:
    """`limit` is an upper bound in other symbols. Each call without a name makes a new symbol."""
    symbol = Symbol(name, role, low, high, limit, label)
    return _intern(symbol) if name else symbol


def make_call(function: str, args: tuple[FormLike, ...], low: float, high: float) -> Call:
    return _intern(Call(function, args, low, high))
