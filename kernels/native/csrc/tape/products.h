/* Cuts a stage that has a product into tiles. Each element is summed in the same order whatever the tiles, so their
 * sizes may follow the number of threads. */

#define DEPTH_BLOCK 256
#define STREAMED_DEPTH_BLOCK 16
#define FEW_ROWS 18
#define MOST_ROWS 192
#define LEAST_ROWS 24
#define MOST_COLUMNS 256
#define MOST_SUMS (48 * 1024)
#define TASKS_PER_THREAD 4
#define PACKED_STRIP 8 /* The floats that a strip of a transposed left operand takes for each of the depth. */

typedef struct {
    const Stage *stage;
    char *const *slots;
    int64_t tile_rows, tile_width, row_tiles, column_tiles;
    int64_t capacity, sums_stride;
    /* Where each part of a thread's scratch starts, in floats. */
    int64_t sums_at, kept_at, panel_at, strips_at;
} ProductJob;

/* The left operand of one tile. */
typedef struct {
    const float *data;
    const Axes *rows, *depth;
    int64_t first_row;
} Left;

/* Part of the depth: whole runs of the left operand, or a piece of one. */
typedef struct {
    int64_t runs, length;
} DepthBlock;

static DepthBlock depth_block(const Axes *depth, int64_t most) {
    int64_t run = depth->dims[depth->rank - 1], runs = count_of(depth) / run;
    if (run > most) return (DepthBlock){1, parts_of(run, parts_of(run, most))};
    return (DepthBlock){parts_of(runs, parts_of(runs, most / run)), run};
}

/* Strips have nearly equal heights, since a low one keeps too few sums going to hide their latency. */
static void pack_strips(const float *source, int64_t step, int64_t rows, int64_t depth, float *strips) {
    int64_t count = parts_of(rows, STRIP_ROWS), low = rows / count, taller = rows % count;
    for (int64_t k = 0; k < depth; k++, source += step) {
        PREFETCH((uintptr_t)source + (uintptr_t)(4 * step) * sizeof(float));
        float *target = strips + k * PACKED_STRIP;
        for (int64_t strip = 0, row = 0; strip < count; row += low + (strip < taller), strip++) {
            if (row + PACKED_STRIP <= rows) memcpy(target, source + row, PACKED_STRIP * sizeof(float));
            else for (int64_t i = row; i < rows; i++) target[i - row] = source[i];
            target += (DEPTH_BLOCK + 2) * PACKED_STRIP;
        }
    }
}

