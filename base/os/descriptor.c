#include "base/os/descriptor.h"

#include "base/numbers.h"
#include "base/os/os.h"
#include "base/os/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    HIGH_DESCRIPTOR = 768, /* above what shells use, below the usual limit */
    FULL_PIPE_WAIT_SECONDS = 5,
};

struct file_identity descriptor_identity(int descriptor)
{
    struct stat status = {0};
    OS_CALL(SYS_fstat, descriptor, &status);
    return (struct file_identity){.device = status.st_dev, .inode = status.st_ino};
}

bool descriptor_is(int descriptor, struct file_identity identity)
{
    struct file_identity now = descriptor_identity(descriptor);
    return (now.device || now.inode) && now.device == identity.device &&
           now.inode == identity.inode;
}

bool descriptor_has_timeout(int descriptor, bool is_for_sending)
{
    struct timeval time = {0};
    OS_CALL(SYS_getsockopt, descriptor, SOL_SOCKET, is_for_sending ? SO_SNDTIMEO : SO_RCVTIMEO,
            &time, &(socklen_t){sizeof time});
    return time.tv_sec || time.tv_usec;
}

bool descriptor_has_flags(int descriptor, int wanted)
{
    long flags = OS_CALL(SYS_fcntl, descriptor, F_GETFL);
    return flags >= 0 && (flags & (O_ACCMODE | wanted)) == wanted;
}

void descriptor_keep_across_exec(int descriptor, bool keeps)
{
    OS_CALL(SYS_fcntl, descriptor, F_SETFD, keeps ? 0 : FD_CLOEXEC);
}

int descriptor_copy_high(int descriptor)
{
    struct rlimit limit = {0};
    OS_CALL(SYS_prlimit64, 0, RLIMIT_NOFILE, NULL, &limit);
    size_t last_quarter = limit.rlim_cur - limit.rlim_cur / 4;
    return (int)OS_CALL(SYS_fcntl, descriptor, F_DUPFD_CLOEXEC,
                        size_min(HIGH_DESCRIPTOR, last_quarter));
}

int descriptor_peer_process(int socket)
{
    struct ucred peer = {0};
    OS_CALL(SYS_getsockopt, socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    return peer.pid;
}

void descriptor_make_room(void)
{
    int high = descriptor_copy_high(STDERR_FILENO);
    if (high >= 0)
        descriptor_close(high);
}

int descriptor_move_high(int low)
{
    int high = low < 0 ? low : descriptor_copy_high(low);
    if (high < 0)
        return low;
    descriptor_close(low);
    return high;
}

int descriptor_open(const char *path, int flags)
{
    /* Processes of several users may append to one log. */
    mode_t mode = DEFFILEMODE & ~(flags & O_APPEND ? S_IWOTH : S_IWOTH | S_IWGRP);
    return descriptor_move_high(
        (int)OS_CALL(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC | O_NOCTTY, mode));
}

void descriptor_close(int descriptor)
{
    OS_CALL(SYS_close, descriptor);
}

void descriptor_raise_limit(void)
{
    struct rlimit limit = {0};
    if (OS_CALL(SYS_prlimit64, 0, RLIMIT_NOFILE, NULL, &limit) || limit.rlim_cur == limit.rlim_max)
        return;
    limit.rlim_cur = limit.rlim_max;
    OS_CALL(SYS_prlimit64, 0, RLIMIT_NOFILE, &limit, NULL);
}

static bool becomes_writable(int descriptor)
{
    struct pollfd wanted = {.fd = descriptor, .events = POLLOUT};
    struct timespec patience = {.tv_sec = FULL_PIPE_WAIT_SECONDS};
    long ready;
    do
        ready = OS_CALL(SYS_ppoll, &wanted, 1, &patience);
    while (ready == -EINTR);
    return ready > 0;
}

static int write_all(int descriptor, const char *data, size_t bytes)
{
    while (bytes) {
        long written = OS_CALL(SYS_write, descriptor, data, bytes);
        if (written == -EINTR || (written == -EAGAIN && becomes_writable(descriptor)))
            continue;
        if (written <= 0)
            return written ? (int)written : -EIO;
        data += written;
        bytes -= (size_t)written;
    }
    return 0;
}

int descriptor_write(int descriptor, const void *data, size_t bytes)
{
    uint64_t mask = os_signal_mask(SIG_BLOCK, os_signal_bit(SIGPIPE) | os_signal_bit(SIGXFSZ));
    uint64_t pending = 0;
    OS_CALL(SYS_rt_sigpending, &pending, sizeof pending);
    int error = write_all(descriptor, data, bytes);
    if (error == -EPIPE || error == -EFBIG) {
        uint64_t raised = os_signal_bit(error == -EPIPE ? SIGPIPE : SIGXFSZ) & ~pending;
        OS_CALL(SYS_rt_sigtimedwait, &raised, NULL, &(struct timespec){0}, sizeof raised);
    }
    os_signal_mask(SIG_SETMASK, mask);
    return error;
}

bool own_descriptor_is_open(struct own_descriptor descriptor)
{
    return descriptor.identity.inode && descriptor_is(descriptor.number, descriptor.identity);
}
