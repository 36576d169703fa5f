/* The one thread that hprof may add: it gives free memory back while the program's threads sleep.
 * It runs only while the program has two threads or more, and no profile shows it. */
#pragma once

#include <stdbool.h>

/* A thread that passes through a launcher is counted from before its creation to its end. Its
 * creator calls the first two. */
void reclaim_thread_before_create(void);
void reclaim_thread_after_create(bool has_started);
void reclaim_thread_in_launcher(void);

/* Takes its pthread key now, which would otherwise wait for the first thread. */
void reclaim_thread_make_key(void);

bool reclaim_thread_is_running(void);
/* Ends it for good, in a process that has crashed. Waits two seconds at most. */
void reclaim_thread_retire(void);

void reclaim_thread_after_fork_in_child(void);
