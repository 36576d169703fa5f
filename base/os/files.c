#include "base/os/files.h"

#include "base/compiler.h"
#include "base/numbers.h"
#include "base/os/call_filter.h"
#include "base/os/os.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static int status_at(int folder, const char *path, int flags, struct file_status *status)
{
    struct stat found = {0};
    int error = (int)OS_CALL(SYS_newfstatat, folder, path, &found, flags);
    *status = (struct file_status){
        .identity = {.device = found.st_dev, .inode = found.st_ino},
        .type = found.st_mode & S_IFMT,
        .owner = found.st_uid,
        .links = (unsigned)found.st_nlink,
        .is_sticky = found.st_mode & S_ISVTX,
        .sets_id = found.st_mode & (S_ISUID | S_ISGID),
        .bytes = found.st_size,
        .modified_ns = found.st_mtim.tv_sec * NS_PER_SECOND + found.st_mtim.tv_nsec,
    };
    return error;
}

int file_status_at(const char *path, struct file_status *status)
{
    return status_at(AT_FDCWD, path, 0, status);
}

int file_status_of(int descriptor, struct file_status *status)
{
    return status_at(descriptor, "", AT_EMPTY_PATH, status);
}

/* To follow the link could hang on a network file system. Its own mode says how the descriptor was
 * opened. */
bool file_link_reads_pipe(int folder, const char *name, uint64_t inode)
{
    char wanted[sizeof "pipe:[18446744073709551615]"], found[sizeof wanted];
    struct stat link = {0};
    int length = snprintf(wanted, sizeof wanted, "pipe:[%llu]", (unsigned long long)inode);
    return OS_CALL(SYS_readlinkat, folder, name, found, sizeof found) == length &&
           memcmp(found, wanted, length) == 0 &&
           OS_CALL(SYS_newfstatat, folder, name, &link, AT_SYMLINK_NOFOLLOW) == 0 &&
           !(link.st_mode & S_IWUSR);
}

bool file_may_be_ours(const struct file_status *status)
{
    return !status->owner || status->owner == os_user_id();
}

int file_give_to(int descriptor, unsigned user)
{
    return (int)OS_CALL(SYS_fchown, descriptor, user, -1);
}

bool file_is_stuck(const struct file_status *folder, int descriptor)
{
    struct file_status file;
    unsigned user = folder->is_sticky ? os_user_id() : 0;
    return user && user != folder->owner && file_status_of(descriptor, &file) == 0 &&
           user != file.owner;
}

int file_access(const char *path, int mode)
{
    /* Old kernels and container runtimes lack the newer call, and mostly the users are the same. */
    if (mode != F_OK && OS_CALL(SYS_getuid) != os_user_id()) {
        int error = (int)OS_CALL(SYS_faccessat2, AT_FDCWD, path, mode, AT_EACCESS);
        if (error != -ENOSYS && error != -EPERM)
            return error;
    }
    return (int)OS_CALL(SYS_faccessat, AT_FDCWD, path, mode);
}

int file_read_link(const char *path, char target[PATH_MAX])
{
    int length = (int)OS_CALL(SYS_readlinkat, AT_FDCWD, path, target, PATH_MAX - 1);
    target[length > 0 ? length : 0] = '\0';
    return length;
}

bool file_working_folder(char path[PATH_MAX])
{
    return OS_CALL(SYS_getcwd, path, PATH_MAX - 1) > 0 && path[0] == '/';
}

void file_absolute_path(const char *name, char path[PATH_MAX])
{
    long with_slash = name[0] == '/' ? 0 : OS_CALL(SYS_getcwd, path, PATH_MAX - 1);
    size_t used = with_slash > 0 ? (size_t)with_slash : 0;
    if (used)
        path[used - 1] = '/';
    snprintf(path + used, PATH_MAX - used, "%s", name);
}

int file_remove(const char *path)
{
    return file_remove_in(AT_FDCWD, path);
}

int file_remove_in(int folder, const char *name)
{
    return (int)OS_CALL(SYS_unlinkat, folder, name, 0);
}

int file_remove_folder(const char *path)
{
    return (int)OS_CALL(SYS_unlinkat, AT_FDCWD, path, AT_REMOVEDIR);
}

int file_make_folders(const char *path)
{
    char folder[PATH_MAX];
    if (!memccpy(folder, path, '\0', sizeof folder))
        return -ENAMETOOLONG;
    for (char *slash = folder; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        int error = file_access(folder, F_OK);
        if (error == -ENOENT)
            error = (int)OS_CALL(SYS_mkdirat, AT_FDCWD, folder, ACCESSPERMS & ~S_IWOTH);
        if (error && error != -EEXIST)
            return error;
        *slash = '/';
    }
    return 0;
}

int file_rename(const char *from, const char *to)
{
    return (int)OS_CALL(SYS_renameat, AT_FDCWD, from, AT_FDCWD, to);
}

