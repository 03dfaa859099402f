/* Reads a tape from a table of integers, and proves that it stays within its slots. */
#include <stdlib.h>

#include "tape.h"

#define MAX_COUNT ((int64_t)1 << 46) /* Of items or bytes. Products of such numbers are compared as doubles. */
#define SHORTEST_RUN 256 /* In floats. */
#define LARGE_STAGE (16 << 10)
#define MAX_ITEMS (1 << 24)

#define SIZE_OF_TYPE(name, size) size,
static const int64_t item_sizes[] = {FOR_EACH_TYPE(SIZE_OF_TYPE)};

typedef struct {
    const int64_t *next, *end;
    bool is_bad;
    Tape *tape;
    int stage;
} Reader;

static void demand(Reader *reader, bool condition) { reader->is_bad |= !condition; }

/* The next number, or `least` if it is missing or out of range. */
static int64_t take(Reader *reader, int64_t least, int64_t most) {
    bool fits = reader->next < reader->end && least <= *reader->next && *reader->next <= most;
    demand(reader, fits);
    return fits ? *reader->next++ : least;
}

static int take_index(Reader *reader, int least, int count) { return (int)take(reader, least, count - 1); }

/* Drops axes of size 1, and joins those that step as one. */
static void take_axes(Reader *reader, Axes *axes) {
    double count = 1;
    axes->rank = 0;
    for (int64_t left = take(reader, 0, 64); left > 0; left--) {
        int64_t dim = take(reader, 0, MAX_COUNT), stride = take(reader, -MAX_COUNT, MAX_COUNT);
        int last = axes->rank - 1;
        count *= (double)GREATER(dim, 1);
        demand(reader, count <= (double)MAX_COUNT);
        if (dim == 1 || reader->is_bad) continue;
        if (last >= 0 && (double)axes->strides[last] == (double)stride * (double)dim) {
            axes->dims[last] *= dim;
            axes->strides[last] = stride;
        } else if (axes->rank < MAX_AXES) {
            axes->dims[axes->rank] = dim;
            axes->strides[axes->rank++] = stride;
        } else {
            demand(reader, false);
        }
    }
    if (axes->rank == 0) *axes = (Axes){.rank = 1, .dims = {1}};
}

static void take_operand(Reader *reader, Operand *operand, int least_slot) {
    operand->slot = take_index(reader, least_slot, reader->tape->slot_count);
    operand->type = (Type)take_index(reader, 0, TYPE_COUNT);
    operand->offset = take(reader, -MAX_COUNT, MAX_COUNT);
    operand->step = take(reader, -MAX_COUNT, MAX_COUNT);
    take_axes(reader, &operand->rows);
}

typedef struct {
    double low, high;
} Reach;

static Reach further(Reach reach, int64_t count, int64_t stride) {
    *(stride < 0 ? &reach.low : &reach.high) += (double)(count - 1) * (double)stride;
    return reach;
}

static Reach along(Reach reach, const Axes *axes) {
    for (int axis = 0; axis < axes->rank; axis++) reach = further(reach, axes->dims[axis], axes->strides[axis]);
    return reach;
}

static Reach reach_of(const Operand *operand, int64_t width) {
    Reach start = {(double)operand->offset, (double)operand->offset};
    return along(further(start, width, operand->step), &operand->rows);
}

static void touch(Reader *reader, int index, Reach reach, int64_t item_size) {
    if (reader->is_bad) return;
    Slot *slot = &reader->tape->slots[index];
    demand(reader, reach.low >= 0 && (reach.high + 1) * (double)item_size <= (double)slot->bytes);
    slot->first = LESSER(slot->first, reader->stage);
    slot->last = GREATER(slot->last, reader->stage);
}

