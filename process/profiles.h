/* The two profiles of this process: starts, writes and stops the profilers, each with its series of
 * files. All functions keep errno, and are safe on a tiny stack and in signal handlers; but a
 * handler starts the heap profiler only while malloc_is_interrupted is false. The program's own
 * requests to start go through lifecycle.h. */
#pragma once

#include "base/compiler.h"
#include "heapdump/dump_file.h"
#include "process/cpu_profile.h"
#include "process/jobs.h"

#include <stdatomic.h>
#include <stdbool.h>

/* Until this call nothing is written, and profiles_belong_here is false. It is false too where
 * identity_is_ours is. */
void profiles_enable(void);
bool profiles_belong_here(void);

/* The kinds that run in this process. */
unsigned profiles_running(void);

/* ---- Start ---- */

/* For the variables. This touches no file, and sets the name's numbering itself. */
void profiles_name(enum profile_kind kind, struct family_name *name, bool is_descendant);
/* The heap profiler may start before profiles_enable. */
bool profiles_start(enum profile_kind kind);
/* After those: checks the folder and, in the first process, moves an earlier run's files aside and
 * writes a first checkpoint, which shows other runs that the name is taken. With `claims_for_run`,
 * a descendant moves them if they are still there. */
void profiles_claim_name(enum profile_kind kind, bool is_first, bool is_named_here,
                         bool claims_for_run);

/* For a name from the program or the tool. */
struct profile_start {
    enum profile_kind kind;
    const char *name;
    const struct cpu_profile_options *options; /* for the CPU; may be NULL */
    bool needs_folder; /* as in gperftools, a missing one is then not made, and is a failure */
};

bool profiles_start_named(struct profile_start wanted);
/* Writes a checkpoint, so that the next process that asks for these names is told others. */
void profiles_take_names(unsigned kinds);

/* For CPUPROFILESIGNAL: starts PATH.0, or stops it, then PATH.1. */
void profiles_toggle_cpu(void);

/* For a heap profiler without the CPU profiler, whose samples would keep the time. */
void profiles_start_checkpoint_timer(void);

/* The CPU profile's path or the heap prefix; empty if there are no regular files. */
void profiles_copy_name(enum profile_kind kind, char path[PATH_MAX]);

/* Prints the command that reads the files of these kinds. */
void profiles_tell_how_to_read(unsigned kinds);

/* ---- Write ---- */

/* These write those of the kinds that run, and return the kinds written. A visitor may be NULL. */
unsigned profiles_write(unsigned kinds, const char *reason, written_file_visitor *visit,
                        void *context);
/* The profilers then stop. */
unsigned profiles_stop(unsigned kinds, written_file_visitor *visit, void *context);
void profiles_stop_at_exit(unsigned kinds);
void profiles_stop_at_signal(void);

/* The leak report still needs the profiler; profiles_abandon follows it. */
void profiles_write_last_dump(struct heap_leaks leaks);

/* Stops without a last file. */
void profiles_abandon(unsigned kinds);

/* For an exec or daemon(), which may yet fail: writes what is worth keeping, and stops nothing. */
void profiles_write_before_exec(void);
void profiles_write_before_daemon(void);

/* Around an exec; see files/handover.h. Safe in the child of a vfork. */
void profiles_hand_over(unsigned kinds);
void profiles_take_back(void);

/* Around setuid, chroot and their kin, after which the folder may be out of reach. */
void profiles_before_losing_rights(void);
void profiles_after_losing_rights(void);

void profiles_after_fork_in_child(void);

/* Writes the checkpoints and timed files that are due. Worth calling once the flag is set. */
extern HIDDEN atomic_bool profiles_have_schedule;
void profiles_catch_up(void);
