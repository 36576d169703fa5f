/* Counts the program's own mappings in the heap profile, for HEAP_PROFILE_MMAP and its kin. Each is
 * counted exactly, as one object that lives until its first byte is unmapped.
 * Safe from any thread, on a tiny stack and in signal handlers; keeps errno. */
#pragma once

#include "base/arch/arch.h"
#include "base/compiler.h"
#include "heapdump/live_rows.h"

#include <stdbool.h>
#include <stddef.h>

/* Further mappings count as allocated, but not as in use. */
enum { MMAP_TRACKER_MAX_MAPPINGS = 1 << 18 };

struct address_span {
    uintptr_t start;
    size_t bytes;
};

/* One call that succeeded. Either span may be empty. */
struct mapping_change {
    const char *call;
    struct address_span removed, added;
    uint64_t ticket;
};

HIDDEN bool mmap_tracker_is_on(void);

/* Take one before the call. Another thread may map the same addresses before the change is noted,
 * and the ticket tells its mapping from the one that the call removed. */
HIDDEN uint64_t mmap_tracker_ticket(void);

void mmap_tracker_note(const struct mapping_change *change, const struct call_site *site);

/* Tells a dump how old the mappings are, and how much of them is not resident. On a side stack. */
void mmap_tracker_add_to_rows(struct live_rows *rows);

void mmap_tracker_after_fork_in_child(void);
