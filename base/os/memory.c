#include "base/os/memory.h"

#include "base/numbers.h"
#include "base/os/os.h"

#include <sys/mman.h>
#include <sys/resource.h>

void *os_map_aligned(size_t bytes, size_t alignment)
{
    size_t extra = alignment - size_min(alignment, os_page_bytes());
    uintptr_t mapped = (uintptr_t)os_map(bytes + extra);
    if (!mapped)
        return NULL;
    uintptr_t start = align_up(mapped, alignment);
    size_t before = start - mapped;
    if (before)
        os_unmap((void *)mapped, before);
    if (extra > before)
        os_unmap((void *)(start + bytes), extra - before);
    return (void *)start;
}

bool os_map_at(uintptr_t start, size_t bytes)
{
    long mapped = OS_CALL(SYS_mmap, start, bytes, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1);
    /* Before Linux 4.17 the address is only a hint. */
    if (mapped >= 0 && (uintptr_t)mapped != start)
        os_unmap((void *)mapped, bytes);
    return (uintptr_t)mapped == start;
}

void *os_remap(void *start, size_t old_bytes, size_t new_bytes)
{
    long moved = OS_CALL(SYS_mremap, start, old_bytes, new_bytes, MREMAP_MAYMOVE);
    return moved < 0 ? NULL : (void *)moved;
}

bool os_purge(uintptr_t start, size_t bytes)
{
    return OS_CALL(SYS_madvise, start, bytes, MADV_DONTNEED) == 0;
}

void os_offer(uintptr_t start, size_t bytes)
{
    OS_CALL(SYS_madvise, start, bytes, MADV_FREE);
}

bool os_protect(uintptr_t start, size_t bytes, int rights)
{
    return OS_CALL(SYS_mprotect, start, bytes, rights) == 0;
}

bool os_make_writable(uintptr_t start, size_t bytes)
{
    return os_protect(start, bytes, PROT_READ | PROT_WRITE);
}

void os_prefault(uintptr_t start, size_t bytes)
{
    OS_CALL(SYS_madvise, start, bytes, MADV_POPULATE_WRITE);
}

void os_set_huge_pages(uintptr_t start, size_t bytes, bool wanted)
{
    OS_CALL(SYS_madvise, start, bytes, wanted ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
}

static size_t limit_bytes(int resource)
{
    struct rlimit limit = {.rlim_cur = RLIM_INFINITY};
    OS_CALL(SYS_prlimit64, 0, resource, NULL, &limit);
    return limit.rlim_cur == RLIM_INFINITY ? SIZE_MAX : limit.rlim_cur;
}

size_t os_memory_limit_bytes(void)
{
    /* The kernel takes a data limit of 0 to mean the hard one. */
    return size_min(limit_bytes(RLIMIT_AS), limit_bytes(RLIMIT_DATA) ?: SIZE_MAX);
}
