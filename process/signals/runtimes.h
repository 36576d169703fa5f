/* Recognises the two language runtimes whose use of signal stacks needs care. Safe from any thread
 * and in signal handlers. */
#pragma once

#include "base/arch/signal_return.h"

#include <stdbool.h>

/* .NET's handler for faults goes on on the thread's own stack, and later returns through the frames
 * that it has left on the signal stack. The kernel would put a sample on top of those.
 * Returns true once: for the first address that is .NET's. */
bool runtime_note_dotnet_at(const void *address);
bool runtime_is_dotnet(void);

/* Go looks for a signal stack past libc, and takes the hidden one for its own. It is known by its
 * handlers, since a Go archive that is linked into a program exports nothing. */
void runtime_note_action(int number, const struct kernel_sigaction *action);
bool runtime_may_be_go(void);
