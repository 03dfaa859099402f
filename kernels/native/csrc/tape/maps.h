/* Cuts a stage that has no product into tasks and tiles. Sums are cut by the sizes alone, and their parts added up in
 * order, so no result depends on the number of threads. */

#define WIDEST_TILE 4096
#define CROSSING_TILE_WIDTH 64 /* A transposed operand is read best in tiles that are nearly square. */
#define WINDOW_TILE_WIDTH 160  /* So that a tile has several places for each load of the weights. */
#define FLOATS_PER_TASK 8192
#define MOST_SUMMED_PARTS 32

/* A task is one part of one group of rows, in one block of columns. */
typedef struct {
    Frame frame;
    int64_t tile_rows, tile_width, blocks, group, parts, part_rows;
} MapJob;

static bool run_map_task(const void *argument, int64_t task, char *scratch) {
    const MapJob *job = argument;
    Frame frame = job->frame;
    int64_t block = task % job->blocks, part = task / job->blocks;
    int64_t group_start = part / job->parts * job->group, start = group_start + part % job->parts * job->part_rows;
    int64_t stop = LESSER(start + job->part_rows, group_start + job->group);
    Tile tile = {.first_column = block * job->tile_width};
    tile.width = LESSER(job->tile_width, frame.stage->width - tile.first_column);
    frame.buffers = (float *)scratch;
    if (frame.totals) frame.totals += task, frame.column_sums += part * rounded_up(frame.stage->width, 16);
    for (tile.first_row = start; tile.first_row < stop; tile.first_row += tile.rows) {
        tile.rows = rows_in_tile(frame.stage, tile.first_row, LESSER(job->tile_rows, stop - tile.first_row));
        if (!run_tile(&frame, &tile)) return false;
    }
    return true;
}

static bool run_listed_rows(const MapJob *job, const Frame *frame, const int64_t *list, int64_t count) {
    bool is_run = list[count - 1] - list[0] == count - 1;
    Tile tile = {.first_row = list[0], .rows = count, .list = is_run ? NULL : list};
    for (; tile.first_column < frame->stage->width; tile.first_column += job->tile_width) {
        tile.width = LESSER(job->tile_width, frame->stage->width - tile.first_column);
        if (!run_tile(frame, &tile)) return false;
    }
    return true;
}

/* A task owns a range of the sums, and does the rows that go there in their order. The first also does those dropped. */
static bool run_scatter_task(const void *argument, int64_t task, char *scratch) {
    const MapJob *job = argument;
    Frame frame = job->frame;
    const Stage *stage = frame.stage;
    const Op *op = &stage->ops[stage->scatter];
    const Operand *sums = &stage->operands[op->b], *ids = &stage->operands[op->c];
    int64_t segments = sums->rows.dims[0], width = op->is_per_row ? 1 : stage->width, stride = sums->rows.strides[0];
    int64_t low = segments / job->parts * task, high = task + 1 < job->parts ? low + segments / job->parts : segments;
    float *base = (float *)frame.slots[sums->slot] + sums->offset;
    for (int64_t id = low; id < high; id++) fill_floats(base + id * stride, 0, width);
    frame.buffers = (float *)scratch;
    int64_t list[MAX_TILE_ROWS], count = 0;
    for (int64_t row = 0; row < stage->rows; row++) {
        int64_t id = index_at(ids, frame.slots, ids->offset + offset_at(&ids->rows, row));
        if (UNLIKELY(id >= segments || (id < 0 && !op->number))) return false;
        list[count] = row;
        count += id < high && (id >= low || task == 0);
        if (count < job->tile_rows) continue;
        if (!run_listed_rows(job, &frame, list, count)) return false;
        count = 0;
    }
    return count == 0 || run_listed_rows(job, &frame, list, count);
}

