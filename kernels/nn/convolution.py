"""Convolution and its two gradients, as matrix products with the input's patches, a block of rows at a time."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from opreg.kernels.common import reference
from opreg.schema.arrays import Array
from opreg.shapes.windows import windows_of

_BLOCK_SIZE = 1 << 19  # Elements of the patches that are copied at once, unless one row has more.


def widened(x: Array) -> Array:
    """Sums of float16 would stall."""
    return x.astype(np.float32) if x.dtype == np.float16 else x


class _Layout:
    """The geometry of one convolution."""

    def __init__(self, shape: Sequence[int], filter_shape: Sequence[int], attrs: Mapping[str, Any]) -> None:
        self.batch, *self.space, self.channels = shape
        *self.taps, self.per_group, filters = filter_shape
        self.groups = self.channels // self.per_group
        self.filters_per_group = filters // self.groups
        self.depth = math.prod(self.taps) * self.per_group  # Of the sum that makes one output.
        self.windows = windows_of(self.taps, attrs)
        axes = list(zip(self.windows, self.space, strict=True))
        self.places = [int(window.places(size)) for window, size in axes]
        self.pads = [tuple(map(int, window.pads(size))) for window, size in axes]
        self.padded_space = [before + size + after for (before, after), size in zip(self.pads, self.space, strict=True)]
        self.inside = (slice(None), *[slice(p[0], p[0] + size) for p, size in zip(self.pads, self.space, strict=True)])

    @property
    def is_depthwise(self) -> bool:
        """Its matrices would be vectors, which BLAS does not speed up."""
        return self.per_group == 1 and self.groups > 1

    def zeros(self, dtype: np.dtype[np.generic]) -> Array:
        return np.zeros((self.batch, *self.padded_space, self.channels), dtype)

    def padded(self, x: Array) -> Array:
        if self.padded_space == self.space:
            return np.ascontiguousarray(x)
        result = self.zeros(x.dtype)
        result[self.inside] = x
        return result

    def patches(self, padded: Array) -> Array:
        """A view of shape `[batch, *places, *taps, groups, channels per group]`."""
        image, *steps, channel = padded.strides
        # An axis with one element takes no step, however long the attr makes it.
        moves = [step * w.stride if n > 1 else 0 for step, w, n in zip(steps, self.windows, self.places, strict=True)]
        gaps = [step * w.dilation if n > 1 else 0 for step, w, n in zip(steps, self.windows, self.taps, strict=True)]
        shape = (self.batch, *self.places, *self.taps, self.groups, self.per_group)
        return as_strided(padded, shape, (image, *moves, *gaps, channel * self.per_group, channel))

    def blocks(self) -> Iterator[tuple[slice, slice]]:
        """Keys that split the first two axes of the output."""
        row_size = math.prod(self.places[1:]) * self.depth * self.groups
        if not row_size * self.places[0]:
            return
        rows = max(_BLOCK_SIZE // row_size, 1)
        images = max(rows // self.places[0], 1)
        for image in range(0, self.batch, images):
            for row in range(0, self.places[0], rows):
                yield slice(image, image + images), slice(row, row + rows)

    def columns(self, patches: Array) -> Array:
        """`[groups, places, depth]`"""
        return np.moveaxis(patches, -2, 0).reshape(self.groups, -1, self.depth)

    def by_group(self, x: Array) -> Array:
        """`[..., filters]` as `[groups, rows, filters per group]`."""
        return x.reshape(math.prod(x.shape[:-1]), self.groups, self.filters_per_group).swapaxes(0, 1)

    def depthwise_labels(self) -> tuple[list[int], list[int], list[int]]:
        """For `np.einsum`, the axes of the patches, the filters and the output, with one filter per channel."""
        rank = len(self.taps)
        places, taps, channel = list(range(rank + 1)), list(range(rank + 1, 2 * rank + 1)), 2 * rank + 1
        return [*places, *taps, channel], [*taps, channel], [*places, channel]


@reference("Convolution", fresh=True)
def convolution(input: Array, filter: Array, **attrs: Any) -> Array:
    layout, filters = _Layout(input.shape, filter.shape, attrs), widened(filter)
    patches = layout.patches(layout.padded(widened(input)))
    output = np.empty((layout.batch, *layout.places, filter.shape[-1]), filters.dtype)
    if layout.is_depthwise:
        of_patches, of_filters, of_output = layout.depthwise_labels()
        for first in range(layout.filters_per_group):
            own = ..., slice(first, None, layout.filters_per_group)
            weights = np.ascontiguousarray(filters[..., 0, :][own])
            np.einsum(patches[..., 0], of_patches, weights, of_filters, of_output, out=output[own])
    else:
        matrices = layout.by_group(filters)
        for block in layout.blocks():
            np.matmul(layout.columns(patches[block]), matrices, out=layout.by_group(output[block]))
    return output.astype(input.dtype, copy=False)


@reference("ConvolutionFilterGrad", fresh=True)
def convolution_filter_grad(input: Array, filter_shape: Array, grad: Array, **attrs: Any) -> Array:
    layout, grad = _Layout(input.shape, filter_shape.tolist(), attrs), widened(grad)
    patches = layout.patches(layout.padded(widened(input)))
    output = np.zeros(filter_shape.tolist(), grad.dtype)
    sums = layout.by_group(output)
    for block in layout.blocks():
        if layout.is_depthwise:
            of_patches, of_filters, of_output = layout.depthwise_labels()
            for first in range(layout.filters_per_group):
                own = ..., slice(first, None, layout.filters_per_group)
                part = np.einsum(patches[block][..., 0], of_patches, grad[block][own], of_output, of_filters)
                output[..., 0, :][own] += part
        else:
            sums += layout.columns(patches[block]).swapaxes(1, 2) @ layout.by_group(grad[block])
    return output.astype(input.dtype, copy=False)


@reference("ConvolutionInputGrad", fresh=True)
def convolution_input_grad(input_shape: Array, filter: Array, grad: Array, **attrs: Any) -> Array:
    layout, filters, grad = _Layout(input_shape.tolist(), filter.shape, attrs), widened(filter), widened(grad)
    padded = layout.zeros(grad.dtype)
    patches, every_place = layout.patches(padded), (slice(None),) * (len(layout.taps) + 1)
    matrices = layout.by_group(filters).swapaxes(1, 2)
    for block in layout.blocks():
        targets = patches[block]
        if layout.is_depthwise:
            for tap in np.ndindex(*layout.taps):
                products = grad[block] * filters[tap][0]
                for first in range(layout.filters_per_group):
                    targets[(*every_place, *tap, ..., 0)] += products[..., first :: layout.filters_per_group]
        else:
            columns = layout.by_group(grad[block]) @ matrices
            parts = np.moveaxis(columns.reshape(layout.groups, *targets.shape[:-2], layout.per_group), 0, -2)
            for tap in np.ndindex(*layout.taps):  # Patches overlap, but the elements under one tap do not.
                targets[(*every_place, *tap)] += parts[(*every_place, *tap)]
    return np.ascontiguousarray(padded[layout.inside], filter.dtype)
