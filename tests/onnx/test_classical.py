"""`ai.onnx.ml`: the ops on maps, large forests, and scikit-learn's pipelines."""

import numpy as np
import pytest

import opreg
from opreg.errors import NotFoundError, OpError
from opreg.formats.onnx import unwrap, wrap

pytest.importorskip("onnx")
from runtime_cases.harness import Case, assert_agrees, in_opreg, make_case

from opreg.runtime.dispatch import call_op

SPARSE = {"map_form": "SPARSE", "max_map": 3}


@pytest.mark.parametrize(
    ("op", "entries", "attrs", "expected"),
    [
        ("DictVectorizer", {"b": 2.5, "z": 1.0}, {"string_vocabulary": ["a", "b"]}, np.array([[0, 2.5]], "f")),
        ("DictVectorizer", {"b": 2**40}, {"string_vocabulary": ["b"]}, np.array([[2**40]])),
        ("DictVectorizer", {7: "x"}, {"int64_vocabulary": [7, 8]}, np.array([[b"x", b""]], object)),
        ("CastMap", {5: 1.5, 2: 2.5}, {}, np.array([[2.5, 1.5]], "f")),
        ("CastMap", {5: "1", 1: "2"}, SPARSE | {"cast_to": "TO_INT64"}, np.array([[0, 2, 0]])),
        ("CastMap", {1: 0.5}, SPARSE | {"cast_to": "TO_STRING"}, np.array([[b"0", b"0.500000", b"0"]], object)),
    ],
)
def test_maps_become_rows(op, entries, attrs, expected):
    np.testing.assert_array_equal(call_op(f"ai.onnx.ml::{op}", [wrap(entries)], attrs), expected, strict=True)


@pytest.mark.parametrize("labels", [{"classlabels_int64s": [3, 8]}, {"classlabels_strings": ["no", "sí"]}])
def test_zip_map_gives_a_dict_for_each_sample(labels):
    (maps,) = in_opreg(Case("ml::ZipMap", [np.array([[0.25, 0.75], [1, 0]], "f")], labels))
    ((first, second),) = labels.values()
    assert unwrap(maps) == [{first: 0.25, second: 0.75}, {first: 1, second: 0}]


def test_an_unlisted_category_is_refused_without_zeros():
    with pytest.raises(OpError, match="not listed"):
        in_opreg(Case("ml::OneHotEncoder", [np.array([1, 4])], {"cats_int64s": [1, 2], "zeros": 0}))


def test_probit():
    pytest.importorskip("onnxruntime")
    attrs = {"coefficients": [1.0], "post_transform": "PROBIT"}
    assert_agrees(Case("ml::LinearRegressor", [np.array([[0.01], [0.3], [0.5], [0.9]], "f")], attrs))


@pytest.mark.parametrize("count", [0, 20_000])
def test_a_forest_takes_any_number_of_samples(count):
    case = make_case("tree_ensemble_regressor", 0)
    (few,), rows = in_opreg(case), np.arange(count) % len(case.inputs[0])
    case.inputs[0] = case.inputs[0][rows]
    np.testing.assert_array_equal(in_opreg(case)[0], few[rows])


def test_a_forest_says_that_it_has_no_gradient():
    graph = opreg.load(make_case("tree_ensemble_regressor", 0).model())
    with pytest.raises(NotFoundError, match=r"TreeEnsembleRegressor.*trees are constant"):
        opreg.gradients(graph.outputs, graph.inputs)


ESTIMATORS = [
    *(
        "linear_model.LogisticRegression",
        "linear_model.Ridge",
        "linear_model.RidgeClassifier",
        "linear_model.SGDClassifier",
    ),
    *("svm.SVC", "svm.NuSVC", "svm.SVR", "svm.OneClassSVM", "tree.DecisionTreeClassifier", "naive_bayes.GaussianNB"),
    *(
        f"ensemble.{name}{kind}"
        for name in ("RandomForest", "GradientBoosting")
        for kind in ("Classifier", "Regressor")
    ),
    *("ensemble.AdaBoostClassifier", "neighbors.KNeighborsClassifier"),
]


@pytest.mark.heavy
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_converted_pipeline_predicts_as_scikit_learn_does(estimator, classes):
    skl2onnx, onnxruntime = pytest.importorskip("skl2onnx"), pytest.importorskip("onnxruntime")
    from sklearn import compose, impute, pipeline, preprocessing

    module, name = estimator.split(".")
    last = getattr(pytest.importorskip(f"sklearn.{module}"), name)()
    wanted = {"n_estimators": 7, "random_state": 0, "probability": name == "SVC"}
    last.set_params(**{key: value for key, value in wanted.items() if key in last.get_params()})
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.standard_normal((120, 3)), rng.integers(0, 3, 120)]).astype("float32")
    y = np.digitize(x[:, 0] + x[:, 1] * x[:, 2], [0, 0.7][: classes - 1])
    x[::9, 1] = np.nan
    numbers = pipeline.make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler())
    columns = compose.make_column_transformer((numbers, [0, 1, 2]), (preprocessing.Binarizer(threshold=0.5), [3]))
    fitted = pipeline.make_pipeline(columns, last).fit(x[:90], y[:90])
    proto, feeds = skl2onnx.to_onnx(fitted, x[:1], target_opset={"": 18, "ai.onnx.ml": 3}), {"X": x[90:]}

    graph = opreg.load(proto)
    assert [finding for finding in opreg.check(graph) if finding.severity == "error"] == []
    results = list(map(unwrap, graph.run(graph.outputs, feeds)))
    np.testing.assert_allclose(results[0].ravel(), fitted.predict(x[90:]), atol=1e-4)
    expected = onnxruntime.InferenceSession(proto.SerializeToString()).run(None, feeds)
    for pair in zip(results, expected, strict=True):
        found, wanted = ([list(row.items()) for row in part] if isinstance(part, list) else part for part in pair)
        np.testing.assert_allclose(found, wanted, atol=1e-4)
