"""`register_op`: an op's declaration, from spec strings."""

from __future__ import annotations

from collections.abc import Sequence

from opreg.registry.first_release import was_declared
from opreg.registry.ops import OPS
from opreg.registry.plugins import load_for, load_plugins
from opreg.registry.rules import shape_fn
from opreg.registry.store import Entry, Origin
from opreg.schema.op_def import OpDef
from opreg.shapes.signature import Signature


def register_op(
    name: str,
    inputs: Sequence[str] = (),
    outputs: Sequence[str] = (),
    attrs: Sequence[str] = (),
    *,
    doc: str = "",
    shape: str | None = None,
    stateful: bool = False,
    pure: bool = False,
    elementwise: bool = False,
    version: int = 1,
    inherit_onnx: str | None = None,
    replace: bool = False,
) -> OpDef:
    """Declares an op from spec strings such as `"x: T"` and `"T: {float, double}"`.

    `shape` gives it a shape function, from a signature such as `"[n,k],[k,m] -> [n,m]"`. A `stateful` op runs each
    time it is written. A `pure` one depends on nothing but its inputs and attrs, so plans may fold, merge and rewrite
    it. An `elementwise` one computes each element from those in the same place of its inputs, which broadcast.
    """
    op_def = OpDef.parse(
        name,
        inputs,
        outputs,
        attrs,
        doc=doc,
        stateful=stateful,
        pure=pure,
        elementwise=elementwise,
        version=version,
        inherit_onnx=inherit_onnx,
    )
    origin, signature = Origin.of_caller(), None if shape is None else Signature(shape)
    if signature is not None:
        signature.check(op_def)
    if not origin.is_default:
        load_plugins()
        if was_declared(name):
            load_for(name)
    definition = (tuple(inputs), tuple(outputs), tuple(attrs), stateful)
    OPS.add(name, version, Entry(op_def, origin, definition), f"op {name}", replace)
    if signature is not None:
        shape_fn(name, since=0 if version == 1 else version, replace=True)(signature)
    return op_def


def declare_op(
    name: str,
    inputs: Sequence[str] = (),
    outputs: Sequence[str] = (),
    attrs: Sequence[str] = (),
    *,
    doc: str = "",
    stateful: bool = False,
    elementwise: bool = False,
    version: int = 1,
    inherit_onnx: str | None = None,
) -> OpDef:
    """`register_op` for a family of ops that are all pure, but for those that are `stateful`."""
    return register_op(
        name,
        inputs,
        outputs,
        attrs,
        doc=doc,
        stateful=stateful,
        pure=not stateful,
        elementwise=elementwise,
        version=version,
        inherit_onnx=inherit_onnx,
    )
