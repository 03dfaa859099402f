import numpy as np

SPLITS = np.array([0, 0, 3, 4, 4, 6])
OUTER = np.array([0, 2, 2, 5])
VALUES = np.sin(np.arange(1.0, 13.0)).reshape(6, 2)
REDUCTIONS = ("sum", "prod", "min", "max", "mean")
FILLED = np.array([0, 3, 4, 6], np.int32)


def padding(shape, default, tensors, kinds):
    inputs = {"shape": np.array(shape), "values": VALUES, "default_value": np.array(default)}
    return inputs | {"row_partition_tensors": tensors, "row_partition_types": kinds}


SAMPLES = {
    "RaggedRange": [
        {"starts": np.array([0, 5, 2]), "limits": np.array([3, 5, -4]), "deltas": np.array([1, 1, -2])},
        {"starts": np.array(0.5), "limits": np.array([2.0, 0.0]), "deltas": np.array(0.5), "Tsplits": "int32"},
    ],
    "RaggedTensorToTensor": [
        padding(-1, 7.0, [SPLITS], ["ROW_SPLITS"]),
        padding([-1, 2, -1], [7.0, 8.0], [SPLITS], ["ROW_SPLITS"]),
        padding([4, 2, -1, 2], 7.0, [OUTER, SPLITS], ["ROW_SPLITS", "ROW_SPLITS"]),
        padding([-1, 1, -1], 7.0, [np.array(5), np.array([1, 1, 1, 2, 4, 4])], ["FIRST_DIM_SIZE", "VALUE_ROWIDS"]),
    ],
    "TensorToRagged": [{"padded": np.arange(40.0).reshape(5, 4, 2), "row_splits": SPLITS}],
    "RaggedTensorToSparse": [{"rt_nested_splits": [OUTER, SPLITS], "rt_dense_values": VALUES}],
    "RaggedReduce": [
        *({"values": VALUES, "row_splits": FILLED, "reduction": reduction} for reduction in REDUCTIONS),
        {"values": VALUES, "row_splits": SPLITS, "reduction": "sum"},
        {"values": np.arange(6, dtype=np.int32), "row_splits": SPLITS, "reduction": "min"},
    ],
    "GatherReduce": [
        {"params": VALUES[:4], "indices": np.array([3, 0, 1, 3, 1, 2]), "row_splits": FILLED, "reduction": reduction}
        for reduction in REDUCTIONS
    ],
    "RaggedCumprod": [
        {"values": VALUES, "row_splits": SPLITS},
        {"values": VALUES, "row_splits": SPLITS, "exclusive": True, "reverse": True},
    ],
    "RaggedDiscountedCumsum": [
        {"values": VALUES, "factors": VALUES[::-1], "row_splits": SPLITS, "reverse": reverse}
        for reverse in (False, True)
    ],
    "RaggedMatMul": [
        {"a": VALUES.ravel()[:8].astype(dtype), "b": VALUES.ravel()[1:].astype(dtype)}
        | {"rows": np.array([2, 0, 3, 1]), "depths": np.array([3, 1, 0, 2]), "columns": np.array([2, 3, 2, 1])}
        | {"transpose_a": flip_a, "transpose_b": flip_b}
        for dtype, flip_a, flip_b in [("f", False, False), ("d", False, True), ("d", True, False), ("f", True, True)]
    ],
    "RaggedCumsum": [
        {"values": VALUES, "row_splits": SPLITS},
        {"values": VALUES, "row_splits": SPLITS, "exclusive": True, "reverse": True},
    ],
}
