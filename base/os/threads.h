/* The calling thread's name, stacks and waits. Safe in signal handlers; keeps errno. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

enum { OS_THREAD_NAME_BYTES = 16 };

/* Fills the rest of the name with zeros. */
void os_thread_name(char name[OS_THREAD_NAME_BYTES]);
void os_set_thread_name(const char *name);

/* How often it has left the CPU: to wait, and in all, which includes yields. */
struct os_switches {
    int64_t waits, all;
};

struct os_switches os_thread_switches(void);

/* Like sigaltstack, but past its wrapper. */
bool os_signal_stack(const stack_t *stack, stack_t *old);

/* Makes every running thread of the process pass a full memory barrier. False if the kernel cannot.
 */
bool os_fence_all_threads(void);
/* Once there are threads, the first fence takes tens of milliseconds, unless this came before. */
void os_prepare_fences(void);

void os_make_guard_page(void *page);
