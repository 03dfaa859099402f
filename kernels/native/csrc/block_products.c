#include "kernels.h"
#include "tape/tape.h"

static const float *read_floats(Call *call, PyObject *object, int64_t *count) {
    PyArrayObject *array = as_packed(call, object);
    if (!array || PyArray_TYPE(array) != NPY_FLOAT32) return NULL;
    *count = product(PyArray_DIMS(array), 0, PyArray_NDIM(array));
    return PyArray_DATA(array);
}

/* Moves `at` past a block, unless that would pass `limit`. */
static bool advance(int64_t *at, int64_t rows, int64_t columns, int64_t limit) {
    if (rows < 0 || columns < 0 || (columns && rows > (limit - *at) / columns)) return false;
    *at += rows * columns;
    return true;
}

static bool multiply(const void *job, int64_t Py_UNUSED(begin), int64_t Py_UNUSED(end)) {
    const Blocks *blocks = job;
    return blocks->engine->multiply_blocks(blocks);
}

KERNEL(block_matmul) {
    Blocks blocks = {.engine = find_engine(read_name(call->args[0]))};
    Ints rows, depths, columns;
    int64_t a_size = 0, b_size = 0, a_at = 0, b_at = 0, out_at = 0;
    blocks.a = read_floats(call, call->args[1], &a_size);
    blocks.b = read_floats(call, call->args[2], &b_size);
    if (!blocks.engine || !blocks.a || !blocks.b || !read_vector(call, call->args[3], &rows)) return NULL;
    if (!read_vector(call, call->args[4], &depths) || !read_vector(call, call->args[5], &columns)) return NULL;
    if (depths.count != rows.count || columns.count != rows.count) return NULL;
    blocks.count = rows.count;
    blocks.flips_a = call->args[6] == Py_True, blocks.flips_b = call->args[7] == Py_True;
    if (!(blocks.each = new_scratch(call, blocks.count + 1, sizeof(MatrixBlock)))) return NULL;
    for (int64_t i = 0; i < blocks.count; i++) {
        MatrixBlock block = {int_at(rows, i), int_at(depths, i), int_at(columns, i), a_at, b_at, out_at, 0};
        if (!advance(&a_at, block.rows, block.depth, a_size) || !advance(&b_at, block.depth, block.columns, b_size) ||
            !advance(&out_at, block.rows, block.columns, NPY_MAX_INTP / 8)) {
            return NULL;
        }
        blocks.each[i] = block;
    }
    if (a_at != a_size || b_at != b_size) return NULL;
    Shape shape = {1, {(npy_intp)out_at}};
    PyArrayObject *out = new_array(call, PyArray_DESCR((PyArrayObject *)call->args[1]), &shape);
    if (!out) return NULL;
    blocks.out = PyArray_DATA(out);
    /* As one item, which leaves the pool to the engine. */
    return run(multiply, &blocks, 1, (double)(a_size + b_size + out_at) * 8) ? out : NULL;
}
