"""Kernels, and the choice among them."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from opreg.errors import InvalidArgumentError, NotFoundError, did_you_mean
from opreg.registry.ops import OpLike, attachment_target, op_name
from opreg.registry.plugins import load_plugins
from opreg.registry.store import Cache, Entry, Origin, Table, definition_of
from opreg.schema.dtypes import DType, as_dtype, dtype_name
from opreg.schema.op_def import OpDef

F = TypeVar("F", bound=Callable[..., Any])
# From the attrs and the inputs' specs to a faster callable of the inputs alone, or None.
Specialise = Callable[[Mapping[str, Any], Sequence[Any]], Callable[..., Any] | None]


class Kernel(NamedTuple):
    op: str
    function: Callable[..., Any]
    device: str
    types: tuple[tuple[str, frozenset[DType]], ...]
    priority: int
    label: str | None
    version: int | None
    specialise: Specialise | None
    origin: Origin

    @property
    def is_native(self) -> bool:
        return self.origin.is_builtin and self.label == "native"

    def serves(self, op_def: OpDef, attrs: Mapping[str, Any]) -> bool:
        return self.version in (None, op_def.version) and all(
            allowed.issuperset(attrs[name] if isinstance(attrs.get(name), list) else [attrs.get(name)])
            for name, allowed in self.types
        )

    def with_attrs(self, op_def: OpDef, attrs: Mapping[str, Any]) -> Callable[..., Any]:
        """The kernel as a function of the inputs alone."""
        key = id(self), op_def  # The entry keeps the kernel alive, whose function may not be hashable.
        _, names = _taken_attrs.get(key) or _taken_attrs.put(key, (self, _attr_parameters(self, op_def)))
        wanted = attrs if names is None else {name: attrs[name] for name in names if name in attrs}
        return partial(self.function, **wanted) if wanted else self.function

    def __str__(self) -> str:
        name = getattr(self.function, "__name__", type(self.function).__name__)
        types = [f"{attr} in {{{', '.join(sorted(map(dtype_name, allowed)))}}}" for attr, allowed in self.types]
        facts = ", ".join(filter(None, [self.label, self.device, *types, f"priority {self.priority}"]))
        return f"{name} ({facts})" + ("" if self.origin.is_builtin else f" at {self.origin}")


class Preference(NamedTuple):
    label: str | None
    device: str | None


KERNELS: Table[Kernel] = Table()
_taken_attrs: Cache[tuple[Kernel, list[str] | None]] = Cache()
PREFERENCE: ContextVar[Preference | None] = ContextVar("opreg_kernels", default=None)


def kernel(
    op: OpLike,
    device: str = "CPU",
    types: Mapping[str, Any] | None = None,
    priority: int = 0,
    label: str | None = None,
    *,
    version: int | None = None,
    specialise: Specialise | None = None,
    replace: bool = False,
) -> Callable[[F], F]:
    """Attaches a function from arrays to arrays: inputs positional, and the attrs that it names keyword-only.

    It serves every version of the op unless `version` names one. The highest `priority` whose `types` match wins.
    """
    target = op_name(op)

    def register(function: F) -> F:
        origin = Origin.of_caller()
        constraints = tuple(
            (name, frozenset(map(as_dtype, dtypes if isinstance(dtypes, list | tuple | set | frozenset) else [dtypes])))
            for name, dtypes in sorted((types or {}).items())
        )
        new = Kernel(target, function, device, constraints, priority, label, version, specialise, origin)
        # Built-in kernels are checked when first chosen, to keep `import opreg` quick.
        if not origin.is_builtin and (op_def := attachment_target(target, version, origin)):
            new = new._replace(version=version and op_def.version)
            _attr_parameters(new, op_def)
        key = device, constraints, priority, label, new.version
        what = f"a {device} kernel for {target} with these types and priority {priority}"
        KERNELS.add(target, key, Entry(new, origin, definition_of(function)), what, replace)
        return function

    return register


def _attr_parameters(kernel: Kernel, op_def: OpDef) -> list[str] | None:
    """Checks the kernel against the schema, and gives the attrs that it takes; None for all of them."""

    def fail(problem: str) -> InvalidArgumentError:
        inputs = ", ".join(arg.name for arg in op_def.inputs)
        wanted = f"({inputs}{', *, <any of its attrs>' * bool(op_def.attrs)})"
        return InvalidArgumentError(f"kernel {kernel} does not fit {op_def.name}: {problem}. A kernel takes {wanted}")

    for name, _ in kernel.types:
        if name not in op_def.attr_defs or op_def.attr_defs[name].item_kind != "type":
            raise fail(op_def.unknown_name(name, "type attr"))
    if isinstance(kernel.function, np.ufunc):
        if kernel.function.nin != len(op_def.inputs):
            raise fail(f"it takes {kernel.function.nin} inputs")
        return []
    try:
        signature = inspect.signature(kernel.function)
    except ValueError:  # A C function that does not tell.
        return []
    names = []
    for position, parameter in enumerate(signature.parameters.values()):
        name = parameter.name
        if parameter.kind is parameter.KEYWORD_ONLY:
            names.append(name)
            if name not in op_def.attr_defs and parameter.default is parameter.empty and not op_def.is_opaque:
                raise fail(op_def.unknown_name(name, "attr"))
        elif parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            if name in op_def.attr_defs and position >= len(op_def.inputs):
                raise fail(f"the attr {name} must be keyword-only, so put a * before it")
            if op_def.input_index.get(name, position) != position:
                raise fail(f"it takes the input {name} out of order")
    try:
        signature.bind(*op_def.inputs, **dict.fromkeys(names))
    except TypeError as error:
        raise fail(f"the op has {len(op_def.inputs)} inputs ({error})") from None
    return None if any(p.kind is p.VAR_KEYWORD for p in signature.parameters.values()) else names


def list_kernels(op: str) -> list[Kernel]:
    """The op's kernels, best first. At equal priority the narrower wins, and then the later."""
    load_plugins()
    kernels = [entry.value for entry in reversed(list(KERNELS.entries(op).values()))]
    return sorted(kernels, key=lambda k: (-k.priority, -len(k.types), sum(len(allowed) for _, allowed in k.types)))


