#include "heapdump/ledger.h"

#include "base/arch/arch.h"
#include "base/compiler.h"
#include "base/hash.h"
#include "base/numbers.h"
#include "base/os/os.h"
#include "base/own_memory.h"
#include "heapdump/tag.h"

#include <stdatomic.h>

/* These pair with each other. A dump reads an account while threads write it, and must see their
 * writes in order: the stack before any count, and a block allocated before it is in use. */
#define LOAD(variable) atomic_load_explicit(&(variable), memory_order_acquire)
#define STORE(variable, value) atomic_store_explicit(&(variable), value, memory_order_release)
#define ADD(variable, value) atomic_fetch_add_explicit(&(variable), value, memory_order_acq_rel)

enum {
    NO_ACCOUNT,
    OVERFLOW_ACCOUNT,
    FIRST_ACCOUNT,
    ACCOUNT_LIMIT = FIRST_ACCOUNT + LEDGER_MAX_STACKS,
    LAST_GENERATION = (1 << TAG_GENERATION_BITS) - 1,
    DESK_COUNT = 32,
    WHOLE_BITS = 64 - WEIGHT_FRACTION_BITS,
};

/* A writer that a signal handler jumped out of never leaves. */
#define WRITER_PATIENCE_NS NS_PER_SECOND

typedef _Atomic uint64_t counter;

struct account {
    _Alignas(CACHE_LINE_BYTES) counter alloc_objects;
    counter alloc_bytes;
    counter live_objects, live_bytes;
    counter bytes_at_peak, peak_version;
    counter widest_gap_bytes;
    atomic_uint alloc_bytes_wraps;
    _Atomic stack_id stack;
};

/* Many stacks are the CPU profiler's and never allocate, so ids point to dense accounts. */
static struct books {
    struct account accounts[ACCOUNT_LIMIT];
    atomic_uint account_of_stack[STACK_ID_LIMIT];
} * books;

static atomic_uint accounts_used;
static atomic_uint open_generation;
static uint32_t last_generation;

/* Every sample writes the first cache line. A heap that has stopped growing only reads the second.
 */
static struct {
    _Alignas(CACHE_LINE_BYTES) counter allocated;
    counter freed;
    _Alignas(CACHE_LINE_BYTES) counter peak;
    counter peak_version;
} totals;

/* Counts that no sample needs the sum of. Threads take the desks in turn, so few share one. */
static struct desk {
    _Alignas(CACHE_LINE_BYTES) atomic_int writers;
    counter samples;
} desks[DESK_COUNT];

static struct desk *own_desk(void)
{
    static atomic_uint desks_taken;
    static _Thread_local struct desk *desk;
    if (UNLIKELY(!desk))
        desk =
            &desks[atomic_fetch_add_explicit(&desks_taken, 1, memory_order_relaxed) % DESK_COUNT];
    return desk;
}

static void reset_sample_count(void)
{
    for (struct desk *desk = desks; desk < desks + DESK_COUNT; desk++)
        STORE(desk->samples, 0);
}

static size_t account_count(void)
{
    /* Pairs with map_books, and makes `books` visible. */
    return size_min(atomic_load_explicit(&accounts_used, memory_order_acquire), ACCOUNT_LIMIT);
}

static bool map_books(void)
{
    books = own_memory_map(sizeof *books);
    if (!books)
        return false;
    STORE(books->accounts[OVERFLOW_ACCOUNT].stack, STACK_OVERFLOW_ID);
    STORE(books->account_of_stack[STACK_OVERFLOW_ID], OVERFLOW_ACCOUNT);
    /* Pairs with account_count. */
    atomic_store_explicit(&accounts_used, FIRST_ACCOUNT, memory_order_release);
    return true;
}

static void await_writers(void)
{
    int64_t deadline_ns = os_clock_ns(CLOCK_MONOTONIC) + WRITER_PATIENCE_NS;
    for (struct desk *desk = desks; desk < desks + DESK_COUNT; desk++) {
        /* Pairs with enter and leave. */
        while (atomic_load(&desk->writers) > 0) {
            if (os_clock_ns(CLOCK_MONOTONIC) < deadline_ns)
                OS_CALL(SYS_sched_yield);
            else
                STORE(desk->writers, 0);
        }
    }
}

static void reset_allocations(struct account *account)
{
    STORE(account->alloc_objects, 0);
    STORE(account->alloc_bytes, 0);
    STORE(account->alloc_bytes_wraps, 0);
}

