#include "base/os/folder.h"

#include "base/numbers.h"
#include "base/os/descriptor.h"
#include "base/os/os.h"

#include <dirent.h>
#include <fcntl.h>

static int list_and_close(int folder, folder_visitor *visit, void *context)
{
    if (folder < 0)
        return folder;
    _Alignas(struct dirent64) char entries[4 * KIB] = {0};
    long bytes = 0;
    bool wants_more = true;
    while (wants_more && (bytes = OS_CALL(SYS_getdents64, folder, entries, sizeof entries)) > 0) {
        for (long at = 0; wants_more && at < bytes;) {
            const struct dirent64 *entry = (const void *)(entries + at);
            wants_more = visit(folder, entry->d_name, context);
            at += entry->d_reclen;
        }
    }
    descriptor_close(folder);
    return bytes < 0 ? (int)bytes : 0;
}

int folder_each(const char *path, folder_visitor *visit, void *context)
{
    return list_and_close(descriptor_open(path, O_RDONLY | O_DIRECTORY), visit, context);
}

int folder_each_past_no_link(const char *path, folder_visitor *visit, void *context)
{
    return list_and_close(descriptor_open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW), visit,
                          context);
}
