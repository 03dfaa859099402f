#include "folds.h"

#include "platform.h"

#include <float.h>
#include <math.h>

typedef enum { SUM, PROD, MINIMUM, MAXIMUM, REDUCTIONS } Reduction;

/* Long rows of scalars are reduced in this many interleaved parts, since one running total cannot be vectorised. */
#define LANES 32
/* Rows that are reduced in memory go this many at a time, to load and store the totals less often. */
#define GROUP 4

/* The row at a position, or NULL for a bad index. */
INLINE const char *row_at(const RowReduction *job, int64_t position, bool indirect) {
    if (!indirect) return job->data + position * job->stride;
    int64_t index = int_at(job->indices, position);
    return is_below(index, job->data_rows) ? job->data + index * job->stride : NULL;
}

INLINE uintptr_t row_ahead(const RowReduction *job, int64_t position) {
    return guess_address(job->data, int_at(job->indices, LESSER(position, job->positions - 1)), job->stride);
}

/* The row to prefetch while the one at `position` is reduced. */
INLINE uintptr_t later_row(const RowReduction *job, int64_t position, int64_t size) {
    return row_ahead(job, position + (size <= 256 ? slices_ahead(size) : size <= 1024 ? 16 : GROUP));
}

INLINE void prefetch_rows(const RowReduction *job, int64_t position, int64_t size) {
    if (size <= 128 || size > 256) {
        prefetch_bytes(later_row(job, position, size), size);
        return;
    }
    /* Asking for a row's first line early gets its page looked up before the other lines need it. */
    PREFETCH(row_ahead(job, position + 24));
    prefetch_bytes(row_ahead(job, position + 16) + CACHE_LINE, size - CACHE_LINE);
    prefetch_indices(job->indices, position);
}

/* A constant width lets the compiler keep a row's totals in registers. Each one adds to the time of a build, so
 * only the loops that are `hot` get them all. */
#define MAX_FIXED_WIDTH 64
#define BY_WIDTH(width, hot, CALL)                                                                                     \
    if (width == 1) CALL(1, true);                                                                                     \
    else if (width == 2) CALL(2, true);                                                                                \
    else if (width == 3) CALL(3, true);                                                                                \
    else if (hot && width == 4) CALL(4, true);                                                                         \
    else if (hot && width == 8) CALL(8, true);                                                                         \
    else if (hot && width == 16) CALL(16, true);                                                                       \
    else if (hot && width == 32) CALL(32, true);                                                                       \
    else if (hot && width == 64) CALL(64, true);                                                                       \
    else CALL(width, false)

#define T float
#define NAMED(name) name##_float32
#define HIGHEST FLT_MAX
#include "fold_loops.h"

#define T double
#define NAMED(name) name##_float64
#define HIGHEST DBL_MAX
#include "fold_loops.h"

#define T int32_t
#define UNSIGNED uint32_t
#define NAMED(name) name##_int32
#define HIGHEST INT32_MAX
#include "fold_loops.h"

#define T int64_t
#define UNSIGNED uint64_t
#define NAMED(name) name##_int64
#define HIGHEST INT64_MAX
#include "fold_loops.h"

static int instruction_set;

bool choose_folds(bool allow_avx2) {
#ifdef WITH_AVX2
    instruction_set = allow_avx2 && has_avx2_and_fma();
#else
    (void)allow_avx2;
#endif
    return instruction_set;
}

bool folds_use_avx2(void) { return instruction_set; }

const Fold *find_fold(PyArrayObject *array, const char *name) {
    static const char *const names[REDUCTIONS] = {"sum", "prod", "min", "max"};
    int reduction = 0, type = PyArray_TYPE(array);
    while (reduction < REDUCTIONS && strcmp(name, names[reduction])) reduction++;
    if (reduction == REDUCTIONS || (PyArray_ISCOMPLEX(array) && reduction != SUM)) return NULL;
    if (type == NPY_FLOAT || type == NPY_CFLOAT) return &folds_float32[instruction_set][reduction];
    if (type == NPY_DOUBLE || type == NPY_CDOUBLE) return &folds_float64[instruction_set][reduction];
    if (!PyArray_ISSIGNED(array) || PyArray_ITEMSIZE(array) < 4) return NULL;
    return &(PyArray_ITEMSIZE(array) == 4 ? folds_int32 : folds_int64)[instruction_set][reduction];
}
