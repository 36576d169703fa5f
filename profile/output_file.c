#include "profile/output_file.h"

#include "base/message.h"
#include "base/os/os.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_LINKS = 16, TEMPORARY_NAME_TRIES = 100 };

/* True once for each cause. */
static bool is_news(int error)
{
    static atomic_bool reported[UCHAR_MAX + 1];
    return !atomic_exchange(&reported[(unsigned char)-error], true);
}

static void complain(const char *path, int error)
{
    message_print("cannot write %s: %s; the program goes on without any profile that fails so",
                  path, message_error_text(error));
}

static bool fail(const char *path, int error)
{
    if (is_news(error))
        complain(path, error);
    return false;
}

/* With the closing slash; 0 for a bare name. */
static int folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash + 1 - path) : 0;
}

/* The type bits of the file's mode, or -errno. */
static int file_type(const char *path)
{
    struct stat status = {0};
    int error = (int)OS_CALL(SYS_newfstatat, AT_FDCWD, path, &status, 0);
    return error ? error : (int)(status.st_mode & S_IFMT);
}

bool output_file_is_special(const char *path)
{
    int type = file_type(path);
    return type > 0 && type != S_IFREG && type != S_IFDIR;
}

bool output_file_is_regular(const char *path)
{
    return file_type(path) == S_IFREG;
}

/* A rename would replace a symbolic link, not the file that the user pointed it at. */
static int follow_links(struct output_file *file)
{
    char *target = file->temporary_path;
    for (int links = 0; links < MAX_LINKS; links++) {
        long length = OS_CALL(SYS_readlinkat, AT_FDCWD, file->path, target, PATH_MAX);
        if (length <= 0)
            return 0;
        int kept = target[0] == '/' ? 0 : folder_length(file->path);
        if (kept + length >= PATH_MAX)
            return -ENAMETOOLONG;
        memcpy(file->path + kept, target, (size_t)length);
        file->path[kept + length] = '\0';
    }
    return -ELOOP;
}

static int open_temporary(struct output_file *file)
{
    /* Only a link that the kernel itself would follow: it distrusts others' links in /tmp. */
    int error = file_type(file->path) == S_IFREG ? follow_links(file) : 0;
    if (error)
        return error;
    int descriptor = -EEXIST;
    for (int attempt = 0; attempt < TEMPORARY_NAME_TRIES && descriptor == -EEXIST; attempt++) {
        if (snprintf(file->temporary_path, PATH_MAX, "%.*s.hprof-%d-%d.tmp",
                     folder_length(file->path), file->path, os_thread_id(), attempt) >= PATH_MAX)
            return -ENAMETOOLONG;
        descriptor = descriptor_open(file->temporary_path, O_WRONLY | O_CREAT | O_EXCL);
    }
    return descriptor;
}

bool output_file_open(struct output_file *file, const char *path)
{
    if (!memccpy(file->path, path, '\0', PATH_MAX))
        return fail(path, -ENAMETOOLONG);
    file->error = 0;
    file->temporary_path[0] = '\0';
    /* Without O_NONBLOCK, a pipe that nobody reads would hang the program. */
    file->descriptor = output_file_is_special(path) ? descriptor_open(path, O_WRONLY | O_NONBLOCK)
                                                    : open_temporary(file);
    if (file->descriptor < 0)
        return fail(path, file->descriptor);
    file->identity = descriptor_identity(file->descriptor);
    return true;
}

/* Another thread may have closed every descriptor, and opened its own file under our number. */
static bool still_open(const struct output_file *file)
{
    return descriptor_is(file->descriptor, file->identity);
}

static int close_file(struct output_file *file)
{
    int error = still_open(file) ? (int)OS_CALL(SYS_close, file->descriptor) : 0;
    file->descriptor = -1;
    return error;
}

void output_file_discard(struct output_file *file)
{
    close_file(file);
    if (file->temporary_path[0])
        OS_CALL(SYS_unlinkat, AT_FDCWD, file->temporary_path, 0);
}

bool output_file_commit(struct output_file *file)
{
    /* Network file systems report a full disk only at close. */
    int error = file->error ? file->error : close_file(file);
    if (!error && file->temporary_path[0])
        error = (int)OS_CALL(SYS_renameat, AT_FDCWD, file->temporary_path, AT_FDCWD, file->path);
    if (!error)
        return true;
    output_file_discard(file);
    return fail(file->path, error);
}

static int foreseen_error(const char *path)
{
    int type = file_type(path);
    if (type == S_IFDIR)
        return -EISDIR;
    if (type < 0 && type != -ENOENT)
        return type;
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s.", folder_length(path), path);
    return (int)OS_CALL(SYS_faccessat, AT_FDCWD, output_file_is_special(path) ? path : folder,
                        W_OK);
}

bool output_file_check(const char *path)
{
    int error = foreseen_error(path);
    if (error) {
        is_news(error);
        complain(path, error);
    }
    return !error;
}

void output_file_check_quietly(const char *path)
{
    is_news(foreseen_error(path));
}
