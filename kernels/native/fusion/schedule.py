"""`Schedule`: where each tensor is, which stage computes it, and in what order stages and other nodes run.

A stage stays open for as long as nothing needs its results in memory, and until then further ops join it. So it can
never depend on anything that depends on it.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TypeAlias

import attrs
import numpy as np

from opreg.graph import Node, Tensor
from opreg.kernels.native.fusion.stages import Lookup, Stage, Value
from opreg.kernels.native.fusion.views import Access, Buffer, Dims, View, count_of, is_one, is_zero, same_dims
from opreg.passes.plan_graph import PlanGraph
from opreg.schema.arrays import Array
from opreg.shapes import DimLike
from opreg.shapes.dim import is_same

FLOAT = np.dtype(np.float32)
# These keep a stage within the engine's registers, and keep it from holding many inputs alive.
_MOST_VALUES = 80
_MOST_READS = 12
_RECENT = 3  # An op joins a stage that has already run only if it was among the last few.


class Unfusable(Exception):
    """The node runs by its own kernel. The message says why."""


@attrs.frozen
class Gathered:
    """Rows of a table that have not been picked yet. Each stage that reads them picks them itself."""

    table: Access
    ids: View
    width: DimLike
    lookup: Lookup

    def keeps_rows_in(self, dims: Dims) -> bool:
        """Whether the last of these axes hold just one picked row."""
        fit = _fit(dims, count_of(self.ids.dims), self.width)
        return fit is not None and not fit.is_per_row


Place: TypeAlias = Value | View | Gathered


@attrs.frozen
class _Fit:
    """How a shape lies on a stage's grid: its rows are the axes before `split`."""

    split: int
    is_per_row: bool = False


def dims_of(tensor: Tensor) -> Dims:
    dims = tensor.spec.shape.dims
    assert dims is not None
    return dims


