/* Waits in the way that its argument names while there is memory to give back, so that the wait is
 * split. Each lasts past the first split. Prints what differs from a plain wait. */
#define _GNU_SOURCE
#include "shapes.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <time.h>

enum { EVENT_MS = 1200, LIMIT_S = 1000 };
static const struct timespec event_time = {1, 200000000};
static volatile sig_atomic_t handled;
static sigset_t handlers_mask;

static double now_s(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void on_signal(int number)
{
    handled = number;
    sigprocmask(SIG_BLOCK, NULL, &handlers_mask);
}

static void alarm_later(void)
{
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {1, 200000}}, NULL);
}

static int ready_later(void)
{
    int timer = timerfd_create(CLOCK_MONOTONIC, 0);
    timerfd_settime(timer, 0, &(struct itimerspec){.it_value = event_time}, NULL);
    return timer;
}

static void check_time_left(double left_s, double start_s)
{
    CHECK(left_s >= LIMIT_S - (now_s() - start_s) - 0.01 && left_s < LIMIT_S - 0.5);
}

static void wait_in(const char *way, double start_s)
{
    sigset_t none;
    sigemptyset(&none);
    if (!strcmp(way, "sleep-ends")) {
        errno = EDOM;
        CHECK(nanosleep(&event_time, NULL) == 0 && errno == EDOM);
    } else if (!strcmp(way, "sleep-interrupted")) {
        struct timespec left;
        alarm_later();
        CHECK(nanosleep(&(struct timespec){LIMIT_S}, &left) == -1 && errno == EINTR);
        check_time_left((double)left.tv_sec + (double)left.tv_nsec / 1e9, start_s);
        CHECK(sigismember(&handlers_mask, SIGUSR1) && !sigismember(&handlers_mask, SIGUSR2));
    } else if (!strcmp(way, "clock-sleep-interrupted")) {
        alarm_later();
        CHECK(clock_nanosleep(CLOCK_MONOTONIC, 0, &(struct timespec){LIMIT_S}, NULL) == EINTR);
    } else if (!strcmp(way, "sleep-until-ends")) {
        struct timespec end, now;
        clock_gettime(CLOCK_MONOTONIC, &end);
        end.tv_sec += 2;
        CHECK(clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL) == 0);
        clock_gettime(CLOCK_MONOTONIC, &now);
        CHECK(now.tv_sec > end.tv_sec || (now.tv_sec == end.tv_sec && now.tv_nsec >= end.tv_nsec));
    } else if (!strcmp(way, "sleep-until-interrupted")) {
        struct timespec time = {INT32_MAX};
        alarm_later();
        CHECK(clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, &time) == EINTR);
        CHECK(time.tv_sec == INT32_MAX);
    } else if (!strcmp(way, "pause-interrupted")) {
        alarm_later();
        CHECK(pause() == -1 && errno == EINTR && handled == SIGALRM);
    } else if (!strcmp(way, "poll-ready")) {
        struct pollfd file = {ready_later(), POLLIN, 0};
        CHECK(poll(&file, 1, -1) == 1 && file.revents == POLLIN);
    } else if (!strcmp(way, "ppoll-with-a-mask")) {
        sigset_t alarm_only = none;
        sigaddset(&alarm_only, SIGALRM);
        sigprocmask(SIG_BLOCK, &alarm_only, NULL);
        alarm_later();
        CHECK(ppoll(NULL, 0, NULL, &none) == -1 && errno == EINTR && handled == SIGALRM);
        sigprocmask(SIG_UNBLOCK, &alarm_only, &none);
        CHECK(sigismember(&none, SIGALRM));
    } else if (!strcmp(way, "select-ready")) {
        int timer = ready_later(), silent = timerfd_create(CLOCK_MONOTONIC, 0);
        struct timeval left = {LIMIT_S, 0};
        fd_set set;
        FD_ZERO(&set);
        FD_SET(timer, &set);
        FD_SET(silent, &set);
        CHECK(select(silent + 1, &set, NULL, NULL, &left) == 1);
        CHECK(FD_ISSET(timer, &set) && !FD_ISSET(silent, &set));
        check_time_left((double)left.tv_sec + (double)left.tv_usec / 1e6, start_s);
    } else if (!strcmp(way, "select-at-once")) {
        struct timeval left = {LIMIT_S, 0};
        fd_set set;
        FD_ZERO(&set);
        FD_SET(STDOUT_FILENO, &set);
        CHECK(select(STDOUT_FILENO + 1, NULL, &set, NULL, &left) == 1 && left.tv_sec < LIMIT_S);
        usleep(EVENT_MS * 1000);
    } else if (!strcmp(way, "epoll-ready")) {
        int epoll = epoll_create1(0);
        struct epoll_event event = {EPOLLIN, {.u32 = 7}}, result = {0};
        epoll_ctl(epoll, EPOLL_CTL_ADD, ready_later(), &event);
        CHECK(epoll_wait(epoll, &result, 1, -1) == 1 && result.data.u32 == 7);
    } else {
        CHECK(!strcmp(way, "epoll-ends"));
        CHECK(epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, EVENT_MS) == 0);
    }
}

int main(int argc, char **argv)
{
    sigset_t mask;
    sigemptyset(&mask);
    sigaddset(&mask, SIGUSR1);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART}, NULL);
    fill_and_free_twice(16 * MIB);
    double start_s = now_s();
    wait_in(argc > 1 ? argv[1] : "", start_s);
    CHECK(now_s() - start_s >= EVENT_MS / 1000.0);
    sigprocmask(SIG_BLOCK, NULL, &mask);
    for (int number = 1; number < SIGRTMAX; number++)
        CHECK(sigismember(&mask, number) == (number == SIGUSR1));
    return 0;
}
