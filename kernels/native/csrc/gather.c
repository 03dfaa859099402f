/* Dense gathers. In general a block of indices is checked and turned into offsets; then its slices are copied. */
#include "kernels.h"

#define BLOCK 1024
#define SCALARS_AHEAD 32
#define SCALAR_SIZE 8
/* A source of this size is soon in the cache, where prefetching is only more work. */
#define CACHED_SIZE (512 << 10)

/* Compiles CALL apart for each size, or range of sizes, that `copy_bytes` can do in a fixed number of moves. */
#define BY_SIZE(size, CALL)                                                                                            \
    if (size == 1) CALL(1);                                                                                            \
    else if (size == 2) CALL(2);                                                                                       \
    else if (size == 3) CALL(3);                                                                                       \
    else if (size == 4) CALL(4);                                                                                       \
    else if (size == 8) CALL(8);                                                                                       \
    else if (size == 16) CALL(16);                                                                                     \
    else if (size == 32) CALL(32);                                                                                     \
    else if (size == 64) CALL(64);                                                                                     \
    else if (size == 128) CALL(128);                                                                                   \
    else if (size == 256) CALL(256);                                                                                   \
    else if (size > 4 && size < 8) CALL(size);                                                                         \
    else if (size > 8 && size < 16) CALL(size);                                                                        \
    else if (size > 16 && size < 32) CALL(size);                                                                       \
    else CALL(size)

/* The output is [planes, picks] slices. Each batch of `planes_per_batch` planes has its own `picks` tuples of
 * `depth` indices. */
typedef struct {
    const char *params;
    Layout planes;
    int64_t planes_per_batch, picks;
    Ints indices;
    int depth;
    int64_t limits[MAX_RANK], strides[MAX_RANK];
    Slice slice;
    char *out;
    bool prefetches, streams;
} Gather;

typedef struct {
    int64_t plane, pick, planes_left, batch_start;
} Cursor;

static Cursor cursor_at(const Gather *job, int64_t item) {
    if (item == 0) return (Cursor){0, 0, job->planes_per_batch, 0};
    int64_t plane = item / job->picks, per_batch = job->planes_per_batch;
    return (Cursor){plane, item % job->picks, per_batch - plane % per_batch, plane / per_batch * job->picks};
}

INLINE void advance(const Gather *job, Cursor *at, int64_t count) {
    if ((at->pick += count) < job->picks) return;
    at->pick = 0;
    at->plane++;
    if (--at->planes_left) return;
    at->planes_left = job->planes_per_batch;
    at->batch_start += job->picks;
}

INLINE bool find_offsets(const Gather *job, Cursor *at, int64_t *RESTRICT offsets, int64_t count, int depth) {
    Ints indices = job->indices;
    while (count) {
        int64_t n = LESSER(count, job->picks - at->pick), first = at->batch_start + at->pick;
        int64_t plane_offset = offset_of(&job->planes, at->plane);
        for (int64_t i = 0; i < n; i++) {
            int64_t offset = plane_offset;
            for (int d = 0; d < depth; d++) {
                int64_t index = int_at(indices, (first + i) * depth + d);
                if (UNLIKELY(!is_below(index, job->limits[d]))) return false;
                offset += index * job->strides[d];
            }
            offsets[i] = offset;
        }
        advance(job, at, n);
        offsets += n;
        count -= n;
    }
    return true;
}

INLINE void copy_block_of(const Gather *job, char *to, const char *from, const int64_t *offsets, int64_t count,
                          int64_t size) {
    bool streams = size % 16 == 0 && job->streams;
    int64_t i = 0, ahead = slices_ahead(size);
    if (job->prefetches) {
        for (int64_t first = 0; first < LESSER(count, ahead); first++)
            prefetch_bytes((uintptr_t)(from + offsets[first]), size);
        for (; i + ahead < count; i++) {
            prefetch_bytes((uintptr_t)(from + offsets[i + ahead]), size);
            write_slice(to + i * size, from + offsets[i], size, streams);
        }
    }
    if (size <= SCALAR_SIZE) {
        UNROLLED
        for (; i < count; i++) copy_bytes(to + i * size, from + offsets[i], size);
    }
    for (; i < count; i++) write_slice(to + i * size, from + offsets[i], size, streams);
}