static void reset_peak(void)
{
    STORE(totals.peak, ledger_read_totals().live);
    ADD(totals.peak_version, 1);
}

bool ledger_open(void)
{
    if (!books && !map_books())
        return false;
    await_writers();
    for (size_t index = OVERFLOW_ACCOUNT; index < account_count(); index++) {
        struct account *account = &books->accounts[index];
        reset_allocations(account);
        STORE(account->live_objects, 0);
        STORE(account->live_bytes, 0);
        STORE(account->widest_gap_bytes, 0);
    }
    STORE(totals.allocated, 0);
    STORE(totals.freed, 0);
    reset_sample_count();
    reset_peak();
    last_generation = last_generation % LAST_GENERATION + 1;
    /* Pairs with enter. */
    atomic_store(&open_generation, last_generation);
    return true;
}

void ledger_close(void)
{
    /* Pairs with enter: a writer either sees this, or is seen by await_writers. */
    atomic_store(&open_generation, LEDGER_CLOSED);
}

static void leave(struct desk *desk)
{
    /* Pairs with await_writers. */
    atomic_fetch_sub_explicit(&desk->writers, 1, memory_order_release);
}

/* Keeps the next run from starting under a writer. */
static bool enter(struct desk *desk, uint32_t generation)
{
    if (generation == LEDGER_CLOSED)
        return false;
    /* Both pair with ledger_close, await_writers and ledger_open. */
    atomic_fetch_add(&desk->writers, 1);
    if (atomic_load(&open_generation) == generation)
        return true;
    leave(desk);
    return false;
}

static struct account *find_or_open_account(stack_id stack)
{
    atomic_uint *slot = &books->account_of_stack[stack];
    unsigned index = LOAD(*slot);
    if (index != NO_ACCOUNT)
        return &books->accounts[index];
    unsigned fresh = LOAD(accounts_used) < ACCOUNT_LIMIT ? ADD(accounts_used, 1) : ACCOUNT_LIMIT;
    if (fresh < ACCOUNT_LIMIT)
        STORE(books->accounts[fresh].stack, stack);
    else
        fresh = OVERFLOW_ACCOUNT;
    /* The loser of a race leaves an empty account behind, which no walk shows. Pairs with the
     * load of the slot above. */
    if (atomic_compare_exchange_strong(slot, &index, fresh))
        index = fresh;
    return &books->accounts[index];
}

/* Another core may hold either line. This fetches both at once, and spares a second trip for the
 * one that is read before it is written. */
static void prefetch_for_change(const struct account *account)
{
    arch_prefetch_for_write(account);
    arch_prefetch_for_write(&totals.allocated);
}

static void save_bytes_at_peak(struct account *account)
{
    uint64_t seen = LOAD(account->peak_version), version = LOAD(totals.peak_version);
    if (seen >= version)
        return;
    uint64_t saved = LOAD(account->bytes_at_peak), live = LOAD(account->live_bytes);
    /* Exchanges, so that a thread that slept here cannot overwrite what a later one saved. They
     * pair with each other: `live` is read before any thread that finds the version seen goes on.
     */
    if (atomic_compare_exchange_strong(&account->peak_version, &seen, version))
        atomic_compare_exchange_strong(&account->bytes_at_peak, &saved, live);
}

/* Other threads' frees may overtake a stale sum of allocations. */
static uint64_t live_weight(uint64_t allocated, uint64_t freed)
{
    return (int64_t)(allocated - freed) > 0 ? allocated - freed : 0;
}

/* Whether the value is the new highest. */
static bool raise_to(counter *highest, uint64_t value)
{
    uint64_t seen = LOAD(*highest);
    while (value > seen) {
        if (atomic_compare_exchange_weak_explicit(highest, &seen, value, memory_order_relaxed,
                                                  memory_order_relaxed))
            return true;
    }
    return false;
}

uint32_t ledger_add(stack_id stack, struct sample_weight weight)
{
    uint32_t generation = LOAD(open_generation);
    struct desk *desk = own_desk();
    if (!enter(desk, generation))
        return LEDGER_CLOSED;
    struct account *account = find_or_open_account(stack);
    prefetch_for_change(account);
    save_bytes_at_peak(account);
    raise_to(&account->widest_gap_bytes, byte_sampler_gap_bytes(weight));
    ADD(account->alloc_objects, weight.objects);
    if (ADD(account->alloc_bytes, weight.bytes) + weight.bytes < weight.bytes)
        ADD(account->alloc_bytes_wraps, 1);
    ADD(account->live_objects, weight.objects);
    ADD(account->live_bytes, weight.bytes);
    uint64_t allocated = ADD(totals.allocated, weight.bytes) + weight.bytes;
    if (raise_to(&totals.peak, live_weight(allocated, LOAD(totals.freed))))
        ADD(totals.peak_version, 1);
    ADD(desk->samples, 1);
    leave(desk);
    return generation;
}

