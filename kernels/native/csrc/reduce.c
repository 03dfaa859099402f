/* Reductions of consecutive rows. One thread reduces a whole output row, so the order of its terms is fixed. */
#include <math.h>

#include "bags.h"
#include "folds.h"
#include "kernels.h"

KERNEL(reduce_rows) {
    /* Not static, since NAN is not a constant in some Windows SDKs. */
    const float nan32 = NAN;
    const double nan64 = NAN;
    RowReduction job = {0};
    PyArrayObject *data = as_plain(call->args[0]);
    const char *reduction = read_name(call->args[3]);
    bool indirect = call->args[1] != Py_None;
    Rows rows;
    if (!read_rows(data, &rows) || !read_vector(call, call->args[2], &job.splits)) return NULL;
    if (indirect && !read_vector(call, call->args[1], &job.indices)) return NULL;
    if (rows.count && (rows.slice.runs.rank || !PyArray_ISALIGNED(data))) {
        /* A table is never copied whole for the sake of a few rows. */
        if (indirect || !read_rows(data = as_packed(call, call->args[0]), &rows)) return NULL;
    }
    job.averages = strcmp(reduction, "mean") == 0;
    const Fold *fold = find_fold(data, job.averages ? "sum" : reduction);
    job.positions = indirect ? job.indices.count : rows.count;
    if (!fold || (job.averages && !PyArray_ISFLOAT(data))) return NULL;
    if (!rows.slice.size || !covers(job.splits, job.positions)) return NULL;

    int64_t count = job.splits.count - 1;
    PyArrayObject *out = new_rows(call, data, 1, count);
    if (!out) return NULL;
    job.data = rows.data;
    job.data_rows = rows.count;
    job.stride = rows.stride;
    job.width = rows.slice.size / fold->item_size;
    job.empty = fold->empty;
    if (call->args[4] == Py_True) job.empty = find_fold(data, "sum")->empty;
    else if (job.averages) job.empty = fold->item_size == 4 ? (const void *)&nan32 : (const void *)&nan64;
    job.out = PyArray_BYTES(out);
    double size = (double)rows.slice.size;
    job.streams = indirect && rows.slice.size % CACHE_LINE == 0 && (uintptr_t)job.out % CACHE_LINE == 0 &&
                  (double)LESSER(job.positions, rows.count) * size >= 2 * STREAMED_SIZE;
    double cost = (double)job.positions * (size + indirect * INDEX_COST) + (double)count * (size + INDEX_COST);
    bool sums_floats = !PyArray_ISINTEGER(data) && fold == find_fold(data, "sum");
    Task bag_loop = sums_floats ? find_bag_loop(&job, fold->item_size) : NULL;
    return run(bag_loop ? bag_loop : fold->reduce_rows, &job, count, cost) ? out : NULL;
}
