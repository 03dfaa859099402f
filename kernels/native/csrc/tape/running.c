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

bool tape_run(const Tape *tape, char **slots) {
    char *arena = tape->arena_bytes ? buffer_new((size_t)tape->arena_bytes) : NULL;
    if (tape->arena_bytes && !arena) return false;
    for (int i = tape->given_count; i < tape->slot_count; i++) slots[i] = arena ? arena + tape->slots[i].place : NULL;
    bool is_done = tape->engine->run_stages(tape->stages, tape->stage_count, slots);
    buffer_free(arena);
    return is_done;
}
