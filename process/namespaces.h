/* Lets the second libc that dlmopen loads live beside hprof. It keeps its own malloc, but:
 *
 * - It is handed blocks of ours: the loader gets a thread's variables from our malloc, and
 *   whichever libc next takes that thread's stack frees them.
 * - It numbers pthread keys on its own, while a thread has one array of values for all libcs.
 * - Its pthread_cancel takes hprof's signal, and its exit goes past hprof's exit handler.
 *
 * These are seen to after the libc is mapped and before anything binds to it. In between, the
 * loader calls calloc for each module's symbol versions, through a pointer in its read-only data.
 * That pointer is swapped; if it is not found, nothing changes. */
#pragma once

/* Any thread. Keeps errno. */
void namespaces_before_new(void);
