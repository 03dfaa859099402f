import itertools

import numpy as np
from onnx import numpy_helper

from runtime_cases.harness import Case, maker

NUMBERS = ("float32", "float64", "int64", "int32")
TRANSFORMS = ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO")
MODES = ("BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ")
WORDS = np.array(["a", "b", "cé", "", "e"], object)


def samples(d, features, dtypes=NUMBERS):
    return (2 * d.floats(*d.pick([d.size(), features], [5, features], [features]))).astype(d.pick(*dtypes))


def numbers(d, *shape):
    return d.floats(*shape).ravel().tolist()


def labels(d, count, integers="classlabels_ints"):
    return d.pick({integers: [7, 3, 9, 4][:count]}, {"classlabels_strings": WORDS[:count].tolist()})


@maker
def preprocessing(d):
    x, count = samples(d, 3), d.pick(1, 3)
    return d.in_turn(
        Case("ml::Scaler", [x], {"offset": numbers(d, count), "scale": numbers(d, count)}),
        Case("ml::Normalizer", [d.pick(x, x, 0 * x)], {"norm": d.pick("MAX", "L1", "L2")}),
        Case("ml::Binarizer", [x.astype("float32")], {"threshold": d.maybe(0.5)}),
        Case("ml::ArrayFeatureExtractor", [x, d.ints(0, 2, *d.sizes(d.size(0, 2)), dtype="int64")]),
        Case("ml::FeatureVectorizer", [x, x[..., :2].copy()], {"inputdimensions": d.sizes(2)}),
    )


@maker
def imputer(d):
    x, count = samples(d, 3, ["int64"]), d.pick(1, 3)
    holes = np.where(x == 0, np.nan, x).astype("float32")
    return d.in_turn(
        Case("ml::Imputer", [x], {"imputed_value_int64s": d.sizes(count), "replaced_value_int64": d.maybe(1)}),
        Case(
            "ml::Imputer",
            [holes],
            {"imputed_value_floats": numbers(d, count), "replaced_value_float": d.pick(np.nan, 1.0)},
        ),
    )


@maker
def encoders(d):
    pools = {"strings": WORDS, "int64s": np.array([5, -1, 2, 0, 8]), "floats": np.array([2.5, np.nan, 0, -1, 7], "f")}
    source, target, places = d.pick(*pools), d.pick(*pools), d.ints(0, 4, *d.sizes(2))
    pairs = {f"keys_{source}": pools[source][:3].tolist(), f"values_{target}": pools[target][2:].tolist()}
    defaults = d.pick({}, {"default_int64": 40, "default_string": "none"})
    categories = {"cats_strings": WORDS[:3].tolist(), "cats_int64s": [5, -1, 2]}
    either = pools[d.pick("strings", "int64s")][places]
    kind = "cats_strings" if either.dtype == object else "cats_int64s"
    tensors = {"keys_tensor": np.array([5, 2]), "values_tensor": np.array([0.5, 3]), "default_tensor": np.array([9.0])}
    tensors = {name: numpy_helper.from_array(array) for name, array in tensors.items()}
    return d.in_turn(
        Case("ml::LabelEncoder", [pools[source][places]], pairs | defaults, version=d.pick(2, 4)),
        Case("ml::LabelEncoder", [pools["int64s"][places]], tensors, version=4),
        Case("ml::LabelEncoder", [either], {"classes_strings": WORDS[:3].tolist()} | defaults),
        Case("ml::CategoryMapper", [either], categories | defaults),
        Case("ml::OneHotEncoder", [either], {kind: categories[kind]}),
        Case("ml::OneHotEncoder", [d.floats(4) * 2], {"cats_int64s": [1, 0, -1]}),
    )


@maker
def linear_regressor(d):
    targets, features = d.sizes(2)
    found = {"coefficients": numbers(d, targets, features), "intercepts": d.maybe(numbers(d, targets))}
    found |= {"targets": targets, "post_transform": d.pick(*TRANSFORMS)}
    return Case("ml::LinearRegressor", [samples(d, features, ["float32"])], found)


@maker
def linear_classifier(d):
    rows, features = d.sizes(2)
    found = {"coefficients": numbers(d, rows, features), "intercepts": numbers(d, rows), "multi_class": d.size(0, 1)}
    found |= labels(d, max(rows, 2)) | {"post_transform": d.pick(*TRANSFORMS)}
    return Case("ml::LinearClassifier", [samples(d, features)], found, 2)


def svm_kernel(d, vectors, features):
    found = {"kernel_type": d.pick("LINEAR", "POLY", "RBF", "SIGMOID"), "kernel_params": [0.2, 0.5, d.pick(2.0, 3.0)]}
    return found | {"support_vectors": numbers(d, vectors, features) or None, "post_transform": d.pick(*TRANSFORMS)}


@maker
def svm_regressor(d):
    vectors, features = d.size(0, 4), d.size()
    found = {"n_supports": vectors, "coefficients": numbers(d, vectors or features), "rho": numbers(d, 1)}
    found |= svm_kernel(d, vectors, features) | {"one_class": d.size(0, 1)}
    return Case("ml::SVMRegressor", [samples(d, features, ["float32"])], found)


@maker
def svm_classifier(d):
    classes, features = d.size(2, 4), d.size()
    counts, pairs = d.pick(d.sizes(classes), *[[]] * (classes > 2)), classes * (classes - 1) // 2
    found = {"vectors_per_class": counts or None, "rho": numbers(d, pairs)} | labels(d, classes)
    found["coefficients"] = numbers(d, *([classes - 1, sum(counts)] if counts else [classes, features]))
    if counts and d.pick(False, True):
        found |= {"prob_a": numbers(d, pairs), "prob_b": numbers(d, pairs)}
    found |= svm_kernel(d, sum(counts), features)
    return Case("ml::SVMClassifier", [samples(d, features)], found, 2, tolerance=2e-3)


