"""The two directions of `fix`: from numbers to symbols, and from symbols to numbers."""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Iterator

from opreg.analysis.fixing import roles, verifying
from opreg.analysis.fixing.goal import Goal, reference_graph
from opreg.analysis.fixing.report import Edit, Fix, FixError
from opreg.analysis.fixing.sizes import Shapes, at_sizes, find_sizes, inferred_with, input_conditions
from opreg.analysis.fixing.walk import Walk
from opreg.formats.onnx.editing import ModelEditor
from opreg.graph.copying import ancestors
from opreg.graph.graph import Graph
from opreg.graph.node import Tensor
from opreg.shapes import Shape
from opreg.shapes.requirements import Solver

_MOST_WALKS = 40
_MOST_VERIFIED = 8  # Each of these runs the model.


def loosen(source: ModelEditor, original: Graph, goal: Goal) -> tuple[ModelEditor, Fix]:
    """Tries the likeliest reading of the model first, and then changes one guess at a time, the latest first."""
    reference, order = reference_graph(original, goal), itertools.count()
    pending: list[tuple[int, int, int, dict[str, int]]] = [(0, 0, 0, {})]
    failures: list[FixError] = []
    tried, verified = set(), 0
    while pending and len(failures) < _MOST_WALKS and verified < _MOST_VERIFIED:
        choices = heapq.heappop(pending)[-1]
        walk, is_walked = Walk(reference, goal, choices), False
        try:
            walk.run()
            is_walked, verified = True, verified + 1
            return _written_and_verified(source.copy(), original, walk, goal)
        except FixError as error:
            error.progress += len(reference.nodes) if is_walked else 0
            failures.append(error)
        culprit = next((node for node in reference.nodes if node.name == failures[-1].node), None)
        suspects = {node.index for node in (reference.nodes if culprit is None else ancestors([culprit]))}
        for text, question in reversed(walk.questions.items()):
            is_open = text not in choices and not suspects.isdisjoint(question.nodes)
            for changed in ({**choices, text: answer} for answer in range(1, question.answers) if is_open):
                if (key := frozenset(changed.items())) not in tried:
                    tried.add(key)
                    heapq.heappush(pending, (-failures[-1].progress, len(changed), next(order), changed))
    walked = [error for error in failures if error.progress >= len(reference.nodes)]
    raise walked[0] if walked else max(failures, key=lambda error: error.progress)


def _written_and_verified(editor: ModelEditor, original: Graph, walk: Walk, goal: Goal) -> tuple[ModelEditor, Fix]:
    editor.declare_inputs(goal.shapes)
    edits = walk.write(editor)
    _declare_outputs(editor, goal.shapes)
    fixed = editor.graph()
    checks = (
        verifying.pass_gate(fixed),
        verifying.match_values(fixed, original, at_sizes(goal.shapes, goal.sizes)),
        verifying.try_other_sizes(fixed, goal),
    )
    doubts = [
        f"{symbol.name} was exported as 1, so what only a longer one needs, such as a causal mask, may be missing"
        for symbol, size in goal.sizes.items()
        if symbol in goal.baked and symbol is not goal.batch and size == 1
    ]
    return editor, Fix(tuple(edits), checks, (*doubts, *walk.doubts.messages))


def fold(editor: ModelEditor, general: Graph, goal: Goal) -> Fix:
    """Gives the inputs their final shapes, and stores what that makes constant. `general` is the model so far."""
    shapes = goal.final_shapes
    editor.declare_inputs(shapes)
    edits = list(_fold_measures(editor)) if goal.fixed else []
    _declare_outputs(editor, shapes)
    fixed = editor.graph()
    gate = verifying.pass_gate(fixed)
    candidates = {s: [goal.fixed[s]] if s in goal.fixed else [n, *range(1, 4097)] for s, n in goal.sizes.items()}
    if (sizes := find_sizes(goal.shapes, candidates, input_conditions(general, goal.shapes))) is None:
        raise FixError("found no inputs of these shapes at which the model works")
    values = verifying.match_values(fixed, general, at_sizes(goal.shapes, sizes))
    return Fix(tuple(edits), (gate,) if goal.baked else (gate, values), ())


def _fold_measures(editor: ModelEditor) -> Iterator[Edit]:
    """Stores each value that is computed from shapes, is now known, and is read by a node that stays."""
    graph = editor.graph()
    folded: dict[Tensor, None] = {}
    for node in graph.nodes:
        is_measure = node.type in roles.MEASURING_OPS or any(tensor in folded for tensor in node.flat_inputs)
        if is_measure and not node.has_effects and all(t.spec.is_constant and t.given_name for t in node.flat_outputs):
            folded.update(dict.fromkeys(node.flat_outputs))
    for tensor in folded:
        readers = tensor.consumers()
        is_needed = tensor.use_count > len(readers) or any(t not in folded for n in readers for t in n.flat_outputs)
        assert tensor.spec.value is not None
        editor.set_value(tensor.name, tensor.spec.value)
        if is_needed:
            text = str(tensor.spec.value.tolist()).replace(" ", "") if tensor.spec.value.size <= 8 else str(tensor.spec)
            yield Edit(tensor.op.name, tensor.op.type, "result", "computed from shapes", text)


def _declare_outputs(editor: ModelEditor, shapes: Shapes) -> None:
    inferred, solver = inferred_with(editor.graph(), shapes), Solver()
    for requirement in inferred.requirements:
        # Bounds shorten a formula such as `min(seq, 64)`.
        if not requirement.is_assumption and len(requirement.condition.symbols) == 1:
            solver.add(requirement.condition)
    outputs: dict[str, Shape] = {tensor.name: tensor.shape.map(solver.resolve) for tensor in inferred.outputs}
    editor.declare_outputs(outputs)
