/* libc's calls that map memory, watched for HEAP_PROFILE_MMAP and its kin, and otherwise passed on.
 * Calls that libc and the dynamic loader make for themselves do not come here.
 * As safe as the calls that they stand in for. */

/* It would turn the name mmap into mmap64, and both are defined here. */
#undef _FILE_OFFSET_BITS

#include "base/compiler.h"
#include "base/numbers.h"
#include "base/os/os.h"
#include "heapdump/regions.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <unistd.h>

void *__sbrk(intptr_t increment);

static void *kernel_mmap(void *hint, size_t bytes, int protection, int flags, int file,
                         off_t offset)
{
    return (void *)syscall(SYS_mmap, hint, bytes, (long)protection, (long)flags, (long)file,
                           offset);
}

static int kernel_munmap(void *start, size_t bytes)
{
    return (int)syscall(SYS_munmap, start, bytes);
}

static void *kernel_mremap(void *start, size_t old_bytes, size_t bytes, int flags, void *target)
{
    return (void *)syscall(SYS_mremap, start, old_bytes, bytes, (long)flags, target);
}

/* Another preloaded library may be next in line. Until the look-up, calls go to the kernel. */
static struct {
    __typeof__(mmap) *mmap;
    __typeof__(munmap) *munmap;
    __typeof__(mremap) *mremap;
    __typeof__(sbrk) *sbrk;
} next = {.mmap = kernel_mmap, .munmap = kernel_munmap, .sbrk = __sbrk};

/* Not on first use: that may be in a signal handler, or between a failed dlopen and dlerror. */
__attribute__((constructor)) static void find_next(void)
{
    next.mmap = dlsym(RTLD_NEXT, "mmap") ?: (void *)next.mmap;
    next.munmap = dlsym(RTLD_NEXT, "munmap") ?: (void *)next.munmap;
    next.mremap = dlsym(RTLD_NEXT, "mremap");
    next.sbrk = dlsym(RTLD_NEXT, "sbrk") ?: (void *)next.sbrk;
}

static struct address_span whole_pages(void *start, size_t bytes)
{
    return (struct address_span){(uintptr_t)start, align_up(bytes, os_page_bytes())};
}

EXPORT void *mmap(void *hint, size_t bytes, int protection, int flags, int file, off_t offset)
{
    if (!regions_are_watched())
        return next.mmap(hint, bytes, protection, flags, file, offset);
    void *start = next.mmap(hint, bytes, protection, flags, file, offset);
    if (start != MAP_FAILED)
        regions_note(&(struct region_change){.call = "mmap", .added = {(uintptr_t)start, bytes}},
                     &CALL_SITE());
    return start;
}

EXPORT __typeof__(mmap64) mmap64 __attribute__((alias("mmap")));

EXPORT int munmap(void *start, size_t bytes)
{
    if (!regions_are_watched())
        return next.munmap(start, bytes);
    struct region_change change = {
        .call = "munmap", .removed = whole_pages(start, bytes), .ticket = regions_ticket()};
    int result = next.munmap(start, bytes);
    if (result == 0)
        regions_note(&change, &CALL_SITE());
    return result;
}

EXPORT void *mremap(void *old_start, size_t old_bytes, size_t bytes, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    void *target = flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) ? va_arg(arguments, void *) : NULL;
    va_end(arguments);
    struct region_change change = {.call = "mremap", .ticket = regions_ticket()};
    void *start = next.mremap ? next.mremap(old_start, old_bytes, bytes, flags, target)
                              : kernel_mremap(old_start, old_bytes, bytes, flags, target);
    if (start == MAP_FAILED || !regions_are_watched())
        return start;
    if (!(flags & MREMAP_DONTUNMAP))
        change.removed = whole_pages(old_start, old_bytes);
    change.added = (struct address_span){(uintptr_t)start, bytes};
    regions_note(&change, &CALL_SITE());
    return start;
}

EXPORT void *sbrk(intptr_t increment)
{
    struct region_change change = {.call = "sbrk", .ticket = regions_ticket()};
    void *old_end = next.sbrk(increment);
    if (old_end == (void *)-1 || !regions_are_watched())
        return old_end;
    if (increment > 0)
        change.added = (struct address_span){(uintptr_t)old_end, increment};
    else
        change.removed = (struct address_span){(uintptr_t)old_end + increment, -increment};
    regions_note(&change, &CALL_SITE());
    return old_end;
}
