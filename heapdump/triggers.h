/* Decides when a dump is due, from the settings, the ledger's totals and the time.
 * triggers_due is safe anywhere. The rest is for one thread at a time. */
#pragma once

#include "heapdump/stack_counters.h"

/* In rising order of precedence. */
enum trigger {
    TRIGGER_NONE,
    TRIGGER_CHECKPOINT, /* work has gone unsaved for too long */
    TRIGGER_DEFAULT,    /* an interval that the user did not set */
    TRIGGER_EXPLICIT,
};

/* Measures every interval from here. */
void triggers_restart(struct stack_counters_totals totals, int64_t now_ns);

enum trigger triggers_due(struct stack_counters_totals totals, int64_t now_ns);

/* Whether one can become due while neither the clock moves nor the heap grows. */
bool triggers_follow_traffic(void);

/* Also after a dump that failed, so that it is not tried again at once. */
void triggers_note_dump(struct stack_counters_totals totals, int64_t now_ns);
void triggers_note_checkpoint(struct stack_counters_totals totals, int64_t now_ns);

/* Lets nothing fire for a while, so that other threads write no dump after the program's last.
 * They resume because the program may yet go on, as after an exec that failed. */
void triggers_note_end(int64_t now_ns);
