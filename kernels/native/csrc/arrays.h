/* Between NumPy arrays and views. Nothing here raises: false or NULL means that the kernel should decline. */
#ifndef OPREG_ARRAYS_H
#define OPREG_ARRAYS_H

#include <Python.h>
#include <stdio.h> /* NumPy's headers need FILE, which the limited API does not bring. */

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL opreg_numpy_api
#ifndef OPREG_IMPORTS_NUMPY
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

#include "pool.h"
#include "views.h"

/* Enough for the deepest ragged gather, which holds the splits of every level, in and out. */
#define MAX_HELD (2 * MAX_RANK + 8)

/* One call of a kernel. What it holds is released when the kernel returns, so a kernel may return at any point. */
typedef struct {
    PyObject *const *args;
    int held_count;
    PyObject *held[MAX_HELD];
} Call;

/* Returns its result, which the call holds, or NULL to decline. */
#define KERNEL(name) void *name(Call *call)

/* An output's shape as it is put together. A rank past MAX_RANK is counted, and refused by `new_array`. */
typedef struct {
    int rank;
    npy_intp dims[MAX_RANK];
} Shape;

bool arrays_init(void);

/* Takes over a new reference, which may be NULL. */
void *hold(Call *call, void *object);

/* The object itself if it is an array whose items can be copied as bytes. */
PyArrayObject *as_plain(PyObject *object);
/* Likewise, but C-contiguous and aligned, by a copy if need be. */
PyArrayObject *as_packed(Call *call, PyObject *object);
bool read_int(PyObject *object, int64_t *value);
/* The text of a str, or "". */
const char *read_name(PyObject *object);
/* An int32 or int64 array of any rank, flattened. */
bool read_ints(Call *call, PyObject *object, Ints *ints);
bool read_vector(Call *call, PyObject *object, Ints *ints);
/* A vector of dims. */
bool read_shape(Call *call, PyObject *object, Shape *shape);
bool read_rows(PyArrayObject *array, Rows *rows);
/* Dims [first, last) of the array. */
void read_layout(PyArrayObject *array, int first, int last, Layout *layout);
void read_slice(PyArrayObject *array, int first, Slice *slice);
/* Reads `axis` and `batch_dims` of a gather as non-negative numbers, and gives the shape of its result. */
bool read_gather_axes(const Shape *params, PyArrayObject *indices, PyObject *axis_object, PyObject *batch_object,
                      int *axis, int *batch_dims, Shape *result);

void add_dim(Shape *shape, int64_t dim);
void add_dims(Shape *shape, const npy_intp *dims, int first, int last);
bool has_shape(PyArrayObject *array, const Shape *shape);
/* Only for the dims of an existing array, whose product NumPy has checked. */
int64_t product(const npy_intp *dims, int first, int last);

/* Uninitialised and C-contiguous. A new reference, or NULL, perhaps with an exception set. */
PyArrayObject *allocate_array(PyArray_Descr *dtype, int rank, const npy_intp *dims);
/* Likewise, but the call holds it. */
PyArrayObject *new_array(Call *call, PyArray_Descr *dtype, const Shape *shape);
/* An array like `model`, with `count` rows in place of its first `replaced` dims. */
PyArrayObject *new_rows(Call *call, PyArrayObject *model, int replaced, int64_t count);
PyArrayObject *new_ints(Call *call, bool wide, int64_t count, Ints *ints);
/* Working memory of `count` times `size` bytes, until the call ends. */
void *new_scratch(Call *call, int64_t count, int64_t size);

/* `pool_run`, with the GIL released unless the job is tiny. */
bool run(Task task, const void *job, int64_t count, double cost);

#endif
