"""Linear models, support vector machines and tree ensembles."""

from __future__ import annotations

from opreg.formats.onnx.ml_forests import aggregate, read_forest, target_count
from opreg.formats.onnx.ml_tables import TRANSFORMS, choice, demand, floats, linear_model, support_vectors, table
from opreg.shape_fns.onnx.common import typed
from opreg.shape_fns.onnx.ml.common import rule, samples_and_features
from opreg.shapes import DimLike, InferenceContext, Shape, TensorSpec, equal


def _scores(c: InferenceContext, samples: DimLike, count: int) -> Shape:
    transform = choice(c.attrs, "post_transform", TRANSFORMS)
    if count == 1 and transform not in ("NONE", "PROBIT"):
        c.warn(f"post_transform is {transform}, which neither ONNX Runtime nor opreg applies to a single score")
    elif c.attr("post_transform") in (1, 2):
        c.warn(f"post_transform is {transform} by the spec, but ONNX Runtime swaps SOFTMAX and LOGISTIC in this op")
    return Shape([samples, count])


def _samples_of(c: InferenceContext, fitted: int) -> DimLike:
    samples, features = samples_and_features(c)
    c.require(equal(features, fitted), f"the model was fitted on {fitted} features, but X has {features}")
    return samples


def _classified(c: InferenceContext, samples: DimLike, scores: int) -> tuple[TensorSpec, Shape]:
    return typed([samples], table(c.attrs, "classlabels").dtype), _scores(c, samples, scores)


@rule("LinearRegressor")
def linear_regressor_shape(c: InferenceContext) -> Shape:
    targets, features = linear_model(c.attrs).weights.shape
    return _scores(c, _samples_of(c, features), targets)


@rule("LinearClassifier")
def linear_classifier_shape(c: InferenceContext) -> tuple[TensorSpec, Shape]:
    return _classified(c, _samples_of(c, linear_model(c.attrs).weights.shape[1]), len(table(c.attrs, "classlabels")))


@rule("SVMRegressor")
def svm_regressor_shape(c: InferenceContext) -> Shape:
    return _scores(c, _samples_of(c, support_vectors(c.attrs).vectors.shape[1]), 1)


@rule("SVMClassifier")
def svm_classifier_shape(c: InferenceContext) -> tuple[TensorSpec, Shape]:
    """Without probabilities, there is a score for each pair of classes."""
    model, classes = support_vectors(c.attrs), len(table(c.attrs, "classlabels"))
    demand(model.weights is None or classes > 1, "support vectors need two classes to tell apart")
    is_by_pairs = model.weights is not None and not c.attr("prob_a") and classes > 2
    return _classified(c, _samples_of(c, model.vectors.shape[1]), len(model.rho) if is_by_pairs else classes)


def _samples_of_trees(c: InferenceContext) -> DimLike:
    aggregate(c.attrs)
    targets, bases = target_count(c.attrs), len(floats(c.attrs, "base_values"))
    is_binary = (bases, targets) == (1, 2) and "class_ids" in c.attrs
    demand(bases in (0, targets) or is_binary, f"there are {bases} base_values for {targets} targets")
    (samples, features), last = c.with_rank(c.input("X"), 2), int(read_forest(c.attrs).features.max(initial=-1))
    c.require(features > last, f"the trees read feature {last}, but X has {features} features")
    return samples


@rule("TreeEnsemble TreeEnsembleRegressor")
def tree_ensemble_shape(c: InferenceContext) -> Shape:
    return _scores(c, _samples_of_trees(c), target_count(c.attrs))


@rule("TreeEnsembleClassifier")
def tree_ensemble_classifier_shape(c: InferenceContext) -> tuple[TensorSpec, Shape]:
    return _classified(c, _samples_of_trees(c), target_count(c.attrs))


@rule("WalkForest")
def walk_forest_shape(c: InferenceContext) -> tuple[Shape, Shape]:
    shape = Shape([c.with_rank(c.input("x"), 2)[0], c.attr("targets")])
    return shape, shape


@rule("CouplePairs")
def couple_pairs_shape(c: InferenceContext) -> Shape:
    (samples, pairs), classes = c.with_rank(c.input("wins"), 2), c.attr("classes")
    c.merge(pairs, classes * (classes - 1) // 2, "the numbers of probabilities and of pairs of classes")
    return Shape([samples, classes])
