/* Runs a stage's program on one tile. */

#define TILE_FLOATS 1024
/* Shorter rows are copied end to end, since going from row to row would cost more than the copy. */
#define WIDE (4 * LANES)
#define PREFETCHED_BYTES 512

/* Rows `first_row` on, or else those in `list`; and `width` columns from `first_column`. */
typedef struct {
    int64_t first_row, rows, first_column, width;
    const int64_t *list;
} Tile;

typedef struct {
    const Stage *stage;
    char *const *slots;
    float *buffers; /* One of `capacity` floats for each register. */
    int64_t capacity;
    Register product;
    Block kept;
    float *column_sums; /* For each such op, a row of partial sums; the rows are `sums_stride` apart. */
    double *totals;     /* Likewise, one number. */
    int64_t sums_stride, totals_stride;
} Frame;

INLINE int64_t capacity_for(int64_t width) { return rounded_up(GREATER(width, TILE_FLOATS), 16) + 16; }

INLINE int64_t rows_in_tile(const Stage *stage, int64_t first_row, int64_t most) {
    return stage->run ? LESSER(most, stage->run - first_row % stage->run) : most;
}

/* Where an operand's rows of a tile start: at even steps if `is_even`, and otherwise at `offsets`. */
typedef struct {
    bool is_even;
    int64_t first, stride;
    int64_t offsets[MAX_TILE_ROWS];
} Starts;

INLINE int64_t start_at(const Starts *starts, int64_t row) {
    return starts->is_even ? starts->first + row * starts->stride : starts->offsets[row];
}

static void list_offsets(const Axes *axes, int64_t first, int64_t count, int64_t base, int64_t *offsets) {
    int64_t inner = axes->dims[axes->rank - 1], stride = axes->strides[axes->rank - 1];
    for (int64_t i = 0, position = first % inner; i < count; position = 0) {
        int64_t offset = base + offset_at(axes, first + i);
        for (; i < count && position < inner; i++, position++, offset += stride) offsets[i] = offset;
    }
}

INLINE void find_starts(const Operand *operand, const Tile *tile, int64_t first_column, Starts *starts) {
    const Axes *axes = &operand->rows;
    int64_t base = operand->offset + first_column * operand->step, inner = axes->dims[axes->rank - 1];
    starts->stride = axes->strides[axes->rank - 1];
    starts->is_even = axes->rank == 1 ? !tile->list || !starts->stride
                                      : !tile->list && tile->first_row % inner + tile->rows <= inner;
    if (starts->is_even) {
        starts->first = base + offset_at(axes, tile->first_row);
    } else if (tile->list) {
        for (int64_t i = 0; i < tile->rows; i++) starts->offsets[i] = base + offset_at(axes, tile->list[i]);
    } else {
        list_offsets(axes, tile->first_row, tile->rows, base, starts->offsets);
    }
}

#define CONVERT(T, target, value)                                                                                      \
    for (int64_t row = 0; row < rows; row++) {                                                                         \
        T *items = (T *)data + start_at(starts, row);                                                                  \
        if (step == 1) for (int64_t j = 0, at = 0; j < width; j++, at++) target = value;                               \
        else for (int64_t j = 0, at = 0; j < width; j++, at += step) target = value;                                   \
    }                                                                                                                  \
    break

static void convert_rows(Type type, char *data, const Starts *starts, int64_t step, float *RESTRICT floats,
                         int64_t stride, int64_t rows, int64_t width) {
    switch (type) {
        case TYPE_float32: CONVERT(const float, floats[row * stride + j], items[at]);
        case TYPE_bool: CONVERT(const uint8_t, floats[row * stride + j], items[at] != 0);
        case TYPE_uint8: CONVERT(const uint8_t, floats[row * stride + j], items[at]);
        case TYPE_int8: CONVERT(const int8_t, floats[row * stride + j], items[at]);
        case TYPE_int16: CONVERT(const int16_t, floats[row * stride + j], items[at]);
        case TYPE_int32: CONVERT(const int32_t, floats[row * stride + j], (float)items[at]);
        default: CONVERT(const int64_t, floats[row * stride + j], (float)items[at]);
    }
}

