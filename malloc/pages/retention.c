#include "malloc/pages/retention.h"

#include "base/numbers.h"
#include "base/os/memory.h"
#include "base/os/os.h"
#include "malloc/locks.h"

#define BASE_BUDGET_BYTES (24 * MIB)
/* A program that has just shed a big heap keeps less: this much, or the base less a share of it. */
#define LEAST_BUDGET_BYTES (4 * MIB)
enum { PURGED_BYTES_PER_CUT_BYTE = 16, BUDGETS_PER_LIMIT = 32 };
/* Used and retained memory together pass the peak of the used by a sixteenth, and by two more if
 * the program has shown that it needs them. */
#define LEAST_HEADROOM_BYTES (16 * MIB)
enum { CEILING_SHARES = 16, LEARNT_SHARES = 2 };
/* Memory that is needed again within this time should not have been purged. */
#define SOON_NS (3 * NS_PER_SECOND)
enum { LEARNT_PERIODS = 32, REFILLING_PERIODS = 8 };
/* Memory that was offered is slow to write again, and glibc keeps a buffer of this size too. */
#define UNOFFERED_BYTES (33 * MIB)
/* Offers that the program takes back get a sixteenth of the time, and this much at once. No cycle
 * counts for more than a tenth of that, so only many fast ones make offers pause. */
#define WASTED_OFFERS_NS (20 * NS_PER_MS)
#define MOST_WASTED_NS (2 * NS_PER_MS)
enum { NS_PER_WASTED_NS = 16 };
enum { OFFERED_BYTES_PER_USED_BYTE = 4, USED_BYTES_PER_SURPLUS_BYTE = 8 };
#define SMALL_SURPLUS_BYTES (4 * MIB)
#define UNDECAYED_BYTES (2 * MIB)
/* Purging holes that are few beside the used memory would split most huge pages for little. */
enum { USED_BYTES_PER_SPARED_BYTE = 8 };

static struct {
    enum malloc_retention mode;
    size_t limit_bytes; /* on address space or data, when last asked; 0 before that */
    size_t learnt_bytes, offered_bytes;
    size_t peak_used_bytes;
    size_t refused_bytes; /* the kernel would not drop these, so trying at each free is futile */
    size_t lately_purged_bytes;
    int64_t last_purge_ns;
    int64_t offer_ns;    /* 0 once memory has been taken again */
    int64_t offering_ns; /* what the offers since then have cost */
    int64_t next_offer_ns;
    size_t least_retained_bytes; /* in this decay period: nobody needed them */
    size_t first_retained_bytes; /* at its start */
} state;

/* A thread that grows for the first time, just as another has shrunk, shows no cycle. That time
 * ends when it has freed much, or has taken more than the heap ever held, so that others must be
 * freeing for it. */
static __thread struct {
    bool is_on;
    size_t bytes, freed_bytes;
} first_growth;

void retention_note_new_heap(void)
{
    first_growth.is_on = true;
}

void retention_note_free(size_t freed_bytes, size_t used_bytes)
{
    first_growth.freed_bytes += freed_bytes;
    first_growth.is_on &= first_growth.freed_bytes < BASE_BUDGET_BYTES;
    state.peak_used_bytes = size_max(state.peak_used_bytes, used_bytes);
}

static bool is_first_growth(size_t fresh_bytes)
{
    first_growth.bytes += fresh_bytes;
    return first_growth.is_on && first_growth.bytes <= state.peak_used_bytes;
}

void retention_set_mode(enum malloc_retention mode)
{
    state.mode = mode;
}

READS_UNLOCKED bool retention_keeps_all(void)
{
    return state.mode == RETAIN_ALL;
}

static size_t modest_bytes(enum malloc_surplus surplus, size_t used_bytes)
{
    return (surplus == SURPLUS_LARGE ? BASE_BUDGET_BYTES : SMALL_SURPLUS_BYTES) +
           used_bytes / USED_BYTES_PER_SURPLUS_BYTE;
}

bool retention_is_surplus(enum malloc_surplus surplus, size_t retained_bytes, size_t used_bytes)
{
    return retained_bytes > modest_bytes(surplus, used_bytes) && !retention_keeps_all();
}

size_t retention_budget_bytes(size_t used_bytes, bool is_tended)
{
    if (state.mode == RETAIN_ALL)
        return SIZE_MAX;
    if (state.mode == RETAIN_NOTHING)
        return state.refused_bytes;
    size_t cut_bytes = size_min(state.lately_purged_bytes / PURGED_BYTES_PER_CUT_BYTE,
                                BASE_BUDGET_BYTES - LEAST_BUDGET_BYTES);
    size_t budget_bytes =
        size_max(modest_bytes(SURPLUS_LARGE, used_bytes), is_tended ? used_bytes : 0) - cut_bytes +
        state.learnt_bytes;
    /* What is retained stays mapped, and the program's own mmap cannot ask for it back. */
    state.limit_bytes = state.limit_bytes ?: os_memory_limit_bytes();
    return size_min(budget_bytes, state.limit_bytes / BUDGETS_PER_LIMIT) + state.refused_bytes;
}

