/* Prepares for the second libc that dlmopen loads, whose malloc hprof does not replace. */
#pragma once

/* Any thread. Keeps errno. */
void namespaces_before_new(void);
