"""Exports one call of an op, with every size left open, and holds ONNX Runtime's results to the kernel's."""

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

    def problem(self, case, expected=None):
        try:
            model = self.model(case, lambda x: True)
        except FormatError:  # The length of an index or of a shape may decide a rank.
            model = self.model(case, lambda x: x.dtype.kind not in "iu")
        found = model.run(
            [x for x, is_constant in zip(case.arrays, self.constants(case), strict=True) if not is_constant]
        )
        expected = call(case, case.arrays) if expected is None else expected
        for position, (y, wanted) in enumerate(zip(found, expected, strict=True)):
            is_random = case.op_def.stateful and not case.op_def.pure
            y, wanted = (np.zeros_like(x) if is_random else np.asarray(x) for x in (y, wanted))
            if problem := difference(f"output {position}", y, wanted, case.arrays):
                return problem
        return None
