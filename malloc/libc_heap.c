#include "malloc/libc_heap.h"

#include "malloc/check.h"
#include "malloc/observer.h"

#include <dlfcn.h>
#include <errno.h>
#include <gnu/lib-names.h>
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

/* RTLD_NEXT allocates nothing, but misses libc if this library was loaded after it. */
static void *libc_function(enum function which)
{
    static void *_Atomic functions[FUNCTIONS];
    void *_Atomic *known = &functions[which];
    const char *name = names[which];
    void *function = atomic_load_explicit(known, memory_order_relaxed);
    if (function)
        return function;
    int saved_errno = errno;
    malloc_pause_sampling();
    function = dlsym(RTLD_NEXT, name);
    if (!function)
        function = dlsym(dlopen(LIBC_SO, RTLD_NOW | RTLD_NOLOAD), name);
    malloc_resume_sampling();
    if (!function)
        malloc_fail("a pointer is not from this malloc, and libc's own cannot be reached");
    /* The first answer stands: a later one may be ours, after a deep binding. */
    atomic_compare_exchange_strong(known, &(void *){NULL}, function);
    errno = saved_errno;
    return *known;
}

void libc_heap_find_functions(void)
{
    for (enum function which = 0; which < FUNCTIONS; which++)
        libc_function(which);
}

bool libc_heap_is_used(void)
{
    static atomic_bool is_used;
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
