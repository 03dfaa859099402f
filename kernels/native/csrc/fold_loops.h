/* The loops for one dtype T. folds.c includes this once for each, and defines UNSIGNED if T is an integer. */

#ifdef UNSIGNED
#define IS_FLOAT false
#define WRAPPING UNSIGNED
static const T NAMED(starts)[REDUCTIONS] = {0, 1, HIGHEST, -HIGHEST - 1};
static const T NAMED(empties)[REDUCTIONS] = {0, 1, HIGHEST, -HIGHEST - 1};
#else
#define IS_FLOAT true
#define WRAPPING T
static const T NAMED(starts)[REDUCTIONS] = {0, 1, INFINITY, -INFINITY};
static const T NAMED(empties)[REDUCTIONS] = {0, 1, HIGHEST, -HIGHEST};
#endif

INLINE T NAMED(combine)(Reduction reduction, T total, T value) {
    if (reduction == SUM) return (T)((WRAPPING)total + (WRAPPING)value);
    if (reduction == PROD) return (T)((WRAPPING)total * (WRAPPING)value);
    T best = reduction == MINIMUM ? (value < total ? value : total) : (value > total ? value : total);
#ifdef UNSIGNED
    return best;
#else
    return value != value ? value : best; /* NaN wins. */
#endif
}

INLINE void NAMED(combine_row)(Reduction reduction, T *RESTRICT totals, const T *RESTRICT row, int64_t width) {
    VECTOR_LOOP
    for (int64_t c = 0; c < width; c++) totals[c] = NAMED(combine)(reduction, totals[c], row[c]);
}

INLINE void NAMED(combine_columns)(Reduction reduction, T *RESTRICT totals, const T *const *rows, int64_t first,
                                   int64_t count) {
    const T *a = rows[0] + first, *b = rows[1] + first, *c = rows[2] + first, *d = rows[3] + first;
    totals += first;
    VECTOR_LOOP
    for (int64_t i = 0; i < count; i++) {
        T total = NAMED(combine)(reduction, NAMED(combine)(reduction, totals[i], a[i]), b[i]);
        totals[i] = NAMED(combine)(reduction, NAMED(combine)(reduction, total, c[i]), d[i]);
    }
}

/* Goes a cache line at a time, so that the prefetches are spread among the arithmetic. */
INLINE bool NAMED(combine_group)(const RowReduction *job, Reduction reduction, bool indirect, int64_t position,
                                 T *totals) {
    const int64_t width = job->width, size = width * (int64_t)sizeof(T), line = CACHE_LINE / sizeof(T);
    const T *rows[GROUP];
    uintptr_t later[GROUP];
    for (int i = 0; i < GROUP; i++) {
        rows[i] = (const T *)row_at(job, position + i, indirect);
        if (UNLIKELY(indirect && !rows[i])) return false;
        later[i] = indirect ? later_row(job, position + i, size) : 0;
    }
    int64_t c = 0;
    for (;; c += line) {
        for (int i = 0; indirect && i < GROUP; i++) PREFETCH(later[i] + (uintptr_t)LESSER(c, width - 1) * sizeof(T));
        if (c + line > width) break;
        NAMED(combine_columns)(reduction, totals, rows, c, line);
    }
    for (int i = 0; indirect && c < width && i < GROUP; i++) PREFETCH(later[i] + (uintptr_t)size - 1);
#define REST(count)                                                                                                    \
    if (width & (line - 1) & count) NAMED(combine_columns)(reduction, totals, rows, c, count), c += count
    REST(8);
    REST(4);
    REST(2);
    REST(1);
#undef REST
    return true;
}

