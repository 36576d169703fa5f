#include "process/ending.h"

#include "base/message.h"
#include "base/os/descriptor.h"
#include "base/os/wait.h"
#include "base/own_memory.h"
#include "process/concurrent_exit.h"
#include "process/profiles.h"
#include "process/schedule.h"

static atomic_int ending_thread; /* 0 if none */
static atomic_bool is_ending_by_exec;

bool ending_begin(void)
{
    enum { PATIENCE_MS = 10000 };
    if (!profiles_belong_here())
        return false;
    int self = os_thread_id(), ahead = 0;
    for (int waited_ms = 0; waited_ms < PATIENCE_MS; waited_ms++) {
        /* An exec's turn lasts as long as its silence. */
        int other = is_ending_by_exec && !schedule_is_silent() ? ahead : 0;
        if (atomic_compare_exchange_strong(&ending_thread, &other, self) || other == self) {
            is_ending_by_exec = false;
            concurrent_exit_give_way_to(ahead);
            return true;
        }
        ahead = other;
        os_sleep_ns(NS_PER_MS);
    }
    return false;
}

bool ending_begin_last_files(void)
{
    if (!ending_begin())
        return false;
    message_release_stderr();
    descriptor_raise_limit();
    own_memory_open_reserve();
    return true;
}

void ending_finish(void)
{
    ending_thread = 0;
}

void ending_await_exec(void)
{
    schedule_set_silent(true); /* anew, however long the writing took */
    is_ending_by_exec = true;
}

void ending_after_failed_exec(void)
{
    int self = os_thread_id();
    if (ending_thread == self) {
        profiles_after_failed_exec();
        is_ending_by_exec = false;
        schedule_set_silent(false);
        atomic_compare_exchange_strong(&ending_thread, &self, 0); /* unless it was taken over */
    }
}

void ending_after_fork_in_child(void)
{
    ending_thread = 0;
    is_ending_by_exec = false;
}
