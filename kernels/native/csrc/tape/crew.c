/* Each thread starts on its own stretch of the tasks, so that it mostly reads what it wrote in the stage before. When it
 * is done it helps the others. */
#include "crew.h"

#include "../buffers.h"
#include "../pool.h"
#include "tape.h"

#define MAX_SEATS 64
#define GRABS_PER_SEAT 32

typedef struct {
    Shared next;
    int64_t end;
    char padding[CACHE_LINE - 2 * sizeof(int64_t)];
} Stretch;

typedef struct {
    CrewTask task;
    const void *job;
    const Crew *crew;
    int64_t seats, grab;
    Stretch *stretches;
} Shift;

static bool work_seats(const void *argument, int64_t seat, int64_t end) {
    const Shift *shift = argument;
    char *scratch = shift->crew->scratch + seat * shift->crew->bytes_each;
    (void)end; /* Whoever has one seat goes on to the tasks of all. */
    for (int64_t i = 0; i < shift->seats; i++) {
        Stretch *stretch = &shift->stretches[(seat + i) % shift->seats];
        for (int64_t first; (first = shared_add(&stretch->next, shift->grab)) < stretch->end;) {
            for (int64_t task = first; task < LESSER(first + shift->grab, stretch->end); task++) {
                if (!shift->task(shift->job, task, scratch)) return false;
            }
        }
    }
    return true;
}

int64_t crew_size_for(double cost) {
    int64_t threads = pool_threads_for(cost);
    return LESSER(threads, MAX_SEATS);
}

static bool make_room(Crew *crew, int64_t seats, int64_t bytes) {
    if (crew->scratch && seats <= crew->seats && bytes <= crew->bytes_each) return true;
    buffer_free(crew->scratch);
    crew->seats = GREATER(seats, crew->seats);
    crew->bytes_each = rounded_up(GREATER(bytes, crew->bytes_each), CACHE_LINE);
    crew->scratch = buffer_new((size_t)crew->seats * (size_t)crew->bytes_each);
    return crew->scratch != NULL;
}

bool crew_run(Crew *crew, CrewTask task, const void *job, int64_t count, double cost, int64_t scratch_bytes) {
    int64_t seats = count > 1 ? crew_size_for(cost) : 1;
    seats = LESSER(seats, count);
    if (!make_room(crew, GREATER(seats, 1), scratch_bytes)) return false;
    if (seats <= 1) {
        for (int64_t i = 0; i < count; i++) {
            if (!task(job, i, crew->scratch)) return false;
        }
        return true;
    }
    Stretch stretches[MAX_SEATS];
    for (int64_t seat = 0; seat < seats; seat++) {
        stretches[seat].next = count * seat / seats;
        stretches[seat].end = count * (seat + 1) / seats;
    }
    Shift shift = {task, job, crew, seats, parts_of(count, seats * GRABS_PER_SEAT), stretches};
    return pool_run(work_seats, &shift, seats, cost);
}

void crew_dismiss(Crew *crew) { buffer_free(crew->scratch); }
