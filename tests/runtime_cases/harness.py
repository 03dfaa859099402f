"""One node as a model, run by opreg and by ONNX Runtime."""

import zlib

import attrs
import numpy as np
import onnx
from onnx import helper
from onnx_models import onnxruntime_session, stored, value

import opreg
from opreg.shapes import evaluate

MAKERS = {}
FORMS = ("fixed", "symbolic", "unranked")  # What the model declares of its inputs.


def maker(function):
    MAKERS[function.__name__] = function
    return function


@attrs.frozen
class Case:
    """`weights` are the positions of the inputs that the model stores. `steps` is how far integers may be off."""

    op: str
    inputs: list
    attributes: dict = attrs.field(factory=dict)
    outputs: int = 1
    weights: tuple = ()
    version: int = 1
    steps: int = 0
    tolerance: float = 2e-4
    specified: object = None  # Gives the parts of the results that are defined.
    twin: object = None  # An equal case, for a form that ONNX Runtime has no CPU kernel for.

    @property
    def feeds(self):
        return {f"x{i}": x for i, x in enumerate(self.inputs) if x is not None and i not in self.weights}

    def model(self, form="fixed", output_dtypes=None):
        domain, _, op = self.op.rpartition("::") if "::" in self.op else ("com.microsoft", "", self.op)
        domain = {"onnx": "", "ml": "ai.onnx.ml"}.get(domain, domain)
        names = ["" if x is None else f"x{i}" for i, x in enumerate(self.inputs)]
        given = {name: attr for name, attr in self.attributes.items() if attr is not None}
        node = helper.make_node(op, names, [f"y{i}" for i in range(self.outputs)], domain=domain, **given)

        def shape(name, x):
            return {"fixed": x.shape, "symbolic": [f"{name}_{axis}" for axis in range(x.ndim)]}.get(form)

        inputs = [value(name, shape(name, x), x.dtype) for name, x in self.feeds.items()]
        weights = [stored(names[i], self.inputs[i]) for i in self.weights if i < len(names) and names[i]]
        outputs = [onnx.ValueInfoProto(name=name) for name in node.output]
        if output_dtypes:
            outputs = [value(name, None, dtype) for name, dtype in zip(node.output, output_dtypes, strict=True)]
        opsets = [helper.make_opsetid(*entry) for entry in ({"": 21} | {domain: self.version}).items()]
        graph = helper.make_graph([node], "case", inputs, outputs, weights)
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)


class Draw:
    def __init__(self, name, seed):
        self.seed = seed
        self.rng = np.random.default_rng([zlib.crc32(name.encode()), seed])

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def in_turn(self, *choices):
        """So that a few seeds reach them all."""
        return choices[self.seed % len(choices)]

    def maybe(self, thing):
        return self.pick(thing, None)

    def size(self, low=1, high=4):
        return int(self.rng.integers(low, high + 1))

    def sizes(self, count, low=1, high=4):
        return [self.size(low, high) for _ in range(count)]

    def floats(self, *shape, dtype="float32"):
        return np.asarray(self.rng.standard_normal(shape)).astype(dtype)

    def scales(self, *shape, around=0.05):
        return np.asarray(self.rng.uniform(around / 2, around * 2, shape), "float32")

    def ints(self, low, high, *shape, dtype="int32"):
        return np.asarray(self.rng.integers(low, high + 1, shape)).astype(dtype)

    def bytes(self, dtype, *shape):
        return self.ints(np.iinfo(dtype).min, np.iinfo(dtype).max, *shape, dtype=dtype)

    def weights(self, dtype, *shape):
        """Of 7 bits: with more, ONNX Runtime's sums saturate on some CPUs."""
        return self.ints(*((-64, 63) if dtype == "int8" else (64, 191)), *shape, dtype=dtype)


def make_case(name, seed):
    return MAKERS[name](Draw(name, seed))


def in_onnxruntime(case, dtypes=None):
    session = onnxruntime_session(case.model("symbolic", dtypes), is_optimised=False)
    return session.run(None, case.feeds)


def in_opreg(case, form="fixed"):
    """The results, once the inferred shapes and requirements are held to them."""
    graph = opreg.load(case.model(form))
    results = graph.run(graph.outputs, case.feeds)
    sizes = {f"{name}_{axis}": size for name, x in case.feeds.items() for axis, size in enumerate(x.shape)}
    for requirement in graph.requirements:
        if all(symbol.name in sizes for symbol in requirement.condition.symbols):
            assert requirement.condition.holds(sizes), requirement
    for tensor, result in zip(graph.outputs, results, strict=True):
        assert tensor.dtype == result.dtype
        assert form == "unranked" or tensor.ndim is not None
        for dim, size in zip(tensor.shape, result.shape, strict=True) if tensor.ndim is not None else ():
            if isinstance(dim, int) or all(symbol.name in sizes for symbol in dim.symbols):
                assert evaluate(dim, sizes) == size, tensor.shape
    return results


def assert_agrees(case, form="fixed"):
    results = in_opreg(case, form)
    expected = in_onnxruntime(case.twin or case, [result.dtype for result in results])
    assert case.twin or [x.shape for x in results] == [x.shape for x in expected]
    if case.specified:
        results, expected = case.specified(*results), case.specified(*expected)
    assert [x.shape for x in results] == [x.shape for x in expected]
    for found, wanted in zip(results, expected, strict=True):
        if wanted.dtype.kind == "O":
            assert [text.decode() for text in found.flat] == list(wanted.flat)
        elif wanted.dtype.kind == "f":
            tolerance = max(case.tolerance, 1e-2 if wanted.dtype == "float16" else 0)
            largest = np.abs(wanted[np.abs(wanted) < 6e4]).max(initial=1)
            np.testing.assert_allclose(found, wanted, rtol=tolerance, atol=tolerance * largest)
        else:  # Only a near tie may round the other way.
            gaps = np.abs(found.astype("int64") - wanted)
            assert gaps.max(initial=0) <= case.steps and np.count_nonzero(gaps) <= 2 + gaps.size / 4, gaps
