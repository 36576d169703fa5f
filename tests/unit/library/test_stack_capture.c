#include "base/arch/unwind.h"
#include "base/compiler.h"
#include "sampler/stack/capture.h"

#include <alloca.h>
#include <criterion/criterion.h>
#include <execinfo.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* After a call, this keeps it from becoming a jump. */
#define KEEP_FRAME() __asm__ volatile("" ::: "memory")

static void start(void)
{
    void *loads_libgcc[1];
    backtrace(loads_libgcc, 1);
}

TestSuite(stack_capture, .init = start, .timeout = 120);

static atomic_int comparisons, differences;

/* Both ways of capturing, against glibc's. Addresses in the table may be one lower. */
static NOINLINE void compare_with_backtrace(void)
{
    struct call_site site = CALL_SITE();
    void *expected[1 + STACK_MAX_DEPTH], *pcs[STACK_MAX_DEPTH];
    uintptr_t interned[STACK_MAX_DEPTH];
    size_t depth = (size_t)backtrace(expected, COUNT_OF(expected)) - 1;
    bool same = stack_capture_pcs(&site, 0, pcs, COUNT_OF(pcs)) == depth &&
                stack_table_addresses(stack_capture(&site), interned, COUNT_OF(interned)) == depth;
    for (size_t i = 0; same && i < depth; i++)
        same = pcs[i] == expected[1 + i] && (uintptr_t)pcs[i] - interned[i] <= 1;
    comparisons++;
    differences += !same;
}

static NOINLINE stack_id capture_here(void)
{
    struct call_site site = CALL_SITE();
    stack_id stack = stack_capture(&site);
    KEEP_FRAME();
    return stack;
}

static void wander(unsigned *seed, int depth);

/* The twins have frames of one size, so that different stacks share their stack pointers. */
static NOINLINE void plain_frame(unsigned *seed, int depth)
{
    wander(seed, depth);
    KEEP_FRAME();
}

static NOINLINE void twin_frame(unsigned *seed, int depth)
{
    wander(seed, depth);
    __asm__ volatile("nop");
}

/* Leaves the return addresses of earlier stacks lying in its frame. */
static NOINLINE void growing_frame(unsigned *seed, int depth)
{
    void *space = alloca(16 * (size_t)(rand_r(seed) % 16));
    wander(seed, depth);
    __asm__ volatile("" : : "r"(space) : "memory");
}

static NOINLINE void realigned_frame(unsigned *seed, int depth)
{
    _Alignas(64) char aligned[64];
    void *space = alloca(16 * (size_t)(rand_r(seed) % 4));
    wander(seed, depth);
    __asm__ volatile("" : : "r"(space), "r"(aligned) : "memory");
}

/* Its own frame is found by the frame pointer that the realigned one has saved. */
static NOINLINE void growing_over_realigned(unsigned *seed, int depth)
{
    void *space = alloca(16 * (size_t)(rand_r(seed) % 4));
    realigned_frame(seed, depth);
    __asm__ volatile("" : : "r"(space) : "memory");
}

static NOINLINE void large_frame(unsigned *seed, int depth)
{
    char space[40000];
    wander(seed, depth);
    __asm__ volatile("" : : "r"(space) : "memory");
}

/* DW_CFA_val_expression that leaves the stack pointer at the CFA: harmless, but no quick rule. */
static NOINLINE void complex_frame(unsigned *seed, int depth)
{
    __asm__ volatile(".cfi_escape 0x16, %c0, 1, 0x96" : : "i"(ARCH_SP) : "memory");
    wander(seed, depth);
    KEEP_FRAME();
}

static NOINLINE void wander(unsigned *seed, int depth)
{
    static void (*const frames[])(unsigned *, int) = {
        plain_frame,     twin_frame,    plain_frame,
        twin_frame,      growing_frame, growing_over_realigned,
        realigned_frame, large_frame,   complex_frame,
    };
    if (depth == 0)
        compare_with_backtrace();
    else
        frames[rand_r(seed) % COUNT_OF(frames)](seed, depth - 1);
    KEEP_FRAME();
}

static void *wander_often(void *seed_value)
{
    unsigned seed = (unsigned)(uintptr_t)seed_value;
    for (int round = 0; round < 20000; round++)
        wander(&seed, rand_r(&seed) % 6);
    return NULL;
}

Test(stack_capture, equals_backtrace_on_random_stacks)
{
    wander_often((void *)1);
    cr_assert_eq(comparisons, 20000);
    cr_assert_eq(differences, 0);
}

Test(stack_capture, equals_backtrace_while_threads_share_caches)
{
    pthread_t threads[4];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_create(&threads[i], NULL, wander_often, (void *)i);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
    cr_assert_eq(comparisons, 80000);
    cr_assert_eq(differences, 0);
}

Test(stack_capture, gives_one_id_to_one_stack)
{
    stack_id first[2], second[2];
    for (volatile int i = 0; i < 2; i++) {
        first[i] = capture_here();
        second[i] = capture_here();
    }
    cr_assert_eq(first[0], first[1]);
    cr_assert_eq(second[0], second[1]);
    cr_assert_neq(first[0], second[0]);
    cr_assert_eq(stack_table_count(), STACK_FIRST_CAPTURED_ID + 2);
}

