"""Raises TensorFlow's lowered control flow, which freezing makes by default, back to `While`, `If` and `Case`.

Whatever does not have the form that `tf.while_loop` and `tf.cond` give is left as it is, and so is unsupported.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from attrs import evolve

from opreg.errors import FormatError
from opreg.formats.graphdef.records import BACK_EDGES, Function, Record, Source, in_order
from opreg.formats.protobuf import check_nesting

_SWITCHES = ("Switch", "_SwitchN")
_REFS = {f"Ref{op}": op for op in ("Enter", "Exit", "Merge", "Switch")}
Branches = tuple[tuple[Source, int], ...]  # From the outside in: what a switch tests, and which of its outputs.


class _Irregular(Exception):
    """The nodes are not what TensorFlow's own loops and branches become."""


def _expect(condition: Any) -> None:
    if not condition:
        raise _Irregular


def raise_control_flow(records: list[Record], taken: set[str], depth: int = 0) -> list[Record]:
    """`taken` holds the names in use, and gains the new ones."""
    check_nesting(depth)
    if not any(_REFS.get(record.op, record.op) in _SWITCHES for record in records):
        return records
    raiser = _Raiser(taken, depth)
    records = in_order([evolve(record, op=_REFS.get(record.op, record.op)) for record in records])
    for step in (raiser.loops, raiser.branches):
        try:
            records = _ordered(step(records))
        except _Irregular:
            break
    return records


def _ordered(records: list[Record]) -> list[Record]:
    try:
        return in_order(records)
    except FormatError:  # Two regions that share a switch became one node, which reads itself.
        raise _Irregular from None


def _deepest(paths: Iterable[tuple[Any, ...]]) -> tuple[Any, ...]:
    """Where a node runs, given where its inputs do."""
    paths = list(paths)
    deepest = max(paths, key=len, default=())
    _expect(all(deepest[: len(path)] == path for path in paths))
    check_nesting(len(deepest))
    return deepest


