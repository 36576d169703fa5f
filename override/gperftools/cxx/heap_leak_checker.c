/* Classes HeapLeakChecker and HeapCleaner. Any thread, but no signal handler, and one thread at a
 * time for each checker. Without HEAPCHECK they do nothing and every check passes, as programs that
 * ship with such checks expect. */
#include "base/settings.h"
#include "heapdump/leaks/check.h"
#include "override/gperftools/cxx/abi.h"
#include "process/lifecycle.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/types.h>

struct checker {
    struct leak_baseline *baseline; /* NULL for the global checker, and where there is no check */
    struct leak_amount leaked;
};

enum { CHECKER_WORDS = 7 };
_Static_assert(sizeof(struct checker) <= CHECKER_WORDS * sizeof(void *), "programs allocate these");

static struct checker global_checker;

static bool is_active(void)
{
    return leak_check_is_exact();
}

static bool checks_at_exit(void)
{
    return is_active() && settings.heap_check > HEAP_CHECK_LOCAL;
}

static void construct(struct checker *checker, const char *name)
{
    (void)name;
    *checker = (struct checker){0};
    if (is_active()) {
        lifecycle_activate();
        checker->baseline = leak_baseline_take();
    }
}

static void destroy(struct checker *checker)
{
    if (checker->baseline)
        leak_baseline_free(checker->baseline);
}

/* A check that cannot run has said so, and has found no leak. */
static bool has_no_leaks(struct checker *checker)
{
    checker->leaked = (struct leak_amount){0};
    if (checker->baseline || checker == &global_checker)
        leak_check_now(checker->baseline, &checker->leaked);
    return !checker->leaked.blocks;
}

static ssize_t leaked_bytes(const struct checker *checker)
{
    return (ssize_t)checker->leaked.bytes;
}

static ssize_t leaked_blocks(const struct checker *checker)
{
    return (ssize_t)checker->leaked.blocks;
}

static struct checker *find_global_checker(void)
{
    return checks_at_exit() ? &global_checker : NULL;
}

static bool has_no_global_leaks(void)
{
    return !checks_at_exit() || has_no_leaks(&global_checker);
}

static void cancel_global_check(void)
{
    leak_check_cancel_at_exit();
}

static void ignore_object(const void *address)
{
    leak_ignore_object(address);
}

static void unignore_object(const void *address)
{
    leak_unignore_object(address);
}

static void construct_disabler(void)
{
    leak_ignore_begin();
}

static void destroy_disabler(void)
{
    leak_ignore_end();
}

EXPORT_AS(_ZN15HeapLeakCheckerC1EPKc, construct);
EXPORT_AS(_ZN15HeapLeakCheckerC2EPKc, construct);
EXPORT_AS(_ZN15HeapLeakCheckerD1Ev, destroy);
EXPORT_AS(_ZN15HeapLeakCheckerD2Ev, destroy);
EXPORT_AS(_ZN15HeapLeakChecker9DoNoLeaksENS_15ShouldSymbolizeE, has_no_leaks);
EXPORT_AS(_ZNK15HeapLeakChecker11BytesLeakedEv, leaked_bytes);
EXPORT_AS(_ZNK15HeapLeakChecker13ObjectsLeakedEv, leaked_blocks);
EXPORT_AS(_ZN15HeapLeakChecker8IsActiveEv, is_active);
EXPORT_AS(_ZN15HeapLeakChecker13GlobalCheckerEv, find_global_checker);
EXPORT_AS(_ZN15HeapLeakChecker13NoGlobalLeaksEv, has_no_global_leaks);
EXPORT_AS(_ZN15HeapLeakChecker17CancelGlobalCheckEv, cancel_global_check);
EXPORT_AS(_ZN15HeapLeakChecker14DoIgnoreObjectEPKv, ignore_object);
EXPORT_AS(_ZN15HeapLeakChecker14UnIgnoreObjectEPKv, unignore_object);
EXPORT_AS(_ZN15HeapLeakChecker8DisablerC1Ev, construct_disabler);
EXPORT_AS(_ZN15HeapLeakChecker8DisablerC2Ev, construct_disabler);
EXPORT_AS(_ZN15HeapLeakChecker8DisablerD1Ev, destroy_disabler);
EXPORT_AS(_ZN15HeapLeakChecker8DisablerD2Ev, destroy_disabler);

/* ---- HeapCleaner ---- */

struct cleanup {
    void (*function)(void);
    struct cleanup *earlier;
};

/* Sequentially consistent, so that whoever takes the list sees its entries. */
static LEAK_ROOT struct cleanup *_Atomic latest_cleanup;

static void run_in_order(struct cleanup *cleanup)
{
    if (!cleanup)
        return;
    run_in_order(cleanup->earlier);
    cleanup->function();
    free(cleanup);
}

static void run_cleanups(void)
{
    run_in_order(atomic_exchange(&latest_cleanup, NULL));
}

static void construct_cleaner(void *self, void (*function)(void))
{
    (void)self;
    struct cleanup *cleanup = malloc(sizeof *cleanup);
    if (!cleanup)
        return;
    struct cleanup *earlier = latest_cleanup;
    do
        *cleanup = (struct cleanup){function, earlier};
    while (!atomic_compare_exchange_weak(&latest_cleanup, &earlier, cleanup));
    if (!earlier && checks_at_exit())
        atexit(run_cleanups);
}

EXPORT_AS(_ZN11HeapCleanerC1EPFvvE, construct_cleaner);
EXPORT_AS(_ZN11HeapCleanerC2EPFvvE, construct_cleaner);
EXPORT_AS(_ZN11HeapCleaner15RunHeapCleanupsEv, run_cleanups);