/* A program makes a number whole and clips it before it is stored as an integer. */
static void store_rows(const Operand *operand, char *data, const Starts *starts, const Register *source, int64_t rows,
                       int64_t width) {
    const Register x = *source;
    const int64_t step = operand->step;
    const float *RESTRICT floats = x.data;
    if (operand->type == TYPE_float32 && step == 1 && x.step == 1 && width > 1) {
        for (int64_t row = 0; row < rows; row++) {
            copy_floats((float *)data + start_at(starts, row), floats + row * x.row_stride, width);
        }
        return;
    }
    /* With a step of 0, a row is one number. Apart, each loop is simple enough to be vectorised. */
#define STORE_ALL(value)                                                                                               \
    switch (operand->type) {                                                                                           \
        case TYPE_float32: CONVERT(float, items[at], value);                                                           \
        case TYPE_bool: CONVERT(uint8_t, items[at], value != 0);                                                       \
        case TYPE_uint8:                                                                                               \
        case TYPE_int8: CONVERT(uint8_t, items[at], (uint8_t)(int32_t)value);                                          \
        case TYPE_int16: CONVERT(int16_t, items[at], (int16_t)(int32_t)value);                                         \
        default: CONVERT(int32_t, items[at], (int32_t)value);                                                          \
    }
    if (x.step) STORE_ALL(floats[row * x.row_stride + j])
    else STORE_ALL(floats[row * x.row_stride])
#undef STORE_ALL
}

/* Whether a register can stand for rows that are this far apart. */
INLINE bool can_point(const Operand *operand, const Starts *starts, int64_t rows, int64_t width) {
    bool is_dense = operand->type == TYPE_float32 && starts->is_even && (operand->step == 1 || width == 1);
    return is_dense && (width >= WIDE || starts->stride == width || rows == 1);
}

INLINE Register whole(Block block) { return (Register){block.data, block.row_stride, 1}; }

INLINE Register repeated(float value, float *buffer) {
    store(buffer, splat(value));
    return (Register){buffer, 0, 0};
}

INLINE Register load_rows(const Operand *operand, char *data, const Starts *starts, Block out, float *buffer) {
    const float *floats = (const float *)data;
    if (can_point(operand, starts, out.rows, out.width)) {
        return (Register){floats + starts->first, out.rows == 1 ? out.width : starts->stride, 1};
    }
    if (operand->type != TYPE_float32) {
        convert_rows(operand->type, data, starts, operand->step, out.data, out.row_stride, out.rows, out.width);
    } else if (starts->is_even && starts->stride == 0 && (operand->step == 0 || out.width == 1)) {
        return repeated(floats[starts->first], buffer);
    } else if (operand->step == 0 && out.width >= WIDE) {
        for (int64_t row = 0; row < out.rows; row++) store(buffer + row * LANES, splat(floats[start_at(starts, row)]));
        return (Register){buffer, LANES, 0};
    } else if (out.width == 1) {
        for (int64_t row = 0; row < out.rows; row++) out.data[row * out.row_stride] = floats[start_at(starts, row)];
    } else if (operand->step == 1) {
        for (int64_t row = 0; row < out.rows; row++) {
            copy_floats(out.data + row * out.row_stride, floats + start_at(starts, row), out.width);
        }
    } else if (starts->is_even && starts->stride == 1 && operand->step != 0) {
        transpose(floats + starts->first, operand->step, out.width, out.rows, out.data, out.row_stride);
    } else {
        convert_rows(TYPE_float32, data, starts, operand->step, out.data, out.row_stride, out.rows, out.width);
    }
    return whole(out);
}

