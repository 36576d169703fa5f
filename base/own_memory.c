#include "base/own_memory.h"

#include "base/numbers.h"
#include "base/os/os.h"

#include <stdatomic.h>
#include <sys/mman.h>

enum { MAX_MAPPINGS = 16384 };

static struct {
    atomic_uintptr_t start; /* 0 in an empty slot */
    atomic_size_t bytes;
} mappings[MAX_MAPPINGS];
static atomic_size_t slots_used;

static bool record(uintptr_t start, size_t bytes)
{
    for (size_t slot = 0; slot < MAX_MAPPINGS; slot++) {
        uintptr_t empty = 0;
        if (mappings[slot].start ||
            !atomic_compare_exchange_strong(&mappings[slot].start, &empty, start))
            continue;
        mappings[slot].bytes = bytes;
        size_t used = slots_used;
        while (used <= slot && !atomic_compare_exchange_weak(&slots_used, &used, slot + 1)) {
        }
        return true;
    }
    return false;
}

void *own_memory_map(size_t bytes)
{
    bytes = align_up(bytes, os_page_bytes());
    void *start = os_map(bytes);
    if (!start)
        return NULL;
    if (!record((uintptr_t)start, bytes)) {
        os_unmap(start, bytes);
        return NULL;
    }
    /* Tables are sparse, and some kernels would back them with huge pages unasked. */
    OS_CALL(SYS_madvise, start, bytes, MADV_NOHUGEPAGE);
    return start;
}

void own_memory_unmap(void *start)
{
    for (size_t slot = 0; start && slot < slots_used; slot++) {
        if (mappings[slot].start != (uintptr_t)start)
            continue;
        /* Unlisted first: once it is unmapped, the address may be anyone's. */
        size_t bytes = atomic_exchange(&mappings[slot].bytes, 0);
        mappings[slot].start = 0;
        os_unmap(start, bytes);
        return;
    }
}

void own_memory_each(address_range_visitor *visit, void *context)
{
    for (size_t slot = 0; slot < slots_used; slot++) {
        uintptr_t start = mappings[slot].start;
        size_t bytes = mappings[slot].bytes;
        if (start && bytes)
            visit(start, start + bytes, context);
    }
}
