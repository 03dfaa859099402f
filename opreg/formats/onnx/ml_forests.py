"""The trees of `ai.onnx.ml`, in either of their two encodings, as tables that all samples can walk at once."""

from __future__ import annotations

import attrs
import numpy as np

from opreg.formats.onnx.ml_tables import INT64, Attrs, choice, demand, floats, table
from opreg.schema.arrays import Array

# Whether each mode takes the true branch for a value that is below, at or above the threshold, or NaN.
_OUTCOMES = {
    "BRANCH_LEQ": (1, 1, 0, 0),
    "BRANCH_LT": (1, 0, 0, 0),
    "BRANCH_GTE": (0, 1, 1, 0),
    "BRANCH_GT": (0, 0, 1, 0),
    "BRANCH_EQ": (0, 1, 0, 0),
    "BRANCH_NEQ": (1, 0, 1, 1),
}
_MODES = {mode: number for number, mode in enumerate([*_OUTCOMES, "LEAF"])}
_EQUAL, _LEAF = _MODES["BRANCH_EQ"], _MODES["LEAF"]
_MEMBER = 6


@attrs.frozen
class Forest:
    """A position is that of a branch, or `~i` for leaf `i`, whose votes are `vote_splits[i]:vote_splits[i + 1]`."""

    roots: Array
    features: Array
    thresholds: Array
    children: Array  # `[branches, 4]`: where a value goes that is below, at or above the threshold, or NaN.
    vote_splits: Array
    vote_targets: Array
    vote_weights: Array


def target_count(given: Attrs) -> int:
    count = len(table(given, "classlabels")) if "class_ids" in given else given["n_targets"]
    demand(count is not None and count > 0, f"n_targets must be positive, got {count}")
    return int(count)


def aggregate(given: Attrs) -> str:
    if "aggregate_function" not in given:
        return "SUM"
    return choice(given, "aggregate_function", ("AVERAGE", "SUM", "MIN", "MAX"))


def read_forest(given: Attrs) -> Forest:
    forest = _by_positions(given) if "tree_roots" in given else _by_ids(given)
    targets, branches, leaves = target_count(given), len(forest.features), len(forest.vote_splits) - 1
    demand(len(forest.roots), "there are no trees")
    demand(_are_within(forest.features, 0, 2**31), "nodes_featureids cannot be negative")
    demand(_are_within(forest.vote_targets, 0, targets), f"a leaf votes for none of the {targets} targets")
    for positions in (forest.roots, forest.children):
        demand(_are_within(positions, -leaves, branches), "a tree leads to a node that does not exist")
    demand(not _has_cycle(forest.children), "a branch of a tree leads back to itself")
    return forest


def _are_within(numbers: Array, low: int, limit: int) -> bool:
    return not numbers.size or (numbers.min() >= low and numbers.max() < limit)


def _has_cycle(children: Array) -> bool:
    """Peels off the branches that nothing leads to. Trees may share their subtrees."""
    parents = np.bincount(children[children >= 0], minlength=len(children))
    free = np.flatnonzero(parents == 0)
    while free.size:
        below = children[free]
        below, counts = np.unique(below[below >= 0], return_counts=True)
        parents[below] -= counts
        free = below[parents[below] == 0]
    return bool(parents.any())


def _columns(given: Attrs, count: int, *names: str) -> list[Array]:
    columns = [np.array(given[name] or (), INT64) for name in names]
    for name, column in zip(names, columns, strict=True):
        demand(len(column) == count, f"{name} must have {count} entries, got {len(column)}")
    return columns


def _missing_goes_true(given: Attrs, count: int) -> Array:
    name = "nodes_missing_value_tracks_true"
    return _columns(given, count, name)[0] != 0 if given[name] else np.zeros(count, bool)


def _children(modes: Array, thresholds: Array, missing_goes_true: Array, if_true: Array, if_false: Array) -> Array:
    outcomes = np.array(list(_OUTCOMES.values()), bool)[modes]
    outcomes = np.where(np.isnan(thresholds)[:, None], outcomes[:, 3:], outcomes)
    outcomes[:, 3] |= missing_goes_true
    return np.where(outcomes, if_true[:, None], if_false[:, None])


