"""Products with int8 and 4-bit weights, which stay that small in memory."""

from __future__ import annotations

import attrs
import numpy as np

from opreg.graph import Node, Tensor
from opreg.kernels.native.fusion.products import Operand, start_product
from opreg.kernels.native.fusion.rules import fuses, require_filled, require_floats
from opreg.kernels.native.fusion.schedule import FLOAT, Place, Schedule, Unfusable, dims_of
from opreg.kernels.native.fusion.stages import Product
from opreg.kernels.native.fusion.views import Access, Buffer, View, count_of
from opreg.kernels.native.fusion.weights import in_panels, prepared
from opreg.schema.arrays import Array
from opreg.shapes.conditions import equal

_KEEPS_INTEGERS = 2  # As the `block` of an int8 product.


def _constant(tensor: Tensor) -> Array:
    if tensor.spec.value is None or not tensor.spec.is_constant:
        raise Unfusable("its weights are not constants")
    return tensor.spec.value


def _even_depth(schedule: Schedule, a: Tensor) -> int:
    require_filled(schedule, *dims_of(a))
    depth = schedule.graph.estimate(dims_of(a)[-1])
    if depth is None or depth % 2 or not schedule.graph.holds(equal(dims_of(a)[-1], depth)):
        raise Unfusable("its depth is not a fixed, even number")
    return depth


def _packed(weights: Buffer, format: str, extra: Buffer, block: int) -> Product:
    return Product(None, 0, (), (), Access(weights, 0, 1, ()), (), format, extra, block)


def _signed_pairs(weights: Array) -> Array:
    signed = weights.view(np.int8) ^ np.int8(-128) if weights.dtype == np.uint8 else weights
    pairs = np.ascontiguousarray(signed.reshape(-1, 2, weights.shape[1]).transpose(0, 2, 1))
    return in_panels(pairs.view(np.int16)[None, ..., 0])


def _zero_pairs(zero_points: Array) -> Array:
    signed = zero_points.astype(np.int16) - (128 if zero_points.dtype == np.uint8 else 0)
    return in_panels(np.repeat(signed, 2).view(np.int32)[None])


@fuses("IntegerMatMul")
def integer_matmul(schedule: Schedule, node: Node) -> Place:
    (a, b, a_zero, b_zero), (result,) = node.inputs, node.flat_outputs
    depth, dims, weights = _even_depth(schedule, a), dims_of(a), _constant(b)
    if weights.ndim != 2 or len(dims_of(result)) != len(dims) or _constant(b_zero).ndim > 2:
        raise Unfusable("its weights are not one matrix")
    columns = weights.shape[1]
    zeros = prepared(schedule, _zero_pairs, np.broadcast_to(_constant(b_zero).reshape(-1), columns))
    # A register holds floats, which serves where the sums are only ever cast to those.
    is_cast = all(user.type == "Cast" and user.attr("DstT") == FLOAT for user in result.consumers())
    is_cast &= result.use_count == len(result.consumers())
    product = _packed(prepared(schedule, _signed_pairs, weights), "int8", zeros, 1 if is_cast else _KEEPS_INTEGERS)
    numbers, zero = schedule.values([a, a_zero], dims)
    numbers.stage.nodes.append(node)
    centred = View.fresh(np.dtype(np.int16), dims)
    schedule.store(numbers - zero, centred)
    words = View(centred.buffer, (count_of(dims[:-1]), depth // 2), (depth // 2, 1))
    sums = start_product(schedule, node, Operand(words, 0, 1), product, columns)
    if is_cast:
        return sums
    stored = View.fresh(np.dtype(np.int32), dims_of(result))
    schedule.store(sums, stored)
    sums.stores[-1] = attrs.evolve(sums.stores[-1], dtype=FLOAT)  # Moved as they are.
    return stored


def _weight_panels(weights: Array) -> Array:
    return in_panels(weights.T[None])


def _block_panels(scales: Array, zeros: Array) -> Array:
    return in_panels(np.stack([zeros.T.astype(FLOAT), scales.T], 1)[None])


def _nibble_block_panels(scales: Array, zeros: Array) -> Array:
    unpacked = np.stack([zeros & 15, zeros >> 4], -1).reshape(len(zeros), -1)
    return _block_panels(scales, unpacked[:, : scales.shape[1]])


_DEFAULT_ZEROS = {bits: np.float32(2 ** (bits - 1)) * np.ones(1, FLOAT) for bits in (4, 8)}


@fuses("BlockQuantizedMatMul")
def block_quantised_matmul(schedule: Schedule, node: Node) -> Place:
    (a, b, scales, zero_points, block_ids), bits = node.inputs, node.attr("bits")
    require_floats(a)
    depth, weights = _even_depth(schedule, a), _constant(b)
    if block_ids is not None or bits not in _DEFAULT_ZEROS:
        raise Unfusable("it has 2 bits to a weight, or blocks that are not runs")
    columns, _, size = weights.shape
    block = size * 8 // bits
    used = -(-depth // block)
    zeros = np.broadcast_to(_DEFAULT_ZEROS[bits], (columns, used)) if zero_points is None else _constant(zero_points)
    if bits == 4 and zeros.dtype == np.uint8:
        extra = prepared(schedule, _nibble_block_panels, _constant(scales)[:, :used], zeros)
    else:
        extra = prepared(schedule, _block_panels, _constant(scales)[:, :used], zeros[:, :used])
    panels = prepared(schedule, _weight_panels, weights.reshape(columns, -1)[:, : depth * bits // 8])
    product = _packed(panels, "nibbles" if bits == 4 else "bytes", extra, block)
    return start_product(schedule, node, Operand(schedule.view(a), 0, a.ndim - 1), product, columns)
