/* A tape: a run of fused steps on float32, for fixed sizes, that one call executes. It knows nothing of Python.
 *
 * Each stage covers a grid of `rows` by `width`, a tile at a time. For each tile it may first compute a matrix product,
 * and then runs a short program whose registers hold that tile, so that only its results go back to memory.
 * kernels/native/fusion/tape.py writes the table that `tape_read` reads. */
#ifndef OPREG_TAPE_H
#define OPREG_TAPE_H

#include "../compiler.h"

#define MAX_AXES 6
#define MAX_REGISTERS 64
#define MAX_TILE_ROWS 1024
#define MAX_TAPS 4096
#define NONE (-1)

#define FOR_EACH_UNARY(X)                                                                                              \
    X(neg) X(abs) X(sqrt) X(exp) X(expm1) X(log) X(log1p) X(tanh) X(sigmoid) X(erf) X(erfc) X(sin) X(cos) X(floor)     \
    X(rint)
#define FOR_EACH_BINARY(X) X(add) X(sub) X(mul) X(div) X(max) X(min) X(less) X(less_equal) X(equal) X(not_equal)
/* `second(first(a, b), c)`, rounded as the two would be, with one store fewer. A unary op ignores its second argument,
 * and `rsub` is `sub` with its arguments swapped. */
#define FOR_EACH_PAIR(X)                                                                                               \
    X(add, add) X(add, sub) X(add, mul) X(add, max) X(sub, add) X(sub, sub) X(sub, mul) X(sub, exp) X(mul, add)        \
    X(mul, sub) X(mul, rsub) X(mul, mul) X(div, add) X(div, rsub) X(div, erf) X(max, min) X(sqrt, add) X(erf, add)
/* The fields `a`, `b` and `c` of an op are registers, but for those in brackets, which are operands. */
#define FOR_EACH_OPCODE(X)                                                                                             \
    FOR_EACH_UNARY(X)                                                                                                  \
    FOR_EACH_BINARY(X)                                                                                                 \
    X(select)      /* b where a is not 0, else c. */                                                                   \
    X(copy)        /* a. */                                                                                            \
    X(constant)    /* The float whose bits are `number`. */                                                            \
    X(size)        /* `number`. */                                                                                     \
    X(load)        /* [a]. */                                                                                          \
    X(gather)      /* The rows [b] of the table [a]. */                                                                \
    X(window_sum)  /* The sum of [a] at each of the offsets [b], weighted by the rows of [c] if that is given. */      \
    X(window_max)  /* Likewise, the largest. */                                                                        \
    X(product)     /* The stage's matrix product. */                                                                   \
    X(spread)      /* The one number that a has for each row, all along that row. */                                   \
    X(row_sum)                                                                                                         \
    X(row_max)                                                                                                         \
    X(column_sum)  /* Adds up each group of rows of a, divides by `number`, and writes that to [b]. */                 \
    X(total)       /* Likewise for all of a. */                                                                        \
    X(scatter)     /* Adds each row of a to the row [c] of [b]. If `number`, a negative id drops the row. */           \
    X(keep)        /* Makes a the left operand of the next stage's product, which runs on the same tile. */

#define DECLARE_OPCODE(name) OP_##name,
#define DECLARE_PAIR(first, second) OP_##first##_then_##second,
typedef enum { FOR_EACH_OPCODE(DECLARE_OPCODE) FOR_EACH_PAIR(DECLARE_PAIR) OPCODE_COUNT } Opcode;

INLINE bool takes_three(Opcode code) { return code == OP_select || code > OP_keep; }

#define FOR_EACH_TYPE(X) X(float32, 4) X(bool, 1) X(uint8, 1) X(int8, 1) X(int16, 2) X(int32, 4) X(int64, 8)
#define DECLARE_TYPE(name, size) TYPE_##name,
typedef enum { FOR_EACH_TYPE(DECLARE_TYPE) TYPE_COUNT } Type;

/* How the right operand of a product lies in memory. All but the first are in panels of `panel_width` columns. */
#define FOR_EACH_FORMAT(X)                                                                                             \
    X(strided)                                                                                                         \
    X(panels)  /* float32 [panel][depth][column]. */                                                                   \
    X(int8)    /* int8 [panel][depth][column][2], less `extra`: int16 [panel][column][2]. The left one is int16 pairs. */ \
    X(nibbles) /* uint8 [panel][depth/2][column], with `extra`: float32 [panel][block][zero, scale][column]. */        \
    X(bytes)   /* Likewise, with a byte for each weight. */
#define DECLARE_FORMAT(name) FORMAT_##name,
typedef enum { FOR_EACH_FORMAT(DECLARE_FORMAT) FORMAT_COUNT } Format;

/* Maps a number to an offset, as an index into an array of these dims would. The rank is at least 1. */
typedef struct {
    int rank;
    int64_t dims[MAX_AXES], strides[MAX_AXES];
} Axes;

