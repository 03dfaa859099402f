"""Kernels, and the choice among them."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeAlias

import attrs
import numpy as np

from opreg.errors import InvalidArgumentError, NotFoundError, did_you_mean
from opreg.registry.ops import OpLike, attachment_target, find_op, new_table, op_name
from opreg.registry.rules import Decorator, F, Rule, all_entries
from opreg.registry.store import Cache, Entry, Origin, Table, definition_of
from opreg.schema.dtypes import DType, as_dtype, dtype_name
from opreg.schema.op_def import OpDef

# From the attrs and the inputs' specs to a faster function of the inputs alone, or None.
Specialise: TypeAlias = Callable[[Mapping[str, Any], Sequence[Any]], Rule | None]


@attrs.frozen
class Kernel:
    """The fields from `checked` on are the traits that `kernel` describes."""

    op: str
    function: Rule
    device: str
    types: tuple[tuple[str, frozenset[DType]], ...]
    priority: int
    label: str | None
    version: int | None
    specialise: Specialise | None
    origin: Origin
    checked: bool = True
    replaceable: bool = False
    fresh: bool = False
    takes_out: bool = False
    silent: bool = False

    @property
    def is_native(self) -> bool:
        """Whether it is one of opreg's C kernels."""
        return self.origin.is_default and self.label == "native"

    def serves(self, op_def: OpDef, attrs: Mapping[str, Any]) -> bool:
        return self.version in (None, op_def.version) and all(
            allowed.issuperset(attrs[name] if isinstance(attrs.get(name), list) else [attrs.get(name)])
            for name, allowed in self.types
        )

    def with_attrs(self, op_def: OpDef, attrs: Mapping[str, Any]) -> Rule:
        """The kernel as a function of the inputs alone."""
        key = id(self), op_def  # The entry keeps the kernel alive, whose function may not be hashable.
        _, names = _taken_attrs.get(key) or _taken_attrs.put(key, (self, _attr_parameters(self, op_def)))
        attrs = op_def.visible_attrs(attrs)
        wanted = attrs if names is None else {name: attrs[name] for name in names if name in attrs}
        return partial(self.function, **wanted) if wanted else self.function

    def __str__(self) -> str:
        name = getattr(self.function, "__name__", type(self.function).__name__)
        types = [f"{attr} in {{{', '.join(sorted(map(dtype_name, allowed)))}}}" for attr, allowed in self.types]
        facts = ", ".join(filter(None, [self.label, self.device, *types, f"priority {self.priority}"]))
        return f"{name} ({facts})" + ("" if self.origin.is_default else f" at {self.origin}")


@attrs.frozen(cache_hash=True)
class Preference:
    label: str | None = None
    device: str | None = None


KERNELS: Table[Kernel] = new_table()
_optional_labels: set[str] = set()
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
    checked: bool = True,
    replaceable: bool = False,
    fresh: bool = False,
    takes_out: bool = False,
    silent: bool = False,
    replace: bool = False,
) -> Decorator:
    """Attaches a function from arrays to arrays: inputs positional, and the attrs that it names keyword-only.

    It serves every version of the op unless `version` names one. The highest `priority` whose `types` match wins.
    The traits default to what is safe for any function, and `check_op` tests a claim of `fresh` or `takes_out`:

    - `checked`: each result is held to the inferred dtype and shape.
    - `replaceable`: it computes just what its pure op means, so a plan may fold, merge or fuse its nodes instead.
    - `fresh`: its results are writable, and share memory with nothing.
    - `takes_out`: given one of its inputs as `out=`, with the result's dtype and shape, it writes the result there.
    - `silent`: it raises none of NumPy's floating-point warnings, which then need not be turned off around it.
    """
    target = op_name(op)

    def register(function: F) -> F:
        origin = Origin.of_caller()
        constraints = tuple(
            (name, frozenset(map(as_dtype, dtypes if isinstance(dtypes, list | tuple | set | frozenset) else [dtypes])))
            for name, dtypes in sorted((types or {}).items())
        )
        traits = checked, replaceable, fresh, takes_out, silent
        new = Kernel(target, function, device, constraints, priority, label, version, specialise, origin, *traits)
        # A domain's kernels are checked when first chosen, to keep its loading quick.
        if op_def := attachment_target(target, version, origin):
            new = attrs.evolve(new, version=version and op_def.version)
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


