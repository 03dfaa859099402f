/* Dense gathers. A block of indices is checked and turned into offsets; then its slices are copied. */
#include "kernels.h"

#define BLOCK 1024
#define SLICES_AHEAD 32
#define SCALARS_AHEAD 16
/* An output of this size would push the source out of the cache, and would not stay there itself. */
#define STREAMED_SIZE (8 << 20)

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
    bool streams;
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

/* Writes around the cache, which spares reading the output's old bytes. `to` and `size` are multiples of 16. */
INLINE void stream_bytes(char *to, const char *from, int64_t size) {
#ifdef ON_X86
    for (int64_t at = 0; at < size; at += 16)
        _mm_stream_si128((__m128i *)(to + at), _mm_loadu_si128((const __m128i *)(from + at)));
#else
    copy_bytes(to, from, size);
#endif
}

INLINE void copy_block(const Gather *job, char *to, const int64_t *offsets, int64_t count, int64_t size) {
    const char *params = job->params;
    bool streams = size % 16 == 0 && job->streams;
    int64_t ahead = LESSER(count, SLICES_AHEAD);
    for (int64_t i = 0; i < ahead; i++) prefetch_bytes((uintptr_t)(params + offsets[i]), size);
    for (int64_t i = 0; i < count; i++) {
        if (i + ahead < count) prefetch_bytes((uintptr_t)(params + offsets[i + ahead]), size);
        if (streams) stream_bytes(to + i * size, params + offsets[i], size);
        else copy_bytes(to + i * size, params + offsets[i], size);
    }
}

static void copy_any_block(const Gather *job, char *to, const int64_t *offsets, int64_t count) {
    int64_t size = job->slice.size;
    if (job->slice.runs.rank) {
        for (int64_t i = 0; i < count; i++) copy_slices(to + i * size, job->params + offsets[i], 1, 0, &job->slice);
        return;
    }
    switch (size) {
    case 4: copy_block(job, to, offsets, count, 4); break;
    case 8: copy_block(job, to, offsets, count, 8); break;
    case 16: copy_block(job, to, offsets, count, 16); break;
    case 32: copy_block(job, to, offsets, count, 32); break;
    case 64: copy_block(job, to, offsets, count, 64); break;
    case 128: copy_block(job, to, offsets, count, 128); break;
    case 256: copy_block(job, to, offsets, count, 256); break;
    default: copy_block(job, to, offsets, count, size);
    }
}

static bool gather_slices(const void *context, int64_t begin, int64_t end) {
    const Gather *job = context;
    Cursor at = cursor_at(job, begin);
    int64_t offsets[BLOCK];
    bool valid = true;
    for (; begin < end && valid; begin += BLOCK) {
        int64_t count = LESSER(BLOCK, end - begin);
        if (job->depth == 1) valid = find_offsets(job, &at, offsets, count, 1);
        else if (job->depth == 2) valid = find_offsets(job, &at, offsets, count, 2);
        else valid = find_offsets(job, &at, offsets, count, job->depth);
        if (valid) copy_any_block(job, job->out + begin * job->slice.size, offsets, count);
    }
#ifdef ON_X86
    if (job->streams) _mm_sfence();
#endif
    return valid;
}

/* A scalar costs less to copy than its offset does to store, so these go in one pass. */
INLINE bool gather_scalars_of(const Gather *job, int64_t begin, int64_t end, int64_t size, bool wide) {
    Ints indices = job->indices;
    indices.wide = wide;
    int64_t limit = job->limits[0], stride = job->strides[0];
    char *to = job->out + begin * size;
    Cursor at = cursor_at(job, begin);
    for (int64_t left = end - begin; left;) {
        int64_t n = LESSER(left, job->picks - at.pick), i = at.batch_start + at.pick, stop = i + n;
        const char *plane = job->params + offset_of(&job->planes, at.plane);
        for (; i < stop; i++, to += size) {
            if (i + SCALARS_AHEAD < stop) PREFETCH(guess_address(plane, int_at(indices, i + SCALARS_AHEAD), stride));
            int64_t index = int_at(indices, i);
            if (UNLIKELY(!is_below(index, limit))) return false;
            memcpy(to, plane + index * stride, (size_t)size);
        }
        advance(job, &at, n);
        left -= n;
    }
    return true;
}

static bool gather_items(const void *context, int64_t begin, int64_t end) {
    const Gather *job = context;
#define SCALARS(size)                                                                                                  \
    case size:                                                                                                         \
        return job->indices.wide ? gather_scalars_of(job, begin, end, size, true)                                      \
                                 : gather_scalars_of(job, begin, end, size, false);
    if (job->depth == 1 && job->slice.runs.rank == 0) switch (job->slice.size) {
            SCALARS(1) SCALARS(2) SCALARS(4) SCALARS(8)
        }
    return gather_slices(job, begin, end);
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
    int64_t count = product(dims, 0, axis) * job.picks;
    job.streams = count * job.slice.size >= STREAMED_SIZE;
    return run(gather_items, &job, count, (double)count * ((double)job.slice.size + INDEX_COST)) ? out : NULL;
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
