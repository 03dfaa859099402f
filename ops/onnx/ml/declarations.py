"""The three steps of `ai.onnx.ml`'s decompositions that are no formula over other ops."""

from functools import partial

from opreg.registry import declare_op

HELPERS = {
    "ai.onnx.ml::Find": partial(
        declare_op,
        inputs=["x: T", "keys: T  # Sorted, with NaN last."],
        outputs=["positions: int64"],
        attrs=["T: type"],
        doc="Where each element is in `keys`, or `len(keys)` if it is not. NaN finds NaN.",
    ),
    "ai.onnx.ml::WalkForest": partial(
        declare_op,
        inputs=[
            "x: T  # `[samples, features]`",
            "roots: int64  # Positions: that of a branch, or `~i` for leaf `i`.",
            "features: int64",
            "thresholds: T",
            "children: int64  # `[branches, 4]`: where a value goes that is below, at or above the threshold, or NaN.",
            "vote_splits: int64  # Leaf `i` has the votes from `vote_splits[i]` to `vote_splits[i + 1]`.",
            "vote_targets: int64",
            "vote_weights: T",
        ],
        outputs=["scores: T  # `[samples, targets]`, and 0 where no leaf voted.", "has_votes: bool"],
        attrs=["targets: int >= 1", "combine: {'SUM', 'MIN', 'MAX'}", "T: {float, double}"],
        doc="Takes each sample to a leaf of each tree, and combines the votes of those leaves.",
    ),
    "ai.onnx.ml::CouplePairs": partial(
        declare_op,
        inputs=["wins: float  # `[samples, pairs]`: the probability of the first class, for (0, 1), (0, 2) and so on."],
        outputs=["probabilities: float  # `[samples, classes]`"],
        attrs=["classes: int >= 2"],
        doc="The probabilities of the classes that best fit those within each pair, by Wu, Lin and Weng's iteration.",
    ),
}
