/* Prepares for the second libc that dlmopen loads, whose malloc hprof does not replace. */
#pragma once

/* Any thread. Both keep errno. */
void namespaces_before_thread(void);
void namespaces_before_new(void);
