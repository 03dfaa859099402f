"""Exports one call of an op, with every size left open, and holds ONNX Runtime's results to the kernel's."""

from contextlib import suppress

import numpy as np

import opreg
from opreg.errors import FormatError
from opreg.registry.binding import flatten_args, freeze
from opreg.runtime.dispatch import apply
from opreg.testing.comparing import difference
from opreg.testing.exports import ServedModel

AXES = ("axis", "axes", "dimension", "perm", "split_dim", "concat_dim", "dim")


def call(case, arrays):
    outputs = apply(case.op_def, case.nest(arrays), case.attrs)
    return flatten_args(outputs if isinstance(outputs, tuple) else [outputs])


class Exports:
    """Cases that differ only in their sizes and their data share one model."""

    def __init__(self, feeds_sizes=False):
        self.models, self.feeds_sizes = {}, feeds_sizes

    def constants(self, case):
        pairs = zip(case.args, case.decides_shapes, strict=True)
        return [arg.name in AXES or (decides and not self.feeds_sizes) for arg, decides in pairs]

    def model(self, case, is_open):
        constants = self.constants(case)
        shapes = [[None] * x.ndim if is_open(x) else list(x.shape) for x in case.arrays]
        entries = list(zip(case.arrays, shapes, constants, strict=True))
        key = freeze([x if is_constant else [x.dtype, shape] for x, shape, is_constant in entries]), case.key[1]
        if key not in self.models:
            with opreg.Graph() as graph:
                inputs = [
                    opreg.constant(x) if fixed else opreg.placeholder(x.dtype, shape) for x, shape, fixed in entries
                ]
                graph.outputs = call(case, inputs)
            self.models[key] = ServedModel(graph)
        return self.models[key]

    def most_open_model(self, case):
        """The length of an index may decide a rank, and so may a size of 1."""
        for is_open in (lambda x: True, lambda x: x.dtype.kind not in "iu"):
            with suppress(FormatError):
                return self.model(case, is_open)
        return self.model(case, lambda x: False)

    def problem(self, case, expected):
        fed = [x for x, is_constant in zip(case.arrays, self.constants(case), strict=True) if not is_constant]
        is_random = case.op_def.stateful and not case.op_def.pure
        # ONNX Runtime's transform of float64 has the precision of float32.
        operands = [x.astype("float32") for x in case.arrays] if case.op_def.name == "PairedFFT" else case.arrays
        for position, pair in enumerate(zip(self.most_open_model(case).run(fed), expected, strict=True)):
            found, wanted = map(np.zeros_like if is_random else np.asarray, pair)
            if problem := difference(f"output {position}", found, wanted, operands):
                return problem
        return None