INLINE void prefetch_row(const char *data, int64_t offset, int64_t width) {
    uintptr_t start = (uintptr_t)data + (uintptr_t)offset * sizeof(float);
    int64_t bytes = LESSER(width * (int64_t)sizeof(float), PREFETCHED_BYTES);
    for (int64_t at = 0; at < bytes; at += CACHE_LINE) PREFETCH(start + (uintptr_t)at);
    PREFETCH(start + (uintptr_t)bytes - 1);
}

/* Turns the starts of the indices into those of the table's rows. */
static bool look_up(const Frame *frame, const Op *op, const Tile *tile, int64_t column, int64_t width, Starts *starts) {
    const Operand *table = &frame->stage->operands[op->a], *ids = &frame->stage->operands[op->b];
    const char *data = frame->slots[table->slot];
    int64_t base = table->offset + column * table->step, stride = table->rows.strides[0];
    bool prefetches = table->type == TYPE_float32 && width > 1;
    find_starts(ids, tile, 0, starts);
    for (int64_t row = 0; row < tile->rows; row++) {
        int64_t index = index_at(ids, frame->slots, start_at(starts, row));
        if (UNLIKELY((uint64_t)index >= (uint64_t)table->rows.dims[0])) return false;
        starts->offsets[row] = base + index * stride;
        if (prefetches) prefetch_row(data, starts->offsets[row], width);
    }
    starts->is_even = false;
    return true;
}

INLINE void fold_window(const int vectors, bool is_max, const float *x, const int64_t *taps, int64_t count,
                        const float *weights, int64_t weights_stride, float *out, int64_t left) {
#define READ(source) (left < LANES ? load_first(source, left) : load(source))
    Vector results[4];
    for (int v = 0; v < vectors; v++) results[v] = splat(is_max ? -INFINITY : 0);
    for (int64_t tap = 0; tap < count; tap++) {
        for (int v = 0; v < vectors; v++) {
            Vector next = READ(x + taps[tap] + v * LANES);
            if (is_max) results[v] = v_max(next, results[v]);
            else if (weights) results[v] = fused(next, READ(weights + tap * weights_stride + v * LANES), results[v]);
            else results[v] += next;
        }
    }
    for (int v = 0; v < vectors; v++) {
        if (left < LANES) store_first(out, results[v], left);
        else store(out + v * LANES, results[v]);
    }
#undef READ
}

INLINE void fold_windows(bool is_max, const float *x, const Starts *starts, const int64_t *taps, int64_t count,
                         const float *weights, int64_t stride, Block out) {
    for (int64_t row = 0; row < out.rows; row++) {
        const float *corner = x + start_at(starts, row);
        float *target = out.data + row * out.row_stride;
        int64_t j = 0;
#define FOLD(vectors, left) fold_window(vectors, is_max, corner + j, taps, count, weights ? weights + j : NULL, stride, target + j, left)
        for (; j + 4 * LANES <= out.width; j += 4 * LANES) FOLD(4, LANES);
        for (; j + 2 * LANES <= out.width; j += 2 * LANES) FOLD(2, LANES);
        for (; j + LANES <= out.width; j += LANES) FOLD(1, LANES);
        if (j < out.width) FOLD(1, out.width - j);
#undef FOLD
    }
}

/* The commonest depthwise window, whose weights fit in registers. */
INLINE void weigh_nine_taps(const float *x, const Starts *starts, const int64_t *taps, const float *weights,
                            int64_t stride, Block out) {
    for (int64_t j = 0; j < out.width; j += LANES) {
        Vector factors[9];
        FULLY_UNROLLED
        for (int tap = 0; tap < 9; tap++) factors[tap] = load(weights + tap * stride + j);
        for (int64_t row = 0; row < out.rows; row++) {
            const float *corner = x + start_at(starts, row) + j;
            Vector sum = {0};
            FULLY_UNROLLED
            for (int tap = 0; tap < 9; tap++) sum = fused(load(corner + taps[tap]), factors[tap], sum);
            store(out.data + row * out.row_stride + j, sum);
        }
    }
}