class Schedule:
    def __init__(self, graph: PlanGraph) -> None:
        self.graph = graph
        self.timeline: list[Stage | Node] = []
        self.last_foreign = -1  # The position of the last node that is not fused.
        self.hoisted: dict[int, list[Node]] = {}  # By the position that they follow.
        self.current: Node | None = None  # A copy is told as its work.
        self.places: dict[Tensor, Place] = {}
        self.unchecked: dict[Node, Tensor] = {}  # Gathers whose indices no stage has read.
        self._views: dict[Tensor, View] = {}  # Where in memory those of `places` also are.
        self._homes: dict[Value, View] = {}
        self._writers: dict[Buffer, list[Stage]] = {}
        self._positions: dict[Node, int] = {}
        self._open: dict[Stage, None] = {}

    # Order.

    def new_stage(self, rows: DimLike, width: DimLike) -> Stage:
        stage = Stage(rows, width)
        self._open[stage] = None
        return stage

    def close(self, stage: Stage) -> int:
        leader = stage.leader
        if leader.position is None:
            del self._open[leader]
            leader.position = len(self.timeline)
            self.timeline.append(leader)
        return leader.position

    def close_all(self) -> None:
        for stage in list(self._open):
            self.close(stage)

    def put_before(self, prelude: Stage, stage: Stage) -> None:
        self._open.pop(prelude, None)
        prelude.follower, stage.prelude = stage, prelude

    def add_foreign(self, node: Node) -> None:
        self.last_foreign = self._positions[node] = len(self.timeline)
        self.timeline.append(node)

    def hoist(self, node: Node) -> None:
        """Runs the node before the stages since the last one that is not fused, so that they stay one tape."""
        self.hoisted.setdefault(self.last_foreign, []).append(node)
        self._positions[node] = self.last_foreign

    def has_run(self, node: Node) -> bool:
        return node in self._positions

    def ready_at(self, buffer: Buffer) -> int:
        """The position after which the buffer can be read."""
        if buffer.tensor is not None:
            return self._positions.get(buffer.tensor.op, -1)
        return max(map(self.close, self._writers.get(buffer, ())), default=-1)

    def can_read(self, stage: Stage, buffers: Iterable[Buffer]) -> bool:
        buffers = list(buffers)
        if any(writer.leader is stage.leader for buffer in buffers for writer in self._writers.get(buffer, ())):
            return False
        latest = max(map(self.ready_at, buffers), default=-1)
        return stage.leader.position is None or latest < stage.leader.position

    def read(self, stage: Stage, *buffers: Buffer) -> None:
        for buffer in buffers:
            if buffer.array is None:
                self.ready_at(buffer)
                stage.reads[buffer] = None

    def will_write(self, stage: Stage, buffer: Buffer) -> None:
        self._writers.setdefault(buffer, []).append(stage)

    # Memory.

    def place(self, tensor: Tensor) -> Place:
        if tensor not in self.places:
            spec, dims = tensor.spec, dims_of(tensor)
            assert spec.dtype is not None
            if spec.value is not None and spec.is_constant:
                self.places[tensor] = constant_view(spec.value)
            else:
                self.places[tensor] = View.whole(Buffer(spec.dtype, dims, tensor=tensor))
        return self.places[tensor]

    def view(self, tensor: Tensor) -> View:
        """The tensor in memory. A stage that holds it is made to store it."""
        place = self.place(tensor)
        if isinstance(place, View):
            return place
        if tensor not in self._views:
            home = self._homes.get(place) if isinstance(place, Value) else None
            reshaped = home.reshaped(dims_of(tensor)) if home and home.buffer.dtype == tensor.dtype else None
            if reshaped is None:
                self.copy(tensor)
            else:
                self._views[tensor] = reshaped
        return self._views[tensor]

    def copy(self, tensor: Tensor) -> View:
        """The tensor in a dense buffer of its own."""
        assert tensor.dtype is not None
        target = View.fresh(tensor.dtype, dims_of(tensor))
        self.write(tensor, target)
        return target

    def copy_view(self, view: View) -> View:
        target = View.fresh(view.buffer.dtype, view.dims)
        self.store(self.load(view), target)
        return target

    def load(self, view: View) -> Value:
        """The view in the registers of a new stage."""
        split = max(len(view.dims) - 1, 0)
        self.ready_at(view.buffer)
        stage = self.new_stage(count_of(view.dims[:split]), count_of(view.dims[split:]))
        return self._load(stage, _rows(view, split), is_per_row=False)

    def write(self, tensor: Tensor, target: View, in_this_tape: bool = False) -> None:
        """Has the tensor stored in `target`, by the stage that computes it if that is possible."""
        place = self.place(tensor)
        if not (isinstance(place, Value) and self.store(place, target, in_this_tape)):
            stage = self.new_stage(count_of(target.dims[:-1]), count_of(target.dims[-1:]))
            split = max(len(target.dims) - 1, 0)
            if isinstance(place, Gathered) and (fit := _fit(target.dims, count_of(place.ids.dims), place.width)):
                if target.as_rows(fit.split) is not None and not fit.is_per_row:
                    stage.rows, stage.width, split = count_of(place.ids.dims), place.width, fit.split
                else:
                    place = self.view(tensor)
            elif not isinstance(place, View):
                place = self.view(tensor)
            source = place if isinstance(place, Gathered) else _rows(place, split)
            self._store(self._load(stage, source, is_per_row=False), _rows(target, split))
            stage.nodes += [self.current] if self.current is not None and not stage.nodes else []
        self._views.setdefault(tensor, target)

    def store(self, value: Value, target: View, in_this_tape: bool = False) -> bool:
        """Whether the value's stage now also writes it to `target`. One tape alone may write a buffer."""
        stage, position = value.stage, value.stage.leader.position
        if in_this_tape and position is not None and position < self.last_foreign:
            return False
        width = 1 if value.is_per_row else stage.width
        access: Access | None = Access(target.buffer, 0, 1, ((stage.rows, width),))
        if not target.is_whole:
            fit = _fit(target.dims, stage.rows, width)
            access = None if fit is None or fit.is_per_row else target.as_rows(fit.split)
        if access is None:
            return False
        self._store(value, access)
        self._homes.setdefault(value, target)
        return True

    def _store(self, value: Value, access: Access) -> None:
        value.stores.append(access)
        self.will_write(value.stage, access.buffer)

    def fill(self, target: View, number: float) -> Stage:
        stage = self.new_stage(count_of(target.dims[:-1]), count_of(target.dims[-1:]))
        self._store(_constant(stage, number, is_per_row=False), _rows(target, max(len(target.dims) - 1, 0)))
        return stage

    # Registers.

    def values(
        self, tensors: Sequence[Tensor], dims: Dims, split: int | None = None, needs: Sequence[Buffer] = ()
    ) -> list[Value]:
        """The tensors, broadcast to `dims`, in the registers of one stage, which can also read the buffers in `needs`.

        With `split`, the stage's rows are the axes before that one.
        """
        for tensor in tensors:
            own = dims_of(tensor)
            if not all(is_one(a) or is_same(a, b) for a, b in zip(own[::-1], dims[::-1], strict=False)):
                raise Unfusable("only a run will tell how its inputs broadcast")
        for stage in self._candidates(tensors):
            fit = _fit(dims, stage.rows, stage.width)
            if fit is None or (
                split is not None and (fit.is_per_row or not is_same(count_of(dims[split:]), stage.width))
            ):
                continue
            if (found := self._join(stage, fit, tensors, dims, needs)) is not None:
                return found
        for tensor in tensors if split is None else ():
            if isinstance(place := self.place(tensor), Gathered) and same_dims(dims_of(tensor), dims):
                fit = _fit(dims, count_of(place.ids.dims), place.width)
                if fit is not None and (found := self._in_new_stage(fit.split, tensors, dims, needs)) is not None:
                    return found
        split = max(len(dims) - 1, 0) if split is None else split
        if (found := self._in_new_stage(split, tensors, dims, needs)) is None:
            for tensor in tensors:  # Several axes are to be one row, which they are in a dense copy.
                self.places[tensor] = self.copy(tensor)
            found = self._in_new_stage(split, tensors, dims, needs)
        assert found is not None
        return found

    def _in_new_stage(
        self, split: int, tensors: Sequence[Tensor], dims: Dims, needs: Sequence[Buffer]
    ) -> list[Value] | None:
        stage = self.new_stage(count_of(dims[:split]), count_of(dims[split:]))
        if (found := self._join(stage, _Fit(split), tensors, dims, needs, may_absorb=False)) is None:
            del self._open[stage]
        return found

    def _candidates(self, tensors: Sequence[Tensor]) -> list[Stage]:
        """The stages that hold one of the tensors, the best to join first."""
        stages = {place.stage: None for place in map(self.place, tensors) if isinstance(place, Value)}
        order = list(self._open)

        def merit(stage: Stage) -> tuple[bool, bool, int]:
            position = stage.leader.position
            if position is None:
                return True, stage.product is not None, order.index(stage.leader)
            return False, False, position

        recent = max(len(self.timeline) - _RECENT, self.last_foreign)
        return sorted([stage for stage in stages if merit(stage) >= (False, False, recent)], key=merit, reverse=True)

    def _join(
        self,
        stage: Stage,
        fit: _Fit,
        tensors: Sequence[Tensor],
        dims: Dims,
        needs: Sequence[Buffer],
        may_absorb: bool = True,
    ) -> list[Value] | None:
        """The tensors in this stage's registers; None if it cannot have them all."""
        sources: list[Value | Access | Gathered] = []
        others: dict[Stage, None] = {}
        buffers = list(needs)
        for tensor in tensors:
            place, own = self.place(tensor), dims_of(tensor)
            if isinstance(place, Value) and _is_in_place(place, own, dims, fit):
                if place.stage is stage or (may_absorb and _can_absorb(stage, place.stage)):
                    others[place.stage] = None
                    sources.append(place)
                    continue
            elif isinstance(place, Gathered) and tensor not in self._views and _is_gathered_on(place, own, dims, fit):
                buffers += [place.table.buffer, place.ids.buffer]
                sources.append(place)
                continue
            if isinstance(place, Value) and place.stage.leader is stage.leader:
                return None
            stretched = self.view(tensor).broadcast(dims)
            if stretched is None or (access := stretched.as_rows(fit.split)) is None:
                return None
            buffers.append(access.buffer)
            sources.append(access)
        others.pop(stage, None)
        reads = {*stage.reads, *buffers, *(buffer for other in others for buffer in other.reads)}
        size = len(stage.values) + sum(len(other.values) for other in others)
        if stage.values and (size > _MOST_VALUES or len(reads) > _MOST_READS):
            return None
        if not self.can_read(stage, [*buffers, *(buffer for other in others for buffer in other.reads)]):
            return None
        if not all(other.is_open for other in others):  # Something else that is read here has just needed it.
            return self._join(stage, fit, tensors, dims, needs, may_absorb)
        for other in others:
            self._absorb(stage, other)
        self.read(stage, *needs)
        return [self._load(stage, source, fit.is_per_row) for source in sources]

    def _absorb(self, stage: Stage, other: Stage) -> None:
        del self._open[other]
        for value in other.values:
            for access in value.stores:
                self._writers[access.buffer] = [stage if w is other else w for w in self._writers[access.buffer]]
        stage.absorb(other)

    def _load(self, stage: Stage, source: Value | Access | Gathered, is_per_row: bool) -> Value:
        if isinstance(source, Value):
            return source.spread() if source.is_per_row and not is_per_row else source
        if isinstance(source, Gathered):
            self.read(stage, source.table.buffer, source.ids.buffer)
            self.unchecked.pop(source.lookup.node, None)
            stage.nodes.append(source.lookup.node)
            ids = _rows(source.ids, len(source.ids.dims))
            return stage.add("gather", (), is_per_row, (source.table, ids), lookup=source.lookup)
        array = source.buffer.array
        if array is not None and array.size == 1:
            return _constant(stage, float(array.item()), is_per_row)
        self.read(stage, source.buffer)
        return stage.add("load", (), is_per_row, (source,))

    def detach_product(self, stage: Stage) -> None:
        """Has the stage's product written to memory first, so that the rest may be tiled in another way."""
        first = Stage(stage.rows, stage.width, stage.product, nodes=[stage.nodes.pop(0)], reads=dict(stage.reads))
        access = _rows(View.fresh(FLOAT, (stage.rows, stage.width)), 1)
        first.add("product").stores.append(access)
        for value in stage.values:
            if value.code == "product":
                value.code, value.accesses = "load", (access,)
        stage.product = None
        self.put_before(first, stage)