def grown(d, depth):
    """A tree as nested pairs, with None for a leaf."""
    return (grown(d, depth - 1), grown(d, depth - 1)) if depth and d.size(0, 3) else None


def tree_samples(d, dtypes):
    """Whole numbers, which often equal a threshold."""
    x = d.ints(-2, 2, d.size(1, 6), 3, dtype=d.pick(*dtypes))
    if x.dtype.kind == "f":
        x[d.floats(*x.shape) > 1] = np.nan
    return x


def listed_trees(d, prefix, votes_of):
    nodes, votes = [], []

    def add(tree, ids, shape):
        own, place = next(ids), len(nodes)
        nodes.append(None)
        if shape is None:
            nodes[place] = tree, own, 0, "LEAF", 0.0, 0, 0, 0
            votes.extend((tree, own, target, weight) for target, weight in votes_of())
        else:
            children = [add(tree, ids, child) for child in shape]
            nodes[place] = tree, own, d.size(0, 2), d.pick(*MODES), float(d.size(-1, 1)), *children, d.size(0, 1)
        return own

    for tree in range(d.size()):
        add(tree, itertools.count(), grown(d, 3))
    names = [
        "treeids",
        "nodeids",
        "featureids",
        "modes",
        "values",
        "truenodeids",
        "falsenodeids",
        "missing_value_tracks_true",
    ]
    names = [f"nodes_{name}" for name in names] + [f"{prefix}_{n}" for n in ("treeids", "nodeids", "ids", "weights")]
    return dict(zip(names, map(list, [*zip(*nodes, strict=True), *zip(*votes, strict=True)]), strict=True))


@maker
def tree_ensemble_regressor(d):
    targets = d.size(1, 3)
    base = d.maybe(numbers(d, targets))  # ONNX Runtime leaves it out where no leaf votes.
    choices = [range(targets)] if base else [range(targets), [targets - 1]]
    found = listed_trees(d, "target", lambda: [(t, *numbers(d, 1)) for t in d.pick(*choices)])
    found |= {"n_targets": targets, "base_values": base, "post_transform": d.pick(*TRANSFORMS)}
    found["aggregate_function"] = d.pick("SUM", "AVERAGE", "MIN", "MAX")
    x, version = tree_samples(d, NUMBERS[:2]), d.pick(1, 3)
    if version == 3 and x.dtype == "float64":
        for name in ("nodes_values", "target_weights"):
            found[f"{name}_as_tensor"] = numpy_helper.from_array(np.array(found.pop(name)))
    return Case("ml::TreeEnsembleRegressor", [x], found, version=version)


@maker
def tree_ensemble_classifier(d):
    classes, is_positive = d.size(2, 4), d.pick(False, True)
    only = d.pick([0], [0], [1]) if classes == 2 else None

    def votes():
        weights = abs(d.floats(classes)) / 3 if is_positive else d.floats(classes)
        return [(c, float(weights[c])) for c in only or d.pick(range(classes), [d.size(0, classes - 1)])]

    found = listed_trees(d, "class", votes) | labels(d, classes, "classlabels_int64s")
    found |= {
        "base_values": None if only == [1] else d.maybe(numbers(d, 1 if only else classes)),
        "post_transform": d.pick(*TRANSFORMS),
    }
    return Case("ml::TreeEnsembleClassifier", [tree_samples(d, NUMBERS)], found, 2, version=d.pick(1, 3))


@maker
def tree_ensemble(d):
    x, targets, nodes, leaves, members = tree_samples(d, NUMBERS[:2]), d.size(1, 3), [], [], {}

    def add(shape):
        if shape is None:
            leaves.append(d.size(0, targets - 1))
            return len(leaves) - 1, 1
        place, mode = len(nodes), d.pick(*range(7), 6)
        nodes.append(None)
        members[place] = [*d.pick([0], [-2, 1], [2, -1, 0]), np.nan] if mode == 6 else []
        nodes[place] = d.size(0, 2), mode, d.size(-1, 1), *add(shape[0]), *add(shape[1]), d.size(0, 1)
        return place, 0

    roots = [add((grown(d, 2), grown(d, 2)))[0] for _ in range(d.size())]
    names = [
        "featureids",
        "modes",
        "splits",
        "truenodeids",
        "trueleafs",
        "falsenodeids",
        "falseleafs",
        "missing_value_tracks_true",
    ]
    found = {f"nodes_{name}": list(column) for name, column in zip(names, zip(*nodes, strict=True), strict=True)}
    found |= {"leaf_weights": numbers(d, len(leaves)), "membership_values": list(itertools.chain(*members.values()))}
    for name in ("nodes_modes", "nodes_splits", "leaf_weights", "membership_values"):
        array = np.array(found[name], "uint8" if name == "nodes_modes" else x.dtype)
        found[name] = numpy_helper.from_array(array) if array.size else None
    found |= {"tree_roots": roots, "leaf_targetids": leaves, "n_targets": targets}
    found |= {"aggregate_function": d.size(0, 3), "post_transform": d.size(0, 3)}
    swapped = {"post_transform": [0, 2, 1, 3][found["post_transform"]]}  # ONNX Runtime numbers two the other way.
    return Case(
        "ml::TreeEnsemble", [x], found, version=5, twin=Case("ml::TreeEnsemble", [x], found | swapped, version=5)
    )
