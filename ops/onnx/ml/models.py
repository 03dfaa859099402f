"""Linear models, support vector machines and tree ensembles. Where the spec is silent, they follow ONNX Runtime."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from opreg import builtin_ops as raw
from opreg.formats.onnx.ml_forests import Forest, aggregate, read_forest, target_count
from opreg.formats.onnx.ml_tables import FLOAT32, TRANSFORMS, choice, floats, linear_model, support_vectors, table
from opreg.graph import Node, Tensor
from opreg.ops.array_tools import as_dtype_of
from opreg.ops.onnx.calling import onnx_op, onnx_outputs
from opreg.ops.onnx.distances import squared_distances
from opreg.ops.onnx.ml.preprocessing import as_samples, decomposes
from opreg.schema.arrays import Array
from opreg.transforms.refusals import Refusal, refuse_gradient

refuse_gradient(Refusal("trees are constant between their thresholds"), "ai.onnx.ml::WalkForest")
refuse_gradient(Refusal("its probabilities come from an iteration"), "ai.onnx.ml::CouplePairs")


def _probit(p: Tensor) -> Tensor:
    """By Winitzki's approximation of the inverse error function, as in ONNX Runtime."""
    x, a = p * 2 - 1, 0.147
    log = raw.Log((1 - x) * (1 + x))
    middle = 2 / (math.pi * a) + log / 2
    return raw.Sign(x) * raw.Sqrt(2 * (raw.Sqrt(middle * middle - log / a) - middle))


def _softmax_of_nonzeros(scores: Tensor) -> Tensor:
    powers = raw.Exp(scores - raw.Max(scores, -1, keep_dims=True))
    powers = raw.SelectV2(raw.Abs(scores) > 1e-7, powers, 0)
    return powers / raw.Sum(powers, -1, keep_dims=True)


def _transformed(op: Node, scores: Tensor) -> Tensor:
    transform = choice(op.attrs, "post_transform", TRANSFORMS)
    functions: dict[str, Callable[[Tensor], Tensor]] = {
        "SOFTMAX": raw.Softmax,
        "LOGISTIC": raw.Sigmoid,
        "SOFTMAX_ZERO": _softmax_of_nonzeros,
        "PROBIT": _probit,
    }
    is_skipped = transform == "NONE" or (scores.shape[1] == 1 and transform != "PROBIT")
    return scores if is_skipped else functions[transform](scores)


def _for_both_classes(op: Node, score: Tensor, is_probability: bool) -> Tensor:
    """Two scores from that of the second class."""
    if op.attr("post_transform") == "LOGISTIC":
        return raw.Sigmoid(raw.ConcatV2([-score, score], 1))
    scores = raw.ConcatV2([1 - score if is_probability else -score, score], 1)
    return _probit(scores) if op.attr("post_transform") == "PROBIT" else scores


def _features(op: Node) -> Tensor:
    return as_samples(as_dtype_of(op.inputs[0], FLOAT32))


def _labels(op: Node, classes: Tensor) -> Tensor:
    return raw.GatherV2(table(op.attrs, "classlabels"), as_dtype_of(classes, np.dtype("int64")), 0)


def _linear_scores(op: Node) -> Tensor:
    model = linear_model(op.attrs)
    return raw.MatMul(_features(op), model.weights, transpose_b=True) + model.intercepts


@decomposes("LinearRegressor")
def linear_regressor(op: Node) -> Tensor:
    return _transformed(op, _linear_scores(op))


@decomposes("LinearClassifier")
def linear_classifier(op: Node) -> tuple[Tensor, Tensor]:
    scores = _linear_scores(op)
    if scores.shape[1] == len(table(op.attrs, "classlabels")):
        return _labels(op, raw.ArgMax(scores, 1)), _transformed(op, scores)
    return _labels(op, scores[:, 0] > 0), _for_both_classes(op, scores, is_probability=True)


def _kernel_values(op: Node, vectors: Array) -> Tensor:
    """`[samples, vectors]`"""
    x, kind, (gamma, constant, degree) = _features(op), op.attr("kernel_type"), op.attr("kernel_params") or (0, 0, 0)
    if kind == "RBF":
        return raw.Exp(as_dtype_of(squared_distances(x, vectors), FLOAT32) * -gamma)
    products = raw.MatMul(x, vectors, transpose_b=True)
    if kind == "LINEAR":
        return products
    return (products * gamma + constant) ** degree if kind == "POLY" else raw.Tanh(products * gamma + constant)


