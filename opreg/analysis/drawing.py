"""Pictures of graphs, by Graphviz. Nodes get numbers for ids, and all text goes through one escape."""

from __future__ import annotations

import os
import textwrap
from collections import defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from opreg.analysis.bodies import Bodies, body_name
from opreg.analysis.checking import Analysis, Finding, analyse, as_graph
from opreg.analysis.gate import judged
from opreg.analysis.probing import elements
from opreg.analysis.provenance import operand_names
from opreg.errors import InvalidArgumentError, MissingExtraError, NotFoundError
from opreg.extras import import_extra
from opreg.graph import core_ops
from opreg.graph.body_inference import InferredBody
from opreg.graph.composite import leaves_of
from opreg.graph.copying import given_attrs
from opreg.graph.graph import Graph
from opreg.graph.interface import named_outputs, spec_text
from opreg.graph.node import Node, Tensor
from opreg.graph.weights import STORED_OPS
from opreg.printable import first_few, printable, shortened
from opreg.registry.binding import freeze
from opreg.schema.dtypes import dtype_name
from opreg.shapes.shape import ShapeLike

MAX_DRAWN_NODES = 30
_RED, _INK, _GREY = "#c62828", "#263238", "#78909c"
_FONT = "Helvetica,Arial,sans-serif"
_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "]": "&#93;", "\\": "\\\\"})
_MOST_LINES = 6  # Of attrs and constants, and of a finding's message.
_MOST_EDGES = 8  # Into one node.
_MOST_IN_BODY = 12


def draw(
    graph_or_path: Graph | str | os.PathLike[str],
    inputs: Mapping[str, ShapeLike | bool] | None = None,
    assume: Iterable[str] = (),
    *,
    around: str | None = None,
    max_nodes: int = MAX_DRAWN_NODES,
    gate: bool = False,
    accepts: Sequence[str] = (),
) -> Any:
    """A `graphviz.Digraph` with shapes on the edges and the findings of `check` in red.

    A graph of more than `max_nodes` is drawn in part: `around` the named node or tensor, or else its first finding.
    A body that holds a finding is opened beside its node.
    """
    analysis = judged(analyse(as_graph(graph_or_path), inputs, assume), gate, accepts)
    return picture(analysis, choose_nodes(analysis, around, max_nodes))


def render(digraph: Any, kind: str) -> bytes:
    """The picture as `svg`, `png` or `pdf`."""
    graphviz = import_extra("graphviz", "show")
    try:
        return bytes(digraph.pipe(format=kind, quiet=True))
    except graphviz.ExecutableNotFound:
        raise MissingExtraError(
            "drawing needs Graphviz's `dot` program, which is not on the PATH. Install it (apt install graphviz, "
            "brew install graphviz), or write a .dot file"
        ) from None
    except graphviz.CalledProcessError as error:
        raise InvalidArgumentError(f"dot failed: {(error.stderr or b'').decode(errors='replace'):.300}") from None


def notebook_bundle(graph: Graph) -> dict[str, str]:
    """The picture; or, without Graphviz, the start of the graph's text and what to install."""
    try:
        return {"image/svg+xml": render(draw(graph), "svg").decode(), "text/plain": repr(graph)}
    except MissingExtraError as error:
        shown = first_few(str(graph).split("\n"), MAX_DRAWN_NODES)
        return {"text/plain": "\n".join([*shown, f"# No picture: {error}"])}


def _is_stored(node: Node) -> bool:
    """Whether it is a constant or a weight, which is written into the nodes that read it."""
    return node.error is None and node.type in STORED_OPS


def drawable_nodes(analysis: Analysis) -> list[Node]:
    graph, findings = analysis.graph, analysis.findings
    kept = {finding.node for finding in findings} | {t.op.name for t in leaves_of(graph.outputs)}
    return [node for node in graph.nodes if not _is_stored(node) or node.name in kept]


def choose_nodes(analysis: Analysis, around: str | None, max_nodes: int) -> list[Node]:
    """The nearest to the centre, after those that its conflicting sizes came through."""
    if max_nodes < 1:
        raise InvalidArgumentError(f"a picture needs at least one node, got {max_nodes}")
    graph, nodes = analysis.graph, drawable_nodes(analysis)
    findings = sorted((f for f in analysis.findings if f.node), key=lambda finding: finding.severity != "error")
    around = around or (findings[0].node if findings else None)
    starts = [_find(graph, around)] if around else [tensor.op for tensor in graph.inputs] or nodes[:1]
    if len(nodes) <= max_nodes:
        return nodes
    readers: defaultdict[Node, list[Node]] = defaultdict(list)
    for node in nodes:
        for source in _sources(node):
            readers[source].append(node)
    chains = [chain for finding in findings if finding.node == starts[0].name for chain in finding.chains]
    reach = max_nodes // (len(chains) + 1)
    traced = [graph.node(step.outermost) for chain in chains for step in chain.steps[:reach]]
    chosen = dict.fromkeys([*starts, *(node for node in traced if not _is_stored(node))][:max_nodes])
    # What leads to the centre, and what follows from it; not what merely shares an input with those.
    pending = deque((node, is_upward) for node in starts for is_upward in (True, False))
    seen = set(starts)
    while pending and len(chosen) < max_nodes:
        node, is_upward = pending.popleft()
        chosen[node] = None
        fresh = [other for other in (_sources(node) if is_upward else readers[node]) if other not in seen][:_MOST_EDGES]
        seen.update(fresh)
        pending += [(other, is_upward) for other in fresh]
    return sorted(chosen, key=lambda node: node.index)


