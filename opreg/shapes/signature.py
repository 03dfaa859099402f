"""Shape functions written as a string, such as `"[...,n,k],[...,k,m] -> [...,n,m]"`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Set
from typing import Any, NamedTuple

from opreg.errors import FormatError, ShapeError, did_you_mean
from opreg.schema.op_def import OpDef
from opreg.shapes.algebra import cofactor
from opreg.shapes.conditions import equal
from opreg.shapes.context import InferenceContext
from opreg.shapes.dim import Dim, DimLike, symbols_of, unknown
from opreg.shapes.parsing import parse_condition, parse_dim, split_commas, split_shape
from opreg.shapes.shape import Shape

BATCH = "..."
_RUN = re.compile(r"\.\.\.|\*\s*([^\W\d]\w*)")
_BOUNDED = re.compile(r"([^\W\d]\w*|\?)\s*<=(.*)", re.DOTALL)
_PARTITION = re.compile(r"\(\s*([^\W\d]\w*)\s*\)")
_CONDITION = re.compile(r"\bif\b")


class Axis(NamedTuple):
    """One entry between the brackets: `?`, an expression over `names`, a `run` of dims, or a new dim up to `limit`.

    A ragged dim has the name of its `partition`.
    """

    text: str
    names: tuple[str, ...] = ()
    run: str | None = None
    limit: Axis | None = None
    partition: str | None = None

    def __str__(self) -> str:
        return self.text if self.limit is None else f"{self.text}<={self.limit}"


Pattern = list[Axis] | None  # None matches any shape.


def _names_in(text: str, parse: Any = parse_dim) -> tuple[str, ...]:
    names: list[str] = []

    def note(name: str) -> DimLike:
        names.append(name)
        return Dim.symbol(name)

    parse(text, note)
    return tuple(dict.fromkeys(names))


def _read_axis(text: str) -> Axis:
    text = text.strip()
    if match := _RUN.fullmatch(text):
        return Axis(text, run=match[1] or BATCH)
    if match := _PARTITION.fullmatch(text):
        return Axis(text, (match[1],), partition=match[1])
    if match := _BOUNDED.fullmatch(text):
        return Axis(match[1], _names_in(match[1]), limit=Axis(match[2].strip(), _names_in(match[2])))
    if not (names := _names_in(text)) and not isinstance(size := parse_dim(text), int):
        return Axis("?")
    if not names and size < 0:
        raise FormatError(f"the size {text} is negative")
    return Axis(text, names)


def _read_patterns(text: str) -> list[Pattern]:
    patterns: list[Pattern] = []
    for part in map(str.strip, split_commas(text, text)) if text.strip() else ():
        if part != "?" and part[:1] + part[-1:] not in ("[]", "()"):
            raise FormatError(f"expected a shape in brackets, such as [n,k], or ?, found {part!r}")
        items = [BATCH] if part[1:-1].strip() == BATCH else split_shape(part)
        patterns.append(None if items is None else list(map(_read_axis, items)))
    return patterns


def _axes(patterns: list[Pattern]) -> list[Axis]:
    return [axis for pattern in patterns for axis in pattern or ()]


def show(pattern: list[Axis]) -> str:
    return f"[{','.join(axis.text for axis in pattern)}]"


class Signature:
    """One pattern per input, `->`, one per output, and perhaps `if` and a condition on the names."""

    def __init__(self, text: str) -> None:
        self.text = text
        try:
            if not isinstance(text, str) or text.count("->") != 1:
                raise FormatError("it needs one ->, as in '[n,k],[k,m] -> [n,m]'")
            left, right = text.split("->")
            right, *condition = _CONDITION.split(right, maxsplit=1)
            self.inputs, self.outputs = _read_patterns(left), _read_patterns(right)
            self.condition = condition[0].strip() if condition else None
            self.condition_names = _names_in(self.condition, parse_condition) if self.condition is not None else ()
        except FormatError as error:
            raise self.error(error.message) from None
        if any(sum(axis.run is not None for axis in pattern or ()) > 1 for pattern in self.inputs):
            raise self.error("an input may have only one ... or *name")
        if any(axis.limit for axis in _axes(self.inputs)):
            raise self.error("<= bounds a new dim of an output; for an input, end the signature with 'if n <= 8'")

    def error(self, problem: str) -> FormatError:
        return FormatError(f"bad shape signature {self.text!r:.200}: {problem}")

    def has_batch(self, position: int) -> bool:
        """Whether the input is broadcast along `...`."""
        return any(axis.run == BATCH for axis in self.inputs[position] or ())

    @property
    def is_ragged(self) -> bool:
        return any(axis.partition for axis in _axes(self.inputs + self.outputs))

    def check_counts(self, op_def: OpDef) -> None:
        for what, patterns, args in (("input", self.inputs, op_def.inputs), ("output", self.outputs, op_def.outputs)):
            if len(patterns) != len(args):
                names = ", ".join(arg.name for arg in args) or "none"
                raise self.error(f"it has {len(patterns)} {what} shapes, but the {what}s of {op_def.name} are {names}")

    def check(self, op_def: OpDef) -> None:
        """That it fits the declaration, and that every name that it computes with has a source."""
        self.check_counts(op_def)
        tensors = {arg.name for arg in op_def.inputs if not arg.is_list}
        numbers = {attr.name for attr in op_def.attrs if attr.kind == "int"}
        lists = {attr.name for attr in op_def.attrs if attr.kind in ("list(int)", "shape")}
        self.check_sources(numbers | tensors, lists | tensors, op_def.attr_defs.keys())

    @property
    def names(self) -> set[str]:
        """Of all the sizes that it speaks of."""
        axes = _axes([*self.inputs, *self.outputs])
        limits = [axis.limit for axis in axes if axis.limit]
        return {*self.condition_names, *(name for axis in axes + limits for name in axis.names)}

    def check_sources(self, numbers: Set[str], lists: Set[str], reserved: Set[str] = frozenset()) -> None:
        """That each name is an input's, one of the `numbers` or `lists` that a call gives, or a new dim."""
        given, results = _axes(self.inputs), _axes(self.outputs)
        runs = {axis.run for axis in given if axis.run}
        dims = {name for axis in given for name in axis.names}
        for name in runs & dims:
            raise self.error(f"{name} is both one dim and a run of dims")
        runs.update(lists)
        dims.update(numbers)
        for axis in results:
            if axis.run and axis.run not in runs:
                raise self.error(f"no input has {axis.text}{did_you_mean(axis.run, runs)}")
            is_new = axis.names == (axis.text,) and axis.text not in {*dims, *runs, *reserved}
            if axis.limit and axis.names and not is_new:
                raise self.error(f"{axis.text} is not a new dim, so <= cannot bound it")
            self._check_names(axis.limit.names if axis.limit else () if is_new else axis.names, dims)
            dims.update(axis.names)
        self._check_names(self.condition_names, dims)

    def _check_names(self, names: tuple[str, ...], known: set[str]) -> None:
        for name in names:
            if name not in known:
                raise self.error(f"{name} is no dim of an input, int attr or input{did_you_mean(name, known)}")

    def __call__(self, c: InferenceContext) -> Any:
        match = Match(c)
        match.read_inputs(self.inputs)
        answers: list[Any] = []
        for arg, pattern in zip(c.op_def.outputs, self.outputs, strict=True):
            count = c.attr(arg.number_attr) if arg.number_attr else len(c.attr(arg.type_list_attr or "", ()))
            answers.append([match.shape(pattern) for _ in range(count)] if arg.is_list else match.shape(pattern))
        if self.condition is not None:
            truth = parse_condition(self.condition, match.dim)
            c.require(truth, lambda: f"the op needs {self.condition}{match.given(self.condition_names)}")
        return answers[0] if len(answers) == 1 else answers


