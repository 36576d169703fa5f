#include "process/signals/proxy.h"

#include "base/os/reserved_signal.h"
#include "base/os/send_signal.h"
#include "base/os/thread_pointer.h"
#include "base/os/wait.h"
#include "process/identity.h"

#define STAY_NS NS_PER_SECOND

enum { POLL_MS = 5, OFFER_MS = 500, WORK_MS = 20000 };

enum stage { UNUSED, PREPARING, OFFERED, TAKEN, DONE };

static struct {
    _Atomic enum stage stage;
    void (*work)(void *);
    void *argument;
} offer;

static bool advance(enum stage from, enum stage to)
{
    return atomic_compare_exchange_strong(&offer.stage, &from, to);
}

static bool take_offer(const siginfo_t *info, ucontext_t *context)
{
    (void)context;
    if (info->si_code != SI_TIMER || info->si_value.sival_ptr != &offer)
        return false;
    if (advance(OFFERED, TAKEN)) {
        offer.work(offer.argument);
        offer.stage = DONE;
        os_sleep_ns(STAY_NS);
    }
    return true;
}

static void make_offer(void (*work)(void *), void *argument)
{
    offer.work = work;
    offer.argument = argument;
    offer.stage = OFFERED;
    /* Again and again, since the signal is dropped if it hits another such thread. */
    for (int ms = 0; ms < OFFER_MS && offer.stage == OFFERED; ms += POLL_MS) {
        os_send_timer_signal(os_process_id(), RESERVED_SIGNAL, &offer);
        os_sleep_ns(POLL_MS * NS_PER_MS);
    }
    advance(OFFERED, DONE);
}

void proxy_run_last_work(void (*work)(void *), void *argument)
{
    if (thread_pointer_is_libcs()) {
        work(argument);
        return;
    }
    if (thread_pointer_run_under_first(work, argument))
        return;
    if (!identity_is_ours() || !reserved_signal_listen(take_offer))
        return;
    if (advance(UNUSED, PREPARING))
        make_offer(work, argument);
    for (int ms = 0; ms < WORK_MS && offer.stage != DONE; ms += POLL_MS)
        os_sleep_ns(POLL_MS * NS_PER_MS);
}
