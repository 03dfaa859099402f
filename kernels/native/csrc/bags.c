/* A bag waits on cache misses. The fewer instructions a row takes, the more rows the processor has in flight. */
#include "bags.h"

#ifdef WITH_VECTOR_TYPES

#define MAX_LINES 8
#define FOR_EACH_SIZE(X) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8)
/* Asking for a long row's first line early gets its page looked up before the other lines need it. */
#define FIRST_LINE_AHEAD 24
#define OTHER_LINES_AHEAD 16

/* What the loop over rows reads. A copy cannot alias the output, so its fields stay in registers. */
typedef struct {
    const char *data;
    int64_t rows, stride, size;
    Ints indices;
} Picks;

/* Positions up to `stop` that prefetch equally far ahead. */
typedef struct {
    int64_t stop, first_line_ahead, other_lines_ahead;
} Stretch;

INLINE Picks read_picks(const RowReduction *job, int64_t item_size, bool wide) {
    Ints indices = {job->indices.data, job->positions, wide ? 8 : 4, wide};
    return (Picks){job->data, job->data_rows, job->stride, job->width * item_size, indices};
}

/* The last rows prefetch themselves, so that no row has to ask whether the indices go on. */
INLINE Stretch next_stretch(const Picks *picks, int64_t position, int64_t stop) {
    int64_t last_rows = picks->indices.count - FIRST_LINE_AHEAD;
    if (position >= last_rows) return (Stretch){stop, 0, 0};
    return (Stretch){LESSER(stop, last_rows), FIRST_LINE_AHEAD, OTHER_LINES_AHEAD};
}

INLINE uintptr_t guess_row(const Picks *picks, int64_t position) {
    return guess_address(picks->data, int_at(picks->indices, position), picks->stride);
}

INLINE void prefetch_picks(const Picks *picks, int64_t position, Stretch stretch, int lines) {
    uintptr_t row = guess_row(picks, position + stretch.first_line_ahead);
    PREFETCH(row);
    if (lines > 2) row = guess_row(picks, position + stretch.other_lines_ahead);
    for (int line = 1; line < lines; line++) PREFETCH(row + (uintptr_t)line * CACHE_LINE);
    PREFETCH(row + (uintptr_t)picks->size - 1);
    prefetch_indices(picks->indices, position);
}

#define TARGET
#define VECTOR_BYTES 16
#define T float
#define NAMED(name) name##_baseline_float32
#include "bag_loops.h"
#define T double
#define NAMED(name) name##_baseline_float64
#include "bag_loops.h"
#undef TARGET
#undef VECTOR_BYTES

#ifdef WITH_AVX2
#define TARGET WITH_AVX2
#define VECTOR_BYTES 32
#define T float
#define NAMED(name) name##_avx2_float32
#include "bag_loops.h"
#define T double
#define NAMED(name) name##_avx2_float64
#include "bag_loops.h"
#endif

Task find_bag_loop(const RowReduction *job, int64_t item_size) {
    int64_t size = job->width * item_size, last_line = (size - 1) / CACHE_LINE;
    if (!job->indices.data || job->indices.stride != (job->indices.wide ? 8 : 4)) return NULL;
    if (size < CACHE_LINE || last_line >= MAX_LINES) return NULL;
#ifdef WITH_AVX2
    if (folds_use_avx2()) return (item_size == 4 ? loops_avx2_float32 : loops_avx2_float64)[last_line];
#endif
    return (item_size == 4 ? loops_baseline_float32 : loops_baseline_float64)[last_line];
}

#else

Task find_bag_loop(const RowReduction *Py_UNUSED(job), int64_t Py_UNUSED(item_size)) { return NULL; }

#endif
