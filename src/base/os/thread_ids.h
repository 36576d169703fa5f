/* Which threads this process has just now. Without /proc it seems to have none. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

bool os_thread_exists(int thread_id);

/* Takes no descriptor. */
size_t os_thread_count(void);

/* Takes 4 KiB of stack. */
void os_each_thread(void (*visit)(int thread_id, void *context), void *context);