/* Leaves the tile of the product in `sums`, whose rows have room for whole panels. */
static void multiply_tile(const ProductJob *job, const Product *product, Left left, int64_t batch, Block sums,
                          int64_t first_column, float *scratch) {
    int64_t offsets[MOST_ROWS], run_offsets[DEPTH_BLOCK];
    list_offsets(left.rows, left.first_row, sums.rows, 0, offsets);
    int64_t run = left.depth->dims[left.depth->rank - 1], step = left.depth->strides[left.depth->rank - 1];
    int64_t strips = parts_of(sums.rows, STRIP_ROWS), low = sums.rows / strips, taller = sums.rows % strips;
    bool is_strided = product->format == FORMAT_strided;
    /* A wide matrix that is read once goes by fastest a few whole rows at a time. */
    bool is_streamed = is_strided && product->rows <= 2 && product->b.step == 1 && product->b.rows.strides[0] > 128;
    bool packs_left = left.rows->rank == 1 && left.rows->strides[0] == 1 && left.depth->rank == 1 && step > 16 &&
                      sums.width > PANEL_WIDTH;
    DepthBlock block = depth_block(left.depth, is_streamed ? STREAMED_DEPTH_BLOCK : DEPTH_BLOCK);
    /* With few rows the weights are the most to read, so they are read in the order in which they lie. */
    int64_t columns_at_once = !is_strided && sums.rows <= 64 && !packs_left ? PANEL_WIDTH : sums.width;
    Strip strip = {.run_offsets = run_offsets, .step = packs_left ? PACKED_STRIP : step, .sums_stride = sums.row_stride};
    for (int64_t start = 0; start < sums.width; start += columns_at_once) {
        for (int64_t first = 0; first < product->depth; first += strip.runs * strip.run_length) {
            strip.run_length = LESSER(block.length, run - first % run);
            strip.runs = LESSER(block.runs, (product->depth - first) / strip.run_length);
            strip.adds = first > 0;
            for (int64_t i = 0; i < strip.runs; i++) run_offsets[i] = offset_at(left.depth, first + i * run);
            PanelPart part = {.batch = batch, .first = first, .depth = strip.runs * strip.run_length};
            if (packs_left) {
                pack_strips(left.data + offsets[0] + run_offsets[0], step, sums.rows, part.depth, scratch + job->strips_at);
                run_offsets[0] = 0;
            }
            for (int64_t column = start; column < LESSER(start + columns_at_once, sums.width); column += PANEL_WIDTH) {
                part.column = first_column + column;
                part.columns = LESSER(PANEL_WIDTH, sums.width - column);
                Panel panel = find_panel(product, job->slots, part, sums.rows <= FEW_ROWS, scratch + job->panel_at);
                strip.panel = panel.data, strip.panel_stride = panel.stride;
                if (columns_at_once > PANEL_WIDTH) panel.next += (uintptr_t)((product->depth - part.depth) * panel.bytes_per_depth);
                strip.ahead = panel.bytes_per_depth ? panel.next : (uintptr_t)panel.data;
                strip.ahead_step = parts_of(panel.bytes_per_depth, strips);
                int kind = product->format == FORMAT_int8 ? INTEGER_STRIP : 2 * part.columns <= PANEL_WIDTH ? HALF_STRIP : FULL_STRIP;
                for (int64_t i = 0, row = 0; i < strips; i++) {
                    int64_t height = low + (i < taller);
                    const float *packed = scratch + job->strips_at + i * (DEPTH_BLOCK + 2) * PACKED_STRIP;
                    for (int64_t j = 0; j < height; j++) strip.rows[j] = packs_left ? packed + j : left.data + offsets[row + j];
                    strip.sums = sums.data + row * sums.row_stride + column;
                    strip_loops[height][kind](&strip);
                    row += height;
                }
            }
        }
    }
    for (int64_t row = 0; row < sums.rows && product->format == FORMAT_int8 && product->block == 1; row++) {
        float *items = sums.data + row * sums.row_stride;
        for (int64_t j = 0; j < sums.width; j += LANES) store(items + j, to_floats((Bits)load(items + j)));
    }
}

/* Runs the stage's program on the tile of its product, while that is in the cache. */
static bool finish_tile(const ProductJob *job, const Stage *stage, Block sums, int64_t first_row, int64_t first_column,
                        float *scratch) {
    Frame frame = {.stage = stage, .slots = job->slots, .buffers = scratch, .capacity = job->capacity};
    int64_t rows_at_once = GREATER(1, TILE_FLOATS / sums.width);
    Tile tile = {.first_column = first_column, .width = sums.width};
    for (int64_t row = 0; row < sums.rows; row += tile.rows) {
        tile.first_row = first_row + row;
        tile.rows = rows_in_tile(stage, tile.first_row, LESSER(rows_at_once, sums.rows - row));
        frame.product = (Register){sums.data + row * sums.row_stride, sums.row_stride, 1};
        frame.kept = (Block){scratch + job->kept_at + row * job->sums_stride, job->sums_stride, 0, 0};
        if (!run_tile(&frame, &tile)) return false;
    }
    return true;
}

/* Never a multiple of a large power of two, at which rows would evict each other. */
INLINE int64_t stride_for(int64_t width) {
    int64_t stride = rounded_up(width, PANEL_WIDTH);
    return stride % 128 ? stride : stride + 16;
}

static bool run_product_task(const void *argument, int64_t task, char *bytes) {
    const ProductJob *job = argument;
    const Stage *stage = job->stage;
    const Product *product = &stage->product;
    float *scratch = (float *)bytes;
    int64_t first_column = task % job->column_tiles * job->tile_width, row_tile = task / job->column_tiles;
    int64_t batch = row_tile / job->row_tiles, first_row = row_tile % job->row_tiles * job->tile_rows;
    Block sums = {scratch + job->sums_at, job->sums_stride, LESSER(job->tile_rows, product->rows - first_row),
                  LESSER(job->tile_width, stage->width - first_column)};
    const float *a = (const float *)job->slots[product->a.slot] + product->a.offset + offset_at(&product->a_batch, batch);
    multiply_tile(job, product, (Left){a, &product->a.rows, &product->a_depth, first_row}, batch, sums, first_column, scratch);
    if (!finish_tile(job, stage, sums, batch * product->rows + first_row, first_column, scratch)) return false;
    if (!stage->keeps) return true;

    Axes rows = {1, {sums.rows}, {job->sums_stride}}, depth = {1, {stage->width}, {1}};
    stage++;
    sums.width = stage->width, sums.row_stride = stride_for(stage->width);
    multiply_tile(job, &stage->product, (Left){scratch + job->kept_at, &rows, &depth, 0}, batch, sums, 0, scratch);
    return finish_tile(job, stage, sums, batch * product->rows + first_row, 0, scratch);
}

