/* Deals a stage's tasks out to the pool's threads, each with scratch memory of its own. */
#ifndef OPREG_CREW_H
#define OPREG_CREW_H

#include "../compiler.h"

typedef bool (*CrewTask)(const void *job, int64_t task, char *scratch);

/* Kept from one stage to the next, so that a thread finds its scratch in its own cache. Starts as zeros. */
typedef struct {
    char *scratch;
    int64_t bytes_each, seats;
} Crew;

/* How many threads a job of this cost gets. */
int64_t crew_size_for(double cost);
/* False if a task failed, or memory ran out. */
bool crew_run(Crew *crew, CrewTask task, const void *job, int64_t count, double cost, int64_t scratch_bytes);
void crew_dismiss(Crew *crew);

#endif
