"""Ops that scale, encode and arrange features, and those on maps."""

from __future__ import annotations

from opreg.formats.onnx.ml_tables import CAST_MAP_DTYPES, choice, demand, encoding, table
from opreg.shape_fns.onnx.common import data_size, typed
from opreg.shape_fns.onnx.ml.common import rule, samples_and_features
from opreg.shapes import InferenceContext, Shape, TensorSpec, equal


def _expect_one_per_feature(c: InferenceContext, count: int, what: str) -> Shape:
    """Demands that there is one of `what` in all, or one for each feature."""
    x = c.with_rank_at_least(c.input("X"), 1)
    if count != 1 and x.rank is not None:
        c.require(equal(x[-1], count), f"there are {what} for {count} features, but X has {x[-1]}")
    return x


@rule("Scaler")
def scaler_shape(c: InferenceContext) -> Shape:
    offsets, scales = (len(c.attr(name) or ()) for name in ("offset", "scale"))
    demand(scales and offsets == scales, f"there must be as many offsets as scales, got {offsets} and {scales}")
    return _expect_one_per_feature(c, scales, "scales")


@rule("Imputer")
def imputer_shape(c: InferenceContext) -> Shape:
    values = table(c.attrs, "imputed_value")
    demand(c.dtype("X") is None or c.dtype("X").kind == values.dtype.kind, "the imputed values must be of X's kind")
    return _expect_one_per_feature(c, len(values), "imputed values")


@rule("Normalizer")
def normalizer_shape(c: InferenceContext) -> Shape:
    choice(c.attrs, "norm", ("MAX", "L1", "L2"))
    return c.with_rank_at_most(c.with_rank_at_least(c.input("X"), 1), 2)


@rule("Binarizer Find")
def same_shape(c: InferenceContext) -> Shape:
    return Shape(c.input(0))


@rule("LabelEncoder CategoryMapper")
def encoder_shape(c: InferenceContext) -> TensorSpec:
    return typed(c.input("X"), None if c.dtype("X") is None else encoding(c.attrs, c.dtype("X")).values.dtype)


@rule("OneHotEncoder")
def one_hot_encoder_shape(c: InferenceContext) -> Shape:
    categories = table(c.attrs, "cats")
    is_alike = c.dtype("X") is None or c.dtype("X").hasobject == categories.dtype.hasobject
    demand(is_alike, "strings need cats_strings, and numbers cats_int64s")
    return Shape(c.input("X")) + [len(categories)]


@rule("ArrayFeatureExtractor")
def array_feature_extractor_shape(c: InferenceContext) -> Shape:
    x, indices = c.with_rank_at_least(c.input("X"), 1), c.hint("Y")
    count = c.new_dim() if c.input("Y").rank is None else c.input("Y").num_elements()
    if x.rank is None:
        return x
    if indices is not None and indices.dtype.kind == "i" and indices.size:
        demand(indices.min() >= 0, f"the index of a feature cannot be negative, got {indices.min()}")
        c.require(x[-1] > int(indices.max()), f"it picks feature {indices.max()}, but X has {x[-1]} features")
    return (x[:-1] if x.rank > 1 else Shape([1])) + [count]


@rule("FeatureVectorizer")
def feature_vectorizer_shape(c: InferenceContext) -> Shape:
    """Each input is cut or padded to its width."""
    widths, inputs = c.attr("inputdimensions") or [], [c.with_rank_at_least(x, 1) for x in c.input("X")]
    demand(len(widths) == len(inputs) and min(widths) >= 0, f"inputdimensions must be {len(inputs)} sizes: {widths}")
    counts = [x[0] if x.rank > 1 else 1 for x in inputs if x.rank is not None] or [c.new_dim()]
    for count in counts[1:]:
        counts[0] = c.merge(counts[0], count, "the numbers of samples in the inputs")
    return Shape([counts[0], sum(widths)])


@rule("ZipMap")
def zip_map_shape(c: InferenceContext) -> Shape:
    labels, (_, scores) = len(table(c.attrs, "classlabels")), samples_and_features(c)
    c.require(equal(scores, labels), f"there are {labels} labels, but each sample has {scores} scores")
    return Shape([])


@rule("CastMap")
def cast_map_shape(c: InferenceContext) -> TensorSpec:
    dtype = CAST_MAP_DTYPES[choice(c.attrs, "cast_to", tuple(CAST_MAP_DTYPES))]
    if choice(c.attrs, "map_form", ("DENSE", "SPARSE")) == "DENSE":
        return typed([1, data_size(c)], dtype)
    demand(c.attr("max_map") > 0, f"max_map must be positive, got {c.attr('max_map')}")
    return typed([1, c.attr("max_map")], dtype)


@rule("DictVectorizer")
def dict_vectorizer_shape(c: InferenceContext) -> TensorSpec:
    """The dtype is that of the map's values, which only a run tells."""
    words, numbers = c.attr("string_vocabulary"), c.attr("int64_vocabulary")
    demand(bool(words) != bool(numbers), "exactly one of string_vocabulary and int64_vocabulary must be given")
    return typed([1, len(words or numbers)], None)
