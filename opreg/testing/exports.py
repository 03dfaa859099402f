"""`ServedModel`: a graph that is exported, checked, and run by ONNX Runtime."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from opreg.extras import import_extra
from opreg.formats.onnx import to_onnx
from opreg.graph import Graph
from opreg.schema.arrays import Array, as_array

_FATAL_ONLY = 4


class ServedModel:
    """It raises a `FormatError` if the graph cannot be written, and the peers' own errors if they refuse the model."""

    def __init__(self, graph: Graph) -> None:
        onnx, runtime = import_extra("onnx", "onnx"), import_extra("onnxruntime")
        self.model = to_onnx(graph)
        onnx.checker.check_model(self.model, full_check=True)
        options = runtime.SessionOptions()
        options.log_severity_level, options.intra_op_num_threads = _FATAL_ONLY, 1
        self._session = runtime.InferenceSession(self.model.SerializeToString(), options, ["CPUExecutionProvider"])

    def run(self, arrays: Sequence[Array]) -> list[Array]:
        """The outputs, for one array per input. A ragged tensor is its flat values and then its splits."""
        feeds = {value.name: _as_feed(x) for value, x in zip(self._session.get_inputs(), arrays, strict=True)}
        return [as_array(result) for result in self._session.run(None, feeds)]


def _as_feed(array: Array) -> Array:
    """ONNX Runtime takes strings as text, and would spell bytes out as `b'...'`."""
    if not array.dtype.hasobject:
        return np.asarray(array, order="C")
    return np.array([item.decode() for item in array.flat], object).reshape(array.shape)