static void copy_block(const Gather *job, char *to, const char *from, const int64_t *offsets, int64_t count) {
    int64_t size = job->slice.size;
    if (job->slice.runs.rank) {
        for (int64_t i = 0; i < count; i++) copy_slices(to + i * size, from + offsets[i], 1, 0, &job->slice);
        return;
    }
#define CALL(size) copy_block_of(job, to, from, offsets, count, size)
    BY_SIZE(size, CALL);
#undef CALL
    end_writes(job->streams);
}

static bool gather_in_blocks(const void *context, int64_t begin, int64_t end) {
    const Gather *job = context;
    Cursor at = cursor_at(job, begin);
    int64_t offsets[BLOCK];
    for (; begin < end; begin += BLOCK) {
        int64_t count = LESSER(BLOCK, end - begin);
        bool valid = job->depth == 1   ? find_offsets(job, &at, offsets, count, 1)
                     : job->depth == 2 ? find_offsets(job, &at, offsets, count, 2)
                                       : find_offsets(job, &at, offsets, count, job->depth);
        if (!valid) return false;
        copy_block(job, job->out + begin * job->slice.size, job->params, offsets, count);
    }
    return true;
}

/* Its items are planes. They lie evenly and share a few picks, so one block of offsets serves them all. */
static bool gather_planes(const void *context, int64_t begin, int64_t end) {
    const Gather *job = context;
    Cursor at = cursor_at(job, 0);
    int64_t offsets[BLOCK], step = LESSER(BLOCK / job->picks, end - begin);
    if (!find_offsets(job, &at, offsets, step * job->picks, 1)) return false;
    for (; begin < end; begin += step)
        copy_block(job, job->out + begin * job->picks * job->slice.size, job->params + begin * job->planes.strides[0],
                   offsets, LESSER(step, end - begin) * job->picks);
    return true;
}

INLINE bool copy_pick(char *to, const char *plane, int64_t index, int64_t limit, int64_t stride, int64_t size) {
    if (UNLIKELY(!is_below(index, limit))) return false;
    copy_bytes(to, plane + index * stride, size);
    return true;
}

/* With `packed` scalars and indices both strides are constants, and the shorter loop keeps more loads in flight. */
INLINE bool gather_directly_of(const Gather *job, int64_t begin, int64_t end, int64_t size, bool wide, bool packed) {
    Ints indices = {job->indices.data, job->indices.count, packed ? 4 + 4 * wide : job->indices.stride, wide};
    int64_t limit = job->limits[0], stride = packed ? size : job->strides[0];
    char *to = job->out + begin * size;
    Cursor at = cursor_at(job, begin);
    for (int64_t left = end - begin; left;) {
        int64_t n = LESSER(left, job->picks - at.pick), i = at.batch_start + at.pick, stop = i + n;
        const char *plane = job->params + offset_of(&job->planes, at.plane);
        if (size <= SCALAR_SIZE && job->prefetches) {
            for (; i < stop - SCALARS_AHEAD; i++, to += size) {
                PREFETCH(guess_address(plane, int_at(indices, i + SCALARS_AHEAD), stride));
                if (!copy_pick(to, plane, int_at(indices, i), limit, stride, size)) return false;
            }
        }
        for (; i < stop; i++, to += size)
            if (!copy_pick(to, plane, int_at(indices, i), limit, stride, size)) return false;
        advance(job, &at, n);
        left -= n;
    }
    return true;
}

