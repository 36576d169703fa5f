#include "base/os/residency.h"

#include "base/os/descriptor.h"
#include "base/os/os.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

enum { DECIMAL = 10, STATM_BYTES = 64 };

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
