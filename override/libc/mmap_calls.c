/* libc's calls that map memory, watched for HEAP_PROFILE_MMAP and its kin, and otherwise passed on.
 * Calls that libc and the dynamic loader make for themselves do not come here.
 * As safe as the calls that they stand in for. */

/* It would turn the name mmap into mmap64, and both are defined here. */
#undef _FILE_OFFSET_BITS

#include "base/compiler.h"
#include "base/numbers.h"
#include "base/os/os.h"
#include "heapdump/mmap_tracker.h"
#include "malloc/control.h"
#include "process/next.h"

#include <stdarg.h>
#include <sys/mman.h>
#include <unistd.h>

void *__sbrk(intptr_t increment);

/* These serve until the library is relocated. */
static void *kernel_mmap(void *hint, size_t bytes, int protection, int flags, int file,
                         off_t offset)
{
    return (void *)KERNEL_CALL(SYS_mmap, hint, bytes, (long)protection, (long)flags, (long)file,
                               offset);
}

static int kernel_munmap(void *start, size_t bytes)
{
    return (int)KERNEL_CALL(SYS_munmap, start, bytes);
}

static void *kernel_mremap(void *start, size_t old_bytes, size_t bytes, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    void *target = va_arg(arguments, void *);
    va_end(arguments);
    return (void *)KERNEL_CALL(SYS_mremap, start, old_bytes, bytes, (long)flags, target);
}

/* The allocator's calls come here too, once libc's symbols lead to these wrappers. */
static bool is_watched(void)
{
    return mmap_tracker_is_on() && !malloc_is_interrupted();
}

static struct address_span whole_pages(void *start, size_t bytes)
{
    return (struct address_span){(uintptr_t)start, align_up(bytes, os_page_bytes())};
}

#define WRAP_MMAP(name)                                                                            \
    EXPORT void *name(void *hint, size_t bytes, int protection, int flags, int file, off_t offset) \
    {                                                                                              \
        if (!is_watched())                                                                         \
            return NEXT_OR(name, kernel_mmap)(hint, bytes, protection, flags, file, offset);       \
        void *start = NEXT_OR(name, kernel_mmap)(hint, bytes, protection, flags, file, offset);    \
        if (start != MAP_FAILED)                                                                   \
            mmap_tracker_note(                                                                     \
                &(struct mapping_change){.call = "mmap", .added = {(uintptr_t)start, bytes}},      \
                &CALL_SITE());                                                                     \
        return start;                                                                              \
    }

WRAP_MMAP(mmap)
WRAP_MMAP(mmap64)

EXPORT int munmap(void *start, size_t bytes)
{
    if (!is_watched())
        return NEXT_OR(munmap, kernel_munmap)(start, bytes);
    struct mapping_change change = {
        .call = "munmap", .removed = whole_pages(start, bytes), .ticket = mmap_tracker_ticket()};
    int result = NEXT_OR(munmap, kernel_munmap)(start, bytes);
    if (result == 0)
        mmap_tracker_note(&change, &CALL_SITE());
    return result;
}

EXPORT void *mremap(void *old_start, size_t old_bytes, size_t bytes, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    void *target = flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) ? va_arg(arguments, void *) : NULL;
    va_end(arguments);
    struct mapping_change change = {.call = "mremap", .ticket = mmap_tracker_ticket()};
    void *start = NEXT_OR(mremap, kernel_mremap)(old_start, old_bytes, bytes, flags, target);
    if (start == MAP_FAILED || !is_watched())
        return start;
    if (!(flags & MREMAP_DONTUNMAP))
        change.removed = whole_pages(old_start, old_bytes);
    change.added = (struct address_span){(uintptr_t)start, bytes};
    mmap_tracker_note(&change, &CALL_SITE());
    return start;
}

EXPORT void *sbrk(intptr_t increment)
{
    struct mapping_change change = {.call = "sbrk", .ticket = mmap_tracker_ticket()};
    void *old_end = NEXT_OR(sbrk, __sbrk)(increment);
    if (old_end == (void *)-1 || !is_watched())
        return old_end;
    if (increment > 0)
        change.added = (struct address_span){(uintptr_t)old_end, increment};
    else
        change.removed = (struct address_span){(uintptr_t)old_end + increment, -increment};
    mmap_tracker_note(&change, &CALL_SITE());
    return old_end;
}
