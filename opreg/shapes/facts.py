"""What is known wherever a tensor exists: the requirements and assumptions of the nodes that led to it."""

from __future__ import annotations

from collections.abc import Iterable

from opreg.shapes import integer_sets
from opreg.shapes.atoms import INPUT, Symbol, make_symbol
from opreg.shapes.calls import substitute
from opreg.shapes.conditions import Condition, Member, Truth, member
from opreg.shapes.forms import Form, FormLike, form_of_atom
from opreg.shapes.integer_sets import Runs

_MAX_FACTS = 200  # Each node may copy them, so their number must not grow with the graph.


class Facts:
    """The values that some polynomials can take. It never changes, so tensors share it."""

    __slots__ = ("_allowed",)

    def __init__(self, allowed: dict[Form, Runs]) -> None:
        self._allowed = allowed

    def __reduce__(self) -> tuple[type[Facts], tuple[dict[Form, Runs]]]:
        return Facts, ({},)  # Unpickled dims may order their terms differently.

    def _with(self, items: Iterable[tuple[Form, Runs]]) -> Facts:
        changed: dict[Form, Runs] = {}
        for dim, runs in items:
            known = changed.get(dim) or self._allowed.get(dim)
            if known is None:
                if len(self._allowed) + len(changed) < _MAX_FACTS:
                    changed[dim] = runs
            # Facts that contradict each other would prove anything, and hide the node at fault.
            elif known != runs and (both := integer_sets.intersection(known, runs)) and both != known:
                changed[dim] = both
        return Facts(self._allowed | changed) if changed else self

    def __or__(self, other: Facts) -> Facts:
        if other is self or not other._allowed:
            return self
        large, small = (self, other) if len(self._allowed) >= len(other._allowed) else (other, self)
        return large._with(small._allowed.items())

    def given(self, conditions: Iterable[Condition]) -> Facts:
        return self._with((condition.dim, condition.runs) for condition in conditions if isinstance(condition, Member))

    def _narrow(self, symbol: Symbol, nonempty: bool) -> FormLike | None:
        runs = self._allowed.get(form_of_atom(symbol), ((symbol.low, symbol.high),))
        low, high = runs[0][0], runs[-1][1]
        if nonempty and symbol.role == INPUT and low == 0 < high:
            low = 1
        if (low, high) == (symbol.low, symbol.high):
            return None
        return int(low) if low == high else form_of_atom(make_symbol(symbol.name, symbol.role, low, high, symbol.limit))

    def reduce(self, truth: Truth, nonempty: bool = False) -> Truth:
        """`truth` without the parts that these facts decide. With `nonempty`, no size of an input is 0."""
        if isinstance(truth, bool) or not (self._allowed or nonempty):
            return truth

        def decide(dim: Form, runs: Runs) -> Truth:
            if (known := self._allowed.get(dim)) is not None:
                both = integer_sets.intersection(runs, known)
                if not both or both == known:
                    return bool(both)
            narrowed = {s: new for s in dim.symbols if (new := self._narrow(s, nonempty)) is not None}
            try:
                verdict = member(substitute(dim, narrowed), runs) if narrowed else None
            except ZeroDivisionError:
                verdict = None
            return verdict if isinstance(verdict, bool) else Member(dim, runs)

        return truth.rebuild(decide)


NO_FACTS = Facts({})
