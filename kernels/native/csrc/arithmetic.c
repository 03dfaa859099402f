/* Sums and products of two arrays, where one is broadcast along a block of the other's dims: an equal shape, a scalar,
 * a bias or a column. NumPy takes longer to set such a loop up, and to go from one short row to the next. */
#include "folds.h"
#include "kernels.h"

/* Finds the block of `large`'s dims that `little` spans. False if there is none, or the shapes do not fit. */
static bool find_block(PyArrayObject *large, PyArrayObject *little, Broadcast *job) {
    int lead = PyArray_NDIM(large) - PyArray_NDIM(little);
    if (lead < 0) return false;
    job->block = job->repeats = 1;
    bool has_ended = false;
    for (int d = PyArray_NDIM(large) - 1; d >= 0; d--) {
        int64_t dim = PyArray_DIM(large, d), other = d < lead ? 1 : PyArray_DIM(little, d - lead);
        if (other != 1) {
            if (other != dim || has_ended) return false;
            job->block *= dim;
        } else if (job->block == 1) {
            job->repeats *= dim;
        } else {
            has_ended |= dim != 1;
        }
    }
    return true;
}

static bool overlap(PyArrayObject *a, PyArrayObject *b) {
    uintptr_t first = (uintptr_t)PyArray_DATA(a), second = (uintptr_t)PyArray_DATA(b);
    return first < second + (uintptr_t)(PyArray_ITEMSIZE(b) * product(PyArray_DIMS(b), 0, PyArray_NDIM(b))) &&
           second < first + (uintptr_t)(PyArray_ITEMSIZE(a) * product(PyArray_DIMS(a), 0, PyArray_NDIM(a)));
}

KERNEL(combine) {
    PyArrayObject *x = as_plain(call->args[0]), *y = as_plain(call->args[1]);
    if (!x || !y || !PyArray_ISCARRAY_RO(x) || !PyArray_ISCARRAY_RO(y) || PyArray_ISCOMPLEX(x)) return NULL;
    const char *name = read_name(call->args[2]);
    const Fold *fold = find_fold(x, name);
    if (!fold || !fold->combine || !PyArray_EquivTypes(PyArray_DESCR(x), PyArray_DESCR(y))) return NULL;
    Broadcast job;
    bool swaps = call->args[3] == call->args[1] || !find_block(x, y, &job);
    PyArrayObject *large = swaps ? y : x, *little = swaps ? x : y, *out = large;
    if (swaps && !find_block(large, little, &job)) return NULL;

    if (call->args[3] == Py_None) {
        Shape shape;
        shape.rank = 0;
        add_dims(&shape, PyArray_DIMS(large), 0, PyArray_NDIM(large));
        if (!(out = new_array(call, PyArray_DESCR(large), &shape))) return NULL;
    } else if (call->args[3] != (PyObject *)out || !PyArray_ISWRITEABLE(out) ||
               (out != little && overlap(out, little))) {
        return NULL;
    }
    job.large = PyArray_BYTES(large);
    job.little = PyArray_BYTES(little);
    job.out = PyArray_BYTES(out);
    int64_t count = product(PyArray_DIMS(out), 0, PyArray_NDIM(out));
    /* Bytes in order go by faster than the gathered ones that a cost counts. */
    return run(fold->combine, &job, count, (double)count * (double)fold->item_size / 2) ? out : NULL;
}
