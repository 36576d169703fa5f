/* A sleep ends with EINTR although its handler is gone by the time that it returns. The handler's
 * mask, or the small signal stack, holds samples back until just then. */
#define _GNU_SOURCE
#include "host.h"

#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/time.h>

enum { ROUNDS = 5, STACK_BYTES = 32 << 10, HANDLER_MS = 30, ALARM_US = 100000, SLEEP_SECONDS = 5 };

static void work(int number)
{
    (void)number;
    burn_ms(HANDLER_MS);
}

static bool ends_a_sleep(const struct sigaction *action)
{
    /* On a busy machine, an alarm may come before its sleep. */
    for (int round = 0; round < ROUNDS; round++) {
        CHECK(sigaction(SIGALRM, action, NULL) == 0);
        CHECK(setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = ALARM_US}, NULL) == 0);
        if (sleep(SLEEP_SECONDS) > 0)
            return true;
    }
    return false;
}

int main(void)
{
    struct sigaction masking = {.sa_handler = work, .sa_flags = SA_RESETHAND};
    memset(&masking.sa_mask, ~0, sizeof masking.sa_mask);
    CHECK(ends_a_sleep(&masking));

    static char stack[STACK_BYTES];
    CHECK(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL) == 0);
    CHECK(ends_a_sleep(
        &(struct sigaction){.sa_handler = work, .sa_flags = SA_ONSTACK | SA_RESETHAND}));
    return 0;
}
