/* Runs a scan in a copy-on-write copy of the process, so that the program pauses only for a fork.
 * The copy is a child that neither SIGCHLD nor the program's wait() sees. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* In a snapshot the allocator stays frozen and the other threads' locks stay taken, as in a signal
 * handler. Its calls of stopped_heap_visit see the process as it was at the fork. */
typedef void snapshot_work(void *context);

/* These two are for a turn of stopped_heap_take_turn. They return false if memory is short or there
 * can be no child; the caller then does the work in place. */

/* Does not wait. Only the descriptor, unless it is negative, stays open, and gets the messages. */
bool snapshot_start(snapshot_work *work, void *context, int descriptor);

/* Waits while the other threads run, then prints the messages and copies the context back. With no
 * other thread there is no pause to spare, and it returns false. */
bool snapshot_run(snapshot_work *work, void *context, size_t context_bytes);

/* Removes what is left of snapshots that have ended, and returns how many still run. Safe
 * anywhere. */
unsigned snapshot_reap(void);
/* Gives up after a minute. */
void snapshot_wait_for_all(void);
void snapshot_after_fork_in_child(void);
