/* The module `_native`. A kernel returns None for whatever it does not handle, bad input included. */
#define OPREG_IMPORTS_NUMPY
#include "buffers.h"
#include "folds.h"
#include "kernels.h"
#include "tape/binding.h"

static PyObject *invoke(void *(*kernel)(Call *), Py_ssize_t arity, PyObject *const *args, Py_ssize_t count) {
    if (count != arity) return PyErr_Format(PyExc_TypeError, "expected %zd arguments, got %zd", arity, count);
    Call call;
    call.args = args;
    call.held_count = 0;
    PyObject *result = kernel(&call);
    result = Py_NewRef(result ? result : Py_None);
    for (int i = 0; i < call.held_count; i++) Py_DECREF(call.held[i]);
    return result;
}

#define DEFINE_ENTRY(name, arity)                                                                                      \
    static PyObject *call_##name(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count) {               \
        return invoke(name, arity, args, count);                                                                       \
    }
FOR_EACH_KERNEL(DEFINE_ENTRY)

static PyObject *set_num_threads(PyObject *Py_UNUSED(module), PyObject *argument) {
    long long threads = PyLong_AsLongLong(argument);
    if (PyErr_Occurred()) return NULL;
    pool_set_threads(threads);
    return Py_NewRef(Py_None);
}

static PyObject *set_buffer_cache_limit(PyObject *Py_UNUSED(module), PyObject *argument) {
    size_t bytes = PyLong_AsSize_t(argument);
    if (PyErr_Occurred()) return NULL;
    buffers_set_limit(bytes);
    return Py_NewRef(Py_None);
}

static PyObject *cached_bytes(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing)) {
    return PyLong_FromSize_t(buffers_cached_bytes());
}

static PyObject *allow_avx2(PyObject *Py_UNUSED(module), PyObject *allowed) {
    return PyBool_FromLong(choose_folds(allowed == Py_True));
}

#define LIST_ENTRY(name, arity) {#name, (PyCFunction)(void (*)(void))call_##name, METH_FASTCALL, NULL},

static PyMethodDef methods[] = {
    FOR_EACH_KERNEL(LIST_ENTRY)
    {"set_num_threads", set_num_threads, METH_O, NULL},
    {"set_buffer_cache_limit", set_buffer_cache_limit, METH_O, NULL},
    {"cached_bytes", cached_bytes, METH_NOARGS, NULL},
    {"allow_avx2", allow_avx2, METH_O, NULL},
    {NULL, NULL, 0, NULL},
};

static PyModuleDef definition = {
    .m_base = PyModuleDef_HEAD_INIT, .m_name = "_native", .m_doc = "opreg's C kernels.", .m_size = -1,
    .m_methods = methods,
};

PyMODINIT_FUNC PyInit__native(void) {
    /* The pool and the cache belong to the process, however often the module is loaded. */
    static bool started;
    if (PyArray_ImportNumPyAPI() < 0) return NULL;
    if (!started) {
        if (!arrays_init()) return NULL;
        pool_init();
        buffers_init();
        choose_folds(true);
        started = true;
    }
    PyObject *module = PyModule_Create(&definition);
    if (module && !add_tapes(module)) Py_CLEAR(module);
    return module;
}