/* The operand at `index`, which has been proven to hold `rows` by `width`. NONE for `rows` allows any but 0. */
static const Operand *use(Reader *reader, const Stage *stage, int index, int64_t rows, int64_t width, bool writes) {
    static const Operand nothing = {.rows = {.rank = 1, .dims = {1}}};
    demand(reader, index >= 0 && index < stage->operand_count);
    if (reader->is_bad) return &nothing;
    const Operand *operand = &stage->operands[index];
    int64_t count = count_of(&operand->rows);
    demand(reader, rows == NONE ? count > 0 : count == rows);
    demand(reader, !writes || (operand->slot >= reader->tape->read_count && operand->type != TYPE_int64));
    touch(reader, operand->slot, reach_of(operand, width), item_sizes[operand->type]);
    return operand;
}

static bool is_float_rows(const Operand *operand, int64_t width) {
    return operand->type == TYPE_float32 && operand->rows.rank == 1 && (operand->step == 1 || width == 1);
}

static void use_indices(Reader *reader, const Stage *stage, int index) {
    const Operand *ids = use(reader, stage, index, stage->rows, 1, false);
    demand(reader, ids->type == TYPE_int32 || ids->type == TYPE_int64);
}

static void check_window(Reader *reader, const Stage *stage, const Op *op) {
    const Operand *source = use(reader, stage, op->a, stage->rows, stage->width, false);
    demand(reader, op->b >= 0 && op->b < stage->operand_count && !op->is_per_row && source->type == TYPE_float32);
    if (reader->is_bad) return;
    const Axes *taps = &stage->operands[op->b].rows;
    demand(reader, count_of(taps) > 0 && count_of(taps) <= MAX_TAPS && (source->step == 1 || stage->width == 1));
    touch(reader, source->slot, along(reach_of(source, stage->width), taps), sizeof(float));
    if (op->c != NONE) {
        demand(reader, is_float_rows(use(reader, stage, op->c, count_of(taps), stage->width, false), stage->width));
    }
}

static void check_scatter(Reader *reader, Stage *stage, const Op *op, int64_t width) {
    const Operand *sums = use(reader, stage, op->b, NONE, width, true);
    use_indices(reader, stage, op->c);
    demand(reader, is_float_rows(sums, width) && stage->scatter == NONE);
    stage->scatter = (int)(op - stage->ops);
}

enum { UNSET, PER_ROW, PER_ELEMENT };
#define CASE(name) case OP_##name:

/* `levels` says what each register holds so far. */
static void check_op(Reader *reader, Stage *stage, const Op *op, char *levels) {
    int level = op->is_per_row ? PER_ROW : PER_ELEMENT, input_level = level, inputs = takes_three(op->code) ? 3 : 1;
    int64_t width = op->is_per_row ? 1 : stage->width;
    bool has_result = true;
    switch (op->code) {
        FOR_EACH_BINARY(CASE) inputs = 2; break;
        case OP_constant:
        case OP_size: inputs = 0; break;
        case OP_product: inputs = 0; demand(reader, stage->has_product && !op->is_per_row); break;
        case OP_load:
            inputs = 0;
            int64_t step = use(reader, stage, op->a, stage->rows, width, false)->step;
            stage->has_crossing_steps |= width > 1 && step != 0 && step != 1;
            break;
        case OP_gather:
            inputs = 0;
            demand(reader, use(reader, stage, op->a, NONE, width, false)->rows.rank == 1);
            use_indices(reader, stage, op->b);
            break;
        case OP_window_sum:
        case OP_window_max: inputs = 0; check_window(reader, stage, op); break;
        case OP_spread: input_level = PER_ROW; demand(reader, !op->is_per_row); break;
        case OP_row_sum:
        case OP_row_max:
            input_level = PER_ELEMENT;
            demand(reader, op->is_per_row);
            break;
        case OP_column_sum:
            has_result = false, stage->has_sums = true;
            demand(reader, is_float_rows(use(reader, stage, op->b, stage->rows / stage->group, width, true), width));
            break;
        case OP_total:
            has_result = false, stage->has_sums = true;
            demand(reader, use(reader, stage, op->b, 1, 1, true)->type == TYPE_float32);
            break;
        case OP_scatter: has_result = false; check_scatter(reader, stage, op, width); break;
        case OP_keep: has_result = false, stage->keeps = true; demand(reader, !op->is_per_row); break;
        default: break;
    }
    /* What is written once for each row needs the whole row in one tile, as a fold does. */
    stage->has_row_folds |= op->is_per_row && (op->store != NONE || !has_result || input_level == PER_ELEMENT);
    const int sources[] = {op->a, op->b, op->c};
    for (int i = 0; i < inputs; i++) {
        demand(reader, sources[i] >= 0 && sources[i] < stage->register_count && sources[i] != op->out);
        demand(reader, !reader->is_bad && levels[sources[i]] == input_level);
    }
    demand(reader, has_result ? op->out != NONE : op->out == NONE && op->store == NONE);
    if (has_result && !reader->is_bad) levels[op->out] = (char)level;
    if (op->store != NONE) use(reader, stage, op->store, stage->rows, width, true);
}

