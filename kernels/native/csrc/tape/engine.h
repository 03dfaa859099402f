/* All the loops of a tape, for the instruction set that the including file has set up. */
#include "vector.h"

#include "functions.h"
#include "registers.h"
#include "tiles.h"

#include "maps.h"
#include "strips.h"

#include "panels.h"
#include "products.h"

static bool run_stages(const Stage *stages, int count, char *const *slots) {
    Crew crew = {0};
    bool is_well = true;
    for (const Stage *stage = stages; is_well && stage < stages + count; stage += 1 + stage->keeps) {
        if (stage->rows == 0 || stage->width == 0) continue;
        is_well = stage->has_product ? run_product(stage, slots, &crew) : run_map(stage, slots, &crew);
    }
    crew_dismiss(&crew);
    return is_well;
}
