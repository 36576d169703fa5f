#include "heapdump/leaks/bad_free.h"

#include "base/side_stack.h"
#include "heapdump/leaks/report.h"
#include "sampler/stack/capture.h"

enum { MAX_REPORTS = 20 };

static atomic_uint_fast64_t count;
static _Atomic stack_id reported_stacks[MAX_REPORTS];

struct incident {
    enum bad_free kind;
    const void *pointer;
    stack_id stack, origin;
};

static bool is_first_of(stack_id stack)
{
    for (size_t i = 0; i < MAX_REPORTS; i++) {
        stack_id found = STACK_UNSAMPLED_ID;
        if (atomic_compare_exchange_strong(&reported_stacks[i], &found, stack))
            return true;
        if (found == stack)
            return false;
    }
    return false;
}

static void report(void *context)
{
    const struct incident *incident = context;
    leak_report_bad_free(incident->kind, incident->pointer, incident->stack, incident->origin);
}

void leak_bad_free(enum bad_free kind, void *pointer, block_tag tag, const struct call_site *site)
{
    atomic_fetch_add_explicit(&count, 1, memory_order_relaxed);
    struct incident incident = {kind, pointer, stack_capture(site), tag_stack(tag)};
    if (is_first_of(incident.stack))
        side_stack_run(report, &incident);
}

uint64_t leak_bad_free_count(void)
{
    return atomic_load_explicit(&count, memory_order_relaxed);
}

void leak_bad_free_after_fork_in_child(void)
{
    if (!leak_bad_free_count())
        return;
    count = 0;
    for (size_t i = 0; i < MAX_REPORTS; i++)
        reported_stacks[i] = STACK_UNSAMPLED_ID;
}