static void check_panels(Reader *reader, const Product *product, int64_t width) {
    double columns = (double)rounded_up(width, reader->tape->engine->panel_width), depth = (double)product->depth;
    double blocks = (double)parts_of(product->depth, product->block);
    const double bytes_per_weight[] = {
        [FORMAT_panels] = 4, [FORMAT_int8] = 2, [FORMAT_nibbles] = 0.5, [FORMAT_bytes] = 1};
    demand(reader, count_of(&product->b_batch) == product->batch && product->b.offset == 0);
    Reach all = {0, columns * depth * bytes_per_weight[product->format] - 1};
    touch(reader, product->b.slot, along(all, &product->b_batch), 1);
    if (product->format == FORMAT_panels) {
        for (int axis = 0; axis < product->b_batch.rank; axis++) demand(reader, product->b_batch.strides[axis] % 4 == 0);
        return;
    }
    demand(reader, product->extra_slot != NONE);
    demand(reader, product->format != FORMAT_nibbles || product->depth % 2 == 0);
    touch(reader, product->extra_slot, (Reach){0, columns * (product->format == FORMAT_int8 ? 1 : 2 * blocks) - 1}, 4);
}

static void take_product(Reader *reader, Stage *stage, const Stage *before) {
    Product *product = &stage->product;
    take_operand(reader, &product->a, NONE);
    take_axes(reader, &product->a_batch);
    take_axes(reader, &product->a_depth);
    take_operand(reader, &product->b, 0);
    take_axes(reader, &product->b_batch);
    product->format = (Format)take_index(reader, 0, FORMAT_COUNT);
    product->extra_slot = take_index(reader, NONE, reader->tape->slot_count);
    product->block = take(reader, 1, MAX_COUNT);
    product->batch = count_of(&product->a_batch);
    product->rows = count_of(&product->a.rows);
    product->depth = count_of(&product->a_depth);
    demand(reader, (double)product->batch * (double)product->rows == (double)stage->rows);
    if (reader->is_bad || stage->rows == 0 || stage->width == 0) return;
    demand(reader, product->depth > 0);
    if (product->a.slot == NONE) {
        demand(reader, before && before->keeps && before->width == product->depth && before->rows == stage->rows);
        demand(reader, before && before->product.rows == product->rows && product->format == FORMAT_strided);
    } else {
        Reach reach = along(along(reach_of(&product->a, 1), &product->a_batch), &product->a_depth);
        touch(reader, product->a.slot, reach, sizeof(float));
    }
    if (product->format != FORMAT_strided) {
        check_panels(reader, product, stage->width);
        return;
    }
    demand(reader, product->b.rows.rank == 1 && product->b.rows.dims[0] == product->depth);
    demand(reader, count_of(&product->b_batch) == product->batch);
    touch(reader, product->b.slot, along(reach_of(&product->b, stage->width), &product->b_batch), sizeof(float));
}

static void take_op(Reader *reader, const Stage *stage, Op *op) {
    op->code = (Opcode)take_index(reader, 0, OPCODE_COUNT);
    op->out = take_index(reader, NONE, stage->register_count);
    op->a = take_index(reader, NONE, MAX_ITEMS);
    op->b = take_index(reader, NONE, MAX_ITEMS);
    op->c = take_index(reader, NONE, MAX_ITEMS);
    op->store = take_index(reader, NONE, stage->operand_count);
    op->is_per_row = take(reader, 0, 1);
    op->number = take(reader, INT64_MIN, INT64_MAX);
}

