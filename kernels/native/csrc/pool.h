/* The thread pool. It knows nothing of Python. */
#ifndef OPREG_POOL_H
#define OPREG_POOL_H

#include "compiler.h"

#define MAX_THREADS 1024

/* Does items [begin, end) of a job, or returns false on bad input. The result must not depend on the cuts. */
typedef bool (*Task)(const void *job, int64_t begin, int64_t end);

void pool_init(void);
void pool_set_threads(int64_t threads);

/* How many threads a job is worth. Its `cost` is about the number of bytes that it moves. */
int64_t pool_threads_for(double cost);

/* Runs `task` over items [0, count). False if any part failed. */
bool pool_run(Task task, const void *job, int64_t count, double cost);

#endif