def choose_kernel(op_def: OpDef, attrs: Mapping[str, Any]) -> Kernel:
    label, device = PREFERENCE.get() or (None, None)
    registered = list_kernels(op_def.name)
    fitting = [k for k in registered if k.device in (device, "CPU") and k.serves(op_def, attrs)]
    problem = None
    for field, wanted in (("device", device), ("label", label)):
        if wanted is None:
            continue
        preferred = [k for k in fitting if getattr(k, field) == wanted]
        fitting = preferred or fitting
        if not preferred:
            known = {getattr(e.value, field) for op in KERNELS.ops() for e in KERNELS.entries(op).values()} - {None}
            # A program that asks for the C kernels still runs where they were not built.
            if wanted not in known and (field, wanted) != ("label", "native"):
                problem = f"no kernel of any op has the {field} {wanted!r}{did_you_mean(wanted, known)}"
    if fitting and not problem:
        return fitting[0]
    asked = ", ".join(f"{name}={dtype_name(value)}" for name, value in attrs.items() if isinstance(value, np.dtype))
    listed = "".join(f"\n    {k}" for k in registered) or f' none. Add one with @opreg.kernel("{op_def.name}")'
    raise NotFoundError(f"{problem or f'no kernel serves this call ({asked or op_def.name})'}. Registered:{listed}")


def reference_kernel(op_def: OpDef, attrs: Mapping[str, Any]) -> Kernel | None:
    """opreg's own plain kernel for the op."""
    kernels = (entry.value for entry in KERNELS.entries(op_def.name).values())
    return next(
        (k for k in kernels if k.label == "reference" and k.origin.is_builtin and k.serves(op_def, attrs)), None
    )


@contextmanager
def use_kernels(label: str | None = None, device: str | None = None) -> Iterator[None]:
    """Prefers kernels with this label or device, in this thread. An op that has none keeps its usual CPU kernel."""
    outer = PREFERENCE.get() or Preference(None, None)
    token = PREFERENCE.set(Preference(label or outer.label, device or outer.device))
    try:
        yield
    finally:
        PREFERENCE.reset(token)
