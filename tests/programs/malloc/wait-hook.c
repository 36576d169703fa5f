/* Stands in for waits, as libfaketime and coroutine libraries do. Each ends the process at once. */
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
