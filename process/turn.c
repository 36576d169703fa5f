#include "process/turn.h"

#include "base/side_stack.h"
#include "process/jobs.h"

struct lock turn_lock;

struct turn {
    void (*function)(void *context);
    void *context;
};

static void take_turn(void *context)
{
    const struct turn *turn = context;
    lock_acquire(&turn_lock);
    jobs_finish_pending(PROFILE_BOTH);
    turn->function(turn->context);
    lock_release(&turn_lock);
}

void turn_run(void (*function)(void *context), void *context)
{
    side_stack_run(take_turn, &(struct turn){function, context});
}
