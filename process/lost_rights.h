/* Keeps the profiles of a process going once it may have lost the right to their folder, through
 * files that it holds open (see files/held.h). All functions keep errno, and are safe on a tiny
 * stack, in signal handlers and in the child of a vfork. */
#pragma once

#include "base/compiler.h"
#include "base/os/program_file.h"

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

/* Around an exec. The next program gets the files that it will take; see files/handover.h. */
void lost_rights_before_exec(struct program_name name, char *const *environment);
void lost_rights_after_failed_exec(void);

/* Likewise around posix_spawn and its kin, whose child goes past the wrappers. The second call
 * takes the result of the first. */
unsigned lost_rights_before_spawn(struct program_name name, char *const *environment,
                                  bool waits_for_child);
void lost_rights_after_spawn(unsigned loan);

void lost_rights_after_fork_in_child(void);
