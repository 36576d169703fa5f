#include "process/reclaim_thread.h"

#include "base/arch/wipe.h"
#include "base/lock.h"
#include "base/lookup.h"
#include "base/os/os.h"
#include "base/os/reserved_signal.h"
#include "base/os/signals.h"
#include "base/os/tasks.h"
#include "base/os/threads.h"
#include "base/os/wait.h"
#include "base/thread_key.h"
#include "malloc/control.h"
#include "malloc/libc_heap.h"
#include "malloc/observer.h"
#include "process/next.h"

#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>

/* One that comes before this library has not seen the helper start, and would abort. */
#define PAST_SANITIZERS(name) ((__typeof__(&(name)))lookup_next(#name))

#define STACK_BYTES (128 * KIB)
/* A program that starts and joins one thread after another would pay for two each time. So
 * after a few starts, they keep this far apart, unless there are several threads to share the cost.
 */
#define LEAST_START_GAP_NS (NS_PER_SECOND / 50)
enum { FREE_STARTS = 16, SEVERAL_THREADS = 5 };

/* Whoever changes `threads` then reads `is_running`, and the other way round, so one of any two
 * sees both changes. */
static struct {
    struct lock lock;           /* for starting and stopping */
    atomic_uint threads;        /* of the program's, that will tell of their end */
    atomic_uint unborn_threads; /* those of them that have not reached their launcher */
    atomic_int is_running;
    atomic_bool is_retired;
    pthread_t thread;
    atomic_size_t stack_bytes;
    _Atomic int64_t next_start_ns;
    pthread_key_t end_key;
    bool has_end_key;
} state;

static __thread enum { UNCOUNTED, COUNTED, ENDED } this_thread;

bool reclaim_thread_is_running(void)
{
    return atomic_load_explicit(&state.is_running, memory_order_relaxed);
}

static void run_locked(void (*work)(void))
{
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    lock_acquire(&state.lock);
    work();
    lock_release(&state.lock);
    pthread_setcancelstate(cancel_state, NULL);
}

/* A thread that ends past libc, or before its launcher, does not tell of that. */
static bool leave_if_needless(void)
{
    enum { WITH_ONE_OTHER = 2 };
    if (tasks_count() != WITH_ONE_OTHER || !lock_try(&state.lock))
        return false;
    state.is_running = false;
    bool leaves = tasks_count() == WITH_ONE_OTHER;
    state.is_running = !leaves;
    if (leaves) {
        malloc_set_tended(false);
        PAST_SANITIZERS(pthread_detach)(pthread_self());
        tasks_set_own_thread(0);
    }
    lock_release(&state.lock);
    return leaves;
}

static void *run(void *unused)
{
    tasks_set_own_thread(os_thread_id());
    os_set_thread_name("hprof");
    malloc_pause_sampling();
    malloc_set_tended(true);
    while (os_wait_while_for(&state.is_running, true, MALLOC_IDLE_PERIOD_NS),
           reclaim_thread_is_running()) {
        malloc_release_unused();
        if (leave_if_needless())
            return unused;
        /* A leak scan reads this stack. */
        arch_wipe_traces(NULL);
    }
    malloc_set_tended(false);
    return unused;
}

/* libc cuts every module's thread-local variables out of a thread's stack. */
static int add_thread_locals(struct dl_phdr_info *module, size_t size, void *bytes)
{
    (void)size;
    for (const ElfW(Phdr) *part = module->dlpi_phdr; part < module->dlpi_phdr + module->dlpi_phnum;
         part++)
        *(size_t *)bytes += part->p_type == PT_TLS ? part->p_memsz + part->p_align : 0;
    return 0;
}

static void start(void)
{
    pthread_attr_t attributes;
    sigset_t signals;
    sigfillset(&signals);
    sigdelset(&signals, SIGSYS);
    malloc_pause_sampling();
    pthread_attr_init(&attributes);
    state.is_running = true;
    tasks_set_own_thread(TASKS_OWN_THREAD_STARTS);
    if (state.threads <= 1 || pthread_attr_setstacksize(&attributes, state.stack_bytes) != 0 ||
        pthread_attr_setsigmask_np(&attributes, &signals) != 0 ||
        NEXT(pthread_create)(&state.thread, &attributes, run, NULL) != 0) {
        state.is_running = false;
        tasks_set_own_thread(0);
    }
    pthread_attr_destroy(&attributes);
    malloc_resume_sampling();
}

