/* Between ragged rows and rows padded to one width. */
#include "kernels.h"

/* Padded rows up to this size are written without a branch on their length. */
#define SHORT_ROW 256

typedef struct {
    Rows values;
    Ints splits;
    int64_t width;
    const char *fill;
    int64_t fill_size;
    char filled[SHORT_ROW]; /* Repeats of `fill`, for short rows. */
    char *out;
} Padding;

/* With `block` not 0, copies that many bytes of values and covers the excess with as many of padding. */
INLINE bool pad_rows_of(const Padding *job, int64_t begin, int64_t end, int64_t block) {
    const Rows *values = &job->values;
    const char *data = values->data;
    Ints splits = job->splits;
    int64_t size = values->slice.size, count = values->count, width = job->width, row_size = width * size;
    char *to = job->out + begin * row_size, *to_end = job->out + end * row_size;
    int64_t start = int_at(splits, begin);
    for (int64_t row = begin; row < end; row++, to += row_size) {
        int64_t stop = int_at(splits, row + 1);
        if (UNLIKELY(!is_span(start, stop, count))) return false;
        int64_t length = LESSER(stop - start, width), bytes = length * size;
        if (block && to_end - to >= 2 * block && (count - start) * size >= block) {
            memcpy(to, data + start * size, (size_t)block);
            memcpy(to + bytes, job->filled, (size_t)block);
        } else {
            if (length) copy_slices(to, data + start * values->stride, length, values->stride, &values->slice);
            fill_bytes(to + bytes, row_size - bytes, job->fill, job->fill_size);
        }
        start = stop;
    }
    return true;
}

static bool pad_rows(const void *context, int64_t begin, int64_t end) {
    const Padding *job = context;
    int64_t row_size = job->width * job->values.slice.size;
    if (!is_packed(&job->values) || row_size > SHORT_ROW) return pad_rows_of(job, begin, end, 0);
    if (row_size > 128) return pad_rows_of(job, begin, end, SHORT_ROW);
    if (row_size > 64) return pad_rows_of(job, begin, end, 128);
    if (row_size > 32) return pad_rows_of(job, begin, end, 64);
    return pad_rows_of(job, begin, end, 32);
}

/* Only a size: the rows are checked as they are copied. */
static int64_t longest_row(Ints splits) {
    uint64_t longest = 0;
    for (int64_t row = 0; row + 1 < splits.count; row++) {
        uint64_t length = (uint64_t)int_at(splits, row + 1) - (uint64_t)int_at(splits, row);
        longest = GREATER(longest, length);
    }
    return (int64_t)LESSER(longest, INT64_MAX);
}

KERNEL(ragged_to_dense) {
    Padding job;
    PyArrayObject *fill = as_packed(call, call->args[3]), *values = as_plain(call->args[0]);
    if (!fill || !read_rows(values, &job.values) || !read_vector(call, call->args[1], &job.splits)) return NULL;
    if (!read_int(call->args[2], &job.width) || !covers(job.splits, job.values.count)) return NULL;
    int rank = PyArray_NDIM(values), fill_rank = PyArray_NDIM(fill);
    if (fill_rank >= rank || !PyArray_EquivArrTypes(fill, values) || !job.values.slice.size) return NULL;
    if (!PyArray_CompareLists(PyArray_DIMS(fill), PyArray_DIMS(values) + rank - fill_rank, fill_rank)) return NULL;
    if (job.width == -1 && (job.width = longest_row(job.splits)) > job.values.count) return NULL;

    Shape shape;
    shape.rank = 0;
    add_dim(&shape, job.splits.count - 1);
    add_dim(&shape, job.width);
    add_dims(&shape, PyArray_DIMS(values), 1, rank);
    PyArrayObject *out = new_array(call, PyArray_DESCR(values), &shape);
    if (!out) return NULL;
    job.out = PyArray_BYTES(out);
    job.fill = PyArray_BYTES(fill);
    job.fill_size = PyArray_ITEMSIZE(fill) * product(PyArray_DIMS(fill), 0, fill_rank);
    int64_t row_size = job.width * job.values.slice.size;
    memset(job.filled, 0, SHORT_ROW);
    if (row_size <= SHORT_ROW) fill_bytes(job.filled, row_size, job.fill, job.fill_size);
    return run(pad_rows, &job, shape.dims[0], (double)shape.dims[0] * ((double)row_size + INDEX_COST)) ? out : NULL;
}

typedef struct {
    const char *padded;
    int64_t rows, row_stride, width, stride, total;
    Slice slice;
    Ints splits;
    char *out;
} Unpadding;

static bool unpad_rows(const void *context, int64_t begin, int64_t end) {
    const Unpadding *job = context;
    Ints splits = job->splits;
    int64_t size = job->slice.size, row_size = job->width * size;
    bool packed = job->slice.runs.rank == 0 && job->stride == size, rows_touch = job->row_stride == row_size;
    int64_t start = int_at(splits, begin), last = int_at(splits, end);
    if (!is_span(start, last, job->total)) return false;
    for (int64_t row = begin; row < end; row++) {
        int64_t stop = int_at(splits, row + 1);
        if (UNLIKELY(!is_span(start, stop, last) || stop - start > job->width)) return false;
        const char *from = job->padded + row * job->row_stride;
        int64_t readable = rows_touch ? (job->rows - row) * row_size : row_size;
        char *to = job->out + start * size;
        if (packed) copy_spilling(to, from, (stop - start) * size, LESSER((last - start) * size, readable));
        else copy_slices(to, from, stop - start, job->stride, &job->slice);
        start = stop;
    }
    return true;
}

KERNEL(dense_to_ragged) {
    Unpadding job;
    PyArrayObject *padded = as_plain(call->args[0]);
    if (!padded || PyArray_NDIM(padded) < 2 || !read_vector(call, call->args[1], &job.splits)) return NULL;
    job.padded = PyArray_BYTES(padded);
    job.rows = PyArray_DIM(padded, 0);
    job.row_stride = PyArray_STRIDE(padded, 0);
    job.width = PyArray_DIM(padded, 1);
    job.stride = PyArray_STRIDE(padded, 1);
    read_slice(padded, 2, &job.slice);
    if (job.splits.count != job.rows + 1) return NULL;
    job.total = int_at(job.splits, job.rows);
    if (!covers(job.splits, job.total) || job.total > job.rows * job.width) return NULL;
    PyArrayObject *out = new_rows(call, padded, 2, job.total);
    if (!out) return NULL;
    job.out = PyArray_BYTES(out);
    double cost = (double)job.rows * INDEX_COST + (double)job.total * (double)job.slice.size;
    return run(unpad_rows, &job, job.rows, cost) ? out : NULL;
}
