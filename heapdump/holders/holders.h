/* Says who holds the heap. The library writes the pointer graph, and the `hprof` program turns that
 * into paths with names. roots_start must have run. These calls keep errno, and none is a
 * cancellation point. Call them on the program's stack; failures print their cause. */
#pragma once

#include <stdbool.h>
#include <ucontext.h>

/* Writes a profile now. If the program is not at hand, the graph is left beside that path. Not for
 * signal handlers. */
bool holders_write(const char *path, const char *reason);

/* The same in two halves. The first replaces any earlier graph for that path, and as a rule does
 * not wait for the new one. It may be called from an observer's callback, and fails silently while
 * another scan is under way. */
bool holders_begin_graph(const char *path, const char *reason);
bool holders_finish(const char *path);

struct holders_request {
    const ucontext_t *interrupted;
    int descriptor; /* where messages have been diverted to; it gets the graph */
    /* Both may be called in a snapshot, where no other descriptor is open. The last always is. */
    void (*begin_graph)(void *context);
    void (*finish)(bool succeeded, void *context);
    void *context;
};

/* For a signal handler. As a rule it returns before the graph is written. */
void holders_from_signal(struct holders_request request);
