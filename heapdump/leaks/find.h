/* One conservative mark and sweep of the heap. One caller at a time, on a side stack. */
#pragma once

#include "heapdump/leaks/baseline.h"
#include "heapdump/leaks/findings.h"
#include "heapdump/scan/caller.h"

struct leak_request {
    struct scan_caller caller;
    bool is_fork_child;
    bool is_at_exit;
    bool has_no_roots;                    /* every block that was not freed is lost */
    const struct leak_baseline *baseline; /* or NULL */
    const uint64_t *suppressed_stacks;    /* a bit set, or NULL */
    const struct own_array *claimed;      /* by relatives, as claims.h leaves it; or NULL */
};

/* Fills empty findings. False after a message. */
bool leak_find(const struct leak_request *request, struct leak_findings *findings);
