"""`fix`: makes the sizes that an export baked into an ONNX model dynamic, or dynamic ones fixed."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from opreg.analysis.fixing.report import Edit, Fix, FixError
from opreg.errors import AlreadyExistsError, FormatError, InvalidArgumentError
from opreg.extras import import_extra
from opreg.formats.detection import detect_format
from opreg.graph.graph import Graph
from opreg.shapes.forcing import untraced
from opreg.shapes.shape import ShapeLike

__all__ = ["Edit", "Fix", "FixError", "fix"]


@untraced
def fix(
    path: str | os.PathLike[str],
    output: str | os.PathLike[str],
    inputs: Mapping[str, ShapeLike] | None = None,
    *,
    batch: str | None = None,
) -> Fix:
    """Writes to `output` a copy of the ONNX model at `path` that works at the shapes in `inputs`.

    A name in a shape makes that size dynamic, and a number fixes it. `batch` names the dim along which samples must
    not affect each other, where its name or its place does not tell; `""` says that there is none.
    Raises `FixError`, and writes nothing, unless the result passes its checks.
    """
    if (kind := detect_format(os.fspath(path))) != "onnx":
        raise FormatError(f"fix rewrites ONNX models, but {os.fspath(path)} is a {kind} file")
    if os.fspath(output).lower().endswith((".opg", ".opz")):
        raise InvalidArgumentError(f"fix writes an ONNX model, which should not be named {os.fspath(output)}")
    if os.path.exists(output) and os.path.samefile(path, output):
        raise AlreadyExistsError(f"{os.fspath(output)} is the original, which is never changed; choose another name")
    import_extra("onnx", "onnx")
    from opreg.analysis.fixing import rewriting
    from opreg.analysis.fixing.goal import read_goal
    from opreg.formats.onnx.editing import ModelEditor

    editor = ModelEditor.open(Path(path))
    original = editor.graph()
    goal = read_goal(original, inputs or {}, batch)
    if not inputs and not goal.sizes:
        example = next(iter(goal.shapes), "x")
        raise InvalidArgumentError(f"all sizes are fixed; say which should change, as in {example}=[batch,...]")
    stages = []
    if goal.baked:
        editor, loosened = rewriting.loosen(editor, original, goal)
        stages.append(loosened)
    if goal.fixed or not goal.baked:
        stages.append(rewriting.fold(editor, editor.graph() if goal.baked else original, goal))
    editor.save(Path(output))
    return Fix(
        (*_declarations(original, editor.graph()), *(edit for stage in stages for edit in stage.edits)),
        tuple(dict.fromkeys(check for stage in stages for check in stage.checks)),
        tuple(doubt for stage in stages for doubt in stage.doubts),
    )


def _declarations(old: Graph, new: Graph) -> Iterator[Edit]:
    assert old.header is not None and new.header is not None
    sides = (("input", old.header.inputs, new.header.inputs), ("output", old.header.outputs, new.header.outputs))
    for side, before, after in sides:
        for name in before:
            if before[name] != after[name]:
                texts = [
                    "?" if shape is None else f"[{','.join('?' if dim is None else str(dim) for dim in shape)}]"
                    for shape in (before[name], after[name])
                ]
                yield Edit(None, None, f"{side} {name!r}", *texts)
