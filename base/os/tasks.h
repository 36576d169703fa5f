/* This process's threads as the kernel sees them. Safe in signal handlers, given a side stack's
 * room. */
#pragma once

#include "base/arch/system_call.h"

#include <link.h>
#include <sys/single_threaded.h>

/* Takes no system call. The libc of another dlmopen namespace does not tell ours of its threads;
 * the loader raises this version when it makes a namespace. */
static inline bool tasks_never_had_threads(void)
{
    return __libc_single_threaded && _r_debug.r_version <= 1;
}

/* The same, but counts the threads where there are several namespaces. */
bool tasks_was_always_alone(void);

/* Calls the visitor with each thread's ID until it returns false. Threads that end meanwhile can
 * make it skip others. Returns 0 or -errno. */
int tasks_each(bool (*visit)(int id, void *context), void *context);

/* How many tasks_each would list now; 0 if unknown. Takes no descriptor. */
size_t tasks_count(void);

/* False if unknown. */
bool tasks_is_alone(void);

/* The thread that hprof has added, which profiles leave out; 0 for none. */
enum { TASKS_OWN_THREAD_STARTS = -1 /* its ID is not known yet */ };
void tasks_set_own_thread(int id);
int tasks_own_thread(void);

/* Needs no /proc. */
bool task_exists(int id);

struct task_status {
    bool has_ended; /* it will never run the program's code again */
    bool is_asleep;
};

struct task_status task_status(int id);
/* For a helper process to ask about its parent. */
bool task_main_has_ended(int process_id);
bool task_blocks_signal(int id, int number);

/* False, with a pc of 0, unless the thread sleeps in a system call. */
bool task_find_call(int id, struct system_call *call);

/* 0 once the thread has ended. */
int64_t task_cpu_time_ns(int id);

/* Sends a signal with the code SI_TIMER and this value. An exec drops a pending signal of that
 * code; any other would meet the new program without a handler, and kill it. */
bool task_send_timer_signal(int id, int number, void *value);

/* To whichever thread takes it. */
void tasks_send_signal(int number);

/* Of the calling thread. The second is NULL if it has none. */
uint64_t task_pending_signals(void);
void *task_signal_stack(void);
