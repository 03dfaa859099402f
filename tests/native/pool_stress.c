/* Many callers share the pool and the buffer cache while their settings change. Run under ThreadSanitizer. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "buffers.h"
#include "platform.h"
#include "pool.h"

#define CALLERS 4

typedef struct {
    int *visits;
    int64_t bad_item;
} Job;

static double deadline;
static Shared runs, shared_chunks;
static _Thread_local bool is_caller;

static bool visit(const void *context, int64_t begin, int64_t end) {
    const Job *job = context;
    if (!is_caller) shared_add(&shared_chunks, 1);
    for (int64_t i = begin; i < end; i++) job->visits[i]++;
    if (begin % 7 == 3) thread_yield();
    return job->bad_item < begin || job->bad_item >= end;
}

static void require(bool condition, const char *what) {
    if (condition) return;
    fprintf(stderr, "pool_stress: expected that %s\n", what);
    exit(1);
}

static void *call(void *first_seed) {
    unsigned seed = (unsigned)(uintptr_t)first_seed;
    is_caller = true;
    while (clock_seconds() < deadline) {
        int64_t count = 1 + rand_r(&seed) % (rand_r(&seed) % 2 ? 10 : 60000);
        size_t size = (size_t)count * sizeof(int);
        Job job = {memset(buffer_new(size), 0, size), rand_r(&seed) % 8 ? -1 : count / 2};
        require(pool_run(visit, &job, count, 1e9) == (job.bad_item < 0), "a job fails if and only if a chunk does");
        for (int64_t i = 0; i < count && job.bad_item < 0; i++) require(job.visits[i] == 1, "each item runs once");
        buffer_free(job.visits);
        shared_add(&runs, 1);
        if (rand_r(&seed) % 16 == 0) pool_set_threads(1 + rand_r(&seed) % 6);
        if (rand_r(&seed) % 16 == 0) buffers_set_limit((size_t)(rand_r(&seed) % 3) << 19);
        if (rand_r(&seed) % 16 == 0) usleep(500); /* Lets the workers fall asleep. */
    }
    return NULL;
}

int main(int argc, char **argv) {
    require(argc == 2, "the one argument is a number of seconds");
    deadline = clock_seconds() + atof(argv[1]);
    pool_init();
    buffers_init();
    pool_set_threads(4);
    pthread_t callers[CALLERS];
    for (uintptr_t i = 0; i < CALLERS; i++) require(!pthread_create(callers + i, NULL, call, (void *)i), "it starts");
    for (int i = 0; i < CALLERS; i++) pthread_join(callers[i], NULL);
    require(shared_load(&shared_chunks) > 0, "workers take chunks");
    printf("%lld jobs: no race\n", (long long)shared_load(&runs));
    return 0;
}