def _sources(node: Node) -> list[Node]:
    sources = dict.fromkeys([*(tensor.op for tensor in node.flat_inputs), *node.control_inputs])
    return [source for source in sources if not _is_stored(source)]


def _find(graph: Graph, name: str) -> Node:
    try:
        return graph.node(name)
    except NotFoundError:
        return leaves_of(graph.tensor(name))[0].op  # type: ignore[no-any-return]


def _text(text: str, width: int = 60) -> str:
    """For an HTML-like label, in which Graphviz also acts on backslashes."""
    return shortened(printable(text), width).translate(_ESCAPES) or " "


def _small(text: str, colour: str = _INK, width: int = 60) -> str:
    return f'<font point-size="9" color="{colour}">{_text(text, width)}</font>'


def _value(tensor: Tensor) -> str:
    """That of a scalar or a short vector, if it is known."""
    items = elements(tensor.spec) if tensor.spec.value is not None and tensor.shape.rank in (0, 1) else []
    listed = ",".join(f"{item:.4g}" if isinstance(item, float) else str(item) for item in items)
    return "" if not 0 < len(items) <= 8 else listed if tensor.shape.rank == 0 else f"[{listed}]"


def _facts(node: Node) -> list[str]:
    """Its constant inputs, and the attrs that are not at their defaults."""
    lines = []
    for name, tensor in zip(operand_names(node), node.flat_inputs, strict=True):
        if _is_stored(tensor.op):
            lines.append(f"{name} = {text}" if (text := _value(tensor)) else f"{name}: {tensor.spec}")
    for name, value in given_attrs(node).items():
        attr = node.op_def.attr_defs.get(name)
        is_default = attr is not None and attr.has_default and freeze(value) == freeze(attr.default)
        if not is_default and name != "num_outputs" and value is not None and node.type != core_ops.PLACEHOLDER:
            shown = spec_text(value) if isinstance(value, np.ndarray) else value
            lines.append(f"{name} = {dtype_name(value) if isinstance(value, np.dtype) else shown}")
    return first_few(lines, _MOST_LINES)


def _label(node: Node, findings: Sequence[Finding]) -> str:
    is_input = node.type in core_ops.FEEDABLE
    op = node.type.removeprefix("onnx::")
    lines = [f"<b>{_text(node.name if is_input else op, 40)}</b>"]
    if not is_input and node.name.rstrip("0123456789").removesuffix("_") != node.type:
        lines.append(_small(node.name, _GREY, 40))
    lines += map(_small, _facts(node))
    for finding in findings[:_MOST_LINES]:
        is_requirement = finding.severity == "warning" and finding.condition is not None
        message = f"requires {finding.condition}" if is_requirement else finding.message.partition("\n")[0]
        message = f"see {finding.inner[0]!r} in the body" if finding.inner and node.bodies else message
        lines += [_small(line, _RED) for line in textwrap.wrap(message, 48, max_lines=_MOST_LINES)]
    return f"<{'<br/>'.join(lines)}>"


def _style(node: Node, findings: Sequence[Finding]) -> dict[str, str]:
    if any(finding.severity == "error" for finding in findings):
        return {"color": _RED, "fillcolor": "#ffebee", "penwidth": "2"}
    style = {"fillcolor": "#e3f2fd"} if node.type in core_ops.FEEDABLE else {}
    return style | ({"color": _RED} if findings else {})


def picture(analysis: Analysis, nodes: Sequence[Node]) -> Any:
    digraph = import_extra("graphviz", "show").Digraph(
        "opreg",
        graph_attr={"fontname": _FONT, "bgcolor": "white", "ranksep": "0.25", "nodesep": "0.35", "pad": "0.15"},
        node_attr={
            "fontname": _FONT, "fontsize": "11", "fontcolor": _INK, "shape": "box", "style": "rounded,filled",
            "fillcolor": "#fafafa", "color": _GREY, "margin": "0.14,0.06", "height": "0.3",
        },
        edge_attr={"fontname": _FONT, "color": _GREY, "arrowsize": "0.6"},
    )  # fmt: skip
    if len(nodes) < (total := len(drawable_nodes(analysis))):
        digraph.attr(label=f"<{_small(f'{len(nodes)} of {total} nodes', _GREY)}>")
    _add_nodes(digraph, analysis, nodes, "", Bodies())
    return digraph


def _inside(finding: Finding, body: Graph) -> Finding:
    """The finding as if the body that holds it were the whole graph."""
    names = {node.name for node in body.nodes}
    chains = []
    for chain in finding.chains:
        steps = [step._replace(within=step.within[1:]) for step in chain.steps if step.within[:1] == (finding.node,)]
        chains.append(chain._replace(steps=tuple(step for step in steps if step.outermost in names)))
    return finding._replace(node=finding.inner[0], inner=finding.inner[1:], chains=tuple(chains))


