/* Stops the world for a look at the heap: freezes the allocator, stops the other threads, and takes
 * a survey and a map of memory. One thread at a time does so, on a side stack. */
#pragma once

#include "heapdump/scan/memory_map.h"
#include "heapdump/scan/stop/world.h"

enum scan_turn { SCAN_TURN_HAD, SCAN_TURN_BUSY, SCAN_TURN_NO_MEMORY };

/* Calls the function on a side stack, when no other thread scans. Call it on the program's stack;
 * a signal handler must not wait. All that follows here is for such functions. */
enum scan_turn stopped_heap_take_turn(void (*work)(void *context), void *context, bool may_wait);
/* Why the function was not called. */
const char *stopped_heap_turn_text(enum scan_turn outcome);
void stopped_heap_after_fork_in_child(void);

/* Returns 0 or -errno. It must not call malloc, or take a lock that another thread may hold. It is
 * called again if a thread got away meanwhile, and must then start afresh. */
typedef int stopped_heap_visitor(struct world *world, struct memory_map *map, void *context);

struct stopped_heap_result {
    bool is_done;
    /* A thread that was not held from start to end, or 0. What it holds may have been missed. */
    int unstopped_id;
};

/* The visitor may use safe_read_run. On failure a message says why, and starts with "no PURPOSE of
 * process N". */
struct stopped_heap_result stopped_heap_visit(const char *purpose, stopped_heap_visitor *visit,
                                              void *context);

/* For snapshot.c. The first calls a function once, with the threads stopped but no survey taken,
 * and returns 0 or -errno. After the second, visits use that world and stop nothing. */
typedef int stopped_world_visitor(struct world *world, void *context);
int stopped_heap_pause(stopped_world_visitor *visit, void *context);
void stopped_heap_stay_in(struct world *world);