INLINE void run_window(const Frame *frame, const Op *op, const Tile *tile, Block out, Starts *starts) {
    const Operand *operands = frame->stage->operands, *source = &operands[op->a];
    const float *x = (const float *)frame->slots[source->slot];
    int64_t taps[MAX_TAPS], count = count_of(&operands[op->b].rows);
    list_offsets(&operands[op->b].rows, 0, count, 0, taps);
    find_starts(source, tile, tile->first_column, starts);
    if (op->code == OP_window_max) {
        fold_windows(true, x, starts, taps, count, NULL, 0, out);
    } else if (op->c == NONE) {
        fold_windows(false, x, starts, taps, count, NULL, 0, out);
    } else {
        const Operand *filter = &operands[op->c];
        const float *weights = (const float *)frame->slots[filter->slot] + filter->offset + tile->first_column;
        if (count == 9 && out.width % LANES == 0) weigh_nine_taps(x, starts, taps, weights, filter->rows.strides[0], out);
        else if (weights) fold_windows(false, x, starts, taps, count, weights, filter->rows.strides[0], out);
    }
}

INLINE Register spread(Register x, Block out, float *buffer) {
    if (x.step == 0) return repeated(x.data[0], buffer);
    if (out.width >= WIDE) {
        for (int64_t row = 0; row < out.rows; row++) store(buffer + row * LANES, splat(x.data[row]));
        return (Register){buffer, LANES, 0};
    }
    for (int64_t row = 0; row < out.rows; row++) fill_floats(out.data + row * out.row_stride, x.data[row], out.width);
    return whole(out);
}

/* The rows in a scatter's tile have been checked to be in range, or to be dropped. */
static void scatter_rows(const Frame *frame, const Op *op, const Tile *tile, Register x, Starts *starts) {
    const Operand *sums = &frame->stage->operands[op->b], *ids = &frame->stage->operands[op->c];
    int64_t width = op->is_per_row ? 1 : tile->width, column = op->is_per_row ? 0 : tile->first_column;
    float *base = (float *)frame->slots[sums->slot] + sums->offset + column;
    find_starts(ids, tile, 0, starts);
    for (int64_t row = 0; row < tile->rows; row++) {
        int64_t id = index_at(ids, frame->slots, start_at(starts, row));
        if ((uint64_t)id >= (uint64_t)sums->rows.dims[0]) continue;
        add_floats(base + id * sums->rows.strides[0], x.data + row * x.row_stride, x.step, width);
    }
}

/* The ops that give no register a value. */
static void run_sink(const Frame *frame, const Op *op, const Tile *tile, Register x, int *counts, Starts *starts) {
    int64_t width = op->is_per_row ? 1 : tile->width;
    if (op->code == OP_scatter) {
        scatter_rows(frame, op, tile, x, starts);
    } else if (op->code == OP_keep) {
        if (x.data != frame->kept.data) apply(OP_copy, (Block){frame->kept.data, frame->kept.row_stride, tile->rows, width}, &x, &x, &x);
    } else if (op->code == OP_column_sum) {
        float *sums = frame->column_sums + counts[0]++ * frame->sums_stride + (op->is_per_row ? 0 : tile->first_column);
        for (int64_t row = 0; row < tile->rows; row++) add_floats(sums, x.data + row * x.row_stride, x.step, width);
    } else {
        double *total = frame->totals + counts[1]++ * frame->totals_stride;
        bool is_one_run = is_flat(&x, width);
        for (int64_t row = 0; row < (is_one_run ? 1 : tile->rows); row++) {
            *total += sum_of(x.data + row * x.row_stride, x.step, is_one_run ? tile->rows * width : width);
        }
    }
}

