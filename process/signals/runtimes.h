/* Recognises the few programs and language runtimes whose signals need care. Safe from any thread
 * and in signal handlers. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* .NET's handler for faults goes on on the thread's own stack, and later returns through the frames
 * that it has left on the signal stack. The kernel would put a sample on top of those.
 * Returns true once: for the first address that is .NET's. */
bool runtime_note_dotnet_at(const void *address);
bool runtime_is_dotnet(void);

/* Go installs its signal stacks past libc. It is known by its handlers, since a Go archive that is
 * linked into a program exports nothing. */
bool runtime_action_looks_like_go(unsigned long flags, uint64_t mask);
/* Without cgo it sets those past libc too, so this asks the kernel. */
bool runtime_go_is_running(void);

/* After a crash, Redis and its forks cancel their background threads, and then test all memory in
 * place. They cancel other threads in normal use too. */
bool runtime_cancels_for_memory_test(pthread_t thread, const void *caller);
