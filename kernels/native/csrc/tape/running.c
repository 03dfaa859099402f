/* Runs a tape on the engine that it was read for. */
#include "../buffers.h"
#include "../platform.h"
#include "tape.h"

#ifdef WITH_ENGINES
extern const Engine baseline_engine;
#endif
#ifdef WITH_X86_ENGINES
extern const Engine avx2_engine, avx512_engine;
#endif

const Engine *const *usable_engines(void) {
    static const Engine *engines[4];
    static bool is_known; /* Asking is slow in a virtual machine. The module asks first, as it loads. */
    if (is_known) return engines;
    is_known = true;
    int count = 0;
#ifdef WITH_X86_ENGINES
    if (has_avx512()) engines[count++] = &avx512_engine;
    if (has_avx2_and_fma()) engines[count++] = &avx2_engine;
#endif
#ifdef WITH_ENGINES
    engines[count++] = &baseline_engine;
#endif
    engines[count] = NULL;
    return engines;
}

const Engine *find_engine(const char *name) {
    for (const Engine *const *engine = usable_engines(); *engine; engine++) {
        if (strcmp((*engine)->name, name) == 0) return *engine;
    }
    return NULL;
}

/* Threads may meet several at once, so it looks again, in order. */
static bool find_bad_index(const Stage *stage, char *const *slots, BadIndex *bad) {
    bad->lookup = 0;
    for (const Op *op = stage->ops; op < stage->ops + stage->op_count; op++) {
        if (op->code != OP_gather && op->code != OP_scatter) continue;
        bool is_gather = op->code == OP_gather, may_be_negative = !is_gather && op->number;
        const Operand *ids = &stage->operands[is_gather ? op->b : op->c];
        bad->limit = stage->operands[is_gather ? op->a : op->b].rows.dims[0];
        for (bad->row = 0; bad->row < stage->rows; bad->row++) {
            bad->index = index_at(ids, slots, ids->offset + offset_at(&ids->rows, bad->row));
            if (bad->index >= bad->limit || (bad->index < 0 && !may_be_negative)) return true;
        }
        bad->lookup++;
    }
    return false;
}

bool tape_run(const Tape *tape, char **slots, double *seconds, BadIndex *bad) {
    bad->stage = NONE;
    char *arena = tape->arena_bytes ? buffer_new((size_t)tape->arena_bytes) : NULL;
    if (tape->arena_bytes && !arena) return false;
    for (int i = tape->given_count; i < tape->slot_count; i++) slots[i] = arena ? arena + tape->slots[i].place : NULL;
    int done = tape->engine->run_stages(tape->stages, tape->stage_count, slots, seconds);
    for (int stage = done; stage < tape->stage_count && stage <= done + tape->stages[done].keeps; stage++) {
        if (bad->stage == NONE && find_bad_index(&tape->stages[stage], slots, bad)) bad->stage = stage;
    }
    buffer_free(arena);
    return done == tape->stage_count;
}
