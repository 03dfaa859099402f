"""TensorFlow's ops that mean what another op means: old names, hints to its runtime, and reads of variables."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from opreg.shapes import Shape

VARIABLES = ("VarHandleOp", "Variable", "VariableV2")
VARIABLE_READS = ("ReadVariableOp", "ResourceGather", "ResourceGatherNd")
_LAST_PRODUCER_WITHOUT_SCALAR_PLACEHOLDERS = 21

# The op that stands in, and the attrs that it does not take.
_RENAMED: dict[str, tuple[str, tuple[str, ...]]] = {
    "AccumulateNV2": ("AddN", ("shape",)),
    "BatchMatMul": ("BatchMatMulV2", ()),
    "BatchMatrixBandPart": ("MatrixBandPart", ()),
    "BiasAddV1": ("BiasAdd", ()),
    **dict.fromkeys(("FusedBatchNorm", "FusedBatchNormV2"), ("FusedBatchNormV3", ())),
    "Inv": ("Reciprocal", ()),
    "InvGrad": ("ReciprocalGrad", ()),
    "ParallelDynamicStitch": ("DynamicStitch", ()),
    "PlaceholderV2": ("Placeholder", ()),
    "ResourceGatherNd": ("GatherNd", ("dtype",)),
    "StatelessRandomUniformInt": ("StatelessRandomUniformInt", ("dtype",)),  # It is `Tout` here, which `minval` sets.
    "VariableShape": ("Shape", ()),
    **dict.fromkeys(("DeepCopy", "GuaranteeConst", "RefIdentity", "Snapshot"), ("Identity", ())),
    "ReadVariableOp": ("Identity", ("dtype",)),
    **{name: (op, ("output_shapes",)) for op in ("If", "Case") for name in (op, f"Stateless{op}")},
    **dict.fromkeys(("While", "StatelessWhile"), ("While", ("output_shapes", "parallel_iterations"))),
}


def _without(attrs: Mapping[str, Any], *names: str) -> dict[str, Any]:
    return {name: value for name, value in attrs.items() if name not in names}


def translate(
    op: str, inputs: list[Any], attrs: dict[str, Any], producer: int
) -> tuple[str, list[Any], dict[str, Any]]:
    """The same call in opreg's ops. An attr that became an input is an array there."""
    if op in _RENAMED:
        return _RENAMED[op][0], inputs, _without(attrs, *_RENAMED[op][1])
    if op in ("Placeholder", "Variable") and producer <= _LAST_PRODUCER_WITHOUT_SCALAR_PLACEHOLDERS:
        shape = attrs.get("shape")
        attrs = _without(attrs, "shape") if isinstance(shape, Shape) and shape.rank == 0 else attrs
    if op in VARIABLES:
        return "Placeholder", inputs, {name: attrs[name] for name in ("dtype", "shape") if name in attrs}
    if op == "Concat":
        return "ConcatV2", inputs[1:] + inputs[:1], attrs
    if op in ("MatrixDiagV2", "MatrixDiagPartV2", "MatrixSetDiagV2"):
        return op.replace("V2", "V3"), inputs, {**attrs, "align": "LEFT_LEFT"}
    if op == "TopK" and type(attrs.get("k")) is int and abs(attrs["k"]) < 2**31:
        return "TopKV2", [*inputs, np.array(attrs["k"], np.int32)], _without(attrs, "k")
    if op == "ResourceGather" and type(axis := attrs.get("batch_dims", 0)) is int and axis >= 0:
        return "GatherV2", [*inputs, np.array(axis, np.int64)], _without(attrs, "dtype", "validate_indices")
    if op == "BatchMatMulV3" and len({str(attrs.get(name)) for name in ("Ta", "Tb", "Tout")}) == 1:
        return "BatchMatMulV2", inputs, _without(attrs, "Ta", "Tb", "Tout")
    return op, inputs, attrs
