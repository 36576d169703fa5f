/* The leak checker as the rest of the library sees it: start, fork, exit, and checks on request.
 *
 * Any thread may enter, on a small stack too, but no signal handler. Checks take turns. All
 * functions keep errno, and none is a cancellation point. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum leak_mode {
    LEAK_MODE_OFF,       /* no check at exit; checks on request see sampled and unsampled blocks */
    LEAK_MODE_SAMPLED,   /* HEAPPROFILE alone: a report at exit, and the program's own status */
    LEAK_MODE_LOCAL,     /* from here on every block has a stack; this one checks on request only */
    LEAK_MODE_MINIMAL,   /* skips what was allocated before main */
    LEAK_MODE_NORMAL,    /* also "strict" and "as-is" */
    LEAK_MODE_DRACONIAN, /* every block that was not freed is a leak */
};

/* The strings must last for ever. */
struct leak_options {
    enum leak_mode mode;
    int exit_status;               /* on leaks; 0 keeps the program's */
    size_t max_stacks;             /* how many the report prints */
    const char *suppressions_path; /* or NULL */
    const char *tool_path;         /* PPROF_PATH, or NULL */
    bool lists_addresses;          /* HEAP_CHECK_IDENTIFY_LEAKS */
    bool skips_globals;            /* HEAP_CHECK_IGNORE_GLOBAL_LIVE=false */
    bool skips_threads;            /* HEAP_CHECK_IGNORE_THREAD_LIVE=false */
    bool finds_unaligned;          /* HEAP_CHECK_POINTER_SOURCE_ALIGNMENT below 8 */
};

/* For LEAK_MODE_LOCAL and above, as early as can be: a block made earlier is never reported.
 * Allocates nothing, so malloc_first_use may call it. */
void leak_check_track_every_block(void);

/* Once, at start-up. Need not be called for LEAK_MODE_OFF. Reads the suppressions. */
void leak_check_start(const struct leak_options *options);

/* Whether every block has a stack: gperftools' HeapLeakChecker::IsActive. */
bool leak_check_is_exact(void);

/* In every fork, whatever the mode: before malloc_freeze, and in the child. */
void leak_check_before_fork(void);
void leak_check_after_fork_in_child(void);

/* The last step of exit, after all destructors, called on the program's stack. Scans if the mode
 * asks for it, writes the heap profiler's final dump if that runs, and prints the report.
 * Returns the status that the process should end with. */
int leak_check_at_exit(int program_status);

/* Leaves leak_check_at_exit only the final dump. */
void leak_check_cancel_at_exit(void);

struct leak_amount {
    uint64_t bytes, blocks;
};

/* The blocks that were live at some moment. */
struct leak_baseline;

/* NULL if the heap cannot be examined; a message then says why. */
struct leak_baseline *leak_baseline_take(void);
void leak_baseline_free(struct leak_baseline *baseline);

/* Scans now and prints the report. Blocks in the baseline, which may be NULL, are left out.
 * False if the process cannot be examined; a message then says why. Call it on the program's
 * stack. */
bool leak_check_now(const struct leak_baseline *baseline, struct leak_amount *leaked);

/* The block that holds this address, and all that it reaches, is no leak. False if there is no
 * such block, or for unignore, if it was not ignored. */
bool leak_ignore_object(const void *address);
bool leak_unignore_object(const void *address);

/* What the calling thread allocates in between is ignored likewise. Scopes nest. */
void leak_ignore_begin(void);
void leak_ignore_end(void);
