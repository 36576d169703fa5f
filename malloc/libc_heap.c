#include "malloc/libc_heap.h"

#include "base/lookup.h"
#include "malloc/check.h"

#include <malloc.h>
#include <stdalign.h>
#include <stdatomic.h>

/* ThreadSanitizer's own names for its malloc. */
extern __typeof__(malloc) __interceptor_malloc __attribute__((weak));
extern __typeof__(memalign) __interceptor_memalign __attribute__((weak));
extern __typeof__(free) __interceptor_free __attribute__((weak));
extern __typeof__(malloc_usable_size) __interceptor_malloc_usable_size __attribute__((weak));

enum function { MALLINFO, MEMALIGN, FREE, USABLE_SIZE, FUNCTIONS };
static const char *const names[FUNCTIONS] = {"mallinfo2", "__libc_memalign", "__libc_free",
                                             "malloc_usable_size"};
static void *_Atomic functions[FUNCTIONS];

static void *libc_function(enum function which)
{
    /* An earlier answer stands: libc's symbol may name this library's function by now. */
    if (!functions[which])
        atomic_compare_exchange_strong(&functions[which], &(void *){NULL},
                                       lookup_in_libc(names[which]));
    if (!functions[which])
        malloc_fail("a pointer is not from this malloc, and libc's own cannot be reached");
    return functions[which];
}

void libc_heap_keep_usable_size(void)
{
    libc_function(USABLE_SIZE);
}

static atomic_bool is_used;

bool libc_heap_is_used(void)
{
    if (libc_heap_takes_all())
        return true;
    if (!atomic_load_explicit(&is_used, memory_order_relaxed)) {
        struct mallinfo2 (*read_info)(void) = libc_function(MALLINFO);
        struct mallinfo2 info = read_info();
        if (!info.arena && !info.hblks)
            return false;
        atomic_store_explicit(&is_used, true, memory_order_relaxed);
    }
    return true;
}

/* mallinfo2 does that, and takes no memory. */
void libc_heap_prepare(void)
{
    static atomic_bool is_prepared;
    if (!is_prepared)
        libc_heap_is_used();
    is_prepared = true;
}

void libc_heap_expect_blocks(void)
{
    libc_heap_prepare();
    is_used = true;
}

void *libc_heap_allocate(size_t size, size_t alignment)
{
    if (libc_heap_takes_all())
        return alignment <= alignof(max_align_t) ? __interceptor_malloc(size)
                                                 : __interceptor_memalign(alignment, size);
    void *(*allocate)(size_t, size_t) = libc_function(MEMALIGN);
    return allocate(alignment, size);
}

void libc_heap_free(void *block)
{
    void (*release)(void *) =
        libc_heap_takes_all() ? (void *)__interceptor_free : libc_function(FREE);
    release(block);
}

size_t libc_heap_usable_size(void *block)
{
    size_t (*usable_size)(void *) = libc_heap_takes_all() ? (void *)__interceptor_malloc_usable_size
                                                          : libc_function(USABLE_SIZE);
    return usable_size(block);
}
