/* Functions that glibc exports without declaring them. */
#pragma once

typedef void fork_handler(void);

int __register_atfork(fork_handler *before, fork_handler *in_parent, fork_handler *in_child,
                      void *module);
int __cxa_thread_atexit_impl(void (*destructor)(void *), void *argument, void *address_in_module);
