/* Writes the heap profile to one file, as docs/profile-format.md describes. Safe in signal
 * handlers, on a side stack. One thread at a time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Lost blocks of one stack and one kind. */
struct heap_leak {
    uint32_t stack;
    bool unsampled; /* the blocks have no stack */
    bool indirect;
    uint64_t blocks, bytes;
    uint64_t min_size, max_size;
    uint64_t kept_blocks, kept_bytes; /* direct leaks only */
};

struct heap_leaks {
    bool were_sought; /* the dump then has the leaked_* sample types, even with no leaks */
    const struct heap_leak *items;
    size_t count;
};

struct heap_dump_request {
    const char *reason;
    /* The program ends here: the default sample type is alloc_space. */
    bool is_final;
    /* Continuous mode: the next dump counts allocations and the peak from this one. */
    bool resets;
    /* For a forked child that has done little. Leaves out what resident memory consists of and, in
     * its only dump, the stacks of its parent's small blocks. Each costs more than all the rest. */
    bool is_brief;
    struct heap_leaks leaks;
    unsigned number;
    /* Gets the weight of the live bytes in the dump. The heap may change while that is paused. */
    uint64_t *live_weight;
};

/* `start_ns` is when the counting of allocations began, on CLOCK_REALTIME. Returns 0 or an errno
 * value. The work may pause in side_task_yield_if_due, so it holds no lock. */
int dump_file_write(int descriptor, int64_t start_ns, const struct heap_dump_request *request);
