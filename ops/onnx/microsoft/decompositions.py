"""Importing this registers the decompositions of ONNX Runtime's ops."""

from opreg.graph import Node, Tensor
from opreg.ops.onnx.microsoft import (  # noqa: F401
    DECLARATIONS,
    attention,
    blocks,
    fused,
    grouped_attention,
    normalisation,
    quantised,
)
from opreg.registry.first_release import listed_name
from opreg.registry.ops import builtin_op
from opreg.registry.rules import DECOMPOSITIONS, attach
from opreg.runtime.dispatch import apply
from opreg.schema.flat_calls import fit_attrs, group_inputs, output_counter


def as_declared(op: Node) -> list[Tensor]:
    """Runs a node that takes one list of inputs, because the program has rules of its own for the op."""
    op_def = builtin_op(op.type)
    attrs = {
        name: value for name, value in op.attrs.items() if name not in op.op_def.attr_defs and not name.startswith("__")
    }
    attrs = fit_attrs(op_def, attrs) | output_counter(op_def, len(op.flat_outputs))
    result = apply(op_def, group_inputs(op_def, op.inputs), attrs)
    return list(result) if isinstance(result, tuple) else [result]


for _name in DECLARATIONS:
    attach(DECOMPOSITIONS, "the decomposition", listed_name(_name), 0, as_declared, as_declared, replace=False)
