/* What the library and the `hprof` program agree on. */
#pragma once

#include <elf.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define HEAP_SUFFIX ".heap"
#define CPU_SUFFIX ".cpu"
/* Between a name and the number of an MPI rank or a Slurm task. */
#define RANK_INFIX ".rank-"
#define TASK_INFIX ".slurmid-"

/* Copies a path so that the library expands no % in it, as far as there is room. */
static inline void name_pattern_of_path(char *pattern, size_t bytes, const char *path)
{
    for (const char *last = pattern + bytes - 2; *path && pattern < last; path++) {
        *pattern++ = *path;
        if (*path == '%')
            *pattern++ = '%';
    }
    *pattern = '\0';
}

/* The most frames that the library keeps of a stack. */
enum { PROFILE_MAX_DEPTH = 512 };

/* The first process of a run leaves these for its descendants. */
#define CPU_OWNER_VARIABLE "HPROF_CPU_OWNER"
#define HEAP_OWNER_VARIABLE "HPROF_HEAP_OWNER"
#define LOG_OWNER_VARIABLE "HPROF_LOG_OWNER"
#define WARNED_VARIABLE "HPROF_WARNED"

/* Ends a module's path, as in /proc, if what is there now is not the file that was loaded. */
#define DELETED_MARK " (deleted)"

/* A file's stamp: see process/files/stamp.h. */
#define STAMP_START "hprof pid="
#define STAMP_PROCESS " process="
#define STAMP_RUN " run="
#define STAMP_STATE " state="
enum { STAMP_OFFSET = 10, STAMP_BYTES = 80 };
enum stamp_state {
    STAMP_RUNNING = 'r',
    STAMP_ENDED = 'e',
    STAMP_KEPT = 'k', /* ended by an exec, and the next program must not replace it */
    STAMP_SIGNALLED = 's',
};

/* Earlier runs lie in its folders NAME.KIND.TIME.ENDING, under their old names. A user who cannot
 * write to it has another, with "-UID" appended. */
#define EARLIER_FOLDER "hprof-earlier"

/* `hprof run` names a folder in this variable. Each program that starts appends "EVENT ID BINARY"
 * and a NUL to its file of events. If it holds RUN_WANTS_VERDICTS_NAME too, the messages of a leak
 * check go to ID.verdict. A process that crashes writes ID.crash, a profile of one stack. An ID
 * ends in "-PID". A selected program, and so each child that it forks, holds a read lock on the
 * byte of the events whose offset is the first part of its ID. The library keeps files of claims
 * there for itself: see heapdump/leaks/claims.h. */
#define RUN_FOLDER_VARIABLE "HPROF_RUN_FOLDER"
/* How the values of CPUPROFILE and HEAPPROFILE begin, if the tool has set them. */
#define RUN_OUTPUT_VARIABLE "HPROF_RUN_OUTPUT"
#define RUN_EVENTS_NAME "events"
#define RUN_WANTS_VERDICTS_NAME "wants-verdicts"
#define RUN_VERDICT_SUFFIX ".verdict"
#define RUN_CRASH_SUFFIX ".crash"
#define RUN_CLAIMS_SUFFIX ".claims"

enum run_event {
    RUN_EVENT_SELECTED = '+',
    RUN_EVENT_SKIPPED = '-',
    RUN_EVENT_CHECK_OFF = '0', /* selected, but with HEAPCHECK=off */
    RUN_EVENT_LAUNCH = '>',    /* an exec or spawn of a BINARY that would be selected */
    RUN_EVENT_NO_LAUNCH = '<', /* that has failed */
    RUN_EVENT_SPAWNED = 's',   /* its stand-in where only the child knew the BINARY's folder */
    RUN_EVENT_CLONED = 'c',    /* a selected BINARY's child that has run no fork handlers */
    RUN_EVENT_HOST = 'h',      /* a skipped BINARY has loaded a library that would be selected */
    RUN_EVENT_LIBRARY = 'l',   /* a library BINARY that would be selected has run in this process */
    RUN_EVENT_STOPPED = 'k',   /* a signal that is no crash ends a BINARY before its leak check */
    RUN_EVENT_LEAKED = '!',    /* a BINARY's check at exit has found leaks */
    /* These come from a selected program and the children that it forks. They have no BINARY. */
    RUN_EVENT_FORKED = 'f',    /* a child's first */
    RUN_EVENT_EXEC = 'x',      /* it tries one; for the program itself, there is then no launch */
    RUN_EVENT_GOES_ON = 'g',   /* a child's exec has failed */
    RUN_EVENT_CUT_SHORT = '_', /* a child ends by _exit */
};

static inline bool run_event_is_start(enum run_event event)
{
    return event == RUN_EVENT_SELECTED || event == RUN_EVENT_SKIPPED ||
           event == RUN_EVENT_CHECK_OFF;
}

static inline bool run_signal_is_crash(int number)
{
    return number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE ||
           number == SIGABRT || number == SIGTRAP;
}

/* A program that carries this ELF note ignores the variables. */
struct tool_note {
    Elf64_Nhdr header;
    char name[8];
};

#define TOOL_NOTE                                                            \
    {                                                                        \
        .header = {.n_namesz = sizeof "hprof", .n_type = 1}, .name = "hprof" \
    }