/* Reduces scalars from `*position` on, as long as they fill all the lanes. */
INLINE bool NAMED(reduce_lanes)(const RowReduction *job, Reduction reduction, bool indirect, int64_t *position,
                                int64_t stop, T *total) {
    T lanes[LANES], picked[LANES];
    for (int c = 0; c < LANES; c++) lanes[c] = *total;
    for (; *position + LANES <= stop; *position += LANES) {
        const T *values = picked;
        if (!indirect && job->stride == sizeof(T)) values = (const T *)job->data + *position;
        else for (int c = 0; c < LANES; c++) {
            if (indirect) PREFETCH(later_row(job, *position + c, sizeof(T)));
            const char *row = row_at(job, *position + c, indirect);
            if (UNLIKELY(!row)) return false;
            picked[c] = *(const T *)row;
        }
        NAMED(combine_row)(reduction, lanes, values, LANES);
    }
    NAMED(combine_row)(reduction, lanes, lanes + LANES / 2, LANES / 2);
    NAMED(combine_row)(reduction, lanes, lanes + LANES / 4, LANES / 4);
    for (int c = 0; c < LANES / 4; c++) *total = NAMED(combine)(reduction, *total, lanes[c]);
    return true;
}

INLINE bool NAMED(reduce_rows_of)(const RowReduction *job, int64_t begin, int64_t end, Reduction reduction,
                                  bool indirect, int64_t width, bool fixed) {
    int64_t position = int_at(job->splits, begin), size = width * (int64_t)sizeof(T);
    for (int64_t r = begin; r < end; r++) {
        int64_t stop = int_at(job->splits, r + 1);
        if (UNLIKELY(!is_span(position, stop, job->positions))) return false;
        int64_t length = stop - position;
        T registers[MAX_FIXED_WIDTH], *out = (T *)job->out + r * width, *totals = fixed ? registers : out;
        T start = length ? NAMED(starts)[reduction] : *(const T *)job->empty;
        for (int64_t c = 0; c < width; c++) totals[c] = start;
        if (fixed && width == 1 && length >= 2 * LANES &&
            !NAMED(reduce_lanes)(job, reduction, indirect, &position, stop, totals))
            return false;
        for (; !fixed && position + GROUP <= stop; position += GROUP)
            if (!NAMED(combine_group)(job, reduction, indirect, position, totals)) return false;
        for (; position < stop; position++) {
            if (indirect) prefetch_rows(job, position, size);
            const char *row = row_at(job, position, indirect);
            if (UNLIKELY(indirect && !row)) return false;
            NAMED(combine_row)(reduction, totals, (const T *)row, width);
        }
        if (IS_FLOAT && reduction == SUM && job->averages && length)
            for (int64_t c = 0; c < width; c++) totals[c] /= (T)length;
        if (fixed) write_slice((char *)out, (const char *)totals, size, size >= CACHE_LINE && job->streams);
    }
    end_writes(job->streams);
    return true;
}

INLINE bool NAMED(reduce_rows)(const RowReduction *shared, int64_t begin, int64_t end, Reduction reduction) {
    const RowReduction job = *shared; /* A copy cannot alias the output, so its fields stay in registers. */
    if (IS_FLOAT && reduction == SUM && job.indices.data && job.indices.wide && job.indices.stride == 8) {
        /* A bag that bags.c leaves: with the usual layout of its indices as a constant, more rows are in flight. */
        RowReduction bag = job;
        bag.indices = (Ints){job.indices.data, job.indices.count, 8, true};
#define CALL(width, fixed) return NAMED(reduce_rows_of)(&bag, begin, end, reduction, true, width, fixed)
        BY_WIDTH(job.width, true, CALL);
#undef CALL
    }
#define CALL(width, fixed)                                                                                             \
    return job.indices.data ? NAMED(reduce_rows_of)(&job, begin, end, reduction, true, width, fixed)                   \
                            : NAMED(reduce_rows_of)(&job, begin, end, reduction, false, width, fixed)
    BY_WIDTH(job.width, IS_FLOAT && reduction == SUM, CALL);
#undef CALL
}

INLINE void NAMED(scatter_of)(char *out, const char *data, const Move *moves, int64_t count, Reduction reduction,
                              int64_t width) {
    int64_t size = width * (int64_t)sizeof(T);
    for (int64_t i = 0; i < count; i++) {
        prefetch_bytes((uintptr_t)(out + moves[i + MOVES_AHEAD].to * size), size);
        if (size >= CACHE_LINE) prefetch_bytes((uintptr_t)(data + moves[i + MOVES_AHEAD].from * size), size);
        NAMED(combine_row)(reduction, (T *)out + moves[i].to * width, (const T *)data + moves[i].from * width, width);
    }
}

