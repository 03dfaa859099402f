#include "binding.h"

#include "tape.h"

#define TINY_COST (64.0 * 1024) /* Getting the GIL back can cost more than such a job. */
#define SLOTS_ON_STACK 64

#define NUMPY_float32 NPY_FLOAT32
#define NUMPY_bool NPY_BOOL
#define NUMPY_uint8 NPY_UINT8
#define NUMPY_int8 NPY_INT8
#define NUMPY_int16 NPY_INT16
#define NUMPY_int32 NPY_INT32
#define NUMPY_int64 NPY_INT64
#define NUMPY_TYPE(name, size) NUMPY_##name,
static const int numpy_types[] = {FOR_EACH_TYPE(NUMPY_TYPE)};

typedef struct {
    PyArray_Descr *dtype;
    int rank;
    npy_intp *dims;
} Form;

/* The slots that it gives are its inputs, its constants and its outputs. `forms` are those of the first and last. */
typedef struct {
    Tape *tape;
    PyObject *constants;
    int input_count, output_count;
    Form *forms;
    npy_intp *dims;
} Bound;

static void free_bound(Bound *bound) {
    if (bound->tape) tape_free(bound->tape);
    for (int i = 0; bound->forms && i < bound->input_count + bound->output_count; i++) {
        Py_XDECREF((PyObject *)bound->forms[i].dtype);
    }
    Py_XDECREF(bound->constants);
    PyMem_Free(bound->forms);
    PyMem_Free(bound->dims);
    PyMem_Free(bound);
}

static void free_capsule(PyObject *capsule) { free_bound(PyCapsule_GetPointer(capsule, NULL)); }

static bool has_form(PyArrayObject *array, const Form *form) {
    if (PyArray_DESCR(array) != form->dtype && !PyArray_EquivTypes(PyArray_DESCR(array), form->dtype)) return false;
    if (PyArray_NDIM(array) != form->rank) return false;
    for (int axis = 0; axis < form->rank; axis++) {
        if (PyArray_DIM(array, axis) != form->dims[axis]) return false;
    }
    return true;
}

/* `held` gets a reference to each input as it is read, so that no other thread can resize it. */
static bool take_inputs(const Bound *bound, PyObject *const *inputs, PyObject **held, char **slots) {
    for (int i = 0; i < bound->input_count; i++) {
        if (!PyArray_Check(inputs[i]) || !has_form((PyArrayObject *)inputs[i], &bound->forms[i])) {
            PyErr_Format(PyExc_ValueError, "input %d of a fused step lacks the dtype or shape that was inferred", i);
            return false;
        }
        PyArrayObject *array = (PyArrayObject *)inputs[i];
        int flags = NPY_ARRAY_CARRAY_RO | NPY_ARRAY_ENSUREARRAY;
        held[i] = PyArray_ISCARRAY_RO(array) ? Py_NewRef(inputs[i]) : PyArray_FromArray(array, NULL, flags);
        if (!held[i]) return false;
        slots[i] = PyArray_BYTES((PyArrayObject *)held[i]);
    }
    for (int i = bound->input_count; i < bound->tape->read_count; i++) {
        slots[i] = PyArray_BYTES((PyArrayObject *)PyTuple_GetItem(bound->constants, i - bound->input_count));
    }
    return true;
}

static PyObject *make_outputs(const Bound *bound, char **slots) {
    PyObject *outputs = PyList_New(bound->output_count);
    for (int i = 0; outputs && i < bound->output_count; i++) {
        const Form *form = &bound->forms[bound->input_count + i];
        PyArrayObject *array = allocate_array(form->dtype, form->rank, form->dims);
        if (!array) {
            Py_DECREF(outputs);
            return NULL;
        }
        slots[bound->tape->read_count + i] = PyArray_BYTES(array);
        PyList_SetItem(outputs, i, (PyObject *)array);
    }
    return outputs;
}

