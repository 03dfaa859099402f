/* Kernels that make or convert row partitions. */
#include "kernels.h"

#define RUN_BLOCK 16

/* Writes first, first + step, ... to out[start:stop]. Like `copy_spilling`, it may go on up to `last`. */
#define WRITE_RUN(T, out, start, stop, last, first, step)                                                              \
    do {                                                                                                               \
        T *to = (T *)(out) + (start), value = (T)(first), delta = (T)(step);                                           \
        int64_t at = 0, length = (stop) - (start);                                                                     \
        if ((last) - (stop) < RUN_BLOCK) {                                                                             \
            for (; at < length; at++, value += delta) to[at] = value;                                                  \
        } else do {                                                                                                    \
            for (int lane = 0; lane < RUN_BLOCK; lane++, value += delta) to[at + lane] = value;                        \
        } while ((at += RUN_BLOCK) < length);                                                                          \
    } while (0)

/* Row r of the output counts from starts[r] in steps of deltas[r]. Without `starts`, it repeats r. */
typedef struct {
    Ints splits, starts, limits, deltas, out;
} Runs;

INLINE bool write_runs_of(const Runs *shared, int64_t begin, int64_t end, bool counts) {
    const Runs job = *shared;
    int64_t start = int_at(job.splits, begin), last = int_at(job.splits, end);
    if (!is_span(start, last, job.out.count)) return false;
    for (int64_t row = begin; row < end; row++) {
        int64_t stop = int_at(job.splits, row + 1);
        if (UNLIKELY(!is_span(start, stop, last))) return false;
        int64_t first = counts ? int_at(job.starts, row) : row, step = counts ? int_at(job.deltas, row) : 0;
        if (job.out.wide) WRITE_RUN(uint64_t, job.out.data, start, stop, last, first, step);
        else WRITE_RUN(uint32_t, job.out.data, start, stop, last, first, step);
        start = stop;
    }
    return true;
}

static bool write_ids(const void *job, int64_t begin, int64_t end) { return write_runs_of(job, begin, end, false); }
static bool write_ranges(const void *job, int64_t begin, int64_t end) { return write_runs_of(job, begin, end, true); }

static void *run_runs(Call *call, Task task, Runs *job, bool wide) {
    int64_t rows = job->splits.count - 1, total = int_at(job->splits, rows);
    PyArrayObject *out = covers(job->splits, total) ? new_ints(call, wide, total, &job->out) : NULL;
    if (!out) return NULL;
    return run(task, job, rows, (double)rows * INDEX_COST + (double)total * (double)job->out.stride) ? out : NULL;
}

KERNEL(splits_to_ids) {
    Runs job = {0};
    bool wide = call->args[1] == Py_True;
    if (!read_vector(call, call->args[0], &job.splits) || job.splits.count == 0) return NULL;
    if (!wide && job.splits.count - 1 > INT32_MAX) return NULL;
    return run_runs(call, write_ids, &job, wide);
}

/* One item, since each split follows from the one before. */
static bool measure_ranges(const void *context, int64_t begin, int64_t end) {
    (void)begin, (void)end;
    const Runs job = *(const Runs *)context;
    uint64_t total = 0, most = job.splits.wide ? INT64_MAX : INT32_MAX;
    set_int(job.splits, 0, 0);
    for (int64_t row = 0; row < job.splits.count - 1; row++) {
        int64_t start = int_at(job.starts, row), limit = int_at(job.limits, row), delta = int_at(job.deltas, row);
        if (UNLIKELY(delta == 0)) return false;
        int64_t low = delta > 0 ? start : limit, high = delta > 0 ? limit : start;
        uint64_t length = (uint64_t)GREATER(low, high) - (uint64_t)low;
        uint64_t step = delta > 0 ? (uint64_t)delta : 0 - (uint64_t)delta;
        if (step != 1) length = length / step + (length % step != 0);
        if (UNLIKELY(length > most - total)) return false;
        set_int(job.splits, row + 1, (int64_t)(total += length));
    }
    return true;
}

KERNEL(ragged_range) {
    Runs job;
    Ints *operands[] = {&job.starts, &job.limits, &job.deltas};
    int64_t rows = -1;
    for (int i = 0; i < 3; i++) {
        if (!read_ints(call, call->args[i], operands[i]) || operands[i]->wide != job.starts.wide) return NULL;
        int rank = PyArray_NDIM((PyArrayObject *)call->args[i]);
        if (rank > 1 || (rank == 1 && rows >= 0 && rows != operands[i]->count)) return NULL;
        if (rank == 1) rows = operands[i]->count;
        else operands[i]->stride = 0;
    }
    if (rows < 0) rows = 1;
    PyArrayObject *splits = new_ints(call, call->args[3] == Py_True, rows + 1, &job.splits);
    if (!splits || !run(measure_ranges, &job, 1, (double)rows * INDEX_COST)) return NULL;
    PyArrayObject *values = run_runs(call, write_ranges, &job, job.starts.wide);
    return values ? hold(call, PyTuple_Pack(2, splits, values)) : NULL;
}

typedef struct {
    Ints ids;
    int64_t rows, *splits;
} Grouping;

/* Each position leaves its mark as the end of its row, and the last mark stays; rows without one are empty. */
static bool find_splits(const void *context, int64_t begin, int64_t end) {
    (void)begin, (void)end;
    const Grouping job = *(const Grouping *)context;
    memset(job.splits, 0, (size_t)(job.rows + 1) * sizeof(int64_t));
    for (int64_t i = 0, previous = 0; i < job.ids.count; i++) {
        int64_t id = int_at(job.ids, i);
        if (UNLIKELY(!is_span(previous, id, job.rows - 1))) return false;
        job.splits[id + 1] = i + 1;
        previous = id;
    }
    for (int64_t row = 1, split = 0; row <= job.rows; row++) job.splits[row] = split = GREATER(split, job.splits[row]);
    return true;
}

KERNEL(ids_to_splits) {
    Grouping job;
    Ints splits;
    if (!read_vector(call, call->args[0], &job.ids) || job.ids.count == 0) return NULL;
    job.rows = (int64_t)((uint64_t)int_at(job.ids, job.ids.count - 1) + 1);
    if (call->args[1] != Py_None && !read_int(call->args[1], &job.rows)) return NULL;
    PyArrayObject *out = job.rows > 0 && job.rows < INT64_MAX ? new_ints(call, true, job.rows + 1, &splits) : NULL;
    if (!out) return NULL;
    job.splits = PyArray_DATA(out);
    return run(find_splits, &job, 1, 8.0 * ((double)job.ids.count + (double)job.rows)) ? out : NULL;
}
