/* All the loops of a tape, for the instruction set that the including file has set up. */
#include "vector.h"

#include "functions.h"
#include "registers.h"

#include "queue.h"
#include "tiles.h"

#include "maps.h"
#include "strips.h"

#include "panels.h"
#include "products.h"

#include "blocks.h"

static int run_stages(const Stage *stages, int count, char *const *slots, double *seconds) {
    Crew crew = {0};
    int done = 0;
    for (; done < count; done += 1 + stages[done].keeps) {
        const Stage *stage = &stages[done];
        if (stage->rows == 0 || stage->width == 0) continue;
        double start = seconds ? clock_seconds() : 0;
        if (!(stage->has_product ? run_product(stage, slots, &crew) : run_map(stage, slots, &crew))) break;
        if (seconds) seconds[done] = clock_seconds() - start;
    }
    crew_dismiss(&crew);
    return done;
}
