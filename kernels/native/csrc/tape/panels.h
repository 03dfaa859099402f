/* Gives the strips a panel of the right operand: where it lies if they can read it there, and else in a buffer that
 * stays in the nearest cache. So quantised weights are only ever widened a few kilobytes at a time. */

typedef struct {
    const float *data;
    int64_t stride;
    uintptr_t next; /* Where the panel after it starts in memory, if that is one stretch. */
    int64_t bytes_per_depth;
} Panel;

/* Rows [first, first + depth) of the columns from `column` on, of which `columns` exist. */
typedef struct {
    int64_t batch, first, depth, column, columns;
} PanelPart;

static Panel strided_panel(const Product *product, char *const *slots, PanelPart part, bool is_read_once, float *buffer) {
    int64_t stride = product->b.rows.strides[0], step = product->b.step;
    const float *source = (const float *)slots[product->b.slot] + product->b.offset;
    source += offset_at(&product->b_batch, part.batch) + part.first * stride + part.column * step;
    if (step == 1 && is_read_once && (part.columns == PANEL_WIDTH || part.columns == PANEL_WIDTH / 2)) {
        return (Panel){source, stride, 0, 0};
    }
    if (step == 1 && part.columns == PANEL_WIDTH) {
        for (int64_t k = 0; k < part.depth; k++) {
            PREFETCH((uintptr_t)(source + k * stride) + 2 * PANEL_WIDTH * sizeof(float) - 1);
            for (int v = 0; v < PANEL_WIDTH; v += LANES) store(buffer + k * PANEL_WIDTH + v, load(source + k * stride + v));
        }
        return (Panel){buffer, PANEL_WIDTH, 0, 0};
    }
    if (part.columns < PANEL_WIDTH) fill_floats(buffer, 0, part.depth * PANEL_WIDTH);
    if (step == 1) {
        for (int64_t k = 0; k < part.depth; k++) copy_floats(buffer + k * PANEL_WIDTH, source + k * stride, part.columns);
    } else if (stride == 1) {
        transpose(source, step, part.columns, part.depth, buffer, PANEL_WIDTH);
    } else {
        for (int64_t k = 0; k < part.depth; k++) {
            for (int64_t j = 0; j < part.columns; j++) buffer[k * PANEL_WIDTH + j] = source[k * stride + j * step];
        }
    }
    return (Panel){buffer, PANEL_WIDTH, 0, 0};
}

static void widen_pairs(const int8_t *source, const float *zeros, int64_t depth, float *buffer) {
    typedef int16_t Halves __attribute__((vector_size(VECTOR_BYTES)));
    for (int64_t k = 0; k < depth; k++) {
        for (int v = 0; v < PANEL_WIDTH; v += LANES) {
            Halves pairs = (Halves)load_signed_pairs(source + 2 * (k * PANEL_WIDTH + v)) - (Halves)load(zeros + v);
            store(buffer + k * PANEL_WIDTH + v, (Vector)pairs);
        }
    }
}

INLINE void dequantise(const bool has_nibbles, const uint8_t *panel, const float *blocks, int64_t block, PanelPart part,
                       float *buffer) {
    for (int64_t k = part.first, stop = part.first + part.depth; k < stop;) {
        const float *zeros = blocks + k / block * 2 * PANEL_WIDTH, *scales = zeros + PANEL_WIDTH;
        int64_t block_stop = LESSER(stop, (k / block + 1) * block);
        for (int v = 0; v < PANEL_WIDTH; v += LANES) {
            const Vector zero = load(zeros + v), scale = load(scales + v);
            float *out = buffer + (k - part.first) * PANEL_WIDTH + v;
            for (int64_t i = k; i < block_stop; i++, out += PANEL_WIDTH) {
                Bits numbers = load_bytes(panel + (has_nibbles ? i / 2 : i) * PANEL_WIDTH + v);
                if (has_nibbles && i % 2 == 0 && i + 1 < block_stop) {
                    store(out, (to_floats(numbers & 15) - zero) * scale);
                    i++, out += PANEL_WIDTH;
                }
                if (has_nibbles) numbers = i % 2 ? numbers >> 4 : numbers & 15;
                store(out, (to_floats(numbers) - zero) * scale);
            }
        }
        k = block_stop;
    }
}

static Panel find_panel(const Product *product, char *const *slots, PanelPart part, bool is_read_once, float *buffer) {
    if (product->format == FORMAT_strided) return strided_panel(product, slots, part, is_read_once, buffer);
    static const int64_t half_bytes[] = {[FORMAT_panels] = 8, [FORMAT_int8] = 4, [FORMAT_nibbles] = 1, [FORMAT_bytes] = 2};
    int64_t bytes_per_depth = PANEL_WIDTH * half_bytes[product->format] / 2, index = part.column / PANEL_WIDTH;
    const char *start = slots[product->b.slot] + offset_at(&product->b_batch, part.batch);
    start += index * product->depth * bytes_per_depth;
    const char *source = start + part.first * bytes_per_depth;
    Panel panel = {buffer, PANEL_WIDTH, (uintptr_t)source + (uintptr_t)(part.depth * bytes_per_depth), bytes_per_depth};
    if (product->format == FORMAT_panels) {
        panel.data = (const float *)source;
        return panel;
    }
    const float *extra = (const float *)slots[product->extra_slot];
    if (product->format == FORMAT_int8) {
        widen_pairs((const int8_t *)source, extra + part.column, part.depth, buffer);
        return panel;
    }
    extra += 2 * part.column * parts_of(product->depth, product->block);
    if (product->format == FORMAT_nibbles) dequantise(true, (const uint8_t *)start, extra, product->block, part, buffer);
    else dequantise(false, (const uint8_t *)start, extra, product->block, part, buffer);
    return panel;
}
