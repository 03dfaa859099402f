#include "views.h"

INLINE void copy_evenly(char *to, const char *from, int64_t count, int64_t stride, int64_t size) {
    for (int64_t i = 0; i < count; i++) copy_bytes(to + i * size, from + i * stride, size);
}

static void copy_runs(char *to, const char *from, int64_t count, int64_t stride, int64_t size) {
    if (stride == size) memcpy(to, from, (size_t)(count * size));
    else if (size == 4) copy_evenly(to, from, count, stride, 4);
    else if (size == 8) copy_evenly(to, from, count, stride, 8);
    else copy_evenly(to, from, count, stride, size);
}

static char *copy_from_dim(char *to, const char *from, int64_t count, int64_t stride, const Slice *slice, int dim) {
    if (dim == slice->runs.rank) {
        copy_runs(to, from, count, stride, slice->run);
        return to + count * slice->run;
    }
    for (int64_t i = 0; i < count; i++)
        to = copy_from_dim(to, from + i * stride, slice->runs.dims[dim], slice->runs.strides[dim], slice, dim + 1);
    return to;
}

void copy_slices(char *to, const char *from, int64_t count, int64_t stride, const Slice *slice) {
    if (slice->size) copy_from_dim(to, from, count, stride, slice, 0);
}

void fill_bytes(char *to, int64_t size, const char *pattern, int64_t pattern_size) {
    if (size == 0) return;
    if (memcmp(pattern, pattern + 1, (size_t)pattern_size - 1) == 0) {
        memset(to, *pattern, (size_t)size);
        return;
    }
    memcpy(to, pattern, (size_t)pattern_size);
    /* The source doubles, but only while it fits the first-level cache. */
    for (int64_t done = pattern_size, source = done; done < size;) {
        int64_t step = LESSER(source, size - done);
        memcpy(to + done, to, (size_t)step);
        done += step;
        if (source < 8192) source = done;
    }
}