def constant_view(array: Array) -> View:
    """Without a copy, also of a transposed or a broadcast array."""
    if array.flags.c_contiguous and array.flags.aligned:
        return View.whole(Buffer(array.dtype, array.shape, array))
    order = sorted(range(array.ndim), key=lambda axis: -array.strides[axis])
    compact = array[(*(slice(0, 1) if stride == 0 else slice(None) for stride in array.strides), ...)]
    dense = np.require(compact.transpose(order), requirements=["C", "A"])
    view = View.whole(Buffer(array.dtype, dense.shape, dense))
    stretched = view.transposed(np.argsort(order).tolist()).broadcast(array.shape)
    assert stretched is not None
    return stretched


def _rows(view: View, split: int) -> Access:
    access = view.as_rows(split)
    assert access is not None
    return access


def _constant(stage: Stage, number: float, is_per_row: bool) -> Value:
    return stage.add("constant", (), is_per_row, number=int(np.float32(number).view(np.uint32)))


def _fit(dims: Dims, rows: DimLike, width: DimLike) -> _Fit | None:
    for split in range(len(dims), -1, -1):
        if is_same(count_of(dims[split:]), width):
            if is_same(count_of(dims[:split]), rows):
                return _Fit(split)
            break
    return _Fit(len(dims), is_per_row=True) if is_same(count_of(dims), rows) and not is_zero(width) else None


def _is_in_place(value: Value, own: Dims, dims: Dims, fit: _Fit) -> bool:
    """Whether the value of a tensor of the dims `own` lines up with the elements of `dims`."""
    own = (1,) * (len(dims) - len(own)) + own
    if value.is_per_row and not fit.is_per_row:
        return same_dims(own[: fit.split], dims[: fit.split]) and all(map(is_one, own[fit.split :]))
    return value.is_per_row == fit.is_per_row and same_dims(own, dims)


def _is_gathered_on(gathered: Gathered, own: Dims, dims: Dims, fit: _Fit) -> bool:
    own = (1,) * (len(dims) - len(own)) + own
    return same_dims(own, dims) and is_same(gathered.width, count_of(dims[fit.split :]))


def _can_absorb(stage: Stage, other: Stage) -> bool:
    if not other.is_open or other.product is not None or other.prelude or other.has_sums or other.has_scatter:
        return False
    if other.folds_rows and stage.product is not None:
        return False
    return is_same(stage.rows, other.rows) and is_same(stage.width, other.width)
