/* Lists a folder without libc's DIR, which would allocate. Safe in signal handlers, given a side
 * stack's room. */
#pragma once

#include <stdbool.h>

/* `folder` is a descriptor, for the system calls that end in "at". False ends the listing. */
typedef bool folder_visitor(int folder, const char *name, void *context);

/* Visits every name, "." and ".." too. Returns 0 or -errno. */
int folder_each(const char *path, folder_visitor *visit, void *context);
/* Fails if the path, which ends in no slash, names a symbolic link. */
int folder_each_past_no_link(const char *path, folder_visitor *visit, void *context);
