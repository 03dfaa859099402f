/* Products of matrices of different sizes, as the rows of ragged tensors are. */

#define BLOCK_TILE_ROWS 96

typedef struct {
    const Blocks *blocks;
    ProductJob tiles;
} BlockJob;

static bool run_block_task(const void *argument, int64_t task, char *bytes) {
    const BlockJob *job = argument;
    const Blocks *blocks = job->blocks;
    const MatrixBlock *block = blocks->each;
    for (int64_t count = blocks->count; count > 1; count -= count / 2) {
        if (block[count / 2].first_tile <= task) block += count / 2;
    }
    int64_t first_row = (task - block->first_tile) * BLOCK_TILE_ROWS, m = block->rows, k = block->depth, n = block->columns;
    float *scratch = (float *)bytes, *out = blocks->out + block->out_at + first_row * n;
    Block sums = {scratch + job->tiles.sums_at, job->tiles.sums_stride, LESSER(BLOCK_TILE_ROWS, m - first_row), 0};
    if (k == 0) return fill_floats(out, 0, sums.rows * n), true;

    Axes rows = {1, {m}, {blocks->flips_a ? 1 : k}}, depth = {1, {k}, {blocks->flips_a ? m : 1}};
    Product product = {.rows = m, .depth = k, .b_batch = {1, {1}, {0}}, .format = FORMAT_strided};
    product.b = (Operand){.offset = block->b_at, .step = blocks->flips_b ? k : 1, .rows = {1, {k}, {blocks->flips_b ? 1 : n}}};
    for (int64_t column = 0; column < n; column += MOST_COLUMNS) {
        sums.width = LESSER(MOST_COLUMNS, n - column);
        multiply_tile(&job->tiles, &product, (Left){blocks->a + block->a_at, &rows, &depth, first_row}, 0, sums, column, scratch);
        for (int64_t row = 0; row < sums.rows; row++) {
            copy_floats(out + row * n + column, sums.data + row * sums.row_stride, sums.width);
        }
    }
    return true;
}

static bool multiply_blocks(const Blocks *blocks) {
    int64_t tiles = 0;
    double cost = 0;
    for (MatrixBlock *block = blocks->each; block < blocks->each + blocks->count; block++) {
        block->first_tile = tiles;
        tiles += block->columns ? parts_of(block->rows, BLOCK_TILE_ROWS) : 0;
        cost += (double)block->rows * (double)block->columns * ((double)block->depth / 3 + 4);
    }
    char *const slots[] = {(char *)blocks->b};
    const Stage largest = {.product = {.depth = DEPTH_BLOCK}};
    BlockJob job = {blocks, {.stage = &largest, .slots = slots, .tile_rows = BLOCK_TILE_ROWS, .tile_width = MOST_COLUMNS}};
    Crew crew = {0};
    bool is_done = crew_run(&crew, run_block_task, &job, tiles, cost, lay_out_scratch(&job.tiles));
    crew_dismiss(&crew);
    return is_done;
}