def _best_first(kernels: Iterable[Kernel]) -> list[Kernel]:
    """At equal priority the narrower wins, and then the later."""

    def rank(kernel: Kernel) -> tuple[int, int, int]:
        return -kernel.priority, -len(kernel.types), sum(len(allowed) for _, allowed in kernel.types)

    latest_first = list(kernels)[::-1]
    return sorted(latest_first, key=rank)


def kernels_of(op_def: OpDef) -> list[Kernel]:
    return _best_first(entry.value for entry in all_entries(KERNELS, op_def))


def list_kernels(op: str) -> list[Kernel]:
    """The op's kernels, best first."""
    return kernels_of(find_op(op) or OpDef.opaque(op))


def add_label(label: str) -> None:
    """Lets `use_kernels` ask for a label even where no kernel has it, as when compiled kernels were not built."""
    _optional_labels.add(label)


def find_kernel(op_def: OpDef, attrs: Mapping[str, Any]) -> Kernel | None:
    """The best kernel that serves the call, among those that `use_kernels` prefers if there are any."""
    preference = PREFERENCE.get() or Preference()
    fitting = [k for k in kernels_of(op_def) if k.device in (preference.device, "CPU") and k.serves(op_def, attrs)]
    for field, wanted in (("device", preference.device), ("label", preference.label)):
        if wanted is None:
            continue
        if preferred := [k for k in fitting if getattr(k, field) == wanted]:
            fitting = preferred
        else:
            _check_known(field, wanted, op_def)
    return fitting[0] if fitting else None


def _check_known(field: str, wanted: str, op_def: OpDef) -> None:
    known = {getattr(e.value, field) for op in KERNELS.ops() for e in KERNELS.entries(op).values()} - {None}
    if wanted not in known and not (field == "label" and wanted in _optional_labels):
        raise _not_found(f"no kernel of any op has the {field} {wanted!r}{did_you_mean(wanted, known)}", op_def)


def _not_found(problem: str, op_def: OpDef) -> NotFoundError:
    listed = "".join(f"\n    {k}" for k in kernels_of(op_def))
    how = f' none. Add one with @opreg.kernel("{op_def.name}"), or define it with @opreg.decomposition'
    return NotFoundError(f"{problem}. Registered:{listed or how}")


def no_kernel_error(op_def: OpDef, attrs: Mapping[str, Any]) -> NotFoundError:
    asked = ", ".join(f"{name}={dtype_name(value)}" for name, value in attrs.items() if isinstance(value, np.dtype))
    return _not_found(f"no kernel serves this call ({asked or op_def.name})", op_def)


def choose_kernel(op_def: OpDef, attrs: Mapping[str, Any]) -> Kernel:
    if (kernel := find_kernel(op_def, attrs)) is None:
        raise no_kernel_error(op_def, attrs)
    return kernel


def reference_kernel(op_def: OpDef, attrs: Mapping[str, Any]) -> Kernel | None:
    """The plain kernel that may compute the op's constants ahead of a run."""
    kernels = (entry.value for entry in all_entries(KERNELS, op_def))
    return next((k for k in kernels if k.label == "reference" and k.replaceable and k.serves(op_def, attrs)), None)


@contextmanager
def use_kernels(label: str | None = None, device: str | None = None) -> Iterator[None]:
    """Prefers kernels with this label or device, in this thread. An op that has none keeps its usual CPU kernel."""
    outer = PREFERENCE.get() or Preference()
    token = PREFERENCE.set(Preference(label or outer.label, device or outer.device))
    try:
        yield
    finally:
        PREFERENCE.reset(token)