static bool run_without_gil(const Tape *tape, char **slots, double *seconds, BadIndex *bad) {
    if (tape->cost < TINY_COST) return tape_run(tape, slots, seconds, bad);
    PyThreadState *state = PyEval_SaveThread();
    bool is_done = tape_run(tape, slots, seconds, bad);
    PyEval_RestoreThread(state);
    return is_done;
}

static double *as_clock(PyObject *object, int count) {
    PyArrayObject *array = as_plain(object);
    bool fits = array && PyArray_TYPE(array) == NPY_FLOAT64 && PyArray_ISCARRAY(array) && PyArray_NDIM(array) == 1;
    return fits && PyArray_DIM(array, 0) == count ? PyArray_DATA(array) : NULL;
}

static PyObject *call_tape(PyObject *capsule, PyObject *const *inputs, Py_ssize_t given) {
    const Bound *bound = PyCapsule_GetPointer(capsule, NULL);
    const int count = bound->input_count;
    double *seconds = given == count + 1 ? as_clock(inputs[count], bound->tape->stage_count) : NULL;
    if (given != count && !seconds) return PyErr_Format(PyExc_TypeError, "expected %d inputs", count);
    void *on_stack[2 * SLOTS_ON_STACK];
    size_t slot_count = (size_t)bound->tape->slot_count;
    void **pointers = slot_count <= SLOTS_ON_STACK ? on_stack : PyMem_Malloc(2 * slot_count * sizeof(void *));
    if (!pointers) return PyErr_NoMemory();
    char **slots = (char **)pointers;
    PyObject **held = memset(pointers + slot_count, 0, (size_t)count * sizeof(void *));
    BadIndex bad = {.stage = NONE};
    bool has_inputs = take_inputs(bound, inputs, held, slots);
    PyObject *outputs = has_inputs ? make_outputs(bound, slots) : NULL;
    if (outputs && !run_without_gil(bound->tape, slots, seconds, &bad)) Py_CLEAR(outputs);
    for (int i = 0; i < count; i++) Py_XDECREF(held[i]);
    if (pointers != on_stack) PyMem_Free(pointers);
    if (outputs || !has_inputs) return outputs;
    PyErr_Clear();
    if (bad.stage == NONE) return Py_NewRef(Py_None);
    return Py_BuildValue("iiLLL", bad.stage, bad.lookup, (long long)bad.row, (long long)bad.index, (long long)bad.limit);
}

/* Reads `count` forms from the head of the table, and their sizes in bytes. Gives the position after them, or NONE. */
static int64_t read_forms(Bound *bound, const int64_t *table, int64_t length, int constants, int64_t *bytes) {
    int64_t at = 0;
    for (int i = 0; i < bound->input_count + bound->output_count; i++) {
        if (length - at < 2 || (uint64_t)table[at] >= TYPE_COUNT || (uint64_t)table[at + 1] > MAX_RANK) return NONE;
        Form *form = &bound->forms[i];
        form->dtype = PyArray_DescrFromType(numpy_types[table[at++]]);
        form->rank = (int)table[at++];
        form->dims = bound->dims + at;
        if (!form->dtype || length - at < form->rank) return NONE;
        double size = (double)PyDataType_ELSIZE(form->dtype);
        for (int axis = 0; axis < form->rank; axis++, at++) {
            form->dims[axis] = (npy_intp)table[at];
            size *= (double)table[at];
            if (table[at] < 0 || table[at] != form->dims[axis] || size > 0x1p46) return NONE;
        }
        bytes[i < bound->input_count ? i : i + constants] = (int64_t)size;
    }
    return at;
}