Test(stack_capture, keeps_the_innermost_frames_of_a_deep_stack)
{
    unsigned seed = 1;
    for (int depth = STACK_MAX_DEPTH / 2 - 16; depth < STACK_MAX_DEPTH / 2 + 16; depth++)
        wander(&seed, depth);
    cr_assert_eq(differences, 0);
}

static void compare_in_handler(int number)
{
    (void)number;
    compare_with_backtrace(); /* NOLINT(bugprone-signal-handler): raised synchronously */
    KEEP_FRAME();
}

Test(stack_capture, crosses_signal_frames_and_signal_stacks)
{
    static char memory[1 << 17];
    sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = sizeof memory}, NULL);
    for (int round = 0; round < 4; round++) {
        int flags = round % 2 ? SA_ONSTACK : 0;
        sigaction(SIGUSR1, &(struct sigaction){.sa_handler = compare_in_handler, .sa_flags = flags},
                  NULL);
        raise(SIGUSR1);
    }
    cr_assert_eq(comparisons, 4);
    cr_assert_eq(differences, 0);
}

static atomic_int interruptions, wrong_interruptions;

static void compare_with_plain_walk(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    void *pcs[STACK_MAX_DEPTH];
    uintptr_t interned[STACK_MAX_DEPTH];
    size_t depth = stack_capture_signal_pcs(context, 0, pcs, COUNT_OF(pcs));
    bool same =
        stack_table_addresses(stack_capture_signal(context), interned, COUNT_OF(interned)) == depth;
    for (size_t i = 0; same && i < depth; i++)
        same = (uintptr_t)pcs[i] - interned[i] <= 1;
    interruptions++;
    wrong_interruptions += !same;
}

Test(stack_capture, reuses_outer_frames_rightly_wherever_a_signal_comes)
{
    sigaction(SIGVTALRM,
              &(struct sigaction){.sa_sigaction = compare_with_plain_walk, .sa_flags = SA_SIGINFO},
              NULL);
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGVTALRM};
    event._sigev_un._tid = gettid();
    cr_assert_eq(timer_create(CLOCK_MONOTONIC, &event, &timer), 0);
    /* One signal at a time, so that a slow machine still gets on. */
    for (unsigned seed = 1; interruptions < 5000;) {
        int before = interruptions;
        timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 50000}, NULL);
        while (interruptions == before)
            wander(&seed, rand_r(&seed) % 6);
    }
    cr_assert_eq(wrong_interruptions, 0);
    cr_assert_eq(differences, 0);
}

static stack_id fiber_stack;

static void fiber_main(void)
{
    fiber_stack = capture_here();
    KEEP_FRAME();
}

Test(stack_capture, takes_under_a_kilobyte_of_a_fiber_and_ends_at_its_entry)
{
    enum { PAINT = 0xa5 };
    static unsigned char memory[8192];
    static ucontext_t fiber, back;
    memset(memory, PAINT, sizeof memory);
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = memory, .ss_size = sizeof memory};
    fiber.uc_link = &back;
    makecontext(&fiber, fiber_main, 0);
    swapcontext(&back, &fiber);

    size_t untouched = 0;
    while (memory[untouched] == PAINT)
        untouched++;
    cr_assert_lt(sizeof memory - untouched, 1024, "took %zu", sizeof memory - untouched);
    uintptr_t addresses[4];
    cr_assert_eq(stack_table_addresses(fiber_stack, addresses, COUNT_OF(addresses)), 1);
}

Test(stack_capture, survives_any_registers)
{
    size_t page = (size_t)getpagesize();
    uintptr_t *junk = mmap(NULL, 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    junk += page / sizeof *junk;
    mprotect(junk, page, PROT_READ | PROT_WRITE);
    const uintptr_t bases[] = {0,
                               (uintptr_t)junk,
                               (uintptr_t)junk + page,
                               (uintptr_t)qsort,
                               (uintptr_t)wander,
                               (uintptr_t)realigned_frame};
    unsigned seed = 1;
    for (int round = 0; round < 3000; round++) {
        for (size_t i = 0; i < page / sizeof *junk; i++)
            junk[i] = bases[rand_r(&seed) % COUNT_OF(bases)] + rand_r(&seed) % 64 * 4 - 64;
        struct call_site site = {junk[0], (uintptr_t)junk + rand_r(&seed) % page, junk[1]};
        cr_assert_lt(stack_capture(&site), stack_table_count());
    }
}

static void *wander_until_stopped(void *stop)
{
    while (!*(atomic_bool *)stop)
        complex_frame(&(unsigned){1}, 0);
    return NULL;
}

Test(stack_capture, crosses_complex_frames_in_the_child_of_a_busy_process)
{
    atomic_bool stop = false;
    pthread_t thread;
    pthread_create(&thread, NULL, wander_until_stopped, &stop);
    for (int round = 0; round < 50; round++) {
        pid_t child = fork();
        if (child == 0) {
            complex_frame(&(unsigned){1}, 0);
            _exit(differences);
        }
        int status = -1;
        waitpid(child, &status, 0);
        cr_assert_eq(status, 0);
    }
    stop = true;
    pthread_join(thread, NULL);
}

Test(stack_capture, crosses_complex_and_realigned_frames_from_the_first_capture_on)
{
    complex_frame(&(unsigned){1}, 0);
    growing_over_realigned(&(unsigned){1}, 0);
    cr_assert_eq(comparisons, 2);
    cr_assert_eq(differences, 0);
}
