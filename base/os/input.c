#include "base/os/input.h"

#include "base/compiler.h"
#include "base/decimal.h"
#include "base/os/os.h"
#include "base/os/own_files.h"
#include "base/os/signals.h"
#include "base/os/wait.h"

#include <asm/ioctls.h>
#include <asm/termbits.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/statfs.h>

bool input_is_ready(int file)
{
    struct pollfd input = {.fd = file, .events = POLLIN};
    return OS_CALL(SYS_ppoll, &input, 1, &(struct timespec){0}) != 0;
}

bool input_is_typed_by_line(int file)
{
    struct statfs system;
    struct termios modes = {0};
    return OS_CALL(SYS_fstatfs, file, &system) == 0 && system.f_type == DEVPTS_SUPER_MAGIC &&
           OS_CALL(SYS_ioctl, file, TCGETS, &modes) == 0 && modes.c_lflag & ICANON;
}

/* Others of that file system, such as perf's counters, can be read at any time, and a
 * signalfd competes with handlers. */
static bool is_source_of_events(int file)
{
    enum { NAME_BYTES = 32 };
    static const char *const kinds[] = {"anon_inode:[eventfd]", "anon_inode:[timerfd]",
                                        "anon_inode:inotify"};
    char link[sizeof OWN_DESCRIPTORS_FOLDER + DECIMAL_BYTES], kind[NAME_BYTES] = "";
    decimal_append(stpcpy(link, OWN_DESCRIPTORS_FOLDER "/"), (unsigned)file);
    OS_CALL(SYS_readlinkat, AT_FDCWD, link, kind, sizeof kind - 1);
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (!strcmp(kind, kinds[i]))
            return true;
    }
    return false;
}

static bool socket_waits_like_poll(int file, enum input_call call)
{
    struct timeval limit = {0};
    int least_bytes = 0, listens = 0;
    OS_CALL(SYS_getsockopt, file, SOL_SOCKET, SO_RCVTIMEO, &limit, &(socklen_t){sizeof limit});
    OS_CALL(SYS_getsockopt, file, SOL_SOCKET, SO_RCVLOWAT, &least_bytes, &(socklen_t){sizeof(int)});
    OS_CALL(SYS_getsockopt, file, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){sizeof(int)});
    return !limit.tv_sec && !limit.tv_usec && least_bytes == 1 && listens == (call == INPUT_ACCEPT);
}

/* A terminal or a named pipe may give a result while poll still waits. */
bool input_waits_like_poll(int file, enum input_call call)
{
    struct statfs system;
    long flags = OS_CALL(SYS_fcntl, file, F_GETFL);
    if (flags < 0 || flags & (O_NONBLOCK | O_WRONLY) || OS_CALL(SYS_fstatfs, file, &system) != 0)
        return false;
    if (system.f_type == SOCKFS_MAGIC)
        return socket_waits_like_poll(file, call);
    if (system.f_type == ANON_INODE_FS_MAGIC)
        return call == INPUT_READ && is_source_of_events(file);
    return system.f_type == PIPEFS_MAGIC && (call == INPUT_READ || call == INPUT_SHORT_READ);
}

bool input_stays_idle(int file, uint64_t signals, int64_t time_ns)
{
    int pending = (int)OS_CALL(SYS_signalfd4, -1, &signals, sizeof signals, SFD_CLOEXEC);
    if (pending < 0)
        return false;
    struct pollfd files[] = {{.fd = file, .events = POLLIN}, {.fd = pending, .events = POLLIN}};
    struct timespec time = os_time_of(time_ns);
    bool is_idle = OS_CALL(SYS_ppoll, files, COUNT_OF(files), &time) == 0;
    OS_CALL(SYS_close, pending);
    return is_idle;
}

bool input_is_interrupted_by(uint64_t signals)
{
    uint64_t pending = 0;
    OS_CALL(SYS_rt_sigpending, &pending, sizeof pending);
    for (pending &= signals; pending; pending &= pending - 1) {
        struct kernel_sigaction action;
        if (os_signal_action(__builtin_ctzll(pending) + 1, NULL, &action) &&
            os_signal_is_handler(action.handler) && !(action.flags & SA_RESTART))
            return true;
    }
    return false;
}
