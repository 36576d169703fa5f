#include "base/os/residency.h"

#include "base/numbers.h"
#include "base/os/call_filter.h"
#include "base/os/descriptor.h"
#include "base/os/os.h"
#include "base/os/pagemap_bits.h"
#include "base/os/whole_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>

enum { DECIMAL = 10, STATM_BYTES = 64 };

struct process_pages {
    size_t resident, shared;
};

static struct process_pages read_process_pages(void)
{
    /* /proc/self has no figures once the main thread has ended. */
    int file = descriptor_open("/proc/thread-self/statm", O_RDONLY);
    if (file < 0)
        return (struct process_pages){0};
    char text[STATM_BYTES] = {0}, *rest = NULL;
    OS_CALL(SYS_read, file, text, sizeof text - 1);
    descriptor_close(file);
    size_t resident = strtoul(strchrnul(text, ' '), &rest, DECIMAL);
    return (struct process_pages){resident, strtoul(rest, NULL, DECIMAL)};
}

size_t residency_of_process(void)
{
    return read_process_pages().resident * os_page_bytes();
}

size_t residency_of_anonymous(void)
{
    struct process_pages pages = read_process_pages();
    return (pages.resident - size_min(pages.resident, pages.shared)) * os_page_bytes();
}

size_t residency_of_shared_memory(void)
{
    return whole_file_number("/proc/thread-self", "status", "\nRssShmem:", 0) * KIB;
}

size_t residency_peak_of_process(void)
{
    return whole_file_number("/proc/thread-self", "status", "\nVmHWM:", 0) * KIB;
}

#define UNKNOWN SIZE_MAX

static size_t by_mincore(uintptr_t start, size_t bytes, bool *is_resident)
{
    enum { PAGES_PER_CALL = 512 };
    size_t page_bytes = os_page_bytes(), resident_pages = 0;
    for (size_t done = 0; done < bytes; done += PAGES_PER_CALL * page_bytes) {
        unsigned char pages[PAGES_PER_CALL] = {0};
        long error = OS_CALL(SYS_mincore, start + done,
                             size_min(bytes - done, PAGES_PER_CALL * page_bytes), pages);
        if (error && error != -ENOMEM) /* that one is for a part that is not mapped */
            return UNKNOWN;
        for (size_t page = 0; page < PAGES_PER_CALL; page++)
            resident_pages += pages[page] & 1;
        for (size_t page = 0;
             is_resident && page < PAGES_PER_CALL && done + page * page_bytes < bytes; page++)
            *is_resident++ = pages[page] & 1;
    }
    return resident_pages * page_bytes;
}

static size_t by_page_table(uintptr_t start, size_t bytes, uint64_t flags, bool *is_resident)
{
    /* Few at a time, since this may run on a fiber's stack. */
    enum { PAGES_PER_CALL = 64 };
    /* A process that has changed its user cannot open this. */
    long file = OS_CALL(SYS_openat, AT_FDCWD, "/proc/thread-self/pagemap", O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return os_has_call_filter() ? UNKNOWN : by_mincore(start, bytes, is_resident);
    size_t page_bytes = os_page_bytes(), resident_pages = 0;
    size_t end = (start + bytes) / page_bytes;
    for (size_t page = start / page_bytes; page < end; page += PAGES_PER_CALL) {
        uint64_t entries[PAGES_PER_CALL] = {0};
        long wanted_bytes = (long)(size_min(end - page, PAGES_PER_CALL) * sizeof *entries);
        if (OS_CALL(SYS_pread64, file, entries, wanted_bytes, page * sizeof *entries) !=
            wanted_bytes) {
            resident_pages = UNKNOWN;
            break;
        }
        for (size_t entry = 0; entry < PAGES_PER_CALL; entry++)
            resident_pages += (entries[entry] & flags) == flags;
        for (size_t entry = 0; is_resident && entry < size_min(end - page, PAGES_PER_CALL); entry++)
            *is_resident++ = (entries[entry] & flags) == flags;
    }
    descriptor_close((int)file);
    return resident_pages == UNKNOWN ? UNKNOWN : resident_pages * page_bytes;
}

size_t residency_by_page_table(uintptr_t start, size_t bytes)
{
    size_t resident_bytes = by_page_table(start, bytes, PAGEMAP_PRESENT, NULL);
    return resident_bytes == UNKNOWN ? 0 : resident_bytes;
}

size_t residency_of_written(uintptr_t start, size_t bytes)
{
    size_t written_bytes = by_page_table(start, bytes, PAGEMAP_PRESENT | PAGEMAP_EXCLUSIVE, NULL);
    return written_bytes == UNKNOWN ? 0 : written_bytes;
}

size_t residency_of_pages(uintptr_t start, size_t bytes, bool *is_resident)
{
    if (is_resident)
        memset(is_resident, false, bytes / os_page_bytes());
    size_t resident_bytes = os_has_call_filter()
                                ? by_page_table(start, bytes, PAGEMAP_PRESENT, is_resident)
                                : by_mincore(start, bytes, is_resident);
    if (resident_bytes == UNKNOWN && is_resident)
        memset(is_resident, true, bytes / os_page_bytes());
    return size_min(resident_bytes, bytes);
}

size_t residency_of_range(uintptr_t start, size_t bytes)
{
    return residency_of_pages(start, bytes, NULL);
}

bool residency_swap_is_used(void)
{
    struct sysinfo system = {0};
    return OS_CALL(SYS_sysinfo, &system) != 0 || system.freeswap != system.totalswap;
}
