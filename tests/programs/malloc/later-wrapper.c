/* Stands in for some of libc, as libfaketime and fakechroot do. Each call ends the process. */
#define _GNU_SOURCE
#include <poll.h>
#include <time.h>
#include <unistd.h>

enum { HOOKED = 42 };

int clock_nanosleep(clockid_t clock, int flags, const struct timespec *time, struct timespec *left)
{
    _exit(HOOKED);
}

int poll(struct pollfd *files, nfds_t count, int time_ms)
{
    _exit(HOOKED);
}

int execvp(const char *file, char *const arguments[])
{
    return execvpe("sh", (char *[]){"sh", "-c", "exit 42", NULL}, environ);
}
