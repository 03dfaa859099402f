/* Scatters that reduce. Threads share out the rows of the *output* and each reads all the ids, so there are no
 * atomics, and every row takes its terms in the order of the data. */
#include <stdlib.h>

#include "folds.h"
#include "kernels.h"

#define BLOCK 1024
#define SAMPLES 256
#define MAX_PARTS 64

/* The data is [planes, picks] rows and the output [planes, limit] rows. Each batch of `planes_per_batch` planes has
 * its own `picks` ids. An item of the job is one part of one plane. */
typedef struct {
    const Fold *fold;
    const char *data;
    Ints ids;
    bool drops_negative;
    int64_t planes, planes_per_batch, picks, limit, row_size;
    int64_t parts, cuts[MAX_PARTS + 1];
    char *out;
    char *is_hit; /* Per output row; only where an empty row differs from the start of a reduction. */
} Scatter;

/* Lists the moves of one block of ids into rows [low, high). Returns their count, or -1 for a bad id. */
static int64_t list_moves(const Scatter *job, Ints ids, int64_t pick, int64_t low, int64_t high, Move *moves) {
    int64_t count = 0, limit = job->limit, least = job->drops_negative ? INT64_MIN : 0;
    for (int64_t stop = LESSER(pick + BLOCK, ids.count); pick < stop; pick++) {
        int64_t id = int_at(ids, pick);
        if (UNLIKELY(id >= limit || id < least)) return -1;
        /* Written in any case and kept by the count, since a branch here could not be predicted. */
        moves[count].to = id;
        moves[count].from = pick;
        count += (uint64_t)id - (uint64_t)low < (uint64_t)(high - low);
    }
    memset(moves + count, 0, MOVES_AHEAD * sizeof(Move));
    return count;
}

static bool scatter_part(const Scatter *job, int64_t plane, int64_t low, int64_t high) {
    const Fold *fold = job->fold;
    int64_t size = job->row_size, width = size / fold->item_size, limit = job->limit, picks = job->picks;
    Ints ids = job->ids;
    ids.data += plane / job->planes_per_batch * picks * ids.stride;
    ids.count = picks;
    const char *data = job->data + plane * picks * size;
    char *out = job->out + plane * limit * size, *is_hit = job->is_hit;
    fill_bytes(out + low * size, (high - low) * size, fold->start, fold->item_size);
    if (is_hit) memset(is_hit + low, 0, (size_t)(high - low));

    int64_t pick = 0;
    if (width == 1 && high - low == limit && !is_hit) pick = fold->scatter_scalars(out, data, ids, limit);
    Move moves[BLOCK + MOVES_AHEAD];
    for (; pick < picks; pick += BLOCK) {
        int64_t count = list_moves(job, ids, pick, low, high, moves);
        if (count < 0) return false;
        fold->scatter(out, data, moves, count, width);
        if (is_hit)
            for (int64_t i = 0; i < count; i++) is_hit[moves[i].to] = 1;
    }
    if (is_hit)
        for (int64_t row = low; row < high; row++)
            if (!is_hit[row]) fill_bytes(out + row * size, size, fold->empty, fold->item_size);
    return true;
}

static bool scatter_parts(const void *context, int64_t begin, int64_t end) {
    const Scatter *job = context;
    while (begin < end) {
        /* Neighbouring parts go in one pass over the ids. */
        int64_t part = begin % job->parts, count = LESSER(end - begin, job->parts - part);
        if (!scatter_part(job, begin / job->parts, job->cuts[part], job->cuts[part + count])) return false;
        begin += count;
    }
    return true;
}

static int compare_ints(const void *a, const void *b) {
    int64_t left = *(const int64_t *)a, right = *(const int64_t *)b;
    return (left > right) - (left < right);
}

/* Cuts the output where a sample of the ids says that the work is even, since real ids are often skewed. */
static void choose_cuts(Scatter *job) {
    job->cuts[0] = 0;
    job->cuts[job->parts] = job->limit;
    if (job->parts == 1) return;
    /* Filling a row is about half the work of a move. Evenly spread samples stand for that share. */
    double moves = 2.0 * (double)job->picks;
    int drawn = (int)(SAMPLES * moves / (moves + (double)job->limit));
    int64_t samples[SAMPLES];
    for (int i = 0; i < SAMPLES; i++) {
        int64_t id = i < drawn ? int_at(job->ids, job->picks / drawn * i)
                               : (int64_t)((double)job->limit * (i - drawn) / (SAMPLES - drawn));
        samples[i] = GREATER(0, LESSER(id, job->limit));
    }
    qsort(samples, SAMPLES, sizeof *samples, compare_ints);
    for (int64_t part = 1; part < job->parts; part++) job->cuts[part] = samples[part * SAMPLES / job->parts];
}

