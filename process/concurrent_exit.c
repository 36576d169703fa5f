#include "process/concurrent_exit.h"

#include "base/numbers.h"
#include "base/os/os.h"
#include "base/os/wait.h"
#include "malloc/control.h"

#include <stdatomic.h>
#include <stdint.h>

enum { NAP_MS = 10, PATIENCE_MS = 1000 };

static atomic_uint callers, waiters;
static atomic_int reporter; /* a thread's ID, or 0 */
static atomic_bool is_finished;
static atomic_int failing_status;
static _Thread_local bool is_in_exit, came_before_report, has_waited;

/* Only the low byte of a status reaches the parent. */
static bool is_failure(int status)
{
    return (uint8_t)status != 0;
}

void concurrent_exit_admit(int status)
{
    if (is_in_exit)
        return;
    is_in_exit = true;
    came_before_report = !reporter;
    if (callers++ >= CONCURRENT_EXIT_ADMITTED || !came_before_report)
        concurrent_exit_wait(status);
}

enum exit_role concurrent_exit_take(void)
{
    int self = os_thread_id(), other = 0;
    is_in_exit = true;
    if (atomic_compare_exchange_strong(&reporter, &other, self))
        return EXIT_ROLE_REPORT;
    return other == self || (has_waited && is_finished) ? EXIT_ROLE_LEAVE : EXIT_ROLE_WAIT;
}

int concurrent_exit_status(int status)
{
    return is_failure(status) || !failing_status ? status : failing_status;
}

void concurrent_exit_finish(void)
{
    is_finished = true;
}

void concurrent_exit_wait(int status)
{
    /* Without the report, the process would have ended before a later thread could fail. */
    if (came_before_report && is_failure(status))
        failing_status = status;
    /* Those that give up do so one by one, or they would use up the handlers. */
    unsigned patience_ms = PATIENCE_MS + waiters++ * NAP_MS;
    /* The report needs the locks that a signal handler may have interrupted the holder of. */
    for (unsigned idle_ms = 0; idle_ms < patience_ms && !malloc_is_interrupted();) {
        os_sleep_ns(NAP_MS * NS_PER_MS);
        idle_ms = reporter && !is_finished ? 0 : idle_ms + NAP_MS;
    }
    has_waited = true;
}

void concurrent_exit_give_way_to(int thread_id)
{
    if (thread_id && thread_id == reporter)
        concurrent_exit_wait(0);
}

void concurrent_exit_after_fork_in_child(void)
{
    callers = 0;
    waiters = 0;
    reporter = 0;
    is_finished = false;
    failing_status = 0;
}
