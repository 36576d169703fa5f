/* ptrace, for a helper process that stops its parent's threads. Not under a call filter.
 * There is no detach: when the tracer ends, in whatever way, the kernel lets each thread go on,
 * with the signal that it was about to take. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* In the parent. Yama lets a process trace its parent only by leave. */
void trace_allow(int tracer_id);

/* Attaches to the thread and asks it to stop. */
bool trace_interrupt(int id);

enum trace_state { TRACE_RUNNING, TRACE_STOPPED, TRACE_ENDED };
enum trace_state trace_poll(int id);

/* `set` is an NT_ constant of elf.h. The first returns how many bytes it got. */
size_t trace_get_registers(int id, int set, void *data, size_t bytes);
void trace_set_registers(int id, int set, const void *data, size_t bytes);