static void cut_evenly(ProductJob *job, int64_t rows, int64_t width) {
    const Stage *stage = job->stage;
    job->tile_rows = rounded_up(parts_of(stage->product.rows, parts_of(stage->product.rows, rows)), STRIP_ROWS);
    job->tile_width = rounded_up(parts_of(stage->width, parts_of(stage->width, width)), PANEL_WIDTH);
    job->row_tiles = parts_of(stage->product.rows, job->tile_rows);
    job->column_tiles = parts_of(stage->width, job->tile_width);
}

static void choose_tiles(ProductJob *job, int64_t threads) {
    const Stage *stage = job->stage;
    const Product *product = &stage->product;
    bool needs_whole_rows = stage->has_row_folds || stage->keeps, is_packed = product->format == FORMAT_panels;
    int64_t width = needs_whole_rows ? stage->width : product->rows <= 2 ? 4 * MOST_COLUMNS : MOST_COLUMNS;
    int64_t rows = MOST_SUMS / LESSER(width, stage->width) / STRIP_ROWS * STRIP_ROWS;
    rows = GREATER(LEAST_ROWS, LESSER(rows, is_packed ? MOST_ROWS / 2 : MOST_ROWS));
    cut_evenly(job, rows, width);
    while (threads > 1) {
        int64_t tasks = product->batch * job->row_tiles * job->column_tiles;
        /* Each tile packs its own operands, so those that need it take as few tiles as keep all threads busy. */
        if (tasks >= threads * TASKS_PER_THREAD || (!is_packed && tasks % threads == 0)) return;
        bool can_narrow = !needs_whole_rows && job->tile_width > PANEL_WIDTH;
        bool can_lower = job->tile_rows > LEAST_ROWS;
        if (can_narrow && (!can_lower || job->tile_width >= job->tile_rows || (is_packed && job->tile_width > 64))) {
            cut_evenly(job, job->tile_rows, rounded_up(job->tile_width / 2, PANEL_WIDTH));
        } else if (can_lower) {
            cut_evenly(job, rounded_up(job->tile_rows / 2, STRIP_ROWS), job->tile_width);
        } else {
            return;
        }
    }
}

/* The bytes of scratch that a thread needs. */
static int64_t lay_out_scratch(ProductJob *job) {
    const Stage *stage = job->stage, *last = stage + stage->keeps;
    int64_t widest = GREATER(job->tile_width, stage->keeps ? last->width : 0);
    job->capacity = capacity_for(widest);
    job->sums_stride = stride_for(job->tile_width);
    job->sums_at = GREATER(stage->register_count, last->register_count) * job->capacity;
    job->kept_at = job->sums_at + rounded_up(job->tile_rows * (rounded_up(widest, PANEL_WIDTH) + 16), 16);
    job->panel_at = job->kept_at + (stage->keeps ? rounded_up(job->tile_rows * job->sums_stride, 16) : 0);
    job->strips_at = job->panel_at + LESSER(DEPTH_BLOCK, GREATER(stage->product.depth, last->product.depth)) * PANEL_WIDTH;
    return (job->strips_at + job->tile_rows / STRIP_ROWS * (DEPTH_BLOCK + 2) * PACKED_STRIP) * (int64_t)sizeof(float);
}

static bool run_product(const Stage *stage, char *const *slots, Crew *crew) {
    ProductJob job = {.stage = stage, .slots = slots};
    double cost = stage->cost + (stage->keeps ? stage[1].cost : 0);
    choose_tiles(&job, crew_size_for(cost));
    int64_t tasks = stage->product.batch * job.row_tiles * job.column_tiles;
    return crew_run(crew, run_product_task, &job, tasks, cost, lay_out_scratch(&job));
}
