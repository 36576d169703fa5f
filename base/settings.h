/* The environment variables, parsed. One table in settings.c lists them all; docs/settings.md
 * describes them. `settings` is filled once at start, and any thread or handler may then read it.
 */
#pragma once

#include "base/compiler.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The value of a number that has no fixed default and was not given. */
#define SETTING_UNSET INT64_C(-1)

enum { SETTINGS_MAX_LABELS = 16 };

enum heap_check_mode {
    HEAP_CHECK_UNSET, /* a scan at exit if the heap is profiled; the status stays the program's */
    HEAP_CHECK_OFF,
    HEAP_CHECK_LOCAL,   /* every block is recorded, but only explicit checks run */
    HEAP_CHECK_MINIMAL, /* as normal, without what was allocated before main */
    HEAP_CHECK_NORMAL,  /* also `strict` and `as-is` */
    HEAP_CHECK_DRACONIAN,
};

/* Text is NULL, and a signal 0, when not given. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): there is one, ordered by topic. */
struct settings {
    const char *cpu_profile;
    int64_t cpu_frequency_hz;
    bool cpu_realtime;
    bool cpu_per_thread_timers;
    int64_t cpu_toggle_signal;
    bool cpu_use_pid;

    const char *heap_profile;
    int64_t heap_sample_interval_bytes;       /* SETTING_UNSET: adaptive */
    int64_t heap_allocation_interval_bytes;   /* SETTING_UNSET: the default trigger; 0: off */
    int64_t heap_deallocation_interval_bytes; /* 0: off */
    int64_t heap_inuse_interval_bytes;        /* SETTING_UNSET: the default trigger; 0: off */
    int64_t heap_time_interval_ns;            /* 0: off */
    int64_t heap_dump_signal;
    bool heap_cleanup;
    bool heap_use_pid;
    bool heap_mmap;
    bool heap_only_mmap;
    bool heap_mmap_log;
    bool holders_at_exit, holders_at_peak;

    enum heap_check_mode heap_check;
    const char *leak_suppressions; /* a path */
    const char *leak_tool_path;    /* the program that names the report's frames */
    int64_t leak_exit_status;
    int64_t leak_max_stacks;
    int64_t leak_max_pointer_offset_bytes; /* SETTING_UNSET: any */
    int64_t leak_pointer_alignment_bytes;
    bool leak_globals_are_roots;
    bool leak_threads_are_roots;
    bool leak_prints_addresses;
    bool leak_prints_contents;

    const char *program;            /* patterns, separated by commas */
    int64_t continuous_interval_ns; /* 0: off */
    int64_t continuous_files_kept;
    const char *labels; /* KEY=VALUE pairs, separated by commas */
    const char *log_path;
    bool takes_requests;
    int64_t earlier_runs_kept;
    const char *run_folder; /* where `hprof run` gathers verdicts and crashes */

    bool huge_pages;
    double release_rate;
    bool aggressive_decommit;
    bool disable_memory_release;
    int64_t tcmalloc_sample_interval_bytes; /* 0: off */
};

extern HIDDEN struct settings settings;

/* Whether HEAPCHECK asks for a stack and the requested size of every block. */
static inline bool settings_record_every_block(void)
{
    return settings.heap_check >= HEAP_CHECK_LOCAL;
}

/* Reads one NAME=VALUE entry of an environment, and ignores those that are none of our business.
 * A fault leaves `into` as it was, puts a sentence in `complaint`, and returns false. */
bool settings_parse(struct settings *into, const char *entry, char *complaint, size_t capacity);

struct settings settings_defaults(void);

/* Fills `settings`. Text is copied, as programs overwrite their environment.
 * Returns a hash of the entries that it could not use, or 0 if there are none. */
uint32_t settings_load(char *const *environment);

/* Prints one line for each entry that settings_load could not use. */
void settings_complain(char *const *environment);
