#include "base/side_stack.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <signal.h>

static volatile sig_atomic_t handled;

static void note_signal(int number)
{
    (void)number;
    handled = 1;
}

static void raise_and_fail(void *handled_inside)
{
    raise(SIGUSR1);
    *(int *)handled_inside = handled;
    errno = EIO;
}

Test(side_stack, holds_signals_back_and_keeps_errno)
{
    int handled_inside = -1;
    signal(SIGUSR1, note_signal);
    errno = EDOM;
    bool ran = side_stack_run(raise_and_fail, &handled_inside);
    int errno_after = errno;
    cr_assert(ran);
    cr_assert_eq(errno_after, EDOM);
    cr_assert_eq(handled_inside, 0);
    cr_assert_eq(handled, 1);
}

enum { NESTING = 40 };

static void nest(void *depth)
{
    /* So big that the next call has no room on this stack. */
    volatile char ballast[SIDE_STACK_BYTES / 2];
    ballast[0] = 0;
    uintptr_t sp = (uintptr_t)ballast, top = 0;
    int stacks = 0;
    while (side_stack_find(sp, &top, &sp))
        stacks++;
    if (stacks == *(int *)depth + 1 && ++*(int *)depth < NESTING)
        side_stack_run(nest, depth);
    (void)ballast[0];
}

Test(side_stack, nests_past_the_kept_stacks_and_leads_back_to_each_caller)
{
    for (int round = 0; round < 2; round++) {
        int depth = 0;
        side_stack_run(nest, &depth);
        cr_assert_eq(depth, NESTING);
    }
}

static void find_top(void *top)
{
    uintptr_t caller_sp = 0;
    side_stack_find((uintptr_t)&caller_sp, top, &caller_sp);
}

static void find_two_tops(void *tops)
{
    find_top(tops);
    side_stack_run(find_top, (uintptr_t *)tops + 1);
}

Test(side_stack, shallow_nested_call_needs_no_second_stack)
{
    uintptr_t tops[2] = {0};
    side_stack_run(find_two_tops, tops);
    cr_assert(tops[0] && tops[0] == tops[1]);
}
