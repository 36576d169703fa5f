/* Computes while a timer of its own signals it at every tick, together with the profiler's. */
#define _GNU_SOURCE
#include <signal.h>
#include <time.h>
#include <unistd.h>

void on_tick(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info, (void)context;
}

int main(void)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGURG};
    timer_t timer;
    event._sigev_un._tid = gettid();
    sigaction(SIGURG, &(struct sigaction){.sa_sigaction = on_tick, .sa_flags = SA_SIGINFO}, NULL);
    timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer);
    timer_settime(timer, 0, &(struct itimerspec){{0, 1000}, {0, 1000}}, NULL);
    while (clock() < CLOCKS_PER_SEC / 3) {
        for (volatile int i = 0; i < 5000000; i++) {
        }
    }
}
