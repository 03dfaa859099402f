"""What a check gives: findings, the rules that they fall under, and the graph that they are about."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import attrs

from opreg.analysis.provenance import Chain
from opreg.graph.graph import Graph
from opreg.printable import listed, printable, shortened
from opreg.shapes.conditions import Condition, Truth
from opreg.shapes.requirements import Requirement

# Errors with or without the gate.
FAILING_NODE, INPUT_SHAPE, REFUSED_SIZE = "failing-node", "input-shape", "refused-size"
# Errors under the gate.
DEAD_BRANCH, PINNED_DIM, OUTPUT_SHAPE, UNCHECKED = "dead-branch", "pinned-dim", "output-shape", "unchecked"
# Warnings.
REQUIREMENT, ASSUMPTION, STALE_ANNOTATION, DOUBTFUL_NODE = (
    "requirement",
    "assumption",
    "stale-annotation",
    "doubtful-node",
)

RULES = (  # Worst first.
    *(INPUT_SHAPE, FAILING_NODE, DEAD_BRANCH, PINNED_DIM, OUTPUT_SHAPE, REFUSED_SIZE, UNCHECKED),
    *(REQUIREMENT, ASSUMPTION, STALE_ANNOTATION, DOUBTFUL_NODE),
)
_MOST_SHOWN_INPUTS = 5


class Finding(NamedTuple):
    """An error fails for every input, or breaks a rule of the gate. A warning narrows the inputs, or leaves doubt.

    `node` is a node's name, and `inner` leads from it to the node at fault, if that is in a body. `condition` is what
    the inputs must meet, if that is the finding. `example` gives each input a shape at which the model goes wrong.
    `chains` lead back from each size in the conflict to where it came from. `subject` tells the findings of one
    `rule` apart, in words that outlast a new export where there are such.
    """

    severity: Literal["error", "warning"]
    node: str | None
    message: str
    condition: Condition | None = None
    op: str | None = None
    location: str | None = None
    chains: tuple[Chain, ...] = ()
    rule: str = ""
    example: Mapping[str, list[int]] | None = None
    cause: str | None = None
    inner: tuple[str, ...] = ()
    subject: str = ""

    def __hash__(self) -> int:
        return hash((self.severity, self.node, self.message))

    def __str__(self) -> str:
        place = " ".join(filter(None, [self.op, self.node and repr(self.node)]))
        first, *rest = (line.strip() for line in self.message.split("\n"))
        if self.location:
            rest.append(f"at {self.location}")
        if self.example and self.rule != FAILING_NODE:
            shapes = [f"{shortened(name, 60)}=[{','.join(map(str, dims))}]" for name, dims in self.example.items()]
            rest.append(
                f"{'it shows' if self.rule == OUTPUT_SHAPE else 'it fails'} at {listed(shapes, _MOST_SHOWN_INPUTS)}"
            )
        rest += [line for chain in self.chains for line in chain.lines()]
        if self.cause:
            rest.append(f"likely cause: {self.cause}")
        if self.severity == "error" and self.rule not in ("", FAILING_NODE):
            first += f" [{self.rule}]"
        return "\n  ".join(map(printable, [": ".join(filter(None, [self.severity, place, first])), *rest]))


def worst_first(findings: Sequence[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: (finding.severity != "error", RULES.index(finding.rule)))


@attrs.frozen
class Analysis:
    """`graph` is the copy that was inferred with the given inputs and assumptions.

    `initializers` names the stored tensors that may be fed too, and were given no shape. `graph` may rest on their
    stored values, while the shapes in `general` hold whatever they are fed. `given` is what the user assumes, and
    `requirements` are those of the nodes that can run. `overridden` are the file's formulas that gave way to the user's
    shapes.
    """

    graph: Graph
    findings: list[Finding]
    general: Graph
    initializers: Sequence[str] = ()
    given: Sequence[Truth] = ()
    requirements: Sequence[Requirement] = ()
    overridden: frozenset[str] = frozenset()

    @property
    def has_errors(self) -> bool:
        return any(finding.severity == "error" for finding in self.findings)
