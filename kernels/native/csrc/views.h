/* Plain views of array memory, which are safe to use without the GIL, and the ways to read and copy them. */
#ifndef OPREG_VIEWS_H
#define OPREG_VIEWS_H

#include "compiler.h"

#define MAX_RANK 64
/* The cost, in bytes moved, of following one index. */
#define INDEX_COST 32.0

/* A vector of int32 or int64, of any stride and alignment. */
typedef struct {
    char *data;
    int64_t count, stride;
    bool wide;
} Ints;

/* Some dims of an array, with those that lie evenly in memory merged. */
typedef struct {
    int rank;
    int64_t dims[MAX_RANK], strides[MAX_RANK];
} Layout;

/* The trailing dims of an array: `size` bytes, in contiguous runs of `run` bytes that `runs` places. */
typedef struct {
    int64_t size, run;
    Layout runs;
} Slice;

/* An array as `count` slices along its first dim. */
typedef struct {
    const char *data;
    int64_t count, stride;
    Slice slice;
} Rows;

INLINE int64_t int_at(Ints ints, int64_t i) {
    if (ints.wide) {
        int64_t wide;
        memcpy(&wide, ints.data + i * ints.stride, sizeof wide);
        return wide;
    }
    int32_t narrow;
    memcpy(&narrow, ints.data + i * ints.stride, sizeof narrow);
    return narrow;
}

/* Only for arrays made here, which are contiguous and aligned. */
INLINE void set_int(Ints ints, int64_t i, int64_t value) {
    if (ints.wide) ((int64_t *)ints.data)[i] = value;
    else ((int32_t *)ints.data)[i] = (int32_t)value;
}

INLINE bool is_below(int64_t index, int64_t limit) { return (uint64_t)index < (uint64_t)limit; }

/* Whether 0 <= start <= stop <= total. */
INLINE bool is_span(int64_t start, int64_t stop, int64_t total) {
    return ((uint64_t)start <= (uint64_t)stop) & ((uint64_t)stop <= (uint64_t)total);
}

/* Whether `splits` starts at 0 and ends at `total`. Each row is checked by the loop that uses it. */
INLINE bool covers(Ints splits, int64_t total) {
    return splits.count > 0 && int_at(splits, 0) == 0 && int_at(splits, splits.count - 1) == total;
}

INLINE int64_t offset_of(const Layout *layout, int64_t position) {
    int64_t offset = 0;
    for (int d = layout->rank - 1; d > 0; d--) {
        offset += position % layout->dims[d] * layout->strides[d];
        position /= layout->dims[d];
    }
    return layout->rank ? offset + position * layout->strides[0] : 0;
}

/* Where an index that is not yet checked would lead. Good only for a prefetch, which never faults. */
INLINE uintptr_t guess_address(const void *base, int64_t index, int64_t stride) {
    return (uintptr_t)base + (uintptr_t)index * (uintptr_t)stride;
}

/* How far to prefetch. Measured: wide slices get slower again beyond about 24. */
INLINE int64_t slices_ahead(int64_t size) { return size <= 128 ? 32 : 20; }

/* The processor follows a long slice by itself once it has seen its start. */
#define PREFETCH_BYTES 512

INLINE void prefetch_bytes(uintptr_t start, int64_t size) {
    size = LESSER(size, PREFETCH_BYTES);
    for (int64_t at = 0; at < size; at += CACHE_LINE) PREFETCH(start + (uintptr_t)at);
    if (size > 16) PREFETCH(start + (uintptr_t)size - 1);
}

/* Among the loads of wide rows, the processor loses track of the walk over the indices. */
INLINE void prefetch_indices(Ints indices, int64_t position) {
    PREFETCH(guess_address(indices.data, position + 256, indices.stride));
}

/* memcpy without the call for short sizes: the last move overlaps the one before it. */
INLINE void copy_bytes(char *RESTRICT to, const char *RESTRICT from, int64_t size) {
#define BOTH_ENDS(n) (memcpy(to, from, n), memcpy(to + size - n, from + size - n, n))
    if (size > 256) {
        memcpy(to, from, (size_t)size);
    } else if (size > 32) {
        for (int64_t at = 0; at < size - 32; at += 32) memcpy(to + at, from + at, 32);
        memcpy(to + size - 32, from + size - 32, 32);
    } else if (size > 16) BOTH_ENDS(16);
    else if (size >= 8) BOTH_ENDS(8);
    else if (size >= 4) BOTH_ENDS(4);
    else if (size >= 2) BOTH_ENDS(2);
    else if (size) *to = *from;
#undef BOTH_ENDS
}

/* The output of a job that moves this much would push the source out of the cache, and would not stay there itself. */
#define STREAMED_SIZE (8 << 20)

/* Streaming writes around the cache, which spares reading the output's old bytes. It needs multiples of 16. */
INLINE void write_slice(char *to, const char *from, int64_t size, bool streams) {
#ifdef ON_X86
    if (streams) {
        for (int64_t at = 0; at < size; at += 16)
            _mm_stream_si128((__m128i *)(to + at), _mm_loadu_si128((const __m128i *)(from + at)));
        return;
    }
#endif
    (void)streams;
    copy_bytes(to, from, size);
}

/* Streamed writes reach other threads only after a fence. */
INLINE void end_writes(bool streams) {
#ifdef ON_X86
    if (streams) _mm_sfence();
#endif
    (void)streams;
}

/* Short rows have lengths that the processor cannot predict, so they are written in whole blocks, past their end.
 * The next row overwrites the excess. */
#define SPILL 64

/* Copies `size` bytes, and may go on up to `room` bytes, which both sides must have. */
INLINE void copy_spilling(char *RESTRICT to, const char *RESTRICT from, int64_t size, int64_t room) {
    if (UNLIKELY(size > 1024 || size + SPILL > room)) {
        memcpy(to, from, (size_t)size);
        return;
    }
    int64_t at = 0;
    do memcpy(to + at, from + at, SPILL);
    while ((at += SPILL) < size);
}

INLINE bool is_packed(const Rows *rows) { return rows->slice.runs.rank == 0 && rows->stride == rows->slice.size; }

/* Copies `count` slices that lie `stride` bytes apart, whatever their layout. */
void copy_slices(char *to, const char *from, int64_t count, int64_t stride, const Slice *slice);

/* Fills `size` bytes with repeats of a pattern, whose size divides it. */
void fill_bytes(char *to, int64_t size, const char *pattern, int64_t pattern_size);

#endif
