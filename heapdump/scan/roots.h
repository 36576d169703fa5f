/* Decides which memory a scan starts from; docs/leaks.md lists the rules.
 * Only during a survey, with the other threads stopped. */
#pragma once

#include "heapdump/scan/caller.h"
#include "heapdump/scan/memory_map.h"
#include "heapdump/scan/stop/threads.h"
#include "malloc/survey.h"

enum root_kind {
    ROOT_DATA,        /* of a module, or a mapping of the program's */
    ROOT_STACK,       /* glibc keeps the thread's thread-local data at its top */
    ROOT_THREAD_DATA, /* the rest of what threads hold, those that have ended too */
    ROOT_STACK_BLOCK, /* a heap block with a stack in it: reached, but not to be read as a whole */
    /* These two lie in hprof's own memory, which the map need not know of. */
    ROOT_REGISTERS,
    ROOT_OUTSIDE_WORDS, /* see struct world */
};

struct root {
    enum root_kind kind;
    uintptr_t start, end;
    /* For a stack. The registers go by DWARF number. */
    int thread_id;
    const uintptr_t *registers;
};

typedef void root_visitor(const struct root *root, void *context);

struct root_sources {
    /* Of hprof's own mappings, none may have been freed since this was read. */
    const struct memory_map *map;
    /* These two must last as long as the roots are used. */
    struct world *world;
    const struct scan_caller *caller;
    bool has_vanished_threads; /* in a fork, whose child may still use what their frames hold */
};

/* Before the first scan; further calls do nothing. Safe in signal handlers. */
void roots_start(void);

/* False when out of memory. */
bool roots_each(const struct root_sources *sources, root_visitor *visit, void *context);

/* Visits blocks that are no leaks, and no roots either: the dynamic TLS of
 * ended threads, which glibc keeps for the next ones. */
void roots_each_kept_block(void (*visit)(const struct survey_block *block, void *context),
                           void *context);

/* The library's data is not scanned. This marks a variable that may hold the only pointer to a
 * block of the program's. */
#define LEAK_ROOT __attribute__((section("hprof_leak_roots"), used))
struct address_range roots_kept_by_library(void);
