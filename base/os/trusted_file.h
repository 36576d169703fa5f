/* Opens a file in a folder where anyone may write. Safe in signal handlers; keeps errno. */
#pragma once

/* Opens it for reading if this process can have written it: it is a plain file, belongs to the
 * process's user, and has changed since the process began. Else returns -EPERM for another's file
 * or a link, -ESTALE for an old one, or the -errno of opening it. */
int trusted_file_open(const char *path);
