/* Files by name and by descriptor. Failures return -errno. Safe in signal handlers; keeps errno. */
#pragma once

#include "base/os/descriptor.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

struct file_status {
    struct file_identity identity;
    unsigned type; /* S_IFREG and its kin */
    unsigned owner, links;
    bool is_sticky, sets_id;
    int64_t bytes;
    int64_t modified_ns;
};

/* Follows links. */
int file_status_at(const char *path, struct file_status *status);
int file_status_of(int descriptor, struct file_status *status);
/* Whether this entry of some process's /proc/PID/fd is that pipe's reading end. */
bool file_link_reads_pipe(int folder, const char *name, uint64_t inode);
int file_give_to(int descriptor, unsigned user);
/* In a sticky folder such as /tmp, a user may not replace another's file. */
bool file_is_stuck(const struct file_status *folder, int descriptor);

/* Whether root or the effective user owns it. */
bool file_may_be_ours(const struct file_status *status);

/* The mode is F_OK, or W_OK and its kin, judged for the effective user. */
int file_access(const char *path, int mode);
/* Returns the target's length. */
int file_read_link(const char *path, char target[PATH_MAX]);
bool file_working_folder(char path[PATH_MAX]);
/* It stays relative if the working folder is unknown. */
void file_absolute_path(const char *name, char path[PATH_MAX]);

int file_remove(const char *path);
int file_remove_in(int folder, const char *name);
int file_remove_folder(const char *path);
/* Makes each missing folder on the way to the last slash. None is writable by everyone. */
int file_make_folders(const char *path);
int file_rename(const char *from, const char *to);
/* -EEXIST if the new name is taken. */
int file_rename_to_new(const char *from, const char *to);

/* A file in memory, closed on exec, with a high number. */
int file_create_in_memory(const char *name);
/* The same, but in a folder for temporary files. */
int file_create_nameless(void);
/* The first where there is no call filter, since hardened services often forbid memfd_create. */
int file_create_under_any_filter(const char *name);
/* These return the new position. */
int64_t file_seek(int descriptor, int64_t offset);
int64_t file_seek_end(int descriptor);
int64_t file_position(int descriptor);
/* To the next byte from `offset` on that lies in no hole. */
int64_t file_seek_data(int descriptor, int64_t offset);
int file_make_hole(int descriptor, int64_t offset, int64_t bytes);
/* Writes all of `from` at that offset. */
int file_copy_to(int from, int to, int64_t offset);
int file_truncate(int descriptor, int64_t bytes);
/* Unlike descriptor_close, this reports a full disk on a network file system. */
int file_close(int descriptor);

/* Takes flock's lock without waiting: -EWOULDBLOCK if another holds it. */
int file_lock(int descriptor, bool is_shared);
/* Takes or drops fcntl's lock without waiting. Unlike flock's, it keeps out a process that has
 * inherited the descriptor. */
int file_lock_for_process(int descriptor, bool takes);
/* Whether the first such lock on the file is this process's. Any close of the file ends it. */
bool file_is_locked_by_process(int descriptor);
/* Takes a read lock that lasts until this process and all that it forks have ended or made an exec.
 * The descriptor may be closed. */
void file_lock_byte_for_life(int descriptor, int64_t offset);
/* Keeps the open file, and so its lock, after the descriptor is closed: until file_unpin, exit or
 * exec. A child of fork does not inherit it. NULL on failure. */
void *file_pin(int descriptor);
void file_unpin(void *pin);

/* The type bits of the file's mode, or -errno. */
int file_type_at(const char *path);

/* Closes it if it is still open, and forgets it. Returns 0 or -errno. */
int own_descriptor_close(struct own_descriptor *descriptor);