INLINE void NAMED(scatter)(char *out, const char *data, const Move *moves, int64_t count, Reduction reduction,
                           int64_t row_width) {
#define CALL(width, fixed) NAMED(scatter_of)(out, data, moves, count, reduction, width)
    BY_WIDTH(row_width, IS_FLOAT && reduction == SUM, CALL);
#undef CALL
}

INLINE int64_t NAMED(scatter_scalars)(T *out, const T *data, Ints ids, int64_t limit, Reduction reduction) {
    int64_t i = 0;
    for (int64_t id; i < ids.count && is_below(id = int_at(ids, i), limit); i++)
        out[id] = NAMED(combine)(reduction, out[id], data[i]);
    return i;
}

INLINE bool NAMED(broadcast)(const Broadcast *job, int64_t at, int64_t end, Reduction reduction) {
    const int64_t block = job->block, repeats = job->repeats;
    const T *little = (const T *)job->little;
    int64_t item = at ? at / repeats % block : 0, done = at ? at % repeats : 0;
    for (int64_t count; at < end; at += count) {
        const T *large = (const T *)job->large + at;
        T *out = (T *)job->out + at;
        if (repeats == 1) {
            count = LESSER(block - item, end - at);
            VECTOR_LOOP
            for (int64_t i = 0; i < count; i++) out[i] = NAMED(combine)(reduction, large[i], little[item + i]);
            item = 0;
        } else {
            count = LESSER(repeats - done, end - at);
            const T value = little[item];
            VECTOR_LOOP
            for (int64_t i = 0; i < count; i++) out[i] = NAMED(combine)(reduction, large[i], value);
            done = 0;
            if (++item == block) item = 0;
        }
    }
    return true;
}

#define DEFINE_LOOPS(reduction, isa, TARGET)                                                                           \
    TARGET static bool NAMED(reduce_##reduction##_##isa)(const void *job, int64_t begin, int64_t end) {                \
        return NAMED(reduce_rows)(job, begin, end, reduction);                                                         \
    }                                                                                                                  \
    TARGET static bool NAMED(broadcast_##reduction##_##isa)(const void *job, int64_t begin, int64_t end) {             \
        return NAMED(broadcast)(job, begin, end, reduction);                                                           \
    }                                                                                                                  \
    TARGET static void NAMED(scatter_##reduction##_##isa)(char *out, const char *data, const Move *moves,              \
                                                          int64_t count, int64_t width) {                              \
        NAMED(scatter)(out, data, moves, count, reduction, width);                                                     \
    }                                                                                                                  \
    static int64_t NAMED(scalars_##reduction##_##isa)(void *out, const void *data, Ints ids, int64_t limit) {          \
        return NAMED(scatter_scalars)(out, data, ids, limit, reduction);                                               \
    }
#define LIST_LOOPS(reduction, isa, TARGET)                                                                             \
    {NAMED(reduce_##reduction##_##isa), reduction <= PROD ? NAMED(broadcast_##reduction##_##isa) : NULL,               \
     NAMED(scatter_##reduction##_##isa), NAMED(scalars_##reduction##_##isa), sizeof(T), NAMED(starts) + reduction,     \
     NAMED(empties) + reduction},
#define FOR_EACH_REDUCTION(X, isa, TARGET)                                                                             \
    X(SUM, isa, TARGET) X(PROD, isa, TARGET) X(MINIMUM, isa, TARGET) X(MAXIMUM, isa, TARGET)
#define PLAIN

FOR_EACH_REDUCTION(DEFINE_LOOPS, baseline, PLAIN)
#ifdef WITH_AVX2
FOR_EACH_REDUCTION(DEFINE_LOOPS, avx2, WITH_AVX2)
#endif

static const Fold NAMED(folds)[][REDUCTIONS] = {
    {FOR_EACH_REDUCTION(LIST_LOOPS, baseline, PLAIN)},
#ifdef WITH_AVX2
    {FOR_EACH_REDUCTION(LIST_LOOPS, avx2, PLAIN)},
#endif
};

#undef T
#undef UNSIGNED
#undef NAMED
#undef HIGHEST
#undef IS_FLOAT
#undef WRAPPING
