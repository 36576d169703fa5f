/* Lets a series go on once its folder is out of reach, through a file that it holds open and
 * through the spool. As safe as series.h. */
#pragma once

#include "process/files/stem.h"

/* Keeps the next file that is written open, and from then on overwrites it whenever the folder is
 * out of reach, as after setuid or chroot. Children that are forked later get the spool. */
void held_begin(struct series *series);
/* For one whose `held` and `spool` an earlier program has left open. False, and they are closed, if
 * the folder is within reach. */
bool held_go_on_after_exec(struct series *series);
bool held_has_lost_folder(const struct series *series);
/* In a sticky folder it can, though the folder is lost for as long as the held file is open. */
bool held_can_add_files(const struct series *series);
/* In a sticky folder, tries to make the held file the next user's, who can then replace it. */
void held_give_to(const struct series *series, unsigned user);
/* What went into a file that a clean-up has removed would be lost without a word. */
void held_forget_removed(struct series *series);
void held_end(struct series *series);

/* Stores the output's file, which is in memory. Returns 0 or -errno. */
int held_store(struct series *series, struct series_output *output);

void held_after_fork_in_child(struct series *series);
