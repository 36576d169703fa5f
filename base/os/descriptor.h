/* File descriptors that stay out of the program's way. Failures return -errno. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Tells whether a descriptor still is the file that it was. All zero for a closed one. */
struct file_identity {
    uint64_t device;
    uint64_t inode;
};

struct file_identity descriptor_identity(int descriptor);
bool descriptor_is(int descriptor, struct file_identity identity);

/* False for anything but a socket. */
bool descriptor_has_timeout(int descriptor, bool is_for_sending);

/* Whether it was opened for this access, and with at least these other flags. */
bool descriptor_has_flags(int descriptor, int wanted);
void descriptor_keep_across_exec(int descriptor, bool keeps);

/* A close-on-exec copy, numbered far above what the program's next open expects. */
int descriptor_copy_high(int descriptor);

/* Grows the process's table to hold such numbers. Once there are threads, the kernel makes that
 * wait for tens of milliseconds. */
void descriptor_make_room(void);

/* Moves it up if there is room, and returns its number. An error passes through. */
int descriptor_move_high(int descriptor);

/* Opens close-on-exec, and moves the descriptor up. A new file is never writable by everyone, even
 * under a daemon's umask of 0. */
int descriptor_open(const char *path, int flags);
void descriptor_close(int descriptor);

/* Lifts the soft limit to the hard one, for a process that is ending and may have none to spare. */
void descriptor_raise_limit(void);

/* Writes everything and returns 0. Raises neither SIGPIPE nor SIGXFSZ. */
int descriptor_write(int descriptor, const void *data, size_t bytes);

/* A descriptor that the program may close at any time. */
struct own_descriptor {
    int number;
    struct file_identity identity; /* all zero without one */
};

bool own_descriptor_is_open(struct own_descriptor descriptor);

/* For one of a pair, the process that made both. 0 if unknown. */
int descriptor_peer_process(int socket);
