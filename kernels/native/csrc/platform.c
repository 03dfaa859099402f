#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "platform.h"

#ifdef _WIN32
#include <process.h>

void lock_init(Lock *lock) { InitializeSRWLock(lock); }
void lock_acquire(Lock *lock) { AcquireSRWLockExclusive(lock); }
void lock_release(Lock *lock) { ReleaseSRWLockExclusive(lock); }
void signal_init(Signal *signal) { InitializeConditionVariable(signal); }
void signal_wait(Signal *signal, Lock *lock) { SleepConditionVariableSRW(signal, lock, INFINITE, 0); }
void signal_one(Signal *signal) { WakeConditionVariable(signal); }
void thread_yield(void) { SwitchToThread(); }

static void thread_main(void *body) { (*(Callback *)body)(); }

bool thread_start(Callback *body) { return _beginthread(thread_main, 0, body) != (uintptr_t)-1; }

double clock_seconds(void) {
    LARGE_INTEGER ticks, per_second;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&per_second);
    return (double)ticks.QuadPart / (double)per_second.QuadPart;
}

void on_fork(Callback before, Callback in_parent, Callback in_child) { (void)before, (void)in_parent, (void)in_child; }

#else
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <time.h>

void lock_init(Lock *lock) { pthread_mutex_init(lock, NULL); }
void lock_acquire(Lock *lock) { pthread_mutex_lock(lock); }
void lock_release(Lock *lock) { pthread_mutex_unlock(lock); }
void signal_init(Signal *signal) { pthread_cond_init(signal, NULL); }
void signal_wait(Signal *signal, Lock *lock) { pthread_cond_wait(signal, lock); }
void signal_one(Signal *signal) { pthread_cond_signal(signal); }
void thread_yield(void) { sched_yield(); }

static void *thread_main(void *body) {
    (*(Callback *)body)();
    return NULL;
}

bool thread_start(Callback *body) {
    /* The thread inherits a full mask, so Ctrl-C goes to a thread that runs Python. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    bool started = pthread_create(&thread, NULL, thread_main, body) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started) pthread_detach(thread);
    return started;
}

double clock_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

void on_fork(Callback before, Callback in_parent, Callback in_child) { pthread_atfork(before, in_parent, in_child); }
#endif

void advise_huge_pages(void *start, size_t size) {
#ifdef MADV_HUGEPAGE
    madvise(start, size, MADV_HUGEPAGE);
#else
    (void)start, (void)size;
#endif
}

#if defined(ON_X86) && defined(WITH_VECTOR_TYPES)
#include <cpuid.h>

/* Asked of the processor itself, since not every toolchain links what `__builtin_cpu_supports` needs. */
static bool has_features(unsigned wanted_bits, unsigned wanted_state) {
    unsigned a, b, c, d, basics = bit_OSXSAVE | bit_AVX | bit_FMA;
    if (!__get_cpuid(1, &a, &b, &c, &d) || (c & basics) != basics) return false;
    __asm__("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
    if ((a & wanted_state) != wanted_state) return false;
    return __get_cpuid_count(7, 0, &a, &b, &c, &d) && (b & wanted_bits) == wanted_bits;
}

bool has_avx2_and_fma(void) { return has_features(bit_AVX2, 0x6); }
bool has_avx512(void) { return has_features(bit_AVX2 | bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL, 0xe6); }
#else
bool has_avx2_and_fma(void) { return false; }
bool has_avx512(void) { return false; }
#endif
