#include "base/os/file_reading.h"

#include "base/numbers.h"
#include "base/os/os.h"

#include <fcntl.h>
#include <sys/stat.h>

static struct file_version version_at(int descriptor, const char *path)
{
    struct stat status = {0};
    OS_CALL(SYS_newfstatat, descriptor, path, &status, AT_EMPTY_PATH);
    return (struct file_version){
        .inode = status.st_ino,
        .bytes = status.st_size,
        .modified_ns = status.st_mtim.tv_sec * NS_PER_SECOND + status.st_mtim.tv_nsec,
    };
}

struct file_version file_version_at(const char *path)
{
    return version_at(AT_FDCWD, path);
}

struct file_version file_version_of(int descriptor)
{
    return version_at(descriptor, "");
}

size_t file_read_at(int descriptor, uint64_t offset, void *data, size_t bytes)
{
    long length = OS_CALL(SYS_pread64, descriptor, data, bytes, offset);
    return length > 0 ? (size_t)length : 0;
}
