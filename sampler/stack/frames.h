/* Every code address that a stack has held, with its module and its unwind rule. Entries never
 * change and are never freed; a newer one hides an older one for the same address.
 * Lock-free: safe from any thread, in signal handlers and across fork. */
#pragma once

#include "base/compiler.h"
#include "base/own_table.h"
#include "profile/jit_code.h"
#include "sampler/stack/rule.h"

#include <stdatomic.h>

typedef uint32_t frame_id;

/* Markers have ids but no entries. */
enum {
    FRAME_NONE,
    FRAME_UNSAMPLED,
    FRAME_OVERFLOW,
    FRAME_TRUNCATED,
    FRAME_INHERITED,
    FRAME_MALLOC,
    FRAME_REALLOC,
    FRAME_FREE,
    FRAME_NEW,
    FRAME_DELETE,
    FRAME_FIRST_ENTRY
};

struct frame {
    uintptr_t address; /* inside the instruction */
    union {
        struct rule rule;
        struct jit_code jit; /* if is_generated */
        struct {
            uint32_t function;
            int32_t line;
        } python;
    };
    frame_id next; /* in its bucket */
    frame_id id;
    module_id module;
    uint8_t kind : 4;      /* enum rule_kind */
    bool hidden : 1;       /* left out of stacks */
    bool may_unload : 1;   /* its code may be unloaded */
    bool is_generated : 1; /* in no module, and without a rule */
    bool is_python : 1;    /* a line of Python; its address is only a key */
    /* From the start of a wrapper, or of a function with nothing inlined, but at most 255; or 0. */
    uint8_t thin_offset;
};

enum { FRAME_BUCKET_BITS = 15 };

struct frame_table {
    struct own_table entries;
    _Atomic frame_id buckets[1 << FRAME_BUCKET_BITS];
};

extern HIDDEN void *_Atomic frame_table;

/* False when out of memory. The rest may be called only after true. */
bool frames_prepare(void);

static inline _Atomic frame_id *frames_bucket(struct frame_table *table, uintptr_t address)
{
    static const uint32_t scatter = 0x9e3779b1;
    return &table->buckets[(uint32_t)address * scatter >> (32 - FRAME_BUCKET_BITS)];
}

static inline const struct frame *frames_get(frame_id id)
{
    struct frame_table *table = atomic_load_explicit(&frame_table, memory_order_relaxed);
    return own_table_at(&table->entries, id, sizeof(struct frame));
}

/* The newest entry for the address, or NULL. If it may unload, ask frames_is_current. */
static inline const struct frame *frames_find(struct frame_table *table, uintptr_t address)
{
    /* Pairs with frames_add in frames.c. */
    frame_id id = atomic_load_explicit(frames_bucket(table, address), memory_order_acquire);
    while (id != FRAME_NONE) {
        const struct frame *frame = own_table_at(&table->entries, id, sizeof *frame);
        if (LIKELY(frame->address == address))
            return frame;
        id = frame->next;
    }
    return NULL;
}

/* Adds an entry that is ready but for its id and link. NULL once the table is full. */
const struct frame *frames_add(const struct frame *learnt);

bool frames_is_current(const struct frame *frame);

/* The entry for the code that is at the address now, made if need be. NULL once the table is full.
 */
const struct frame *frames_learn(uintptr_t address);
