/* The two profiles of this process: writes and stops the profilers, each with its series of files.
 * All functions keep errno, and are safe on a tiny stack and in signal handlers. */
#pragma once

#include "heapdump/dump_file.h"
#include "process/cpu_profile.h"
#include "process/jobs.h"

#include <stdbool.h>

/* Until this call nothing is written, and profiles_belong_here is false. It is false too where
 * identity_is_ours is. */
void profiles_enable(void);
bool profiles_are_enabled(void);
bool profiles_belong_here(void);

/* The kinds that run in this process. */
unsigned profiles_running(void);

/* The CPU profile's path or the heap prefix; empty if there are no regular files. */
void profiles_copy_name(enum profile_kind kind, char path[PATH_MAX]);

/* Prints the command that reads the files of these kinds. */
void profiles_tell_how_to_read(unsigned kinds);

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
/* Those files were not the last after all, so a kill from here on counts as a crash. */
void profiles_after_failed_exec(void);

void profiles_after_fork_in_child(void);
