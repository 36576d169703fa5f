/* Names the two profiles and starts their profilers. All functions keep errno, and are safe on a
 * tiny stack and in signal handlers; but a handler starts the heap profiler only while
 * malloc_is_interrupted is false. The program's own requests go through lifecycle.h. */
#pragma once

#include "process/cpu_profile.h"
#include "process/jobs.h"

#include <stdbool.h>

/* For the variables. This touches no file, and sets the name's numbering itself. */
void profile_start_name(enum profile_kind kind, struct family_name *name, bool is_descendant);
/* The heap profiler may start before profiles_enable. */
bool profile_start_as_named(enum profile_kind kind);
/* After those: checks the folder and, in the first process, moves an earlier run's files aside and
 * writes a first checkpoint, which shows other runs that the name is taken. With `claims_for_run`,
 * a descendant moves them if they are still there. */
void profile_start_claim_name(enum profile_kind kind, bool is_first, bool is_named_here,
                              bool claims_for_run);

/* For a name from the program or the tool. */
struct profile_start {
    enum profile_kind kind;
    const char *name;
    const struct cpu_profile_options *options; /* for the CPU; may be NULL */
    bool needs_folder; /* as in gperftools, a missing one is then not made, and is a failure */
};

bool profile_start_on_request(struct profile_start wanted);
/* Writes a checkpoint, so that the next process that asks for these names is told others. */
void profile_start_take_names(unsigned kinds);

/* For CPUPROFILESIGNAL: starts PATH.0, or stops it, then PATH.1. */
void profile_start_toggle_cpu(void);
