/* The allocator's observer: gives each sampled block a stack and a tag, and counts it while the
 * heap profiler runs. */
#pragma once

#include "base/compiler.h"
#include "heapdump/tag.h"

#include <stdatomic.h>

/* What a new block's tag gets. The marks have at most TAG_MARK_BITS bits. */
extern HIDDEN atomic_uint heap_observer_epoch;
extern HIDDEN _Thread_local uint32_t heap_observer_thread_marks;

typedef void bad_free_handler(enum bad_free kind, void *pointer, block_tag tag,
                              const struct call_site *site);

/* What blocks carry for a leak check. It only ever rises. */
enum heap_checking {
    CHECKING_NOTHING,
    CHECKING_MARKS,  /* a thread's marks reach its blocks, even while nothing is counted */
    CHECKING_SITES,  /* and every block has a site, or a stack if it is sampled */
    CHECKING_STACKS, /* every block has a stack and starts cleared, and bad frees are caught */
};

#define HEAP_OBSERVER_NOT_COUNTING UINT64_MAX

/* All that decides what the heap does for the profiler and the leak checker. */
struct heap_mode {
    enum heap_checking checking;
    uint64_t interval_bytes; /* as for heap_observer_choose */
};

struct heap_mode heap_observer_mode(void);

/* Raises the mode's `checking`. Only CHECKING_STACKS needs the handler. Allocates nothing, so
 * malloc_first_use may call it. Not for signal handlers. */
void heap_observer_prepare_check(enum heap_checking checking, bad_free_handler *on_bad_free);

/* Chooses the interval at which blocks are sampled and counted: bytes, SAMPLE_INTERVAL_ADAPTIVE
 * or HEAP_OBSERVER_NOT_COUNTING. Safe anywhere, because it takes effect only at
 * heap_observer_apply_choice or at the next sample that is counted. */
void heap_observer_choose(uint64_t interval_bytes);
/* Not for signal handlers. */
void heap_observer_apply_choice(void);

/* The hook is called, as an observer's callback, before each sample is counted, and with 0 before
 * each is taken off again. */
typedef void heap_change_hook(size_t new_block_bytes);
void heap_observer_before_change(heap_change_hook *hook);

/* Raises the mode to CHECKING_SITES in a fork's child, with no other thread yet. */
void heap_observer_keep_sites_in_child(void);

/* Restarts the adaptive schedule, and parts the child's random numbers from its parent's. */
void heap_observer_after_fork_in_child(void);
