"""What a model must pass before it is written."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from opreg.analysis.checking import check
from opreg.analysis.fixing.goal import Goal
from opreg.analysis.fixing.report import FixError, stuck_at
from opreg.analysis.fixing.sizes import Shapes, at_sizes, find_sizes, inferred_with, input_conditions
from opreg.errors import OpError
from opreg.graph.graph import Graph
from opreg.graph.node import Tensor
from opreg.schema.arrays import Array
from opreg.schema.dtypes import STRING
from opreg.shapes import Shape
from opreg.shapes.dim import symbols_of

Feeds = Mapping[str, Array]

# For the norm of an output's error, as a share of its own.
_TOLERANCE = 1e-4
_HALF_TOLERANCE = 2e-2
_QUANTISED_TOLERANCE = 5e-2  # A rounding can flip, and dynamic quantisation takes its scale from the whole batch.
_KEEPING_VALUES = [f"onnx::{op}" for op in ("Cast", "Identity", "Reshape", "Squeeze", "Transpose", "Unsqueeze")]


def pass_gate(graph: Graph) -> str:
    for finding in check(graph, gate=True):
        if finding.severity == "error":
            error = FixError(f"the result would fail the gate: {finding.message}")
            error.op, error.node, error.progress = finding.op, finding.node, len(graph.nodes)
            raise error
    return "passes the gate"


def match_values(fixed: Graph, original: Graph, shapes: Shapes) -> str:
    feeds, names = _make_feeds(original, shapes), [tensor.name for tensor in original.outputs]
    expected = _run(original, names, feeds, "the original")
    for name, want, got in zip(names, expected, _run(fixed, names, feeds, "the result"), strict=True):
        if not _is_close(got, want, _tolerance(original)):
            raise stuck_at(fixed.tensor(name).op, f"at {_text(shapes)}, the result would change the output {name!r}")
    floats = [value for value in expected if isinstance(value, np.ndarray) and value.dtype.kind == "f" and value.size]
    if floats and all(np.isnan(value).all() for value in floats):
        raise FixError("the original gives only NaN on made-up inputs, so its values cannot be compared")
    return f"gives the original's values at {_text(shapes)}"


def try_other_sizes(fixed: Graph, goal: Goal) -> str:
    """Runs the result where the original cannot run, and holds each sample of a batch to what it gets alone."""
    inferred, conditions = inferred_with(fixed, goal.shapes), input_conditions(fixed, goal.shapes)
    candidates = {s: _others(size) if s in goal.baked else [size, *_others(size)] for s, size in goal.sizes.items()}
    if goal.batch in goal.baked:
        candidates[goal.batch] = [size for size in (3, 4, 2) if size != goal.sizes[goal.batch]]
    # The second try lets a size stay that can change only along with others.
    relaxed = {symbol: [*sizes, goal.sizes[symbol]] for symbol, sizes in candidates.items()}
    sizes = find_sizes(goal.shapes, candidates, conditions) or find_sizes(goal.shapes, relaxed, conditions)
    if sizes is None or sizes == goal.sizes:
        raise FixError("found no other sizes at which the result works")
    shapes = at_sizes(goal.shapes, sizes)
    feeds = _make_feeds(fixed, shapes)
    if goal.batch not in goal.baked:
        _run(fixed, [tensor.name for tensor in fixed.outputs], feeds, "the result")
        return f"runs at {_text(shapes)}"
    batch = _Batch(fixed, inferred, goal, feeds, sizes[goal.batch])
    outputs = batch.mixed(inferred.outputs)
    # Outputs that are alike for all samples, as labels may be, prove nothing. The tensors before them are asked too.
    inner = batch.mixed(batch.tensors_by_sample()) if outputs or not batch.tells_samples_apart else []
    if outputs or inner:
        culprit = (inner or outputs)[0]
        message = f"a sample's {culprit.name!r} would depend on the rest of the batch, or differ from run to run"
        raise stuck_at(culprit.op, message)
    return f"gives each sample along {goal.batch.name} what it gets alone, at {_text(shapes)}"


class _Batch:
    def __init__(self, fixed: Graph, inferred: Graph, goal: Goal, feeds: Feeds, count: int) -> None:
        self._fixed, self._inferred, self._goal, self._feeds, self._count = fixed, inferred, goal, feeds, count
        self.tells_samples_apart = False

    def tensors_by_sample(self) -> list[Tensor]:
        """Those in which an axis is the batch itself, so that it is clear which part belongs to a sample."""
        tensors = [tensor for node in self._inferred.nodes for tensor in node.flat_outputs if tensor.given_name]
        return [
            t for t in tensors if any(getattr(d, "as_symbol", None) is self._goal.batch for d in t.shape.dims or ())
        ]

    def mixed(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        names, tolerance = [tensor.name for tensor in tensors], _tolerance(self._fixed)
        together, mixed = _run(self._fixed, names, self._feeds, "the result"), set()
        for sample in range(self._count):
            feeds = {name: self._part(data, self._goal.shapes[name], sample) for name, data in self._feeds.items()}
            alone = _run(self._fixed, names, feeds, "the result")
            for tensor, whole, own in zip(tensors, together, alone, strict=True):
                if not _is_close(self._part(whole, tensor.shape, sample), own, tolerance):
                    mixed.add(tensor)
                self.tells_samples_apart |= not _is_close(self._part(whole, tensor.shape, 0), own, tolerance)
        return [tensor for tensor in tensors if tensor in mixed]

    def _part(self, data: Array, shape: Shape, sample: int) -> Array:
        for axis, dim in enumerate(shape.dims or ()):
            if self._goal.batch in symbols_of(dim):
                data = np.array_split(data, self._count, axis)[sample]
        return data


def _others(size: int) -> list[int]:
    nearby = [*range(size + 2, size + 65), size + 1, 2 * size, 3 * size, *range(size - 1, 1, -1)]
    return list(dict.fromkeys(nearby))


def _text(shapes: Shapes) -> str:
    texts = [f"{name}={shape}" for name, shape in shapes.items()]
    return ", ".join(texts if len(texts) <= 4 else [*texts[:3], "..."])


def _make_feeds(graph: Graph, shapes: Shapes) -> dict[str, Array]:
    """Masks with holes tell samples apart, but a model that takes lengths from them may need full ones."""
    feeds = _random_feeds(graph, shapes)
    masks = {name: np.ones_like(data) for name, data in feeds.items() if "mask" in name and data.dtype.kind in "biu"}
    try:
        if masks:
            graph.run(graph.outputs, feeds)
    except OpError:
        return feeds | masks
    return feeds


def _random_feeds(graph: Graph, shapes: Shapes) -> dict[str, Array]:
    """Integers that index no table are 0 or 1. Each row then starts with a 1, or a mask could hide all of it."""
    random, feeds = np.random.default_rng(0), {}
    for name, shape in shapes.items():
        dtype, dims = graph.tensor(name).dtype, tuple(map(int, shape))
        data: Array
        if dtype == STRING:
            data = np.array([b"a", b"b"], object)[random.integers(0, 2, dims), ...]
        elif tables := list(_table_sizes(graph.tensor(name))):
            data = np.asarray(random.integers(0, max(min(*tables, 100), 1), dims))
        elif dtype.kind in "biu":
            data = np.asarray(random.integers(0, 256 if dtype == np.uint8 else 2, dims))
            data[(..., slice(1)) if dims else ()] = 1
        else:
            data = np.asarray(random.uniform(0.05, 1, dims))  # Positive, for the sake of Log and Sqrt.
        feeds[name] = data.astype(dtype)
    return feeds


def _table_sizes(indices: Tensor) -> Iterator[int]:
    for node in indices.consumers():
        if node.type == "onnx::Gather" and node.flat_inputs[1] is indices and node.flat_inputs[0].ndim:
            if isinstance(size := node.flat_inputs[0].shape[node.attrs["axis"]], int):
                yield size
        elif node.type in _KEEPING_VALUES and node.flat_inputs[0] is indices:
            yield from _table_sizes(node.flat_outputs[0])


def _run(graph: Graph, names: Sequence[str], feeds: Feeds, subject: str) -> list[Array]:
    try:
        return list(graph.run(list(names), feeds))
    except OpError as cause:
        error = FixError(f"{subject} does not run on made-up inputs, so nothing can be verified: {cause.message}")
        error.op, error.node, error.inputs = cause.op, cause.node, cause.inputs
        raise error from cause


def _tolerance(graph: Graph) -> float:
    if any("Quantize" in node.type or "NBits" in node.type for node in graph.nodes):
        return _QUANTISED_TOLERANCE
    dtypes = {getattr(tensor.dtype, "name", "") for node in graph.nodes for tensor in node.flat_outputs}
    return _HALF_TOLERANCE if dtypes & {"float16", "bfloat16"} else _TOLERANCE


def _is_close(got: Array, want: Array, tolerance: float) -> bool:
    got, want = np.asarray(got), np.asarray(want)
    if got.shape != want.shape:
        return False
    if want.dtype.kind in "biuO":
        return bool(np.array_equal(got, want))
    got, want = got.astype(np.float64), want.astype(np.float64)
    # A mask's huge numbers would drown the rest.
    is_plain = np.abs(want) < 1e18
    if not np.allclose(got[~is_plain], want[~is_plain], rtol=tolerance, equal_nan=True):
        return False
    return bool(np.linalg.norm(got[is_plain] - want[is_plain]) <= tolerance * np.linalg.norm(want[is_plain]))
