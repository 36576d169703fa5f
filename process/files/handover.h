/* The files that a process keeps open after giving up its rights stay open across an exec, as by
 * setpriv or a shell, and the next program finds them among its descriptors. */
#pragma once

#include "process/files/series.h"

/* Says whether they stay open. A child of vfork or posix_spawn gets the spool alone, as the newest
 * file is its parent's. Safe in such a child and in signal handlers; writes no memory but the
 * stack. */
void handover_offer(const struct series *series, bool stays_open, bool is_for_child);
void handover_offer_log(bool stays_open);

/* At start, on a side stack. True if the folder is out of reach and the series now has open files
 * in its place. */
bool handover_take(struct series *series);
/* Likewise for HPROF_LOG. The path stays valid. */
bool handover_take_log(char *path);
