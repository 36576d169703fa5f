/* The functions of tcmalloc.h and nallocx.h. Any thread.
 *
 * They go to the allocator directly, never through malloc or operator new: a program may define
 * those by way of these, and under a dlopen'ed plugin they are libc's. */
#include "override/gperftools/include/gperftools/tcmalloc.h"

#include "base/exports.h"
#include "base/os/os.h"
#include "malloc/block.h"
#include "malloc/control.h"
#include "malloc/release.h"
#include "malloc/resize.h"
#include "override/gperftools/include/gperftools/nallocx.h"
#include "override/malloc/cxx_runtime.h"

#include <errno.h>
#include <string.h>

enum { NALLOCX_ALIGNMENT_MASK = 63 };

static atomic_int new_mode;

const char *tc_version(int *major, int *minor, const char **patch)
{
    if (major)
        *major = TC_VERSION_MAJOR;
    if (minor)
        *minor = TC_VERSION_MINOR;
    if (patch)
        *patch = TC_VERSION_PATCH;
    return TC_VERSION_STRING;
}

int tc_set_new_mode(int mode)
{
    return atomic_exchange_explicit(&new_mode, mode, memory_order_relaxed);
}

int tc_query_new_mode(void)
{
    return atomic_load_explicit(&new_mode, memory_order_relaxed);
}

/* ---- Allocating ---- */

enum on_failure { RETURN_NULL, FOLLOW_NEW_MODE, ASK_HANDLER, ASK_HANDLER_OR_THROW };

static void *ask_runtime(size_t size, size_t alignment, bool throws)
{
    const struct new_form form = {
        .name = throws ? "_ZnwmSt11align_val_t" : "_ZnwmSt11align_val_tRKSt9nothrow_t",
        .is_nothrow = !throws,
    };
    void *block = cxx_runtime_new(&form, size, alignment, NULL);
    if (!block)
        errno = ENOMEM;
    return block;
}

static NOINLINE void *allocate_slow(size_t size, size_t alignment, enum block_use use,
                                    enum on_failure on_failure)
{
    alignment = size_max(alignment, MIN_ALIGNMENT);
    void *block = allocate(size, alignment, use, CALL_SITE());
    if (block || on_failure == RETURN_NULL ||
        (on_failure == FOLLOW_NEW_MODE && !tc_query_new_mode()))
        return block;
    block = ask_runtime(size, alignment, on_failure == ASK_HANDLER_OR_THROW);
    return block && use == USE_ZEROED ? memset(block, 0, size) : block;
}

ALWAYS_INLINE void *allocate_plain(size_t size, size_t alignment, enum on_failure on_failure)
{
    void *block = allocate_aligned_fast(size, alignment);
    return LIKELY(block) ? block : allocate_slow(size, alignment, USE_PLAIN, on_failure);
}

void *tc_malloc(size_t size)
{
    return allocate_plain(size, 1, FOLLOW_NEW_MODE);
}

void *tc_malloc_skip_new_handler(size_t size)
{
    return allocate_plain(size, 1, RETURN_NULL);
}

void *tc_calloc(size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes)) {
        errno = ENOMEM;
        return NULL;
    }
    void *block = allocate_fast(bytes);
    return LIKELY(block) ? memset(block, 0, bytes)
                         : allocate_slow(bytes, 1, USE_ZEROED, FOLLOW_NEW_MODE);
}

NOINLINE void *tc_realloc(void *block, size_t size)
{
    if (!block)
        return allocate_plain(size, 1, FOLLOW_NEW_MODE);
    if (!size) {
        release(block);
        return NULL;
    }
    return resize(block,
                  &(struct request){.size = size, .alignment = MIN_ALIGNMENT, .site = CALL_SITE()});
}

/* An alignment that is no power of two is rounded up to one. */
void *tc_memalign(size_t alignment, size_t size)
{
    alignment = size_min(size_max(alignment, MIN_ALIGNMENT), MAX_REQUEST_BYTES);
    return allocate_plain(size, (size_t)2 << log2_floor(alignment - 1), FOLLOW_NEW_MODE);
}

