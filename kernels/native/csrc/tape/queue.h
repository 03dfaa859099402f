/* Arithmetic on dense operands waits in a queue, and then runs a few vectors at a time through all its ops. So every
 * operand is read and written at once, and memory moves while the arithmetic goes on, as in a compiled loop. */

#define CHUNK (8 * LANES)
#define MOST_QUEUED 32

typedef struct Queued Queued;
typedef void (*ChunkLoop)(const Queued *op, int64_t at);

/* A source whose mask is 0 is one chunk of equal numbers. */
struct Queued {
    ChunkLoop loop;
    float *out;
    const float *sources[3];
    int64_t masks[3];
};

typedef struct {
    int count, constant_count;
    Queued ops[MOST_QUEUED];
    float constants[MOST_QUEUED][CHUNK];
} Queue;

#define DEFINE_CHUNK(name, ...)                                                                                        \
    static void chunk_##name(const Queued *op, int64_t at) {                                                           \
        const float *a = op->sources[0] + (at & op->masks[0]), *b = op->sources[1] + (at & op->masks[1]);              \
        const float *c = op->sources[2] + (at & op->masks[2]);                                                         \
        float *target = op->out + at;                                                                                  \
        UNROLLED                                                                                                       \
        for (int i = 0; i < CHUNK; i += LANES, a += LANES, b += LANES, c += LANES) {                                   \
            store(target + i, v_##name(ARGUMENTS(load, __VA_ARGS__)));                                                 \
        }                                                                                                              \
    }
#define UNARY_CHUNK(name) DEFINE_CHUNK(name, 1)
#define BINARY_CHUNK(name) DEFINE_CHUNK(name, 2)
#define PAIR_CHUNK(first, second) DEFINE_CHUNK(first##_then_##second, 3)
FOR_EACH_UNARY(UNARY_CHUNK)
FOR_EACH_BINARY(BINARY_CHUNK)
FOR_EACH_PAIR(PAIR_CHUNK)
DEFINE_CHUNK(select, 3)
UNARY_CHUNK(copy)

#define LIST_CHUNK(name) [OP_##name] = chunk_##name,
#define LIST_PAIR_CHUNK(first, second) LIST_CHUNK(first##_then_##second)
static const ChunkLoop chunk_loops[OPCODE_COUNT] = {FOR_EACH_UNARY(LIST_CHUNK) FOR_EACH_BINARY(LIST_CHUNK)
                                                        FOR_EACH_PAIR(LIST_PAIR_CHUNK) LIST_CHUNK(select) LIST_CHUNK(copy)};

/* `floats`, the size of the tile, is a multiple of CHUNK if anything is queued. */
INLINE void run_queue(Queue *queue, int64_t floats) {
    const Queued *end = queue->ops + queue->count;
    for (int64_t at = 0; queue->count && at < floats; at += CHUNK) {
        for (const Queued *op = queue->ops; op < end; op++) op->loop(op, at);
    }
    queue->count = 0;
}

/* A register's own buffer may still be in use by what is queued. */
INLINE Register queued_constant(Queue *queue, float value) {
    float *chunk = queue->constants[queue->constant_count++];
    fill_floats(chunk, value, CHUNK);
    return (Register){chunk, 0, 0};
}

INLINE bool is_queued_constant(const Queue *queue, const Register *x) {
    return (uintptr_t)x->data - (uintptr_t)queue->constants < sizeof queue->constants;
}

/* False unless the result and all the sources are single runs of whole chunks. */
INLINE bool enqueue(Queue *queue, Opcode code, Block out, const Register *const sources[3]) {
    if (queue->count == MOST_QUEUED || out.row_stride != out.width) return false;
    Queued *op = &queue->ops[queue->count];
    FULLY_UNROLLED
    for (int i = 0; i < 3; i++) {
        const Register *x = sources[i];
        if (x->step ? x->row_stride != out.width : !is_queued_constant(queue, x)) return false;
        op->sources[i] = x->data, op->masks[i] = -x->step;
    }
    op->loop = chunk_loops[code], op->out = out.data;
    queue->count++;
    return true;
}