@decomposes("SVMRegressor")
def svm_regressor(op: Node) -> Tensor:
    model = support_vectors(op.attrs)
    if model.weights is None:
        scores = raw.MatMul(_features(op), model.vectors, transpose_b=True) + model.rho
    else:
        scores = raw.MatMul(_kernel_values(op, model.vectors), model.weights, transpose_b=True) + model.rho
    return raw.SelectV2(scores > 0, np.float32(1), -1) if op.attr("one_class") else _transformed(op, scores)


def _pair_scores(values: Tensor, weights: Array, counts: list[int]) -> Tensor:
    """The vectors of a class have a row of weights against each other class. A pair adds up both of its sides."""
    classes, ends = len(counts), np.cumsum(counts).tolist()
    owned = [slice(end - count, end) for count, end in zip(counts, ends, strict=True)]
    sides = raw.ConcatV2([raw.MatMul(values[:, own], weights[:, own], transpose_b=True) for own in owned], 1)
    first, second = np.triu_indices(classes, 1)
    columns = first * (classes - 1) + second - 1, second * (classes - 1) + first
    return raw.GatherV2(sides, columns[0], 1) + raw.GatherV2(sides, columns[1], 1)


@decomposes("SVMClassifier")
def svm_classifier(op: Node) -> tuple[Tensor, Tensor]:
    model, counts = support_vectors(op.attrs), op.attr("vectors_per_class")
    if model.weights is None:
        scores: Tensor = raw.MatMul(_features(op), model.vectors, transpose_b=True) + model.rho
        return _labels(op, raw.ArgMax(scores, 1)), _transformed(op, scores)
    scores = _pair_scores(_kernel_values(op, model.vectors), model.weights, counts) + model.rho
    winners = raw.SelectV2(scores > 0, *np.triu_indices(len(counts), 1))
    votes = raw.Sum(raw.OneHot(winners, len(counts), 1, 0), 1)
    if op.attr("prob_a"):
        wins = raw.Sigmoid(-(scores * floats(op.attrs, "prob_a") + floats(op.attrs, "prob_b")))
        scores = onnx_op("ai.onnx.ml::CouplePairs", raw.ClipByValue(wins, 1e-7, 1 - 1e-7), classes=len(counts))
    elif len(counts) == 2:
        both = _for_both_classes(op, scores, is_probability=op.attr("post_transform") != "NONE")
        return _labels(op, raw.ArgMax(votes, 1)), both
    return _labels(op, raw.ArgMax(votes, 1)), _transformed(op, scores)


def _walk(op: Node, forest: Forest) -> tuple[Tensor, Tensor]:
    """The scores, and whether any leaf voted for each."""
    x, how = op.inputs[0], aggregate(op.attrs)
    dtype = np.dtype("float64") if np.float64 in (x.dtype, forest.thresholds.dtype) else FLOAT32
    scores, has_votes = onnx_outputs(
        "ai.onnx.ml::WalkForest",
        *(as_dtype_of(x, dtype), forest.roots, forest.features, forest.thresholds.astype(dtype), forest.children),
        *(forest.vote_splits, forest.vote_targets, forest.vote_weights.astype(dtype)),
        targets=target_count(op.attrs),
        combine="SUM" if how == "AVERAGE" else how,
    )
    return scores / len(forest.roots) if how == "AVERAGE" else scores, has_votes


def _with_base(scores: Tensor, base: Array) -> Tensor:
    return scores + base.astype(scores.dtype) if len(base) else scores


@decomposes("TreeEnsemble TreeEnsembleRegressor")
def tree_ensemble(op: Node) -> Tensor:
    scores = _with_base(_walk(op, read_forest(op.attrs))[0], floats(op.attrs, "base_values"))
    return as_dtype_of(_transformed(op, scores), op.outputs[0].dtype)


@decomposes("TreeEnsembleClassifier")
def tree_ensemble_classifier(op: Node) -> tuple[Tensor, Tensor]:
    forest, base = read_forest(op.attrs), floats(op.attrs, "base_values")
    scores, has_votes = _walk(op, forest)
    voted, is_probability = np.unique(forest.vote_targets).tolist(), bool((forest.vote_weights >= 0).all())
    scores = _with_base(scores, np.append(base, 0) if len(base) == 1 < scores.shape[1] else base)
    if scores.shape[1] != 2 or len(voted) != 1:
        classes = raw.ArgMax(scores if len(base) else raw.SelectV2(has_votes, scores, -math.inf), 1)
        return _labels(op, classes), as_dtype_of(_transformed(op, scores), FLOAT32)
    # The one score is that of the second class, under either id: its probability, or else a margin.
    labels = _labels(op, scores[:, voted[0]] > (0.5 if is_probability else 0))
    is_single = voted == [0] and len(base) < 2
    scores = _for_both_classes(op, scores[:, :1], is_probability) if is_single else _transformed(op, scores)
    return labels, as_dtype_of(scores, FLOAT32)
