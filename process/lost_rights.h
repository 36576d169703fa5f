/* Keeps the profiles of a process going once it may have lost the right to their folder, through
 * files that it holds open (see files/held.h). All functions keep errno, and are safe on a tiny
 * stack, in signal handlers and in the child of a vfork. */
#pragma once

#include "base/compiler.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <sys/types.h>

struct rights_change {
    bool is_chroot;
    uid_t last_user; /* whom the process becomes for good, or 0 */
};

/* Around setuid, chroot and their kin. */
void lost_rights_before_change(struct rights_change change);
void lost_rights_after_change(void);

/* Until this is set, no file is held. */
extern HIDDEN atomic_bool lost_rights_may_hold_files;

/* The lowest descriptor in the range that holds such a file, or -1. */
int lost_rights_find_held(unsigned first, unsigned last);

/* Around an exec that passes these kinds on; see files/handover.h. */
void lost_rights_before_exec(unsigned kinds);
void lost_rights_after_failed_exec(void);

/* Around posix_spawn and its kin, whose child goes past the wrappers. */
void lost_rights_before_spawn(unsigned kinds);
void lost_rights_after_spawn(void);

void lost_rights_after_fork_in_child(void);