static void finish_sums(const MapJob *job, int64_t tasks) {
    const Stage *stage = job->frame.stage;
    const float *column_sums = job->frame.column_sums;
    const double *totals = job->frame.totals;
    int64_t stride = rounded_up(stage->width, 16);
    for (const Op *op = stage->ops; op < stage->ops + stage->op_count; op++) {
        if (op->code != OP_column_sum && op->code != OP_total) continue;
        const Operand *home = &stage->operands[op->b];
        float *base = (float *)job->frame.slots[home->slot] + home->offset;
        if (op->code == OP_total) {
            double total = 0;
            for (int64_t task = 0; task < tasks; task++) total += *totals++;
            *base = (float)(total / (double)op->number);
            continue;
        }
        int64_t width = op->is_per_row ? 1 : stage->width;
        for (int64_t group = 0; group < stage->rows / job->group; group++) {
            float *out = base + group * home->rows.strides[0];
            fill_floats(out, 0, width);
            for (int64_t part = 0; part < job->parts; part++, column_sums += stride) add_floats(out, column_sums, 1, width);
            for (int64_t j = 0; j < width && op->number != 1; j++) out[j] /= (float)op->number;
        }
    }
}

static bool run_with_sums(MapJob *job, Crew *crew, int64_t tasks, int64_t scratch_bytes) {
    const Stage *stage = job->frame.stage;
    int64_t columns = 0, totals = 0;
    for (int i = 0; i < stage->op_count; i++) {
        columns += stage->ops[i].code == OP_column_sum;
        totals += stage->ops[i].code == OP_total;
    }
    job->frame.totals_stride = tasks;
    job->frame.sums_stride = tasks / job->blocks * rounded_up(stage->width, 16);
    size_t totals_bytes = (size_t)rounded_up(totals * tasks, 8) * sizeof(double);
    size_t bytes = totals_bytes + (size_t)(columns * job->frame.sums_stride) * sizeof(float);
    char *partial = buffer_new(bytes);
    if (!partial) return false;
    job->frame.totals = memset(partial, 0, bytes);
    job->frame.column_sums = (float *)(partial + totals_bytes);
    if (!columns) job->frame.sums_stride = 0;
    bool is_done = crew_run(crew, run_map_task, job, tasks, stage->cost, scratch_bytes);
    if (is_done) finish_sums(job, tasks);
    buffer_free(partial);
    return is_done;
}

static bool run_map(const Stage *stage, char *const *slots, Crew *crew) {
    MapJob job = {.frame = {.stage = stage, .slots = slots}, .tile_width = stage->width, .blocks = 1, .parts = 1};
    int64_t widest = stage->has_crossing_steps && stage->rows > 1 ? CROSSING_TILE_WIDTH : WIDEST_TILE;
    if (stage->ops[0].code == OP_window_sum && stage->rows > 1) widest = WINDOW_TILE_WIDTH;
    if (!stage->has_row_folds && stage->width > widest) {
        job.tile_width = rounded_up(parts_of(stage->width, parts_of(stage->width, widest)), stage->is_large && widest == WIDEST_TILE ? CHUNK : 16);
        job.blocks = parts_of(stage->width, job.tile_width);
    }
    job.tile_rows = GREATER(1, TILE_FLOATS / job.tile_width);
    job.frame.capacity = capacity_for(job.tile_width);
    int64_t scratch_bytes = stage->register_count * job.frame.capacity * (int64_t)sizeof(float);
    if (stage->scatter != NONE) {
        job.parts = crew_size_for(stage->cost);
        return crew_run(crew, run_scatter_task, &job, job.parts, stage->cost, scratch_bytes);
    }
    job.group = stage->has_sums ? stage->group : stage->rows;
    int64_t groups = stage->rows / job.group;
    job.part_rows = job.blocks > 1 && !stage->has_sums ? job.tile_rows : FLOATS_PER_TASK / job.tile_width;
    if (stage->has_sums) job.part_rows = GREATER(job.part_rows, job.group / parts_of(MOST_SUMMED_PARTS, groups));
    job.part_rows = rounded_up(GREATER(job.part_rows, 1), job.tile_rows);
    job.parts = parts_of(job.group, job.part_rows);
    int64_t tasks = groups * job.parts * job.blocks;
    if (stage->has_sums) return run_with_sums(&job, crew, tasks, scratch_bytes);
    return crew_run(crew, run_map_task, &job, tasks, stage->cost, scratch_bytes);
}