/* Dims [first, last) of `shape` are the ones that the ids address. Declines an empty result. */
static void *run_scatter(Call *call, Scatter *job, PyObject *object, const char *reduction, const Shape *shape,
                         int batch_dims, int first, int last) {
    PyArrayObject *data = as_packed(call, object);
    if (!data || !(job->fold = find_fold(data, reduction))) return NULL;
    PyArrayObject *out = new_array(call, PyArray_DESCR(data), shape);
    if (!out || !product(shape->dims, 0, shape->rank)) return NULL;
    job->data = PyArray_BYTES(data);
    job->out = PyArray_BYTES(out);
    job->planes = product(shape->dims, 0, first);
    job->planes_per_batch = product(shape->dims, batch_dims, first);
    job->picks = job->ids.count / product(shape->dims, 0, batch_dims);
    job->limit = product(shape->dims, first, last);
    job->row_size = PyArray_ITEMSIZE(data) * product(shape->dims, last, shape->rank);
    job->is_hit = NULL;
    if (memcmp(job->fold->start, job->fold->empty, (size_t)job->fold->item_size) &&
        !(job->is_hit = new_scratch(call, job->limit, 1)))
        return NULL;

    double size = (double)job->row_size;
    double cost = (double)job->planes * ((double)job->picks * (size + INDEX_COST) + (double)job->limit * size);
    int64_t parts = (pool_threads_for(cost) + job->planes - 1) / job->planes;
    /* Every part reads every id, which is all the work there is when narrow rows stay in the cache. */
    if (job->row_size < 16 && job->limit * job->row_size < (2 << 20)) parts = 1;
    job->parts = LESSER(parts, MAX_PARTS);
    choose_cuts(job);
    return run(scatter_parts, job, job->planes * job->parts, cost) ? out : NULL;
}

KERNEL(scatter_reduce) {
    Scatter job;
    job.drops_negative = true;
    PyArrayObject *data = as_plain(call->args[0]), *ids = as_plain(call->args[1]);
    int64_t count;
    if (!data || !read_ints(call, call->args[1], &job.ids) || !read_int(call->args[2], &count)) return NULL;
    int rank = PyArray_NDIM(ids);
    if (rank > PyArray_NDIM(data) || !PyArray_CompareLists(PyArray_DIMS(data), PyArray_DIMS(ids), rank)) return NULL;
    Shape shape;
    shape.rank = 0;
    add_dim(&shape, count);
    add_dims(&shape, PyArray_DIMS(data), rank, PyArray_NDIM(data));
    return run_scatter(call, &job, call->args[0], read_name(call->args[3]), &shape, 0, 0, 1);
}

KERNEL(gather_gradient) {
    Scatter job;
    job.drops_negative = false;
    PyArrayObject *indices = as_plain(call->args[1]), *grad = as_plain(call->args[3]);
    Shape shape, gathered;
    int axis, batch_dims;
    if (!grad || !read_shape(call, call->args[0], &shape) || !read_ints(call, call->args[1], &job.ids)) return NULL;
    if (!read_gather_axes(&shape, indices, call->args[2], call->args[4], &axis, &batch_dims, &gathered)) return NULL;
    if (!has_shape(grad, &gathered)) return NULL;
    return run_scatter(call, &job, call->args[3], "sum", &shape, batch_dims, axis, axis + 1);
}

typedef struct {
    Ints tuples, ids;
    int depth;
    const Shape *shape;
} Flattening;

static bool flatten_tuples(const void *context, int64_t begin, int64_t end) {
    const Flattening job = *(const Flattening *)context;
    for (int64_t i = begin; i < end; i++) {
        uint64_t id = 0;
        for (int d = 0; d < job.depth; d++) {
            int64_t index = int_at(job.tuples, i * job.depth + d);
            if (UNLIKELY(!is_below(index, job.shape->dims[d]))) return false;
            id = id * (uint64_t)job.shape->dims[d] + (uint64_t)index;
        }
        set_int(job.ids, i, (int64_t)id);
    }
    return true;
}

KERNEL(scatter_nd) {
    Scatter job;
    job.drops_negative = false;
    PyArrayObject *indices = as_plain(call->args[0]), *updates = as_plain(call->args[1]);
    Shape shape, gathered;
    if (!updates || !read_shape(call, call->args[2], &shape) || !read_ints(call, call->args[0], &job.ids)) return NULL;
    int last = PyArray_NDIM(indices) - 1;
    if (last < 1 || PyArray_DIM(indices, last) < 1 || PyArray_DIM(indices, last) > shape.rank) return NULL;
    int depth = (int)PyArray_DIM(indices, last);
    gathered.rank = 0;
    add_dims(&gathered, PyArray_DIMS(indices), 0, last);
    add_dims(&gathered, shape.dims, depth, shape.rank);
    if (!has_shape(updates, &gathered)) return NULL;
    if (depth > 1) {
        Flattening flattening = {.tuples = job.ids, .depth = depth, .shape = &shape};
        if (!new_ints(call, true, job.ids.count / depth, &job.ids)) return NULL;
        flattening.ids = job.ids;
        if (!run(flatten_tuples, &flattening, job.ids.count, (double)job.ids.count * INDEX_COST)) return NULL;
    }
    return run_scatter(call, &job, call->args[1], "sum", &shape, 0, 0, depth);
}
