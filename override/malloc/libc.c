/* libc's allocation functions, with glibc's answers wherever the standards leave a choice.
 * Slow paths are reached by tail calls, so that their call site is the program's. */
#include "override/malloc/libc.h"

#include "base/allocator_functions.h"
#include "base/os/os.h"
#include "malloc/block.h"
#include "malloc/release.h"
#include "malloc/resize.h"
#include "override/malloc/python_sites.h"

#include <errno.h>
#include <gnu/libc-version.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

static NOINLINE void *allocate_slow(size_t size, size_t alignment, enum block_use use)
{
    return allocate(size, alignment, use, CALL_SITE());
}

static NOINLINE void *allocate_in_python(size_t size)
{
    void *block = sites_allocate(size, python_sites_find(size, CALL_SITE()));
    return LIKELY(block) ? block : allocate_slow(size, MIN_ALIGNMENT, USE_PLAIN);
}

ALWAYS_INLINE void *allocate_with_gil(size_t size, enum python_site_path path)
{
    uintptr_t pc = (uintptr_t)__builtin_return_address(0);
    void *block = sites_allocate(size, python_sites_find_with_gil(size, pc, path));
    return LIKELY(block) ? block : allocate_in_python(size);
}

static NOINLINE HOT_ENTRY void *allocate_with_gil_3_11(size_t size)
{
    return allocate_with_gil(size, PYTHON_SITES_OF_3_11);
}

static NOINLINE HOT_ENTRY void *allocate_with_gil_from_3_12(size_t size)
{
    return allocate_with_gil(size, PYTHON_SITES_FROM_3_12);
}

ALWAYS_INLINE void *allocate_python_object(size_t size, enum python_site_path path)
{
    if (UNLIKELY(!python_is_first_thread()))
        return path == PYTHON_SITES_OF_3_11 ? allocate_with_gil_3_11(size)
                                            : allocate_with_gil_from_3_12(size);
    uintptr_t pc = (uintptr_t)__builtin_return_address(0);
    void *block = sites_allocate(size, python_sites_find_quickly(size, pc, path));
    return LIKELY(block) ? block : allocate_in_python(size);
}

static NOINLINE HOT_ENTRY void *allocate_in_python_3_11(size_t size)
{
    return allocate_python_object(size, PYTHON_SITES_OF_3_11);
}

static NOINLINE HOT_ENTRY void *allocate_in_python_from_3_12(size_t size)
{
    return allocate_python_object(size, PYTHON_SITES_FROM_3_12);
}

/* The second fast path. It stands apart, so that it has no stack frame to set up. */
static NOINLINE HOT_ENTRY void *allocate_natively_sited(size_t size)
{
    void *block = sites_allocate(size, sites_find_quickly(size, CALL_SITE()));
    return LIKELY(block) ? block : allocate_slow(size, MIN_ALIGNMENT, USE_PLAIN);
}

ALWAYS_INLINE void *allocate_sited(size_t size)
{
    enum python_site_path path = python_site_path();
    if (LIKELY(path == PYTHON_NO_SITES))
        return allocate_natively_sited(size);
    if (path == PYTHON_SITES_FROM_3_12)
        return allocate_in_python_from_3_12(size);
    return path == PYTHON_SITES_OF_3_11 ? allocate_in_python_3_11(size) : allocate_in_python(size);
}

static NOINLINE void *allocate_sited_zeroed(size_t size)
{
    void *block = sites_allocate(size, any_sites_find(size, CALL_SITE()));
    return LIKELY(block) ? memset(block, 0, size) : allocate_slow(size, MIN_ALIGNMENT, USE_ZEROED);
}

EXPORT HOT_ENTRY void *malloc(size_t size)
{
    void *block = allocate_fast(size);
    return LIKELY(block) ? block : allocate_sited(size);
}

EXPORT HOT_ENTRY void free(void *block)
{
    release(block);
}

/* An overflow gives a size that is sure to be refused. */
static size_t product(size_t count, size_t size)
{
    size_t bytes;
    return __builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes;
}

EXPORT HOT_ENTRY void *calloc(size_t count, size_t size)
{
    size_t bytes = product(count, size);
    void *block = allocate_fast(bytes);
    return LIKELY(block) ? memset(block, 0, bytes) : allocate_sited_zeroed(bytes);
}

static NOINLINE void *reallocate_slow(void *block, size_t size)
{
    if (!size) {
        release(block);
        return NULL;
    }
    return resize(block,
                  &(struct request){.size = size, .alignment = MIN_ALIGNMENT, .site = CALL_SITE()});
}

static NOINLINE void *move_small(void *block, void *moved, size_t bytes)
{
    memcpy(moved, block, bytes);
    release(block);
    return moved;
}

static NOINLINE void *reallocate_sited(void *block, size_t size)
{
    void *resized = resize_sited(block, size, any_sites_find(size, CALL_SITE()));
    return LIKELY(resized) ? resized : reallocate_slow(block, size);
}

ALWAYS_INLINE void *reallocate(void *block, size_t size)
{
    if (!block) {
        block = allocate_fast(size);
        return LIKELY(block) ? block : allocate_sited(size);
    }
    struct heap *heap = current_heap;
    if (UNLIKELY(size > heap->countdown_bytes))
        return reallocate_sited(block, size);
    page_key size_class = page_map_quick_key((uintptr_t)block) -
                          atomic_load_explicit(&heap->fast_key, memory_order_relaxed);
    if (UNLIKELY(size_class >= CLASS_COUNT || size - 1 >= SMALL_MAX_BYTES ||
                 heap_is_stopped(heap, STOP_PLAIN_PATH)))
        return reallocate_slow(block, size);
    size_t block_bytes = size_class_bytes[size_class];
    if (resize_fits(block, size_class, block_bytes, size)) {
        heap->countdown_bytes -= size;
        return block;
    }
    size_t bytes = size + resize_headroom_bytes(heap, block_bytes, size);
    void *moved = bytes <= SMALL_MAX_BYTES ? cache_try_pop(heap, size_class_of(bytes)) : NULL;
    if (UNLIKELY(!moved))
        return reallocate_slow(block, size);
    heap->countdown_bytes -= size;
    if (bytes > size)
        resize_mark_headroom(moved, size_class_of(bytes), size);
    return move_small(block, moved, size_min(block_bytes, size));
}

