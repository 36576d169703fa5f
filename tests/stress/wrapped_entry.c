/* ThreadSanitizer keeps malloc for itself, so the linker's --wrap sends a test program's calls
 * to the allocator's core through these. */
#include "malloc/block.h"
#include "malloc/control.h"
#include "malloc/release.h"
#include "malloc/resize.h"

void *__wrap_memalign(size_t alignment, size_t size)
{
    void *block = allocate_aligned_fast(size, alignment);
    return block ? block : allocate_any(&(struct request){.size = size, .alignment = alignment});
}

void *__wrap_malloc(size_t size)
{
    return __wrap_memalign(MIN_ALIGNMENT, size);
}

void *__wrap_calloc(size_t count, size_t size)
{
    return allocate_any(
        &(struct request){.size = count * size, .alignment = MIN_ALIGNMENT, .use = USE_ZEROED});
}

void *__wrap_realloc(void *block, size_t size)
{
    return resize(block, &(struct request){.size = size, .alignment = MIN_ALIGNMENT});
}

void __wrap_free(void *block)
{
    release(block);
}

size_t __wrap_malloc_usable_size(void *block)
{
    return block_usable_size(block, block_identify(block));
}

int __wrap_malloc_trim(size_t padding)
{
    (void)padding;
    return malloc_release_memory() > 0;
}

/* ThreadSanitizer cannot see the kernel's barrier, so no thread's caches are swept by another. */
bool __wrap_os_fence_all_threads(void)
{
    return false;
}
