/* The two profiles of this process: where they go, and when they are written between start and end.
 * All functions keep errno. Those that start a profiler are not for signal handlers; the others are
 * safe anywhere, on a tiny stack too. Starting on the program's request is in lifecycle.h. */
#pragma once

#include "base/compiler.h"
#include "process/cpu_profile.h"
#include "process/run_identity.h"

#include <stdatomic.h>
#include <stdbool.h>

enum profile_kind { PROFILE_CPU = 1, PROFILE_HEAP = 2, PROFILE_BOTH = PROFILE_CPU | PROFILE_HEAP };

/* Notes that the profiles are this process's. The child of a vfork, or of a clone that runs no fork
 * handlers, must leave them alone: there, and before this call, profiles_belong_here is false. */
void profiles_adopt(void);
bool profiles_belong_here(void);

/* To be filled before the profiler starts. */
struct profile_name *profiles_name(enum profile_kind kind);

/* The options may be NULL; their after_sample is not used. */
bool profiles_start_cpu(const struct cpu_profile_options *options);
/* The next dump is the one after those that are in the folder, if `looks_for_dumps`, else 0001. */
bool profiles_start_heap(bool looks_for_dumps);

/* Names the files too. One thread at a time. */
bool profiles_start_named(enum profile_kind kind, const char *name,
                          const struct cpu_profile_options *options);

/* For CPUPROFILESIGNAL: starts PATH.0, or stops it, then PATH.1. Needs cpu_profile_prepare. */
void profiles_toggle_cpu(void);

/* The kinds that run in this process. */
unsigned profiles_running(void);

typedef void written_file_visitor(enum profile_kind kind, const char *path, void *context);

/* Writes those of the kinds that run, and returns the kinds written. The visitor may be NULL. */
unsigned profiles_write(unsigned kinds, const char *reason, written_file_visitor *visit,
                        void *context);

/* Likewise, as the last files of these profilers, which stop. */
unsigned profiles_finish(unsigned kinds, const char *reason);

/* Likewise on request, when the program goes on. */
unsigned profiles_stop(unsigned kinds, written_file_visitor *visit, void *context);

void profiles_copy_name(enum profile_kind kind, char path[PATH_MAX]);

/* For an exec, which may yet fail: writes what is worth keeping, and stops nothing. */
void profiles_write_before_exec(bool is_fork_child);

/* Applies HPROF_KEEP. */
void profiles_remove_surplus(void);

void profiles_after_fork_in_child(void);

/* Writes the checkpoints and timed files that are due. Worth calling once the flag is set. */
extern HIDDEN atomic_bool profiles_have_schedule;
void profiles_catch_up(void);

/* For a heap profiler without the CPU profiler, whose samples would keep the time. */
void profiles_start_checkpoint_timer(void);

/* Writes a checkpoint over an earlier run's or program's CPU profile, which would otherwise pass
 * for this one's after an early SIGKILL. */
void profiles_replace_stale_cpu_file(void);
