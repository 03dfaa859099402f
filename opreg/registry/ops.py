"""Op declarations, by name and version."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from opreg.errors import DTypeError, NotFoundError, did_you_mean
from opreg.registry.plugins import load_for, load_plugins
from opreg.registry.store import Entry, Origin, Table
from opreg.schema.op_def import OpDef

OpLike = str | OpDef | Callable[..., object]

OPS: Table[OpDef] = Table()
_providers: dict[str, Callable[[str], None]] = {}


def register_op(
    name: str,
    inputs: Sequence[str] = (),
    outputs: Sequence[str] = (),
    attrs: Sequence[str] = (),
    *,
    doc: str = "",
    shape: str | None = None,
    stateful: bool = False,
    version: int = 1,
    inherit_onnx: str | None = None,
    replace: bool = False,
) -> OpDef:
    """Declares an op from spec strings such as `"x: T"` and `"T: {float, double}"`.

    `shape` gives it a shape function, from a signature such as `"[n,k],[k,m] -> [n,m]"`.
    """
    op_def = OpDef.parse(
        name, inputs, outputs, attrs, doc=doc, stateful=stateful, version=version, inherit_onnx=inherit_onnx
    )
    origin = Origin.of_caller()
    if shape is not None:
        from opreg.shapes.signature import Signature

        (signature := Signature(shape)).check(op_def)
    if not origin.is_builtin:
        provide(name)
    definition = (tuple(inputs), tuple(outputs), tuple(attrs), stateful)
    OPS.add(name, version, Entry(op_def, origin, definition), f"op {name}", replace)
    if shape is not None:
        from opreg.registry.rules import shape_fn

        shape_fn(name, since=0 if version == 1 else version, replace=True)(signature)
    return op_def


def add_provider(domain: str, provider: Callable[[str], None]) -> None:
    """`provider(name)` registers the op `domain::X`, with all that attaches to it, when it is first asked for."""
    _providers[domain] = provider


def provide(name: str) -> None:
    if not OPS.entries(name) and (provider := _providers.get(name.rpartition("::")[0])):
        provider(name)


def find_op(name: str, version: int | None = None) -> OpDef | None:
    """The newest version of the op, or the newest up to `version`."""
    load_for(name)
    provide(name)
    entries = OPS.entries(name)
    newest = max((v for v in entries if version is None or v <= version), default=None)
    return None if newest is None else entries[newest].value


def get_op(name: str, version: int | None = None) -> OpDef:
    """Like `find_op`, but a miss is an error."""
    op_def = find_op(name, version)
    if op_def is None and (versions := sorted(OPS.entries(name))):
        raise NotFoundError(f"op {name} has no version up to {version}; it has {versions}")
    if op_def is None:
        raise NotFoundError(f"no op named {name!r} is registered{did_you_mean(name, OPS.ops())}")
    return op_def


def leaf_op(name: str) -> OpDef:
    """Const or Placeholder, whose nodes are built without their shape functions, and so without loading any."""
    return OPS.entries(name)[1].value


def list_ops() -> list[str]:
    """The names of the ops registered so far."""
    load_plugins()
    return sorted(OPS.ops())


def op_name(op: OpLike) -> str:
    """The name of an op that is given by name, or by its function."""
    name = getattr(getattr(op, "op_def", op), "name", op)
    if not isinstance(name, str):
        raise DTypeError(f'expected the name of an op, as in @opreg.kernel("MyOp"), got {op!r:.100}')
    return name


def attachment_target(name: str, version: int | None, origin: Origin) -> OpDef | None:
    """The op that a kernel or rule attaches to; None if it may come later or never.

    opreg's own folders load in any order, and a file may use a `domain::Op` that nobody declares.
    """
    if origin.is_builtin:
        entries = OPS.entries(name)
        return entries[max(entries)].value if entries and version is None else None
    return find_op(name, version) if "::" in name else get_op(name, version)
