/* The state of a series (see series.h), and the names of its files. For one thread at a time, on a
 * side stack; safe in signal handlers. */
#pragma once

#include "base/os/descriptor.h"
#include "process/files/spool.h"

#define TEMPORARY_START ".hprof-"
#define TEMPORARY_END ".tmp"

enum { STEM_MAX_TRIES = 10000 };

/* A line of files, each of which replaces or follows the one before. */
struct series_output {
    char newest[PATH_MAX]; /* empty if there is none */
    void *pin;             /* keeps it locked: other runs look for that on the highest number */
    struct file_identity pinned;

    /* For a process that may lose the right to its folder. */
    bool holds_newest;
    struct own_descriptor held;
    struct spool_places in_spool;

    /* While a file is being written. */
    struct own_descriptor file;
    char temporary[PATH_MAX];
    enum stamp_state state;
    char stamp[STAMP_BYTES];
};

struct series {
    struct family_name name;
    struct name_tag tag;
    char stem[PATH_MAX]; /* empty if this process writes no files */
    bool is_in_place;
    bool is_settled; /* whether `number` has been compared with the folder */
    unsigned number; /* of the next file; a checkpoint takes it without using it up */

    struct series_output main;
    bool is_unfinished;         /* its newest file is a checkpoint */
    bool is_kept;               /* see series_keep_past_exec */
    struct series_output ahead; /* of series_write_ahead */
    bool is_overtaken;          /* that came after the last series_open */

    /* For a process that may lose the right to its folder. */
    struct own_descriptor spool;
    char spool_path[PATH_MAX];
    bool has_spool_tag;
    struct file_identity folder;
    bool is_jailed; /* its path may lead into a chroot */
};

/* Starts again from the first number, with no file yet. */
void stem_begin_files(struct series *series, bool has_pid);
void stem_take_tag(struct series *series, struct name_tag tag);
struct name_tag stem_tag_after(struct name_tag tag);
void stem_take_next_tag(struct series *series);

unsigned stem_next_number(const struct series *series, const struct series_output *output);
void stem_next_path(const struct series *series, const struct series_output *output,
                    char path[PATH_MAX]);

/* With the closing slash; 0 for a bare name. */
int stem_folder_length(const char *path);
void stem_find_folder(const struct series *series, char folder[PATH_MAX]);

/* Whether this process wrote the file with that stamp. */
bool stem_is_own(const struct series *series, const struct stamp *stamp);
