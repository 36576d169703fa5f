/* The files of one profiler in this process: their names and numbers, and writing one so that it
 * appears whole or not at all, and never in place of another process's. A pipe or a device is
 * written in place. For one thread at a time, on a side stack; safe in signal handlers. A failure
 * prints its own message, once for each cause. */
#pragma once

#include "base/os/descriptor.h"
#include "process/files/spool.h"

/* A descriptor that the program may close at any time. */
struct own_descriptor {
    int number;
    struct file_identity identity; /* all zero without one */
};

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
    struct series_output ahead; /* of series_write_ahead */
    bool is_overtaken;          /* that came after the last series_open */

    /* For a process that may lose the right to its folder. */
    struct own_descriptor spool;
    char spool_path[PATH_MAX];
    bool has_spool_tag;
    struct file_identity folder;
};

/* For the process that gives the name; a descendant's stem has its PID. This touches no file. */
void series_name(struct series *series, const struct family_name *name, bool is_descendant);

/* Whether a file could be written. */
enum complaint { COMPLAIN_NEVER, COMPLAIN_OF_RIGHTS, COMPLAIN_ALWAYS };
bool series_check(struct series *series, enum complaint complaint);
void series_make_folder(const struct series *series);

/* For the process that gives the name, before its first file. Moves an earlier run's files aside,
 * or with `goes_on` counts on from them. If their run is alive, takes another name instead. */
void series_claim(struct series *series, bool goes_on);
/* For a descendant, where that process may have been left out. It keeps its own name. */
void series_claim_for_run(const struct series *series);

/* Returns the descriptor to write the profile to, or -1. End with series_commit. */
int series_open(struct series *series, enum stamp_state state);
/* `error` is 0 or an errno value. After a failure, earlier files are unharmed. */
bool series_commit(struct series *series, int error, bool uses_up_number);

/* Writes a checkpoint, even between series_open and series_commit. It has the number after the
 * next, so that a file that was begun earlier does not replace it, and goes when one that was begun
 * later is complete. Without the folder it goes into the spool. */
void series_write_ahead(struct series *series, int (*write)(int descriptor, unsigned number));
bool series_can_write_ahead(const struct series *series);

/* For a run that ends well, but without a last file. */
void series_mark_ended(const struct series *series);
bool series_remove(struct series *series, unsigned number);
/* The profiler has stopped, and the name is free for another run. */
void series_release(struct series *series);

/* Keeps the next file that is written open, and from then on overwrites it whenever the folder is
 * out of reach, as after setuid or chroot. Children that are forked later get the spool. */
void series_hold(struct series *series);
/* For one whose `held` and `spool` an earlier program has left open. False, and they are closed, if
 * the folder is within reach. */
bool series_go_on_with_open_files(struct series *series);
bool series_has_lost_folder(const struct series *series);
void series_let_go(struct series *series);

void series_after_fork_in_child(struct series *series);
