/* The files that all processes have written under one name, as the folder shows them now.
 * Safe in signal handlers, on a side stack. */
#pragma once

#include "base/own_array.h"
#include "process/files/name.h"
#include "process/files/stamp.h"

/* Everything that decides the names. */
struct family_name {
    char pattern[PATH_MAX];
    enum numbering numbering;
    uint64_t run;
    int64_t run_start_ns;
    bool is_of_hprof_run; /* the tool has chosen the pattern */
    bool has_peers;       /* other ranks of a job may write beside it, each as a run of its own */
};

struct family_member {
    struct name_tag tag;
    unsigned number;
    struct stamp stamp; /* of the newest file with this tag */
};

struct family {
    struct own_array array;
    struct family_member *members; /* by tag, and then by number */
    size_t count;
};

/* Leaves out the files that only look like a process's: run_2.0001.heap may be of the name run_2.
 * One that cannot be read counts as live. Free `array` afterwards. */
void family_list(struct family *family, const struct family_name *name);

/* A quick look: there is no file, or the first that the folder lists is of the name's own run. */
bool family_seems_own(const struct family_name *name);

/* The highest number of one stem, or 0. */
unsigned family_last_number(const char *stem, enum numbering numbering);

bool family_path(char path[PATH_MAX], const struct family_name *name, struct name_tag tag,
                 unsigned number);

/* The files of holders that a process may have left beside its dumps, from 0 until false. */
bool family_holders_path(char path[PATH_MAX], const struct family_name *name, struct name_tag tag,
                         size_t index);

/* Of the files of ended descendants, leaves the newest `kept`, and as many of those that crashed.
 */
void family_remove_surplus(const struct family_name *name, size_t kept);
