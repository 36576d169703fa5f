/* A process with one thread gets no helper, so it gives its free memory back in its own waits. A
 * long wait is made in parts, with that work between them. Signals are blocked meanwhile, and the
 * kernel unblocks them for each part: one that comes in between still ends the wait.
 *
 * Each function stands for its namesake with a mask, which may be NULL, and a limit in nanoseconds.
 * Call it only if long_wait_is_due. */
#pragma once

#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/select.h>

#define WAIT_FOR_EVER INT64_MAX

/* An invalid limit becomes 0, so that libc gets to refuse it. */
int64_t long_wait_limit(const struct timespec *time);
int64_t long_wait_limit_ms(int time_ms);
int64_t long_wait_limit_us(const struct timeval *time);

bool long_wait_is_due(int64_t limit_ns);

int long_wait_poll(struct pollfd *files, nfds_t count, int64_t limit_ns, const sigset_t *mask);
int long_wait_epoll(int epoll, struct epoll_event *events, int count, int64_t limit_ns,
                    const sigset_t *mask);

struct select_sets {
    int count; /* at most FD_SETSIZE */
    fd_set *sets[3];
};

/* `left` may be NULL in these two. */
int long_wait_select(struct select_sets sets, int64_t limit_ns, const sigset_t *mask,
                     struct timeval *left);
int long_wait_sleep(int64_t limit_ns, struct timespec *left);

/* Returns the whole seconds that are left. */
unsigned long_wait_seconds(unsigned seconds);
