#include "arrays.h"

#include "buffers.h"

/* Under a few microseconds of work, getting the GIL back can cost more than the job. */
#define TINY_COST (64.0 * 1024)

static void *handle_malloc(void *context, size_t size) { return (void)context, buffer_new(size); }
static void *handle_realloc(void *context, void *old, size_t size) { return (void)context, buffer_resize(old, size); }
static void handle_free(void *context, void *buffer, size_t size) { (void)context, (void)size, buffer_free(buffer); }

static void *handle_calloc(void *context, size_t count, size_t size) {
    void *buffer = size && count > SIZE_MAX / size ? NULL : handle_malloc(context, count * size);
    return buffer ? memset(buffer, 0, count * size) : NULL;
}

/* An array made under this handler owns its data, and gives it back to the buffer cache. */
static PyDataMem_Handler handler = {"opreg", 1, {NULL, handle_malloc, handle_calloc, handle_realloc, handle_free}};
static PyObject *handler_capsule;

bool arrays_init(void) { return (handler_capsule = PyCapsule_New(&handler, "mem_handler", NULL)) != NULL; }

void *hold(Call *call, void *object) {
    if (object && call->held_count < MAX_HELD) return call->held[call->held_count++] = object;
    Py_XDECREF((PyObject *)object);
    PyErr_Clear();
    return NULL;
}

PyArrayObject *as_plain(PyObject *object) {
    if (!PyArray_Check(object)) return NULL;
    PyArrayObject *array = (PyArrayObject *)object;
    bool plain = !PyDataType_REFCHK(PyArray_DESCR(array)) && PyDataType_ISLEGACY(PyArray_DESCR(array));
    return plain && PyArray_ISNOTSWAPPED(array) && PyArray_ITEMSIZE(array) > 0 ? array : NULL;
}

PyArrayObject *as_packed(Call *call, PyObject *object) {
    PyArrayObject *array = as_plain(object);
    if (!array || PyArray_ISCARRAY_RO(array)) return array;
    return hold(call, PyArray_FromArray(array, NULL, NPY_ARRAY_CARRAY_RO | NPY_ARRAY_ENSUREARRAY));
}

bool read_int(PyObject *object, int64_t *value) {
    /* Other objects could run Python code, which could reshape an array that was already checked. */
    if (PyArray_Check(object)) {
        PyArrayObject *array = as_plain(object);
        if (!array || PyArray_NDIM(array) || !PyArray_ISSIGNED(array) || PyArray_ITEMSIZE(array) < 4) return false;
        *value = int_at((Ints){PyArray_BYTES(array), 1, 0, PyArray_ITEMSIZE(array) == 8}, 0);
        return true;
    }
    if (!PyLong_Check(object)) return false;
    int overflow;
    *value = PyLong_AsLongLongAndOverflow(object, &overflow);
    return !overflow;
}

const char *read_name(PyObject *object) {
    const char *name = PyUnicode_AsUTF8AndSize(object, NULL);
    if (!name) PyErr_Clear();
    return name ? name : "";
}

bool read_ints(Call *call, PyObject *object, Ints *ints) {
    PyArrayObject *array = as_plain(object);
    if (!array || !PyArray_ISSIGNED(array)) return false;
    int64_t size = PyArray_ITEMSIZE(array);
    if (size != 4 && size != 8) return false;
    int rank = PyArray_NDIM(array);
    if (rank > 1 && !(array = as_packed(call, object))) return false;
    int64_t stride = rank == 1 ? PyArray_STRIDE(array, 0) : size;
    *ints = (Ints){PyArray_BYTES(array), product(PyArray_DIMS(array), 0, rank), stride, size == 8};
    return true;
}

bool read_vector(Call *call, PyObject *object, Ints *ints) {
    return PyArray_Check(object) && PyArray_NDIM((PyArrayObject *)object) == 1 && read_ints(call, object, ints);
}

bool read_shape(Call *call, PyObject *object, Shape *shape) {
    Ints dims;
    if (!read_vector(call, object, &dims) || dims.count > MAX_RANK) return false;
    shape->rank = 0;
    for (int d = 0; d < dims.count; d++) add_dim(shape, int_at(dims, d));
    return true;
}

void read_layout(PyArrayObject *array, int first, int last, Layout *layout) {
    int rank = 0;
    for (int d = first; d < last; d++) {
        int64_t dim = PyArray_DIM(array, d), stride = PyArray_STRIDE(array, d);
        if (dim == 1) continue;
        if (rank && (uint64_t)layout->strides[rank - 1] == (uint64_t)dim * (uint64_t)stride)
            dim *= layout->dims[--rank];
        layout->dims[rank] = dim;
        layout->strides[rank++] = stride;
    }
    layout->rank = rank;
}

void read_slice(PyArrayObject *array, int first, Slice *slice) {
    Layout *runs = &slice->runs;
    read_layout(array, first, PyArray_NDIM(array), runs);
    slice->run = PyArray_ITEMSIZE(array);
    slice->size = slice->run * product(PyArray_DIMS(array), first, PyArray_NDIM(array));
    if (runs->rank && runs->strides[runs->rank - 1] == slice->run) slice->run *= runs->dims[--runs->rank];
}