def _holder(bodies: Sequence[InferredBody], name: str) -> InferredBody | None:
    """Two branches may each have a node of that name."""
    found = [(body, node) for body in bodies for node in body.graph.nodes if node.name == name]
    found.sort(key=lambda pair: (pair[0].failure is None, not pair[1].requirements))
    return found[0][0] if found else None


def _add_bodies(digraph: Any, node: Node, findings: Sequence[Finding], name: str, bodies: Bodies) -> None:
    """Each body that holds a finding, in a frame. `name` is the node's in the picture."""
    for number, body in enumerate(bodies.of(node) if any(finding.inner for finding in findings) else ()):
        held = [_inside(f, body.graph) for f in findings if f.inner and _holder(bodies.of(node), f.inner[0]) is body]
        if not held:
            continue
        analysis, prefix = Analysis(body.graph, held, body.graph), f"{name}b{number}"
        nodes, total = choose_nodes(analysis, None, _MOST_IN_BODY), len(drawable_nodes(analysis))
        title = f"{body_name(node, body)} of {node.name}" + (
            f", {len(nodes)} of {total} nodes" if len(nodes) < total else ""
        )
        with digraph.subgraph(name=f"cluster_{prefix}") as frame:
            frame.attr(label=f"<{_small(title, _GREY, 80)}>", color=_GREY, style="rounded,dashed")
            _add_nodes(frame, analysis, nodes, prefix, bodies)
        culprit = body.graph.node(held[0].node or "")
        digraph.edge(f"{prefix}n{culprit.index}", name, style="dashed", color=_RED)


def _add_nodes(digraph: Any, analysis: Analysis, nodes: Sequence[Node], prefix: str, bodies: Bodies) -> None:
    graph, shown = analysis.graph, set(nodes)
    by_node: defaultdict[str | None, list[Finding]] = defaultdict(list)
    suspect: set[tuple[str | None, str | None]] = set()  # The edges that conflicting sizes came along.
    for finding in analysis.findings:
        by_node[finding.node].append(finding)
        for chain in finding.chains:
            path = [finding.node, *(step.outermost for step in chain.steps)]
            suspect.update(zip(path[1:], path, strict=False))

    def edge(tensor: Tensor, tail: str, head: str, reader: Node | None = None) -> None:
        is_suspect = reader is not None and (tensor.op.name, reader.name) in suspect
        text = " = ".join(filter(None, [str(tensor.spec), _value(tensor)]))
        label = f"<{_small(f'  {text}  ', _RED if is_suspect else _INK, 70)}>"
        digraph.edge(tail, head, label, **({"color": _RED} if is_suspect else {}))

    def stub(name: str, text: str) -> str:
        digraph.node(name, f"<{_small(text, _GREY, 40)}>", style="rounded,dashed", height="0.2")
        return name

    for node in nodes:
        name = f"{prefix}n{node.index}"
        digraph.node(name, _label(node, by_node[node.name]), **_style(node, by_node[node.name]))
        _add_bodies(digraph, node, by_node[node.name], name, bodies)
        tensors = [t for t in dict.fromkeys(node.flat_inputs) if t.op in shown or not _is_stored(t.op)]
        outside = [tensor for tensor in tensors if tensor.op not in shown]
        for tensor in (tensor for tensor in tensors if tensor.op in shown):
            edge(tensor, f"{prefix}n{tensor.op.index}", name, node)
        for number, tensor in enumerate(outside[:_MOST_EDGES]):
            edge(tensor, stub(f"{name}_{number}", tensor.op.name), name, node)
        for before in (before for before in node.control_inputs if before in shown):
            digraph.edge(f"{prefix}n{before.index}", name, style="dotted")
    outputs = {tensor: name for name, value in named_outputs(graph).items() for tensor in leaves_of(value)}
    ends = {name: f"{prefix}out{number}" for number, name in enumerate(dict.fromkeys(outputs.values()))}
    read = {tensor for node in nodes for tensor in node.flat_inputs}
    hidden = {tensor: node for node in reversed(graph.nodes) if node not in shown for tensor in node.flat_inputs}
    for tensor in (tensor for node in nodes for tensor in node.flat_outputs[:_MOST_EDGES]):
        tail = f"{prefix}n{tensor.op.index}"
        if tensor in outputs:
            digraph.node(ends[outputs[tensor]], f"<<b>{_text(outputs[tensor], 40)}</b>>", fillcolor="#e8f5e9")
            edge(tensor, tail, ends[outputs[tensor]])
        elif tensor in hidden and tensor not in read:
            edge(tensor, tail, stub(f"{tail}_to{tensor.index}", hidden[tensor].name))
        elif tensor not in read:
            digraph.node(f"{tail}_to{tensor.index}", "", shape="point", width="0.04", height="0.04")
            edge(tensor, tail, f"{tail}_to{tensor.index}")
