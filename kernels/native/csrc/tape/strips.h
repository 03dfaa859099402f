/* The innermost loop of products and convolutions: a strip of rows times a panel of columns, summed in registers.
 *
 * It reads the left operand where it lies, through one pointer for each row, and walks the depth in runs. A window of
 * a convolution is a few such runs, so no patches are ever copied out. */

#define STRIP_ROWS 6
#define PANEL_WIDTH (PANEL_VECTORS * LANES)

typedef struct {
    const float *rows[STRIP_ROWS];
    const int64_t *run_offsets;
    int64_t runs, run_length, step;
    const float *panel;
    int64_t panel_stride;
    float *sums;
    int64_t sums_stride;
    bool adds; /* To what `sums` holds. */
    uintptr_t ahead; /* Memory to prefetch meanwhile, `ahead_step` bytes at a time. */
    int64_t ahead_step;
} Strip;

/* For integers, each word holds two of the depth, and the sums are int32. */
INLINE void multiply_strip(const int rows, const int vectors, const bool integers, Strip *strip) {
    Vector sums[STRIP_ROWS][PANEL_VECTORS];
    const float *a[STRIP_ROWS], *b = strip->panel;
    const int64_t step = strip->step, panel_stride = strip->panel_stride, ahead_step = strip->ahead_step;
    uintptr_t ahead = strip->ahead;
    FULLY_UNROLLED
    for (int i = 0; i < rows; i++) {
        a[i] = strip->rows[i];
        FULLY_UNROLLED
        for (int v = 0; v < vectors; v++) sums[i][v] = (Vector){0};
    }
    for (int64_t run = 0; run < strip->runs; run++) {
        int64_t at = strip->run_offsets[run];
        TWICE_UNROLLED
        for (int64_t left = strip->run_length; left > 0; left--, at += step, b += panel_stride, ahead += (uintptr_t)ahead_step) {
            Vector columns[PANEL_VECTORS];
            FULLY_UNROLLED
            for (int v = 0; v < vectors; v++) columns[v] = load(b + v * LANES);
            __builtin_prefetch((const void *)ahead, 0, 2);
            if (rows < 3 && vectors * VECTOR_BYTES > CACHE_LINE) __builtin_prefetch((const char *)ahead + 2 * CACHE_LINE, 0, 2);
            FULLY_UNROLLED
            for (int i = 0; i < rows; i++) {
                if (integers) {
                    int32_t pair;
                    memcpy(&pair, a[i] + at, sizeof pair);
                    FULLY_UNROLLED
                    for (int v = 0; v < vectors; v++) {
                        Unsigned term = (Unsigned)multiply_pairs(pair - (Bits){0}, (Bits)columns[v]);
                        sums[i][v] = (Vector)((Unsigned)sums[i][v] + term);
                    }
                } else {
                    Vector x = splat(a[i][at]);
                    FULLY_UNROLLED
                    for (int v = 0; v < vectors; v++) sums[i][v] = fused(x, columns[v], sums[i][v]);
                }
            }
        }
    }
    strip->ahead = ahead;
    float *out = strip->sums;
    const int64_t out_stride = strip->sums_stride;
    const bool adds = strip->adds;
    FULLY_UNROLLED
    for (int i = 0; i < rows; i++) {
        FULLY_UNROLLED
        for (int v = 0; v < vectors; v++) {
            float *target = out + i * out_stride + v * LANES;
            Vector sum = sums[i][v];
            if (adds) sum = integers ? (Vector)((Unsigned)sum + (Unsigned)load(target)) : sum + load(target);
            store(target, sum);
        }
    }
}

#define DEFINE_STRIPS(rows)                                                                                            \
    static void full_strip_##rows(Strip *strip) { multiply_strip(rows, PANEL_VECTORS, false, strip); }                 \
    static void half_strip_##rows(Strip *strip) { multiply_strip(rows, PANEL_VECTORS / 2, false, strip); }             \
    static void integer_strip_##rows(Strip *strip) { multiply_strip(rows, PANEL_VECTORS, true, strip); }
#define FOR_EACH_HEIGHT(X) X(1) X(2) X(3) X(4) X(5) X(6)
FOR_EACH_HEIGHT(DEFINE_STRIPS)

enum { FULL_STRIP, HALF_STRIP, INTEGER_STRIP };
#define LIST_STRIPS(rows) [rows] = {full_strip_##rows, half_strip_##rows, integer_strip_##rows},
static void (*const strip_loops[STRIP_ROWS + 1][3])(Strip *) = {FOR_EACH_HEIGHT(LIST_STRIPS)};
