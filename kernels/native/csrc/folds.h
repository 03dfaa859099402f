/* The arithmetic loops of the reductions: one set per dtype, reduction and instruction set. */
#ifndef OPREG_FOLDS_H
#define OPREG_FOLDS_H

#include "arrays.h"

/* Output row r reduces the rows of `data` at positions splits[r]:splits[r + 1], through `indices` if given. */
typedef struct {
    const char *data;
    int64_t data_rows, stride, width;
    Ints splits, indices;
    int64_t positions;
    bool averages, streams;
    const void *empty; /* What an empty row gives. */
    char *out;
} RowReduction;

/* Item i of the output combines item i of `large` with item i / repeats % block of `little`. `out` may be `large`. */
typedef struct {
    const char *large, *little;
    int64_t block, repeats;
    char *out;
} Broadcast;

/* One step of a scatter: a row of the output and a row of the data. */
typedef struct {
    int64_t to, from;
} Move;

/* How far a scatter looks ahead. A list of moves has this many readable entries past its end. */
#define MOVES_AHEAD 16

typedef struct {
    Task reduce_rows;
    Task combine; /* Of a Broadcast. Only sums and products have it. */
    void (*scatter)(char *out, const char *data, const Move *moves, int64_t count, int64_t width);
    /* Needs no list of moves. Stops at the first id outside [0, limit), and returns how many it did. */
    int64_t (*scatter_scalars)(void *out, const void *data, Ints ids, int64_t limit);
    int64_t item_size;
    /* Only the maximum and minimum of floats have two: they start from an infinity, but are finite if empty. */
    const void *start, *empty;
} Fold;

/* The loops for "sum", "prod", "min" or "max" on a dtype, or NULL. A complex sum is a real one of twice the width. */
const Fold *find_fold(PyArrayObject *array, const char *reduction);

/* Returns whether AVX2 is now in use. The results are the same either way. */
bool choose_folds(bool allow_avx2);
bool folds_use_avx2(void);

#endif
