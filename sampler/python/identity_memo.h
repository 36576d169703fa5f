/* Saves working out the identities of code objects while every allocation is captured.
 *
 * A new code object takes an allocation, at which it is not on the stack. So code that is at one
 * address in two captures in a row is the same code. The memo serves the first thread to ask, and a
 * capture by any other thread breaks the row. Any thread, but not in signal handlers. */
#pragma once

#include "sampler/python/identity.h"

enum { PYTHON_MEMO_ENTRIES = 256 };

struct python_memo {
    uint64_t captures;
    struct python_memo_entry {
        uintptr_t code;
        uint64_t identity;
        uint64_t last_capture;
    } entries[PYTHON_MEMO_ENTRIES];
};

/* Call for each allocation that passes through an interpreter. NULL if there is no memo for it. */
struct python_memo *python_memo_count_capture(void);

ALWAYS_INLINE uint64_t python_memo_identity(struct python_memo *memo,
                                            const struct python_layout *layout, uintptr_t code)
{
    enum { INDEX_SHIFT = 56 };
    if (!memo)
        return python_code_identity(layout, code);
    struct python_memo_entry *entry = &memo->entries[code * HASH_GOLDEN_STEP >> INDEX_SHIFT];
    if (UNLIKELY(entry->code != code || entry->last_capture + 1 < memo->captures)) {
        entry->code = code;
        entry->identity = python_code_identity(layout, code);
    }
    entry->last_capture = memo->captures;
    return entry->identity;
}
