/* The caller and the workers take chunks from one counter, so a caller never waits for a worker that has not
 * started. The pool serves one caller at a time: others do their own work meanwhile. */
#include "pool.h"

#include <fenv.h>

#include "platform.h"

#define COST_PER_THREAD (256.0 * 1024)
#define COST_PER_CHUNK (64.0 * 1024)
#define CHUNKS_PER_THREAD 32
/* Waking a thread takes tens of microseconds, so one stays up this long for the next kernel of a plan. */
#define SPIN_SECONDS 300e-6

typedef struct {
    Task task;
    const void *job;
    int64_t count, chunk;
    fenv_t float_mode; /* The caller's: whether denormals flush to zero must not depend on the thread. */
    Shared next, seats, failed;
} Run;

static Shared thread_limit = 1;

static struct {
    Lock lock;
    Signal posted, drained;
    Shared taken;   /* 1 while a caller has the pool; that caller owns `run` and `workers`. */
    Shared open;    /* 1 while workers may join `run`. */
    Shared serial;  /* Counts runs. */
    Shared inside;  /* Workers that may be looking at `run`. */
    int64_t asleep; /* Guarded by `lock`. */
    int64_t workers;
    Run *run;
} pool;

static void take_chunks(Run *run) {
    while (!shared_load(&run->failed)) {
        int64_t begin = shared_add(&run->next, run->chunk);
        if (begin >= run->count) return;
        if (!run->task(run->job, begin, LESSER(begin + run->chunk, run->count))) shared_store(&run->failed, 1);
    }
}

/* Yields as it spins, since the thread it waits for may need this core. */
static bool keep_spinning(double since) {
    thread_yield();
    return clock_seconds() - since < SPIN_SECONDS;
}

/* True if there was a seat. */
static bool join_run(void) {
    shared_add(&pool.inside, 1);
    bool seated = shared_load(&pool.open) && shared_add(&pool.run->seats, -1) > 0;
    if (seated) {
        fesetenv(&pool.run->float_mode);
        take_chunks(pool.run);
    }
    if (shared_add(&pool.inside, -1) == 1) {
        lock_acquire(&pool.lock);
        signal_one(&pool.drained);
        lock_release(&pool.lock);
    }
    return seated;
}

static void work(void) {
    for (;;) {
        int64_t seen = shared_load(&pool.serial);
        if (join_run()) {
            double since = clock_seconds();
            while (shared_load(&pool.serial) == seen && keep_spinning(since)) {}
        }
        lock_acquire(&pool.lock);
        pool.asleep++;
        while (shared_load(&pool.serial) == seen) signal_wait(&pool.posted, &pool.lock);
        pool.asleep--;
        lock_release(&pool.lock);
    }
}

static void open_run(Run *run, int64_t helpers) {
    static Callback body = work;
    pool.run = run;
    shared_store(&pool.open, 1);
    shared_add(&pool.serial, 1);
    while (pool.workers < helpers && thread_start(&body)) pool.workers++;
    lock_acquire(&pool.lock);
    int64_t awake = pool.workers - pool.asleep;
    for (; awake < LESSER(helpers, pool.workers); awake++) signal_one(&pool.posted);
    lock_release(&pool.lock);
}

static void close_run(void) {
    shared_store(&pool.open, 0);
    double since = clock_seconds();
    while (shared_load(&pool.inside) && keep_spinning(since)) {}
    if (!shared_load(&pool.inside)) return;
    lock_acquire(&pool.lock);
    while (shared_load(&pool.inside)) signal_wait(&pool.drained, &pool.lock);
    lock_release(&pool.lock);
}

/* Also runs in the child of a fork, which has none of the parent's workers or callers. */
static void reset(void) {
    memset(&pool, 0, sizeof pool);
    lock_init(&pool.lock);
    signal_init(&pool.posted);
    signal_init(&pool.drained);
}

void pool_init(void) {
    reset();
    on_fork(NULL, NULL, reset);
}

void pool_set_threads(int64_t threads) { shared_store(&thread_limit, GREATER(1, LESSER(threads, MAX_THREADS))); }

int64_t pool_threads_for(double cost) {
    if (cost < 2 * COST_PER_THREAD) return 1;
    double limit = (double)shared_load(&thread_limit);
    return (int64_t)LESSER(limit, cost / COST_PER_THREAD);
}

bool pool_run(Task task, const void *job, int64_t count, double cost) {
    if (count == 0) return true;
    int64_t threads = pool_threads_for(cost);
    threads = LESSER(threads, count);
    if (threads == 1 || shared_swap(&pool.taken, 1)) return task(job, 0, count);

    int64_t chunks = (int64_t)LESSER((double)(threads * CHUNKS_PER_THREAD), cost / COST_PER_CHUNK);
    Run run = {.task = task, .job = job, .count = count, .chunk = (count - 1) / chunks + 1, .seats = threads - 1};
    fegetenv(&run.float_mode);
    open_run(&run, threads - 1);
    take_chunks(&run);
    close_run();
    shared_store(&pool.taken, 0);
    return !shared_load(&run.failed);
}