EXPORT HOT_ENTRY void *realloc(void *block, size_t size)
{
    return reallocate(block, size);
}

EXPORT void *reallocarray(void *block, size_t count, size_t size)
{
    return reallocate(block, product(count, size));
}

ALWAYS_INLINE void *allocate_aligned(size_t size, size_t alignment)
{
    void *block = allocate_aligned_fast(size, alignment);
    return LIKELY(block) ? block : allocate_slow(size, alignment, USE_PLAIN);
}

/* An alignment that is no power of two is rounded up to one. */
ALWAYS_INLINE void *allocate_rounding_alignment(size_t alignment, size_t size)
{
    if (alignment > SIZE_MAX / 2 + 1) {
        errno = EINVAL;
        return NULL;
    }
    return allocate_aligned(size, (size_t)2 << log2_floor(size_max(alignment, MIN_ALIGNMENT) - 1));
}

EXPORT void *memalign(size_t alignment, size_t size)
{
    return allocate_rounding_alignment(alignment, size);
}

/* Since 2.38, glibc refuses such an alignment here. */
EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
    if (UNLIKELY(!alignment || alignment & (alignment - 1)) &&
        strverscmp(gnu_get_libc_version(), "2.38") >= 0) {
        errno = EINVAL;
        return NULL;
    }
    return allocate_rounding_alignment(alignment, size);
}

EXPORT int posix_memalign(void **result, size_t alignment, size_t size)
{
    if (alignment < sizeof(void *) || alignment & (alignment - 1))
        return EINVAL;
    void *block = allocate_aligned(size, alignment);
    if (!block)
        return ENOMEM;
    *result = block;
    return 0;
}

EXPORT void *valloc(size_t size)
{
    return allocate_aligned(size, os_page_bytes());
}

EXPORT void *pvalloc(size_t size)
{
    size_t page_bytes = os_page_bytes();
    return allocate_aligned(align_up(size_min(size, MAX_REQUEST_BYTES), page_bytes), page_bytes);
}

static NOINLINE size_t usable_size_slow(void *block)
{
    return block ? block_usable_size(block, block_identify(block)) : 0;
}

EXPORT HOT_ENTRY size_t malloc_usable_size(void *block)
{
    page_key key = page_map_quick_key((uintptr_t)block);
    if (LIKELY(key && !bin_is_sampled(page_key_bin(key))))
        return sites_read_small(block, size_class_bytes[page_key_bin(key)]).size;
    return usable_size_slow(block);
}

EXPORT void cfree(void *block)
{
    release(block);
}

EXPORT void free_sized(void *block, size_t size)
{
    (void)size;
    release(block);
}

EXPORT void free_aligned_sized(void *block, size_t alignment, size_t size)
{
    (void)alignment, (void)size;
    release(block);
}

/* A program that wraps malloc calls these, and may mix their blocks with ours. */
#define LIBC_ALIAS(name) EXPORT __typeof__(name) __libc_##name ALIAS_OF(name)

LIBC_ALIAS(malloc);
LIBC_ALIAS(free);
LIBC_ALIAS(calloc);
LIBC_ALIAS(realloc);
LIBC_ALIAS(memalign);
LIBC_ALIAS(valloc);
LIBC_ALIAS(pvalloc);

static __typeof__(malloc) own_malloc ALIAS_OF(malloc);

/* Not malloc itself, which a program may have replaced with a wrapper around ours. */
bool libc_serves_malloc(void)
{
    /* Volatile, or the compiler may assume that two aliases are equal. */
    __typeof__(malloc) *volatile bound = __libc_malloc;
    return bound != own_malloc;
}

SERVES(CALL_MALLOC, malloc);
SERVES(CALL_MALLOC, calloc);
SERVES(CALL_MALLOC, memalign);
SERVES(CALL_MALLOC, aligned_alloc);
SERVES(CALL_MALLOC, posix_memalign);
SERVES(CALL_MALLOC, valloc);
SERVES(CALL_MALLOC, pvalloc);
SERVES(CALL_MALLOC, allocate_slow);
SERVES(CALL_MALLOC, allocate_in_python);
SERVES(CALL_MALLOC, allocate_in_python_3_11);
SERVES(CALL_MALLOC, allocate_in_python_from_3_12);
SERVES(CALL_MALLOC, allocate_with_gil_3_11);
SERVES(CALL_MALLOC, allocate_with_gil_from_3_12);
SERVES(CALL_MALLOC, allocate_natively_sited);
SERVES(CALL_MALLOC, allocate_sited_zeroed);
SERVES(CALL_REALLOC, realloc);
SERVES(CALL_REALLOC, reallocarray);
SERVES(CALL_REALLOC, reallocate_slow);
SERVES(CALL_REALLOC, reallocate_sited);
SERVES(CALL_REALLOC, move_small);
SERVES(CALL_FREE, free);
SERVES(CALL_FREE, cfree);
SERVES(CALL_FREE, free_sized);
SERVES(CALL_FREE, free_aligned_sized);