def _by_ids(given: Attrs) -> Forest:
    """The older ops list branches and leaves together, and name each by its tree and its number in that."""
    thresholds, votes = floats(given, "nodes_values"), "class" if "class_ids" in given else "target"
    count, weights = len(thresholds), floats(given, f"{votes}_weights")
    names = ("treeids", "nodeids", "featureids", "truenodeids", "falsenodeids")
    trees, nodes, features, if_true, if_false = _columns(given, count, *(f"nodes_{name}" for name in names))
    vote_trees, vote_nodes, targets = _columns(given, len(weights), *(f"{votes}_{n}" for n in (*names[:2], "ids")))
    modes = np.array([_MODES.get(mode, -1) for mode in given["nodes_modes"] or ()], INT64)
    demand(count and len(modes) == count, f"there are {len(modes)} nodes_modes for {count} nodes_values")
    demand(modes.min() >= 0, f"each of nodes_modes must be one of {', '.join(_MODES)}")
    is_branch = modes != _LEAF
    positions = np.where(is_branch, np.cumsum(is_branch) - 1, -np.cumsum(~is_branch))

    def key(tree_ids: Array, node_ids: Array) -> Array:
        demand(_are_within(tree_ids, 0, 2**31) and _are_within(node_ids, 0, 2**31), "an id of a node is out of range")
        combined: Array = tree_ids << 31 | node_ids
        return combined

    keys, order = np.unique(key(trees, nodes), return_index=True)
    demand(len(keys) == count, "two nodes of one tree have the same id")

    def find(tree_ids: Array, node_ids: Array) -> Array:
        wanted = key(tree_ids, node_ids)
        places = np.minimum(np.searchsorted(keys, wanted), count - 1)
        demand(np.array_equal(keys[places], wanted), "a tree leads to a node that does not exist")
        return positions[order[places]]

    children = [find(trees[is_branch], ids[is_branch]) for ids in (if_true, if_false)]
    missing, thresholds = _missing_goes_true(given, count)[is_branch], thresholds[is_branch]
    leaves = ~find(vote_trees, vote_nodes)
    kept = np.argsort(leaves, kind="stable")[np.count_nonzero(leaves < 0) :]  # Old converters let branches vote.
    return Forest(
        roots=positions[np.sort(np.unique(trees, return_index=True)[1])],
        features=features[is_branch],
        thresholds=thresholds,
        children=_children(modes[is_branch], thresholds, missing, *children),
        vote_splits=np.searchsorted(leaves[kept], np.arange(count - len(thresholds) + 1)),
        vote_targets=targets[kept],
        vote_weights=weights[kept],
    )


def _by_positions(given: Attrs) -> Forest:
    """TreeEnsemble. A branch that tests for a set becomes a chain of branches that test for one member each."""
    modes, thresholds, weights = (given[name].ravel() for name in ("nodes_modes", "nodes_splits", "leaf_weights"))
    count, modes = len(thresholds), modes.astype(INT64)
    demand(len(modes) == count and _are_within(modes, 0, _MEMBER + 1), f"nodes_modes must be {count} numbers up to 6")
    (targets,), (features,) = (
        _columns(given, len(weights), "leaf_targetids"),
        _columns(given, count, "nodes_featureids"),
    )
    roots, is_set = np.array(given["tree_roots"], INT64), modes == _MEMBER
    members = np.full(0, np.nan) if given["membership_values"] is None else given["membership_values"].ravel()
    sizes = np.ones(count, INT64)
    ends = np.flatnonzero(np.isnan(np.append(members, np.nan)))[: np.count_nonzero(is_set)]
    demand(len(ends) == np.count_nonzero(is_set), "membership_values must have a set for each BRANCH_MEMBER")
    sizes[is_set] = np.diff(ends, prepend=-1)  # With the NaN that ends the set, which nothing equals.
    starts, owners = np.cumsum(sizes) - sizes, np.repeat(np.arange(count), sizes)

    def branch(ids: Array) -> Array:
        demand(_are_within(ids, 0, count), "a tree leads to a node that does not exist")
        return starts[ids]

    def side(name: str) -> Array:
        ids, is_leaf = _columns(given, count, f"nodes_{name}nodeids", f"nodes_{name}leafs")
        demand(_are_within(ids, 0, 2**31), "a tree leads to a node that does not exist")
        return np.where(is_leaf, ~ids, branch(np.where(is_leaf, 0, ids)))[owners]

    thresholds, in_set, following = thresholds[owners], is_set[owners], np.arange(len(owners)) + 1
    thresholds[in_set] = np.append(members, np.nan)[: np.count_nonzero(in_set)]
    if_false = np.where(following < (starts + sizes)[owners], following, side("false"))
    missing = _missing_goes_true(given, count)[owners]
    children = _children(np.where(in_set, _EQUAL, modes[owners]), thresholds, missing, side("true"), if_false)
    return Forest(branch(roots), features[owners], thresholds, children, np.arange(len(weights) + 1), targets, weights)
