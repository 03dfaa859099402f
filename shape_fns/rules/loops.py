"""The one inference for loops: widens what is carried until a round keeps to it, and then solves for the last round."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress

import attrs

from opreg.errors import DTypeError
from opreg.graph import Graph
from opreg.graph.body_inference import InferredBody, demand, infer_copy, record, rule_out, symbols_in
from opreg.schema.dtypes import VARIANT, dtype_name
from opreg.shape_fns.rules.branches import named_size, truth_of
from opreg.shape_fns.rules.sequences import Items, common_shape, sequence
from opreg.shape_fns.values.choices import select
from opreg.shapes import Dim, DimLike, InferenceContext, Shape, TensorSpec, Truth, all_of, any_of, equal, negate
from opreg.shapes.algebra import substitute
from opreg.shapes.atoms import Symbol
from opreg.shapes.dim import is_same, of_atom, symbols_of, unknown, wildcard
from opreg.shapes.shape import is_wildcard

# The most passes over a body, by how deep loops nest in it, since their passes multiply.
# A change in size reaches one more carried value in each pass.
_PASSES = (6, 6, 2, 2, 2)
_LOOPS = ("While", "Loop", "Scan", "onnx::Loop", "onnx::Scan")
_MOST_UNROLLED = 16  # A loop of so few rounds is followed through each of them.

Sizes = Mapping[Symbol, DimLike]
# For each size that changes, what it is at first, and what a round makes of it.
Steps = Mapping[Symbol, tuple[DimLike, DimLike]]


def _nesting(body: Graph) -> int:
    depths = [int(node.type in _LOOPS) + _nesting(inner) for node in body.nodes for inner in node.bodies]
    return max(depths, default=0)


def _sizes(spec: TensorSpec) -> tuple[DimLike, ...] | None:
    """The sizes that a round may change: a sequence's length, or a tensor's dims."""
    return (spec.content.length,) if isinstance(spec.content, Items) else spec.shape.dims


def _with_sizes(spec: TensorSpec, sizes: Sequence[DimLike]) -> TensorSpec:
    if isinstance(spec.content, Items):
        return sequence(Items(spec.content.dtype, sizes[0], spec.content.each))
    return TensorSpec.of(Shape.of(tuple(sizes)), spec.dtype)


class _Carried:
    """A value that a loop carries. `start` is what it is at first, and `spec` what it is in any round."""

    def __init__(self, start: TensorSpec) -> None:
        items = start.content
        if isinstance(items, Items):
            length = unknown() if is_wildcard(items.length) else items.length
            self.start = self.spec = sequence(Items(items.dtype, length, items.each))
        else:
            self.start = self.spec = TensorSpec.of(start.shape, start.dtype)
        self.varying: dict[int, Dim] = {}  # The symbol for each of `_sizes` that changes.
        self._facts = start.facts

    def argument(self) -> TensorSpec:
        spec = self.spec.with_shape(self.spec.shape)
        spec.facts = self._facts
        return spec

    def widen(self, after: TensorSpec, unless_per_round: Callable[[DimLike], DimLike]) -> bool:
        """Makes `spec` cover what a round leaves. False if it did already."""
        before, items = self.spec, self.spec.content
        if before.dtype is not None and (after.dtype is None or after.dtype != before.dtype):
            if before.dtype == VARIANT or (after.dtype is not None and after.dtype == VARIANT):
                self.spec, self.varying = TensorSpec(), {}  # ONNX lets a tensor stand for an optional one.
                return True
            if after.dtype is not None:
                raise DTypeError(f"a body must give {dtype_name(before.dtype)}, got {dtype_name(after.dtype)}")
        if isinstance(items, Items) and not isinstance(after.content, Items):
            self.spec, self.varying = sequence(None), {}
            return True
        old, new = _sizes(before), _sizes(after) if items else after.shape.dims
        if old is None:
            return False
        if new is None or len(new) != len(old):
            self.forget()
            return True
        count = len(self.varying)
        for axis, (x, y) in enumerate(zip(old, new, strict=True)):
            if axis not in self.varying and after.facts.reduce(equal(x, y)) is not True:
                self.varying[axis] = unknown()
        sizes = [self.varying.get(axis, size) for axis, size in enumerate(old)]
        self.spec = _with_sizes(before, sizes)
        if isinstance(items, Items) and isinstance(after.content, Items):
            # A size that differs by round says nothing of the tensors that earlier rounds put in.
            each = common_shape(items.each, after.content.map(unless_per_round).each)
            self.spec = sequence(Items(items.dtype, sizes[0], each))
            if not _is_same_shape(each, items.each):
                return True
        return len(self.varying) > count

    def forget(self) -> None:
        self.spec, self.varying = TensorSpec(None, None if self.spec.dtype == VARIANT else self.spec.dtype), {}


def _is_same_shape(a: Shape | None, b: Shape | None) -> bool:
    if a is None or b is None or a.dims is None or b.dims is None:
        return (a is None) == (b is None) and (a and a.rank) == (b and b.rank)
    return all(is_same(x, y) or (is_wildcard(x) and is_wildcard(y)) for x, y in zip(a, b, strict=True))


class Loop:
    """The body takes `leading`, the carried values and `trailing`. It gives the carried values from `first_result` on.

    It runs at least once just when `runs` holds, which is None where data decides. The symbols in `per_round` stand for
    other numbers in each round.
    """

    def __init__(
        self,
        c: InferenceContext,
        body: Graph,
        initial: Sequence[TensorSpec],
        runs: Truth | None,
        *,
        leading: Sequence[TensorSpec] = (),
        trailing: Sequence[TensorSpec] = (),
        first_result: int = 0,
        per_round: frozenset[Symbol] = frozenset(),
    ) -> None:
        self._c, self._runs, self._first_result = c, runs, first_result
        self._carried = list(map(_Carried, initial))
        self._is_counted = True
        given = [*leading, *(value.start for value in self._carried), *trailing, *c.captured.get(body, [])]
        self._steady = frozenset[Symbol]().union(*map(symbols_in, given)) - per_round

        def infer_round() -> InferredBody:
            return infer_copy(c, body, [*leading, *self.carried, *trailing], runs)

        nesting = _nesting(body)
        for _ in range(_PASSES[nesting] if nesting < len(_PASSES) else 0):
            self.inferred = infer_round()
            if self.inferred.failure is not None or not self._widen():
                return
        for value in self._carried:
            value.forget()
        self.inferred = infer_round()

    @property
    def carried(self) -> list[TensorSpec]:
        """What the carried values are in any round."""
        return [value.argument() for value in self._carried]

    @property
    def collected(self) -> list[TensorSpec]:
        """The body's results after the carried ones."""
        return self.inferred.results[self._first_result + len(self._carried) :]

    def _widen(self) -> bool:
        results = self.inferred.results[self._first_result :]
        changes = [value.widen(after, self.if_steady) for value, after in zip(self._carried, results, strict=False)]
        return any(changes)

    def is_steady(self, dim: DimLike) -> bool:
        """Whether every round has the same number for `dim`."""
        return symbols_of(dim) <= self._steady

    def if_steady(self, dim: DimLike) -> DimLike:
        return dim if self.is_steady(dim) else wildcard()

    def count_rounds(self, limit: DimLike | None, starts: Truth | None, has_test: bool = True) -> DimLike:
        """For a loop whose body first says whether to go on, if it `has_test`."""
        if self._runs is False or self.inferred.failure is not None:
            return 0
        goes_on = not has_test or truth_of(self._c, self.inferred.results[0]) is True
        if limit is not None and starts is True and goes_on:
            return limit
        self._is_counted = False
        return named_size(self._c, limit, int(self._runs is True))

    def finish(self, rounds: DimLike | None, counter: DimLike = 0) -> list[TensorSpec]:
        """Tells the node what the rounds demand, and gives the final values. `counter` is the round's number.

        With None for `rounds`, a size that changes is not related to their number.
        """
        c, failure = self._c, self.inferred.failure
        if self._runs is False:
            return [value.start for value in self._carried]
        record(c, attrs.evolve(self.inferred, rounds=rounds))
        runs = False if self._runs is None else self._runs
        if failure is not None:
            rule_out(c, failure, runs)
            return [value.start for value in self._carried]
        steps = self._steps(counter)
        counted = rounds if self._is_counted else None  # A demand on a number that was made up here would bind nothing.
        states = list(self._states(steps, counted))
        for requirement in self.inferred.requirements():
            if requirement.condition.symbols <= self._steady:
                demand(c, requirement, runs)
            elif not requirement.is_assumption:
                for happens, sizes in states:
                    if requirement.condition.symbols <= self._steady.union(sizes):
                        met = any_of(negate(happens), requirement.condition.substitute(sizes))
                        c.require(met, requirement.reason, requirement.error)
        c.requirements[:] = dict.fromkeys(c.requirements)
        final = self._after(steps, rounds)
        return [self._final(value, final) for value in self._carried]

    def _steps(self, counter: DimLike) -> Steps:
        steps: dict[Symbol, tuple[DimLike, DimLike]] = dict.fromkeys(symbols_of(counter), (0, counter + 1))
        for value, after in zip(self._carried, self.inferred.results[self._first_result :], strict=False):
            first, last = _sizes(value.start) or (), _sizes(after) or ()
            for axis, dim in value.varying.items():
                (symbol,) = dim.symbols
                steps[symbol] = first[axis], last[axis]
        return steps

    def _states(self, steps: Steps, rounds: DimLike | None) -> Iterator[tuple[Truth, Sizes]]:
        """When each round that is checked happens, and its sizes: all of a few, else the first two and the last."""
        sizes: Sizes = {symbol: first for symbol, (first, _) in steps.items()}
        yield False if self._runs is None else self._runs, sizes
        if rounds is None:
            return
        is_short = isinstance(rounds, int) and rounds <= _MOST_UNROLLED
        for number in range(1, int(rounds) if is_short else 2):
            sizes = self._advance(steps, sizes)
            yield rounds > number, sizes
        if not is_short:
            yield rounds > 0, self._after(steps, rounds - 1)

    def _advance(self, steps: Steps, sizes: Sizes) -> Sizes:
        """The sizes after a round, as far as those before it decide them."""
        known = self._steady.union(sizes)
        following = {}
        for symbol, (_, after) in steps.items():
            if symbols_of(after) <= known:
                with suppress(ZeroDivisionError):  # The round's own requirement says so.
                    following[symbol] = substitute(after, sizes)
        return {symbol: size for symbol, size in following.items() if self.is_steady(size)}

    def _after(self, steps: Steps, rounds: DimLike | None) -> Sizes:
        """The sizes after so many rounds, for those that have a formula."""
        sizes: Sizes = {symbol: first for symbol, (first, _) in steps.items()}
        if isinstance(rounds, int) and rounds <= _MOST_UNROLLED:
            for _ in range(rounds):
                sizes = self._advance(steps, sizes)
            return sizes
        solved: dict[Symbol, DimLike] = {}
        for symbol, (first, after) in steps.items():
            if rounds is not None and self.is_steady(growth := after - of_atom(symbol)):
                solved[symbol] = first + rounds * growth
            elif rounds is not None and self.is_steady(after):
                solved[symbol] = select(all_of(rounds > 0), after, first)
        return solved

    def _final(self, value: _Carried, solved: Sizes) -> TensorSpec:
        sizes = _sizes(value.spec)
        if sizes is None or not value.varying:
            return value.spec
        final = list(sizes)
        for axis, dim in value.varying.items():
            (symbol,) = dim.symbols
            final[axis] = solved[symbol] if symbol in solved else named_size(self._c)
        return _with_sizes(value.spec, final)

    def stacked(self, spec: TensorSpec, rounds: DimLike, is_known: Callable[[DimLike], bool]) -> TensorSpec:
        """One result of each round, on a new first axis. With no round, only the sizes that are `is_known` hold."""
        each = spec.shape.map(lambda dim: dim if self.is_steady(dim) and is_known(dim) else wildcard())
        return TensorSpec([rounds] + each, spec.dtype)


def scanned_length(c: InferenceContext, lengths: Sequence[DimLike]) -> DimLike:
    rounds: DimLike = wildcard()
    for length in lengths:
        rounds = c.merge(rounds, length, "the lengths of the scanned inputs")
    return rounds
