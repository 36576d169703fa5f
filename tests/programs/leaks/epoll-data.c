// leaks: 0 bytes in 0 blocks
// Only the kernel has the pointers to these connections.
#include "case.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>

HELPER void watch_connections(void)
{
    int epoll = epoll_create1(0);
    for (int i = 0; i < 200; i++) {
        struct epoll_event event = {.events = EPOLLIN, .data.ptr = malloc(100)};
        REQUIRE(epoll_ctl(epoll, EPOLL_CTL_ADD, eventfd(0, 0), &event) == 0);
    }
}

int main(void)
{
    watch_connections();
    watch_connections();
    scrub();
    return 0;
}
