/* Checks itself often, while threads go from one short wait to another. No wait may fail. */
#include "../leak_checks/api.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <time.h>

static void *wait_in_turns(void *unused)
{
    const struct timespec moment = {.tv_nsec = 20000};
    struct epoll_event event;
    for (int epoll = epoll_create1(0), turn = 0;; turn++) {
        REQUIRE(clock_nanosleep(CLOCK_MONOTONIC, 0, &moment, NULL) == 0);
        REQUIRE(pselect(0, NULL, NULL, NULL, &moment, NULL) == 0);
        REQUIRE(epoll_wait(epoll, &event, 1, turn % 16 == 0) == 0);
        REQUIRE(poll(NULL, 0, turn % 16 == 8) == 0);
    }
    return unused;
}

int main(void)
{
    for (int i = 0; i < 4; i++)
        start_thread(wait_in_turns, NULL);
    for (int i = 0; i < 200; i++) {
        usleep(100);
        REQUIRE(leaked_blocks() == 0);
    }
    return 0;
}
