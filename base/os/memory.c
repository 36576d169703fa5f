#include "base/os/memory.h"

#include "base/lookup.h"
#include "base/numbers.h"
#include "base/os/os.h"

#include <errno.h>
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

/* UCX and Open MPI overwrite these functions of libc's, to learn when pages go that a network card
 * has pinned. Unheard, the card would go on using the old ones. */
static long call_in_libc(const char *name, long number, uintptr_t start, size_t bytes, long c,
                         long d)
{
    long (*function)(uintptr_t, size_t, long, long) = lookup_in_libc(name);
    if (!function || !os_may_call(number, (long)start, (long)bytes, c, d, 0, 0))
        return OS_CALL(number, start, bytes, c, d);
    int saved_errno = errno;
    long result = function(start, bytes, c, d);
    errno = saved_errno;
    return result;
}

void os_release(uintptr_t start, size_t bytes)
{
    call_in_libc("munmap", SYS_munmap, start, bytes, 0, 0);
}

void *os_remap(void *start, size_t old_bytes, size_t new_bytes)
{
    long moved = call_in_libc("mremap", SYS_mremap, (uintptr_t)start, old_bytes, (long)new_bytes,
                              MREMAP_MAYMOVE);
    return moved < 0 ? NULL : (void *)moved;
}

bool os_purge(uintptr_t start, size_t bytes)
{
    return (int)call_in_libc("madvise", SYS_madvise, start, bytes, MADV_DONTNEED, 0) == 0;
}

bool os_purge_own(uintptr_t start, size_t bytes)
{
    return OS_CALL(SYS_madvise, start, bytes, MADV_DONTNEED) == 0;
}

void os_offer(uintptr_t start, size_t bytes)
{
    call_in_libc("madvise", SYS_madvise, start, bytes, MADV_FREE, 0);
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