bool read_rows(PyArrayObject *array, Rows *rows) {
    if (!array || PyArray_NDIM(array) == 0) return false;
    read_slice(array, 1, &rows->slice);
    rows->data = PyArray_BYTES(array);
    rows->count = PyArray_DIM(array, 0);
    rows->stride = rows->count > 1 && rows->slice.size ? PyArray_STRIDE(array, 0) : rows->slice.size;
    return true;
}

bool read_gather_axes(const Shape *params, PyArrayObject *indices, PyObject *axis_object, PyObject *batch_object,
                      int *axis, int *batch_dims, Shape *result) {
    int64_t along, shared;
    if (!read_int(axis_object, &along) || !read_int(batch_object, &shared)) return false;
    if (along < 0) along += params->rank;
    if (shared < 0) shared += PyArray_NDIM(indices);
    if (!is_span(shared, along, params->rank) || along == params->rank || shared > PyArray_NDIM(indices)) return false;
    *axis = (int)along;
    *batch_dims = (int)shared;
    for (int d = 0; d < shared; d++)
        if (params->dims[d] != PyArray_DIM(indices, d)) return false;
    result->rank = 0;
    add_dims(result, params->dims, 0, *axis);
    add_dims(result, PyArray_DIMS(indices), *batch_dims, PyArray_NDIM(indices));
    add_dims(result, params->dims, *axis + 1, params->rank);
    return true;
}

void add_dim(Shape *shape, int64_t dim) {
    if (shape->rank < MAX_RANK) shape->dims[shape->rank] = dim < 0 || dim > NPY_MAX_INTP ? -1 : (npy_intp)dim;
    shape->rank++;
}

void add_dims(Shape *shape, const npy_intp *dims, int first, int last) {
    for (int d = first; d < last; d++) add_dim(shape, dims[d]);
}

bool has_shape(PyArrayObject *array, const Shape *shape) {
    return PyArray_NDIM(array) == shape->rank && PyArray_CompareLists(PyArray_DIMS(array), shape->dims, shape->rank);
}

int64_t product(const npy_intp *dims, int first, int last) {
    int64_t result = 1;
    for (int d = first; d < last; d++) result *= dims[d];
    return result;
}

PyArrayObject *allocate_array(PyArray_Descr *dtype, int rank, const npy_intp *dims) {
    double bytes = (double)PyDataType_ELSIZE(dtype);
    for (int d = 0; d < rank; d++) bytes *= (double)dims[d];
    PyObject *usual_handler = NULL;
    if (bytes >= LARGE_BUFFER && !(usual_handler = PyDataMem_SetHandler(handler_capsule))) return NULL;
    Py_INCREF((PyObject *)dtype);
    PyObject *array = PyArray_NewFromDescr(&PyArray_Type, dtype, rank, dims, NULL, NULL, 0, NULL);
    if (usual_handler) {
        if (!array) PyErr_Clear();
        PyObject *ours = PyDataMem_SetHandler(usual_handler);
        Py_DECREF(usual_handler);
        if (!ours) Py_CLEAR(array);
        Py_XDECREF(ours);
    }
    return (PyArrayObject *)array;
}

PyArrayObject *new_array(Call *call, PyArray_Descr *dtype, const Shape *shape) {
    return shape->rank > MAX_RANK ? NULL : hold(call, allocate_array(dtype, shape->rank, shape->dims));
}

PyArrayObject *new_rows(Call *call, PyArrayObject *model, int replaced, int64_t count) {
    Shape shape;
    shape.rank = 0;
    add_dim(&shape, count);
    add_dims(&shape, PyArray_DIMS(model), replaced, PyArray_NDIM(model));
    return new_array(call, PyArray_DESCR(model), &shape);
}

static PyArrayObject *new_vector(Call *call, int type, int64_t count) {
    Shape shape;
    shape.rank = 0;
    add_dim(&shape, count);
    PyArray_Descr *dtype = PyArray_DescrFromType(type);
    PyArrayObject *array = new_array(call, dtype, &shape);
    Py_DECREF((PyObject *)dtype);
    return array;
}

PyArrayObject *new_ints(Call *call, bool wide, int64_t count, Ints *ints) {
    PyArrayObject *array = new_vector(call, wide ? NPY_INT64 : NPY_INT32, count);
    if (array) *ints = (Ints){PyArray_BYTES(array), count, wide ? 8 : 4, wide};
    return array;
}

void *new_scratch(Call *call, int64_t count, int64_t size) {
    PyArrayObject *array = count <= INT64_MAX / size ? new_vector(call, NPY_UINT8, count * size) : NULL;
    return array ? PyArray_DATA(array) : NULL;
}

bool run(Task task, const void *job, int64_t count, double cost) {
    if (cost < TINY_COST) return count == 0 || task(job, 0, count);
    PyThreadState *state = PyEval_SaveThread();
    bool done = pool_run(task, job, count, cost);
    PyEval_RestoreThread(state);
    return done;
}
