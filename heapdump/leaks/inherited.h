/* Which blocks the child of a fork leaves to its parent. Under the heap profiler that is all that
 * it inherited, so that a server's leak is not repeated by every child. Under HEAPCHECK it is so
 * only if the parent had other threads: they vanish in the child, and so do their registers. */
#pragma once

#include "malloc/survey.h"

/* From now on a child can tell its own blocks from older ones. */
void leak_inherited_start(void);

void leak_inherited_before_fork(void);
/* In the child, with no other thread yet. */
void leak_inherited_after_fork_in_child(void);

bool leak_inherited_blocks_exist(void);
bool leak_is_inherited(const struct survey_block *block);

/* For a process whose verdict is merged with those of its relatives: see claims.h. */
void leak_inherited_make_claims(void);

/* The first is the same in all relatives. So is the second, for a block that a fork
 * has copied; for any other, and where no claims are made, it is 0. */
uint64_t leak_family_identity(void);
uint64_t leak_shared_identity(const struct survey_block *block);

/* Whether this process, or one that it is a copy of, was forked from several threads. */
bool leak_threads_have_vanished(void);
/* Whether blocks that such threads held may pass for this process's own. */
bool leak_inherited_blocks_are_unknown(void);

/* Whether each page that this process has written since its fork is mapped by it alone. */
bool leak_written_pages_are_unshared(void);