static bool read_bound(Bound *bound, const Engine *engine, const int64_t *table, int64_t length) {
    int constants = (int)PyTuple_Size(bound->constants), given = bound->input_count + constants + bound->output_count;
    int64_t *bytes = PyMem_Calloc((size_t)given + 1, sizeof(int64_t));
    bound->forms = PyMem_Calloc((size_t)given + 1, sizeof(Form));
    bound->dims = PyMem_Calloc((size_t)length + 1, sizeof(npy_intp));
    int64_t at = bytes && bound->forms && bound->dims ? read_forms(bound, table, length, constants, bytes) : NONE;
    for (int i = 0; i < constants && at != NONE; i++) {
        PyArrayObject *array = as_plain(PyTuple_GetItem(bound->constants, i));
        if (!array || !PyArray_ISCARRAY_RO(array)) at = NONE;
        else bytes[bound->input_count + i] = PyArray_ITEMSIZE(array) * product(PyArray_DIMS(array), 0, PyArray_NDIM(array));
    }
    if (at != NONE) bound->tape = tape_read(engine, table + at, length - at, bytes, given - bound->output_count, given);
    PyMem_Free(bytes);
    return bound->tape != NULL;
}

static PyObject *bind_tape(PyObject *Py_UNUSED(module), PyObject *arguments) {
    static PyMethodDef call = {"tape", (PyCFunction)(void (*)(void))call_tape, METH_FASTCALL, NULL};
    const char *name;
    PyArrayObject *table;
    PyObject *constants;
    int inputs, outputs;
    if (!PyArg_ParseTuple(arguments, "sO!O!ii", &name, &PyArray_Type, &table, &PyTuple_Type, &constants, &inputs, &outputs)) {
        return NULL;
    }
    const Engine *engine = find_engine(name);
    bool is_table = PyArray_NDIM(table) == 1 && PyArray_ISCARRAY_RO(table) && PyArray_ISSIGNED(table);
    if (!engine || !is_table || PyArray_ITEMSIZE(table) != 8 || inputs < 0 || outputs < 0 ||
        (int64_t)inputs + outputs > PyArray_DIM(table, 0)) {
        return PyErr_Format(PyExc_ValueError, "expected the name of an engine, a vector of int64, and two counts");
    }
    Bound *bound = PyMem_Calloc(1, sizeof(Bound));
    if (!bound) return PyErr_NoMemory();
    *bound = (Bound){.constants = Py_NewRef(constants), .input_count = inputs, .output_count = outputs};
    if (!read_bound(bound, engine, PyArray_DATA(table), PyArray_DIM(table, 0))) {
        free_bound(bound);
        PyErr_Clear();
        return Py_NewRef(Py_None);
    }
    PyObject *capsule = PyCapsule_New(bound, NULL, free_capsule);
    if (!capsule) return free_bound(bound), NULL;
    PyObject *function = PyCFunction_New(&call, capsule);
    Py_DECREF(capsule);
    return function;
}

static PyObject *list_engines(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing)) {
    PyObject *widths = PyDict_New();
    for (const Engine *const *engine = usable_engines(); widths && *engine; engine++) {
        PyObject *width = PyLong_FromLongLong((*engine)->panel_width);
        if (!width || PyDict_SetItemString(widths, (*engine)->name, width) < 0) Py_CLEAR(widths);
        Py_XDECREF(width);
    }
    return widths;
}

#define WORD(name) #name " "
#define PAIR_WORD(first, second) #first "_then_" #second " "
#define TYPE_WORD(name, size) #name " "

bool add_tapes(PyObject *module) {
    static PyMethodDef functions[] = {
        {"bind_tape", bind_tape, METH_VARARGS, NULL},
        {"engines", list_engines, METH_NOARGS, NULL},
        {NULL, NULL, 0, NULL},
    };
    usable_engines();
    return PyModule_AddFunctions(module, functions) == 0 &&
           PyModule_AddStringConstant(module, "OPCODES", FOR_EACH_OPCODE(WORD) FOR_EACH_PAIR(PAIR_WORD)) == 0 &&
           PyModule_AddStringConstant(module, "TYPES", FOR_EACH_TYPE(TYPE_WORD)) == 0 &&
           PyModule_AddStringConstant(module, "FORMATS", FOR_EACH_FORMAT(WORD)) == 0;
}
