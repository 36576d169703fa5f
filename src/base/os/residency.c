#include "base/os/residency.h"

#include "base/numbers.h"
#include "base/os/descriptor.h"
#include "base/os/os.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

enum { DECIMAL = 10, STATM_BYTES = 64, BATCH_PAGES = 4096 };

size_t residency_of_process(void)
{
    /* /proc/self has no figures once the main thread has ended. */
    int file = descriptor_open("/proc/thread-self/statm", O_RDONLY);
    if (file < 0)
        return 0;
    char text[STATM_BYTES] = {0};
    OS_CALL(SYS_read, file, text, sizeof text - 1);
    descriptor_close(file);
    const char *second_field = strchr(text, ' ');
    return second_field ? strtoul(second_field, NULL, DECIMAL) * os_page_bytes() : 0;
}

size_t residency_of_range(uintptr_t start, uintptr_t end)
{
    size_t page_bytes = os_page_bytes(), resident_pages = 0;
    unsigned char states[BATCH_PAGES] = {0};
    for (; start < end; start += BATCH_PAGES * page_bytes) {
        size_t pages = size_min((end - start) / page_bytes, BATCH_PAGES);
        if (OS_CALL(SYS_mincore, start, pages * page_bytes, states) != 0)
            continue;
        for (size_t page = 0; page < pages; page++)
            resident_pages += states[page] & 1;
    }
    return resident_pages * page_bytes;
}
