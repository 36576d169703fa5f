/* Decides how much unused memory stays resident. There is no thread to give it back later, so a
 * program that frees its heap and sleeps must shed it while freeing; but one that is about to fill
 * it again must not. The budget therefore starts small, grows when purged memory is soon needed
 * again, and shrinks when it goes unused. Needs the page heap's lock. */
#pragma once

#include "malloc/statistics.h"

#include <stdbool.h>
#include <stdint.h>

void retention_set_mode(enum malloc_retention mode);

size_t retention_budget_bytes(size_t used_bytes);
/* The most that may stay retained while fresh memory is taken, so that the peak stays low. */
size_t retention_ceiling_bytes(size_t used_bytes);

/* The calling thread has got a heap that no thread had before. Needs no lock. */
void retention_note_new_heap(void);

void retention_note_free(size_t used_bytes);
void retention_note_purge(size_t purged_bytes, size_t refused_bytes);
void retention_note_use(size_t fresh_bytes, size_t retained_bytes);

/* Whether retention_decay has work to do. Needs no lock. */
bool retention_decay_is_due(int64_t now_ns);
/* Returns how many of the retained bytes should stay. */
size_t retention_decay(int64_t now_ns, size_t retained_bytes);
