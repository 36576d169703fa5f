/* How files are named. A pattern is the user's name made absolute; a stem is one process's share of
 * it, as in /srv/heap_4242-2; and a path is one file of a stem, as in /srv/heap_4242-2.0001.heap.
 * Safe in signal handlers, on a side stack. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

enum numbering {
    NUMBERING_NONE,    /* STEM */
    NUMBERING_TOGGLED, /* STEM.0 upwards */
    NUMBERING_CPU,     /* STEM.0001.cpu upwards */
    NUMBERING_HEAP,    /* STEM.0001.heap upwards */
};

/* A stem leaves this much of PATH_MAX for a number, a suffix and the folder of earlier runs. */
enum { NAME_SPARE_BYTES = 128 };

/* Whose stem it is. A PID of 0 stands for the plain name, and a repeat from 2 on tells apart
 * processes that had the same PID. */
struct name_tag {
    unsigned pid, repeat;
};

/* Prepends the working folder to a relative name. False, after a message, if it is too long. */
bool name_make_pattern(char pattern[PATH_MAX], const char *name, const char *suffix);
bool name_has_pid(const char *pattern);

/* Replaces %p, %h, %t and %%; without %p, a tag's PID is appended. False if it is too long. */
bool name_make_stem(char stem[PATH_MAX], const char *pattern, struct name_tag tag,
                    int64_t run_start_ns);

/* Numbers count from 1, whatever the path shows. */
void name_make_path(char path[PATH_MAX], const char *stem, enum numbering numbering,
                    unsigned number);

/* Reads what name_make_path has appended to a stem. */
bool name_read_number(const char *rest, enum numbering numbering, unsigned *number);
/* Returns what follows PID or PID-REPEAT, or NULL. */
const char *name_read_tag(const char *text, struct name_tag *tag);

/* As in 20261229-213227, in UTC. */
enum { NAME_TIME_BYTES = 32 };
void name_format_time(char text[NAME_TIME_BYTES], int64_t time_ns);
