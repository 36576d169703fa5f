/* glibc's own records of threads, those that have ended included. The layout comes from the tables
 * that glibc exports for debuggers. Reads are checked, but only a process whose other threads are
 * stopped gets a true answer. Safe in signal handlers, except for the start. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct libc_thread {
    int id; /* not positive before the thread has started, and once it has ended */
    uintptr_t thread_pointer;
    uintptr_t descriptor, descriptor_end;
    uintptr_t stack, stack_end; /* with the descriptor and static TLS; empty for the main thread */
    uintptr_t start_routine;
    uintptr_t argument_slot; /* where the descriptor keeps the start routine's argument */
    uintptr_t tls_vector;    /* points into the table of dynamic TLS blocks */
    bool is_exiting;         /* or has exited */
    bool is_cached;          /* only the stack is left, for the next thread to use */
};

/* Looks up the layout, and tries it on the calling thread. */
void libc_threads_start(void);

typedef void libc_thread_visitor(const struct libc_thread *thread, void *context);

/* Call it between safe_read_begin and safe_read_end. False if the layout is unknown, or a list was
 * changing: threads may then be missing, and callers have to assume the worst. */
bool libc_threads_each(libc_thread_visitor *visit, void *context);
/* The same while threads run, without safe_read.h. It reads through /proc, and so fails in a
 * process that is not dumpable. */
bool libc_threads_each_running(libc_thread_visitor *visit, void *context);
