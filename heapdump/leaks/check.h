/* The leak checker as the rest of the library sees it: start, fork, exit, and checks on request.
 *
 * Any thread may enter, on a small stack too, but no signal handler. Checks take turns. All
 * functions keep errno, and none is a cancellation point. */
#pragma once

#include "heapdump/dump_file.h"
#include "heapdump/leaks/baseline.h"
#include "heapdump/leaks/exempt.h"
#include "heapdump/leaks/findings.h"
#include "heapdump/leaks/mode.h"

#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

/* If settings_record_every_block, as early as can be: a block made earlier is never reported.
 * Allocates nothing, so malloc_first_use may call it. */
void leak_check_track_every_block(void);

/* Once, at start-up, if this process is to be checked or heap-profiled. Without it there are no
 * checks. Reads the suppressions. */
void leak_check_start(void);

/* Another process began the run. Unless HEAPCHECK asks for a verdict, only leaks are printed. */
void leak_check_note_descendant(void);
/* Its parent can no longer tell for it that /proc is missing. Safe anywhere. */
void leak_check_note_chroot(void);

/* No check can be right in this process. Each then gives this reason, and one at exit fails. */
void leak_check_rule_out(const char *reason);

/* In every fork, whatever the mode: before malloc_freeze, and in the child. */
void leak_check_before_fork(void);
void leak_check_after_fork_in_child(void);

/* The last step of exit, after all destructors, called on the program's stack. Scans if the mode
 * asks for it. The findings, for the last heap dump, stay valid until the report is printed. */
struct heap_leaks leak_check_scan_at_exit(void);
/* Returns whether it has shown leaks. */
bool leak_check_report_at_exit(void);

/* The status that the process should then end with. */
int leak_check_exit_status(int program_status);

/* In place of those, for _exit and quick_exit: under HEAPCHECK, one line keeps silence from passing
 * for a clean check. Safe in signal handlers. */
void leak_check_note_abrupt_exit(void);

/* Safe in signal handlers. */
bool leak_check_is_due_at_exit(void);
/* There will be no scan at exit. */
void leak_check_cancel_at_exit(void);

/* NULL if the heap cannot be examined; a message then says why. */
struct leak_baseline *leak_baseline_take(void);

/* Scans now and prints the report. Blocks in the baseline, which may be NULL, are left out.
 * False if the process cannot be examined; a message then says why. Call it on the program's
 * stack. */
bool leak_check_now(const struct leak_baseline *baseline, struct leak_amount *leaked);

enum leak_verdict { LEAK_VERDICT_NONE, LEAK_VERDICT_CLEAN, LEAK_VERDICT_LEAKS };

struct leak_check_request {
    const ucontext_t *interrupted;
    int descriptor; /* where messages have been diverted to */
    /* Called once. That may be in a snapshot, where no other descriptor is open. */
    void (*answer)(enum leak_verdict verdict, void *context);
    void *context;
};

/* The same for a signal handler. It does not wait for another check, nor as a rule for its own. */
void leak_check_from_signal(struct leak_check_request request);
