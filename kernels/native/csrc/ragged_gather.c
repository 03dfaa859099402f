/* A picked row is one span of rows at every level below it, and in the end one span of values. The first pass finds
 * and measures the spans; the second copies them. Only the first and last splits and those in a span are read. */
#include "kernels.h"

/* Picks are measured in groups, so that each thread of the second pass knows where its output starts. */
#define MAX_GROUPS 256
#define AHEAD 16
/* How much of a row is prefetched: asking for its length would be a branch that cannot be predicted. */
#define ROW_START (3 * CACHE_LINE)

typedef struct {
    int64_t start, stop;
} Span;

typedef struct {
    Ints splits, out_splits;
    int64_t below;   /* How many rows, or values, the splits may point into. */
    Span *spans;     /* Per pick: what it covers of those. */
    int64_t *starts; /* Per group, and one more: how much the groups before it cover. */
} Level;

typedef struct {
    Ints indices;
    int64_t group_size;
    int depth;
    Level levels[MAX_RANK];
    Rows values;
    char *out;
} RaggedGather;

INLINE int64_t first_pick(const RaggedGather *job, int64_t group) {
    return LESSER(group * job->group_size, job->indices.count);
}

INLINE bool measure_group(const RaggedGather *job, int depth, int64_t group, bool is_outer) {
    const Level level = job->levels[depth];
    const Span *above = is_outer ? NULL : job->levels[depth - 1].spans;
    Ints indices = job->indices;
    uint64_t total = 0;
    for (int64_t i = first_pick(job, group), end = first_pick(job, group + 1); i < end; i++) {
        Span rows;
        if (is_outer) {
            int64_t later = int_at(indices, LESSER(i + 2 * AHEAD, indices.count - 1));
            PREFETCH(guess_address(level.splits.data, later, level.splits.stride));
            rows.start = int_at(indices, i);
            if (UNLIKELY(!is_below(rows.start, level.splits.count - 1))) return false;
            rows.stop = rows.start + 1;
        } else {
            rows = above[i];
        }
        Span span = {int_at(level.splits, rows.start), int_at(level.splits, rows.stop)};
        if (UNLIKELY(!is_span(span.start, span.stop, level.below))) return false;
        level.spans[i] = span;
        total += (uint64_t)(span.stop - span.start);
        if (UNLIKELY(total > INT64_MAX)) return false;
    }
    level.starts[group + 1] = (int64_t)total;
    return true;
}

static bool measure_groups(const void *context, int64_t begin, int64_t end) {
    const RaggedGather *job = context;
    for (int64_t group = begin; group < end; group++) {
        if (!measure_group(job, 0, group, true)) return false;
        for (int depth = 1; depth < job->depth; depth++)
            if (!measure_group(job, depth, group, false)) return false;
    }
    return true;
}

static void write_outer_splits(const RaggedGather *job, int64_t begin, int64_t end) {
    const Level level = job->levels[0];
    int64_t total = level.starts[begin];
    for (int64_t i = first_pick(job, begin), stop = first_pick(job, end); i < stop; i++)
        set_int(level.out_splits, i + 1, total += level.spans[i].stop - level.spans[i].start);
}

static bool write_inner_splits(const RaggedGather *job, int depth, int64_t begin, int64_t end) {
    const Level level = job->levels[depth], above = job->levels[depth - 1];
    int64_t total = level.starts[begin], out_row = above.starts[begin];
    for (int64_t i = first_pick(job, begin), stop = first_pick(job, end); i < stop; i++) {
        if (i + AHEAD < stop)
            prefetch_bytes(guess_address(level.splits.data, above.spans[i + AHEAD].start, level.splits.stride), 128);
        Span rows = above.spans[i], span = level.spans[i];
        int64_t previous = span.start;
        for (int64_t row = rows.start; row < rows.stop; row++) {
            int64_t split = int_at(level.splits, row + 1);
            if (UNLIKELY(!is_span(previous, split, span.stop))) return false;
            set_int(level.out_splits, ++out_row, total + (split - span.start));
            previous = split;
        }
        total += span.stop - span.start;
    }
    return true;
}

static void copy_values(const RaggedGather *job, int64_t begin, int64_t end) {
    const Level level = job->levels[job->depth - 1];
    const Rows *values = &job->values;
    const char *data = values->data;
    int64_t size = values->slice.size, stride = values->stride, count = values->count;
    char *to = job->out + level.starts[begin] * size, *to_end = job->out + level.starts[end] * size;
    bool packed = is_packed(values);
    for (int64_t i = first_pick(job, begin), stop = first_pick(job, end); i < stop; i++) {
        Span span = level.spans[i];
        int64_t bytes = (span.stop - span.start) * size;
        if (packed) {
            const char *later = data + level.spans[LESSER(i + AHEAD, stop - 1)].start * size;
            for (int at = 0; at < ROW_START; at += CACHE_LINE) PREFETCH((uintptr_t)later + (uintptr_t)at);
            copy_spilling(to, data + span.start * size, bytes, LESSER(to_end - to, (count - span.start) * size));
        } else if (bytes) {
            copy_slices(to, data + span.start * stride, span.stop - span.start, stride, &values->slice);
        }
        to += bytes;
    }
}