int tc_posix_memalign(void **result, size_t alignment, size_t size)
{
    if (alignment < sizeof(void *) || alignment & (alignment - 1))
        return EINVAL;
    void *block = allocate_plain(size, alignment, FOLLOW_NEW_MODE);
    if (!block)
        return ENOMEM;
    *result = block;
    return 0;
}

void *tc_valloc(size_t size)
{
    return allocate_plain(size, os_page_bytes(), FOLLOW_NEW_MODE);
}

void *tc_pvalloc(size_t size)
{
    return tc_valloc(align_up(size_min(size_max(size, 1), MAX_REQUEST_BYTES), os_page_bytes()));
}

/* The header declares these for C++ alone. Arguments that a form does not need are left out. */

EXPORT void *tc_new(size_t size)
{
    return allocate_plain(size, 1, ASK_HANDLER_OR_THROW);
}

EXPORT void *tc_new_nothrow(size_t size)
{
    return allocate_plain(size, 1, ASK_HANDLER);
}

EXPORT void *tc_new_aligned(size_t size, size_t alignment)
{
    return allocate_plain(size, alignment, ASK_HANDLER_OR_THROW);
}

EXPORT void *tc_new_aligned_nothrow(size_t size, size_t alignment)
{
    return allocate_plain(size, alignment, ASK_HANDLER);
}

#define ALSO_NAMED(name, function) EXPORT __typeof__(function) name ALIAS_OF(function)

ALSO_NAMED(tc_newarray, tc_new);
ALSO_NAMED(tc_newarray_nothrow, tc_new_nothrow);
ALSO_NAMED(tc_newarray_aligned, tc_new_aligned);
ALSO_NAMED(tc_newarray_aligned_nothrow, tc_new_aligned_nothrow);
ALSO_NAMED(__posix_memalign, tc_posix_memalign);

/* ---- Freeing ---- */

void tc_free(void *block)
{
    release(block);
}

void tc_free_sized(void *block, size_t size)
{
    (void)size;
    release(block);
}

void tc_free_aligned_sized(void *block, size_t alignment, size_t size)
{
    (void)alignment, (void)size;
    release(block);
}

ALSO_NAMED(tc_cfree, tc_free);
ALSO_NAMED(__libc_cfree, tc_free);
ALSO_NAMED(tc_delete, tc_free);
ALSO_NAMED(tc_delete_sized, tc_free);
ALSO_NAMED(tc_delete_nothrow, tc_free);
ALSO_NAMED(tc_delete_aligned, tc_free);
ALSO_NAMED(tc_delete_sized_aligned, tc_free);
ALSO_NAMED(tc_delete_aligned_nothrow, tc_free);
ALSO_NAMED(tc_deletearray, tc_free);
ALSO_NAMED(tc_deletearray_sized, tc_free);
ALSO_NAMED(tc_deletearray_nothrow, tc_free);
ALSO_NAMED(tc_deletearray_aligned, tc_free);
ALSO_NAMED(tc_deletearray_sized_aligned, tc_free);
ALSO_NAMED(tc_deletearray_aligned_nothrow, tc_free);

/* ---- Asking ---- */

size_t tc_malloc_size(void *block)
{
    return block ? block_usable_size(block, block_identify(block)) : 0;
}

ALSO_NAMED(malloc_size, tc_malloc_size);

/* A sampled block offers only what was asked for, and the caller may use all that this promises. */
size_t tc_nallocx(size_t size, int flags)
{
    size_t bytes = malloc_rounded_size(size, (size_t)1 << (flags & NALLOCX_ALIGNMENT_MASK));
    return size && sampling_is_observed() ? size_min(size, bytes) : bytes;
}

/* A program that has jemalloc may be asking about a block from that library's mallocx. */
size_t nallocx(size_t size, int flags)
{
    static _Atomic enum { UNKNOWN, ALONE, BESIDE_JEMALLOC } company;
    if (company == UNKNOWN)
        company = exports_exist("mallocx") ? BESIDE_JEMALLOC : ALONE;
    size_t bytes = tc_nallocx(size, flags);
    return company == ALONE ? bytes : size_min(size, bytes);
}