/* In bytes moved, of which a core does about as many in a cycle as it does multiply-adds in a tenth of one. */
static double cost_of(const Stage *stage) {
    double per_element = stage->has_product ? (double)stage->product.depth / 3 : 0;
    for (int i = 0; i < stage->op_count; i++) {
        const Op *op = &stage->ops[i];
        bool is_slow = op->code >= OP_sqrt && op->code <= OP_cos;
        bool is_window = op->code == OP_window_sum || op->code == OP_window_max;
        double cost = is_window ? (double)count_of(&stage->operands[op->b].rows) : is_slow ? 8 : 1;
        cost += op->code == OP_gather || op->code == OP_scatter ? 4 : op->store != NONE;
        per_element += op->is_per_row ? cost / (double)stage->width : cost;
    }
    double weights = stage->has_product ? (double)stage->product.batch * (double)stage->product.depth : 0;
    return ((double)stage->rows * per_element + weights * 2) * (double)stage->width;
}

/* Where rows are evenly spaced, registers point into the operands instead of holding copies. */
static int64_t even_run(const Stage *stage) {
    int64_t run = 0;
    for (const Operand *operand = stage->operands; operand < stage->operands + stage->operand_count; operand++) {
        int64_t inner = operand->rows.dims[operand->rows.rank - 1];
        bool is_long = (double)inner * (double)stage->width >= SHORTEST_RUN;
        if (operand->rows.rank > 1 && is_long && count_of(&operand->rows) == stage->rows && (!run || inner < run)) run = inner;
    }
    return run;
}

static void take_stage(Reader *reader, Stage *stage, const Stage *before) {
    stage->rows = take(reader, 0, MAX_COUNT);
    stage->width = take(reader, 0, MAX_COUNT);
    stage->group = take(reader, 0, MAX_COUNT);
    if (stage->group == 0) stage->group = GREATER(stage->rows, 1);
    stage->scatter = NONE;
    demand(reader, stage->rows % stage->group == 0 && (double)stage->rows * (double)stage->width <= (double)MAX_COUNT);
    if ((stage->has_product = take(reader, 0, 1))) take_product(reader, stage, before);
    stage->operand_count = take_index(reader, 0, MAX_ITEMS);
    stage->op_count = take_index(reader, 1, MAX_ITEMS);
    stage->register_count = take_index(reader, 1, MAX_REGISTERS + 1);
    stage->operands = calloc((size_t)stage->operand_count + 1, sizeof(Operand));
    stage->ops = calloc((size_t)stage->op_count, sizeof(Op));
    demand(reader, stage->operands && stage->ops);
    for (int i = 0; i < stage->operand_count && !reader->is_bad; i++) take_operand(reader, &stage->operands[i], 0);
    char levels[MAX_REGISTERS] = {UNSET};
    bool is_empty = stage->rows == 0 || stage->width == 0;
    for (int i = 0; i < stage->op_count && !reader->is_bad; i++) {
        Op *op = &stage->ops[i];
        take_op(reader, stage, op);
        /* An empty stage is skipped, so none of its results may have elements. */
        if (is_empty) demand(reader, op->out != NONE && op->code != OP_gather && !(op->is_per_row && stage->rows));
        else if (!reader->is_bad) check_op(reader, stage, op, levels);
    }
    demand(reader, !(stage->has_product && (stage->has_sums || stage->scatter != NONE)));
    demand(reader, !(stage->has_sums && stage->scatter != NONE));
    bool is_chained = stage->has_product && stage->product.a.slot == NONE;
    demand(reader, is_chained == (before && before->keeps) && !(stage->keeps && (is_chained || !stage->has_product)));
    demand(reader, !(is_chained && is_empty));
    if (reader->is_bad || is_empty) return;
    stage->cost = cost_of(stage);
    stage->run = even_run(stage);
    stage->is_large = !stage->has_product && stage->rows * stage->width >= LARGE_STAGE;
}

