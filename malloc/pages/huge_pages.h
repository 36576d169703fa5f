/* Decides which fresh memory gets huge pages. They fill several times faster than small ones and
 * spare the TLB, but make all of a chunk resident.
 *
 * Pages of small blocks are dense by nature. Of a bigger block a program may use only a corner, so
 * those need evidence: a stretch left on small pages, the probe, that the program has filled. Each
 * good probe buys a grant of chunks, which bounds the waste should the program change its ways.
 * A chunk that a purge has split gets its huge page back once it is full again.
 *
 * Needs the page heap's lock. */
#pragma once

#include "malloc/pages/region.h"

/* How many of these fresh chunks may have huge pages. */
size_t huge_pages_grant(enum region_use use, size_t chunks);

/* The same for a mapping that has one setting for all of it. */
bool huge_pages_grant_mapping(size_t chunks);

/* Whether a block of this size will likely be filled. It is paid for from the grant, and needs no
 * huge pages to be allowed. */
bool huge_pages_vouch_for(enum region_use use, size_t bytes);

/* Call before asking for a grant, with the size of the heap. */
void huge_pages_note_live(size_t bytes);

/* Whether they are allowed, and this memory is full. Needs no lock. */
bool huge_pages_suit(uintptr_t start, size_t bytes);

/* Whether a block that grows to this size will likely be filled: it is full, and grows by no leap.
 * Needs no lock. */
bool huge_pages_suit_growth(uintptr_t block, size_t old_bytes, size_t bytes);

/* This fresh memory has been handed out on small pages. */
void huge_pages_note_small(enum region_use use, uintptr_t start, size_t bytes);

/* Call before purging or unmapping, which would destroy the evidence. */
void huge_pages_before_purge(uintptr_t start, size_t bytes);

/* Call now and then: looks at a few more split chunks, and has the kernel collapse the full ones.
 */
void huge_pages_restore(int64_t now_ns);

bool huge_pages_are_allowed(void);