class Match:
    """What the names of a signature stand for in one call."""

    def __init__(self, c: InferenceContext) -> None:
        self.c = c
        self.dims: dict[str, DimLike] = {}
        self.runs: dict[str, Shape] = {}
        self.sources: dict[str, str] = {}
        for attr in c.op_def.attrs:
            if attr.kind == "int" and c.attr(attr.name) is not None:
                self.dims[attr.name], self.sources[attr.name] = c.attr(attr.name), "the attr"

    def _tensors(self, patterns: list[Pattern]) -> Iterator[tuple[str, list[Axis], Shape | None]]:
        for arg, pattern in zip(self.c.op_def.inputs, patterns, strict=True):
            shapes = self.c.input(arg.name)
            if pattern is not None and arg.is_list:
                yield from ((f"{arg.name}[{i}]", pattern, shape) for i, shape in enumerate(shapes))
            elif pattern is not None:
                yield arg.name, pattern, shapes

    def read_inputs(self, patterns: list[Pattern]) -> None:
        c, batches, entries = self.c, [], []
        for name, pattern, shape in self._tensors(patterns):
            if shape is None:
                continue
            start = next((i for i, axis in enumerate(pattern) if axis.run), len(pattern))
            run, tail = pattern[start].run if start < len(pattern) else None, pattern[start + 1 :]
            fixed = start + len(tail)
            if shape.rank is not None and (shape.rank < fixed if run else shape.rank != fixed):
                rank = f"{'at least ' * bool(run)}{fixed}"
                raise ShapeError(f"{name} must have rank {rank} to match {show(pattern)}, but its shape is {shape}")
            positions = [*enumerate(pattern[:start]), *enumerate(tail, -len(tail))]
            entries += [(f"{name}.shape[{i}]", axis, shape[i]) for i, axis in positions if axis.text != "?"]
            middle = shape[start : -len(tail) or None]
            if run == BATCH:
                batches.append(middle)
            elif run:
                known = self.runs.get(run, self._attr_shape(run))
                self.runs[run] = c.merge(known, middle, f"the dims *{run} of {name} and of what came before")
        self.runs[BATCH] = c.broadcast(Shape([]), *batches)
        for entry in sorted(entries, key=lambda entry: (len(entry[1].names), not entry[1].text.isidentifier())):
            self._read_dim(*entry)
        for axis in _axes(patterns):  # Those of absent inputs.
            self.dims |= {name: unknown() for name in axis.names if name not in self.dims}
            if axis.run:
                self.runs.setdefault(axis.run, self._attr_shape(axis.run))

    def _read_dim(self, where: str, axis: Axis, size: DimLike) -> None:
        missing = [name for name in axis.names if name not in self.dims]
        for name in missing:
            self.dims[name], self.sources[name] = size if axis.text == name else unknown(), where
        if len(missing) == 1 and axis.text != missing[0]:
            self._solve(missing[0], axis, size)
        expected, known = self._evaluate(axis), [name for name in axis.names if name not in missing]
        self.c.require(equal(expected, size), lambda: f"{where} must be {axis.text}{self.given(known)}, but is {size}")
        for name in missing:
            self.c.require(self.dims[name] >= 0, f"{where} must be {axis.text} for some size {name}, but is {size}")
        if axis.text in self.dims and isinstance(size, int):
            self.dims[axis.text] = size

    def _solve(self, name: str, axis: Axis, size: DimLike) -> None:
        """Gives `name` the value that makes an expression such as `2*n + 1` equal to `size`."""
        (symbol,), expression = symbols_of(self.dims[name]), self._evaluate(axis)
        factor, rest = (isinstance(expression, Dim) and cofactor(expression, symbol)) or (0, 0)
        if isinstance(factor, int) and factor and symbol not in symbols_of(rest):
            self.dims[name] = (size - rest) // factor

    def given(self, names: Any) -> str:
        facts = [f"{n} = {self.dims[n]}" + (f" from {self.sources[n]}" if n in self.sources else "") for n in names]
        return f" ({', '.join(facts)})" if facts else ""

    def _is_input(self, name: str) -> bool:
        return name in self.c.op_def.input_index and self.c.input(name) is not None

    def _attr_shape(self, name: str) -> Shape:
        sizes = self.c.attr(name, None)
        if isinstance(sizes, list):
            self.c.require(min(sizes, default=0) >= 0, f"the attr {name} holds a negative size: {sizes}")
        return Shape(sizes if isinstance(sizes, list | Shape) else None)

    def dim(self, name: str) -> DimLike:
        if name not in self.dims:
            self.dims[name] = self.c.scalar(name, name) if self._is_input(name) else unknown()
        return self.dims[name]

    def _evaluate(self, axis: Axis) -> DimLike:
        if axis.names == (axis.text,):
            return self.dim(axis.text)
        try:
            return parse_dim(axis.text, self.dim)
        except FormatError:  # The text was read before, so the values are at fault.
            raise ShapeError(f"{axis.text} cannot be computed{self.given(self.dims.keys() & axis.names)}") from None

    def shape(self, pattern: Pattern) -> Shape:
        shape = Shape(None if pattern is None else [])
        for axis in pattern or ():
            if axis.run in self.runs:
                shape += self.runs[axis.run]
            elif axis.run:
                shape += self.c.as_shape(axis.run) if self._is_input(axis.run) else self._attr_shape(axis.run)
            else:
                shape += Shape.of((self._output_dim(axis),))
        return shape

    def _output_dim(self, axis: Axis) -> DimLike:
        name = axis.text
        if name == "?" or (name.isidentifier() and name not in self.dims and not self._is_input(name)):
            size = self.c.new_dim(None if name == "?" else name, max=axis.limit and self._evaluate(axis.limit))
            return size if name == "?" else self.dims.setdefault(name, size)
        size = self._evaluate(axis)
        self.c.require(size >= 0, lambda: f"the size {name} must not be negative{self.given(axis.names)}")
        return size
