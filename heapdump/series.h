/* The numbered dumps of one prefix: their names, when they are written, and which are kept.
 *
 * Safe from any thread, on a tiny stack and in signal handlers. Dumps take turns under a lock that
 * is held only with every signal blocked, and whose holder waits for no other lock. A child that
 * has not been through series_after_fork_in_child, as after vfork, writes nothing. */
#pragma once

#include "heapdump/dump_file.h"

/* These two need every signal blocked. The prefix is shorter than PATH_MAX. */
void series_open(const char *prefix, unsigned last_number);
/* Waits for a dump that is under way. */
void series_close(void);

bool series_is_open(void);

bool series_dump(const struct heap_dump_request *request);

/* Notes the heap's size, and writes what is due. */
void series_tick(void);
/* After each change to the ledger: the same, and then the hook, at most once a kernel tick.
 * The weight is of the bytes that the change added, and negative for a free. */
void series_note_change(int64_t added_weight);
void series_on_tick(void (*hook)(void));

/* Frees the lock and closes the series. */
void series_after_fork_in_child(void);
