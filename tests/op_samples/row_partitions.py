import numpy as np

SPLITS = np.array([0, 0, 3, 4, 4, 6])
NO_ROWS = np.array([0], np.int32)

SAMPLES = {
    "CheckRowSplits": [{"row_splits": SPLITS, "nvals": np.int64(6)}, {"row_splits": NO_ROWS, "nvals": np.int64(0)}],
    "CheckSamePartition": [{"row_splits": SPLITS, "other": SPLITS.copy()}],
    "CheckCount": [{"input": np.arange(6.0).reshape(3, 2), "count": np.int64(3)}],
    "RowSplitsToLengths": [{"row_splits": SPLITS}, {"row_splits": NO_ROWS}],
    "RowLengthsToSplits": [{"row_lengths": np.diff(SPLITS)}, {"row_lengths": NO_ROWS[:0], "out_type": "int32"}],
    "RowSplitsToSegmentIds": [{"row_splits": SPLITS}, {"row_splits": NO_ROWS, "out_type": "int32"}],
    "SegmentIdsToRowSplits": [{"segment_ids": np.array([1, 1, 3]), "nrows": np.int64(5)}],
    "RaggedPositions": [{"row_splits": SPLITS, "rows": np.array([[1], [4]]), "indices": np.array([[2, 0], [1, 1]])}],
}
