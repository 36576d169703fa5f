/* glibc's functions for looking at and tuning its heap. */
#include "base/compiler.h"
#include "base/numbers.h"
#include "malloc/control.h"

#include <errno.h>
#include <malloc.h>
#include <stdio.h>

/* As in glibc, blocks with a mapping of their own are counted apart from the arena. */
static struct mallinfo2 read_info(void)
{
    struct malloc_stats stats = malloc_read_stats();
    size_t free_bytes = stats.cached_bytes + stats.page_bytes + stats.retained_bytes;
    size_t used_bytes = stats.live_bytes - size_min(stats.live_bytes, stats.huge_bytes);
    return (struct mallinfo2){
        .arena = used_bytes + free_bytes,
        .hblks = stats.huge_blocks,
        .hblkhd = stats.huge_bytes,
        .fsmblks = stats.cached_bytes,
        .uordblks = used_bytes,
        .fordblks = free_bytes,
        .keepcost = stats.retained_bytes,
    };
}

EXPORT struct mallinfo2 mallinfo2(void)
{
    return read_info();
}

EXPORT struct mallinfo mallinfo(void)
{
    struct mallinfo2 info = read_info();
    return (struct mallinfo){
        .arena = (int)info.arena,
        .hblks = (int)info.hblks,
        .hblkhd = (int)info.hblkhd,
        .fsmblks = (int)info.fsmblks,
        .uordblks = (int)info.uordblks,
        .fordblks = (int)info.fordblks,
        .keepcost = (int)info.keepcost,
    };
}

EXPORT void malloc_stats(void)
{
    struct mallinfo2 info = read_info();
    fprintf(stderr, "Total (incl. mmap):\nsystem bytes     = %10zu\nin use bytes     = %10zu\n",
            info.arena + info.hblkhd, info.uordblks + info.hblkhd);
}

EXPORT int malloc_info(int options, FILE *stream)
{
    if (options)
        return EINVAL;
    struct mallinfo2 info = read_info();
    fprintf(stream,
            "<malloc version=\"1\">\n"
            "<total type=\"fast\" count=\"0\" size=\"%zu\"/>\n"
            "<total type=\"rest\" count=\"0\" size=\"%zu\"/>\n"
            "<total type=\"mmap\" count=\"%zu\" size=\"%zu\"/>\n"
            "<system type=\"current\" size=\"%zu\"/>\n"
            "</malloc>\n",
            info.fsmblks, info.fordblks - info.fsmblks, info.hblks, info.hblkhd, info.arena);
    return 0;
}

EXPORT int malloc_trim(size_t padding)
{
    (void)padding;
    return malloc_release_memory() > 0;
}

/* Programs that must not fault turn trimming off. The other parameters tune structures that this
 * allocator does not have. */
EXPORT int mallopt(int parameter, int value)
{
    if (parameter == M_TRIM_THRESHOLD && value == -1)
        malloc_set_retention(RETAIN_ALL);
    return 1;
}
