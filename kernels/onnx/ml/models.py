"""Tree ensembles, and the probabilities of support vector machines."""

from __future__ import annotations

import numpy as np

from opreg.errors import InvalidArgumentError
from opreg.kernels.common import reference
from opreg.schema.arrays import Array

_WALKS_AT_ONCE = 1 << 15  # Enough to hide Python's overhead, and few enough to stay in the cache.
_COMBINE = {"SUM": (np.add, 0.0), "MIN": (np.minimum, np.inf), "MAX": (np.maximum, -np.inf)}


def _leaves(x: Array, roots: Array, features: Array, thresholds: Array, children: Array) -> Array:
    """The leaf that each sample reaches in each tree, flat. Each turn takes all walks one level down."""
    values, has_nan, reached = x.ravel(), np.isnan(x).any(), np.tile(roots, len(x))
    walks = np.flatnonzero(reached >= 0)
    branches, row_starts = reached[walks], walks // len(roots) * x.shape[1]
    for _ in range(len(features) + 1):
        if not walks.size:
            return ~reached
        value, threshold = values.take(row_starts + features.take(branches)), thresholds.take(branches)
        outcome = (value >= threshold).view(np.int8) + (value > threshold).view(np.int8)
        if has_nan:
            outcome[np.isnan(value)] = 3
        branches = children.take(4 * branches + outcome)
        if branches.min() < 0:
            reached[walks] = branches
            going = np.flatnonzero(branches >= 0)
            walks, branches, row_starts = walks.take(going), branches.take(going), row_starts.take(going)
    raise InvalidArgumentError("a branch of a tree leads back to itself")


@reference("ai.onnx.ml::WalkForest", fresh=True)
def walk_forest(
    x: Array,
    roots: Array,
    features: Array,
    thresholds: Array,
    children: Array,
    vote_splits: Array,
    vote_targets: Array,
    vote_weights: Array,
    *,
    targets: int,
    combine: str,
) -> tuple[Array, Array]:
    """Votes are combined in the order of the trees, so that a tie rounds as it does in ONNX Runtime."""
    (ufunc, start), step = _COMBINE[combine], max(_WALKS_AT_ONCE // len(roots), 1)
    scores, has_votes = np.full((len(x), targets), start, x.dtype), np.zeros((len(x), targets), bool)
    for first in range(0, len(x), step):
        leaves = _leaves(x[first : first + step], roots, features, thresholds, children)
        votes, cells = vote_splits.take(leaves), (first + np.arange(len(leaves)) // len(roots)) * targets
        counts = vote_splits.take(leaves + 1) - votes
        if (counts != 1).any():
            votes = np.repeat(votes - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())
            cells = np.repeat(cells, counts)
        cells += vote_targets.take(votes)
        ufunc.at(scores.ravel(), cells, vote_weights.take(votes))
        has_votes.ravel()[cells] = True
    scores[~has_votes] = 0
    return scores, has_votes


@reference("ai.onnx.ml::CouplePairs", fresh=True)
def couple_pairs(wins: Array, *, classes: int) -> Array:
    """Minimises `p @ Q @ p` over distributions, one class at a time. A sample stops where libsvm would stop it."""
    first, second = np.triu_indices(classes, 1)
    beats = np.zeros((len(wins), classes, classes))
    beats[:, first, second], beats[:, second, first] = wins, 1 - wins
    q = -beats * beats.transpose(0, 2, 1)
    q[:, range(classes), range(classes)] = np.square(beats).sum(1)
    probabilities, unsettled = np.full((len(wins), classes), 1 / classes), np.arange(len(wins))
    for _ in range(100):
        p = probabilities[unsettled]
        slopes = np.einsum("nij,nj->ni", q, p)
        goes_on = np.abs(slopes - np.einsum("ni,ni->n", p, slopes)[:, None]).max(1) >= 0.005 / classes
        if not goes_on.any():
            break
        unsettled, q, p, slopes = unsettled[goes_on], q[goes_on], p[goes_on], slopes[goes_on]
        for t in range(classes):
            change = (np.einsum("ni,ni->n", p, slopes) - slopes[:, t]) / q[:, t, t]
            p[:, t] += change
            slopes += change[:, None] * q[:, t]
            p, slopes = p / (1 + change[:, None]), slopes / (1 + change[:, None])
        probabilities[unsettled] = p
    return probabilities.astype(np.float32)
