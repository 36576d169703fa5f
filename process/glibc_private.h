/* Functions that glibc exports without declaring them. Compiled programs are bound to them, so
 * they cannot change. */
#pragma once

#include <pthread.h>

typedef void fork_handler(void);

int __register_atfork(fork_handler *before, fork_handler *in_parent, fork_handler *in_child,
                      void *module);
int __cxa_thread_atexit_impl(void (*destructor)(void *), void *argument, void *address_in_module);

/* What pthread_cleanup_push once expanded to. Unlike today's, such a handler also runs when longjmp
 * leaves the frame that holds the buffer. */
void _pthread_cleanup_push(struct _pthread_cleanup_buffer *buffer, void (*handler)(void *),
                           void *argument);
void _pthread_cleanup_pop(struct _pthread_cleanup_buffer *buffer, int runs_handler);
