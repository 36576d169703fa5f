/* This process's place in a run: whether it is the first or a descendant, and so what its files are
 * called. Descendants learn it from notes that the first process adds to the environment.
 * Start-up only, but for those marked as safe anywhere. */
#pragma once

#include "process/files/family.h"

#include <alloca.h>
#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum run_identity_note {
    NOTE_CPU_OWNER,
    NOTE_HEAP_OWNER,
    NOTE_LOG_OWNER,
    NOTE_WARNED,
    NOTE_RUN_FOLDER,
    NOTE_RUN_OUTPUT,
    NOTE_COUNT,
};

/* Fills in the name for a variable's value. True if this is the first process of its run, whose
 * files have no PID in their names. */
bool run_identity_name_files(struct family_name *name, enum run_identity_note note,
                             const char *value, char *const *environment);

/* Whether this program made the note, and did not inherit it. */
bool run_identity_is_new(enum run_identity_note note);

/* Whether processes that know nothing of each other get the same value, as under MPI. */
bool run_identity_needs_pid(char *const *environment);

/* Likewise for the log, which the whole run shares. The path is empty if it is too long. */
bool run_identity_name_log(char path[PATH_MAX], const char *value, char *const *environment);

/* Safe anywhere. */
void run_identity_after_fork_in_child(void);

/* True the first time in a run that the settings have these faults. */
bool run_identity_should_warn(uint32_t faults, char *const *environment);

/* Adds the notes to `environ`, once libc has set that up. */
void run_identity_publish(void);

/* A program may pass the variables on in an environment of its own making, without the notes. Its
 * child would then begin a run of its own. The first function
 * gives the room that a copy with the notes needs, or 0 if none is missing. Safe anywhere. */
size_t run_identity_completed_bytes(char *const *environment);
char *const *run_identity_complete(char *const *environment, char **copy);

/* The copy is on the caller's stack: the child of a vfork can have no other memory. */
#define RUN_IDENTITY_COMPLETE(environment)                                     \
    do {                                                                       \
        size_t bytes = run_identity_completed_bytes(environment);              \
        if (bytes)                                                             \
            (environment) = run_identity_complete(environment, alloca(bytes)); \
    } while (0)

/* Whether a program with this environment gets the library and the note's variable. Safe anywhere.
 */
bool run_identity_is_passed_on(enum run_identity_note note, char *const *environment);
/* Safe on any side stack. */
bool run_identity_library_is_readable(char *const *environment);

/* False in a descendant of the process that began the run. Safe anywhere. */
bool run_identity_is_first(void);
/* The ID of the process that gave that name, or 0. */
int run_identity_first_process(enum run_identity_note note);
