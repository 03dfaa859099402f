"""`InferenceContext`: what a shape function sees of one op call, and how it states its demands."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, overload

import numpy as np

from opreg.errors import InvalidArgumentError, NotFoundError, OpError, ShapeError
from opreg.limits import MAX_VALUE_SIZE
from opreg.schema.arrays import Array
from opreg.schema.dtypes import DType
from opreg.schema.op_def import OpDef
from opreg.shapes.algebra import as_call, broadcast_size
from opreg.shapes.atoms import INF
from opreg.shapes.conditions import Junction, Truth, any_of, equal, simplify
from opreg.shapes.dim import Dim, DimLike, is_same, unknown
from opreg.shapes.facts import NO_FACTS, Facts
from opreg.shapes.overflow import NO_OVERFLOW, ORDINARY_SIZE, fits, may_overflow
from opreg.shapes.requirements import Requirement
from opreg.shapes.shape import Shape, ShapeLike, as_shape, is_wildcard, simplest
from opreg.shapes.simplifying import decide_extrema, simplify_dim
from opreg.shapes.spec import TensorSpec
from opreg.shapes.symbols import SymbolTable

Reason = str | Callable[[], str]
_REQUIRED: Any = object()


class InferenceContext:
    """Inputs are named, or numbered from 0. A list input gives a list of answers, and an absent one None.

    A shape function runs on symbolic shapes when a node is built, and again on the real ones (`is_run`) whenever
    it lacked something then. So it makes every check that shapes and small values allow, and kernels need not.
    """

    def __init__(
        self,
        op_def: OpDef,
        specs: Sequence[Any],
        attrs: Mapping[str, Any],
        symbols: SymbolTable,
        node: str | None = None,
        is_run: bool = False,
    ) -> None:
        self.op_def, self.specs, self.attrs, self.symbols = op_def, specs, attrs, symbols
        self.node, self.is_run = node, is_run
        self.requirements: list[Requirement] = []
        self.values_read: set[int] = set()
        self.warnings: list[str] = []
        self.data_errors: list[str] = []
        self.has_effects = op_def.stateful and not op_def.pure  # A decomposition's parts may add some.
        self.captured: Mapping[Any, Sequence[TensorSpec]] = {}

    # Reading the call.

    @property
    def version(self) -> int:
        """The version of the op that is called."""
        return self.op_def.version

    @property
    def is_check(self) -> bool:
        """Whether a graph is being built or checked, so that assumptions can be stated."""
        return self.symbols.may_assume

    @property
    def is_plan(self) -> bool:
        """Whether runs will rely on the answer, for all the sizes that meet the plan's guards."""
        return not (self.symbols.may_assume or self.is_run)

    def attr(self, name: str, default: Any = _REQUIRED) -> Any:
        """The attr's value. `default` serves versions of the op that lack the attr."""
        if name not in self.attrs and default is _REQUIRED:
            raise NotFoundError(self.op_def.unknown_name(name, "attr"))
        return self.op_def.visible_attrs(self.attrs).get(name, default)

    def _position(self, name: str | int) -> int:
        if isinstance(name, int):
            return name
        if name not in self.op_def.input_index:
            raise NotFoundError(self.op_def.unknown_name(name, "input"))
        return self.op_def.input_index[name]

    def _each(self, name: str | int, read: Callable[[TensorSpec], Any], reads_value: bool = False) -> Any:
        position = self._position(name)
        if position >= len(self.specs) or (found := self.specs[position]) is None:
            return None
        if reads_value:
            self.values_read.add(position)
        if isinstance(found, list):
            return [None if spec is None else read(spec) for spec in found]
        return read(found)

    def input(self, name: str | int) -> Any:
        """The input's `Shape`."""
        return self._each(name, lambda spec: spec.shape)

    def dtype(self, name: str | int) -> Any:
        """The input's dtype, or None if that is unknown."""
        return self._each(name, lambda spec: spec.dtype)

    def value(self, name: str | int) -> Any:
        """The input's value as an array, or None if it is not known. A symbolic one is an object array of dims."""
        return self._each(name, self._value, reads_value=True)

    def hint(self, name: str | int) -> Any:
        """Like `value`, for precision alone: it is None in a run, so the kernel must still check the data."""
        return self._each(name, lambda spec: None if self.is_run else self._value(spec))

    def ints(self, name: str | int, symbol: str | None = None) -> Any:
        """The elements of a small integer input as a flat list of dims; None if even their number is unknown.

        An element that is not known is a symbol of any sign, named after `symbol` if one is given.
        """
        return self._each(name, lambda spec: self._elements(spec, symbol), reads_value=True)

    def scalar(self, name: str | int, symbol: str | None = None) -> DimLike:
        """The value of an integer input that must be a scalar."""
        self.with_rank(self.input(name), 0)
        elements = self.ints(name, symbol)
        return self.symbols.fresh(symbol, -INF) if elements is None else elements[0]

    def as_shape(self, name: str | int, symbol: str | None = None) -> Shape:
        """The shape that an input, which must be a vector of sizes, holds."""
        self.with_rank(self.input(name), 1)
        sizes = self.ints(name, symbol)
        for size in sizes or ():
            self.require(size >= 0, lambda: f"{self._name(name)} holds a negative size: {sizes}")
        return Shape(sizes)

    def _name(self, name: str | int) -> str:
        return self.op_def.inputs[self._position(name)].name

    def _value(self, spec: TensorSpec) -> Array | None:
        if spec.value is None or self.is_run:
            return spec.value
        is_readable = not spec.is_large_fill and (spec.is_constant or spec.dtype is None or spec.dtype.kind == "i")
        return spec.value if is_readable else None

    def _elements(self, spec: TensorSpec, symbol: str | None) -> list[DimLike] | None:
        value = self._value(spec) if spec.value is not None else self.invent_value(spec, symbol)
        if value is None:
            return None
        items: list[DimLike] = value.ravel().tolist()
        if spec.dtype is None or spec.is_constant:
            return items
        return [item if self._fits(item, spec.dtype) else self.symbols.fresh(symbol, -INF) for item in items]

    def _fits(self, item: DimLike, dtype: DType) -> bool:
        if not isinstance(item, Dim) or item.as_symbol is not None:
            return True
        return not may_overflow(self.symbols, item, dtype, ORDINARY_SIZE) or self.assume(fits(item, dtype), NO_OVERFLOW)

    def invent_value(self, spec: TensorSpec, symbol: str | None = None) -> Array | None:
        """Symbols for the elements of a small tensor whose value is unknown."""
        if spec.invented is None and spec.shape.is_fully_defined():
            sizes: Any = spec.shape.dims
            if math.prod(sizes) <= MAX_VALUE_SIZE and max(sizes, default=0) <= MAX_VALUE_SIZE:
                flat = np.empty(math.prod(sizes), object)
                flat[:] = [self.symbols.fresh(symbol, -INF) for _ in flat]
                spec.invented = flat.reshape(sizes)
        return spec.invented

    # Deciding.

    @property
    def facts(self) -> Facts:
        """What this node and those before it have demanded or assumed. Plans prove without it."""
        if not self.is_check:
            return NO_FACTS
        facts = NO_FACTS
        for arg in self.specs:
            for spec in arg if type(arg) is list else (arg,):
                if spec is not None and spec.facts is not facts:
                    facts |= spec.facts
        return facts.given(r.condition for r in self.requirements) if self.requirements else facts

    def prove(self, condition: Truth) -> bool | None:
        """Like `opreg.shapes.prove`, for the runs that get this far."""
        if not isinstance(truth := simplify(condition), bool):
            truth = self.facts.reduce(truth)
        return truth if isinstance(truth, bool) else None

    def decide(self, condition: Truth) -> bool | None:
        """Like `prove`. But a plan may go by the sizes that it is made for, and then serves only those that agree."""
        if (verdict := self.prove(condition)) is not None or self.symbols.specialisation is None:
            return verdict
        truth = simplify(condition)
        return truth if isinstance(truth, bool) else self.symbols.specialisation.decide(truth)

    def simplify(self, dim: DimLike) -> DimLike:
        """`dim` without the min and max calls that make no difference in the runs that get this far."""
        if not isinstance(dim, Dim):
            return dim
        return simplify_dim(decide_extrema(dim, self.decide) if self.is_plan else dim, self.facts)

    def presume(self, condition: Truth, reason: str = "") -> bool:
        """Whether `condition` is proven, or else fails only for empty inputs and is now assumed."""
        if (verdict := self.decide(condition)) is not None or not self.is_check:
            return bool(verdict)
        return self.facts.reduce(simplify(condition), nonempty=True) is True and self.assume(condition, reason)

    # Stating demands.

    def require(self, condition: Truth, reason: Reason = "", error: type[OpError] = ShapeError) -> None:
        """Demands `condition`: an error if it is provably false, a requirement of the node if it is undecided."""
        if condition is True or (condition := simplify(condition)) is True:
            return
        reason = reason if isinstance(reason, str) else reason()
        if condition is False:
            raise error(reason or "the shapes of the inputs do not meet the op's requirement")
        parts = condition.parts if isinstance(condition, Junction) and condition.is_all else (condition,)
        self.requirements += [Requirement(part, self.node, reason, error=error) for part in parts]

    def assume(self, condition: Truth, reason: str = "") -> bool:
        """Whether the shape function may rely on `condition`, which ordinary sizes meet. If not, it must stay vague.

        A check reports the assumption, and a plan makes it a guard.
        """
        condition = simplify(condition)
        if isinstance(condition, bool) or not self.is_check:
            return bool(self.decide(condition))
        parts = condition.parts if isinstance(condition, Junction) and condition.is_all else (condition,)
        self.requirements += [Requirement(part, self.node, reason, is_assumption=True) for part in parts]
        return True

    def warn(self, message: str) -> None:
        """Has `check` report something doubtful that does not stop a run."""
        self.warnings.append(message)

    def foresee(self, message: str) -> None:
        """Has `check` report an error that the kernel is sure to find in constant data."""
        self.data_errors.append(message)

    def new_dim(self, name: str | None = None, max: DimLike | None = None, min: int = 0) -> DimLike:
        """A fresh symbol for a size that depends on data."""
        return self.symbols.fresh(None if self.is_run else name, min, max)

    def _describe(self, shape: Shape) -> str:
        for arg, spec in zip(self.op_def.inputs, self.specs, strict=False):
            if isinstance(spec, TensorSpec) and spec.shape is shape:
                return arg.name
        return "the shape"

    def _rank_error(self, shape: Shape, wanted: str) -> ShapeError:
        return ShapeError(f"{self._describe(shape)} must have rank {wanted}, but {shape} has rank {shape.rank}")

    def with_rank(self, shape: Shape, rank: int) -> Shape:
        """`shape`, which must have this rank."""
        if shape.dims is None:
            return Shape.unknown(rank).map(lambda _: unknown())
        if len(shape.dims) != rank:
            raise self._rank_error(shape, str(rank))
        return shape

    def with_rank_at_least(self, shape: Shape, rank: int) -> Shape:
        """`shape`, which must have at least this rank."""
        if shape.dims is not None and len(shape.dims) < rank:
            raise self._rank_error(shape, f"at least {rank}")
        return shape

    def with_rank_at_most(self, shape: Shape, rank: int) -> Shape:
        if shape.dims is not None and len(shape.dims) > rank:
            raise self._rank_error(shape, f"at most {rank}")
        return shape

    def axis(self, axis: int, rank: int, what: str = "axis") -> int:
        """`axis` counted from the front."""
        if not -rank <= axis < rank:
            raise ShapeError(f"{what} {axis} is not in [{-rank}, {rank})")
        return axis % rank

    @overload
    def merge(self, a: DimLike, b: DimLike, what: str = "") -> DimLike: ...
    @overload
    def merge(self, a: ShapeLike, b: ShapeLike, what: str = "") -> Shape: ...
    def merge(self, a: Any, b: Any, what: str = "") -> Any:
        """Demands that two dims, or two shapes, are equal, and gives the more telling. `what` names them."""
        if isinstance(a, int | Dim):
            return self._merge_dims(a, b, lambda: f"{what or 'sizes'} must be equal, got {a} and {b}")
        a, b = as_shape(a), as_shape(b)
        if a.dims is None or b.dims is None:
            return b if a.dims is None else a

        def reason() -> str:
            return f"{what or 'shapes'} must be equal, got {a} and {b}"

        self.require(len(a.dims) == len(b.dims), reason)
        return Shape.of(tuple([self._merge_dims(x, y, reason) for x, y in zip(a.dims, b.dims, strict=True)]))

    def _merge_dims(self, a: DimLike, b: DimLike, reason: Reason) -> DimLike:
        if is_same(a, b):
            return a
        if not (is_wildcard(a) or is_wildcard(b)):
            self.require(equal(a, b), reason)
        return simplest(a, b)

    @overload
    def broadcast(self, first: DimLike, *others: DimLike) -> DimLike: ...
    @overload
    def broadcast(self, first: ShapeLike, *others: ShapeLike) -> Shape: ...
    def broadcast(self, first: Any, *others: Any) -> Any:
        """Demands that shapes (or dims) broadcast, as in NumPy, and gives the result."""
        if isinstance(first, int | Dim):
            return self.broadcast(Shape.of((first,)), *(Shape.of((other,)) for other in others))[0]
        shapes = [as_shape(shape) for shape in (first, *others)]

        def reason() -> str:
            return f"shapes {' and '.join(map(str, shapes))} must broadcast"

        result: tuple[DimLike, ...] = ()
        for dims in (shape.dims for shape in shapes if shape.dims):
            if not result or dims is result:
                result = dims
                continue
            extra = len(result) - len(dims)
            pairs = zip((1,) * -extra + result, (1,) * extra + dims, strict=True)
            result = tuple([self._broadcast_dims(a, b, reason) for a, b in pairs])
        return Shape.of(None if any(shape.dims is None for shape in shapes) else result)

    def _broadcast_dims(self, a: DimLike, b: DimLike, reason: Reason) -> DimLike:
        if is_same(a, b) or is_same(b, 1):
            return a
        if is_same(a, 1):
            return b
        for wide, narrow in ((a, b), (b, a)):
            if as_call(wide, "broadcast") and is_same(broadcast_size(wide, narrow), wide):
                return wide
        same, a_is_one, b_is_one = equal(a, b), equal(a, 1), equal(b, 1)
        can_broadcast = any_of(same, a_is_one, b_is_one)
        self.require(can_broadcast, reason)
        if can_broadcast != same:
            facts = self.facts
            same, a_is_one, b_is_one = facts.reduce(same), facts.reduce(a_is_one), facts.reduce(b_is_one)
            can_broadcast = any_of(same, a_is_one, b_is_one)
        if can_broadcast == same:
            return simplest(a, b)
        if a_is_one is False or can_broadcast == any_of(same, b_is_one):
            return a
        if b_is_one is False or can_broadcast == any_of(same, a_is_one):
            return b
        for case, size in ((same, simplest(a, b)), (a_is_one, b), (b_is_one, a)) if self.is_plan else ():
            if self.decide(case):
                return size
        return broadcast_size(a, b)

    # Graph-valued attrs.

    def infer_body(self, body: Any, inputs: Sequence[TensorSpec], runs: Truth = False) -> list[TensorSpec]:
        """The output specs of a graph-valued attr, given those of its inputs.

        `runs` is a condition under which the body is sure to run. Only then do its requirements and errors bind this
        node; otherwise they are met when it does run. Symbols that the body makes stay inside it.
        """
        if not hasattr(body, "infer_as_body"):
            raise InvalidArgumentError(f"expected a Graph, got {body!r:.100}")
        return body.infer_as_body(self, inputs, simplify(runs))  # type: ignore[no-any-return]
