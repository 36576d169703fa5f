/* The files of one profiler in this process: writing one so that it
 * appears whole or not at all, and never in place of another process's. A pipe or a device is
 * written in place. For one thread at a time, on a side stack; safe in signal handlers. A failure
 * prints its own message, once for each cause. */
#pragma once

#include "process/files/stem.h"

/* For the process that gives the name; a descendant's stem has its PID. This touches no file. */
void series_name(struct series *series, const struct family_name *name, bool is_descendant);

/* Whether a file could be written. */
enum complaint { COMPLAIN_NEVER, COMPLAIN_OF_RIGHTS, COMPLAIN_ALWAYS };
bool series_check(struct series *series, enum complaint complaint);
void series_make_folder(const struct series *series);

/* Returns the descriptor to write the profile to, or -1. End with series_commit. */
int series_open(struct series *series, enum stamp_state state);
/* `error` is 0 or an errno value. After a failure, earlier files are unharmed. */
bool series_commit(struct series *series, int error, bool uses_up_number);

/* Writes a checkpoint, even between series_open and series_commit. It has the number after the
 * next, so that a file that was begun earlier does not replace it, and goes when one that was begun
 * later is complete. Without the folder it goes into the spool. */
void series_write_ahead(struct series *series, int (*write)(int descriptor, unsigned number));
bool series_can_write_ahead(const struct series *series);

/* Changes what the newest file says of its writer, as for a run that ends well without a last one.
 */
void series_mark(const struct series *series, enum stamp_state state);
/* Stops the next program from replacing the newest file. */
void series_keep_past_exec(struct series *series);
bool series_remove(struct series *series, unsigned number);
/* The profiler has stopped, and the name is free for another run. */
void series_release(struct series *series);

void series_after_fork_in_child(struct series *series);