size_t retention_ceiling_bytes(size_t used_bytes)
{
    if (state.mode == RETAIN_ALL)
        return SIZE_MAX;
    size_t peak_bytes = size_max(state.peak_used_bytes, used_bytes);
    size_t share_bytes = peak_bytes / CEILING_SHARES;
    return peak_bytes - used_bytes + size_max(LEAST_HEADROOM_BYTES, share_bytes) +
           size_min(state.learnt_bytes,
                    size_max(LEAST_HEADROOM_BYTES, LEARNT_SHARES * share_bytes)) +
           state.refused_bytes;
}

static void forget_old_purges(int64_t now_ns)
{
    if (now_ns - state.last_purge_ns > SOON_NS)
        state.lately_purged_bytes = 0;
}

void retention_note_purge(size_t purged_bytes, size_t refused_bytes)
{
    int64_t now_ns = os_clock_ns(CLOCK_MONOTONIC_COARSE);
    forget_old_purges(now_ns);
    state.last_purge_ns = now_ns;
    state.limit_bytes = os_memory_limit_bytes();
    state.lately_purged_bytes += purged_bytes;
    state.refused_bytes = refused_bytes;
}

static void take_offer_back(void)
{
    int64_t now_ns = os_clock_ns(CLOCK_MONOTONIC_COARSE);
    int64_t earliest_ns = now_ns - WASTED_OFFERS_NS * NS_PER_WASTED_NS;
    /* The program has waited where nobody could purge, and may do so again. */
    if (now_ns - state.offer_ns > SOON_NS)
        state.learnt_bytes = 0;
    else
        state.next_offer_ns =
            (state.next_offer_ns > earliest_ns ? state.next_offer_ns : earliest_ns) +
            state.offering_ns * NS_PER_WASTED_NS;
    state.offer_ns = state.offering_ns = 0;
}

void retention_note_use(size_t fresh_bytes, size_t retained_bytes)
{
    if (state.offer_ns)
        take_offer_back();
    state.offered_bytes = size_min(state.offered_bytes, retained_bytes);
    state.least_retained_bytes = size_min(state.least_retained_bytes, retained_bytes);
    if (is_first_growth(fresh_bytes) || !fresh_bytes || !state.lately_purged_bytes)
        return;
    forget_old_purges(os_clock_ns(CLOCK_MONOTONIC_COARSE));
    size_t refaulted_bytes = size_min(fresh_bytes, state.lately_purged_bytes);
    state.lately_purged_bytes -= refaulted_bytes;
    state.learnt_bytes += refaulted_bytes;
}

bool retention_wants_offer(size_t retained_bytes, size_t used_bytes)
{
    state.offered_bytes = size_min(state.offered_bytes, retained_bytes);
    size_t more_bytes = retained_bytes - state.offered_bytes;
    if (state.mode != RETAIN_ADAPTIVE || more_bytes < UNOFFERED_BYTES ||
        more_bytes / OFFERED_BYTES_PER_USED_BYTE < used_bytes)
        return false;
    return os_clock_ns(CLOCK_MONOTONIC_COARSE) >= state.next_offer_ns;
}

void retention_note_offer(size_t retained_bytes, int64_t spent_ns)
{
    state.offered_bytes = retained_bytes;
    state.offer_ns = os_clock_ns(CLOCK_MONOTONIC_COARSE);
    state.offering_ns = (int64_t)size_min(state.offering_ns + spent_ns, MOST_WASTED_NS);
}

size_t retention_spared_bytes(size_t used_bytes)
{
    return used_bytes / USED_BYTES_PER_SPARED_BYTE;
}

size_t retention_decay(size_t retained_bytes)
{
    forget_old_purges(os_clock_ns(CLOCK_MONOTONIC_COARSE));
    size_t unneeded_bytes = size_min(state.least_retained_bytes, retained_bytes);
    /* At this pace the program will soon have taken the rest too. */
    bool is_refilling =
        retained_bytes + retained_bytes / REFILLING_PERIODS < state.first_retained_bytes;
    size_t dropped_bytes =
        state.mode != RETAIN_ALL && !is_refilling && unneeded_bytes > UNDECAYED_BYTES
            ? unneeded_bytes
            : 0;
    state.learnt_bytes -=
        size_min(state.learnt_bytes, size_max(dropped_bytes, state.learnt_bytes / LEARNT_PERIODS));
    state.least_retained_bytes = state.first_retained_bytes = retained_bytes - dropped_bytes;
    return retained_bytes - dropped_bytes;
}