int file_rename_to_new(const char *from, const char *to)
{
    int error = (int)OS_CALL(SYS_renameat2, AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE);
    if (error != -EINVAL && error != -ENOSYS)
        return error;
    /* NFS has no such rename, and some file systems have no links either. */
    error = (int)OS_CALL(SYS_linkat, AT_FDCWD, from, AT_FDCWD, to, 0);
    if (!error)
        return file_remove(from);
    return error == -EEXIST || !file_access(to, F_OK) ? -EEXIST : file_rename(from, to);
}

int file_create_in_memory(const char *name)
{
    return descriptor_move_high((int)OS_CALL(SYS_memfd_create, name, MFD_CLOEXEC));
}

int file_create_nameless(void)
{
    /* Containers keep /dev/shm small. */
    static const char *const folders[] = {"/tmp", "/dev/shm", "/var/tmp", "."};
    long file = -ENOENT;
    for (size_t i = 0; i < COUNT_OF(folders) && file < 0; i++)
        file = OS_CALL(SYS_openat, AT_FDCWD, folders[i], O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC,
                       S_IRUSR | S_IWUSR);
    return descriptor_move_high((int)file);
}

int file_create_under_any_filter(const char *name)
{
    return os_has_call_filter() ? file_create_nameless() : file_create_in_memory(name);
}

int64_t file_seek(int descriptor, int64_t offset)
{
    return OS_CALL(SYS_lseek, descriptor, offset, SEEK_SET);
}

int64_t file_seek_end(int descriptor)
{
    return OS_CALL(SYS_lseek, descriptor, 0, SEEK_END);
}

int64_t file_position(int descriptor)
{
    return OS_CALL(SYS_lseek, descriptor, 0, SEEK_CUR);
}

int64_t file_seek_data(int descriptor, int64_t offset)
{
    return OS_CALL(SYS_lseek, descriptor, offset, SEEK_DATA);
}

int file_make_hole(int descriptor, int64_t offset, int64_t bytes)
{
    return (int)OS_CALL(SYS_fallocate, descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                        offset, bytes);
}

int file_copy_to(int from, int to, int64_t offset)
{
    int64_t bytes = file_seek_end(from);
    long start = OS_CALL(SYS_mmap, 0, bytes, PROT_READ, MAP_PRIVATE, from);
    if (start < 0)
        return (int)start;
    int64_t reached = file_seek(to, offset);
    int error = reached < 0 ? (int)reached : descriptor_write(to, (void *)start, (size_t)bytes);
    os_unmap((void *)start, (size_t)bytes);
    return error;
}

int file_truncate(int descriptor, int64_t bytes)
{
    return (int)OS_CALL(SYS_ftruncate, descriptor, bytes);
}

int file_close(int descriptor)
{
    return (int)OS_CALL(SYS_close, descriptor);
}

int file_lock(int descriptor, bool is_shared)
{
    return (int)OS_CALL(SYS_flock, descriptor, (is_shared ? LOCK_SH : LOCK_EX) | LOCK_NB);
}

int file_lock_for_process(int descriptor, bool takes)
{
    struct flock whole = {.l_type = takes ? F_WRLCK : F_UNLCK};
    return (int)OS_CALL(SYS_fcntl, descriptor, F_SETLK, &whole);
}

bool file_is_locked_by_process(int descriptor)
{
    struct flock whole = {.l_type = F_WRLCK};
    return OS_CALL(SYS_fcntl, descriptor, F_OFD_GETLK, &whole) == 0 && whole.l_type != F_UNLCK &&
           whole.l_pid == os_process_id();
}

static void *keep_open(int descriptor)
{
    long start = OS_CALL(SYS_mmap, 0, os_page_bytes(), PROT_NONE, MAP_PRIVATE, descriptor);
    return start < 0 ? NULL : (void *)start;
}

void file_lock_byte_for_life(int descriptor, int64_t offset)
{
    struct flock byte = {.l_type = F_RDLCK, .l_start = offset, .l_len = 1};
    if (OS_CALL(SYS_fcntl, descriptor, F_OFD_SETLK, &byte) == 0)
        keep_open(descriptor);
}

void *file_pin(int descriptor)
{
    void *start = keep_open(descriptor);
    if (start)
        OS_CALL(SYS_madvise, start, os_page_bytes(), MADV_DONTFORK);
    return start;
}

void file_unpin(void *pin)
{
    if (pin)
        os_unmap(pin, os_page_bytes());
}

int file_type_at(const char *path)
{
    struct file_status status;
    return file_status_at(path, &status) ?: (int)status.type;
}

int own_descriptor_close(struct own_descriptor *descriptor)
{
    int error = own_descriptor_is_open(*descriptor) ? file_close(descriptor->number) : 0;
    *descriptor = (struct own_descriptor){0};
    return error;
}
