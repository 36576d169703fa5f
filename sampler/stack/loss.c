#include "sampler/stack/loss.h"

#include "base/message.h"
#include "base/side_stack.h"

#include <stdatomic.h>

/* Not message_print, which needs more of the caller's stack. */
void stack_loss_report_no_memory(void)
{
    static const char text[] = "hprof: out of memory; stacks may lack frames or function names\n";
    static atomic_bool is_reported;
    if (!atomic_exchange_explicit(&is_reported, true, memory_order_relaxed))
        message_write(text, sizeof text - 1);
}

void stack_loss_try_aside(void (*function)(void *context), void *context)
{
    if (!side_stack_try(function, context))
        stack_loss_report_no_memory();
}