/* One pass, for scalars and cached slices, which cost little more to copy than their offsets do to store. */
static bool gather_directly(const void *context, int64_t begin, int64_t end) {
    const Gather *job = context;
    int64_t size = job->slice.size;
    bool packed = job->strides[0] == size && job->indices.stride == 4 + 4 * job->indices.wide;
#define OF_WIDTH(size, packed)                                                                                         \
    (job->indices.wide ? gather_directly_of(job, begin, end, size, true, packed)                                       \
                       : gather_directly_of(job, begin, end, size, false, packed))
#define CALL(size) return size <= SCALAR_SIZE && packed ? OF_WIDTH(size, true) : OF_WIDTH(size, false)
    BY_SIZE(size, CALL);
#undef CALL
}

/* Indexes dims [axis, axis + depth) of `params`. An empty result is declined, as no copy would check its indices. */
static void *run_gather(Call *call, PyArrayObject *params, int batch_dims, int axis, int depth, const Shape *shape) {
    Gather job;
    PyArrayObject *out = new_array(call, PyArray_DESCR(params), shape);
    if (!out || !product(shape->dims, 0, shape->rank) || !read_ints(call, call->args[1], &job.indices)) return NULL;
    const npy_intp *dims = PyArray_DIMS(params);
    job.params = PyArray_BYTES(params);
    read_layout(params, 0, axis, &job.planes);
    read_slice(params, axis + depth, &job.slice);
    job.planes_per_batch = product(dims, batch_dims, axis);
    job.picks = product(shape->dims, axis, shape->rank - (PyArray_NDIM(params) - axis - depth));
    job.depth = depth;
    for (int d = 0; d < depth; d++) {
        job.limits[d] = dims[axis + d];
        job.strides[d] = PyArray_STRIDE(params, axis + d);
    }
    job.out = PyArray_BYTES(out);
    int64_t planes = product(dims, 0, axis), count = planes * job.picks, size = job.slice.size;
    /* The processor foresees by itself a walk over small planes of scalars. */
    int64_t plane_size = product(dims, axis, axis + depth) * size;
    job.prefetches = (size > SCALAR_SIZE ? planes * plane_size : plane_size) > CACHED_SIZE;
    job.streams = count * size >= STREAMED_SIZE && size % 16 == 0;

    Task task = gather_in_blocks;
    double cost = (double)count * ((double)size + INDEX_COST);
    if (job.planes.rank == 1 && job.planes_per_batch == planes && job.picks <= BLOCK && planes >= 16) {
        task = gather_planes;
        count = planes;
    } else if (depth == 1 && job.slice.runs.rank == 0 && (size <= SCALAR_SIZE || !(job.prefetches || job.streams))) {
        task = gather_directly;
    }
    return run(task, &job, count, cost) ? out : NULL;
}

KERNEL(gather) {
    PyArrayObject *params = as_plain(call->args[0]), *indices = as_plain(call->args[1]);
    if (!params || !indices) return NULL;
    Shape params_shape, shape;
    params_shape.rank = 0;
    add_dims(&params_shape, PyArray_DIMS(params), 0, PyArray_NDIM(params));
    int axis, batch_dims;
    if (!read_gather_axes(&params_shape, indices, call->args[2], call->args[3], &axis, &batch_dims, &shape))
        return NULL;
    return run_gather(call, params, batch_dims, axis, 1, &shape);
}

KERNEL(gather_nd) {
    PyArrayObject *params = as_plain(call->args[0]), *indices = as_plain(call->args[1]);
    if (!params || !indices || PyArray_NDIM(indices) == 0) return NULL;
    int last = PyArray_NDIM(indices) - 1;
    if (PyArray_DIM(indices, last) > PyArray_NDIM(params)) return NULL;
    int depth = (int)PyArray_DIM(indices, last);
    Shape shape;
    shape.rank = 0;
    add_dims(&shape, PyArray_DIMS(indices), 0, last);
    add_dims(&shape, PyArray_DIMS(params), depth, PyArray_NDIM(params));
    return run_gather(call, params, 0, 0, depth, &shape);
}
