/* What /proc says of this process's threads. Safe in signal handlers, given a side stack's room. */
#pragma once

#include "base/arch/thread_state.h"

/* Calls the visitor with each thread's ID until it returns false. Threads that end meanwhile can
 * make it skip others. Returns 0 or -errno. */
int tasks_each(bool (*visit)(int id, void *context), void *context);

/* How many tasks_each would list now; 0 if unknown. Takes no descriptor. */
size_t tasks_count(void);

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

enum { TASK_CALL_ARGUMENTS = 6 };

struct task_sleep {
    long number;
    uintptr_t arguments[TASK_CALL_ARGUMENTS], sp, pc;
};

/* False, with a pc of 0, unless the thread sleeps in a system call. */
bool task_find_sleep(int id, struct task_sleep *sleep);
struct blocked_call task_blocked_call(int id);