static bool run_tile(const Frame *frame, const Tile *tile) {
    const Stage *stage = frame->stage;
    Register registers[MAX_REGISTERS];
    Starts starts, store_starts;
    int sum_counts[2] = {0, 0};
    Queue queue;
    queue.count = queue.constant_count = 0;
    const int64_t floats = tile->rows * tile->width;
    const bool may_queue = stage->is_large && floats % CHUNK == 0;
    for (const Op *op = stage->ops; op < stage->ops + stage->op_count; op++) {
        const bool queues = may_queue && !op->is_per_row;
        if (!queues || !(chunk_loops[op->code] || op->code == OP_constant || op->code == OP_load)) run_queue(&queue, floats);
        if (op->out == NONE) {
            run_sink(frame, op, tile, registers[op->a], sum_counts, &starts);
            continue;
        }
        int64_t width = op->is_per_row ? 1 : tile->width, column = op->is_per_row ? 0 : tile->first_column;
        float *buffer = frame->buffers + op->out * frame->capacity;
        Block out = {buffer, width, tile->rows, width};
        const Operand *home = op->store == NONE ? NULL : &stage->operands[op->store];
        if (home) {
            find_starts(home, tile, column, &store_starts);
            if (can_point(home, &store_starts, tile->rows, width)) {
                out.data = (float *)frame->slots[home->slot] + store_starts.first;
                out.row_stride = tile->rows == 1 ? width : store_starts.stride;
            }
        } else if (op + 1 < stage->ops + stage->op_count && op[1].code == OP_keep && op[1].a == op->out) {
            out.data = frame->kept.data, out.row_stride = frame->kept.row_stride;
        }
        Register result = whole(out);
        switch (op->code) {
            case OP_constant: {
                uint32_t bits = (uint32_t)op->number;
                float value;
                memcpy(&value, &bits, sizeof value);
                if (queues && queue.constant_count < MOST_QUEUED) result = queued_constant(&queue, value);
                else run_queue(&queue, floats), result = repeated(value, buffer);
                break;
            }
            case OP_size: result = repeated((float)op->number, buffer); break;
            case OP_product: result = frame->product; break;
            case OP_load:
            case OP_gather: {
                const Operand *source = &stage->operands[op->a];
                if (op->code == OP_load) find_starts(source, tile, column, &starts);
                else if (!look_up(frame, op, tile, column, width, &starts)) return false;
                if (!can_point(source, &starts, out.rows, out.width)) run_queue(&queue, floats);
                result = load_rows(source, frame->slots[source->slot], &starts, out, buffer);
                break;
            }
            case OP_window_sum:
            case OP_window_max: run_window(frame, op, tile, out, &starts); break;
            case OP_spread: result = spread(registers[op->a], out, buffer); break;
            case OP_row_sum:
            case OP_row_max: {
                Register x = registers[op->a];
                for (int64_t row = 0; row < tile->rows; row++) {
                    const float *items = x.data + row * x.row_stride;
                    bool is_sum = op->code == OP_row_sum;
                    out.data[row] = is_sum ? (float)sum_of(items, x.step, tile->width) : max_of(items, x.step, tile->width);
                }
                break;
            }
            default: {
                const Register *a = &registers[op->a];
                bool is_unary = op->code < OP_add || op->code == OP_copy;
                const Register *const sources[] = {a, is_unary ? a : &registers[op->b],
                                                   takes_three(op->code) ? &registers[op->c] : a};
                if (queues && enqueue(&queue, op->code, out, sources)) break;
                run_queue(&queue, floats);
                apply(op->code, out, sources[0], sources[1], sources[2]);
            }
        }
        registers[op->out] = result;
        if (home && (out.data == buffer || result.data != out.data)) run_queue(&queue, floats);
        if (home && out.data == buffer) {
            store_rows(home, frame->slots[home->slot], &store_starts, &registers[op->out], tile->rows, width);
        } else if (home && result.data != out.data) {
            apply(OP_copy, out, &registers[op->out], &registers[op->out], &registers[op->out]);
        }
    }
    run_queue(&queue, floats);
    return true;
}
