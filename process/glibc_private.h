/* Functions that glibc exports without declaring them. Every program that calls pthread_atfork, or
 * has a thread_local with a destructor, is bound to them, so they cannot change. */
#pragma once

typedef void fork_handler(void);

int __register_atfork(fork_handler *before, fork_handler *in_parent, fork_handler *in_child,
                      void *module);
int __cxa_thread_atexit_impl(void (*destructor)(void *), void *argument, void *address_in_module);