bool ledger_remove(stack_id stack, struct sample_weight weight, uint32_t generation)
{
    struct desk *desk = own_desk();
    if (!enter(desk, generation))
        return false;
    struct account *account = &books->accounts[LOAD(books->account_of_stack[stack])];
    prefetch_for_change(account);
    /* Generations come round again, so a very old block may pass for one of this run. */
    bool counted =
        LOAD(account->live_objects) >= weight.objects && LOAD(account->live_bytes) >= weight.bytes;
    if (counted) {
        save_bytes_at_peak(account);
        ADD(account->live_objects, -weight.objects);
        ADD(account->live_bytes, -weight.bytes);
        ADD(totals.freed, weight.bytes);
    }
    leave(desk);
    return counted;
}

struct ledger_totals ledger_read_totals(void)
{
    /* In this order, so that a delay between the loads cannot inflate `live`. */
    uint64_t allocated = LOAD(totals.allocated);
    uint64_t freed = LOAD(totals.freed);
    return (struct ledger_totals){allocated, freed, live_weight(allocated, freed)};
}

uint64_t ledger_sample_count(void)
{
    uint64_t samples = 0;
    for (struct desk *desk = desks; desk < desks + DESK_COUNT; desk++)
        samples += LOAD(desk->samples);
    return samples;
}

int64_t ledger_round(uint64_t weight, stack_id stack)
{
    uint64_t threshold = stack * HASH_GOLDEN_STEP >> WHOLE_BITS;
    return (int64_t)(weight >> WEIGHT_FRACTION_BITS) + (weight % WEIGHT_ONE > threshold);
}

static struct ledger_row read_row(struct account *account, bool resets)
{
    /* Live values first: a block that is in use has then been counted as allocated too. */
    struct sample_weight live = {LOAD(account->live_objects), LOAD(account->live_bytes)};
    bool changed_since_peak = LOAD(account->peak_version) >= LOAD(totals.peak_version);
    uint64_t at_peak = changed_since_peak ? LOAD(account->bytes_at_peak) : live.bytes;
    uint64_t objects = LOAD(account->alloc_objects), bytes = LOAD(account->alloc_bytes);
    uint32_t wraps = LOAD(account->alloc_bytes_wraps);
    /* Idle accounts are not written, so that a child goes on sharing their pages. The exchanges
     * pair with ADD. */
    if (resets && (objects || bytes || wraps)) {
        objects = atomic_exchange(&account->alloc_objects, 0);
        bytes = atomic_exchange(&account->alloc_bytes, 0);
        wraps = atomic_exchange(&account->alloc_bytes_wraps, 0);
    }
    stack_id stack = LOAD(account->stack);
    return (struct ledger_row){
        .stack = stack,
        .alloc_objects = ledger_round(objects, stack),
        .alloc_bytes = (int64_t)((uint64_t)wraps << WHOLE_BITS) + ledger_round(bytes, stack),
        .inuse_objects = ledger_round(live.objects, stack),
        .inuse_bytes = ledger_round(live.bytes, stack),
        .peak_bytes = ledger_round(at_peak, stack),
        .live = live,
        .widest_gap_bytes = LOAD(account->widest_gap_bytes),
    };
}

static void walk(ledger_visitor *visit, void *context, bool resets)
{
    for (size_t index = OVERFLOW_ACCOUNT, count = account_count(); index < count; index++) {
        struct ledger_row row = read_row(&books->accounts[index], resets);
        if (visit && (row.alloc_objects | row.alloc_bytes | row.inuse_objects | row.inuse_bytes |
                      row.peak_bytes))
            visit(&row, context);
    }
}

void ledger_each(ledger_visitor *visit, void *context)
{
    walk(visit, context, false);
}

void ledger_each_and_reset(ledger_visitor *visit, void *context)
{
    reset_sample_count();
    walk(visit, context, true);
    reset_peak();
}

void ledger_after_fork_in_child(void)
{
    if (!books)
        return;
    for (struct desk *desk = desks; desk < desks + DESK_COUNT; desk++)
        STORE(desk->writers, 0);
    ledger_each_and_reset(NULL, NULL);
}
