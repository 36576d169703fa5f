#include "base/os/trusted_file.h"

#include "base/numbers.h"
#include "base/os/descriptor.h"
#include "base/os/file_reading.h"
#include "base/os/os.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>

/* On CLOCK_REALTIME, and a little early, as the times of files are. 0 without /proc. */
static int64_t process_start_ns(void)
{
    enum { STAT_BYTES = 1024, START_FIELD_AFTER_NAME = 20, DECIMAL = 10 };
    char text[STAT_BYTES] = "";
    int descriptor = descriptor_open("/proc/self/stat", O_RDONLY);
    if (descriptor < 0)
        return 0;
    file_read_at(descriptor, 0, text, sizeof text - 1);
    descriptor_close(descriptor);
    const char *field = strrchr(text, ')');
    for (int i = 0; field && i < START_FIELD_AFTER_NAME; i++)
        field = strchr(field + 1, ' ');
    if (!field)
        return 0;
    int64_t unit_ns = NS_PER_SECOND / (int64_t)getauxval(AT_CLKTCK);
    int64_t boot_ns = os_clock_ns(CLOCK_REALTIME) - os_clock_ns(CLOCK_BOOTTIME);
    return boot_ns + (strtoll(field, NULL, DECIMAL) - 2) * unit_ns;
}

static int check(int descriptor)
{
    struct stat status = {0};
    OS_CALL(SYS_newfstatat, descriptor, "", &status, AT_EMPTY_PATH);
    if (!S_ISREG(status.st_mode) || status.st_uid != os_user_id())
        return -EPERM;
    return file_version_of(descriptor).modified_ns < process_start_ns() ? -ESTALE : 0;
}

int trusted_file_open(const char *path)
{
    /* A FIFO would make the open wait. */
    int descriptor = descriptor_open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0)
        return descriptor == -ELOOP || descriptor == -EACCES ? -EPERM : descriptor;
    int error = check(descriptor);
    if (error)
        descriptor_close(descriptor);
    return error ?: descriptor;
}
