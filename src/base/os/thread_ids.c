#include "base/os/thread_ids.h"

#include "base/numbers.h"
#include "base/os/descriptor.h"
#include "base/os/os.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

#define THREADS_FOLDER "/proc/self/task"

bool os_thread_exists(int thread_id)
{
    return OS_CALL(SYS_tgkill, os_process_id(), thread_id, 0) == 0;
}

size_t os_thread_count(void)
{
    enum { LINKS_OF_EMPTY_FOLDER = 2 };
    struct stat status = {0};
    OS_CALL(SYS_newfstatat, AT_FDCWD, THREADS_FOLDER, &status);
    return size_max(status.st_nlink, LINKS_OF_EMPTY_FOLDER) - LINKS_OF_EMPTY_FOLDER;
}

void os_each_thread(void (*visit)(int thread_id, void *context), void *context)
{
    int folder = descriptor_open(THREADS_FOLDER, O_RDONLY | O_DIRECTORY);
    if (folder < 0)
        return;
    _Alignas(struct dirent64) char buffer[4 * KIB] = {0};
    for (long bytes; (bytes = OS_CALL(SYS_getdents64, folder, buffer, sizeof buffer)) > 0;) {
        const struct dirent64 *entry;
        for (long at = 0; at < bytes; at += entry->d_reclen) {
            entry = (const struct dirent64 *)(buffer + at);
            if (entry->d_name[0] != '.')
                visit(atoi(entry->d_name), context);
        }
    }
    descriptor_close(folder);
}
