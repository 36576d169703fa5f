/* Decides how much unused memory stays resident. A program that frees its heap may then block where
 * no time passes for the allocator, so it must shed most of it while freeing; but one that is about
 * to fill it again must not. The budget therefore starts small, grows when purged memory is soon
 * needed again, and shrinks when it goes unused. Needs the page heap's lock. */
#pragma once

#include "malloc/statistics.h"

#include <stdbool.h>
#include <stdint.h>

void retention_set_mode(enum malloc_retention mode);
/* Needs no lock. */
bool retention_keeps_all(void);
/* Whether this is much, in itself and beside the used memory. Needs no lock. */
bool retention_is_surplus(enum malloc_surplus surplus, size_t retained_bytes, size_t used_bytes);

/* It is larger if a thread tends the heap, and so will purge in any wait. */
size_t retention_budget_bytes(size_t used_bytes, bool is_tended);
/* The most that may stay retained while fresh memory is taken, so that the peak stays low. */
size_t retention_ceiling_bytes(size_t used_bytes);

/* The calling thread has got a heap that no thread had before. Needs no lock. */
void retention_note_new_heap(void);

void retention_note_free(size_t freed_bytes, size_t used_bytes);
void retention_note_purge(size_t purged_bytes, size_t refused_bytes);
void retention_note_use(size_t fresh_bytes, size_t retained_bytes);

/* Whether most of the heap is now unused, and much of that has not been offered to the kernel. The
 * caller then does so. */
bool retention_wants_offer(size_t retained_bytes, size_t used_bytes);
void retention_note_offer(size_t retained_bytes, int64_t spent_ns);

/* Call once a period. Returns how many of the retained bytes should stay. */
size_t retention_decay(size_t retained_bytes);
/* How many may stay all the same, in chunks that are partly used. */
size_t retention_spared_bytes(size_t used_bytes);
