/* Sorts lost blocks into direct and indirect leaks, and adds them up by stack.
 *
 * A direct leak is a block that no other lost block reaches, or one block of a ring that nothing
 * outside the ring reaches. The rest are indirect. An indirect block is kept by a stack if all the
 * direct leaks that reach it have that stack. Each block is walked at most three times.
 * Only during a survey. */
#pragma once

#include "heapdump/leaks/findings.h"
#include "heapdump/scan/walker.h"

/* Whether a direct leak that reaches nothing is to be left out. */
typedef bool leak_excuse(const struct survey_block *block, void *context);

/* Blocks whose index is in `reached` are not lost. False when out of memory. */
bool leak_classify(struct walker *walker, const uint64_t *reached, leak_excuse *excuse,
                   void *context, struct leak_findings *findings);

/* Brings the foremost to the front: direct ones first, then by size. */
void leak_sort_findings(struct leak_findings *findings);