static int by_first_use(const void *a, const void *b) {
    const Slot *x = *(Slot *const *)a, *y = *(Slot *const *)b;
    return x->first != y->first ? x->first - y->first : (x > y) - (x < y);
}

/* Gives each temporary the lowest place that is free for as long as it lives. */
static bool place_temporaries(Tape *tape) {
    Slot **living = malloc(sizeof(Slot *) * 2 * (size_t)(tape->slot_count + 1)); /* By place. */
    if (!living) return false;
    Slot **waiting = living + tape->slot_count + 1, **end = waiting;
    for (Slot *slot = tape->slots + tape->given_count; slot < tape->slots + tape->slot_count; slot++) {
        if (slot->first > slot->last) continue;
        /* Two stages in a chain run at once. */
        if (slot->first > 0 && tape->stages[slot->first - 1].keeps) slot->first--;
        *end++ = slot;
    }
    /* The table's order will not do, since a stage that is empty at these sizes uses nothing. */
    qsort(waiting, (size_t)(end - waiting), sizeof(Slot *), by_first_use);
    for (int count = 0; waiting < end; waiting++) {
        Slot *slot = *waiting;
        int kept = 0;
        for (int i = 0; i < count; i++) {
            if (living[i]->last >= slot->first) living[kept++] = living[i];
        }
        count = kept;
        int64_t size = rounded_up(slot->bytes, CACHE_LINE) + CACHE_LINE;
        for (int i = 0; i < count; i++) {
            if (living[i]->place >= slot->place + size) break;
            slot->place = GREATER(slot->place, living[i]->place + rounded_up(living[i]->bytes, CACHE_LINE) + CACHE_LINE);
        }
        int position = count++;
        for (; position > 0 && living[position - 1]->place > slot->place; position--) {
            living[position] = living[position - 1];
        }
        living[position] = slot;
        tape->arena_bytes = GREATER(tape->arena_bytes, slot->place + size);
        if (tape->arena_bytes > MAX_COUNT) break;
    }
    free(living);
    return tape->arena_bytes <= MAX_COUNT;
}

Tape *tape_read(const Engine *engine, const int64_t *table, int64_t length, const int64_t *given_bytes, int read_count,
                int given_count) {
    Tape *tape = calloc(1, sizeof(Tape));
    if (!tape) return NULL;
    Reader reader = {table, table + length, false, tape, 0};
    *tape = (Tape){.engine = engine, .read_count = read_count, .given_count = given_count};
    tape->slot_count = given_count + take_index(&reader, 0, MAX_ITEMS);
    tape->stage_count = take_index(&reader, 0, MAX_ITEMS);
    tape->slots = calloc((size_t)tape->slot_count + 1, sizeof(Slot));
    tape->stages = calloc((size_t)tape->stage_count + 1, sizeof(Stage));
    demand(&reader, tape->slots && tape->stages);
    for (int i = 0; i < tape->slot_count && !reader.is_bad; i++) {
        int64_t bytes = i < given_count ? given_bytes[i] : take(&reader, 0, MAX_COUNT);
        tape->slots[i] = (Slot){.bytes = bytes, .first = tape->stage_count, .last = NONE};
    }
    for (; reader.stage < tape->stage_count && !reader.is_bad; reader.stage++) {
        Stage *stage = &tape->stages[reader.stage];
        take_stage(&reader, stage, reader.stage ? stage - 1 : NULL);
        demand(&reader, !stage->keeps || reader.stage + 1 < tape->stage_count);
        tape->cost += stage->cost;
    }
    if (!reader.is_bad && reader.next == reader.end && place_temporaries(tape)) return tape;
    tape_free(tape);
    return NULL;
}

void tape_free(Tape *tape) {
    for (int i = 0; tape->stages && i < tape->stage_count; i++) {
        free(tape->stages[i].operands);
        free(tape->stages[i].ops);
    }
    free(tape->stages);
    free(tape->slots);
    free(tape);
}