class _Raiser:
    def __init__(self, taken: set[str], depth: int) -> None:
        self._taken, self._depth = taken, depth

    def _spare_name(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    def _function(
        self,
        members: Mapping[str, Record],
        parameters: list[str],
        results: Sequence[Source],
        effects: Iterable[str],
        rename: Callable[[Source], Source],
    ) -> Function:
        """The `members` that the results and effects need. Control inputs from elsewhere are met before a call."""
        results, effects = list(map(rename, results)), [name for name in effects if name in members]
        pending, found = [*(source.node for source in results), *effects], {}
        while pending:
            if (name := pending.pop()) in members and name not in found:
                record = members[name]
                controls = [name for name in record.controls if name in members]
                found[name] = evolve(record, inputs=list(map(rename, record.inputs)), controls=controls)
                pending += found[name].reads()
        records = raise_control_flow([found[name] for name in members if name in found], self._taken, self._depth + 1)
        return Function(parameters, records, results, effects)

    def loops(self, records: list[Record]) -> list[Record]:
        """Each outermost frame becomes a `While`."""
        frames: dict[str, tuple[str, ...]] = {}  # Those in which a node's outputs live.
        groups: dict[str, list[Record]] = {}
        result: list[Record] = []
        for record in records:
            frame = _deepest(frames[name] for name in record.reads() if name in frames)
            frame += (str(record.attrs.get("frame_name")),) * (record.op == "Enter")
            frames[record.name] = frame[:-1] if record.op == "Exit" else frame
            (groups.setdefault(frame[0], []) if frame else result).append(record)
        for group in groups.values():
            result += self._loop(group, frames)
        return result

    def _loop(self, group: list[Record], frames: Mapping[str, tuple[str, ...]]) -> list[Record]:
        def own(*ops: str, depth: int = 1) -> dict[str, Record]:
            return {r.name: r for r in group if r.op in ops and len(frames[r.name]) == depth and r.inputs}

        enters, nexts, tests, exits = own("Enter"), own(*BACK_EDGES), own("LoopCond"), own("Exit", depth=0)
        _expect(len(tests) == 1)
        (test,) = tests.values()
        merges = {name: r for name, r in own("Merge").items() if any(source.node in nexts for source in r.inputs)}
        switches = {name: r for name, r in own("Switch").items() if r.inputs[-1].node == test.name}
        carried = {name: switch.inputs[0].node for name, switch in switches.items()}
        pairs = [sorted((source.node for source in r.inputs), key=nexts.__contains__) for r in merges.values()]
        _expect(all(len(pair) == 2 and pair[0] in enters for pair in pairs) and merges.keys() >= {*carried.values()})
        _expect(all(record.inputs[0].node in switches for record in exits.values()))
        # What enters without a Merge is the same in every round.
        fixed = [name for name in enters if enters[name].attrs.get("is_constant") is True]
        _expect(enters.keys() == {*fixed, *(first for first, _ in pairs)})
        frame = {*enters, *nexts, *tests, *exits, *merges, *switches}
        members, parameters = {r.name: r for r in group if r.name not in frame}, [*merges, *fixed]

        def rename(source: Source) -> Source:
            return Source(carried[source.node]) if source.node in carried else source

        results = [*(nexts[last].inputs[0] for _, last in pairs), *map(Source, fixed)]
        effects = [name for record in nexts.values() for name in record.controls]
        attrs = {
            "cond": self._function(members, parameters, test.inputs, test.controls, rename),
            "body": self._function(members, parameters, results, effects, rename),
        }
        inputs = [enters[name].inputs[0] for name in (*(first for first, _ in pairs), *fixed)]
        controls = [name for record in enters.values() for name in record.controls]
        loop = Record(self._spare_name(f"{test.name}/While"), "While", inputs, controls, attrs)
        positions = {name: position for position, name in enumerate(parameters)}
        ends = {name: Source(loop.name, positions[carried[r.inputs[0].node]]) for name, r in exits.items()}
        return [loop, *(Record(name, "Identity", [source], [], {}) for name, source in ends.items())]

    def branches(self, records: list[Record]) -> list[Record]:
        """Each outermost region of connected switches, branches and merges becomes an `If` or a `Case`."""
        by_name = {record.name: record for record in records}
        paths: dict[str, Branches] = {}
        origins: dict[str, Source] = {}  # What an Identity passes on.
        tests: dict[str, Source] = {}
        leaders: dict[str, str] = {}

        def path(source: Source) -> Branches:
            own = ((tests[source.node], source.position),) if source.node in tests else ()
            return paths.get(source.node, ()) + own

        def leader(name: str) -> str:
            while leaders[name] != name:
                leaders[name] = leaders[leaders[name]]
                name = leaders[name]
            return name

        for record in records:
            name, reached = record.name, list(map(path, record.inputs))
            if record.op == "Merge":
                _expect(
                    reached and all(p and p[:-1] == reached[0][:-1] and p[-1][0] == reached[0][-1][0] for p in reached)
                )
                paths[name] = reached[0][:-1]
            else:
                paths[name] = _deepest([*reached, *(paths.get(control, ()) for control in record.controls)])
            if record.op == "Identity" and record.inputs:
                origins[name] = origins.get(record.inputs[0].node, record.inputs[0])
            if record.op in _SWITCHES:
                _expect(len(record.inputs) == 2)
                tests[name] = origins.get(record.inputs[1].node, record.inputs[1])
            if paths[name] or record.op in (*_SWITCHES, "Merge"):
                leaders[name] = name
                for source in record.reads() if paths[name] or record.op == "Merge" else ():
                    if paths.get(source) or source in tests:
                        leaders[leader(source)] = leader(name)
        regions: dict[str, list[Record]] = {}
        for name in leaders:
            regions.setdefault(leader(name), []).append(by_name[name])
        result = [record for record in records if record.name not in leaders]
        for region in regions.values():
            result += self._branch(region, paths, path)
        return result

    def _branch(
        self, region: list[Record], paths: Mapping[str, Branches], path: Callable[[Source], Branches]
    ) -> list[Record]:
        members = {record.name: record for record in region if paths[record.name]}
        switches = {r.name: r for r in region if r.name not in members and r.op in _SWITCHES}
        merges = [r for r in region if r.name not in members and r.op == "Merge"]
        if not merges:  # `tf.cond` leaves a switch that nothing needs where its branches have no constants.
            return [] if members and all(record.op == "Identity" for record in members.values()) else region
        first = next(iter(switches.values()))
        is_if, count = first.op == "Switch", len(merges[0].inputs)
        _expect(count == (2 if is_if else first.attrs.get("num_outs")))
        _expect(all(sorted(path(source)[0][1] for source in r.inputs) == list(range(count)) for r in merges))
        outer: dict[Source, str] = {}

        def rename(source: Source) -> Source:
            if source.node in members:
                return source
            source = switches[source.node].inputs[0] if source.node in switches else source
            if source not in outer:
                outer[source] = self._spare_name(f"{source.node}/input")
            return Source(outer[source])

        parameters: list[str] = []  # Shared by the branches, and filled in once all are known.
        bodies = []
        for number in range(count):
            own = {name: record for name, record in members.items() if paths[name][0][1] == number}
            results = [next(source for source in r.inputs if path(source)[0][1] == number) for r in merges]
            bodies.append(self._function(own, parameters, results, (n for r in merges for n in r.controls), rename))
        parameters += outer.values()
        attrs: dict[str, Any] = {"else_branch": bodies[0], "then_branch": bodies[1]} if is_if else {"branches": bodies}
        attrs["Tout"] = [record.attrs.get("T") for record in merges]
        inside = {record.name for record in region}
        controls = [name for record in region for name in record.controls if name not in inside]
        op = "If" if is_if else "Case"
        node = Record(self._spare_name(f"{merges[0].name}/{op}"), op, [first.inputs[1], *outer], controls, attrs)
        return [node, *(Record(r.name, "Identity", [Source(node.name, i)], [], {}) for i, r in enumerate(merges))]
