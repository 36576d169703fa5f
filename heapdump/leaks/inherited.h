/* When a process with several threads forks, the others vanish in the child, and so do their
 * registers. Any block of that time may have been theirs, so the child reports only later ones. */
#pragma once

#include "malloc/survey.h"

/* In a child forked before this, every unsampled block counts as inherited. */
void leak_inherited_start(void);

void leak_inherited_before_fork(void);
/* In the child, with no other thread yet. */
void leak_inherited_after_fork_in_child(void);

/* Whether this process, or one that it is a copy of, was forked from several threads. */
bool leak_inherited_blocks_exist(void);
bool leak_is_inherited(const struct survey_block *block);
