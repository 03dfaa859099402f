"""A model inferred again for each way that its branches can go, so that what follows a branch is checked with it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import product

import attrs

from opreg.analysis.inputs import flag_spec
from opreg.analysis.situations import Model
from opreg.analysis.solving import find_contradictions
from opreg.graph.copying import ancestors, reinfer
from opreg.graph.node import Node, Tensor
from opreg.shapes.atoms import INPUT
from opreg.shapes.requirements import describe_clash

# Each costs two inferences of the whole graph, or doubles their number. Other branches are only checked by themselves.
_MOST_FLAGS, _MOST_COMPUTED = 3, 4


def fed_flags(model: Model) -> list[Tensor]:
    """The lone bools among the inputs that have a say in which bodies run."""
    flags = list(filter(_is_open_bool, model.inputs))
    choosers = [node for node in model.graph.nodes if node.bodies and node.flat_inputs] if flags else []
    deciding = set(ancestors(node.flat_inputs[0].op for node in choosers))
    return [flag for flag in flags if flag.op in deciding][:_MOST_FLAGS]


def with_each_flag(whole: Model) -> list[Model]:
    """One for each setting of the fed flags."""
    flags = fed_flags(whole)
    settings = [dict(zip(flags, values, strict=True)) for values in product([True, False], repeat=len(flags))]
    return [_given(whole, setting, needs_data=False) for setting in settings] if flags else [whole]


def with_each_outcome(model: Model) -> Iterator[Model]:
    """One for each value of a bool that data decides, and that picks between branches of different shapes.

    They are set one at a time, since two of them may well be the same test.
    """
    tests = dict.fromkeys(node.flat_inputs[0] for node in model.graph.nodes if _blurs_shapes(node))
    for test in list(tests)[:_MOST_COMPUTED]:
        yield from (_given(model, {test: value}, needs_data=True) for value in (True, False))


def _is_open_bool(tensor: Tensor) -> bool:
    return tensor.dtype == bool and tensor.spec.value is None and tensor.shape.num_elements() == 1


def _blurs_shapes(node: Node) -> bool:
    if len(node.bodies) != 2 or not node.flat_inputs or node.error is not None:
        return False
    test = node.flat_inputs[0]
    is_blurred = (x.ndim is None or any(s.role != INPUT for s in x.shape.symbols) for x in node.flat_outputs)
    return _is_open_bool(test) and len(test.op.flat_outputs) == 1 and any(is_blurred)


def _given(model: Model, values: Mapping[Tensor, bool], needs_data: bool) -> Model:
    specs = {flag: flag_spec(flag, value) for flag, value in values.items()}
    graph = reinfer(model.graph, specs, model.graph.symbols.inner())
    clashes, sound = find_contradictions(graph, model.analysis.given)
    failures = {node: f"it {describe_clash(clash.requirement, clash.others)}" for node, clash in clashes.items()}
    failures |= {node: node.data_errors[0] for node in graph.nodes if node.data_errors}
    failures |= {node: node.error.message for node in graph.nodes if node.error is not None}
    # A bool that was computed has become a placeholder, but no caller feeds it.
    hidden = [*model.analysis.initializers, *(flag.name for flag in values if needs_data)]
    analysis = attrs.evolve(model.analysis, graph=graph, requirements=sound, initializers=hidden)
    return Model(
        analysis, {**model.flags, **{flag.name: value for flag, value in values.items()}}, failures, needs_data
    )
