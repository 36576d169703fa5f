/* Which program the library finds itself in. Start-up only, but for the first three. */
#pragma once

#include <limits.h>
#include <stdbool.h>

/* The file that is running, behind any script or link. Empty without /proc. */
void program_binary_path(char path[PATH_MAX]);

/* Whether the list selects this program, by the rules of HPROF_PROGRAM. */
bool program_is_among(const char *list);
/* The same for another file, and the name by which it is started. */
bool program_path_is_among(const char *list, const char *binary, const char *as_started);

/* Whether the program is the report tool. */
bool program_is_tool(void);

/* It has a loader only to be relocated, as Go without cgo does. Such a program takes the thread
 * pointer for itself, so no handler of hprof's can run in it. */
bool program_needs_no_library(void);

/* Finds the answers below, which are false until then, and may then be asked for anywhere. Without
 * a call, any other function of that name counts as the program's own malloc. */
void program_examine(bool may_call_malloc);

/* A Go program ends by a system call of its own, so no last file and no leak check can follow. */
bool program_ends_past_libc(void);

/* As Chromium has, or a sanitizer. hprof then sees none of its blocks. */
bool program_has_own_malloc(void);
#define PROGRAM_OWN_MALLOC_TEXT "hprof is not its malloc"
/* In the executable. Such a one may not be ready before main. */
bool program_contains_its_malloc(void);

/* Its runtime stands in front of much of libc. This calls nothing, and is true from the start. */
bool program_has_sanitizer(void);
/* That one would report races in hprof's calls of libc, and may hang when a handler makes them. */
bool program_has_thread_sanitizer(void);
#define PROGRAM_THREAD_SANITIZER_TEXT "hprof cannot work beside ThreadSanitizer; build it without"
