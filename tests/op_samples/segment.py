import numpy as np

DATA = np.random.default_rng(0).standard_normal((4, 3))
UNSORTED = {"data": DATA, "segment_ids": [2, -1, 0, 2], "num_segments": 5}
SPARSE = {"data": DATA, "indices": [3, 0, 3, 1, 1], "segment_ids": [0, 0, 2, 2, 2]}

SAMPLES = {
    **{f"UnsortedSegment{kind}": [UNSORTED] for kind in ("Sum", "Max", "Min")},
    "UnsortedSegmentProd": [
        UNSORTED,
        {"data": np.array([0.0, 2, 0, 3, 0]), "segment_ids": [0, 0, 0, 1, 1], "num_segments": 2},
    ],
    **{
        f"Segment{kind}": [{"data": DATA, "segment_ids": [0, 2, 2, 2]}]
        for kind in ("Sum", "Prod", "Max", "Min", "Mean")
    },
    **{f"SparseSegment{kind}": [SPARSE] for kind in ("Sum", "Mean", "SqrtN")},
    **{f"SparseSegment{kind}WithNumSegments": [{**SPARSE, "num_segments": 5}] for kind in ("Sum", "Mean", "SqrtN")},
}
