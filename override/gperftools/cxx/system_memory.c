#include "override/gperftools/cxx/system_memory.h"

#include "base/message.h"
#include "base/numbers.h"
#include "base/os/memory.h"
#include "base/os/os.h"
#include "heapdump/leaks/check.h"
#include "process/next.h"

#include <stdatomic.h>
#include <unistd.h>

static void *map_memory(struct cxx_object *self, size_t size, size_t *actual_size, size_t alignment)
{
    (void)self;
    size_t bytes = align_up(size, os_page_bytes());
    if (!bytes || (bytes | alignment) > PTRDIFF_MAX)
        return NULL;
    if (actual_size)
        *actual_size = bytes;
    return os_map_aligned(bytes, size_max(alignment, os_page_bytes()));
}

CXX_DESTRUCTORS(12SysAllocator);
CXX_TYPE_INFO(12SysAllocator);

EXPORT void *const _ZTV12SysAllocator[] = {NULL, (void *)&_ZTI12SysAllocator, destroy,
                                           destroy_and_delete, map_memory};

static struct cxx_object mapping_allocator = {_ZTV12SysAllocator + CXX_VTABLE_HEADER_WORDS};

/* Sequentially consistent, so that whoever gets an allocator sees it constructed. */
static LEAK_ROOT struct cxx_object *_Atomic current = &mapping_allocator;

struct cxx_object *system_allocator_get(void)
{
    return current;
}

void system_allocator_set(struct cxx_object *allocator)
{
    if (atomic_exchange(&current, allocator) == &mapping_allocator &&
        allocator != &mapping_allocator)
        message_print("SetSystemAllocator has no effect; all memory comes from mmap");
}

/* MallocHook::UnhookedMMap */
EXPORT void *_ZN10MallocHook12UnhookedMMapEPvmiiil(void *start, size_t size, int protection,
                                                   int flags, int descriptor, off_t offset)
{
    return (void *)KERNEL_CALL(SYS_mmap, start, size, (long)protection, (long)flags,
                               (long)descriptor, offset);
}

/* MallocHook::UnhookedMUnmap */
EXPORT int _ZN10MallocHook14UnhookedMUnmapEPvm(void *start, size_t size)
{
    return (int)KERNEL_CALL(SYS_munmap, start, size);
}
