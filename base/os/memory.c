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

void *os_remap(void *start, size_t old_bytes, size_t new_bytes)
{
    long moved = OS_CALL(SYS_mremap, start, old_bytes, new_bytes, MREMAP_MAYMOVE);
    return moved < 0 ? NULL : (void *)moved;
}

bool os_purge(uintptr_t start, size_t bytes)
{
    return OS_CALL(SYS_madvise, start, bytes, MADV_DONTNEED) == 0;
}

bool os_make_writable(uintptr_t start, size_t bytes)
{
    return OS_CALL(SYS_mprotect, start, bytes, PROT_READ | PROT_WRITE) == 0;
}

void os_set_huge_pages(uintptr_t start, size_t bytes, bool wanted)
{
    OS_CALL(SYS_madvise, start, bytes, wanted ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
}

size_t os_address_space_limit_bytes(void)
{
    struct rlimit limit = {.rlim_cur = RLIM_INFINITY};
    OS_CALL(SYS_prlimit64, 0, RLIMIT_AS, NULL, &limit);
    return limit.rlim_cur == RLIM_INFINITY ? SIZE_MAX : limit.rlim_cur;
}

size_t os_resident_bytes(uintptr_t start, size_t bytes)
{
    enum { PAGES_PER_CALL = 512 };
    size_t page_bytes = os_page_bytes(), resident_pages = 0;
    for (size_t done = 0; done < bytes; done += PAGES_PER_CALL * page_bytes) {
        unsigned char pages[PAGES_PER_CALL] = {0};
        OS_CALL(SYS_mincore, start + done, size_min(bytes - done, PAGES_PER_CALL * page_bytes),
                pages);
        for (size_t page = 0; page < PAGES_PER_CALL; page++)
            resident_pages += pages[page] & 1;
    }
    return resident_pages * page_bytes;
}
