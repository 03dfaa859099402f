/* The loops for one float dtype T and one instruction set. bags.c includes this once for each pair. */

/* As an array of scalars, the totals would pass through memory before and after every bag. */
typedef T NAMED(Vector) __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(T)), may_alias));

/* For rows of `lines` cache lines or a little less. The last line's worth of columns overlaps those before it, which
 * spares a loop over the remainder. */
INLINE TARGET bool NAMED(sum_bags)(const RowReduction *job, int64_t begin, int64_t end, int lines, bool wide) {
    typedef NAMED(Vector) Vector;
    enum { PER_LINE = CACHE_LINE / VECTOR_BYTES };
    const Picks picks = read_picks(job, sizeof(T), wide);
    const int count = lines * PER_LINE;
#define EACH_VECTOR(v) _Pragma("GCC unroll 32") for (int v = 0; v < count; v++)
#define OFFSET(v) (v < count - PER_LINE ? v * VECTOR_BYTES : picks.size - (count - v) * VECTOR_BYTES)
    int64_t position = int_at(job->splits, begin);
    for (int64_t r = begin; r < end; r++) {
        const int64_t stop = int_at(job->splits, r + 1);
        if (UNLIKELY(!is_span(position, stop, picks.indices.count))) return false;
        const int64_t length = stop - position;
        char *out = job->out + r * picks.size;
        if (!length) {
            for (int64_t c = 0; c < job->width; c++) ((T *)out)[c] = *(const T *)job->empty;
            continue;
        }
        Vector totals[MAX_LINES * PER_LINE];
        EACH_VECTOR(v) totals[v] = (Vector){0};
        do {
            const Stretch stretch = next_stretch(&picks, position, stop);
            do {
                prefetch_picks(&picks, position, stretch, lines);
                const int64_t index = int_at(picks.indices, position);
                if (UNLIKELY(!is_below(index, picks.rows))) return false;
                const char *row = picks.data + index * picks.stride;
                EACH_VECTOR(v) totals[v] += *(const Vector *)(row + OFFSET(v));
            } while (++position < stretch.stop);
        } while (position < stop);
        if (job->averages) {
            EACH_VECTOR(v) totals[v] /= (T)length;
        }
        if (job->streams) {
            EACH_VECTOR(v) {
                const Vector total = totals[v];
                write_slice(out + OFFSET(v), (const char *)&total, VECTOR_BYTES, true);
            }
        } else {
            EACH_VECTOR(v) *(Vector *)(out + OFFSET(v)) = totals[v];
        }
    }
#undef EACH_VECTOR
#undef OFFSET
    end_writes(job->streams);
    return true;
}

/* One function for each size, since in a shared one the compiler runs out of registers. */
#define DEFINE_LOOP(lines)                                                                                             \
    TARGET static bool NAMED(sum_bags_##lines)(const void *job, int64_t begin, int64_t end) {                          \
        return ((const RowReduction *)job)->indices.wide ? NAMED(sum_bags)(job, begin, end, lines, true)               \
                                                         : NAMED(sum_bags)(job, begin, end, lines, false);             \
    }
#define LIST_LOOP(lines) NAMED(sum_bags_##lines),
FOR_EACH_SIZE(DEFINE_LOOP)
static const Task NAMED(loops)[MAX_LINES] = {FOR_EACH_SIZE(LIST_LOOP)};

#undef DEFINE_LOOP
#undef LIST_LOOP
#undef T
#undef NAMED
