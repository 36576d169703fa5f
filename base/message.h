/* Messages to the user, on the standard error that the process started with or a log that the
 * program chose, and never on a file that merely took its descriptor. Safe from any thread and in
 * signal handlers, given 4 KiB of stack. These calls keep errno, do not allocate and raise no
 * signal. */
#pragma once

#include "base/os/descriptor.h"

#include <fcntl.h>
#include <stdbool.h>
#include <stddef.h>

/* Prints "hprof: ", the text and a newline in one write. Control characters become '?', and a
 * text of over 2,000 bytes is cut. */
void message_print(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Writes the bytes as they are. */
void message_write(const char *text, size_t bytes);

/* Describes an errno value, of either sign. Unlike strerror it never allocates. */
const char *message_error_text(long error);

/* Notes which file standard error is. Until then, messages go to descriptor 2. */
void message_start(void);
/* Notes its name too, so that a file or terminal can be reached after the program closes it. */
void message_note_stderr_path(void);
/* The descriptor that messages go to where there is no log, or -1. */
int message_stderr(void);
/* Nothing goes there while the condition holds, which must be as safe as these calls. Start-up
 * only. */
void message_drop_if(bool (*condition)(void));
/* Ends that, for what the user must not miss. */
void message_insist(void);

#define MESSAGE_LOG_FLAGS (O_WRONLY | O_APPEND | O_NONBLOCK)

/* Appends messages to this file from now on, whenever it can be written. The path is absolute, and
 * stays valid. Start-up only. Returns 0 or -errno. */
int message_use_log(const char *path);
/* Keeps it open, for a process that is about to lose the right to open it. */
void message_hold_log(bool is_for_chroot);
struct own_descriptor message_held_log(void);
/* Whether that is the only way to it. */
bool message_needs_held_log(void);
/* As message_use_log, for one that an earlier program has left open. */
void message_use_held_log(const char *path, int descriptor);

/* The program has redirected standard error on purpose. Messages follow it to a regular file, but
 * not to a socket or pipe, whose reader may speak a protocol. */
void message_follow_stderr(void);

/* Holds the file open from now on, for exit handlers may close it. Any earlier, that would keep a
 * daemon's parent waiting for the end of a pipe. */
void message_hold_stderr(void);
/* Frees that descriptor again, unless it is the only one left to the file. */
void message_release_stderr(void);

/* Sends the calling thread's messages to the descriptor instead, unless that is negative. False if
 * another thread has done so. */
bool message_divert(int descriptor);
void message_end_diversion(void);

void message_after_fork_in_child(void);