/* Element (row, column) is at `offset + rows(row) + column*step` of a slot, counted in items of `type`. */
typedef struct {
    int slot;
    Type type;
    int64_t offset, step;
    Axes rows;
} Operand;

typedef struct {
    Opcode code;
    int out, a, b, c;
    int store;       /* The operand that also gets the result, or NONE. */
    bool is_per_row; /* Its result has one number for each row. For one without a result, its input has. */
    int64_t number;
} Op;

/* For each of `batch`, `rows` by `depth` times `depth` by the stage's width. */
typedef struct {
    int64_t batch, rows, depth;
    Operand a; /* Its slot is NONE if the stage before keeps it. */
    Axes a_batch, a_depth;
    Operand b; /* Its one axis of rows is the depth. */
    Axes b_batch;
    Format format;
    int extra_slot;
    int64_t block; /* The depth that shares a scale. For int8, 1 turns the sums into floats, and 2 keeps their bits. */
} Product;

typedef struct {
    int64_t rows, width;
    int64_t group; /* The rows that a column sum adds up. */
    bool has_product, has_row_folds, has_sums, has_crossing_steps, keeps;
    bool is_large; /* It has no product, and more elements than the nearest caches hold. */
    int scatter; /* The op that decides the order of the rows, or NONE. */
    Product product;
    int operand_count, op_count, register_count;
    Operand *operands;
    Op *ops;
    int64_t run; /* Tiles end at multiples of this many rows, within which each operand's rows are evenly spaced. */
    double cost; /* As the pool counts it. */
} Stage;

typedef struct {
    int64_t bytes;
    int64_t place;   /* For a temporary, its offset in the arena. */
    int first, last; /* The stages that use it. */
} Slot;

typedef struct Engine Engine;

/* `rows` by `depth` times `depth` by `columns`, and where each of the three matrices starts. */
typedef struct {
    int64_t rows, depth, columns, a_at, b_at, out_at, first_tile;
} MatrixBlock;

/* Pairs of dense matrices, end to end. One that is flipped is stored transposed. */
typedef struct {
    const Engine *engine;
    const float *a, *b;
    float *out;
    bool flips_a, flips_b;
    int64_t count;
    MatrixBlock *each;
} Blocks;

/* One instruction set's build of the loops. */
struct Engine {
    const char *name;
    int64_t panel_width;
    /* How many stages it did before one met a bad index or memory ran out. `seconds` may be NULL. */
    int (*run_stages)(const Stage *stages, int count, char *const *slots, double *seconds);
    /* False if memory ran out. */
    bool (*multiply_blocks)(const Blocks *blocks);
};

/* The slots are what the caller reads, then what it gives to be written, then the temporaries. */
typedef struct {
    const Engine *engine;
    int read_count, given_count, slot_count, stage_count;
    Slot *slots;
    Stage *stages;
    int64_t arena_bytes;
    double cost;
} Tape;

/* NULL unless every access that the table describes lies within its slot. `given_bytes` are the sizes of the slots
 * that the caller gives. */
Tape *tape_read(const Engine *engine, const int64_t *table, int64_t length, const int64_t *given_bytes, int read_count,
                int given_count);
void tape_free(Tape *tape);

/* The first index that is out of range. `lookup` counts the stage's ops that read indices. */
typedef struct {
    int stage, lookup;
    int64_t row, index, limit;
} BadIndex;

/* `slots` has room for all of them, and holds the given ones. If it fails and `bad->stage` is NONE, memory ran out. */
bool tape_run(const Tape *tape, char **slots, double *seconds, BadIndex *bad);

/* The engines that this processor can run, best first, and then NULL. */
const Engine *const *usable_engines(void);
const Engine *find_engine(const char *name);

INLINE int64_t offset_at(const Axes *axes, int64_t index) {
    int64_t offset = 0;
    for (int axis = axes->rank - 1; axis > 0; axis--) {
        offset += index % axes->dims[axis] * axes->strides[axis];
        index /= axes->dims[axis];
    }
    return offset + index * axes->strides[0];
}

INLINE int64_t index_at(const Operand *ids, char *const *slots, int64_t offset) {
    const void *data = slots[ids->slot];
    return ids->type == TYPE_int64 ? ((const int64_t *)data)[offset] : ((const int32_t *)data)[offset];
}

INLINE int64_t count_of(const Axes *axes) {
    int64_t count = 1;
    for (int axis = 0; axis < axes->rank; axis++) count *= axes->dims[axis];
    return count;
}

INLINE int64_t parts_of(int64_t count, int64_t part) { return (count + part - 1) / part; }
INLINE int64_t rounded_up(int64_t count, int64_t unit) { return parts_of(count, unit) * unit; }

#endif
