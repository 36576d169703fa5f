#include "sampler/cpu/newcomers.h"

#include "base/arch/arch.h"
#include "base/os/os.h"
#include "base/os/timers.h"
#include "sampler/cpu/timers.h"

#include <stdatomic.h>

/* A thread's id picks its slot. The kernel hands ids out in turn, so few meet. */
enum { SLOTS = 512, ID_BITS = 23, FAMILY_BITS = 8 };

union word {
    uint64_t bits; /* 0 in a free slot */
    struct {
        unsigned id : ID_BITS; /* the kernel's limit is 2^22 */
        unsigned family : FAMILY_BITS;
        int timer;
    };
};
_Static_assert(CPU_FAMILIES <= 1 << FAMILY_BITS, "a word holds any family");

/* Sequentially consistent: a thread fills its slot and then reads the period, while the sampler
 * sets the period and then reads the slots. */
static _Alignas(CACHE_LINE_BYTES) _Atomic int64_t joining_period_ns;
static _Alignas(CACHE_LINE_BYTES) _Atomic uint64_t slots[SLOTS];
static _Atomic int64_t left_ns[CPU_FAMILIES];

static _Atomic uint64_t *slot_of(int id)
{
    return &slots[(unsigned)id % SLOTS];
}

static bool claim(int id, union word *word)
{
    word->bits = *slot_of(id);
    return word->id == id && atomic_compare_exchange_strong(slot_of(id), &word->bits, 0);
}

bool cpu_newcomers_join(unsigned family)
{
    int64_t period_ns = joining_period_ns;
    int id = os_libc_thread_id();
    int timer = period_ns ? cpu_timers_start_own_ticks(period_ns) : -1;
    if (timer < 0)
        return false;
    union word word = {0};
    word.id = id, word.family = family, word.timer = timer;
    if (atomic_compare_exchange_strong(slot_of(id), &(uint64_t){0}, word.bits) &&
        (joining_period_ns == period_ns || !claim(id, &word)))
        return true;
    os_timer_delete(timer);
    return false;
}

bool cpu_newcomers_leave(void)
{
    int id = os_libc_thread_id();
    union word word = {*slot_of(id)};
    if (word.id != id)
        return false;
    /* So long without a sample, it may be one whose signals do not arrive. */
    int64_t ns = os_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    if (ns > joining_period_ns || !claim(id, &word))
        return false;
    atomic_fetch_add_explicit(&left_ns[word.family], ns, memory_order_relaxed);
    os_timer_delete(word.timer);
    return true;
}

void cpu_newcomers_set_period(int64_t period_ns)
{
    joining_period_ns = period_ns;
}

void cpu_newcomers_take(int id, cpu_newcomer_taker *take, void *context)
{
    union word word;
    if (claim(id, &word))
        take((struct cpu_newcomer){id, word.timer, word.family}, context);
}

void cpu_newcomers_take_all(cpu_newcomer_taker *take, void *context)
{
    for (size_t i = 0; i < SLOTS; i++) {
        union word word = {slots[i]};
        if (word.bits)
            cpu_newcomers_take(word.id, take, context);
    }
}

void cpu_newcomers_hand_in_time(struct cpu_tally *tally)
{
    for (unsigned family = 0; family < CPU_FAMILIES; family++) {
        if (left_ns[family])
            cpu_tally_add_to_pool(tally, family, atomic_exchange(&left_ns[family], 0));
    }
}

/* Only what is set is written, so that a forked child goes on sharing the pages. */
void cpu_newcomers_drop_time(void)
{
    for (unsigned family = 0; family < CPU_FAMILIES; family++) {
        if (left_ns[family])
            left_ns[family] = 0;
    }
}

void cpu_newcomers_forget(void)
{
    joining_period_ns = 0;
    for (size_t i = 0; i < SLOTS; i++) {
        if (slots[i])
            slots[i] = 0;
    }
    cpu_newcomers_drop_time();
}