static bool is_wanted(void)
{
    return !state.is_running && !state.is_retired && state.threads > 1 &&
           (state.threads >= SEVERAL_THREADS ||
            os_clock_ns(CLOCK_MONOTONIC_COARSE) >= state.next_start_ns);
}

static void start_if_wanted(void)
{
    if (!is_wanted())
        return;
    int64_t now_ns = os_clock_ns(CLOCK_MONOTONIC_COARSE), next_ns = state.next_start_ns;
    int64_t earliest_ns = now_ns - FREE_STARTS * LEAST_START_GAP_NS;
    if (next_ns <= now_ns)
        state.next_start_ns = (next_ns > earliest_ns ? next_ns : earliest_ns) + LEAST_START_GAP_NS;
    start();
}

/* Whoever joins the caller must find the process with one thread, so this waits. */
static void stop_if_alone(void)
{
    if (state.threads > 1 || !state.is_running)
        return;
    state.is_running = false;
    os_wake_one(&state.is_running);
    PAST_SANITIZERS(pthread_join)(state.thread, NULL);
    tasks_set_own_thread(0);
    start_if_wanted();
}

/* The helper may be waiting for a lock that a crashed thread holds. */
static void retire(void)
{
    state.is_retired = true;
    if (!atomic_exchange(&state.is_running, false))
        return;
    os_wake_one(&state.is_running);
    struct timespec deadline = {.tv_sec = os_clock_ns(CLOCK_REALTIME) / NS_PER_SECOND + 2};
    if (PAST_SANITIZERS(pthread_timedjoin_np)(state.thread, NULL, &deadline) == 0)
        tasks_set_own_thread(0);
}

void reclaim_thread_retire(void)
{
    run_locked(retire);
}

static bool is_cancelled_by_signal(void)
{
    int type;
    pthread_setcanceltype(PTHREAD_CANCEL_DEFERRED, &type);
    pthread_setcanceltype(type, NULL);
    return type == PTHREAD_CANCEL_ASYNCHRONOUS;
}

static void count_end(void)
{
    if (--state.threads > 1 || !state.is_running)
        return;
    /* A handler might end the thread while it has the lock. So might a cancellation whose signal is
     * on its way: glibc 2.36 acts on that even if cancellation has been disabled since. */
    bool blocks_cancellation = is_cancelled_by_signal();
    uint64_t mask = os_signal_block_handlers();
    if (blocks_cancellation)
        os_signal_mask(SIG_BLOCK, os_signal_bit(RESERVED_SIGNAL));
    run_locked(stop_if_alone);
    os_signal_mask(SIG_SETMASK, mask);
}

static void on_thread_end(void *unused)
{
    (void)unused;
    this_thread = ENDED;
    count_end();
}

static void make_end_key(void)
{
    if (!state.has_end_key)
        state.has_end_key = thread_key_create(&state.end_key, on_thread_end);
}

void reclaim_thread_make_key(void)
{
    run_locked(make_end_key);
}

static void prepare(void)
{
    size_t bytes = STACK_BYTES;
    dl_iterate_phdr(add_thread_locals, &bytes);
    reclaim_thread_make_key();
    os_prepare_fences();
    libc_heap_prepare();
    state.stack_bytes = bytes;
}

/* The caller is in the count already. */
static void tell_of_end(void)
{
    this_thread = COUNTED;
    if (!state.has_end_key || pthread_setspecific(state.end_key, &state) != 0)
        on_thread_end(NULL);
}

void reclaim_thread_before_create(void)
{
    if (!state.stack_bytes)
        prepare();
    state.threads += 1 + (this_thread == UNCOUNTED);
    state.unborn_threads++;
    if (this_thread == UNCOUNTED)
        tell_of_end();
}

/* Threads that libc starts for a timer pass through launchers too, unannounced. */
static bool take_unborn(void)
{
    unsigned unborn = state.unborn_threads;
    while (unborn && !atomic_compare_exchange_weak(&state.unborn_threads, &unborn, unborn - 1)) {
    }
    return unborn;
}

void reclaim_thread_in_launcher(void)
{
    if (take_unborn())
        tell_of_end();
}

void reclaim_thread_after_create(bool has_started)
{
    int saved_errno = errno;
    if (!has_started && take_unborn())
        count_end();
    if (has_started && is_wanted())
        run_locked(start_if_wanted);
    errno = saved_errno;
}

void reclaim_thread_after_fork_in_child(void)
{
    state.lock = (struct lock){0};
    state.threads = this_thread == COUNTED;
    state.unborn_threads = 0;
    state.is_running = false;
    state.next_start_ns = 0;
    malloc_set_tended(false);
    tasks_set_own_thread(0);
}