static bool copy_groups(const void *context, int64_t begin, int64_t end) {
    const RaggedGather *job = context;
    write_outer_splits(job, begin, end);
    for (int depth = 1; depth < job->depth; depth++)
        if (!write_inner_splits(job, depth, begin, end)) return false;
    copy_values(job, begin, end);
    return true;
}

static bool read_levels(Call *call, PyObject *nested, RaggedGather *job) {
    bool is_list = PyList_Check(nested);
    Py_ssize_t depth = is_list ? PyList_Size(nested) : PyTuple_Check(nested) ? PyTuple_Size(nested) : 0;
    if (depth < 1 || depth > MAX_RANK) return false;
    job->depth = (int)depth;
    int64_t below = job->values.count;
    while (depth--) {
        Level *level = &job->levels[depth];
        /* Held, since another thread may empty the list while the GIL is released. */
        PyObject *splits = is_list ? PyList_GetItem(nested, depth) : PyTuple_GetItem(nested, depth);
        splits = hold(call, Py_XNewRef(splits));
        if (!splits || !read_vector(call, splits, &level->splits) || level->splits.count == 0) return false;
        if (!is_span(0, int_at(level->splits, 0), below)) return false;
        if (!is_span(0, int_at(level->splits, level->splits.count - 1), below)) return false;
        level->below = below;
        below = level->splits.count - 1;
    }
    return true;
}

/* Turns the groups' sizes into their starts. False if the total does not fit the splits' dtype. */
static bool add_up(Level *level, int64_t groups) {
    int64_t most = level->splits.wide ? INT64_MAX - 1 : INT32_MAX, *starts = level->starts;
    starts[0] = 0;
    for (int64_t group = 0; group < groups; group++) {
        if (starts[group + 1] > most - starts[group]) return false;
        starts[group + 1] += starts[group];
    }
    return true;
}

KERNEL(ragged_gather) {
    RaggedGather job;
    PyArrayObject *values = as_plain(call->args[1]);
    if (!read_rows(values, &job.values) || !read_levels(call, call->args[0], &job)) return NULL;
    if (!read_ints(call, call->args[2], &job.indices)) return NULL;
    int64_t picks = job.indices.count;
    if (picks > INT64_MAX / 4) return NULL;
    job.group_size = picks / MAX_GROUPS + 1;
    int64_t groups = (picks + job.group_size - 1) / job.group_size;

    int64_t words = 2 * picks + groups + 1, *scratch = new_scratch(call, words, job.depth * (int64_t)sizeof(int64_t));
    if (!scratch) return NULL;
    for (int depth = 0; depth < job.depth; depth++, scratch += words) {
        job.levels[depth].spans = (Span *)scratch;
        job.levels[depth].starts = scratch + 2 * picks;
    }
    /* Noted now, since another thread could reshape `values` while the GIL is released. */
    PyArray_Descr *dtype = hold(call, Py_NewRef((PyObject *)PyArray_DESCR(values)));
    Shape shape;
    shape.rank = 0;
    add_dims(&shape, PyArray_DIMS(values), 0, PyArray_NDIM(values));
    if (!run(measure_groups, &job, groups, (double)picks * job.depth * INDEX_COST)) return NULL;

    PyObject *nested = hold(call, PyList_New(job.depth));
    if (!nested) return NULL;
    int64_t count = picks;
    double cost = 0;
    for (int depth = 0; depth < job.depth; depth++) {
        Level *level = &job.levels[depth];
        if (!add_up(level, groups)) return NULL;
        PyArrayObject *splits = new_ints(call, level->splits.wide, count + 1, &level->out_splits);
        if (!splits) return NULL;
        PyList_SetItem(nested, depth, Py_NewRef((PyObject *)splits));
        set_int(level->out_splits, 0, 0);
        cost += (double)count * INDEX_COST;
        count = level->starts[groups];
    }
    shape.dims[0] = (npy_intp)count;
    PyArrayObject *out = shape.dims[0] == count ? new_array(call, dtype, &shape) : NULL;
    if (!out) return NULL;
    job.out = PyArray_BYTES(out);
    if (!run(copy_groups, &job, groups, cost + (double)count * (double)job.values.slice.size)) return NULL;
    return hold(call, PyTuple_Pack(2, nested, out));
}
