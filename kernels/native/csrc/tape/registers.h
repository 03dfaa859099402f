/* Registers, which hold a tile of floats, and the arithmetic on them. */

/* It may point into an operand, which spares a copy. With a `step` of 0, each row is one vector of equal lanes. */
typedef struct {
    const float *data;
    int64_t row_stride, step;
} Register;

/* Where a result goes. */
typedef struct {
    float *data;
    int64_t row_stride, rows, width;
} Block;

/* Records go by address: a copy of one that was just written would wait for all the stores of the loop before. */
typedef void (*Arithmetic)(const Block *out, const Register *a, const Register *b, const Register *c);

INLINE bool is_flat(const Register *x, int64_t width) { return x->row_stride == x->step * width; }

#define DEFINE_LOOP(name, ...)                                                                                         \
    static void loop_##name(const Block *out, const Register *first, const Register *second, const Register *third) {  \
        const int64_t a_step = first->step * LANES, b_step = second->step * LANES, c_step = third->step * LANES;       \
        for (int64_t row = 0; row < out->rows; row++) {                                                                \
            const float *a = first->data + row * first->row_stride, *b = second->data + row * second->row_stride;      \
            const float *c = third->data + row * third->row_stride;                                                    \
            float *target = out->data + row * out->row_stride;                                                         \
            int64_t left = out->width;                                                                                 \
            TWICE_UNROLLED                                                                                             \
            for (; left >= LANES; left -= LANES, target += LANES, a += a_step, b += b_step, c += c_step) {             \
                store(target, v_##name(ARGUMENTS(load, __VA_ARGS__)));                                                 \
            }                                                                                                          \
            if (left) store_first(target, v_##name(ARGUMENTS(LOAD_LEFT, __VA_ARGS__)), left);                          \
        }                                                                                                              \
    }
#define LOAD_LEFT(source) load_first(source, left)
#define ARGUMENTS(read, count) ARGUMENTS_##count(read)
#define ARGUMENTS_1(read) read(a)
#define ARGUMENTS_2(read) read(a), read(b)
#define ARGUMENTS_3(read) read(a), read(b), read(c)
#define DEFINE_UNARY(name) DEFINE_LOOP(name, 1)
#define DEFINE_BINARY(name) DEFINE_LOOP(name, 2)
FOR_EACH_UNARY(DEFINE_UNARY)
FOR_EACH_BINARY(DEFINE_BINARY)
DEFINE_LOOP(select, 3)

#define UNARY_HALF(name) INLINE Vector half_##name(Vector a, Vector b) { return (void)b, v_##name(a); }
#define BINARY_HALF(name) INLINE Vector half_##name(Vector a, Vector b) { return v_##name(a, b); }
FOR_EACH_UNARY(UNARY_HALF)
FOR_EACH_BINARY(BINARY_HALF)
INLINE Vector half_rsub(Vector a, Vector b) { return b - a; }
#define DEFINE_PAIR(first, second)                                                                                     \
    INLINE Vector v_##first##_then_##second(Vector a, Vector b, Vector c) {                                            \
        return half_##second(half_##first(a, b), c);                                                                   \
    }                                                                                                                  \
    DEFINE_LOOP(first##_then_##second, 3)
FOR_EACH_PAIR(DEFINE_PAIR)

INLINE Vector v_copy(Vector x) { return x; }
DEFINE_UNARY(copy)

#define LIST_LOOP(name) [OP_##name] = loop_##name,
#define LIST_PAIR(first, second) LIST_LOOP(first##_then_##second)
static const Arithmetic arithmetic[OPCODE_COUNT] = {FOR_EACH_UNARY(LIST_LOOP) FOR_EACH_BINARY(LIST_LOOP)
                                                        FOR_EACH_PAIR(LIST_PAIR) LIST_LOOP(select) LIST_LOOP(copy)};

INLINE void apply(Opcode code, Block out, const Register *a, const Register *b, const Register *c) {
    bool is_one_run = out.row_stride == out.width && is_flat(a, out.width) && is_flat(b, out.width) && is_flat(c, out.width);
    Block loops = {out.data, out.row_stride, is_one_run ? 1 : out.rows, is_one_run ? out.rows * out.width : out.width};
    arithmetic[code](&loops, a, b, c);
}

/* Floats add up within a stretch, and stretches in a double, so that the error does not grow with the length. */
#define SUMMED_STRETCH 1024

INLINE double sum_of(const float *x, int64_t step, int64_t count) {
    double total = 0;
    int64_t i = 0;
    while (count - i >= LANES) {
        Vector even = {0}, odd = {0};
        int64_t stop = LESSER(count, i + SUMMED_STRETCH);
        for (; i + 2 * LANES <= stop; i += 2 * LANES) even += load(x + i * step), odd += load(x + (i + LANES) * step);
        if (i + LANES <= stop) even += load(x + i * step), i += LANES;
        total += sum_of_lanes(even + odd);
    }
    for (; i < count; i++) total += x[i * step];
    return total;
}

INLINE float max_of(const float *x, int64_t step, int64_t count) {
    float largest = -INFINITY;
    bool has_nan = false;
    if (count < LANES) {
        for (int64_t i = 0; i < count; i++) has_nan |= isnan(x[i * step]), largest = GREATER(x[i * step], largest);
        return has_nan ? NAN : largest;
    }
    Vector even = load(x + (count - LANES) * step), odd = load(x);
    Bits nans = (even != even) | (odd != odd);
    for (int64_t i = count / LANES % 2 * LANES; i + 2 * LANES <= count; i += 2 * LANES) {
        Vector first = load(x + i * step), second = load(x + (i + LANES) * step);
        nans |= (first != first) | (second != second);
        even = at_least(first, even), odd = at_least(second, odd);
    }
    return is_any(nans) ? NAN : largest_lane(at_least(even, odd));
}
