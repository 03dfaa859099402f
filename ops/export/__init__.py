"""The ONNX forms of the primitives. Importing this registers them, which only an export does.

A form is written like a decomposition, from ONNX's ops and from other primitives, whose own forms then apply.
"""

from opreg.ops.export import (  # noqa: F401
    control,
    elementwise,
    functions,
    gather,
    linalg,
    quantised,
    ragged,
    random,
    reduction,
    segment,
    shaping,
    slicing,
    sorting,
    tensor_lists,
    windows,
)
