/* What differs between operating systems: threads, locks, the clock, fork, huge pages and instruction sets. */
#ifndef OPREG_PLATFORM_H
#define OPREG_PLATFORM_H

#include "compiler.h"

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <windows.h>
typedef SRWLOCK Lock;
typedef CONDITION_VARIABLE Signal;
#else
#include <pthread.h>
typedef pthread_mutex_t Lock;
typedef pthread_cond_t Signal;
#endif

typedef void (*Callback)(void);

void lock_init(Lock *lock);
void lock_acquire(Lock *lock);
void lock_release(Lock *lock);
void signal_init(Signal *signal);
void signal_wait(Signal *signal, Lock *lock);
void signal_one(Signal *signal);

/* Starts a detached thread that calls `*body`. False if the system has none to give. */
bool thread_start(Callback *body);
void thread_yield(void);
double clock_seconds(void);
void on_fork(Callback before, Callback in_parent, Callback in_child);
void advise_huge_pages(void *start, size_t size);

/* Whether both the processor and the system can run these. */
bool has_avx2_and_fma(void);
bool has_avx512(void);

#endif
